// A staged file is refused, or gives a `usher run` that can be staged again, and of which no
// shorter part would pass for a whole one.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "usher/stage/staged.h"

static void check_words(const struct list *words, bool waits, size_t cut) {
    AUTO_LIST struct list again = {0};
    struct error error;
    bool waits_again;
    size_t size;
    AUTO_FREE char *bytes = staged_format(words, waits, &size);
    REQUIRE(words->count > 0 && text_is(words->items[0], "run"));
    REQUIRE(!staged_parse(bytes, cut % size, &again, &waits_again, &error));
    REQUIRE(staged_parse(bytes, size, &again, &waits_again, &error));
    REQUIRE(waits_again == waits && again.count == words->count);
    for (size_t i = 0; i < words->count; i++)
        REQUIRE(text_is(again.items[i], words->items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_LIST struct list words = {0};
    struct error error;
    bool waits;
    size_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += data[i];
    if (staged_parse((const char *)data, size, &words, &waits, &error))
        check_words(&words, waits, sum);
    else
        REQUIRE(words.count == 0);
    return 0;
}

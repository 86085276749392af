// An env file is refused in words that quote none of it, or gives well-formed entries, one to a
// name, that come back the same after being written out in double quotes.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"

// The seeds hold this, and so does much of what the fuzzer makes of them.
#define SECRET "hunter2"

static void write_entry(FILE *out, const char *entry) {
    size_t length = name_variable_length(entry);
    REQUIRE(length > 0 && entry[length] == '=');
    fprintf(out, "%.*s=\"", (int)length, entry);
    for (const char *at = entry + length + 1; *at; at++)
        fprintf(out, *at == '\r' ? "\\r" : strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    fputs("\"\n", out);
}

static void check_entries(const struct list *entries) {
    AUTO_LIST struct list again = {0};
    AUTO_FREE char *text = NULL;
    struct error error;
    size_t size;
    FILE *out = allocated(open_memstream(&text, &size));
    for (size_t i = 0; i < entries->count; i++)
        write_entry(out, entries->items[i]);
    REQUIRE(fclose(out) == 0 && env_file_parse("file", text, size, &again, &error));
    REQUIRE(again.count == entries->count);
    for (size_t i = 0; i < entries->count; i++)
        REQUIRE(text_is(again.items[i], entries->items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_LIST struct list entries = {0};
    struct error error;
    if (env_file_parse("file", (const char *)data, size, &entries, &error)) {
        check_entries(&entries);
        return 0;
    }
    REQUIRE(error.code == ERROR_BAD_ENV_FILE && text_starts(error.message, "file:"));
    REQUIRE(!strstr(error.message, SECRET));
    return 0;
}

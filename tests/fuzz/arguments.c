// usher-root's arguments, one to a line, through all that reads them: the parser, the checks of
// names, the environment filter and the audit line. A NUL stands for a newline in an argument.
#include "fuzz.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"
#include "lib/profile/profile_file.h"
#include "root/audit.h"
#include "root/environment.h"

#include <stdarg.h>

bool __wrap_profile_file_find(const char *harness, char **file, struct error *error);
void __wrap_syslog(int priority, const char *form, ...);

static int expected_fields;

// In place of the machine's own config.
bool __wrap_profile_file_find(const char *harness, char **file, struct error *error) {
    (void)error;
    REQUIRE(*harness && *harness != '.' && !strchr(harness, '/'));
    *file = NULL;
    return true;
}

// In place of the machine's own log: one bounded line, whose fields no argument can add to.
void __wrap_syslog(int priority, const char *form, ...) {
    char line[4096];
    int fields = 1, equals = 0;
    va_list values;
    (void)priority;
    va_start(values, form);
    int length = vsnprintf(line, sizeof line, form, values);
    va_end(values);
    REQUIRE(length > 0 && (size_t)length < sizeof line);
    for (const char *at = line; *at; at++) {
        REQUIRE((unsigned char)*at >= ' ');
        fields += *at == ' ';
        equals += *at == '=';
    }
    REQUIRE(fields == expected_fields && equals == expected_fields);
}

static void split(const uint8_t *data, size_t size, struct list *words) {
    AUTO_FREE char *word = allocated(malloc(size + 1));
    for (size_t i = 0, length = 0; i < size; i++) {
        word[length++] = (char)(data[i] == '\n' ? '\0' : data[i] ? data[i] : '\n');
        if (data[i] == '\n') {
            list_add(words, word);
            length = 0;
        }
    }
}

// The words serve as the caller's environment too.
static void filter(const struct request *request, const struct list *words) {
    static const struct rule rule = {.name = "rule"};
    AUTO_LIST struct list passed = {0};
    struct error error;
    if (!environment_filter(words, request, &rule, true, &passed, &error))
        return;
    for (size_t i = 0; i < passed.count; i++)
        REQUIRE(strchr(passed.items[i], '=') && !text_starts(passed.items[i], "LD_"));
    REQUIRE(!env_get(&passed, "HOME") && !env_get(&passed, "PATH"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_LIST struct list words = {0};
    struct request request = {0};
    struct error error;
    split(data, size, &words);
    // Exactly as long as the kernel's vector, so that a read past its end is seen.
    AUTO_FREE char **argv = allocated(calloc(words.count + 1, sizeof *argv));
    for (size_t i = 0; i < words.count; i++)
        argv[i] = words.items[i];
    if (!request_parse((int)words.count, argv, &request, &error))
        return 0;
    REQUIRE(request.driver_words <= argv + words.count);
    if (request.mode->lists_runs) { // it goes no further in usher-root
        list_clear(&request.variables);
        return 0;
    }
    bool named = request_check_names(&request, &error);
    if (named) {
        REQUIRE(*request.member && *request.member != '.' && !strpbrk(request.member, "/\n"));
        filter(&request, &words);
    }
    bool is_command = request.mode->runs && text_is(request.harness, "command");
    expected_fields = request.mode->is_operation || is_command ? 11 : 10;
    audit_decision(&(struct root_state){.request = request, .caller.name = "chat"},
                   named ? NULL : &error);
    list_clear(&request.variables);
    return 0;
}

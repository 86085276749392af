#include "admin/admin.h"
#include "admin/commands.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/output/json.h"
#include "lib/output/table.h"
#include "lib/profile/profile.h"
#include "lib/protocol/report.h"
#include "lib/store/store.h"

#include <fcntl.h>
#include <time.h>

static const char help[] = "Usage: usher list [--json]\n"
                           "Show each harness that is in the store or has a profile.\n"
                           "\n"
                           "      --json  print JSON instead of a table\n"
                           "  -h, --help  show this\n"
                           "\n"
                           "Example:\n"
                           "  usher list --json | jq -r '.harnesses[].name'\n";

static char *const headings[] = {"HARNESS", "CURRENT", "INSTALLED", "PREVIOUS", "PROFILE", NULL};

struct listing {
    json_t *harnesses;
    struct list cells;
};

static void add_profiled(const char *folder, struct list *harnesses) {
    AUTO_LIST struct list files = {0};
    file_list(AT_FDCWD, folder, &files);
    for (size_t i = 0; i < files.count; i++) {
        char *dot = strrchr(files.items[i], '.');
        if (!dot || !text_is(dot, ".conf"))
            continue;
        *dot = '\0';
        if (name_is_harness(files.items[i]))
            list_add(harnesses, files.items[i]);
    }
}

static char *date_of(long long seconds, const char *form) {
    char text[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){seconds}, &parts))
        strftime(text, sizeof text, form, &parts);
    return text_copy(text);
}

static json_t *version_as_json(const struct versions *versions, size_t index) {
    if (index >= versions->count)
        return json_null();
    const struct version *version = &versions->items[index];
    AUTO_FREE char *program = store_program(version);
    AUTO_FREE char *date = date_of(version->installed, "%FT%TZ");
    return json_pack("{ss so so ss}", "sha256", version->digest, "entry",
                     json_from_text(version->entry), "path", json_from_text(program), "installed",
                     date);
}

static void add_row(const char *harness, const struct versions *versions,
                    const struct profile *profile, struct listing *listing) {
    struct list *cells = &listing->cells;
    const struct version *it = versions->items;
    const char *program = profile->top.program;
    json_array_append_new(listing->harnesses, json_pack("{ss so so so so}", "name", harness,
                                                        "current", version_as_json(versions, 0),
                                                        "previous", version_as_json(versions, 1),
                                                        "program", json_from_text(program),
                                                        "profile", json_from_text(profile->file)));
    list_add(cells, harness);
    list_take(cells, program ? text_copy(program)
                     : it    ? text_format("%.12s", it->digest)
                             : text_copy("not installed"));
    list_take(cells, it && !program ? date_of(it->installed, "%F") : text_copy("-"));
    list_take(cells, text_format("%.12s", versions->count > 1 ? it[1].digest : "-"));
    list_add(cells, profile->file ? profile->file : "-");
}

// One bad profile or record does not hide the other harnesses.
static bool add_harness(const char *harness, struct listing *listing) {
    AUTO_VERSIONS struct versions versions = {0};
    struct profile profile = {0};
    struct error error;
    bool sound = store_read(harness, &versions, &error) && profile_load(harness, &profile, &error);
    if (sound)
        add_row(harness, &versions, &profile, listing);
    else
        report_notice(error.message);
    profile_clear(&profile);
    return sound;
}

static void take_json(void *as_json, int option) {
    *(bool *)as_json = option == 'j';
}

int command_list(int argc, char **argv) {
    static const struct option names[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    static const struct admin_syntax syntax = {"usher list", help, "h", names, 0, 0, take_json};
    AUTO_LIST struct list harnesses = {0};
    struct error error;
    bool as_json = false;
    bool sound = true;
    admin_parse(argc, argv, &syntax, &as_json, &harnesses);
    if (!store_list(&harnesses, &error))
        report_failure(&error);
    add_profiled(PATH_PROFILES, &harnesses);
    add_profiled(PATH_SHIPPED_PROFILES, &harnesses);
    words_sort(&harnesses);
    struct listing listing = {.harnesses = allocated(json_array())};
    list_add_all(&listing.cells, headings);
    for (size_t i = 0; i < harnesses.count; i++)
        sound = add_harness(harnesses.items[i], &listing) && sound;
    if (as_json)
        admin_print_json(json_pack("{sO}", "harnesses", listing.harnesses));
    else
        table_print(&listing.cells, COUNT(headings) - 1);
    json_decref(listing.harnesses);
    list_clear(&listing.cells);
    return sound ? EXIT_SUCCESS : EXIT_REFUSED;
}

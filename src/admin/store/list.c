#include "admin/admin.h"
#include "admin/commands.h"
#include "admin/store/labels.h"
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

// Any but the harness may be NULL.
struct row {
    const char *harness;
    const struct version *current, *previous;
    const char *program, *profile;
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

static json_t *version_as_json(const char *harness, const struct version *version) {
    if (!version)
        return json_null();
    AUTO_FREE char *label = labels_get(harness, version);
    AUTO_FREE char *program = store_program(version);
    AUTO_FREE char *date = date_of(version->installed, "%FT%TZ");
    json_t *object = allocated(json_object());
    json_object_set_new(object, "sha256", json_from_text(version->digest));
    json_object_set_new(object, "version", json_from_text(label));
    json_object_set_new(object, "entry", json_from_text(version->entry));
    json_object_set_new(object, "path", json_from_text(program));
    json_object_set_new(object, "installed", json_from_text(date));
    return object;
}

static json_t *row_as_json(const struct row *row) {
    json_t *object = allocated(json_object());
    json_object_set_new(object, "name", json_from_text(row->harness));
    json_object_set_new(object, "current", version_as_json(row->harness, row->current));
    json_object_set_new(object, "previous", version_as_json(row->harness, row->previous));
    json_object_set_new(object, "program", json_from_text(row->program));
    json_object_set_new(object, "profile", json_from_text(row->profile));
    return object;
}

static char *version_as_cell(const char *harness, const struct version *version) {
    if (!version)
        return text_copy("-");
    AUTO_FREE char *label = labels_get(harness, version);
    if (!label)
        return text_format("%.12s", version->digest);
    return text_format("%.12s %s", version->digest, label);
}

static void add_cells(const struct row *row, struct list *cells) {
    list_add(cells, row->harness);
    if (row->current && !row->program) {
        list_take(cells, version_as_cell(row->harness, row->current));
        list_take(cells, date_of(row->current->installed, "%F"));
    } else {
        list_add(cells, row->program ? row->program : "not installed");
        list_add(cells, "-");
    }
    list_take(cells, version_as_cell(row->harness, row->previous));
    list_add(cells, row->profile ? row->profile : "-");
}

static bool add_harness(const char *harness, struct listing *listing, struct error *error) {
    AUTO_VERSIONS struct versions versions = {0};
    struct profile profile = {0};
    if (!store_read(harness, &versions, error))
        return false;
    bool loaded = profile_load(harness, &profile, error);
    if (loaded) {
        struct row row = {
            .harness = harness,
            .current = versions.count > 0 ? &versions.items[0] : NULL,
            .previous = versions.count > 1 ? &versions.items[1] : NULL,
            .program = versions.count > 0 ? profile.top.program : profile_any_program(&profile),
            .profile = profile.file,
        };
        json_array_append_new(listing->harnesses, row_as_json(&row));
        add_cells(&row, &listing->cells);
    }
    profile_clear(&profile);
    return loaded;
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
    // One bad profile or record does not hide the other harnesses.
    for (size_t i = 0; i < harnesses.count; i++) {
        if (!add_harness(harnesses.items[i], &listing, &error)) {
            report_notice(error.message);
            sound = false;
        }
    }
    if (as_json)
        admin_print_json(json_pack("{sO}", "harnesses", listing.harnesses));
    else
        table_print(&listing.cells, COUNT(headings) - 1);
    json_decref(listing.harnesses);
    list_clear(&listing.cells);
    return sound ? EXIT_SUCCESS : EXIT_REFUSED;
}

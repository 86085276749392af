#include "usher/run/dry_run.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/config/options.h"
#include "lib/launch/query.h"
#include "lib/output/json.h"
#include "lib/runs/usage.h"
#include "usher/run/waiting.h"

enum {
    PLAN_LIMIT_MS = 60000
};

struct shown_plan {
    const char *account, *cwd, *program;
    const char *upstream; // NULL for none
    struct list argv, kept, dropped, secrets, restrictions, writable;
    const char *network; // NULL for an owner, who has no `shared` either
    struct list shared, reach;
    struct member_limits limits;
    const struct handing *handing; // NULL for nothing
};

// Worked out here, since no member's process is told even the names of what was dropped.
static void find_dropped(const struct list *offered, struct shown_plan *plan) {
    for (size_t i = 0; i < offered->count; i++) {
        const char *entry = offered->items[i];
        AUTO_FREE char *name = words_name(entry);
        if (strchr(entry, '=') && !list_has(&plan->kept, name))
            list_add(&plan->dropped, name);
    }
}

static struct member_limits read_limits(const struct list *records) {
    struct member_limits limits = usage_read_limits(records_find_cgroup(records));
    const char *disk = records_find(records, RECORD_DISK);
    limits.disk = disk ? strtoll(disk, NULL, 10) : 0;
    return limits;
}

static json_t *limits_as_json(const struct member_limits *limits) {
    if (!limits->cgroup && limits->disk <= 0)
        return json_null();
    json_t *cgroup = limits->cgroup ? json_from_text(limits->cgroup) : json_null();
    json_t *memory = limits->memory > 0 ? json_integer(limits->memory) : json_null();
    json_t *cpu = limits->cpu_percent > 0 ? json_real(limits->cpu_percent) : json_null();
    json_t *tasks = limits->tasks > 0 ? json_integer(limits->tasks) : json_null();
    json_t *disk = limits->disk > 0 ? json_integer(limits->disk) : json_null();
    return json_pack("{so so so so so}", "cgroup", cgroup, "memory", memory, "cpu", cpu, "tasks",
                     tasks, "disk", disk);
}

static json_t *reach_as_json(const struct list *lines) {
    static const char *const fields[] = {"name", "key", "value"};
    json_t *entries = allocated(json_array());
    for (size_t i = 0; i < lines->count; i++) {
        AUTO_FREE char *line = text_copy(lines->items[i]);
        json_t *entry = allocated(json_object());
        char *rest = line;
        for (size_t field = 0; field < COUNT(fields) && rest; field++)
            json_object_set_new(entry, fields[field], json_from_text(strsep(&rest, " ")));
        json_array_append_new(entries, entry);
    }
    return entries;
}

static void add_handing(json_t *object, const struct handing *handing) {
    json_t *given = allocated(json_array());
    json_t *passed = allocated(json_array());
    for (size_t i = 0; i < handing->given_count; i++)
        json_array_append_new(given, json_from_text(handing->given[i].path));
    for (size_t i = 0; i < handing->passed_count; i++)
        json_array_append_new(passed, json_integer(handing->passed[i].number));
    json_object_set_new(object, "given", given);
    json_object_set_new(object, "passed_fds", passed);
}

static char *plan_as_json(const struct shown_plan *plan) {
    json_t *env =
        json_pack("{so so so}", "kept", json_from_list(&plan->kept), "dropped",
                  json_from_list(&plan->dropped), "secrets", json_from_list(&plan->secrets));
    json_t *object = allocated(json_object());
    json_object_set_new(object, "account", json_from_text(plan->account));
    json_object_set_new(object, "cwd", json_from_text(plan->cwd));
    json_object_set_new(object, "program", json_from_text(plan->program));
    json_object_set_new(object, "argv", json_from_list(&plan->argv));
    json_object_set_new(object, "env", env);
    json_object_set_new(object, "restrictions", json_from_list(&plan->restrictions));
    json_object_set_new(object, "writable", json_from_list(&plan->writable));
    json_object_set_new(object, "limits", limits_as_json(&plan->limits));
    if (plan->network) {
        json_object_set_new(object, "network", json_from_text(plan->network));
        json_object_set_new(object, "shared", json_from_list(&plan->shared));
    }
    if (plan->upstream)
        json_object_set_new(object, "broker", json_from_text(plan->upstream));
    if (plan->reach.count > 0)
        json_object_set_new(object, "reach", reach_as_json(&plan->reach));
    if (plan->handing)
        add_handing(object, plan->handing);
    return json_to_line(object);
}

static void print_word(FILE *out, const char *word) {
    AUTO_FREE char *escaped = text_escape(word, "\"\\");
    bool needs_quotes = !*word || strchr(word, ' ');
    fprintf(out, needs_quotes ? " \"%s\"" : " %s", escaped);
}

static void print_row(FILE *out, const char *label, const char *word, const struct list *words) {
    fprintf(out, "%-8s", label);
    if (word)
        print_word(out, word);
    for (size_t i = 0; words && i < words->count; i++)
        print_word(out, words->items[i]);
    fputc('\n', out);
}

static void print_limits(FILE *out, const struct member_limits *limits) {
    AUTO_LIST struct list words = {0};
    AUTO_FREE char *memory = usage_format_size(limits->memory);
    AUTO_FREE char *disk = usage_format_size(limits->disk);
    if (limits->memory > 0)
        list_take(&words, text_format("memory=%s", memory));
    if (limits->cpu_percent > 0)
        list_take(&words, text_format("cpu=%.10g%%", limits->cpu_percent));
    if (limits->tasks > 0)
        list_take(&words, text_format("tasks=%lld", limits->tasks));
    if (limits->disk > 0)
        list_take(&words, text_format("disk=%s", disk));
    if (limits->cgroup)
        print_row(out, "cgroup", limits->cgroup, NULL);
    print_row(out, "limits", words.count == 0 ? "none" : NULL, &words);
}

static void print_reach(FILE *out, const struct list *lines) {
    for (size_t i = 0; i < lines->count; i++) {
        AUTO_FREE char *escaped = text_escape(lines->items[i], "");
        fprintf(out, "%-8s %s\n", "reach", escaped);
    }
}

static void print_handing(FILE *out, const struct handing *handing) {
    AUTO_LIST struct list given = {0};
    AUTO_LIST struct list passed = {0};
    for (size_t i = 0; i < handing->given_count; i++)
        list_add(&given, handing->given[i].path);
    for (size_t i = 0; i < handing->passed_count; i++)
        list_take(&passed, text_format("%d", handing->passed[i].number));
    if (given.count > 0)
        print_row(out, "given", NULL, &given);
    if (passed.count > 0)
        print_row(out, "passed", NULL, &passed);
}

static char *plan_as_text(const struct shown_plan *plan) {
    char *text = NULL;
    size_t size;
    FILE *out = allocated(open_memstream(&text, &size));
    print_row(out, "account", plan->account, NULL);
    print_row(out, "cwd", plan->cwd, NULL);
    print_row(out, "program", plan->program, NULL);
    print_row(out, "argv", NULL, &plan->argv);
    print_row(out, "kept", NULL, &plan->kept);
    print_row(out, "dropped", NULL, &plan->dropped);
    if (plan->secrets.count > 0)
        print_row(out, "secrets", NULL, &plan->secrets);
    if (plan->restrictions.count > 0)
        print_row(out, "under", NULL, &plan->restrictions);
    if (plan->writable.count > 0)
        print_row(out, "writable", NULL, &plan->writable);
    if (plan->limits.cgroup || plan->limits.disk > 0)
        print_limits(out, &plan->limits);
    if (plan->network)
        print_row(out, "network", plan->network, NULL);
    if (plan->shared.count > 0)
        print_row(out, "shared", NULL, &plan->shared);
    if (plan->upstream)
        print_row(out, "broker", plan->upstream, NULL);
    print_reach(out, &plan->reach);
    if (plan->handing)
        print_handing(out, plan->handing);
    fclose(out);
    return allocated(text);
}

bool dry_run(const struct run_options *options, struct error *error) {
    const struct launch *launch = &options->launch;
    long long limit_ms = waiting_earlier(options->guard.timeout_ms, PLAN_LIMIT_MS);
    AUTO_LIST struct list records = {0};
    struct query query;
    if (!query_start(launch, limit_ms, &query, error))
        return false;
    if (!query_finish(&query, &records, error))
        return false;
    struct shown_plan plan = {.account = records_find(&records, RECORD_ACCOUNT),
                              .cwd = records_find(&records, RECORD_CWD),
                              .program = records_find(&records, RECORD_PROGRAM),
                              .network = records_find(&records, RECORD_NETWORK),
                              .upstream = records_find(&records, RECORD_UPSTREAM),
                              .handing = launch->handing};
    plan.limits = read_limits(&records);
    records_collect(&records, RECORD_ARGUMENT, &plan.argv);
    records_collect(&records, RECORD_VARIABLE, &plan.kept);
    records_collect(&records, RECORD_SECRET, &plan.secrets);
    records_collect(&records, RECORD_RESTRICTION, &plan.restrictions);
    records_collect(&records, RECORD_WRITABLE, &plan.writable);
    records_collect(&records, RECORD_SHARED, &plan.shared);
    records_collect(&records, RECORD_REACH, &plan.reach);
    find_dropped(&launch->env, &plan);
    words_sort(&plan.kept);
    words_sort(&plan.dropped);
    AUTO_FREE char *text = options->json ? plan_as_json(&plan) : plan_as_text(&plan);
    options_print(text);
    free(plan.limits.cgroup);
    struct list *lists[] = {&plan.argv,         &plan.kept,     &plan.dropped, &plan.secrets,
                            &plan.restrictions, &plan.writable, &plan.shared,  &plan.reach};
    for (size_t i = 0; i < COUNT(lists); i++)
        list_clear(lists[i]);
    return true;
}

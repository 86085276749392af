#include "broker/sections.h"

#include "broker/buffer.h"
#include "broker/settings.h"
#include "lib/base/text.h"
#include "lib/policy/decide.h"

static void add(struct buffer *all, struct section section) {
    buffer_add(all, (const char *)&section, sizeof section);
}

struct section *sections_list(void) {
    const struct broker_config *config = settings_config();
    struct buffer all = {0};
    for (const struct upstream *each = config->upstreams; each; each = each->next)
        add(&all, (struct section){each->name, "upstream", &each->members, &each->managers,
                                   .takes_keys = true, .has_team_key = each->key_file != NULL});
    for (const struct service *each = config->services; each; each = each->next)
        add(&all, (struct section){each->name, "service", &each->members, &each->managers,
                                   .takes_keys = service_takes_keys(each),
                                   .has_team_key = each->key_file != NULL});
    for (const struct tunnel *each = config->tunnels; each; each = each->next)
        add(&all, (struct section){each->name, "tunnel", &each->members, &each->managers,
                                   .takes_keys = false});
    add(&all, (struct section){0});
    return (struct section *)all.data;
}

const struct section *sections_find(const struct section *all, const char *name) {
    for (const struct section *each = all; each->name; each++)
        if (text_is(each->name, name))
            return each;
    return NULL;
}

enum answer section_is_managed_by(const struct section *section, struct account *account,
                                  struct error *error) {
    return account->uid == 0 ? YES : decide_listed(section->managers, account, error);
}

enum answer sections_oversee(const struct section *all, struct account *manager,
                             struct account *member, struct error *error) {
    enum answer answer = NO;
    for (const struct section *each = all; each->name && answer == NO; each++) {
        answer = section_is_managed_by(each, manager, error);
        if (answer == YES && member)
            answer = decide_listed(each->members, member, error);
    }
    return answer;
}

bool sections_check_reader(const struct section *all, struct account *reader,
                           const struct list *members, const char *what, struct error *error) {
    enum answer manages = reader->uid == 0 ? YES : sections_oversee(all, reader, NULL, error);
    for (size_t i = 0; manages == NO && i < members->count; i++)
        if (!text_is(members->items[i], reader->name))
            return error_set(error, ERROR_NOT_ALLOWED,
                             "only root and managers may read another member's %s; leave out -u",
                             what);
    return manages != LOOKUP_FAILED;
}

#include "broker/settings.h"

#include "broker/log.h"
#include "broker/stamps.h"
#include "lib/base/text.h"

#include <stdlib.h>

static struct broker_config config, shipped;
static struct stamps stamps;
static unsigned version;
static struct error fault; // the last one that was logged

bool settings_load(struct error *error) {
    stamps_take(&stamps, broker_config_list);
    if (!broker_config_load(&config, error))
        return false;
    return broker_config_load_shipped(&shipped, error);
}

static bool read_config(struct broker_config *fresh, struct error *error) {
    if (!broker_config_load(fresh, error))
        return false;
    if (broker_config_is_empty(fresh) && !broker_config_is_empty(&config))
        return conf_refuse(
            error, "the config has no upstream, service or tunnel; add one, or stop the broker");
    if (stamps.has_emptied_file)
        return conf_refuse(error, "a file of it was emptied a moment ago; it may be half written");
    return true;
}

const struct broker_config *settings_refresh(void) {
    struct broker_config fresh = {0};
    struct error error;
    if (!stamps_take(&stamps, broker_config_list))
        return &config;
    if (read_config(&fresh, &error)) {
        broker_config_clear(&config);
        config = fresh;
        version++;
        fault.message[0] = '\0';
        return &config;
    }
    broker_config_clear(&fresh);
    if (!text_is(error.message, fault.message))
        log_line("the last good config stays in use, since %s", error.message);
    fault = error;
    return &config;
}

const struct broker_config *settings_config(void) {
    return &config;
}

unsigned settings_version(void) {
    return version;
}

bool settings_are_unsettled(void) {
    return stamps.is_unsettled;
}

// A growing answer is priced again and again, and the table is long.
const struct price *settings_shipped_price(const char *model) {
    static char *last_model;
    static const struct price *last_price;
    if (last_model && text_is(last_model, model))
        return last_price;
    free(last_model);
    last_model = text_copy(model);
    last_price = price_find(shipped.prices, model);
    return last_price;
}

// Providers answer with the dated name of the model that was asked for.
static bool is_snapshot_of(const char *served, const char *asked) {
    if (!text_starts(served, asked))
        return false;
    const char *date = served + strlen(asked);
    return strlen(date) >= strlen("-20270131") && !date[strspn(date, "0123456789-")];
}

static bool find_rates(const char *api, const char *model, const char *alias, struct rates *rates) {
    const struct price *own = price_find(config.prices, model);
    const struct price *listed = settings_shipped_price(model);
    if (!own)
        own = price_find(config.prices, alias);
    if (!listed)
        listed = settings_shipped_price(alias);
    if (!own && !listed)
        return false;
    *rates = price_complete(own ? own : listed, listed, api);
    return true;
}

bool settings_find_rates(const char *api, const char *served, const char *asked,
                         struct rates *rates) {
    if (find_rates(api, served, is_snapshot_of(served, asked) ? asked : served, rates))
        return true;
    return find_rates(api, asked, asked, rates);
}

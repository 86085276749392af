#include "broker/settings.h"

#include "broker/buffer.h"
#include "broker/log.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define SETTLING_MS 1000

static struct broker_config config, shipped;
static struct buffer stamps; // of the files, as they were last seen
static bool is_unsettled, has_emptied_file;
static unsigned version;
static struct error fault; // the last one that was logged

static long long in_ms(struct timespec time) {
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

// Gives whether the files may differ from those that were last read.
static bool take_stamps(void) {
    AUTO_LIST struct list files = {0};
    AUTO_BUFFER struct buffer old = stamps;
    struct timespec now;
    struct error error;
    // A file's times are coarse, so a second change soon after the first can leave them the same.
    bool may_differ = is_unsettled;
    stamps = (struct buffer){0};
    is_unsettled = has_emptied_file = false;
    clock_gettime(CLOCK_REALTIME, &now);
    if (!broker_config_list(&files, &error))
        may_differ = true;
    for (size_t i = 0; i < files.count; i++) {
        struct stat status = {0};
        stat(files.items[i], &status);
        const long long stamp[] = {(long long)status.st_ino, in_ms(status.st_ctim)};
        buffer_add(&stamps, (const char *)stamp, sizeof stamp);
        if (llabs(in_ms(now) - in_ms(status.st_ctim)) >= SETTLING_MS)
            continue;
        is_unsettled = true;
        if (status.st_size == 0)
            has_emptied_file = true;
    }
    if (may_differ || old.size != stamps.size)
        return true;
    return stamps.size > 0 && memcmp(old.data, stamps.data, stamps.size) != 0;
}

bool settings_load(struct error *error) {
    take_stamps();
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
    if (has_emptied_file)
        return conf_refuse(error, "a file of it was emptied a moment ago; it may be half written");
    return true;
}

const struct broker_config *settings_refresh(void) {
    struct broker_config fresh = {0};
    struct error error;
    if (!take_stamps())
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
    return is_unsettled;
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

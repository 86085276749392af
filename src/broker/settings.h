// The config as this process last read it well, and the prices that ship with usher.
#pragma once

#include "lib/broker/broker_config.h"

// Reads both for the first time. Each process that is forked afterwards begins with them.
MUST_CHECK bool settings_load(struct error *error);

// Reads the config again if a file of it has changed. While that is broken or empty, the
// last good one stays, and the log says so. What an earlier call gave is then no longer valid.
const struct broker_config *settings_refresh(void);

const struct broker_config *settings_config(void);

// It differs after each refresh that has read the config anew.
unsigned settings_version(void);

// Whether a file changed a moment before the last refresh, and so may have been half written.
bool settings_are_unsettled(void);

// Finds the rates of the model that served a request for `asked`. False if neither has a price.
MUST_CHECK bool settings_find_rates(const char *api, const char *served, const char *asked,
                                    struct rates *rates);

// The model's price in the table that ships with usher, or NULL.
const struct price *settings_shipped_price(const char *model);

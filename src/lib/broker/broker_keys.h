// The keys of broker.conf: what each takes, and its default.
#pragma once

#include "lib/broker/broker_config.h"

#define RATE_UNSET (-1)

MUST_CHECK bool broker_keys_take_top(struct broker_config *config, const struct conf_line *line,
                                     struct error *error);
MUST_CHECK bool broker_keys_take_upstream(struct upstream *upstream, const struct conf_line *line,
                                          struct error *error);
MUST_CHECK bool broker_keys_take_price(struct price *price, const struct conf_line *line,
                                       struct error *error);

// Each fills in the defaults, and refuses a section that lacks a key which has none.
MUST_CHECK bool broker_keys_finish_upstream(struct upstream *upstream, struct error *error);
MUST_CHECK bool broker_keys_finish_price(struct price *price, struct error *error);

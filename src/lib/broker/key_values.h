// Values that several kinds of section take.
#pragma once

#include "lib/config/conf.h"

// Both are always false. `place` is such as "in an upstream".
bool key_refuse_twice(const struct conf_line *line, struct error *error);
bool key_refuse_unknown(const struct conf_line *line, const char *place, struct error *error);

// Refuses quotes round a list, which make one word of it.
MUST_CHECK bool key_check_unquoted(const struct conf_line *line, struct error *error);

MUST_CHECK bool key_take_path(char **path, const struct conf_line *line, struct error *error);

MUST_CHECK bool key_take_accounts(struct list *accounts, const struct conf_line *line,
                                  struct error *error);

// `least` is above 0, which stands for a number that is not set.
MUST_CHECK bool key_take_number(long long *number, long long least, long long most,
                                const struct conf_line *line, struct error *error);

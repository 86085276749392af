// The kinds of value that a profile's keys take. Each refuses a line that has another kind.
#pragma once

#include "lib/config/conf.h"

typedef bool value_check(const struct conf_line *line, struct error *error);

value_check value_is_given;      // anything, with "" for nothing
value_check value_is_literal;    // the same, with no ${...}
value_check value_is_path;       // absolute, or below ${HOME}
value_check value_is_path_entry; // the same, with no colon
value_check value_is_inner_path; // relative, and never leading up
value_check value_is_assignment; // NAME=VALUE
value_check value_is_upstream;

value_check value_is_yes_or_no;
value_check value_is_link_or_copy;
value_check value_is_required_or_optional;

value_check value_is_arguments;        // words that are not empty
value_check value_is_names;            // of variables
value_check value_is_patterns;         // each a NAME or a PREFIX*
value_check value_is_machine_and_path; // an architecture, then an inner path

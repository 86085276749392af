// A row as it is stored: fields that each end in a tab, with \xNN for a backslash and for whatever
// is not plain text. The newline comes first, so a row that a full disk cut spoils no other.
#pragma once

#include "broker/traffic/traffic.h"

char *traffic_line_write(const struct traffic_row *row);

// Fills in all but the uid, with pointers into `line`, which it changes. False if it is not whole.
bool traffic_line_read(char *line, struct traffic_row *row);

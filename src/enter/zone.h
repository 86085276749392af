// The container's time zone.
#pragma once

// Makes $TZ the system's zone too, for programs that are started without the variable. A wrong
// clock is no reason to refuse a start, so every problem is a warning.
void zone_apply(void);

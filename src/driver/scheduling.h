// What a member must not inherit of the caller's scheduling, and needs no privilege to shed.
#pragma once

void scheduling_reset(void);

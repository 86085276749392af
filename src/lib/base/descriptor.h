// Descriptor numbers, as they come in arguments and in names under /proc.
#pragma once

// The number that `text` is, in decimal digits and nothing else; otherwise -1.
int descriptor_parse(const char *text);

/* Appends numbers to a text. printf() would cost more than all the rest of an event. */
#pragma once

#include "base/base.h"

/* Both pad on the left with `pad`, up to `width` characters, which is at most 32. */
void append_decimal(GString *text, uint64_t number, unsigned width, char pad);
void append_hex(GString *text, uint64_t number, unsigned width, char pad);
void append_signed(GString *text, int64_t number);

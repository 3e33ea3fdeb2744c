#include "base/digits.h"

static void append_digits(GString *text, uint64_t number, unsigned base, unsigned width, char pad)
{
    char digits[32], *end = digits + sizeof(digits), *at = end;
    do
        *--at = "0123456789abcdef"[base == 10 ? number % 10 : number % 16];
    while ((number = base == 10 ? number / 10 : number / 16));
    while (end - at < width)
        *--at = pad;
    g_string_append_len(text, at, end - at);
}

void append_decimal(GString *text, uint64_t number, unsigned width, char pad)
{
    append_digits(text, number, 10, width, pad);
}

void append_hex(GString *text, uint64_t number, unsigned width, char pad)
{
    append_digits(text, number, 16, width, pad);
}

void append_signed(GString *text, int64_t number)
{
    if (number < 0)
        g_string_append_c(text, '-');
    append_decimal(text, number < 0 ? -(uint64_t)number : (uint64_t)number, 0, 0);
}

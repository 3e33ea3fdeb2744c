/* Units of size and time that several layers use. */
#pragma once

/* The size of a pointer and of a general register. Every supported architecture is 64-bit. */
enum { WORD_BYTES = 8 };

enum {
    NANOSECONDS_PER_MICROSECOND = 1000,
    NANOSECONDS_PER_MILLISECOND = 1000000,
    NANOSECONDS_PER_SECOND = 1000000000,
};

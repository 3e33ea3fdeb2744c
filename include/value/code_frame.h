/* A place in the source code, as one frame of a stack trace shows it. */
#pragma once

#include <stdbool.h>

struct code_frame {
    const char *function; /* NULL if unknown */
    const char *file;     /* NULL if unknown */
    unsigned line;
    bool is_inlined;
};

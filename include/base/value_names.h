/* Names for the values of a number, or for its bits, as a tracepoint's format lists them. */
#pragma once

#include "base/base.h"

struct value_name {
    uint64_t value;
    const char *name;
};

struct value_names {
    GArray *list;          /* struct value_name */
    const char *separator; /* between flags; NULL if they are no flags */
};

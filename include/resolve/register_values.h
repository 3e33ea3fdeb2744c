/* Describes a kernel function's parameters and result, as far as a hook's registers hold them. */
#pragma once

#include "resolve/site.h"

struct register_values {
    GArray *parameters; /* struct capture; one with no `expr` cannot be read */
    struct capture result;
    bool has_result;
};

/* The result is empty if `function` is NULL. The caller owns the array of parameters. */
struct register_values register_values_of(struct targets *targets, struct image *image,
                                          const struct instance *function);

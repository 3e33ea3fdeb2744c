/* Describes a kernel function's parameters and result, as far as a hook's registers hold them. */
#pragma once

#include "resolve/call_conditions.h"

struct register_values {
    GArray *parameters; /* struct capture; one with no `expr` cannot be read */
    struct capture result;
    bool has_result;
};

/* The result is empty if `function` is NULL. The caller owns the array of parameters. */
struct register_values register_values_of(struct targets *targets, struct image *image,
                                          const struct instance *function);
/* Does call_condition_parts() for the function's entry. Each part is a number. */
GArray *register_condition_parts(struct targets *targets, struct image *image,
                                 const struct instance *function, struct call_condition *planned);

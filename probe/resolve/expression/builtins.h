/* The functions that an expression can call, other than those that do not evaluate all they take.
 */
#pragma once

#include "resolve/evaluation.h"

/* The result takes the place of the first operand. */
bool apply_function(const struct evaluation *evaluation, const char *name,
                    struct operand operands[static 2], GError **error);
/* `member` is a path in `type`, and the pointer to it becomes one to the whole. */
bool apply_container_of(const struct evaluation *evaluation, struct operand *pointer,
                        const struct type *type, const struct syntax *member, GError **error);

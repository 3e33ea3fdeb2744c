/* list(), which shows the nodes of a linked list, or one member of each. */
#pragma once

#include "resolve/evaluation.h"

/* Returns the first operand, if this is a call of list() or a member of one at any depth; or NULL.
 */
const struct syntax *start_of_list(const struct syntax *syntax);
/* `result` has the value of that operand at first. */
bool apply_list(const struct evaluation *evaluation, const struct syntax *syntax,
                struct operand *result, GError **error);

/* list(), which shows the nodes of a linked list, or one member of each. */
#pragma once

#include "resolve/evaluation.h"

/* Returns whether this is a call of list(), or a member of one at any depth. */
bool syntax_is_of_list(const struct syntax *syntax);
bool evaluate_list(const struct evaluation *evaluation, const struct syntax *syntax,
                   struct operand *result, GError **error);

/* The operators '.', '->', '[]', '*' and '&'. Each replaces its operand with the result. */
#pragma once

#include "resolve/evaluation.h"

bool select_member(const struct evaluation *evaluation, const struct syntax *syntax,
                   struct operand *object, GError **error);
bool select_element(const struct evaluation *evaluation, struct operand *object,
                    const struct operand *index, GError **error);
bool select_target(const struct evaluation *evaluation, struct operand *pointer, GError **error);
bool take_address(const struct evaluation *evaluation, struct operand *object, GError **error);

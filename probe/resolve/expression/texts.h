/* Treats operands as strings, and compares them with literals. */
#pragma once

#include "resolve/evaluation.h"

/*
 * Returns the string that the operand is, holds or points to, or NULL if it is not a string. If the
 * string is unavailable, its address is EXPR_UNKNOWN.
 */
const struct shape *text_of_operand(const struct evaluation *evaluation,
                                    const struct operand *operand);
/* Compares `subject` with a literal, using ==, != or ~. The result replaces `subject`. */
bool compare_text(const struct evaluation *evaluation, const char *symbol, struct operand *subject,
                  const char *literal, GError **error);

/* Operands as text. */
#pragma once

#include "resolve/evaluation.h"

/* The text that it is, holds or points to; NULL if it is none. A missing one is at EXPR_UNKNOWN. */
const struct shape *text_of_operand(const struct evaluation *evaluation,
                                    const struct operand *operand);
/* With ==, != or ~, against a literal. The result takes the place of `subject`. */
bool compare_text(const struct evaluation *evaluation, const char *symbol, struct operand *subject,
                  const char *literal, GError **error);

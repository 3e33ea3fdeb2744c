/* The expressions whose result depends on a type that is known only at run time. */
#pragma once

#include "resolve/evaluation.h"

/* dynamic(p). The result replaces the operand. */
bool apply_dynamic(const struct evaluation *evaluation, struct operand *operand, GError **error);
/* Go's x.(T). The result replaces the operand. */
bool apply_assertion(const struct evaluation *evaluation, const char *type, struct operand *operand,
                     GError **error);
/* $exception */
bool operand_of_exception(const struct evaluation *evaluation, struct operand *result,
                          GError **error);

/* C's operators and conversions, on typed values. */
#pragma once

#include "resolve/evaluation.h"

/* A scalar, extended to 64 bits. Without `expr`, `why` completes "it ...". */
struct scalar {
    const struct type *type;
    const struct expr *expr;
    const char *why;
};

/* An integer or a pointer; an array stands for its address. `use` completes "it cannot be ...". */
bool scalar_of_operand(const struct evaluation *evaluation, const struct operand *operand,
                       const char *use, struct scalar *scalar, GError **error);
struct operand operand_of_scalar(struct arena *trees, struct scalar scalar);
struct operand operand_of_constant(struct arena *trees, const struct type *type, uint64_t value);
/* 1 or 0 as an int. An unknown one is missing. */
struct operand operand_of_truth(struct arena *trees, const struct expr *expr, const char *why);

/* Any but * and &. */
bool apply_unary(const struct evaluation *evaluation, const char *symbol, struct operand *operand,
                 GError **error);
/* The result takes the place of `left`. */
bool apply_binary(const struct evaluation *evaluation, const char *symbol, struct operand *left,
                  const struct operand *right, GError **error);
/* Likewise, of the first of the three. */
bool apply_choice(const struct evaluation *evaluation, struct operand operands[static 3],
                  GError **error);

/* A cast that moves a pointer leaves a null one null, which need not be tested if it is followed.
 */
enum pointer_use { POINTER_IS_KEPT, POINTER_IS_FOLLOWED };

bool apply_cast(const struct evaluation *evaluation, const struct type *type, enum pointer_use use,
                struct operand *operand, GError **error);

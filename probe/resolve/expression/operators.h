/* C's operators and conversions, on typed values. */
#pragma once

#include "resolve/evaluation.h"

/*
 * A scalar, extended to 64 bits. If it is unavailable, `expr` is NULL and `why` is the rest of a
 * sentence that begins "it ".
 */
struct scalar {
    const struct type *type;
    const struct expr *expr;
    const char *why;
};

/*
 * Converts an integer or a pointer to a scalar. An array decays to its address. `use` is for the
 * error, and completes "it cannot be ...".
 */
bool scalar_of_operand(const struct evaluation *evaluation, const struct operand *operand,
                       const char *use, struct scalar *scalar, GError **error);
struct operand operand_of_scalar(struct arena *trees, struct scalar scalar);
struct operand operand_of_constant(struct arena *trees, const struct type *type, uint64_t value);
/* Returns a truth value as an int. If `expr` is NULL, the value is unavailable because of `why`. */
struct operand operand_of_truth(struct arena *trees, const struct expr *expr, const char *why);

/* Applies any unary operator except * and &, which are in selectors.h. */
bool apply_unary(const struct evaluation *evaluation, const char *symbol, struct operand *operand,
                 GError **error);
/* The result replaces `left`. */
bool apply_binary(const struct evaluation *evaluation, const char *symbol, struct operand *left,
                  const struct operand *right, GError **error);
/* Applies the ?: operator. The result replaces the first operand. */
bool apply_choice(const struct evaluation *evaluation, struct operand operands[static 3],
                  GError **error);

/*
 * A cast that adjusts a pointer must leave a null pointer null. That test is skipped if the result
 * is only dereferenced (POINTER_IS_FOLLOWED).
 */
enum pointer_use { POINTER_IS_KEPT, POINTER_IS_FOLLOWED };

bool apply_cast(const struct evaluation *evaluation, const struct type *type, enum pointer_use use,
                struct operand *operand, GError **error);

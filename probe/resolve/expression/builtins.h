/*
 * The built-in functions of expressions: str(), array(), len(), IS_ERR(), path() and
 * container_of(). sizeof(), at_entry() and at_return() control how their operand is evaluated, so
 * they are in evaluation.c.
 */
#pragma once

#include "resolve/evaluation.h"

/* The result replaces the first operand. */
bool apply_function(const struct evaluation *evaluation, const char *name,
                    struct operand operands[static 2], GError **error);
/* Finds a member such as `a.b[2]` of a struct, and its offset in bytes. */
bool find_designated_member(struct arena *trees, const struct type *type,
                            const struct syntax *member, const struct type **member_type,
                            int64_t *offset, GError **error);
/* Turns a pointer to `member`, which may be nested, into a pointer to the enclosing `type`. */
bool apply_container_of(const struct evaluation *evaluation, struct operand *pointer,
                        const struct type *type, const struct syntax *member, GError **error);

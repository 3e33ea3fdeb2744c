/* Resolves a name in an expression: a field, a variable, a $name or a constant. */
#pragma once

#include "resolve/evaluation.h"

/* Returns whether the kernel's event filters define this name for every event, as they do comm. */
bool is_filters_own_name(const char *name);
bool operand_of_name(const struct evaluation *evaluation, const char *name, struct operand *result,
                     GError **error);
/*
 * Adjusts a variable for a %return site, according to its kind and to when it is read. At any other
 * site the value is unchanged.
 */
struct value value_at_moment(const struct evaluation *evaluation, struct named_value found);
/* For '&', which needs no type: a global of the kernel or a module that has no DWARF. */
bool operand_of_untyped_global(const struct evaluation *evaluation, const char *name,
                               struct operand *result);

/*
 * Resolves a name in a kernel probe that its own scope lacks, as a global of a module or of the
 * kernel. "MODULE::NAME" and "vmlinux::NAME" say whose it is.
 */
#pragma once

#include "resolve/evaluation.h"

/*
 * Fails with ERROR_NO_VARIABLE if there is no such global, or if its type is not known. The message
 * is then empty, or advice.
 */
bool find_outside_global(const struct evaluation *evaluation, const char *name, struct value *value,
                         GError **error);
/* Finds a global whose type is not known, for '&'. The value's type is void. */
bool find_untyped_global(const struct evaluation *evaluation, const char *name,
                         struct value *value);
/* Returns the module that such a global is in, or NULL. */
const char *module_of_outside_global(const struct evaluation *evaluation, const char *name);
/* Gives a location to a variable that a module only declares, if the running kernel has it. */
void locate_declared_global(const struct evaluation *evaluation, const char *name,
                            struct value *value);

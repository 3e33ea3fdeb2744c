/* Looks up the kernel's own types, whatever is being probed. It prefers BTF to DWARF. */
#pragma once

#include "resolve/target.h"

/* Returns NULL if the struct is not known. */
const struct type *kernel_struct(struct targets *targets, const char *name);
/* Returns the byte offset of a member, which may be nested, or -1 if it is not known. */
int64_t kernel_offset_of(struct targets *targets, const char *name, const char *path);
/* Returns the id of a per-CPU variable in the kernel's BTF, or 0 if it has none. */
uint32_t kernel_variable_id(struct targets *targets, const char *name);
/* Returns the id of a function that BPF programs may call, or 0 if the kernel's BTF has none. */
uint32_t kernel_kfunc_id(struct targets *targets, const char *name);
/*
 * Returns the id in the kernel's BTF of the function that starts at an address, and sets its
 * prototype. It is 0 if no prototype certainly describes that function, and for a module.
 */
uint32_t kernel_function_id(struct targets *targets, const struct target *target, uint64_t address,
                            const struct prototype **prototype);

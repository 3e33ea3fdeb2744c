/* The table of functions that Go's runtime needs, and that stripping therefore leaves. */
#pragma once

#include "binary/symbols.h"

/* The result is empty unless the binary is from Go 1.18 or later. */
struct bytes go_function_table(struct binary *binary);
/* Returns a struct symbol for each function. The caller frees the array. */
GArray *go_function_symbols(struct binary *binary);

struct go_function {
    struct range code;
    const char *name;
    struct bytes record; /* the runtime's _func, with all that follows it in the table */
};

bool go_function_at(struct binary *binary, uint64_t address, struct go_function *function);
/* Returns the record of the function that starts at `entry`. It is empty if there is none. */
struct bytes go_function_record(struct binary *binary, uint64_t entry);
/* Whether it is assembly that sets the stack pointer, so that its frame has no known size. */
bool go_function_changes_stack(struct binary *binary, const struct go_function *function);
/*
 * Returns the frame size at an address, which is how far the stack pointer has moved since the
 * entry, or -1 if it is unknown.
 */
int64_t go_frame_size(struct binary *binary, const struct go_function *function, uint64_t address);

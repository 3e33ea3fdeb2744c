/* Lists every function of the running kernel and its modules, for hooking thousands at once. */
#pragma once

#include "resolve/target.h"

/* A function's return type, classified by how it could carry an error code. */
enum result_kind {
    RESULT_UNKNOWN,
    RESULT_INT,
    RESULT_WORD,     /* a long or a pointer */
    RESULT_UNSIGNED, /* an unsigned int, which seldom carries an error */
    RESULT_NONE,     /* void, or too small for an error code */
};

struct kernel_function {
    uint64_t address;    /* first, because the binary search uses it as the key */
    const char *name;    /* with any clone suffix */
    uint32_t most_bytes; /* its size; 0 if it may extend to the next function */
    enum result_kind result;
    bool takes_hook;
};

bool kernel_function_is_safe_to_hook(const char *name);
/* Returns the struct kernel_functions, sorted by address. `kallsyms` owns their names. */
GArray *kernel_functions_list(struct binary *kallsyms);
/* Sets each function's `result` from BTF. */
bool kernel_functions_find_results(GArray *functions, GError **error);
/* Returns the function that contains the address, or NULL. */
const struct kernel_function *kernel_function_at(const GArray *functions, uint64_t address);

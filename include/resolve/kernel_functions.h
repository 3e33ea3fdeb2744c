/* Every function of the running kernel and its modules, for hooking thousands of them at once. */
#pragma once

#include "resolve/target.h"

/* What a function returns, as far as errors go. */
enum result_kind {
    RESULT_UNKNOWN,
    RESULT_INT,
    RESULT_WORD,     /* a long or a pointer */
    RESULT_UNSIGNED, /* an unsigned int, which seldom carries an error */
    RESULT_NONE,     /* void, or too small for one */
};

struct kernel_function {
    uint64_t address;    /* first, for searching */
    const char *name;    /* with any clone suffix */
    uint32_t most_bytes; /* 0 if it may reach as far as the next */
    enum result_kind result;
    bool takes_hook;
};

/* The struct kernel_functions, by address. Their names belong to `kallsyms`. */
GArray *kernel_functions_list(struct binary *kallsyms);
/* Sets each one's result from BTF. */
bool kernel_functions_find_results(GArray *functions, GError **error);
/* The one that holds the address, or NULL. */
const struct kernel_function *kernel_function_at(const GArray *functions, uint64_t address);

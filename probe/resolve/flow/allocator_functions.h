/* The entry points of the allocators that are known by name: libc's, tcmalloc, jemalloc, mimalloc.
 */
#pragma once

#include "binary/symbols.h"

/* What each argument means. They count from 1, and 0 means that there is no such one. */
struct allocator_function {
    const char *name;
    unsigned families; /* the prefixes that the name may have */
    unsigned size, count, freed;
    unsigned result; /* says where the object's address goes */
    unsigned extra;  /* it resizes in place, by up to so many more bytes, and returns the size */
    unsigned heap;   /* in which it allocates */
    unsigned destroyed_heap, deleted_heap, default_heap;
    bool has_overloads, may_throw;
    bool copies_string; /* so the result tells the size */
    bool frees_on_failure;
    bool uses_default_heap;
    const struct symbol *symbol;
};

static inline bool allocator_function_allocates(const struct allocator_function *function)
{
    return function->size || function->copies_string;
}

/* The struct allocator_functions that a file defines, one for each address. */
GArray *allocator_functions_in(struct binary *binary);
/* Whether any of them allocates by itself, and not by calling another allocator. */
bool allocator_functions_own_memory(struct binary *binary, const GArray *functions);

/* Recognizes the entry points of well-known allocators: libc's, tcmalloc, jemalloc and mimalloc. */
#pragma once

#include "binary/symbols.h"

/* Describes an allocator function. Fields such as `size` hold the position of that argument,
 * counting from 1, or 0 if the function has no such argument. */
struct allocator_function {
    const char *name;
    unsigned families; /* the prefixes that the name may have */
    unsigned size, count, freed;
    unsigned result; /* the pointer through which the object's address is stored */
    unsigned extra;  /* for a resize in place, which returns the size: optional further bytes */
    unsigned heap;   /* the heap to allocate in */
    unsigned destroyed_heap, deleted_heap, default_heap;
    bool has_overloads, may_throw;
    bool copies_string; /* the size is that of the returned string */
    bool frees_on_failure;
    bool uses_default_heap;
    const struct symbol *symbol;
};

static inline bool allocator_function_allocates(const struct allocator_function *function)
{
    return function->size || function->copies_string;
}

/* Returns the struct allocator_functions that a file defines, one for each address. */
GArray *allocator_functions_in(struct binary *binary);
/* Returns whether any of the functions allocates memory without calling another allocator. */
bool allocator_functions_own_memory(struct binary *binary, const GArray *functions);

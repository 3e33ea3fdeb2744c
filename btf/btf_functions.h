/* Matches symbols to BTF prototypes, and rejects any match that may be wrong. */
#pragma once

#include "binary/symbols.h"
#include "btf_types.h"

struct btf_source {
    struct debug_source source; /* first, so that pointers to the two can be cast */
    struct btf_types *types;
    struct btf_source_options options;
    /* These tables are built on first use. */
    GHashTable *cloned;    /* the set of function names that have a clone */
    GHashTable *suspects;  /* the symbols that may have the wrong prototype; see btf_units.h */
    GHashTable *functions; /* struct btf_function, by symbol */
};

struct btf_function {
    struct instance instance; /* first, so that pointers to the two can be cast */
    struct prototype prototype;
};

/*
 * Returns NULL if no prototype certainly describes the symbol. `why`, which may be NULL, is then
 * set to the rest of a sentence that begins "BTF ".
 */
const struct btf_function *btf_function_of(struct btf_source *source, const struct symbol *symbol,
                                           const char **why);

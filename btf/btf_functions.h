/* Which symbols BTF's prototypes are sure to describe. */
#pragma once

#include "binary/symbols.h"
#include "btf_types.h"

struct btf_source {
    struct debug_source source; /* first, so that one leads to the other */
    struct btf_types *types;
    struct btf_source_options options;
    /* Built on first use. */
    GHashTable *prototypes; /* by name: the id of its BTF_KIND_FUNC_PROTO, or 0 if it has several */
    GHashTable *cloned;     /* the names that some clone's symbol begins with */
    GHashTable *strays;     /* see units.h */
    GHashTable *functions;  /* struct btf_function, by symbol */
};

struct btf_function {
    struct instance instance; /* likewise first */
    struct prototype prototype;
};

/* NULL, with `why` (which may be NULL) completing "BTF ...", if the symbol has no sure prototype.
 */
const struct btf_function *btf_function_of(struct btf_source *source, const struct symbol *symbol,
                                           const char **why);

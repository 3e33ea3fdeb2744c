/*
 * Presents a kernel's or a module's BTF as a debug source of functions and types.
 *
 * BTF has prototypes by name, but no addresses or variable locations. So a function here is a
 * symbol that matches one prototype beyond doubt. Its only variables are its parameters, which are
 * available at its entry, where the calling convention puts them.
 */
#pragma once

#include "binary/arch.h"
#include "binary/symbols.h"
#include "value/debug_source.h"

enum compiler { COMPILER_GCC, COMPILER_CLANG };

typedef struct btf_types BtfTypes;

bool is_raw_btf_file(const char *path);
/*
 * `name` is used in messages. For a module, `base` is the kernel's BTF, which must outlive the
 * result. For a kernel, `base` is NULL.
 */
struct btf_types *btf_types_new(struct bytes raw, struct btf_types *base, const char *name,
                                GError **error);
void btf_types_free(struct btf_types *types);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BtfTypes, btf_types_free)

/* These infer facts about the kernel from its types. An unsupported architecture is NULL. */
const struct arch *btf_types_arch(struct btf_types *types);
enum compiler btf_types_compiler(struct btf_types *types);
/* A source does this when it first needs to. Another thread can do it earlier. */
void btf_types_index_functions(struct btf_types *types);
/*
 * Lists the functions in the format of /proc/kallsyms, all at address 0. The caller frees the text.
 */
char *btf_types_symbol_list(struct btf_types *types);

/* Calls `visit` with each function's name and return type, leaving out the base's functions. */
void btf_types_each_result(struct btf_types *types,
                           void (*visit)(const char *name, const struct type *result, void *data),
                           void *data);

/*
 * Returns the prototype of a tracepoint's callbacks, whose first parameter is their private data;
 * or NULL. The parameters may lack names. The base is not searched.
 */
const struct prototype *btf_tracepoint_prototype(struct btf_types *types, const char *name);

/*
 * Returns the types (const struct type) with a name. The base is searched only if there are none.
 */
GPtrArray *btf_types_named(struct btf_types *types, const struct type_query *query);
/* Returns the id of a variable, or 0 if there is none. Mostly only per-CPU variables have one. */
uint32_t btf_variable_id(struct btf_types *types, const char *name);
/* Returns the id of a function, or 0 if there is none. */
uint32_t btf_function_id_named(struct btf_types *types, const char *name);
bool btf_enumerator_named(struct btf_types *types, const char *name,
                          const struct type **enumeration, uint64_t *value);

struct btf_source_options {
    struct binary *binary;
    struct arena *trees;
    enum compiler compiler;
    const char *how_to_get_dwarf; /* a sentence that is added to messages */
};

/* The source lasts as long as `types`. */
struct debug_source *btf_source_new(struct btf_types *types,
                                    const struct btf_source_options *options);
/*
 * Returns the id of a function in BTF, and sets its prototype. It is 0 unless that prototype
 * certainly describes the symbol. `source` is from btf_source_new().
 */
uint32_t btf_function_id(struct debug_source *source, const struct symbol *symbol,
                         const struct prototype **prototype);

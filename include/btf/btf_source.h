/*
 * A kernel's or module's BTF as a source of functions and types.
 *
 * It has prototypes by name, and no addresses or locations. So a function is a symbol that one
 * prototype is sure to describe, and its only variables are its parameters, at its entry, where the
 * calling convention puts them.
 */
#pragma once

#include "binary/arch.h"
#include "value/debug_source.h"

enum compiler { COMPILER_GCC, COMPILER_CLANG };

typedef struct btf_types BtfTypes;

bool is_raw_btf_file(const char *path);
/* `name` is for messages. A module's are based on its kernel's, which must outlive them; else
 * `base` is NULL. */
struct btf_types *btf_types_new(struct bytes raw, struct btf_types *base, const char *name,
                                GError **error);
void btf_types_free(struct btf_types *types);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BtfTypes, btf_types_free)

/* What the types alone tell of their kernel. The architecture is NULL if it is none of cprobe's. */
const struct arch *btf_types_arch(struct btf_types *types);
enum compiler btf_types_compiler(struct btf_types *types);
/* Its functions in the format of /proc/kallsyms, all at address 0, for the caller to free. */
char *btf_types_symbol_list(struct btf_types *types);

/* Visits each of its own functions. */
void btf_types_each_result(struct btf_types *types,
                           void (*visit)(const char *name, const struct type *result, void *data),
                           void *data);

/* The const struct types of a name: its own, and only if it has none, its base's. */
GPtrArray *btf_types_named(struct btf_types *types, const struct type_query *query);
bool btf_enumerator_named(struct btf_types *types, const char *name,
                          const struct type **enumeration, uint64_t *value);

struct btf_source_options {
    struct binary *binary;
    struct arena *trees;
    enum compiler compiler;
    const char *how_to_get_dwarf; /* a sentence */
};

/* It lasts as long as the types. */
struct debug_source *btf_source_new(struct btf_types *types,
                                    const struct btf_source_options *options);

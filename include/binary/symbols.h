/* The ELF symbols of a binary and of its debug file, by address and by name. */
#pragma once

#include "binary/binary.h"

enum symbol_type { SYMBOL_LABEL, SYMBOL_FUNCTION, SYMBOL_IFUNC, SYMBOL_DATA };

struct symbol {
    uint64_t address;
    const char *name; /* with any clone suffix and version: "f.part.0", "f@@V2" */
    uint32_t size;
    uint8_t type;
    uint8_t strength; /* of its binding: 0 local, 1 weak, 2 global */
};

enum symbol_lookups { SYMBOLS_BY_ADDRESS, SYMBOLS_BY_ADDRESS_AND_NAME };

/* Starts to build a kernel's symbol tables in another thread, ahead of the first look-up. */
void symbols_prepare(struct binary *binary, enum symbol_lookups lookups);
/* Returns all symbols, in the order of the file. */
const struct symbol *symbols_all(struct binary *binary, size_t *count);
/* Returns the symbol that contains the address, as dwfl_module_addrsym() chooses it. */
const struct symbol *symbol_at(struct binary *binary, uint64_t address);
/*
 * Returns the symbols (const struct symbol *) that start at the address. The caller frees the
 * array.
 */
GPtrArray *symbols_starting_at(struct binary *binary, uint64_t address);
/*
 * Returns the symbol of that name with the strongest binding. `count`, which may be NULL, gets the
 * number of symbols with the name.
 */
const struct symbol *symbol_named(struct binary *binary, const char *name, unsigned *count);
/*
 * Returns every version of the functions and IFUNCs (struct symbol) that the file exports under
 * this name. The caller frees the array. No debug file is needed.
 */
GArray *exported_functions_named(struct binary *binary, const char *name);
/* Returns 0 if there is no such symbol. */
uint64_t symbol_address(struct binary *binary, const char *name);
/* A symbol of no stated size ends where the next begins. */
struct range symbol_range(struct binary *binary, const struct symbol *symbol);

/* Whether it names code: a function, an IFUNC, or a global label written in assembly. */
bool symbol_is_function(struct binary *binary, const struct symbol *symbol);
/*
 * Whether the symbol is a piece split from a function (.part, .cold). Reaching its start is not a
 * call of the function.
 */
bool symbol_is_fragment(const struct symbol *symbol);
/* Whether the symbol resumes or destroys a suspended C++ coroutine. Such a symbol is a fragment. */
bool symbol_resumes_coroutine(const struct symbol *symbol);
/* Whether the symbol is gcc's clone of a function, which may have other parameters or no result. */
bool symbol_is_clone(const struct symbol *symbol);
bool symbol_is_rust(const struct symbol *symbol);
/* Whether the name has only letters, digits, dots and underscores, as the kernel requires. */
bool symbol_name_is_plain(const char *name);
/* The length of a name without clone suffixes and version. */
size_t symbol_stem_length(const char *name);

/* A C++ or Rust name as the source spells it; NULL if `name` is not mangled. */
char *demangle(const char *name);
char *demangle_with_parameters(const char *name);
/* Returns the demangled name, with any clone suffix but without parameters or version. */
char *symbol_display_name(const struct symbol *symbol);

/* The link addresses (uint64_t) of each function that an IFUNC's resolver can return. */
GArray *ifunc_implementations(struct binary *binary, const struct symbol *resolver, GError **error);

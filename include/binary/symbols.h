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

/* Starts on a kernel's tables in another thread, for the look-ups to come. */
void symbols_prepare(struct binary *binary, enum symbol_lookups lookups);
/* In the order of the file. */
const struct symbol *symbols_all(struct binary *binary, size_t *count);
/* The symbol that holds the address, as dwfl_module_addrsym() chooses it. */
const struct symbol *symbol_at(struct binary *binary, uint64_t address);
/* The const struct symbols that begin at it, in an array that is the caller's. */
GPtrArray *symbols_starting_at(struct binary *binary, uint64_t address);
/* The one with the strongest binding. `count` may be NULL. */
const struct symbol *symbol_named(struct binary *binary, const char *name, unsigned *count);
/* The functions and IFUNCs (struct symbol) that the file offers other files under this name, in
 * every version. The array is the caller's. It needs no debug file. */
GArray *exported_functions_named(struct binary *binary, const char *name);
/* 0 if there is none. */
uint64_t symbol_address(struct binary *binary, const char *name);
/* A symbol of no stated size ends where the next begins. */
struct range symbol_range(struct binary *binary, const struct symbol *symbol);

/* Whether it names code: a function, an IFUNC, or a global label written in assembly. */
bool symbol_is_function(struct binary *binary, const struct symbol *symbol);
/* Whether it is a piece split from a function (.part, .cold), whose start is not a call. */
bool symbol_is_fragment(const struct symbol *symbol);
/* Whether it goes on with a suspended C++ coroutine, or destroys one. That makes it a fragment. */
bool symbol_resumes_coroutine(const struct symbol *symbol);
bool symbol_destroys_coroutine(const struct symbol *symbol);
/* Whether gcc made it from a function, perhaps with other parameters or without the result. */
bool symbol_is_clone(const struct symbol *symbol);
bool symbol_is_rust(const struct symbol *symbol);
/* Whether it has only letters, digits, dots and underscores, as the kernel wants of a name. */
bool symbol_name_is_plain(const char *name);
/* The length of a name without clone suffixes and version. */
size_t symbol_stem_length(const char *name);

/* A C++ or Rust name as the source spells it; NULL if `name` is not mangled. */
char *demangle(const char *name);
char *demangle_with_parameters(const char *name);
/* Demangled, without parameters or version, and with any clone suffix. */
char *symbol_display_name(const struct symbol *symbol);

/* The link addresses (uint64_t) of each function that an IFUNC's resolver can return. */
GArray *ifunc_implementations(struct binary *binary, const struct symbol *resolver, GError **error);

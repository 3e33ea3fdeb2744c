/* The ELF symbols of an image and of its debug file, by address and by name. */
#pragma once

#include "dwarf/image.h"

enum symbol_type { SYMBOL_LABEL, SYMBOL_FUNCTION, SYMBOL_IFUNC, SYMBOL_DATA };

struct symbol {
    uint64_t address;
    const char *name; /* with any clone suffix and version: "f.part.0", "f@@V2" */
    uint32_t size;
    uint8_t type;
    uint8_t binding; /* 0 local, 1 weak, 2 global */
};

/* Starts on a kernel's tables in another thread, for the look-ups by address, and perhaps name, to
 * come. */
void symbols_prepare(struct image *image, bool with_names);
/* In the order of the file. */
const struct symbol *symbols_all(struct image *image, size_t *count);
/* The symbol that holds the address, as dwfl_module_addrsym() chooses it. */
const struct symbol *symbol_at(struct image *image, uint64_t address);
GPtrArray *symbols_starting_at(struct image *image, uint64_t address);
/* The one with the strongest binding. `count` may be NULL. */
const struct symbol *symbol_named(struct image *image, const char *name, unsigned *count);
/* 0 if there is none. */
uint64_t symbol_address(struct image *image, const char *name);
/* A symbol of no stated size ends where the next begins. */
struct range symbol_range(struct image *image, const struct symbol *symbol);

/* Whether it names code: a function, an IFUNC, or a global label written in assembly. */
bool symbol_is_function(struct image *image, const struct symbol *symbol);
/* Whether it is a piece split from a function (.part, .cold), whose start is not a call. */
bool symbol_is_fragment(const struct symbol *symbol);
/* Whether gcc made it from a function, perhaps with other parameters or without the result. */
bool symbol_is_clone(const struct symbol *symbol);
bool symbol_is_rust(const struct symbol *symbol);
/* The length of a name without clone suffixes and version. */
size_t symbol_stem_length(const char *name);

/* A C++ or Rust name as the source spells it; NULL if `name` is not mangled. */
char *demangle(const char *name, bool with_parameters);
/* Demangled, without parameters or version, and with any clone suffix. */
char *symbol_display_name(const struct symbol *symbol);

/* The link addresses (uint64_t) of each function that an IFUNC's resolver can return. */
GArray *ifunc_implementations(struct image *image, const struct symbol *resolver, GError **error);

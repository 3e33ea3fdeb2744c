/*
 * Finds which loaded modules are worth opening. Scanning a module's names is far faster than
 * opening it as a target.
 */
#pragma once

#include "resolve/inquiry.h"

enum module_search {
    BY_SYMBOLS,
    BY_DEBUG_NAMES, /* also search the strings of their DWARF, if it is installed */
};

/* Returns the names of the modules that may have what is sought. `targets` owns the names. */
GPtrArray *loaded_modules_with(struct targets *targets, const struct sought *sought,
                               enum module_search search);
/* Returns the names of all loaded modules. `targets` owns the array. */
const GPtrArray *loaded_module_names(struct targets *targets);
/* Returns one image with all the modules' symbols from /proc/kallsyms. `targets` owns it. */
struct image *loaded_module_symbols(struct targets *targets);

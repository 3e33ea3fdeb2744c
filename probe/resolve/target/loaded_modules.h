/* Which of the loaded modules are worth opening, which takes far longer than a look at their names.
 */
#pragma once

#include "resolve/inquiry.h"

enum module_search {
    BY_SYMBOLS,
    BY_DEBUG_NAMES, /* also among the names in their DWARF, where that is at hand */
};

/* The names of those that may have what is sought. The targets own them. */
GPtrArray *loaded_modules_with(struct targets *targets, const struct sought *sought,
                               enum module_search search);
/* The names of all. The targets own the array. */
const GPtrArray *loaded_module_names(struct targets *targets);
/* All their lines of /proc/kallsyms, as one image that the targets own. */
struct image *loaded_module_symbols(struct targets *targets);

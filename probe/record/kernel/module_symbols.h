/* Names the functions of modules, which may be loaded and removed during a recording. */
#pragma once

#include "module_watch.h"

typedef struct module_symbols ModuleSymbols;

/* `kallsyms` was read after the watch began, and both must outlive this. */
struct module_symbols *module_symbols_new(struct module_watch *watch, const char *kallsyms);
void module_symbols_free(struct module_symbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleSymbols, module_symbols_free)

/* Rereads kallsyms if a module has been loaded. Call it often, since the module may soon go. */
void module_symbols_update(struct module_symbols *symbols);
/* The interned name of the module's function that held the address at that time; or NULL. */
const char *module_symbols_function_at(struct module_symbols *symbols, uint64_t address,
                                       uint64_t time);

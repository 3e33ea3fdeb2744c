/*
 * Tracks the modules that any task loads or removes during a recording.
 *
 * Polling /proc would miss some, because a module whose init function fails is removed at once.
 */
#pragma once

#include "tracefs/tracefs.h"

typedef struct module_watch ModuleWatch;

/* It sees nothing on a kernel without modules. */
struct module_watch *module_watch_start(const struct tracefs *tracefs);
void module_watch_free(struct module_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleWatch, module_watch_free)

/* The names are interned, and each array is the caller's. Times are those of events. */

/* Returns the modules that have been loaded since the start. */
GPtrArray *module_watch_newcomers(struct module_watch *watch);
/* Returns those of them that were still loaded at that time. */
GPtrArray *module_watch_newcomers_at(struct module_watch *watch, uint64_t time);
/* Returns the address of such a module's init function, or 0 if it has none. */
uint64_t module_watch_init_function(const struct module_watch *watch, const char *module,
                                    uint64_t time);
/* How many loads and removals came before that time, as far as module_watch_update() has seen. */
unsigned module_watch_changes_before(const struct module_watch *watch, uint64_t time);
/* Whether the module was loaded or removed between two times. */
bool module_watch_saw_change(struct module_watch *watch, const char *module, uint64_t start,
                             uint64_t end);
/* Reads the pending module events. */
void module_watch_update(struct module_watch *watch);

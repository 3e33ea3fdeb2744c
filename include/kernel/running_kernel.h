/* What the running kernel tells about itself. Each string is the caller's, or NULL if unknown. */
#pragma once

#include "base/base.h"

char *running_kernel_release(void);
/* In hex. `module` NULL means the kernel proper. */
char *running_kernel_build_id(const char *module);
bool running_kernel_has_module(const char *module);
/* False in a PID namespace, whose ids tracefs does not know. */
bool running_kernel_shares_pids(void);
/* The text of /proc/kallsyms. */
char *running_kernel_symbols(void);
/* Where the kernel has its _stext, and a loaded module a section; 0 if that is hidden or unknown.
 */
uint64_t running_kernel_text_address(void);
uint64_t running_module_section(const char *module, const char *section);
/* The module in that text which has a symbol at this address. */
char *kallsyms_module_at(const char *kallsyms, uint64_t address);
/* False if the kernel proper or another module has a symbol of this name. */
bool kallsyms_only_in(const char *kallsyms, const char *name, const char *module);

/* The names of the loaded modules. The array owns them, as do the two below. */
GPtrArray *running_kernel_modules(void);
/* The BTF of a module, or with NULL of the kernel proper; NULL if there is none. */
GBytes *running_kernel_btf(const char *module);
/* The name of each function that ftrace knows, as often as it is listed; none if that is not to be
 * had. */
GPtrArray *running_kernel_traceable(void);
/* The same for those that are barred to kprobes, which only debugfs lists. */
GPtrArray *running_kernel_blacklist(void);

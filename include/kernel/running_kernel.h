/*
 * Reads what the running kernel publishes about itself in /proc and /sys. The caller frees each
 * returned string, which is NULL if the information is not available.
 */
#pragma once

#include "base/base.h"

char *running_kernel_release(void);
/* Returns the build ID in hex. A NULL `module` means the kernel itself. */
char *running_kernel_build_id(const char *module);
bool running_kernel_has_module(const char *module);
/* Returns false inside a PID namespace, whose process ids differ from those in tracefs. */
bool running_kernel_shares_pids(void);
/* Returns false only if the kernel is known to preempt none of its own code. */
bool running_kernel_preempts(void);
/* Returns the text of /proc/kallsyms. */
char *running_kernel_symbols(void);
/*
 * These return the run-time address of the kernel's _stext, and of a loaded module's section. The
 * result is 0 if the address is hidden or unknown.
 */
uint64_t running_kernel_text_address(void);
uint64_t running_module_section(const char *module, const char *section);
/* The end of the text of /proc/kallsyms, past the lines of the kernel itself. */
const char *kallsyms_module_lines(const char *kallsyms);
/* Returns the module that has a symbol at this address, given the text of /proc/kallsyms. */
char *kallsyms_module_at(const char *kallsyms, uint64_t address);
/* Returns false if the kernel itself or another module has a symbol of this name. */
bool kallsyms_only_in(const char *kallsyms, const char *name, const char *module);

/* Returns the names of the loaded modules. This array and the two below own their strings. */
GPtrArray *running_kernel_modules(void);
/*
 * Returns the BTF of a module, or of the kernel if `module` is NULL. It is NULL if there is none.
 */
GBytes *running_kernel_btf(const char *module);
/*
 * Returns the names in ftrace's available_filter_functions, including duplicates. The array is
 * empty if that file cannot be read.
 */
GPtrArray *running_kernel_traceable(void);
/* Returns the names on the kprobe blacklist in the same way. Only debugfs lists them. */
GPtrArray *running_kernel_blacklist(void);

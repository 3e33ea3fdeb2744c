/* What specs are resolved against: a kernel, a module or a program, found and opened once. */
#pragma once

#include "resolve/image.h"

struct target_request {
    enum binary_kind kind;
    const char *name; /* a path, or a module's name; NULL for the running kernel */
};

struct target {
    struct targets *set; /* that it belongs to */
    struct image *image;
    bool is_running;  /* a kernel or module checked against the running one */
    bool is_loaded;   /* a module that the running kernel has */
    char *module;     /* its name, for a module */
    char *path;       /* a program's real path */
    char *probe_path; /* the same, as the kernel can take it in a definition */
    int descriptor;   /* behind `probe_path`, if the real path will not do; else -1 */
};

static inline bool target_is_program(const struct target *target)
{
    return binary_kind(target->image->binary) == BINARY_PROGRAM;
}

struct target_options {
    struct debug_search search;
    const char *vmlinux; /* the kernel that module names refer to; NULL for the running one */
    int namespace_pid;   /* whose mount namespace programs' paths are in, or 0 */
    int recorded_pid;    /* its own copy counts, of a program that has been replaced since; or 0 */
    bool must_be_running;
};

typedef struct targets Targets;

struct targets *targets_new(const struct target_options *options);
void targets_free(struct targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Targets, targets_free)

/* The set owns the result, and remembers failures too. */
struct target *targets_get(struct targets *targets, struct target_request request, GError **error);
/* An open program of this build, even if its file has gone since; or NULL. */
struct target *targets_program_of_build(struct targets *targets, const char *build_id);
/* The loaded module that has a function of this name, or NULL. */
struct target *targets_module_with(struct targets *targets, const char *function);
/* Whether the kernel, which looks in itself and then in every module, finds this module's symbol.
 */
bool target_owns_name(const struct target *module, const char *name);
/* Its answer, or NULL with an error. */
typedef void *target_query(const struct target *target, void *data, GError **error);
/* Asks the requested target; or if that is the running kernel and lacks `function`, which may be
 * NULL, the loaded module that has it. */
void *targets_ask(struct targets *targets, struct target_request request, const char *function,
                  target_query *query, void *data, GError **error);
/* /proc/kallsyms, read once; empty if it cannot be. */
const char *targets_kallsyms(struct targets *targets);

/* What specs are resolved against: a kernel, a module or a program, found and opened once. */
#pragma once

#include "resolve/image.h"

struct target_request {
    enum binary_kind kind;
    const char *name; /* a path, or a module's name; NULL for the running kernel */
    bool is_loaded;   /* a module that is meant as the running kernel has it */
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
    /* What a recording watches, if it has either. Its own copy of a program or library counts. */
    const GArray *recorded_pids; /* int */
    int recorded_pid;            /* the first of those; or 0 */
    char **recorded_command;
    bool records_whole_system; /* whether or not it has a command */
    bool must_be_running;
    bool forces_btf;
};

typedef struct targets Targets;

struct targets *targets_new(const struct target_options *options);
void targets_free(struct targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Targets, targets_free)

/* The set owns the result, and remembers failures too. */
struct target *targets_get(struct targets *targets, struct target_request request, GError **error);
/* An open program of this build, even if its file has gone since; or NULL. */
struct target *targets_program_of_build(struct targets *targets, const char *build_id);
/* Whether the kernel, which looks in itself and then in every module, finds this module's symbol.
 */
bool target_owns_name(const struct target *module, const char *name);
/* /proc/kallsyms, read once; empty if it cannot be. */
const char *targets_kallsyms(struct targets *targets);
/* Before a recording that will name the workload's code: downloads what debug files that needs. */
void targets_download_for_workload(struct targets *targets);
/* From here on nothing waits for a server. */
void targets_stop_downloads(struct targets *targets);

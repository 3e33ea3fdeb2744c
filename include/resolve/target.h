/*
 * A target is what specs are resolved against: a kernel, a module or a program. Each is found and
 * opened once.
 */
#pragma once

#include "resolve/image.h"

struct target_request {
    enum binary_kind kind;
    const char *name; /* a path, or a module's name; NULL for the running kernel */
    bool is_loaded;   /* for a module: use the build that the running kernel has loaded */
};

struct target {
    struct targets *set; /* the set that it belongs to */
    struct image *image;
    bool is_running;  /* a kernel or module checked against the running one */
    bool is_loaded;   /* a module that the running kernel has */
    char *module;     /* its name, for a module */
    char *path;       /* a program's real path */
    char *probe_path; /* a path to the program that is valid in a uprobe definition */
    int descriptor;   /* the descriptor that `probe_path` names in /proc; or -1 */
};

static inline bool target_is_program(const struct target *target)
{
    return binary_kind(target->image->binary) == BINARY_PROGRAM;
}

struct target_options {
    struct debug_search search;
    const char *vmlinux; /* the kernel that module names refer to; NULL for the running one */
    int namespace_pid;   /* the process in whose mount namespace paths are resolved; or 0 */
    /*
     * The processes or the command that a recording traces. Their own copy of a program or library
     * is the one that is probed.
     */
    const GArray *recorded_pids; /* int */
    int recorded_pid;            /* the first of `recorded_pids`; or 0 */
    char **recorded_command;
    bool records_whole_system; /* this may be set even if there is a command */
    bool must_be_running;
    bool forces_btf;
};

typedef struct targets Targets;

struct targets *targets_new(const struct target_options *options);
void targets_free(struct targets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Targets, targets_free)

/*
 * Opens a target, or returns it from the cache. Failures are cached too. `targets` owns the result.
 */
struct target *targets_get(struct targets *targets, struct target_request request, GError **error);
/* The programs that are opened from here on get binary_allow_vectors(). */
void targets_allow_vectors(struct targets *targets);
/* Returns an open program with this build ID, even if its file has since been deleted; or NULL. */
struct target *targets_program_of_build(struct targets *targets, const char *build_id);
/*
 * Returns whether the kernel would resolve `name` to this module's symbol. The kernel searches
 * itself first, and then every module.
 */
bool target_owns_name(const struct target *module, const char *name);
/*
 * Returns the text of /proc/kallsyms, which is read once. It is empty if the file cannot be read.
 */
const char *targets_kallsyms(struct targets *targets);
/*
 * Downloads the workload's debug files. Call it before a recording that will symbolize addresses.
 */
void targets_download_for_workload(struct targets *targets);
/* Turns off downloads, so that nothing waits for a debuginfod server from now on. */
void targets_stop_downloads(struct targets *targets);

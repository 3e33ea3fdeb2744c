#include "programs.h"
#include "kernel/processes.h"

static bool add_target(struct targets *targets, const char *path, GPtrArray *chosen, GError **error)
{
    struct target *target =
        targets_get(targets, (struct target_request){.kind = BINARY_PROGRAM, .name = path}, error);
    if (!target)
        return false;
    FOR_EACH_POINTER (struct target, other, chosen) {
        if (strcmp(other->path, target->path) == 0)
            return true;
    }
    g_ptr_array_add(chosen, target);
    return true;
}

static char *program_of(const struct workload_options *workload, GError **error)
{
    if (workload->pid)
        return g_strdup_printf("/proc/%d/exe", live_thread_of(workload->pid));
    const char *name = *workload->command;
    return (strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name))
               ?: FAIL_NULL(error, ERROR_FAILED, "Cannot run %s: command not found.", name);
}

GPtrArray *recording_programs(const struct recording *recording, const GPtrArray *libraries,
                              GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();

    if (recording->workload.pid || recording->workload.command) {
        g_autofree char *program = program_of(&recording->workload, error);
        g_autoptr(GError) cause = NULL;
        if (!program)
            return NULL;
        /* With a library named, the command may be a script. */
        if (!add_target(recording->targets, program, chosen, &cause) && !libraries->len) {
            error_pass(error, &cause);
            return NULL;
        }
    }
    FOR_EACH_POINTER (const char, library, libraries) {
        if (!add_target(recording->targets, library, chosen, error))
            return NULL;
    }
    return g_steal_pointer(&chosen);
}

#include "workload_programs.h"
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

/* Returns the paths of the running processes' programs, or else the command's path. */
static GPtrArray *programs_of(const struct workload_options *workload, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; workload->pid && i < workload->pids->len; i++) {
        int thread = live_thread_of(g_array_index(workload->pids, int, i));
        g_ptr_array_add(paths, g_strdup_printf("/proc/%d/exe", thread));
    }
    if (workload->pid || !workload->command)
        return g_steal_pointer(&paths);
    const char *name = *workload->command;
    char *path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    if (!path)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot run %s: command not found.", name);
    g_ptr_array_add(paths, path);
    return g_steal_pointer(&paths);
}

GPtrArray *recording_programs(const struct recording *recording, const GPtrArray *libraries,
                              GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    g_autoptr(GPtrArray) programs = programs_of(&recording->workload, error);

    if (!programs)
        return NULL;
    FOR_EACH_POINTER (const char, program, programs) {
        /* If a library was named, the command need not be an ELF file. It may be a script. */
        if (!add_target(recording->targets, program, chosen, libraries->len ? NULL : error) &&
            !libraries->len)
            return NULL;
    }
    FOR_EACH_POINTER (const char, library, libraries) {
        if (!add_target(recording->targets, library, chosen, error))
            return NULL;
    }
    return g_steal_pointer(&chosen);
}

#include "task_tracker.h"

#include "kernel/processes.h"

static bool start(enum task_event event, const struct scope *scope,
                  const int maps[static MAP_COUNT], GArray *descriptors, GError **error)
{
    static const char *const tracepoints[] = {[ON_NEW_TASK] = "task_newtask",
                                              [ON_FREED_TASK] = "sched_process_free",
                                              [ON_RENAMED_TASK] = "task_rename"};
    g_autoptr(Assembly) code = task_program_assemble(scope, event);
    g_autoptr(GArray) instructions = assembly_finish(code, maps);
    struct bpf_program_request request = {.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
                                          .instructions = instructions};
    AUTO_CLOSE int program = bpf_load_program(&request, error);
    int link = program >= 0 ? bpf_link_tracepoint(tracepoints[event], program, error) : -1;
    if (link >= 0)
        g_array_append_val(descriptors, link);
    return link >= 0;
}

void task_tracker_drop_ended(const struct sampler_options *options, int map)
{
    for (unsigned i = 0; map >= 0 && lists_processes(options) && i < options->pids->len; i++) {
        int pid = g_array_index(options->pids, int, i);
        if (task_has_ended(pid))
            bpf_map_drop(map, &(uint64_t){pid});
    }
}

bool task_tracker_start(const struct scope *scope, const int maps[static MAP_COUNT],
                        GArray *descriptors, GError **error)
{
    const struct sampler_options *options = &scope->attachment->scope;
    if ((scope->follows_tasks || scope->has_gates || scope->inside) &&
        !start(ON_FREED_TASK, scope, maps, descriptors, error))
        return false;
    if (!scope->follows_tasks)
        return !scope->inside || start(ON_NEW_TASK, scope, maps, descriptors, error);
    for (unsigned i = 0; lists_processes(options) && i < options->pids->len; i++) {
        if (!bpf_map_put(maps[MAP_TASKS], &(uint64_t){g_array_index(options->pids, int, i)}, ""))
            return FAIL(error, ERROR_FAILED, "Cannot fill a BPF map: out of memory.");
    }
    return start(ON_NEW_TASK, scope, maps, descriptors, error) &&
           (!scope->attachment->scope.from_exec ||
            start(ON_RENAMED_TASK, scope, maps, descriptors, error));
}

#include "multi_links.h"

#include "kernel/bpf_links.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"
#include "kernel/processes.h"

enum { FEWEST_LINKED = 1000 };

/*
 * A link for one process would not follow its children. A link for all processes affects everyone
 * who runs the file, so it is used only if nobody else does.
 */
static bool may_link(const struct target *target, const struct attachment *attachment)
{
    return !attachment->scope.pid ||
           !others_run_file(binary_file(target->image->binary)->status.st_ino,
                            attachment->scope.pids);
}

static bool is_plain_uprobe(const struct probe *probe)
{
    return probe_is_user(probe) && probe->watch.is_one_of_many && !probe->is_return &&
           !probe->is_at_edge;
}

void links_choose_probes(const GPtrArray *probes, const struct attachment *attachment)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);

    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!is_plain_uprobe(probe))
            continue;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, probe->target)) + 1;
        g_hash_table_insert(counts, (void *)probe->target, KEY(count));
        if (count == FEWEST_LINKED && bpf_can_link_uprobes() && may_link(probe->target, attachment))
            g_hash_table_add(chosen, (void *)probe->target);
    }
    FOR_EACH_POINTER (struct probe, probe, probes)
        probe->is_linked = is_plain_uprobe(probe) && g_hash_table_contains(chosen, probe->target);
}

static bool take_hooks(const struct probe *probe, struct memory_budget *budget, GError **error)
{
    unsigned count = probe->watch.functions->addresses->len;
    size_t bytes = probe->is_return ? return_hooks_bytes(count) : entry_hooks_bytes(count);

    if (memory_budget_take(budget, "function hooks", bytes, error))
        return true;
    g_autofree char *hint = g_strdup_printf(
        "The hooks are on %u functions, and their memory grows with the %u CPUs that this kernel "
        "allows for. A recording of one command or process may need far less.",
        count, possible_cpus());
    error_set_hint(error, hint);
    return false;
}

bool links_take_memory(const GPtrArray *probes, struct memory_budget *budget, GError **error)
{
    size_t uprobes = 0;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        uprobes += probe->is_linked;
        if (probe->watch.functions && !take_hooks(probe, budget, error))
            return false;
    }
    return memory_budget_take(budget, "probes", uprobes * PROBE_BYTES, error);
}

unsigned link_attach_type(const struct probe *probe)
{
    if (probe->watch.functions)
        return BPF_ATTACH_MANY_KPROBES;
    return probe->is_linked ? BPF_ATTACH_MANY_UPROBES : 0;
}

static int link_uprobes(const struct program *program, int descriptor, GError **error)
{
    const struct target *target = program->first->target;
    g_autoptr(GArray) offsets = ARRAY_OF(uint64_t);
    g_autoptr(GArray) cookies = ARRAY_OF(struct dispatch_value);

    FOR_EACH (struct attach_point, point, program->points) {
        struct dispatch_value cookie = {.block = point->block, .first_probe = point->first_number};
        uint64_t offset;
        if (!binary_file_offset(target->image->binary, point->first->address, &offset))
            continue;
        g_array_append_val(offsets, offset);
        g_array_append_val(cookies, cookie);
    }
    return bpf_link_many(&(struct bpf_link_request){.program = descriptor,
                                                    .path = target->probe_path,
                                                    .addresses = offsets,
                                                    .cookies = cookies},
                         error);
}

int link_program(const struct program *program, int descriptor, const struct attachment *attachment,
                 GError **error)
{
    const struct probe *first = program->first;
    const struct function_set *functions = first->watch.functions;
    struct checkpoint checkpoint = attachment->scope.checkpoint;

    if (first->raw_tracepoint)
        return bpf_link_tracepoint(first->raw_tracepoint, descriptor, error);
    if (!functions) {
        return checkpoint_pass(checkpoint, (struct step){.phase = "Linking uprobes"}, error)
                   ? link_uprobes(program, descriptor, error)
                   : -1;
    }
    undo_expect_slow_revert(attachment->undo);
    return bpf_link_many(&(struct bpf_link_request){.program = descriptor,
                                                    .addresses = functions->addresses,
                                                    .cookies = functions->cookies,
                                                    .is_return = first->is_return,
                                                    .checkpoint = checkpoint},
                         error);
}

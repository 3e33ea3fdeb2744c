#include "multi_links.h"

#include "binary/symbols.h"
#include "kernel/bpf_links.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"
#include "kernel/processes.h"

enum { FEWEST_LINKED = 1000, FEWEST_LINKED_FUNCTIONS = 24 };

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

static void choose_uprobes(const GPtrArray *probes, const struct attachment *attachment)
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

static uint64_t registers_of_layout(const struct record_layout *layout)
{
    uint64_t registers = expr_registers(layout->test);

    FOR_EACH (struct input, input, layout->own.inputs)
        registers |= expr_registers(input->expr) | expr_registers(input->length) |
                     expr_registers(input->when);
    return registers;
}

/* ftrace gives a linked program only a function's arguments, and a stack that starts elsewhere. */
static bool is_plain_function_entry(const struct host *host, const struct probe *probe)
{
    const struct watch *watch = &probe->watch;

    if (!probe_is_in_code(probe) || probe_is_user(probe) || probe->target->module ||
        probe->is_return || probe->is_save || probe->link.address || watch->functions ||
        watch->inside || watch->span || watch->object || watch->wait ||
        stack_is_wanted(watch->stack_mode))
        return false;
    const struct symbol *function = symbol_at(probe->target->image->binary, probe->address);
    return function && function->address == probe->address && !symbol_is_fragment(function) &&
           !(registers_of_layout(probe->layout) & ~host->arch->argument_registers);
}

/* The kernel takes tens of milliseconds for each kprobe, and little more for a link of them all. */
static void choose_kprobes(struct host *host, const GPtrArray *probes,
                           const struct attachment *attachment)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GArray) addresses = ARRAY_OF(uint64_t);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    FOR_EACH_POINTER (struct probe, probe, probes) {
        uint64_t address = is_plain_function_entry(host, probe)
                               ? host_address(host, probe->target, probe->address)
                               : 0;
        if (address)
            g_ptr_array_add(entries, probe);
        if (address && g_hash_table_add(seen, KEY(address)))
            g_array_append_val(addresses, address);
    }
    if (addresses->len < FEWEST_LINKED_FUNCTIONS ||
        !bpf_can_link_these(addresses, attachment->scope.checkpoint))
        return;
    FOR_EACH_POINTER (struct probe, probe, entries)
        probe->is_linked = true;
}

void links_choose_probes(struct host *host, const GPtrArray *probes,
                         const struct attachment *attachment)
{
    choose_uprobes(probes, attachment);
    choose_kprobes(host, probes, attachment);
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
    size_t linked = 0;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        linked += probe->is_linked;
        if (probe->watch.functions && !take_hooks(probe, budget, error))
            return false;
    }
    return memory_budget_take(budget, "probes", linked * PROBE_BYTES, error);
}

unsigned link_attach_type(const struct probe *probe)
{
    if (probe->fentry)
        return probe->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
    if (probe->watch.functions || (probe->is_linked && !probe_is_user(probe)))
        return BPF_ATTACH_MANY_KPROBES;
    return probe->is_linked ? BPF_ATTACH_MANY_UPROBES : 0;
}

static int link_attach_points(struct host *host, const struct program *program, int descriptor,
                              struct checkpoint checkpoint, GError **error)
{
    const struct target *target = program->first->target;
    bool is_user = probe_is_user(program->first);
    g_autoptr(GArray) addresses = ARRAY_OF(uint64_t);
    g_autoptr(GArray) cookies = ARRAY_OF(struct dispatch_value);

    FOR_EACH (struct attach_point, point, program->points) {
        struct dispatch_value cookie = {.block = point->block, .first_probe = point->first_number};
        uint64_t address =
            is_user ? 0 : host_address(host, point->first->target, point->first->address);
        if (is_user && !binary_file_offset(target->image->binary, point->first->address, &address))
            continue;
        g_array_append_val(addresses, address);
        g_array_append_val(cookies, cookie);
    }
    return bpf_link_many(&(struct bpf_link_request){.program = descriptor,
                                                    .path = is_user ? target->probe_path : NULL,
                                                    .addresses = addresses,
                                                    .cookies = cookies,
                                                    .checkpoint = checkpoint},
                         error);
}

int link_program(struct host *host, const struct program *program, int descriptor,
                 const struct attachment *attachment, GError **error)
{
    const struct probe *first = program->first;
    const struct function_set *functions = first->watch.functions;
    struct checkpoint checkpoint = attachment->scope.checkpoint;

    if (first->raw_tracepoint)
        return bpf_link_tracepoint(first->raw_tracepoint, descriptor, error);
    if (first->fentry)
        return bpf_link_function(descriptor, first->watch.name, error);
    if (!functions) {
        return checkpoint_pass(checkpoint, (struct step){.phase = "Linking probes"}, error)
                   ? link_attach_points(host, program, descriptor, checkpoint, error)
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

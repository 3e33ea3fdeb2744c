#include "multi_links.h"

#include "binary/symbols.h"
#include "kernel/bpf_links.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"
#include "kernel/processes.h"
#include "resolve/kernel_functions.h"
#include "resolve/kernel_types.h"

enum { FEWEST_LINKED = 1000, FEWEST_LINKED_FUNCTIONS = 24 };
/*
 * A task has room for about 50 open calls, and the kernel may not count a call that finds none. It
 * takes most of the kernel's functions to nest so deeply.
 */
enum { MOST_FUNCTIONS_IN_SESSION = 2000 };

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

/* ftrace gives a linked program only a function's arguments, or its result. */
static bool can_be_linked(struct host *host, const struct probe *probe)
{
    const struct arch *arch = host->arch;
    uint64_t given = probe->is_return ? REGISTER_BIT(arch->return_value) : arch->argument_registers;
    const struct symbol *function = probe_is_plain_kprobe(probe)
                                        ? symbol_at(probe->target->image->binary, probe->address)
                                        : NULL;

    return function && function->address == probe->address && !symbol_is_fragment(function) &&
           kernel_function_is_safe_to_hook(function->name) &&
           (!probe->link.address || probe->link.address == probe->address) &&
           !(probe_registers_besides_frame(host, *probe) & ~given) &&
           host_address(host, probe->target, probe->address);
}

static bool is_part_of_call(const struct probe *probe)
{
    return probe->is_return || probe->link.address;
}

/* Returns the distinct run-time addresses (uint64_t) of the struct probes. */
static GArray *addresses_of(struct host *host, const GPtrArray *probes)
{
    GArray *addresses = ARRAY_OF(uint64_t);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    FOR_EACH_POINTER (const struct probe, probe, probes) {
        uint64_t address = host_address(host, probe->target, probe->address);
        if (g_hash_table_add(seen, KEY(address)))
            g_array_append_val(addresses, address);
    }
    return addresses;
}

/* The kernel takes tens of milliseconds for each kprobe, and little more for a link of them all. */
static void choose_entries(struct host *host, const GPtrArray *probes, struct checkpoint checkpoint)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();

    FOR_EACH_POINTER (struct probe, probe, probes) {
        if (!is_part_of_call(probe) && can_be_linked(host, probe))
            g_ptr_array_add(entries, probe);
    }
    g_autoptr(GArray) addresses = addresses_of(host, entries);
    if (addresses->len < FEWEST_LINKED_FUNCTIONS ||
        !bpf_can_link_these(addresses, BPF_ATTACH_MANY_KPROBES, checkpoint))
        return;
    FOR_EACH_POINTER (struct probe, probe, entries)
        probe->is_linked = true;
}

/* The probes that share what a function's entry has saved must all be of one kind. */
static GPtrArray *probes_for_session(struct host *host, const GPtrArray *probes)
{
    g_autoptr(GHashTable) need_kprobes = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) linkable = g_ptr_array_new();
    GPtrArray *chosen = g_ptr_array_new();

    FOR_EACH_POINTER (struct probe, probe, probes) {
        if (!is_part_of_call(probe))
            continue;
        if (can_be_linked(host, probe))
            g_ptr_array_add(linkable, probe);
        else
            g_hash_table_add(need_kprobes, KEY(probe->link.address));
    }
    FOR_EACH_POINTER (struct probe, probe, linkable) {
        if (!g_hash_table_contains(need_kprobes, KEY(probe->address)))
            g_ptr_array_add(chosen, probe);
    }
    return chosen;
}

/*
 * A pool has room for two open calls of each function for each CPU, which is far less than a
 * kretprobe has. So sessions are used only where each task keeps its own open calls.
 */
static void choose_sessions(struct host *host, const GPtrArray *probes,
                            struct checkpoint checkpoint)
{
    g_autoptr(GPtrArray) chosen = probes_for_session(host, probes);
    g_autoptr(GArray) addresses = addresses_of(host, chosen);

    if (addresses->len < FEWEST_LINKED_FUNCTIONS || addresses->len > MOST_FUNCTIONS_IN_SESSION ||
        return_hooks_use_pool())
        return;
    host->session_is_return = kernel_kfunc_id(host->targets, "bpf_session_is_return");
    host->session_cookie = kernel_kfunc_id(host->targets, "bpf_session_cookie");
    if (!host->session_is_return || !host->session_cookie ||
        !bpf_can_link_these(addresses, BPF_ATTACH_KPROBE_SESSION, checkpoint))
        return;
    FOR_EACH_POINTER (struct probe, probe, chosen) {
        probe->is_linked = probe->is_in_session = true;
        probe_key_calls_by_context(probe);
    }
}

void links_choose_probes(struct host *host, const GPtrArray *probes,
                         const struct attachment *attachment)
{
    choose_uprobes(probes, attachment);
    choose_entries(host, probes, attachment->scope.checkpoint);
    choose_sessions(host, probes, attachment->scope.checkpoint);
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
    size_t linked = 0, returns = 0;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        linked += probe->is_linked;
        returns += probe->is_in_session && probe->is_return;
        if (probe->watch.functions && !take_hooks(probe, budget, error))
            return false;
    }
    return memory_budget_take(budget, "probes",
                              linked * PROBE_BYTES + (returns ? return_hooks_bytes(returns) : 0),
                              error);
}

unsigned link_attach_type(const struct probe *probe)
{
    if (probe->fentry)
        return probe->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
    if (probe->is_in_session)
        return BPF_ATTACH_KPROBE_SESSION;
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
                                                    .is_session = program->first->is_in_session,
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

#include "fentry_choice.h"

#include "binary/symbols.h"
#include "kernel/bpf_links.h"
#include "kernel/running_kernel.h"
#include "resolve/kernel_functions.h"
#include "resolve/kernel_types.h"

/* Each program takes the kernel longer to attach than a kprobe does. */
enum { MOST_FUNCTIONS = 4 };

/*
 * The kernel's trampoline calls some of these before it guards against recursion. Linux 6.1 refuses
 * only a few of them, and hangs with an fexit program on another.
 */
static bool may_be_called_by_trampoline(const char *name)
{
    static const char *const parts[] = {
        "rcu",          "migrate_", "preempt",          "percpu_ref",
        "bpf_",         "lockdep",  "lock_acquire",     "lock_release",
        "lock_is_held", "_clock",   "smp_processor_id", "ftrace",
        "san_"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (strstr(name, parts[i]))
            return true;
    }
    return !kernel_function_is_safe_to_hook(name);
}

static bool is_word(const struct type *type)
{
    return (type_is_integer(type) || type_is_address(type)) && type_size(type) <= WORD_BYTES;
}

/* The kernel's trampoline calls the function itself, and passes on only what the prototype has. */
static bool has_only_words(const struct prototype *prototype, const struct arch *arch)
{
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        if (!is_word(prototype->parameters[i].type))
            return false;
    }
    return !prototype->is_variadic && prototype->parameter_count <= arch->argument_register_count &&
           (type_kind(prototype->result) == TYPE_VOID || is_word(prototype->result));
}

/* `functions` has a struct fentry_function for each address so far. */
static const struct fentry_function *function_of(struct host *host, struct arena *arena,
                                                 GHashTable *functions, const struct probe *probe)
{
    struct fentry_function *known = g_hash_table_lookup(functions, KEY(probe->address)), function;

    if (known || g_hash_table_size(functions) == MOST_FUNCTIONS)
        return known;
    function.id =
        kernel_function_id(host->targets, probe->target, probe->address, &function.prototype);
    if (!function.id || !has_only_words(function.prototype, host->arch) ||
        may_be_called_by_trampoline(symbol_at(probe->target->image->binary, probe->address)->name))
        return NULL;
    known = arena_copy(arena, &function, sizeof(function));
    g_hash_table_insert(functions, KEY(probe->address), known);
    return known;
}

static bool has_its_registers(struct host *host, const struct probe *probe,
                              const struct prototype *prototype)
{
    uint64_t given = probe->is_return ? REGISTER_BIT(host->arch->return_value) : 0;

    for (unsigned i = 0; i < prototype->parameter_count && !probe->is_return; i++)
        given |= REGISTER_BIT(host->arch->argument_order[i]);
    return !(probe_registers_besides_frame(host, *probe) & ~given);
}

/* A trial of fexit also stands for fentry, which needs less of the kernel. */
static bool kernel_accepts(GHashTable *functions, const GPtrArray *probes)
{
    GHashTableIter iterator;
    void *address, *function;

    g_hash_table_iter_init(&iterator, functions);
    while (g_hash_table_iter_next(&iterator, &address, &function)) {
        bool has_return = false;
        FOR_EACH_POINTER (const struct probe, probe, probes)
            has_return |= KEY(probe->address) == address && probe->is_return;
        if (!bpf_can_link_function(has_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                                   ((const struct fentry_function *)function)->id))
            return false;
    }
    return true;
}

/*
 * While a task is preempted in such a program, the kernel skips that program for all other tasks
 * on the CPU. A kprobe's program cannot be preempted, so a kernel that preempts keeps kprobes.
 * The two kinds are never mixed, because neither keeps the other from running inside it.
 */
void fentry_choose_probes(struct host *host, struct arena *arena, const GPtrArray *probes)
{
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);

    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!probe_is_plain_kprobe(probe) || probe->has_raw_fetch)
            return;
    }
    if (!host->support.is_modern || running_kernel_preempts())
        return;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        const struct fentry_function *function = function_of(host, arena, functions, probe);
        if (!function || !has_its_registers(host, probe, function->prototype))
            return;
    }
    if (!kernel_accepts(functions, probes))
        return;
    FOR_EACH_POINTER (struct probe, probe, probes) {
        probe->fentry = g_hash_table_lookup(functions, KEY(probe->address));
        probe_key_calls_by_context(probe);
    }
}

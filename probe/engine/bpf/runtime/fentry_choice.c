#include "fentry_choice.h"

#include "kernel/bpf_links.h"
#include "kernel/running_kernel.h"
#include "resolve/kernel_types.h"

/* Each program takes the kernel longer to attach than a kprobe does. */
enum { MOST_FUNCTIONS = 4 };

/* A stack would show the kernel's trampoline in place of the function. */
static bool is_plain_kprobe(const struct probe *probe)
{
    const struct watch *watch = &probe->watch;

    return probe_is_in_code(probe) && !probe_is_user(probe) && !probe->has_raw_fetch &&
           !watch->functions && !watch->inside && !watch->edge && !watch->object && !watch->wait &&
           !stack_is_wanted(watch->stack_mode);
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
    if (!function.id || !has_only_words(function.prototype, host->arch))
        return NULL;
    known = arena_copy(arena, &function, sizeof(function));
    g_hash_table_insert(functions, KEY(probe->address), known);
    return known;
}

/* A call's fentry and fexit programs get the same context, whose address so stands for the frame.
 */
static struct probe as_fentry(struct arena *arena, struct probe probe,
                              const struct fentry_function *function)
{
    probe.fentry = function;
    if (probe.link.address)
        probe.link.frame_here = probe.link.frame_there = expr_context(arena, CONTEXT_EVENT);
    return probe;
}

static bool has_its_registers(struct host *host, const struct probe *probe)
{
    g_autoptr(Assembly) code = assembly_new();
    struct emitter emitter = {.code = code, .host = host};

    emit_probe(&emitter, probe, 0);
    return !emitter.lacks_register;
}

/* A trial of fexit also stands for fentry, which needs less of the kernel. */
static bool kernel_accepts(GHashTable *functions, const GArray *probes)
{
    GHashTableIter iterator;
    void *function;

    g_hash_table_iter_init(&iterator, functions);
    while (g_hash_table_iter_next(&iterator, NULL, &function)) {
        bool has_return = false;
        FOR_EACH (struct probe, probe, probes)
            has_return |= probe->fentry == function && probe->is_return;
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
    g_autoptr(GArray) changed = ARRAY_OF(struct probe);

    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!is_plain_kprobe(probe) || probe->target->module)
            return;
    }
    if (!host->support.is_modern || running_kernel_preempts())
        return;
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        const struct fentry_function *function = function_of(host, arena, functions, probe);
        struct probe own = as_fentry(arena, *probe, function);
        if (!function || !has_its_registers(host, &own))
            return;
        g_array_append_val(changed, own);
    }
    if (!kernel_accepts(functions, changed))
        return;
    for (unsigned i = 0; i < probes->len; i++)
        *(struct probe *)probes->pdata[i] = g_array_index(changed, struct probe, i);
}

#include "fprobe_fallback.h"

#include "call_gate.h"
#include "engine/tracefs_engine.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"
#include "resolve/kernel_functions.h"
#include "tracefs/probes.h"

#include <fnmatch.h>

/* The offsets of the fields that the kernel itself puts in an fprobe record. */
enum { FUNCTION_AT = 8, RETURN_ADDRESS_AT = 16 };

struct fprobe_fallback {
    const struct arch *arch;
    /* Indexed by `is_return`. One is NULL if its hits are not wanted. */
    const struct probe *probes[2];
    struct call_gate *gate;
    struct diagnostics *diagnostics;
    const struct hit_sink *sink;
    GArray *fields; /* struct datum */
    bool has_warned;
};

static const struct probe *probe_of_returns(const GPtrArray *probes)
{
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (probe->watch.functions && probe->is_return)
            return probe;
    }
    return NULL;
}

/*
 * An fprobe takes one glob. Together, these match all functions except those of perf and RCU, which
 * run for every event. Hooking those would multiply each event's cost, until a timer tick took
 * longer than its period.
 */
static const char *glob_for(const struct function_set *set, uint64_t address)
{
    static const char *const globs[] = {"[!pr_]*", "_[!_]*",   "__[!r]*", "__r[!c]*", "p[!e]*",
                                        "pe[!r]*", "per[!f]*", "r[!c]*",  "rc[!u]*"};
    const char *name = kernel_function_at(set->all, address)->name;

    for (size_t i = 0; i < G_N_ELEMENTS(globs); i++) {
        if (fnmatch(globs[i], name, 0) == 0)
            return globs[i];
    }
    return NULL;
}

static bool can_hook_roots(const struct function_set *set)
{
    for (unsigned i = 0; i < set->addresses->len; i++) {
        if ((g_array_index(set->cookies, uint64_t, i) & COOKIE_IS_ROOT) &&
            !glob_for(set, g_array_index(set->addresses, uint64_t, i)))
            return false;
    }
    return true;
}

/* An fprobe event has the registers, and the fallback knows the cookie. It delivers no interrupts.
 */
static bool records_only_registers(const GPtrArray *probes)
{
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!probe->watch.functions)
            continue;
        FOR_EACH (struct capture, capture, probe->captures) {
            if (capture->expr->op != EXPR_REGISTER && capture->expr->op != EXPR_CONTEXT)
                return false;
        }
    }
    return true;
}

/*
 * Links are preferred if they leave a quarter of the memory budget. They are also the only option
 * for the whole machine, whose calls would overwhelm perf, and on architectures where a frame is
 * not identified by the stack pointer. --inside needs them too, for its test in the kernel.
 */
bool fprobe_fallback_is_needed(const struct tracefs *tracefs, const GPtrArray *probes,
                               const struct attachment *attachment)
{
    const struct probe *returns = probe_of_returns(probes);
    const struct sampler_options *scope = &attachment->scope;
    const struct arch *arch = arch_of_host();

    return returns && !returns->watch.inside && records_only_registers(probes) &&
           (scope->pid || scope->cgroup) && arch->hooked_frame == arch->stack_pointer &&
           return_hooks_bytes(returns->watch.functions->addresses->len) >
               memory_budget_left(scope->budget) / 4 * 3 &&
           fprobes_supported(tracefs) && can_hook_roots(returns->watch.functions);
}

static GPtrArray *globs_for(const struct function_set *set)
{
    GPtrArray *needed = g_ptr_array_new();
    FOR_EACH (uint64_t, address, set->addresses) {
        const char *glob = glob_for(set, *address);
        if (glob && !g_ptr_array_find(needed, glob, NULL))
            g_ptr_array_add(needed, (void *)glob);
    }
    return needed;
}

/* The frame is each event's first field. An entry's arguments, or a return's result, follow it. */
static void add_events(struct fprobe_fallback *fallback, struct engine *tracefs_engine,
                       const struct watch *watch, const GPtrArray *globs)
{
    g_autoptr(GString) entry_fetches = g_string_new("frame=$stack");
    g_autofree char *filter = g_strdup_printf("!(common_flags & %d)", HARDIRQ_FLAG | NMI_FLAG);

    for (unsigned i = 1; fallback->probes[false] && i <= fallback->arch->argument_register_count;
         i++)
        g_string_append_printf(entry_fetches, " argument%u=$arg%u", i, i);
    tracefs_engine_add_fprobes(tracefs_engine, &(struct fprobes){.watch = watch,
                                                                 .filter = filter,
                                                                 .owner = &fallback->probes[false],
                                                                 .globs = globs,
                                                                 .fetches = entry_fetches->str});
    tracefs_engine_add_fprobes(tracefs_engine,
                               &(struct fprobes){.watch = watch,
                                                 .filter = filter,
                                                 .owner = &fallback->probes[true],
                                                 .globs = globs,
                                                 .fetches = "frame=$stack result=$retval",
                                                 .is_return = true});
}

struct fprobe_fallback *fprobe_fallback_new(struct engine *tracefs_engine, GPtrArray *probes,
                                            const struct attachment *attachment, GError **error)
{
    const struct watch *watch = &probe_of_returns(probes)->watch;
    const struct function_set *set = watch->functions;
    g_autoptr(GPtrArray) globs = globs_for(set);
    struct return_pool_cost pool = return_pool_cost();
    size_t pools = globs->len * (pool.fixed_bytes + FPROBE_OPEN_CALLS * pool.instance_bytes);

    if (!memory_budget_take(attachment->scope.budget, "function hooks",
                            pools + entry_hooks_bytes(set->all->len), error))
        return NULL;
    struct fprobe_fallback *fallback = g_new(struct fprobe_fallback, 1);
    *fallback = (struct fprobe_fallback){.arch = arch_of_host(),
                                         .gate = call_gate_new(set),
                                         .diagnostics = attachment->diagnostics,
                                         .fields = ARRAY_OF(struct datum)};
    for (unsigned i = probes->len; i-- > 0;) {
        const struct probe *probe = probes->pdata[i];
        if (probe->watch.functions == set)
            fallback->probes[probe->is_return] = g_ptr_array_remove_index(probes, i);
    }
    add_events(fallback, tracefs_engine, watch, globs);

    g_autofree char *note = g_strdup_printf(
        "with %u possible CPUs, BPF's hooks would take %zu MiB, which is too much for the memory "
        "budget. Fprobe events are used: they are slower, and do not follow interrupts or perf's "
        "own functions.",
        possible_cpus(), return_hooks_bytes(set->addresses->len) >> 20);
    diagnostics_add(fallback->diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                               .code = WARNING_SIDE_EFFECT,
                                                               .message = note});
    return fallback;
}

void fprobe_fallback_free(struct fprobe_fallback *fallback)
{
    call_gate_free(fallback->gate);
    g_array_unref(fallback->fields);
    g_free(fallback);
}

static struct datum datum_of_word(uint64_t word)
{
    return datum_of_bits((struct form){.kind = FORM_HEX, .size = sizeof(word)}, word);
}

/* The result is unread if the event does not record that register. */
static struct datum register_in(const struct arch *arch, const struct probe *probe,
                                const struct hit *hit, unsigned number)
{
    if (number == arch->stack_pointer)
        return hit->fields[0];
    if (probe->is_return && number == arch->return_value)
        return hit->fields[1];
    if (probe->is_return && number == arch->program_counter)
        return datum_of_word(
            bytes_number(hit->sample->record, RETURN_ADDRESS_AT, sizeof(uint64_t)));
    for (unsigned i = 0; !probe->is_return && i < arch->argument_register_count; i++) {
        if (number == arch->argument_order[i])
            return hit->fields[1 + i];
    }
    return (struct datum){0};
}

static void deliver(const struct fprobe_fallback *fallback, const struct probe *probe,
                    const struct hit *hit, uint64_t cookie)
{
    GArray *fields = g_array_set_size(fallback->fields, 0);

    FOR_EACH (struct capture, capture, probe->captures) {
        struct datum datum =
            capture->expr->op == EXPR_REGISTER
                ? register_in(fallback->arch, probe, hit, capture->expr->value)
                : datum_of_word(capture->expr->value == CONTEXT_COOKIE ? cookie : 0);
        datum.name = capture->name;
        g_array_append_val(fields, datum);
    }
    fallback->sink->hit(fallback->sink->state, &(struct hit){.owner = probe->watch.owner,
                                                             .sample = hit->sample,
                                                             .fields = (void *)fields->data,
                                                             .field_count = fields->len});
}

static void report_misses(struct fprobe_fallback *fallback, unsigned count)
{
    if (!fallback->has_warned)
        diagnostics_warn(fallback->diagnostics, WARNING_MISSED_HITS, NULL,
                         "the kernel missed some returns, as it does when thousands of calls are "
                         "open at once. They are counted as lost.");
    fallback->has_warned = true;
    fallback->sink->broken(fallback->sink->state, STREAM_SAMPLES);
    fallback->sink->lost(fallback->sink->state, STREAM_SAMPLES, count);
}

static void take_hit(void *state, const struct hit *hit)
{
    struct fprobe_fallback *fallback = state;
    struct bytes record = hit->sample->record;
    bool is_return = hit->owner == &fallback->probes[true];

    if (!is_return && hit->owner != &fallback->probes[false])
        return fallback->sink->hit(fallback->sink->state, hit);
    struct hooked_call call = {
        .thread = hit->sample->tid,
        .address = bytes_number(record, FUNCTION_AT, sizeof(uint64_t)),
        /* At a return, the return address has been popped. */
        .frame = hit->fields[0].number - (is_return ? sizeof(uint64_t) : 0),
        .is_return = is_return,
        .can_sleep = !(bytes_number(record, COMMON_FLAGS_AT, 1) & (IRQS_OFF_FLAG | SOFTIRQ_FLAG))};
    struct gate_verdict verdict = call_gate_take(fallback->gate, call);

    if (verdict.missed_returns)
        report_misses(fallback, verdict.missed_returns);
    if (verdict.passes && fallback->probes[is_return])
        deliver(fallback, fallback->probes[is_return], hit, verdict.cookie);
}

static void take_note(void *state, const struct task_note *note)
{
    const struct fprobe_fallback *fallback = state;
    if (note->change == TASK_STARTED || note->change == TASK_ENDED)
        call_gate_forget_thread(fallback->gate, note->tid);
    fallback->sink->note(fallback->sink->state, note);
}

static void take_break(void *state, enum stream stream)
{
    const struct fprobe_fallback *fallback = state;
    if (stream == STREAM_SAMPLES)
        call_gate_forget_all(fallback->gate);
    fallback->sink->broken(fallback->sink->state, stream);
}

static void take_loss(void *state, enum stream stream, uint64_t count)
{
    const struct hit_sink *sink = ((const struct fprobe_fallback *)state)->sink;
    sink->lost(sink->state, stream, count);
}

struct hit_sink fprobe_fallback_sink(struct fprobe_fallback *fallback, const struct hit_sink *sink)
{
    fallback->sink = sink;
    return (struct hit_sink){.hit = take_hit,
                             .note = take_note,
                             .broken = take_break,
                             .lost = take_loss,
                             .state = fallback};
}

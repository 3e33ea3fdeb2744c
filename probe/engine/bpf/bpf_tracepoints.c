/*
 * Turns the site of a tracepoint or a system call into probes.
 *
 * A tracepoint's typed arguments reach only a program on the raw tracepoint, and its record reaches
 * only a program on its perf event. If a site needs both, the second program saves the fields in a
 * span, as a call's entry would, and the first takes them from there. The kernel runs a
 * tracepoint's callbacks in the order in which they were added, so links are made after perf
 * events.
 */
#include "bpf_engine_private.h"

#include "compile/emit_retries.h"
#include "engine/tracefs_engine.h"
#include "value/moments.h"

#include <sys/syscall.h>

struct sources {
    bool has_arguments, has_record;
};

static void note_sources(const struct expr *expr, void *data)
{
    struct sources *sources = data;
    sources->has_arguments |= expr_contains(expr, EXPR_REGISTER);
    sources->has_record |= expr_uses_context(expr, CONTEXT_EVENT);
}

static const struct expr *with_record_passed(struct arena *trees, const struct expr *expr)
{
    if (!expr_uses_context(expr, CONTEXT_EVENT))
        return expr;
    if (expr->op == EXPR_CONTEXT)
        return expr_of(trees, (struct expr){.op = EXPR_PASSED, .a = expr});
    return expr_rebuild(trees, expr, with_record_passed(trees, expr->a),
                        with_record_passed(trees, expr->b), with_record_passed(trees, expr->c));
}

static bool is_address_in_record(const struct expr *expr)
{
    if (expr->op == EXPR_ADD)
        return is_address_in_record(expr->a) || is_address_in_record(expr->b);
    return expr->op == EXPR_CONTEXT && expr->value == CONTEXT_EVENT;
}

/* The record is gone by the time that the arguments are read, so no address in it can be kept. */
static const struct expr *without_saved_addresses(struct arena *trees, const struct expr *expr)
{
    if (!expr_contains(expr, EXPR_SAVED))
        return expr;
    if (expr->op == EXPR_SAVED)
        return is_address_in_record(expr->a) ? expr_unknown(trees) : expr;
    return expr_rebuild(trees, expr, without_saved_addresses(trees, expr->a),
                        without_saved_addresses(trees, expr->b),
                        without_saved_addresses(trees, expr->c));
}

static const struct expr *with_record_saved(struct arena *trees, const struct expr *expr)
{
    return without_saved_addresses(trees, expr_settle(trees, with_record_passed(trees, expr)));
}

/*
 * An interrupt can hit the tracepoint between the two programs of another hit, at a moment when the
 * kernel skips programs on perf events. The two programs of one hit run at nearly the same stack
 * address, so this test rejects the other hit's fields. A record begins with a pointer to
 * registers.
 */
static const struct expr *test_of_same_hit(struct bpf_engine *own)
{
    enum { MOST_STACK_DISTANCE = 400 };
    struct arena *trees = own->arena;
    const struct arch *arch = own->host.arch;
    const struct expr *context = expr_context(trees, CONTEXT_EVENT);
    const struct expr *there =
        expr_load(trees,
                  expr_offset(trees, expr_load(trees, context, WORD_BYTES),
                              (uint64_t)arch->saved_registers[arch->stack_pointer] * WORD_BYTES),
                  WORD_BYTES);
    const struct expr *distance = expr_binary(
        trees, EXPR_SUBTRACT, expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = there}), context);

    return expr_binary(trees, EXPR_LESS_UNSIGNED, expr_offset(trees, distance, MOST_STACK_DISTANCE),
                       expr_constant(trees, (uint64_t)2 * MOST_STACK_DISTANCE));
}

static void save_record(struct bpf_engine *own, struct probe *probe, GPtrArray *shapes,
                        struct lowering_request *request)
{
    struct arena *trees = own->arena;
    const struct expr *task = expr_context(trees, CONTEXT_TASK);

    for (unsigned i = 0; i < shapes->len; i++) {
        const struct shape *passed = shape_map(trees, shapes->pdata[i], with_record_passed);
        shapes->pdata[i] =
            (void *)shape_map(trees, shape_settle(trees, passed), without_saved_addresses);
    }
    request->test = with_record_saved(trees, request->test);
    request->pairing.condition = with_record_saved(trees, request->pairing.condition);
    for (unsigned i = 0; i < MOST_SPAN_KEYS; i++)
        request->pairing.key_words[i] = with_record_saved(trees, request->pairing.key_words[i]);
    request->entry_check = test_of_same_hit(own);
    probe->link = (struct entry_link){.address = 1, .frame_there = task, .frame_here = task};
    /* If the kernel skips the program that saves the fields, the hit must count as undecided. */
    request->delays_test = true;
    probe->ends_call = true;
}

/*
 * Newer kernels can preempt a raw tracepoint's program, and then skip it for all other tasks on
 * that CPU until it resumes. So a system call's program is on the perf event, where that cannot
 * happen. An old kernel needs the raw tracepoint, as nothing else gives a retry the registers.
 */
static void set_phase(struct bpf_engine *own, struct probe *probe, enum call_phase phase)
{
    const char *name = phase == PHASE_ENTRY ? "sys_enter" : "sys_exit";
    g_autofree char *event = g_strconcat("raw_syscalls:", name, NULL);

    probe->phase = phase;
    probe->tracepoint = phase != PHASE_EXEC && own->host.support.is_modern
                            ? existing_event_named(own->events, event, NULL)
                            : NULL;
    probe->raw_tracepoint =
        phase != PHASE_EXEC && !probe->tracepoint ? g_intern_string(name) : NULL;
}

void bpf_prepare_tracepoint(struct bpf_engine *own, const struct site *site, struct probe *probe,
                            GPtrArray *shapes, struct lowering_request *request)
{
    const struct tracepoint *tracepoint = site->tracepoint;
    struct sources sources = {0};

    probe->sampler = tracepoint->sampler;
    if (probe->sampler)
        return;
    if (tracepoint->is_system_call) {
        probe->system_call = tracepoint;
        set_phase(own, probe, site->is_return ? PHASE_EXIT : PHASE_ENTRY);
        request->delays_test = site->test && site->test->op == EXPR_SAVED &&
                               expr_can_be_retried(tracepoint, site->test->a);
        return;
    }
    FOR_EACH_POINTER (const struct shape, shape, shapes)
        shape_each_expr(shape, note_sources, &sources);
    note_sources(request->test, &sources);
    note_sources(request->pairing.condition, &sources);
    for (unsigned i = 0; i < MOST_SPAN_KEYS; i++)
        note_sources(request->pairing.key_words[i], &sources);

    g_autofree char *name = g_strconcat(tracepoint->system, ":", tracepoint->name, NULL);
    const struct existing_event *event = existing_event_named(own->events, name, NULL);
    if (!tracepoint->has_arguments || (sources.has_record && !sources.has_arguments)) {
        probe->tracepoint = event;
        return;
    }
    probe->raw_tracepoint = tracepoint->name;
    if (sources.has_record) {
        probe->saved_event = event;
        save_record(own, probe, shapes, request);
    }
}

void bpf_place_save(struct bpf_engine *own, struct probe *save)
{
    if (save->system_call)
        set_phase(own, save, PHASE_ENTRY);
    if (!save->saved_event)
        return;
    save->tracepoint = save->saved_event;
    save->raw_tracepoint = NULL;
}

/* An end of the `span` command's spans cannot wait, or it would pair with the wrong hit. */
static bool may_need_retry(const struct probe *probe)
{
    const struct record_layout *layout = probe->layout;
    const struct stage *stage = probe->is_save ? &layout->saving : &layout->own;

    if (probe->watch.span && !probe->is_save)
        return false;
    FOR_EACH (struct input, input, stage->inputs) {
        if (input_can_be_retried(probe->system_call, input))
            return true;
    }
    return !probe->is_save && expr_can_be_retried(probe->system_call, layout->test);
}

/*
 * An exec gives the task the number of execve in the new program's ABI, and sigreturn gives it
 * none. Such a call's probe is at each of those numbers, and acts only if it finds the call's span.
 */
static void add_at_exit(struct bpf_engine *own, struct probe probe)
{
    uint64_t addresses[] = {probe.address, address_of_system_call(SYS_execve),
                            address_of_system_call(MOST_SYSTEM_CALLS)};
    size_t count = probe.system_call->changes_number ? G_N_ELEMENTS(addresses) : 1;

    set_phase(own, &probe, PHASE_EXIT);
    for (size_t i = 0; i < count; i++) {
        probe.address = addresses[i];
        if (!i || addresses[i] != addresses[0])
            bpf_keep_probe(own, probe);
    }
}

static void add_retries(struct bpf_engine *own, struct probe retry)
{
    retry.is_retry = true;
    add_at_exit(own, retry);
    if (retry.system_call->replaces_memory && own->host.support.is_modern &&
        probes_are_supported_in(own->options.tracefs, BINARY_KERNEL, NULL)) {
        set_phase(own, &retry, PHASE_EXEC);
        retry.address = 0;
        bpf_keep_probe(own, retry);
    }
}

void bpf_add_system_call(struct bpf_engine *own, struct probe probe)
{
    if (probe.phase == PHASE_EXIT)
        return add_at_exit(own, probe);
    probe.has_retry = may_need_retry(&probe);
    probe.entry_address = probe.address;
    if (probe.has_retry && !probe.is_save)
        probe.retry_kind = ++own->span_kinds;
    bpf_keep_probe(own, probe);
    if (probe.has_retry)
        add_retries(own, probe);
}

/*
 * The kind is a constant in the code. Calls with the same values share it, so that they can share
 * their code too. Their spans still differ, as the call's number is part of the key.
 */
unsigned bpf_kind_of_system_call(struct bpf_engine *own, uint64_t address, const char *digest)
{
    for (unsigned rank = 0;; rank++) {
        g_autofree char *use = g_strdup_printf("%s %u %" PRIx64, digest, rank, address);
        if (!g_hash_table_insert(own->saves, g_steal_pointer(&use), NULL))
            continue;
        char *shared = g_strdup_printf("%s %u", digest, rank);
        unsigned kind =
            GPOINTER_TO_SIZE(g_hash_table_lookup(own->saves, shared)) ?: ++own->span_kinds;
        g_hash_table_insert(own->saves, shared, KEY(kind));
        return kind;
    }
}

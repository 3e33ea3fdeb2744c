#include "resolve/wait_plan.h"

#include "binary/arch.h"
#include "binary/callers.h"
#include "binary/symbols.h"
#include "resolve/kernel_types.h"
#include "resolve/refusals.h"

/* The arguments of sched_switch, from Linux 5.18 on. */
enum { SWITCH_PREEMPT, SWITCH_PREVIOUS, SWITCH_NEXT, SWITCH_STATE };
enum { TASK_STATE_DEAD = 0x80 };
/* The values of a goroutine's status, and the arguments of the function that changes it. */
enum { GO_RUNNABLE = 1, GO_RUNNING = 2, GO_IN_SYSTEM_CALL = 3, GO_WAITING = 4, GO_DEAD = 6 };
enum { CHANGED_GOROUTINE, OLD_STATUS, NEW_STATUS };
enum { MOST_RUNTIME_CALLS = 512, INT_BITS = 32 };

struct wait_planner {
    const struct wait_request *request;
    struct arena *trees;
    GArray *probes;
    int64_t thread_offset, process_offset; /* of the ids in a task_struct */
};

/* A probe with the values of its fields, each of which may be NULL. */
struct wait_draft {
    struct wait_probe probe;
    const struct expr *process, *is_blocked;
};

static const struct expr *equals(struct arena *trees, const struct expr *expr, uint64_t value)
{
    return expr_binary(trees, EXPR_EQUAL, expr, expr_constant(trees, value));
}

static void add_draft(const struct wait_planner *planner, struct wait_draft draft)
{
    const struct wait_request *request = planner->request;
    struct wait_probe *probe = &draft.probe;
    const struct expr *fields[WAIT_FIELD_COUNT] = {
        [WAIT_FIELD_SUBJECT] = probe->subject,
        [WAIT_FIELD_PROCESS] = draft.process,
        [WAIT_FIELD_IS_BLOCKED] = draft.is_blocked,
        [WAIT_FIELD_GOROUTINE] =
            request->go && probe->step != WAIT_ENDS
                ? goroutine_identity(request->go, goroutine_of_thread(request->go))
                : NULL,
        [WAIT_FIELD_INTERRUPT_LEVEL] = !probe->is_of_goroutine && probe->step == WAIT_WOKEN
                                           ? expr_context(planner->trees, CONTEXT_INTERRUPT_LEVEL)
                                           : NULL};

    probe->takes_stack &= request->wants_stacks;
    probe->site.captures = ARRAY_OF(struct capture);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        struct capture capture = capture_of_address("", fields[i]);
        g_array_append_val(probe->site.captures, capture);
    }
    g_array_append_val(planner->probes, *probe);
}

static bool find_tracepoint(const struct wait_planner *planner, const char *name, struct site *site,
                            GError **error)
{
    g_autoptr(Spec) spec = spec_parse(name, error);
    struct tracepoint_query query = {
        .targets = planner->request->targets, .catalog = planner->request->catalog, .spec = spec};
    g_autoptr(GArray) sites = spec ? tracepoint_sites(&query, error) : NULL;

    if (!sites)
        return false;
    *site = g_array_index(sites, struct site, 0);
    return site->tracepoint->has_arguments ||
           FAIL(error, ERROR_FAILED, "The kernel's BTF lacks the arguments of %s.", name);
}

static const struct expr *id_in_task(struct arena *trees, unsigned argument, int64_t offset)
{
    return expr_load_in(trees, SPACE_KERNEL,
                        expr_offset(trees, expr_register(trees, argument), offset), sizeof(int));
}

/* The probe's site, step and `task_argument` are set. */
static struct wait_draft draft_of_thread(const struct wait_planner *planner,
                                         struct wait_probe probe)
{
    probe.has_span = true;
    probe.subject = id_in_task(planner->trees, probe.task_argument, planner->thread_offset);
    return (struct wait_draft){.probe = probe};
}

/* An idle task and a dead one wait for nothing. A preempted task is runnable in any state. */
static void add_switches(const struct wait_planner *planner, struct site site)
{
    struct arena *trees = planner->trees;
    const struct wait_request *request = planner->request;
    const struct expr *state = expr_bits(trees, expr_register(trees, SWITCH_STATE), 0, INT_BITS);
    const struct expr *is_preempted =
        expr_bits(trees, expr_register(trees, SWITCH_PREEMPT), 0, CHAR_BIT);
    struct wait_draft out = draft_of_thread(planner, (struct wait_probe){
                                                         .site = site,
                                                         .step = WAIT_BEGINS,
                                                         .task_argument = SWITCH_PREVIOUS,
                                                         .takes_stack = true,
                                                     });

    out.probe.when = expr_binary(trees, EXPR_BOTH, out.probe.subject,
                                 expr_not(trees, equals(trees, state, TASK_STATE_DEAD)));
    out.probe.covers_existing_threads = request->wants_lives && request->shares_pids;
    out.is_blocked = expr_binary(trees, EXPR_BOTH, expr_not(trees, is_preempted), state);
    add_draft(planner, out);
    add_draft(planner, draft_of_thread(planner, (struct wait_probe){.site = site,
                                                                    .step = WAIT_ENDS,
                                                                    .task_argument = SWITCH_NEXT}));
}

static void add_clock(const struct wait_planner *planner, const struct target *kernel)
{
    static const struct tracepoint clock = {
        .system = "perf", .name = "cpu-clock", .sampler = SAMPLER_CPU_CLOCK};
    struct site site = {.target = kernel, .function = clock.name, .tracepoint = &clock};

    add_draft(planner, (struct wait_draft){
                           .probe = {.site = site, .step = WAIT_SAMPLE, .takes_stack = true}});
}

/* A new thread's ids mean nothing in another PID namespace, so there it is followed once it runs.
 */
static bool add_lives(const struct wait_planner *planner, GError **error)
{
    struct site exec, birth;

    if (!find_tracepoint(planner, "sched:sched_process_exec", &exec, error) ||
        !find_tracepoint(planner, "sched:sched_wakeup_new", &birth, error))
        return false;
    struct wait_draft born =
        draft_of_thread(planner, (struct wait_probe){.site = birth, .step = WAIT_BORN});

    born.process = id_in_task(planner->trees, 0, planner->process_offset);
    if (planner->request->shares_pids)
        add_draft(planner, born);
    add_draft(planner, (struct wait_draft){.probe = {.site = exec, .step = WAIT_EXECUTED}});
    return true;
}

/* sched_waking fires in the waker, whereas sched_wakeup may fire later on the subject's CPU. */
static bool add_scheduler(const struct wait_planner *planner, GError **error)
{
    struct site switching, waking;

    if (!find_tracepoint(planner, "sched:sched_switch", &switching, error) ||
        !find_tracepoint(planner, "sched:sched_waking", &waking, error))
        return false;
    add_switches(planner, switching);
    add_draft(planner, draft_of_thread(planner, (struct wait_probe){.site = waking,
                                                                    .step = WAIT_WOKEN,
                                                                    .takes_stack = true}));
    if (planner->request->wants_stacks)
        add_clock(planner, switching.target);
    return !planner->request->wants_lives || add_lives(planner, error);
}

/* The probe has its step, its subject, and the address of its site. */
static void add_in_runtime(const struct wait_planner *planner, struct wait_probe probe,
                           const struct expr *is_blocked)
{
    const struct go_runtime *go = planner->request->go;

    probe.site.target = go->target;
    probe.site.function = "runtime";
    probe.site.place.address = probe.site.address;
    probe.site.is_pinned = true;
    probe.is_of_goroutine = true;
    probe.has_span = planner->request->is_inside;
    probe.subject = goroutine_identity(go, probe.subject);
    add_draft(planner, (struct wait_draft){.probe = probe, .is_blocked = is_blocked});
}

static const struct expr *go_argument(const struct wait_planner *planner, unsigned index)
{
    const struct arch *arch = binary_arch(planner->request->go->target->image->binary);
    return expr_register(planner->trees, arch->go.registers[index]);
}

static const struct expr *is_change(const struct wait_planner *planner, unsigned from, unsigned to)
{
    struct arena *trees = planner->trees;
    const struct expr *old = expr_bits(trees, go_argument(planner, OLD_STATUS), 0, INT_BITS);
    const struct expr *new = expr_bits(trees, go_argument(planner, NEW_STATUS), 0, INT_BITS);

    return expr_binary(trees, EXPR_BOTH, equals(trees, old, from), equals(trees, new, to));
}

/* The change to waiting is left out, since the garbage collector makes it while it keeps running.
 */
static void add_status_change(const struct wait_planner *planner, uint64_t address)
{
    struct arena *trees = planner->trees;
    const struct wait_probe changes[] = {
        {.step = WAIT_BEGINS,
         .when = expr_binary(trees, EXPR_EITHER, is_change(planner, GO_RUNNING, GO_RUNNABLE),
                             is_change(planner, GO_IN_SYSTEM_CALL, GO_RUNNABLE))},
        {.step = WAIT_WOKEN,
         .when = is_change(planner, GO_WAITING, GO_RUNNABLE),
         .takes_stack = true},
        {.step = WAIT_ENDS, .when = is_change(planner, GO_RUNNABLE, GO_RUNNING)},
        {.step = WAIT_EXITED, .when = is_change(planner, GO_RUNNING, GO_DEAD)}};

    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        struct wait_probe probe = changes[i];

        probe.site.address = address;
        probe.subject = go_argument(planner, CHANGED_GOROUTINE);
        if (probe.step != WAIT_EXITED || planner->request->wants_lives)
            add_in_runtime(planner, probe, NULL);
    }
}

static bool is_in_any(struct binary *binary, uint64_t address, const char *const *functions)
{
    const struct symbol *symbol = symbol_at(binary, address);
    return symbol && g_strv_contains(functions, symbol->name);
}

/*
 * The calls of casgstatus are probed instead of the function, so that a system call, which makes
 * two, costs nothing.
 */
static bool add_status_changes(const struct wait_planner *planner)
{
    static const char *const needless[] = {"runtime.reentersyscall", "runtime.entersyscallblock",
                                           "runtime.exitsyscall", "runtime.newstack", NULL};
    const struct target *target = planner->request->go->target;
    struct binary *binary = target->image->binary;
    uint64_t entry = symbol_address(binary, "runtime.casgstatus");
    g_autoptr(GArray) calls = entry ? calls_of_function(binary, entry, MOST_RUNTIME_CALLS) : NULL;

    if (!calls || !calls->len || calls->len == MOST_RUNTIME_CALLS)
        return false;
    FOR_EACH (struct instruction, call, calls) {
        if (is_in_any(binary, call->address, needless))
            continue;
        if (!address_takes_probe(target, call->address))
            return false;
        add_status_change(planner, call->address);
    }
    return true;
}

/* A goroutine stops running at a call of the runtime, and the caller says why. */
struct departure {
    const char *caller, *callee;
    bool is_blocked;
    bool is_on_own_stack;
};

/* Returns whether the runtime has such a call. */
static bool add_departure(const struct wait_planner *planner, struct departure departure)
{
    const struct go_runtime *go = planner->request->go;
    g_autoptr(GArray) calls = go_runtime_calls(go->target, departure.caller, departure.callee);

    FOR_EACH (uint64_t, address, calls)
        add_in_runtime(planner,
                       (struct wait_probe){.site = {.address = *address},
                                           .step = WAIT_BEGINS,
                                           .subject = goroutine_of_thread(go),
                                           .takes_stack = departure.is_on_own_stack},
                       expr_constant(planner->trees, departure.is_blocked));
    return calls->len;
}

/* The status does not show a suspension by the garbage collector. The others give the stack. */
static bool add_runtime(const struct wait_planner *planner, GError **error)
{
    struct departure parking = {.caller = "runtime.gopark",
                                .callee = "runtime.mcall",
                                .is_blocked = true,
                                .is_on_own_stack = true};

    add_departure(planner, (struct departure){.caller = "runtime.asyncPreempt2",
                                              .callee = "runtime.mcall",
                                              .is_on_own_stack = true});
    add_departure(planner, (struct departure){.caller = "runtime.preemptPark",
                                              .callee = "runtime.casGToPreemptScan",
                                              .is_blocked = true});
    return (add_departure(planner, parking) && add_status_changes(planner)) ||
           FAIL(error, ERROR_REFUSED, "Cannot find where the Go runtime of %s switches goroutines.",
                planner->request->go->target->path);
}

const GArray *wait_plan_new(const struct wait_request *request, GError **error)
{
    struct wait_planner planner = {
        .request = request,
        .trees = request->arena,
        .probes = arena_array(request->arena, sizeof(struct wait_probe)),
        .thread_offset = kernel_offset_of(request->targets, "task_struct", "pid"),
        .process_offset = kernel_offset_of(request->targets, "task_struct", "tgid")};

    g_array_set_clear_func(planner.probes, site_clear);
    if (planner.thread_offset < 0 || planner.process_offset < 0)
        return FAIL_NULL(error, ERROR_FAILED,
                         "Timing waits needs the kernel's BTF (CONFIG_DEBUG_INFO_BTF), which this "
                         "kernel lacks.");
    return add_scheduler(&planner, error) && (!request->go || add_runtime(&planner, error))
               ? planner.probes
               : NULL;
}

#include "kernel_calls.h"

#include "../calls/call_follower.h"
#include "binary/symbols.h"
#include "spec/filter.h"

struct kernel_call {
    struct open_call call;
    bool began_in_interrupt; /* The outermost call began there, so the interrupt is wanted. */
    /* While `is_hiding`, calls deeper than `hidden_from` are skipped. */
    bool is_hiding;
    int hidden_from;
    /* The depth in its own records, and what depth_correction() added to that. */
    int recorded_depth, correction;
    bool is_interrupted_at_return;
};

struct kernel_calls {
    const struct graph_options *options;
    struct event_stream *stream;
    struct event_sink *sink;
    struct call_follower *follower;
    GHashTable *sites;                  /* by the function's interned name */
    const struct call_details *details; /* of the current record */
    bool has_lost;
};

static void send_return(void *state, struct open_call *call, struct event *event)
{
    const struct kernel_calls *calls = state;

    if (event->ending == ENDING_RETURNED && calls->details->value_count)
        event->result = calls->details->values;
    sink_take(calls->sink, event);
}

struct kernel_calls *kernel_calls_new(const struct graph_options *options,
                                      struct event_stream *stream, struct event_sink *sink)
{
    struct kernel_calls *calls = g_new(struct kernel_calls, 1);
    struct call_observer observer = {.ended = send_return, .state = calls};

    *calls =
        (struct kernel_calls){.options = options,
                              .stream = stream,
                              .sink = sink,
                              .follower = call_follower_new(sizeof(struct kernel_call), observer),
                              .sites = g_hash_table_new(NULL, NULL)};
    return calls;
}

void kernel_calls_free(struct kernel_calls *calls)
{
    call_follower_free(calls->follower);
    g_hash_table_unref(calls->sites);
    g_free(calls);
}

/* These run at an interrupt's entry and exit, outside the kernel's interrupt context. */
static bool starts_interrupt(const char *name)
{
    static const char *const names[] = {"irq_enter",
                                        "irq_enter_rcu",
                                        "irq_exit",
                                        "irq_exit_rcu",
                                        "__irq_exit_rcu",
                                        "__common_interrupt",
                                        "do_interrupt_handler",
                                        "gic_handle_irq",
                                        "raw_irqentry_exit_cond_resched",
                                        "irqentry_exit_cond_resched",
                                        "preempt_schedule_irq",
                                        "kvm_set_cpu_l1tf_flush_l1d",
                                        NULL};
    return g_str_has_prefix(name, "__sysvec_") || g_strv_contains(names, name);
}

/*
 * The kernel calls these only while perf events are open, as cprobe's are: at a recorded
 * tracepoint, at every context switch, and to report a fork, an exec or an exit.
 */
static bool is_of_tracer(const char *name)
{
    static const char *const names[] = {"perf_swevent_get_recursion_context",
                                        "perf_trace_run_bpf_submit",
                                        "__perf_event_task_sched_in",
                                        "__perf_event_task_sched_out",
                                        "perf_iterate_sb",
                                        NULL};
    return g_strv_contains(names, name);
}

const char *name_in_graph(const char *symbol)
{
    g_autofree char *name =
        g_strndup(symbol, strstr(symbol, ".part.") ? strlen(symbol) : symbol_stem_length(symbol));
    return g_intern_string(name);
}

bool graph_takes_name(const char *glob, const char *symbol)
{
    return glob_matches(glob, symbol) || (symbol_stem_length(glob) == symbol_stem_length(symbol) &&
                                          strncmp(glob, symbol, symbol_stem_length(glob)) == 0);
}

static bool is_wanted(const struct kernel_calls *calls, const char *name)
{
    FOR_EACH_POINTER (const char, glob, calls->options->functions) {
        if (graph_takes_name(glob, name))
            return true;
    }
    return false;
}

/* A record has a depth in place of a frame. Deeper is lower, as on a stack. */
static uint64_t frame_of(const struct graph_record *record, int correction)
{
    return (uint64_t)INT_MAX - record->depth - correction;
}

static const struct event_site *site_of(struct kernel_calls *calls, const char *function)
{
    const struct event_site *site = g_hash_table_lookup(calls->sites, function);

    if (!site) {
        site = event_stream_add_site(
            calls->stream,
            (struct event_site){.role = SITE_FUNCTION, .name = function, .function = function});
        g_hash_table_insert(calls->sites, (void *)function, (void *)site);
    }
    return site;
}

static bool enters_interrupt(const struct kernel_calls *calls, const struct kernel_call *outer,
                             const struct graph_record *record)
{
    return (record->in_interrupt && !outer->began_in_interrupt) ||
           starts_interrupt(calls->details->function);
}

/*
 * ftrace lowers a task's depth before it records a return. An interrupt that comes in between has
 * the depth of the returning call, although it is inside it. This returns the levels to add.
 */
static int depth_correction(const struct kernel_calls *calls, struct kernel_call *innermost,
                            const struct graph_record *record)
{
    if (record->depth < innermost->recorded_depth)
        innermost->is_interrupted_at_return = false;
    else if (record->depth == innermost->recorded_depth && record->is_return)
        innermost->is_interrupted_at_return &= KEY(record->function) != innermost->call.span.kind;
    else if (record->depth == innermost->recorded_depth)
        innermost->is_interrupted_at_return = enters_interrupt(calls, innermost, record);
    return innermost->correction + innermost->is_interrupted_at_return;
}

static bool is_hidden(const struct kernel_calls *calls, const struct kernel_call *outer,
                      const struct graph_record *record)
{
    return is_of_tracer(calls->details->function) ||
           (!calls->options->with_interrupts && enters_interrupt(calls, outer, record));
}

static void enter(struct kernel_calls *calls, const struct graph_record *record, int correction)
{
    const struct call_details *details = calls->details;
    struct kernel_call *outer = call_follower_innermost(calls->follower, details->origin);

    /* Tracing may have been switched on in the middle of a call. */
    if (!outer && !calls->has_lost && !is_wanted(calls, details->function))
        return;
    if (outer && is_hidden(calls, outer, record)) {
        outer->is_hiding = true;
        outer->hidden_from = record->depth;
        return;
    }
    struct call_entry entry = {.function = KEY(record->function),
                               .site = site_of(calls, details->function),
                               .frame = frame_of(record, correction)};
    struct kernel_call *call = call_follower_enter(calls->follower, details->origin, entry);
    struct event event = event_of_call(&call->call, details->origin);

    call->began_in_interrupt = outer ? outer->began_in_interrupt : record->in_interrupt;
    call->recorded_depth = record->depth;
    call->correction = correction;
    event.fields = details->values;
    event.field_count = details->value_count;
    event.condition_field_count = details->condition_field_count;
    sink_take(calls->sink, &event);
}

void kernel_calls_take(struct kernel_calls *calls, const struct graph_record *record,
                       const struct call_details *details)
{
    const struct origin *origin = details->origin;
    struct kernel_call *innermost = call_follower_innermost(calls->follower, origin);

    if (innermost && innermost->is_hiding && record->depth > innermost->hidden_from)
        return;
    if (innermost)
        innermost->is_hiding = false;
    calls->details = details;

    int correction = innermost ? depth_correction(calls, innermost, record) : 0;
    uint64_t frame = frame_of(record, correction);
    const struct open_call *returning =
        record->is_return
            ? call_follower_find(calls->follower, origin, KEY(record->function), frame)
            : NULL;
    if (returning)
        call_follower_leave(calls->follower, origin, returning, ENDING_RETURNED);
    else
        call_follower_unwind(calls->follower, origin, frame + 1);
    if (!record->is_return)
        enter(calls, record, correction);
}

void kernel_calls_lose(struct kernel_calls *calls, uint64_t count)
{
    calls->has_lost = true;
    sink_take(calls->sink, &(struct event){.kind = EVENT_LOST, .count = count});
}

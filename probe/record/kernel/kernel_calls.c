#include "kernel_calls.h"

#include "../calls/pairing.h"
#include "binary/symbols.h"
#include "spec/filter.h"

enum { NOT_HIDING = INT_MAX };

struct kernel_thread {
    struct pairing *pairing;
    int hidden_from;         /* the depth of an interrupt whose calls are being passed over */
    bool began_in_interrupt; /* then that interrupt is what was asked for */
};

struct kernel_calls {
    const struct graph_options *options;
    const struct call_sink *sink;
    GHashTable *threads;
    const struct call_details *details; /* of the record in hand */
    bool has_lost;
};

static void free_thread(void *thread)
{
    pairing_free(((struct kernel_thread *)thread)->pairing);
    g_free(thread);
}

struct kernel_calls *kernel_calls_new(const struct graph_options *options,
                                      const struct call_sink *sink)
{
    struct kernel_calls *calls = g_new(struct kernel_calls, 1);
    *calls = (struct kernel_calls){.options = options,
                                   .sink = sink,
                                   .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
    return calls;
}

void kernel_calls_free(struct kernel_calls *calls)
{
    g_hash_table_unref(calls->threads);
    g_free(calls);
}

static struct kernel_thread *thread_of(struct kernel_calls *calls, const struct origin *origin)
{
    void *key = GINT_TO_POINTER(origin_thread(origin));
    struct kernel_thread *thread = g_hash_table_lookup(calls->threads, key);
    if (thread)
        return thread;
    thread = g_new(struct kernel_thread, 1);
    *thread = (struct kernel_thread){.pairing = pairing_new(), .hidden_from = NOT_HIDING};
    g_hash_table_insert(calls->threads, key, thread);
    return thread;
}

/* These run on an interrupt's way in and out, while the kernel does not yet count it as one. */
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
static struct open_call call_of(const struct graph_record *record)
{
    return (struct open_call){.function = KEY(record->function),
                              .frame = (uint64_t)INT_MAX - record->depth};
}

static void tell_ending(void *state, const struct open_call *call, enum call_ending ending)
{
    const struct kernel_calls *calls = state;
    const struct call_details *details = calls->details;
    bool has_value = ending == ENDING_RETURNED && details->value_count;
    calls->sink->ended(calls->sink->state, details->origin, has_value ? details->values : NULL,
                       ending);
}

static void enter(struct kernel_calls *calls, struct kernel_thread *thread,
                  const struct graph_record *record)
{
    const struct call_details *details = calls->details;
    const char *function = details->function;

    if (!thread->pairing->calls->len) {
        /* Tracing may have been switched on in the middle of a call. */
        if (!calls->has_lost && !is_wanted(calls, function))
            return;
        thread->began_in_interrupt = record->in_interrupt;
    } else if (is_of_tracer(function) || (!calls->options->with_interrupts &&
                                          ((record->in_interrupt && !thread->began_in_interrupt) ||
                                           starts_interrupt(function)))) {
        thread->hidden_from = record->depth;
        return;
    }
    pairing_enter(thread->pairing, call_of(record), ON_SAME_STACK, NULL);
    calls->sink->called(calls->sink->state, details->origin, function, details->values,
                        details->value_count);
}

void kernel_calls_take(struct kernel_calls *calls, const struct graph_record *record,
                       const struct call_details *details)
{
    struct kernel_thread *thread = thread_of(calls, details->origin);
    struct pairing_observer observer = {.ended = tell_ending, .state = calls};
    struct open_call call = call_of(record);

    if (record->depth > thread->hidden_from)
        return;
    thread->hidden_from = NOT_HIDING;
    calls->details = details;

    const struct open_call *returning =
        record->is_return ? pairing_find(thread->pairing, call.function, call.frame) : NULL;
    if (returning)
        pairing_leave(thread->pairing, returning, ENDING_RETURNED, &observer);
    else
        pairing_unwind(thread->pairing, call.frame + 1, &observer);
    if (!record->is_return)
        enter(calls, thread, record);
}

void kernel_calls_lose(struct kernel_calls *calls, uint64_t count)
{
    calls->has_lost = true;
    calls->sink->lost(calls->sink->state, count);
}

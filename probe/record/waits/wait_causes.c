#include "wait_causes.h"

/* These are the beginnings of functions' names, for x86-64 and for arm64. */
static const char *const interrupt_entries[] = {"sysvec_",       "common_interrupt", "fred_extint",
                                                "el1_interrupt", "el0_interrupt",    NULL};
static const char *const softirq_entries[] = {"handle_softirqs", "__do_softirq", NULL};
static const char *const timer_runners[] = {"__hrtimer_run_queues", "call_timer_fn",
                                            "runtime.runOneTimer", "runtime.(*timer).unlockAndRun",
                                            NULL};
static const char *const signal_senders[] = {"signal_wake_up", "complete_signal",
                                             "zap_other_threads", NULL};
static const char *const network_waits[] = {"runtime.netpollblock", NULL};

/* Returns the number of frames up to and including the innermost of those functions, or 0. */
static unsigned count_frames_through(const struct stack *stack, const char *const *prefixes)
{
    for (unsigned i = 0; stack && i < stack->frames->len; i++) {
        const struct frame *frame = &g_array_index(stack->frames, struct frame, i);
        const char *function = frame->code->function;

        for (const char *const *prefix = prefixes; function && *prefix; prefix++) {
            bool is_of_go = g_str_has_prefix(*prefix, "runtime.");
            if (frame_is_in_kernel(frame) != is_of_go && g_str_has_prefix(function, *prefix))
                return i + 1;
        }
    }
    return 0;
}

/* The frames further out are those of whatever was interrupted. */
static const struct stack *innermost_frames(const struct stack *stack, unsigned count,
                                            struct stack_table *stacks)
{
    if (!count)
        return stack;
    g_autoptr(GArray) frames =
        g_array_append_vals(ARRAY_OF(struct frame), stack->frames->data, count);
    return stack_table_add(stacks, frames);
}

struct wait_cause cause_of_waking(const struct event *hit, const struct stack *blocked_at,
                                  struct stack_table *stacks)
{
    const struct stack *stack = hit->stack;
    uint64_t level = hit->fields[WAIT_FIELD_INTERRUPT_LEVEL].number;
    unsigned in_interrupt = count_frames_through(stack, interrupt_entries);
    unsigned in_softirq = count_frames_through(stack, softirq_entries);
    unsigned in_timer = count_frames_through(stack, timer_runners);
    unsigned own = in_interrupt ?: in_softirq;
    bool is_in_softirq = level == SOFTIRQ_LEVEL || in_softirq;

    if (in_timer && (!own || in_timer < own))
        return (struct wait_cause){.kind = CAUSE_TIMER,
                                   .stack = innermost_frames(stack, in_timer, stacks)};
    if (level > SOFTIRQ_LEVEL || in_interrupt || (is_in_softirq && !hit->origin.tid))
        return (struct wait_cause){.kind = CAUSE_INTERRUPT,
                                   .stack = innermost_frames(stack, own, stacks)};
    if (!hit->origin.tid)
        return (struct wait_cause){.kind = CAUSE_OUTSIDER, .stack = stack};
    if (!hit->origin.goroutine && hit->fields[WAIT_FIELD_INTERRUPT_LEVEL].kind == DATUM_NULL &&
        count_frames_through(blocked_at, network_waits))
        return (struct wait_cause){.kind = CAUSE_POLLER};
    if (!is_in_softirq && count_frames_through(stack, signal_senders))
        return (struct wait_cause){.kind = CAUSE_SIGNAL, .task = hit->origin, .stack = stack};
    return (struct wait_cause){
        .kind = is_in_softirq ? CAUSE_SOFTIRQ : CAUSE_TASK, .task = hit->origin, .stack = stack};
}

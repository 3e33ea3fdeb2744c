#include "dispatch.h"

#include "binary/arch.h"
#include "completed_fields.h"
#include "kernel/processes.h"
#include "stream/event_conditions.h"

/* The goroutine, which is the last field of a hit in Go, does not count. */
static unsigned field_count_of(const struct hit *hit)
{
    return hit->field_count - ((const struct binding *)hit->owner)->has_goroutine;
}

static uint64_t frame_of(const struct hit *hit)
{
    return hit->fields[field_count_of(hit) - 1].number;
}

/* This runs for every hit, and copying the finished event would take as long as filling it. */
static void fill_event(struct event *event, const struct hit *hit, const struct task *task)
{
    const struct binding *binding = hit->owner;
    const struct sample *sample = hit->sample;

    memset(event, 0, sizeof(*event));
    event->kind = EVENT_HIT;
    event->origin.time = sample->time;
    event->origin.pid = sample->pid;
    event->origin.tid = sample->tid;
    event->origin.cpu = sample->cpu;
    memcpy(event->origin.comm, task->comm, sizeof(event->origin.comm));
    if (binding->has_goroutine) {
        const struct datum *goroutine = &hit->fields[hit->field_count - 1];
        event->origin.goroutine = goroutine->number;
        event->origin.has_goroutine_number = goroutine->kind == DATUM_UNSIGNED && goroutine->number;
    }
    event->site = binding->site;
    event->fields = hit->fields;
    event->field_count = field_count_of(hit) - (binding->entry != NULL);
    event->space = binding->is_uprobe || binding->subscription.has_process_keys ? task->space : 0;
}

static struct origin origin_of(const struct hit *hit, const struct task *task)
{
    struct event event;

    fill_event(&event, hit, task);
    return event.origin;
}

static void send_event(struct dispatcher *dispatcher, const struct event *event)
{
    if (!dispatcher->is_over)
        dispatcher->is_over = !sink_take(dispatcher->sink, event);
}

static struct hit_counts *counts_of(const struct dispatcher *dispatcher,
                                    const struct binding *binding)
{
    return &recording_account(dispatcher->result, binding->group)->counts;
}

static bool meets_condition(const struct dispatcher *dispatcher, const struct hit *hit,
                            const struct event *event)
{
    const struct binding *binding = hit->owner;
    if (!binding->test)
        return true;
    enum truth truth = event_meets(event, hit->sample->record, binding->test);
    struct hit_counts *counts = counts_of(dispatcher, binding);

    counts->rejected += truth == TRUTH_FALSE;
    counts->undecided += truth == TRUTH_UNDECIDED;
    return truth == TRUTH_TRUE;
}

/* A call that fails the condition is saved too, with no parameters. */
static void save_parameters(struct dispatcher *dispatcher, struct task *task, const struct hit *hit)
{
    const struct binding *binding = hit->owner;
    struct event event;

    fill_event(&event, hit, task);
    bool is_wanted = meets_condition(dispatcher, hit, &event);
    bool has_return_probe = binding->is_uprobe && !binding->is_exit;

    if (has_return_probe &&
        is_too_deep_for_return_probe(dispatcher->saved_calls.table, &event.origin, frame_of(hit))) {
        /* With stacks, save_return_address() counts this miss. */
        dispatcher->result->missed += is_wanted && !dispatcher->stacks;
        return;
    }
    struct saved_call *call =
        saved_calls_open(&dispatcher->saved_calls, &event.origin, binding, frame_of(hit));
    struct hit_counts *counts = counts_of(dispatcher, binding);

    if (is_wanted && call)
        call->parameters = data_copy(hit->fields, hit->field_count);
    else if (is_wanted)
        *(binding->is_needed ? &counts->dropped : &counts->unsaved) += 1;
}

static void save_return_address(struct dispatcher *dispatcher, struct task *task,
                                const struct hit *hit)
{
    struct origin origin = origin_of(hit, task);
    uint64_t frame = frame_of(hit) + arch_of_host()->entry_frame_offset;
    uint64_t address = hit->fields[0].number;

    /* After a tail call the address has already been replaced and saved. */
    if (task_mapping_at(task, address) &&
        !return_addresses_save(dispatcher->stacks->return_addresses, &origin, frame, address))
        dispatcher->result->missed++;
}

static bool is_recorded_process(const struct dispatcher *dispatcher, int pid)
{
    for (unsigned i = 0; dispatcher->workload && i < dispatcher->workload->pids->len; i++) {
        if (g_array_index(dispatcher->workload->pids, int, i) == pid)
            return true;
    }
    return !dispatcher->is_following || pid == dispatcher->first_process ||
           g_hash_table_contains(dispatcher->children, GINT_TO_POINTER(pid));
}

static bool is_in_workload(const struct dispatcher *dispatcher, const struct origin *origin)
{
    int pid = origin->pid;

    if (pid == dispatcher->own_pid || (pid && pid == dispatcher->unexecuted_child) ||
        strcmp(origin->comm, WAITING_COMMAND_NAME) == 0 ||
        !workload_takes_comm(dispatcher->workload, origin->comm))
        return false;
    return is_recorded_process(dispatcher, pid);
}

/* The task that a hardware interrupt has borrowed has nothing to do with it. */
static bool is_waking_in_interrupt(const struct hit *hit)
{
    return ((const struct binding *)hit->owner)->subscription.wait &&
           hit->fields[WAIT_FIELD_INTERRUPT_LEVEL].number > SOFTIRQ_LEVEL;
}

/* The mappings of unrecorded tasks are not followed, so their user frames could be misnamed. */
static const struct stack *stack_of(const struct dispatcher *dispatcher, struct task *task,
                                    const struct hit *hit, const struct event *event)
{
    struct sample sample = *hit->sample;

    if (event->is_rejected || is_waking_in_interrupt(hit)) {
        sample.registers = NULL;
        sample.stack.size = 0;
    }
    return stack_table_add(dispatcher->stack_table,
                           stack_read(dispatcher->stacks, &sample, hit->owner, task));
}

/* Names the symbols among an opening hit's fields, and returns its stack if it is wanted. */
static const struct stack *describe_opening(const struct dispatcher *dispatcher,
                                            const struct hit *opening, struct task *task)
{
    const struct binding *binding = opening->owner;
    const struct sample *sample = opening->sample;

    if (binding->has_symbols)
        name_symbols(dispatcher, task, opening->fields, opening->field_count);
    return sample->chain ? stack_table_add(dispatcher->stack_table,
                                           stack_read(dispatcher->stacks, sample, binding, task))
                         : NULL;
}

static struct task *task_at_time_of(const struct dispatcher *dispatcher,
                                    const struct sample *sample)
{
    int thread = origin_thread(&(struct origin){.tid = sample->tid, .cpu = sample->cpu});
    return tasks_get_earlier(dispatcher->tasks, sample->pid, thread, sample->time);
}

static void join_span(const struct dispatcher *dispatcher, const struct hit *closing,
                      struct event *event)
{
    const struct hit *opening = closing->opening;
    const struct binding *binding = opening->owner;

    if (binding->has_symbols || opening->sample->chain)
        event->stack =
            describe_opening(dispatcher, opening, task_at_time_of(dispatcher, opening->sample));
    span_events_join(dispatcher->spans, closing, event);
}

static void take_open_span(void *state, const struct hit *opening, uint64_t age)
{
    struct dispatcher *dispatcher = state;
    struct task *task = task_at_time_of(dispatcher, opening->sample);
    struct event event;

    fill_event(&event, opening, task);
    fill_in_function_of_hit(opening);
    event.stack = describe_opening(dispatcher, opening, task);
    span_events_leave_open(dispatcher->spans, opening, age, &event);
    sink_take(dispatcher->sink, &event);
}

static void deliver(struct dispatcher *dispatcher, struct task *task, const struct hit *hit,
                    const struct saved_call *call)
{
    const struct binding *binding = hit->owner;
    struct event event;
    bool is_everywhere = binding->subscription.is_everywhere && !binding->is_uprobe;
    /* A BPF program has already checked the task's name. */
    bool checks_comm = (hit->sample->event || hit->stub_nanoseconds) && dispatcher->workload &&
                       (!is_everywhere || binding->outlives_task);

    if (checks_comm && !workload_takes_comm(dispatcher->workload, task->comm))
        return;
    fill_event(&event, hit, task);
    fill_in_known_values(hit, &event, call);
    fill_in_function_of_hit(hit);
    if (!meets_condition(dispatcher, hit, &event))
        return;
    if (binding->shapes && binding->shapes->len)
        compute_extras(dispatcher, hit, &event);
    name_extras(dispatcher, &event);
    event.is_rejected =
        hit->is_outside || (is_everywhere && binding->subscription.rejects_other_tasks &&
                            !is_in_workload(dispatcher, &event.origin));
    recording_account(dispatcher->result, binding->group)->events += !event.is_rejected;
    if (hit->stub_nanoseconds)
        event.origin.probe_cost = hit->stub_nanoseconds;
    else if (dispatcher->meter)
        event.origin.probe_cost = overhead_meter_hit_cost(dispatcher->meter, binding->trap);
    if (binding->has_symbols)
        name_symbols(dispatcher, task, event.fields, event.field_count);
    if (binding->compared)
        compare_counterparts(dispatcher, binding, &event);
    if (stack_is_wanted(binding->subscription.stack_mode))
        event.stack = stack_of(dispatcher, task, hit, &event);
    if (hit->opening)
        join_span(dispatcher, hit, &event);
    send_event(dispatcher, &event);
}

static void count_lost(struct dispatcher *dispatcher, uint64_t count)
{
    dispatcher->result->lost += count;
    send_event(dispatcher, &(struct event){.kind = EVENT_LOST, .count = count});
}

static void read_from_stack(const struct sample *sample, struct datum *field)
{
    unsigned stack_pointer = host_sample_indexes()[arch_of_host()->stack_pointer];
    uint64_t offset =
        sample->registers ? field->number - sample->registers[stack_pointer] : UINT64_MAX;

    if (offset < sample->stack.size && sample->stack.size - offset >= sizeof(uint64_t))
        field->number = bytes_number(sample->stack, offset, sizeof(uint64_t));
    else
        field->kind = DATUM_NULL;
}

static void join_parameters(const struct hit *hit, const struct datum *parameters)
{
    const GArray *captures = ((const struct binding *)hit->owner)->captures;
    for (unsigned i = 0; i < captures->len; i++) {
        const struct capture *capture = &g_array_index(captures, struct capture, i);
        if (capture->is_from_entry)
            hit->fields[i] = *parameters++;
        if (capture->points_into_stack)
            read_from_stack(hit->sample, &hit->fields[i]);
    }
}

static void deliver_return(struct dispatcher *dispatcher, struct task *task, const struct hit *hit)
{
    const struct binding *entry = ((const struct binding *)hit->owner)->entry;
    struct origin origin = origin_of(hit, task);
    struct saved_call *call =
        saved_calls_find(&dispatcher->saved_calls, &origin, entry, frame_of(hit));

    if (call && call->parameters) {
        join_parameters(hit, call->parameters);
        deliver(dispatcher, task, hit, call);
    } else if (((const struct binding *)hit->owner)->needs_entry && !call) {
        /* The return belongs to another function. */
    } else if (!entry->test) {
        deliver(dispatcher, task, hit, NULL);
    } else if (!call && dispatcher->gaps) {
        count_lost(dispatcher, 1); /* It may have met the condition, but its entry was lost. */
    }
    if (call)
        span_close(dispatcher->saved_calls.table, call);
}

/* A BPF program has already left out cprobe's own work. */
static bool may_be_own_work(const struct hit *hit)
{
    return hit->sample->event &&
           !(bytes_number(hit->sample->record, COMMON_FLAGS_AT, 1) & INTERRUPT_FLAGS);
}

static bool is_out_of_scope(const struct dispatcher *dispatcher, const struct hit *hit)
{
    const struct binding *binding = hit->owner;
    int pid = hit->sample->pid;
    bool is_own = pid == dispatcher->own_pid || (pid && pid == dispatcher->unexecuted_child);
    bool is_everywhere = binding->subscription.is_everywhere && !binding->is_uprobe;

    if (is_own && !is_everywhere && may_be_own_work(hit))
        return true;
    return binding->outlives_task && dispatcher->is_following &&
           !tasks_find(dispatcher->tasks, hit->sample->tid);
}

static void take_gap(void *state, enum stream stream);

static void report_gaps_up_to(struct dispatcher *dispatcher, uint64_t time)
{
    GArray *gaps = dispatcher->coming_gaps;
    size_t count = gaps ? count_elements_up_to(gaps, time) : 0;
    if (!count)
        return;
    g_array_remove_range(gaps, 0, count);
    take_gap(dispatcher, STREAM_SAMPLES);
}

/* A removed group can still get hits, if another group shares its site. */
static bool is_throttled(const struct dispatcher *dispatcher, const struct binding *binding)
{
    return (dispatcher->is_left_out && dispatcher->is_left_out[binding->group]) ||
           (dispatcher->groups_off &&
            g_hash_table_contains(dispatcher->groups_off, KEY(binding->group)));
}

static void report_ended_calls(const struct dispatcher *dispatcher, const struct task *task,
                               const struct hit *hit)
{
    struct origin origin = origin_of(hit, task);
    dispatcher->options->calls_ended(dispatcher->options->state, &origin);
}

static void take_hit(void *state, const struct hit *hit)
{
    struct dispatcher *dispatcher = state;
    const struct binding *binding = hit->owner;
    const struct sample *sample = hit->sample;

    if (dispatcher->is_over || is_out_of_scope(dispatcher, hit) ||
        is_throttled(dispatcher, binding))
        return;
    report_gaps_up_to(dispatcher, sample->time);
    dispatcher->is_in_gap = false;
    tasks_advance(dispatcher->tasks, sample->time);
    int thread = origin_thread(&(struct origin){.tid = sample->tid, .cpu = sample->cpu});
    struct task *task = tasks_get(dispatcher->tasks, sample->pid, thread);

    switch (binding->role) {
    case ROLE_PARAMETERS:
        save_parameters(dispatcher, task, hit);
        break;
    case ROLE_RETURN_ADDRESS:
        save_return_address(dispatcher, task, hit);
        break;
    case ROLE_SHARED_MEMORY:
        tasks_share_memory(dispatcher->tasks, task);
        break;
    case ROLE_CALL_EDGE:
        report_ended_calls(dispatcher, task, hit);
        break;
    case ROLE_EVENT:
        if (binding->entry)
            deliver_return(dispatcher, task, hit);
        else
            deliver(dispatcher, task, hit, NULL);
        break;
    }
}

/*
 * The kernel closes a task's perf events when it runs a privileged program, and reports that as an
 * exit. Any other exec maps the new program before the task can exit.
 */
static void warn_if_privileged(const struct dispatcher *dispatcher, int pid)
{
    const struct task *task = tasks_find(dispatcher->tasks, pid);
    if (task && task->is_in_exec)
        diagnostics_warn(dispatcher->diagnostics, WARNING_MISSED_HITS, "Add -a.",
                         "process %d runs %s, which is setuid or has other privileges, and the "
                         "kernel stops following it, so events may be missing.",
                         pid, task->comm);
}

static void follow_process(const struct dispatcher *dispatcher, const struct task_note *note)
{
    if (dispatcher->has_all_notes &&
        !is_recorded_process(dispatcher,
                             note->change == TASK_STARTED ? note->parent_pid : note->pid))
        return;
    if (note->change == TASK_STARTED)
        g_hash_table_add(dispatcher->children, GINT_TO_POINTER(note->pid));
    if (note->change != TASK_ENDED)
        return;
    g_hash_table_remove(dispatcher->children, GINT_TO_POINTER(note->pid));
    warn_if_privileged(dispatcher, note->pid);
}

static void report_task_end(struct dispatcher *dispatcher, const struct task_note *note)
{
    const struct task *task = tasks_get(dispatcher->tasks, note->pid, note->tid);
    struct event event = {.kind = EVENT_TASK_ENDED,
                          .origin = {.time = note->time, .pid = note->pid, .tid = note->tid},
                          .space = task->space};

    memcpy(event.origin.comm, task->comm, sizeof(event.origin.comm));
    send_event(dispatcher, &event);
    event.kind = EVENT_SPACE_REPLACED;
    if (note->change == TASK_EXECUTED && !task->borrows_space)
        send_event(dispatcher, &event);
}

static void take_note(void *state, const struct task_note *note)
{
    struct dispatcher *dispatcher = state;
    const struct run_options *options = dispatcher->options;
    bool is_end = note->change == TASK_ENDED || note->change == TASK_EXECUTED;

    if (options->task_changed && !dispatcher->is_over)
        options->task_changed(options->state, note);
    if (is_end && options->reports_tasks)
        report_task_end(dispatcher, note);
    if (is_end && note->pid == dispatcher->unexecuted_child)
        dispatcher->unexecuted_child = 0;
    if (dispatcher->is_following && note->tid == note->pid)
        follow_process(dispatcher, note);
    saved_calls_note(&dispatcher->saved_calls, note);
    if (dispatcher->stacks)
        return_addresses_note(dispatcher->stacks->return_addresses, note);
    tasks_note(dispatcher->tasks, note);
}

static void take_gap(void *state, enum stream stream)
{
    struct dispatcher *dispatcher = state;
    if (stream == STREAM_NOTES) {
        tasks_doubt(dispatcher->tasks);
        dispatcher->unexecuted_child = 0;
    } else if (!dispatcher->is_in_gap && !dispatcher->is_over) {
        dispatcher->is_in_gap = true;
        dispatcher->gaps++;
        /* A call may end in the gap, and another begin in its frame, so nothing saved is valid. */
        span_close_all(dispatcher->saved_calls.table);
        if (dispatcher->stacks)
            span_close_all(dispatcher->stacks->return_addresses);
        send_event(dispatcher, &(struct event){.kind = EVENT_GAP});
    }
}

static void take_loss(void *state, enum stream stream, uint64_t count)
{
    struct dispatcher *dispatcher = state;
    if (dispatcher->is_over)
        return;
    if (stream == STREAM_NOTES)
        dispatcher->result->lost_notes += count;
    else
        count_lost(dispatcher, count);
}

static amount amount_of(const struct tally *tally, uint64_t bits)
{
    return tally->is_signed ? (amount)(int64_t)bits : (amount)bits;
}

/* Tallies are collected after the last hit, so they bypass send_event(). */
static void take_tally(void *state, const struct tally *tally)
{
    const struct dispatcher *dispatcher = state;
    const struct binding *binding = tally->owner;
    struct amounts amounts = {.count = tally->count,
                              .sum = tally->sum,
                              .least = amount_of(tally, tally->least),
                              .most = amount_of(tally, tally->most)};
    struct event event = {.kind = EVENT_TALLY,
                          .site = binding->site,
                          .fields = tally->keys,
                          .field_count = tally->key_count,
                          .count = tally->count,
                          .amounts = tally->has_amount ? &amounts : NULL};

    if (binding->named_site)
        fill_in_function(binding->named_site,
                         binding->named_site->captures->len - tally->key_count -
                             binding->subscription.has_amount,
                         tally->keys, tally->key_count);
    if (binding->has_symbols)
        name_symbols(dispatcher, NULL, event.fields, event.field_count);
    recording_account(dispatcher->result, binding->group)->events += tally->count;
    sink_take(dispatcher->sink, &event);
}

static void take_untallied(void *dispatcher, uint64_t count)
{
    sink_take(((struct dispatcher *)dispatcher)->sink,
              &(struct event){.kind = EVENT_TALLY, .count = count});
}

static void take_counts(void *dispatcher, const void *binding, const struct hit_counts *counts)
{
    hit_counts_add(counts_of(dispatcher, binding), counts);
}

void dispatcher_finish(struct dispatcher *dispatcher)
{
    dispatcher->result->is_cut_short = dispatcher->is_over;
    if (!dispatcher->is_over)
        saved_calls_finish(&dispatcher->saved_calls);
}

void dispatcher_note_throttling(struct dispatcher *dispatcher, const struct throttling *throttling,
                                const bool *is_off, unsigned group_count)
{
    dispatcher->groups_off = dispatcher->groups_off ?: g_hash_table_new(NULL, NULL);
    dispatcher->coming_gaps = dispatcher->coming_gaps ?: ARRAY_OF(uint64_t);
    for (unsigned group = 0; group < group_count; group++) {
        if (is_off[group])
            g_hash_table_add(dispatcher->groups_off, KEY(group));
    }
    if (throttling->pause_end) {
        g_array_append_val(dispatcher->coming_gaps, throttling->pause_start);
        g_array_append_val(dispatcher->coming_gaps, throttling->pause_end);
    }
    sink_take(dispatcher->sink, &(struct event){.kind = EVENT_THROTTLED, .throttling = throttling});
}

void dispatcher_clear(struct dispatcher *dispatcher)
{
    g_clear_pointer(&dispatcher->groups_off, g_hash_table_unref);
    g_clear_pointer(&dispatcher->coming_gaps, g_array_unref);
    g_clear_pointer(&dispatcher->fields, g_array_unref);
    g_clear_pointer(&dispatcher->room, g_array_unref);
    g_clear_pointer(&dispatcher->changes, g_array_unref);
    g_clear_pointer(&dispatcher->children, g_hash_table_unref);
    g_clear_pointer(&dispatcher->saved_calls.table, span_table_free);
}

struct hit_sink dispatcher_sink(struct dispatcher *dispatcher)
{
    dispatcher->children = g_hash_table_new(NULL, NULL);
    dispatcher->saved_calls =
        (struct saved_calls){.table = saved_calls_table_new(), .result = dispatcher->result};
    return (struct hit_sink){.hit = take_hit,
                             .note = take_note,
                             .broken = take_gap,
                             .lost = take_loss,
                             .tally = take_tally,
                             .untallied = take_untallied,
                             .still_open = take_open_span,
                             .counted = take_counts,
                             .state = dispatcher};
}

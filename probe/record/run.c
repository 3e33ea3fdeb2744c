/* One run of a recorder: define the probes, deliver their events, and take the probes away. */
#include "leases.h"
#include "pairing.h"
#include "stacks.h"
#include "where.h"

#include "dwarf/arch.h"

#include <errno.h>

struct run {
    struct recorder *recorder;
    const struct recorder_sink *sink;
    struct recording_result *result;
    struct tasks *tasks;
    struct stack_reader stacks;
    struct decoder decoder;
    GArray *data, *entry_data; /* struct datum */
    unsigned gaps;             /* in the samples so far */
    bool is_in_gap;            /* no sample has come since the last */
    int own_pid, unexecuted_child;
    bool is_following; /* some tasks, rather than the whole system */
    bool is_over;

    /* For the threads that take the probes off. */
    struct undo *undo;
    struct sampler *sampler;
    GAsyncQueue *written_files;
    uint64_t kernel_misses;
    GError *undo_error;
};

#define WARN(run, ...) g_ptr_array_add((run)->recorder->warnings, g_strdup_printf(__VA_ARGS__))

static uint64_t frame_in(const GArray *data)
{
    return g_array_index(data, struct datum, data->len - 1).number;
}

static struct origin origin_of(const struct sample *sample, const struct task *task)
{
    return (struct origin){.time = sample->time,
                           .pid = sample->pid,
                           .tid = sample->tid,
                           .cpu = sample->cpu,
                           .comm = task->comm};
}

static bool filters_on_unread_field(const struct run *run)
{
    FOR_EACH (struct datum, datum, run->data) {
        if (datum->kind == DATUM_NULL && filter_plan_names(run->recorder->where, datum->name))
            return true;
    }
    return false;
}

/* The kernel's word stands, unless it compared a value that it had not read, or was not asked. */
static bool passes_filter(const struct run *run, const struct binding *binding,
                          const struct origin *origin)
{
    if (!binding->is_filtered)
        return true;
    if (!binding->condition)
        return !filters_on_unread_field(run);
    if (binding->role != ROLE_PARAMETERS && !filters_on_unread_field(run))
        return true;
    return condition_holds(binding->condition, run->data, origin);
}

static void save_parameters(struct run *run, struct task *task, const struct binding *binding,
                            const struct sample *sample)
{
    struct origin origin = origin_of(sample, task);
    bool is_wanted = passes_filter(run, binding, &origin);
    /* With stacks, the miss is counted along with the return address. */
    if (!pairing_save_parameters(task, binding, frame_in(run->data), sample,
                                 is_wanted ? &sample->record : NULL))
        run->result->missed += is_wanted && !run->recorder->has_stacks;
}

static void save_return_address(struct run *run, struct task *task)
{
    if (!pairing_save_return_address(task, frame_in(run->data) + arch_of_host()->entry_frame_offset,
                                     g_array_index(run->data, struct datum, 0).number))
        run->result->missed++;
}

static void join_parameters(struct run *run, const struct binding *binding,
                            const struct pending_call *call)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(call->record, &size);
    unsigned next = 0;

    decode_fields(&run->decoder, binding->entry, call->format, (struct raw_record){bytes, size},
                  run->entry_data);
    for (unsigned i = 0; i < binding->fields->len; i++) {
        if (g_array_index(binding->fields, struct bound_field, i).field.is_from_entry)
            g_array_index(run->data, struct datum, i) =
                g_array_index(run->entry_data, struct datum, next++);
    }
}

static void deliver(struct run *run, struct task *task, const struct binding *binding,
                    const struct sample *sample)
{
    bool has_stack = binding->subscription.stack_mode > STACK_NONE;
    struct event event = {
        .origin = origin_of(sample, task),
        .name = binding->name,
        .function = binding->function,
        .fields = (const void *)run->data->data,
        .field_count = run->data->len - binding->has_frame,
        .stack = has_stack ? run->stacks.frames : NULL,
        .space = sample->event->is_user ? task->space : 0,
        .tag = binding->subscription.tag,
    };
    if (!passes_filter(run, binding, &event.origin))
        return;
    if (has_stack)
        stack_read(&run->stacks, sample, binding, task);
    run->is_over = !run->sink->event(run->sink->state, &event);
}

static void count_lost(struct run *run, uint64_t count)
{
    run->result->lost += count;
    run->sink->lost(run->sink->state, count);
}

static void deliver_return(struct run *run, struct task *task, const struct binding *binding,
                           const struct sample *sample)
{
    const struct pending_call *call = pairing_find(task, binding->entry, frame_in(run->data));

    if (call && call->record) {
        join_parameters(run, binding, call);
        deliver(run, task, binding, sample);
    } else if (!binding->entry->is_filtered) {
        deliver(run, task, binding, sample);
    } else if (!call && run->gaps && binding->entry->condition) {
        count_lost(run, 1); /* it may have matched, but its entry is gone */
    }
    pairing_forget(task, call);
}

static const struct binding *binding_of(const struct run *run, const struct sample *sample)
{
    const struct channel *channel = sample->event->owner;
    if (channel->only)
        return channel->only;
    uint64_t number = record_number(
        sample->record, g_array_index(channel->format->fields, struct format_field, 0).offset,
        sizeof(uint32_t));
    return number < run->recorder->bindings->len ? run->recorder->bindings->pdata[number] : NULL;
}

static void take_sample(void *state, const struct sample *sample)
{
    struct run *run = state;
    const struct channel *channel = sample->event->owner;
    const struct binding *binding = binding_of(run, sample);
    bool is_own =
        sample->pid == run->own_pid || (sample->pid && sample->pid == run->unexecuted_child);

    if (run->is_over || !binding || (is_own && !sample->event->is_everywhere))
        return;
    if (binding->outlives_task && run->is_following && !tasks_find(run->tasks, sample->tid))
        return;
    run->is_in_gap = false;
    tasks_advance(run->tasks, sample->time);
    struct task *task =
        tasks_get(run->tasks, sample->pid,
                  origin_thread(&(struct origin){.tid = sample->tid, .cpu = sample->cpu}));
    pairing_heed_gaps(task, run->gaps);
    decode_fields(&run->decoder, binding, channel->format, sample->record, run->data);
    switch (binding->role) {
    case ROLE_PARAMETERS:
        save_parameters(run, task, binding, sample);
        break;
    case ROLE_RETURN_ADDRESS:
        save_return_address(run, task);
        break;
    case ROLE_SHARED_MEMORY:
        tasks_share_memory(run->tasks, task);
        break;
    case ROLE_EVENT:
        (binding->entry ? deliver_return : deliver)(run, task, binding, sample);
        break;
    }
    if (run->decoder.scratch->len)
        g_ptr_array_set_size(run->decoder.scratch, 0);
}

static void take_note(void *state, const struct task_note *note)
{
    struct run *run = state;
    bool is_end = note->change == TASK_ENDED || note->change == TASK_EXECUTED;
    if (is_end && run->sink->task_ended && !run->is_over)
        run->sink->task_ended(run->sink->state,
                              &(struct origin){note->time, note->pid, note->tid, 0,
                                               tasks_get(run->tasks, note->pid, note->tid)->comm});
    if (is_end && note->pid == run->unexecuted_child)
        run->unexecuted_child = 0;
    tasks_note(run->tasks, note);
}

static void take_break(void *state, enum stream stream)
{
    struct run *run = state;
    if (stream == STREAM_NOTES) {
        tasks_doubt(run->tasks);
        run->unexecuted_child = 0;
    } else if (!run->is_in_gap && !run->is_over) {
        run->is_in_gap = true;
        run->gaps++;
        if (run->sink->broken)
            run->sink->broken(run->sink->state);
    }
}

static void take_loss(void *state, enum stream stream, uint64_t count)
{
    struct run *run = state;
    if (run->is_over)
        return;
    if (stream == STREAM_NOTES)
        run->result->lost_notes += count;
    else
        count_lost(run, count);
}

static void take_started_cpu(void *state, unsigned cpu)
{
    WARN((struct run *)state,
         "Warning: CPU %u came online. It is recorded from now on; its first moments were not.",
         cpu);
}

static void withdraw_from_file(void *state, const char *path)
{
    struct run *run = state;
    FOR_EACH_POINTER (struct channel, channel, run->recorder->channels) {
        if (g_strcmp0(channel->file, path) == 0)
            sampler_withdraw(run->sampler, &channel->sampled);
    }
    g_async_queue_push(run->written_files, (void *)path);
}

static void warn_of_written_files(struct run *run)
{
    for (const char *path; (path = g_async_queue_try_pop(run->written_files));) {
        g_autofree char *real_path = realpath(path, NULL);
        WARN(run,
             "Warning: %s was opened for writing, so its probes were taken off. Start cprobe again "
             "to trace the new file.",
             real_path ?: path);
    }
}

/* A file system without leases is passed over: nothing better can be done there. */
static struct leases *lease_files(struct run *run)
{
    struct leases *leases = leases_new(withdraw_from_file, run);
    FOR_EACH_POINTER (struct channel, channel, run->recorder->channels) {
        if (channel->file && leases_take(leases, channel->file) == EAGAIN)
            WARN(run,
                 "Warning: %s is open for writing. If it changes, its probes will break whatever "
                 "runs it.",
                 channel->file);
    }
    return leases;
}

static void take_probes_off(void *state)
{
    struct run *run = state;
    sampler_stop(run->sampler);
    run->kernel_misses = channels_misses(run->recorder);
    undo_revert(run->undo, &run->undo_error);
}

static bool follow(struct run *run, struct workload *workload, GError **error)
{
    const struct recorder_sink *sink = run->sink;
    struct sample_sink samples = {.sample = take_sample,
                                  .note = take_note,
                                  .broken = take_break,
                                  .lost = take_loss,
                                  .cpu_started = take_started_cpu,
                                  .state = run};

    if (sink->started)
        sink->started(sink->state);
    if (!workload_release(workload, take_probes_off, run, error))
        return false;
    while (!run->is_over && workload_continues(workload, sampler_descriptor(run->sampler))) {
        symbolizer_check_files(run->decoder.symbolizer);
        sampler_drain(run->sampler, &samples);
        tasks_catch_up(run->tasks);
        warn_of_written_files(run);
        run->is_over |= !sink->pause(sink->state);
    }
    run->result->status = workload_finish(workload);
    run->result->missed += run->kernel_misses;
    symbolizer_check_files(run->decoder.symbolizer);
    sampler_finish(run->sampler, &samples);
    warn_of_written_files(run);
    return !run->undo_error || error_pass(error, &run->undo_error);
}

static bool record(struct run *run, struct workload *workload, GError **error)
{
    struct recorder *recorder = run->recorder;
    struct sampler_options options = {.pid = workload->watched,
                                      .from_exec =
                                          workload->child && workload->watched == workload->child,
                                      .with_notes = true,
                                      .ring_bytes = workload->options.buffer_bytes,
                                      .registers = stack_sample_registers()};
    g_autoptr(GPtrArray) events = channels_prepare(recorder, run->undo, !workload->watched, error);
    if (!events)
        return false;

    /* The leases come before the probes are live, and their watcher ends before the sampler. */
    g_autoptr(Sampler) sampler = NULL;
    g_autoptr(Leases) leases = lease_files(run);
    if (!(run->sampler = sampler = sampler_open(&options, events, error)))
        return false;
    leases_watch(leases);
    g_autoptr(Tasks) tasks = tasks_new(workload->watched, recorder->has_stacks);
    run->tasks = tasks;
    run->is_following = workload->watched;
    if (workload->changes_identity && options.from_exec)
        WARN(run,
             "Warning: %s is setuid or setgid, and the kernel records nothing in such a command. "
             "Add -a.",
             *workload->options.command);
    return follow(run, workload, error);
}

/* Reading the kernel's symbols takes long enough to overflow a buffer, so it is done beforehand. */
static void warm_up(struct run *run)
{
    struct recorder *recorder = run->recorder;
    bool names_kernel_code = recorder->has_symbols;

    FOR_EACH_POINTER (struct channel, channel, recorder->channels)
        names_kernel_code |=
            channel->kind == PROBE_KERNEL && channel->sampled.stack_mode > STACK_NONE;
    if (names_kernel_code || recorder->needs_slide)
        run->decoder.slide = symbolizer_kernel_slide(recorder->symbolizer);
    if (names_kernel_code && !symbolizer_sees_kernel(recorder->symbolizer))
        WARN(run, "Warning: kernel.kptr_restrict hides the kernel's addresses, so its code has no "
                  "names here. Set it to 1.");
}

bool recorder_run(struct recorder *recorder, const struct workload_options *options,
                  const struct recorder_sink *sink, struct recording_result *result, GError **error)
{
    if (recorder->where && !filter_plan_check(recorder->where, error))
        return false;
    g_autoptr(Undo) undo = undo_begin(recorder->tracefs, -1, error);
    g_autoptr(Workload) workload = undo ? workload_new(options, error) : NULL;
    if (!workload)
        return false;
    g_autoptr(GArray) frames = ARRAY_OF(struct frame);
    g_autoptr(GArray) data = ARRAY_OF(struct datum);
    g_autoptr(GArray) entry_data = ARRAY_OF(struct datum);
    g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GAsyncQueue) written_files = g_async_queue_new();
    struct run run = {
        .recorder = recorder,
        .sink = sink,
        .result = result,
        .stacks = {.symbolizer = recorder->symbolizer, .frames = frames, .result = result},
        .decoder = {.symbolizer = recorder->symbolizer, .scratch = scratch},
        .data = data,
        .entry_data = entry_data,
        .own_pid = getpid(),
        .unexecuted_child = workload->watched ? 0 : workload->child,
        .undo = undo,
        .written_files = written_files,
    };

    *result = (struct recording_result){0};
    warm_up(&run);
    return record(&run, workload, error);
}

/* One run of a recorder: define the probes, deliver their events, and take the probes away. */
#include "stacks.h"
#include "where.h"

#include "dwarf/arch.h"

/* The kernel's default misses returns as soon as a few tasks sleep in the function. */
enum { CONCURRENT_KERNEL_RETURNS = 1024, MOST_PENDING_CALLS = 4096, MOST_USER_RETURNS = 64 };

struct run {
    struct recorder *recorder;
    const struct recorder_sink *sink;
    struct recording_result *result;
    struct tasks *tasks;
    struct stack_reader stacks;
    GArray *data, *entry_data;
    GPtrArray *spare;
    uint64_t slide;
    int own_pid, unexecuted_child;
    bool is_following; /* some tasks, rather than the whole system */
    bool is_over;
};

static bool define_sites(struct recorder *recorder, const char *group,
                         const struct channel *channel, unsigned first, unsigned end,
                         GError **error)
{
    g_autofree char *type = !channel->is_return ? g_strdup("p")
                            : channel->kind == PROBE_USER
                                ? g_strdup("r")
                                : g_strdup_printf("r%d", CONCURRENT_KERNEL_RETURNS);
    for (unsigned i = first; i < end; i++) {
        g_autofree char *line = g_strdup_printf("%s:%s/%s %s", type, group, channel->name,
                                                (char *)channel->definitions->pdata[i]);
        if (workload_is_interrupted())
            return FAIL(error, ERROR_FAILED, "Interrupted before the recording began.");
        if (!probe_define(recorder->tracefs, channel->kind, line, error))
            return false;
    }
    return true;
}

/* The kernel finds a site's event by walking all sites in order, so each event's first goes first.
 */
static bool define_channels(struct recorder *recorder, struct undo *undo, GError **error)
{
    const char *group = undo_run_name(undo);
    unsigned number = 0;

    FOR_EACH_POINTER (struct channel, channel, recorder->channels) {
        if (!channel->definitions)
            continue;
        /* kprobe_profile lists events without their groups. */
        channel->name = g_strdup_printf("%s_%u", group, number++);
        if (!probe_note_event(undo, channel->kind, group, channel->name, error) ||
            !define_sites(recorder, group, channel, 0, 1, error) ||
            !(channel->format = event_format_read(recorder->tracefs, group, channel->name, error)))
            return false;
    }
    FOR_EACH_POINTER (struct channel, channel, recorder->channels) {
        if (channel->definitions &&
            !define_sites(recorder, group, channel, 1, channel->definitions->len, error))
            return false;
    }
    return true;
}

static uint64_t misses_of(const struct recorder *recorder, const struct channel *channel)
{
    bool is_kprobe = channel->only ? channel->only->is_kprobe : channel->kind == PROBE_KERNEL;
    return is_kprobe ? probe_misses(recorder->tracefs, channel->name) : 0;
}

/* The kernel compares with the first namespace's ids; elsewhere cprobe's own events are dropped
 * later. */
static void leave_out_own_events(struct channel *channel)
{
    g_autofree char *namespace = g_file_read_link("/proc/self/ns/pid", NULL);
    g_autofree char *filter = g_steal_pointer(&channel->filter);
    if (namespace && strcmp(namespace, "pid:[4026531836]") != 0)
        channel->filter = g_steal_pointer(&filter);
    else if (filter)
        channel->filter = g_strdup_printf("(%s) && common_pid != %d", filter, getpid());
    else
        channel->filter = g_strdup_printf("common_pid != %d", getpid());
}

static GPtrArray *prepare_events(struct recorder *recorder, struct undo *undo, bool is_system_wide,
                                 GError **error)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autofree const char **places =
        (const char **)g_hash_table_get_keys_as_array(recorder->return_places, NULL);

    for (const char **place = places; recorder->has_stacks && *place; place++) {
        if (!recorder_watch_return_address(recorder, *place, error))
            return NULL;
    }
    if (!define_channels(recorder, undo, error))
        return NULL;
    FOR_EACH_POINTER (struct channel, channel, recorder->channels) {
        if (is_system_wide && !channel->sampled.is_everywhere)
            leave_out_own_events(channel);
        channel->earlier_misses = channel->definitions ? 0 : misses_of(recorder, channel);
        channel->sampled.id = channel->format->id;
        channel->sampled.filter = channel->filter;
        g_ptr_array_add(events, &channel->sampled);
    }
    return g_steal_pointer(&events);
}

static uint64_t frame_in(const GArray *data)
{
    return g_array_index(data, struct datum, data->len - 1).number;
}

/* Returns the call in this very frame that the binding saved, or NULL. */
static struct pending_call *find_call(GArray *calls, uint64_t frame, const void *binding)
{
    for (unsigned i = calls->len; i-- > 0;) {
        struct pending_call *call = &g_array_index(calls, struct pending_call, i);
        if (call->frame == frame && call->binding == binding)
            return call;
        if (call->frame > frame && calls->len - i > 64)
            break;
    }
    return NULL;
}

static void forget_call(GArray *calls, const struct pending_call *call)
{
    if (call)
        g_array_remove_index(calls, call - (struct pending_call *)(void *)calls->data);
}

/* The kernel keeps only so many return probes pending in a thread, and tells nobody of the rest. */
static bool is_too_deep_to_return(const GArray *calls, uint64_t frame)
{
    unsigned outer = 0;
    for (unsigned i = calls->len;
         i-- > 0 && calls->len >= MOST_USER_RETURNS && outer < MOST_USER_RETURNS;) {
        uint64_t next = g_array_index(calls, struct pending_call, i).frame;
        outer += next > frame;
        frame = MAX(frame, next);
    }
    return outer == MOST_USER_RETURNS;
}

/*
 * Nothing is pruned by address here: a task's interrupts and signal handlers have stacks of their
 * own. What a longjmp leaves behind is replaced when its frame is used again, or pushed out.
 */
static void save_parameters(struct run *run, struct task *task, const struct binding *binding,
                            const struct sample *sample)
{
    const struct channel *channel = sample->event->owner;
    if (sample->event->is_user && is_too_deep_to_return(task->parameters, frame_in(run->data))) {
        run->result->missed += !run->recorder->has_stacks;
        return;
    }
    struct pending_call call = {frame_in(run->data), binding,
                                .record = g_bytes_new(sample->record.data, sample->record.size),
                                .format = channel->format};
    forget_call(task->parameters, find_call(task->parameters, call.frame, binding));
    if (task->parameters->len == MOST_PENDING_CALLS)
        g_array_remove_index(task->parameters, 0);
    g_array_append_val(task->parameters, call);
}

static void save_return_address(struct run *run, struct task *task)
{
    struct pending_call call = {frame_in(run->data) + arch_of_host()->entry_frame_offset,
                                .return_address = g_array_index(run->data, struct datum, 0).number};
    /* After a tail call the address has been replaced already, and was saved then. */
    if (!task_mapping_at(task, call.return_address))
        return;
    pending_calls_prune(task->return_addresses, call.frame + 1);
    if (is_too_deep_to_return(task->return_addresses, call.frame))
        run->result->missed++;
    else
        g_array_append_val(task->return_addresses, call);
}

static void join_parameters(struct run *run, const struct binding *binding,
                            const struct pending_call *call)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(call->record, &size);
    unsigned next = 0;

    decode_fields(binding->entry, call->format, (struct raw_record){bytes, size}, run->slide,
                  run->entry_data, run->spare);
    for (unsigned i = 0; i < binding->fields->len; i++) {
        if (g_array_index(binding->fields, struct bound_field, i).field.is_from_entry)
            g_array_index(run->data, struct datum, i) =
                g_array_index(run->entry_data, struct datum, next++);
    }
}

static void deliver(struct run *run, struct task *task, const struct binding *binding,
                    const struct sample *sample)
{
    const struct pending_call *call =
        binding->entry ? find_call(task->parameters, frame_in(run->data), binding->entry) : NULL;
    bool has_stack = binding->subscription.stack_mode > STACK_NONE;
    if (binding->needs_entry && !call)
        return;
    if (call)
        join_parameters(run, binding, call);
    if (has_stack)
        stack_read(&run->stacks, sample, binding, task);
    struct event event = {
        .origin = {sample->time, sample->pid, sample->tid, sample->cpu, task->comm},
        .name = binding->name,
        .fields = (const void *)run->data->data,
        .field_count = run->data->len - binding->has_frame,
        .stack = has_stack ? run->stacks.frames : NULL,
        .space = sample->event->is_user ? task->space : 0,
        .tag = binding->subscription.tag,
    };
    run->is_over = !run->sink->event(run->sink->state, &event);
    forget_call(task->parameters, call);
}

static void take_sample(void *state, const struct sample *sample)
{
    struct run *run = state;
    const struct channel *channel = sample->event->owner;
    const struct binding *binding = channel->only;
    bool is_own =
        sample->pid == run->own_pid || (sample->pid && sample->pid == run->unexecuted_child);

    if (run->is_over || (is_own && !sample->event->is_everywhere))
        return;
    if (binding && binding->outlives_task && run->is_following &&
        !tasks_has(run->tasks, sample->tid))
        return;
    if (!binding) {
        uint64_t number = record_number(
            sample->record, g_array_index(channel->format->fields, struct format_field, 0).offset,
            sizeof(uint32_t));
        if (number >= run->recorder->bindings->len)
            return;
        binding = run->recorder->bindings->pdata[number];
    }
    struct task *task =
        tasks_get(run->tasks, sample->pid,
                  origin_thread(&(struct origin){.tid = sample->tid, .cpu = sample->cpu}));
    decode_fields(binding, channel->format, sample->record, run->slide, run->data, run->spare);
    if (binding->role == ROLE_PARAMETERS)
        save_parameters(run, task, binding, sample);
    else if (binding->role == ROLE_RETURN_ADDRESS)
        save_return_address(run, task);
    else
        deliver(run, task, binding, sample);
    if (run->spare->len)
        g_ptr_array_set_size(run->spare, 0);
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

static void take_loss(void *state, uint64_t count)
{
    struct run *run = state;
    if (run->is_over)
        return;
    run->result->lost += count;
    run->sink->lost(run->sink->state, count);
}

static bool record(struct run *run, struct workload *workload, struct undo *undo, GError **error)
{
    struct recorder *recorder = run->recorder;
    const struct recorder_sink *sink = run->sink;
    struct sample_sink samples = {take_sample, take_note, take_loss, run};
    struct sampler_options options = {workload->watched,
                                      workload->child && workload->watched == workload->child,
                                      workload->options.buffer_bytes, stack_sample_registers()};

    g_autoptr(GPtrArray) events = prepare_events(recorder, undo, !workload->watched, error);
    g_autoptr(Sampler) sampler = events ? sampler_open(&options, events, error) : NULL;
    if (!sampler)
        return false;
    g_autoptr(Tasks) tasks = tasks_new(workload->watched, recorder->has_stacks);
    run->tasks = tasks;
    run->is_following = workload->watched;
    if (workload->changes_identity && options.from_exec)
        g_ptr_array_add(recorder->warnings,
                        g_strdup_printf("Warning: %s is setuid or setgid, and the kernel records "
                                        "nothing in such a command. Add -a.",
                                        *workload->options.command));
    if (sink->started)
        sink->started(sink->state);
    if (!workload_release(workload, error))
        return false;
    while (!run->is_over && workload_continues(workload, sampler_descriptor(sampler))) {
        sampler_drain(sampler, &samples);
        run->is_over |= !sink->pause(sink->state);
    }

    /* The probes go first, as the rest of the output may wait long for its reader. */
    sampler_stop(sampler);
    FOR_EACH_POINTER (struct channel, channel, recorder->channels)
        run->result->missed += misses_of(recorder, channel) - channel->earlier_misses;
    bool is_clean = undo_revert(undo, error);
    run->result->status = workload_finish(workload);
    sampler_drain(sampler, &samples);
    run->result->cut_stacks = run->stacks.cut_stacks;
    return is_clean;
}

/* Reading the kernel's symbols takes long enough to overflow a buffer, so it is done beforehand. */
static void warm_up(struct run *run)
{
    bool has_kernel_stacks = false;
    FOR_EACH_POINTER (struct channel, channel, run->recorder->channels)
        has_kernel_stacks |=
            channel->kind == PROBE_KERNEL && channel->sampled.stack_mode > STACK_NONE;
    if (has_kernel_stacks || run->recorder->needs_slide)
        run->slide = symbolizer_kernel_slide(run->stacks.symbolizer);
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
    g_autoptr(GPtrArray) spare = g_ptr_array_new_with_free_func(g_free);
    struct run run = {
        recorder,   sink,  result, NULL,     {recorder->symbolizer, frames},         data,
        entry_data, spare, 0,      getpid(), workload->watched ? 0 : workload->child};

    *result = (struct recording_result){0};
    warm_up(&run);
    return record(&run, workload, undo, error);
}

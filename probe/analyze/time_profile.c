#include "analyze/time_profile.h"

#include "analyze/counts.h"
#include "whole_calls.h"

/* A call's group may depend on its end, so its stretches are summed apart until then. */
struct call_times {
    struct table *rows;
    uint64_t states[STATE_COUNT];
    uint64_t end; /* of its latest wait or sample */
};

struct time_profile {
    struct whole_calls *calls;
    GPtrArray *keys; /* struct recorded_expression */
    struct time_group total;
    struct table *groups;
    GArray *open_calls; /* struct event: copies */
    GByteArray *key;    /* a buffer */
    size_t row_count;   /* in all the groups and open calls */
    bool was_full;
};

static void clear_time_row(void *data)
{
    struct time_row *row = data;

    stack_unref(row->stack);
    stack_unref(row->cause.stack);
}

static struct table *new_rows(void)
{
    return table_new(sizeof(struct time_row), clear_time_row);
}

static void clear_group(void *data)
{
    struct time_group *group = data;

    g_clear_pointer(&group->keys, g_rc_box_release);
    g_clear_pointer(&group->rows, table_free);
    distribution_clear(&group->durations);
}

static void append_key_word(GByteArray *key, uint64_t word)
{
    g_byte_array_append(key, (const uint8_t *)&word, sizeof(word));
}

static void append_key_text(GByteArray *key, const char *text)
{
    g_byte_array_append(key, (const uint8_t *)(text ?: ""), strlen(text ?: "") + 1);
}

/* Stacks are alike if they have the same source lines, whatever their addresses. */
static void append_key_stack(GByteArray *key, const struct stack *stack)
{
    append_key_word(key, stack ? stack->frames->len : 0);
    for (unsigned i = 0; stack && i < stack->frames->len; i++) {
        const struct frame *frame = &g_array_index(stack->frames, struct frame, i);

        append_key_text(key, frame->code->function ?: frame->object);
        append_key_text(key, frame->code->file);
        append_key_word(key, frame->code->line);
    }
}

static struct bytes key_of_row(GByteArray *key, const struct time_row *row)
{
    append_key_word(g_byte_array_set_size(key, 0), row->state);
    append_key_stack(key, row->stack);
    if (row->has_cause) {
        append_key_word(key, row->cause.kind);
        append_key_word(key, row->cause.task.pid);
        append_key_word(key, row->cause.task.goroutine != 0);
        append_key_text(key, row->cause.task.comm);
        append_key_stack(key, row->cause.stack);
    }
    return bytes_at(key->data, key->len);
}

static void add_row(struct time_profile *profile, struct table *rows, const struct time_row *more)
{
    struct time_row *row = table_row(rows, key_of_row(profile->key, more));

    if (!row->row.count && profile->row_count >= MOST_COUNTED_KEYS) {
        profile->was_full = true;
        return table_remove(rows, &row->row);
    }
    if (!row->row.count) {
        profile->row_count++;
        row->state = more->state;
        row->stack = stack_ref(more->stack);
        row->has_cause = more->has_cause;
        row->cause = more->cause;
        stack_ref(row->cause.stack);
    }
    row->has_several_tasks |=
        more->has_several_tasks ||
        (cause_has_task(&row->cause) && more->has_cause &&
         origin_thread_key(&row->cause.task) != origin_thread_key(&more->cause.task));
    row->row.count += more->row.count;
    row->row.sum += more->row.sum;
}

static void begin_timed_call(void *state, struct whole_call *call)
{
    call->entry = g_new0(struct call_times, 1);
}

static void add_stretch(struct time_profile *profile, const struct event *stretch)
{
    const struct whole_call *call = whole_calls_innermost(profile->calls, stretch);
    struct call_times *times = call ? call->entry : NULL;
    struct time_row row = {.row = {.count = 1, .sum = stretch->duration},
                           .state = stretch->state,
                           .stack = stretch->stack && stretch->stack->frames->len ? stretch->stack
                                                                                  : NULL,
                           .has_cause = stretch->cause,
                           .cause = stretch->cause ? *stretch->cause : (struct wait_cause){0}};
    uint64_t measured = stretch->state == STATE_RUNNING ? 0 : stretch->duration;

    if (!times)
        return;
    times->states[stretch->state] += measured;
    times->end = MAX(times->end, stretch->origin.time + measured);
    if (time_row_is_unattributed(&row))
        return;
    times->rows = times->rows ?: new_rows();
    add_row(profile, times->rows, &row);
}

/* Returns NULL if the table is full. */
static struct time_group *group_of(struct time_profile *profile, const struct whole_call *call,
                                   const struct event *end)
{
    struct event hit = whole_call_as_hit(profile->calls, call, end);
    g_autofree struct datum *keys = g_new(struct datum, profile->keys->len);

    for (unsigned i = 0; i < profile->keys->len; i++)
        recorded_expression_evaluate(profile->keys->pdata[i], &hit, &keys[i]);
    counts_append_keys(g_byte_array_set_size(profile->key, 0), keys, profile->keys->len);

    struct time_group *group =
        table_row(profile->groups, bytes_at(profile->key->data, profile->key->len));
    if (!group->rows && table_size(profile->groups) > MOST_COUNTED_KEYS) {
        table_remove(profile->groups, &group->row);
        profile->was_full = true;
        return NULL;
    }
    if (!group->rows) {
        group->rows = new_rows();
        group->keys = counts_copy_keys(keys, profile->keys->len);
    }
    return group;
}

/* If a saved recording ends before a call does, only the call's stretches say how far it got. */
static struct event measured_end(const struct whole_call *call, struct event end)
{
    const struct call_times *times = call->entry;

    if (!end.is_timed) {
        end.duration = times->end - MIN(call->held.event.origin.time, times->end);
        end.blocked = times->states[STATE_BLOCKED];
        end.runnable = times->states[STATE_RUNNABLE];
        end.is_timed = end.spans_gap = true;
    }
    end.blocked = MIN(end.blocked, end.duration);
    end.runnable = MIN(end.runnable, end.duration - end.blocked);
    return end;
}

static void count_call(struct time_group *group, const struct event *end)
{
    group->row.count++;
    group->row.sum += end->duration;
    distribution_add_one(&group->durations, end->duration);
    group->states[STATE_BLOCKED] += end->blocked;
    group->states[STATE_RUNNABLE] += end->runnable;
    group->states[STATE_RUNNING] += end->duration - end->blocked - end->runnable;
    group->open += event_is_open_call(end) && !end->site->is_whole_task;
    group->cut += end->spans_gap || end->ending == ENDING_TAIL_CALL;
}

static void move_rows(struct time_profile *profile, struct table *from,
                      const struct time_group *group)
{
    g_autoptr(GPtrArray) rows = table_rows(from, NULL);

    profile->row_count -= rows->len;
    for (unsigned i = 0; group && i < rows->len; i++)
        add_row(profile, group->rows, rows->pdata[i]);
    table_free(from);
}

static void end_timed_call(void *state, struct whole_call *call, const struct event *last)
{
    struct time_profile *profile = state;
    g_autofree struct call_times *times = call->entry;
    struct event end = measured_end(call, *last);
    struct time_group *group = profile->keys->len ? group_of(profile, call, &end) : &profile->total;

    count_call(&profile->total, &end);
    /* A thread that has been renamed is not a further thread. */
    profile->total.row.count -= end.site->is_resumed && profile->total.row.count > 1;
    if (group && group != &profile->total)
        count_call(group, &end);
    if (times->rows)
        move_rows(profile, times->rows, group);
    if (event_is_open_call(&end) && !end.site->is_whole_task) {
        struct event copy = event_copy(&call->held.event);

        copy.duration = end.duration;
        g_array_append_val(profile->open_calls, copy);
    }
}

static void clear_open_call(void *copy)
{
    event_clear(copy);
}

/* A stream that is abandoned has no end, at which its calls would have been released. */
static void clear_profile(void *data)
{
    struct time_profile *profile = data;

    whole_calls_abandon(profile->calls);
    clear_group(&profile->total);
}

struct time_profile *time_profile_new(struct arena *arena, const GPtrArray *keys)
{
    struct time_profile *profile = arena_allocate(arena, sizeof(*profile));
    struct whole_call_observer observer = {
        .began = begin_timed_call, .ended = end_timed_call, .state = profile};

    *profile = (struct time_profile){
        .calls = whole_calls_new(arena, observer),
        .keys = arena_pointer_array(arena),
        .total = {.rows = new_rows()},
        .groups = ADOPT(arena, table_new(sizeof(struct time_group), clear_group), table_free),
        .open_calls = arena_array(arena, sizeof(struct event)),
        .key = ADOPT(arena, g_byte_array_new(), g_byte_array_unref)};
    g_array_set_clear_func(profile->open_calls, clear_open_call);
    FOR_EACH_POINTER (const struct argument, key, keys)
        g_ptr_array_add(profile->keys, recorded_argument_new(arena, key));
    return arena_adopt(arena, profile, clear_profile);
}

static int compare_ages(const void *a, const void *b)
{
    return COMPARE(((const struct event *)b)->duration, ((const struct event *)a)->duration);
}

void time_profile_take(struct time_profile *profile, const struct event *event)
{
    if (event->kind == EVENT_STRETCH)
        add_stretch(profile, event);
    whole_calls_take(profile->calls, event);
    if (event->kind == EVENT_END)
        g_array_sort(profile->open_calls, compare_ages);
}

const struct time_group *time_profile_total(const struct time_profile *profile)
{
    return &profile->total;
}

static struct row_figures figures_of_group(const void *data)
{
    const struct time_group *group = data;
    return (struct row_figures){
        .count = group->row.count, .sum = group->row.sum, .amounts = &group->durations};
}

GPtrArray *time_profile_groups(const struct time_profile *profile, enum row_sort sort)
{
    GPtrArray *groups = table_rows(profile->groups, rows_by_size);

    rows_sort(groups, sort, figures_of_group);
    return groups;
}

/* Each row gets its share of the total so far, less the earlier rows', so no rounding is lost. */
static void fit_rows_to_state(GArray *rows, enum task_state state, uint64_t time)
{
    uint64_t attributed = 0, so_far = 0, given = 0;

    FOR_EACH (struct time_row, row, rows)
        attributed += row->state == state ? row->row.sum : 0;
    if (attributed < time) {
        struct time_row rest = {.row = {.sum = time - attributed}, .state = state};
        g_array_append_val(rows, rest);
    }
    FOR_EACH (struct time_row, row, rows) {
        if (row->state != state || attributed <= time)
            continue;
        so_far += row->row.sum;
        row->row.sum = (uint64_t)((unsigned __int128)so_far * time / attributed) - given;
        given += row->row.sum;
    }
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct row *)b)->sum, ((const struct row *)a)->sum);
}

GArray *time_group_rows(const struct time_group *group)
{
    g_autoptr(GPtrArray) kept = table_rows(group->rows, rows_by_size);
    GArray *rows = ARRAY_OF(struct time_row);

    FOR_EACH_POINTER (const struct time_row, row, kept)
        g_array_append_vals(rows, row, 1);
    for (unsigned state = 0; state != STATE_COUNT; state++)
        fit_rows_to_state(rows, state, group->states[state]);
    g_array_sort(rows, compare_times);
    return rows;
}

const GArray *time_profile_open_calls(const struct time_profile *profile)
{
    return profile->open_calls;
}

bool time_profile_was_full(const struct time_profile *profile)
{
    return profile->was_full;
}

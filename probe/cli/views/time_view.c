/* Prints where the calls of `slow` spent their time. */
#include "profile.h"
#include "time_text.h"

enum { MOST_OPEN_CALLS_IN_TEXT = 10 };

struct time_view {
    const struct view_context *context;
    struct time_profile *profile;
    /* It is "call". Without a function it is "thread" or "goroutine", or for both "task". */
    const char *subject;
};

static void name_keys(const struct time_view *view, const struct time_group *group)
{
    const GPtrArray *keys = view->context->options->keys;

    for (unsigned i = 0; group->keys && i < keys->len; i++)
        group->keys[i].name = ((const struct argument *)keys->pdata[i])->text;
}

static json_object *json_of_group(const struct time_view *view, const struct time_group *group,
                                  const char *event)
{
    json_object *object = json_object_new_object();

    json_put(object, "event", json_text(event));
    if (group->keys)
        json_put_fields(object, "key", group->keys, view->context->options->keys->len);
    return object;
}

static void print_json_total(const struct time_view *view, const struct time_group *group)
{
    json_object *object = json_of_group(view, group, "total");

    json_put(object, "calls", json_object_new_uint64(group->row.count));
    json_put(object, "duration", json_object_new_uint64(group->row.sum));
    for (unsigned state = 0; state != STATE_COUNT; state++)
        json_put(object, task_state_name(state), json_object_new_uint64(group->states[state]));
    json_put(object, "max", group->row.count ? json_amount(group->durations.all.most) : NULL);
    json_put(object, "open", json_object_new_uint64(group->open));
    json_put(object, "cut", json_object_new_uint64(group->cut));
    json_mark_incomplete(object, view->context, NULL);
    print_json(object);
}

static json_object *json_cause_of_row(const struct time_row *row)
{
    json_object *cause = json_wait_cause(&row->cause);

    if (row->has_several_tasks) {
        json_object_object_del(cause, "tid");
        json_object_object_del(cause, "goroutine");
    }
    return cause;
}

static void print_json_rows(const struct time_view *view, const struct time_group *group)
{
    g_autoptr(GArray) rows = time_group_rows(group);

    for (unsigned i = 0; i < MIN(rows->len, view->context->options->top ?: UINT_MAX); i++) {
        const struct time_row *row = &g_array_index(rows, struct time_row, i);
        json_object *object = json_of_group(view, group, "time");
        bool has_waker = row->has_cause && row->state == STATE_BLOCKED;

        json_put(object, "state", json_text(task_state_name(row->state)));
        json_put(object, "duration", json_object_new_uint64(row->row.sum));
        json_put(object, "count", json_object_new_uint64(row->row.count));
        json_put(object, "stack", row->stack ? json_stack(row->stack) : json_object_new_array());
        json_put(object, "waker", has_waker ? json_cause_of_row(row) : NULL);
        if (row->has_cause && !has_waker)
            json_put(object, "behind", json_cause_of_row(row));
        if (!row->stack)
            json_put(object, "unattributed", json_object_new_boolean(true));
        print_json(object);
    }
}

static void print_text_total(const struct time_view *view, const struct time_group *group)
{
    GString *line = view->context->line;

    if (group->keys) {
        append_fields(g_string_append_c(line, '\n'), group->keys, view->context->options->keys->len,
                      " ");
        g_string_append(line, ": ");
    }
    g_string_append_printf(line, "%" PRIu64 " %s%s", group->row.count, view->subject,
                           plural(group->row.count));
    if (group->open)
        g_string_append_printf(line, " (%" PRIu64 " still open)", group->open);
    if (group->cut)
        g_string_append_printf(line, " (%" PRIu64 " cut short)", group->cut);
    append_rounded_time(g_string_append(line, ", "), group->row.sum);
    for (unsigned state = 0; state != STATE_COUNT; state++) {
        g_string_append_printf(line, "%s %s ", state ? "," : ":", task_state_name(state));
        append_rounded_time(line, group->states[state]);
    }
    print_built(
        g_string_append(line, is_incomplete(view->context, NULL) ? " (incomplete)\n" : "\n"));
}

/* The fields that were recorded for --by come after the parameters. */
static unsigned count_parameters(const struct event *call)
{
    unsigned count = 0;

    while (count < call->field_count &&
           !g_str_has_prefix(call->fields[count].name, KEY_FIELD_PREFIX))
        count++;
    return count;
}

static void print_json_open_call(const struct event *call)
{
    json_object *object = json_event_head(&call->origin, OPEN_SPAN_EVENT_NAME);

    json_put(object, "function", json_text(call->site->function));
    json_put_fields(object, "fields", call->fields, count_parameters(call));
    json_put(object, "duration", json_object_new_uint64(call->duration));
    print_json(object);
}

static void print_text_open_call(GString *line, const struct event *call)
{
    const struct origin *origin = &call->origin;

    append_rounded_time(g_string_append(line, "Still open after "), call->duration);
    if (origin->has_goroutine_number)
        g_string_append_printf(line, " in goroutine %" PRIu64 " of ", origin->goroutine);
    else
        g_string_append(line, " in ");
    append_safe(line, origin->comm);
    g_string_append_printf(line, " %d: ", origin->goroutine ? origin->pid : origin->tid);
    append_coloured(line, COLOUR_NAME, call->site->function);
    append_fields(g_string_append_c(line, '('), call->fields, count_parameters(call), ", ");
    print_built(g_string_append(line, ")\n"));
}

static void print_open_calls(const struct time_view *view)
{
    const GArray *calls = time_profile_open_calls(view->profile);
    bool is_json = view->context->options->format == FORMAT_JSON;
    unsigned shown = is_json ? calls->len : MIN(calls->len, MOST_OPEN_CALLS_IN_TEXT);

    if (shown && !is_json)
        print_line("%s", "");
    for (unsigned i = 0; i < shown; i++) {
        if (is_json)
            print_json_open_call(&g_array_index(calls, struct event, i));
        else
            print_text_open_call(view->context->line, &g_array_index(calls, struct event, i));
    }
    if (shown < calls->len)
        print_line("... and %u more", calls->len - shown);
}

static void print_report(const struct time_view *view)
{
    const struct view_context *context = view->context;
    bool is_json = context->options->format == FORMAT_JSON;
    g_autoptr(GPtrArray) groups = time_profile_groups(view->profile, context->options->sort);

    g_ptr_array_insert(groups, 0, (void *)time_profile_total(view->profile));
    FOR_EACH_POINTER (const struct time_group, group, groups) {
        bool has_rows = group->keys || !context->options->keys->len;

        name_keys(view, group);
        (is_json ? print_json_total : print_text_total)(view, group);
        if (has_rows && is_json)
            print_json_rows(view, group);
        else if (has_rows)
            print_time_rows(context, group);
    }
    print_open_calls(view);
    print_loss(context->options->format, "overflow", context->lost);
    if (is_json)
        print_json_loss("missed", context->outcome->missed);
}

/* A profile has no place for the causes, and its tools add up the samples with equal stacks. */
static void print_profile(const struct time_view *view)
{
    static const struct code_frame nowhere = {.function = "[unattributed]"};
    g_autoptr(GArray) unattributed =
        g_array_append_val(ARRAY_OF(struct frame), (struct frame){.code = &nowhere});
    g_autoptr(GArray) rows = time_group_rows(time_profile_total(view->profile));
    struct profile *profile = profile_new(
        view->context, (struct profile_units){
                           .counted = "stretches", .summed = "wall", .sum_unit = "nanoseconds"});

    FOR_EACH (const struct time_row, row, rows)
        profile_add(profile, &(struct profile_sample){.root = task_state_name(row->state),
                                                      .frames = row->stack ? row->stack->frames
                                                                           : unattributed,
                                                      .count = row->row.count,
                                                      .sum = row->row.sum});
    profile_finish(profile);
}

static void print_all(const struct time_view *view)
{
    const struct time_group *total = time_profile_total(view->profile);

    if (is_profile_format(view->context->options->format))
        print_profile(view);
    else
        print_report(view);
    output_flush();
    if (total->cut)
        say("Warning: the end of %" PRIu64
            " %s%s was not seen, so only the time up to then counts.",
            total->cut, view->subject, plural(total->cut));
    if (time_profile_was_full(view->profile))
        say("Warning: there were too many different stacks or keys, so some time is unattributed "
            "or only in the total. Use --where, or a smaller --max-stack.");
}

static bool take_event(void *state, const struct event *event)
{
    struct time_view *view = state;

    if (event->kind == EVENT_CALL && event->site->is_whole_task)
        view->subject = !view->subject || strcmp(view->subject, event->site->name) == 0
                            ? event->site->name
                            : "task";
    if (event->kind == EVENT_END && !view->subject)
        view->subject = is_of_whole_tasks(view->context->stream) ? "task" : "call";
    time_profile_take(view->profile, event);
    if (event->kind == EVENT_END)
        print_all(view);
    return true;
}

struct event_sink *time_view_new(const struct view_context *context)
{
    struct time_view view = {.context = context,
                             .profile = time_profile_new(context->arena, context->options->keys)};

    return sink_new(context->arena, take_event, arena_copy(context->arena, &view, sizeof(view)));
}

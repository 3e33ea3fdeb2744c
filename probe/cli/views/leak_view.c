/* Prints the objects that were never freed, by their stacks. */
#include "leak_text.h"

#include "analyze/leaks.h"
#include "analyze/references.h"
#include "durations.h"

struct leak_view {
    const struct view_context *context;
    struct leaks *leaks;
    struct leak_report report;
};

static void append_size(GString *text, const struct leak_report *report, const struct row *size)
{
    if (report->has_sizes)
        g_string_append_printf(text, "%" PRIu64 " bytes in ", size->sum);
    g_string_append_printf(text, "%" PRIu64 " object%s", size->count, plural(size->count));
}

static bool is_unsure(const struct leak_view *view)
{
    const struct view_context *context = view->context;

    return view->report.doubts || view->report.replaced->len || is_partial(context) ||
           (context->outcome && context->outcome->lacks_allocator);
}

static void print_text_group(const struct leak_view *view, const struct leak_group *group)
{
    const struct growth *growth = &group->size.growth;
    GString *text = view->context->line;

    append_size(text, &view->report, &group->size.row);
    if (view->report.has_sizes)
        append_growth(view->context, growth, growth->sum_change, "byte");
    else
        append_growth(view->context, growth, growth->count_change, "object");
    append_stack(g_string_append(text, " allocated at:\n"), group->stack);
    print_built(g_string_append_c(text, '\n'));
}

static void print_text(const struct leak_view *view, const struct event *end)
{
    const struct leak_report *report = &view->report;
    GString *text = view->context->line;
    struct row total = {0};

    if (view->context->options->period)
        print_clock(end->local_time);
    for (unsigned i = 0; i < shown_count(view->context, report->groups); i++)
        print_text_group(view, report->groups->pdata[i]);
    print_omitted_groups(view->context, report->groups);
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced) {
        g_string_printf(text, "%" PRIu64 " object%s allocated again while live, after:\n",
                        group->replaced, plural(group->replaced));
        append_stack(text, group->stack);
        print_built(g_string_append_c(text, '\n'));
    }
    FOR_EACH_POINTER (const struct leak_group, group, report->groups) {
        total.sum += group->size.row.sum;
        total.count += group->size.row.count;
    }
    append_size(text, report, &total);
    g_string_append_printf(text, " %s freed, from %u stack%s.\n",
                           end->kind == EVENT_END ? "never" : "not yet", report->groups->len,
                           plural(report->groups->len));
    print_built(text);
    if (is_incomplete(view->context, NULL))
        print_line("This report is incomplete: it ends where the probes came off, and lists "
                   "objects that were freed later.");
}

static void print_json_group(const struct leak_view *view, const struct leak_group *group,
                             const struct event *end)
{
    const struct growth *growth = &group->size.growth;
    bool has_sizes = view->report.has_sizes;
    json_object *object = json_object_new_object();

    json_put_growth(object, view->context, end, growth);
    json_put(object, "count", json_object_new_uint64(group->size.row.count));
    json_put(object, "bytes", has_sizes ? json_object_new_uint64(group->size.row.sum) : NULL);
    if (view->context->options->period) {
        json_put(object, "count_change", json_amount(growth->count_change));
        json_put(object, "bytes_change", has_sizes ? json_amount(growth->sum_change) : NULL);
    }
    json_put(object, "stack", json_stack(group->stack));
    json_put(object, "unsure", json_object_new_boolean(is_unsure(view)));
    json_mark_incomplete(object, view->context, NULL);
    print_json(object);
}

static void print_json_groups(const struct leak_view *view, const struct event *end)
{
    const struct leak_report *report = &view->report;

    for (unsigned i = 0; i < shown_count(view->context, report->groups); i++)
        print_json_group(view, report->groups->pdata[i], end);
    if (end->kind != EVENT_END)
        return;
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("replaced"));
        json_put(object, "count", json_object_new_uint64(group->replaced));
        json_put(object, "stack", json_stack(group->stack));
        print_json(object);
    }
    print_json_loss("overflow", end->outcome->lost);
    print_json_loss("missed", end->outcome->missed);
}

static void print_profile(const struct leak_view *view)
{
    struct profile *profile =
        profile_new(view->context,
                    (struct profile_units){.counted = "inuse_objects",
                                           .summed = view->report.has_sizes ? "inuse_space" : NULL,
                                           .sum_unit = "bytes"});

    FOR_EACH_POINTER (const struct leak_group, group, view->report.groups)
        profile_add(profile, &(struct profile_sample){.frames = group->stack->frames,
                                                      .count = group->size.row.count,
                                                      .sum = group->size.row.sum});
    if (is_unsure(view))
        profile_add_comment(
            profile, "This report is unsure: it may list freed objects and lack leaked ones.");
    profile_finish(profile);
}

static void print_remarks(const struct view_context *context, const struct leak_report *report)
{
    uint64_t replaced = 0;
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced)
        replaced += group->replaced;

    print_young_objects(context, report->too_young);
    if (report->doubts)
        print_doubt(context,
                    "%" PRIu64 " events were lost, missed or unreadable, so it may list freed "
                    "objects and lack leaked ones.",
                    report->doubts);
    if (replaced)
        print_doubt(context,
                    "%" PRIu64 " object%s allocated again while live, and left out of the total. "
                    "Either a free was not seen, or the key has several references and may leak.",
                    replaced, replaced == 1 ? " was" : "s were");
    if (context->outcome && report->has_kernel_objects && report->groups->len)
        say("Note: a kernel object is listed too if its free was still to come, as after RCU.");
    say_ended_by_exec(context, report->ended_by_exec);
    if (context->outcome && context->outcome->lacks_allocator)
        print_doubt(context, "it lacks the objects of an allocator that was not followed.");
    print_partial_doubts(context);
}

static bool take_event(void *state, const struct event *event)
{
    struct leak_view *view = state;
    enum format format = view->context->options->format;

    leaks_take(view->leaks, event);
    if (!is_report_due(view->context, event))
        return true;
    struct leak_request request = leak_request_at(view->context, event);

    view->report = leaks_report(view->leaks, &request);
    view->report.doubts += missing_events(view->context);
    if (format == FORMAT_TEXT)
        print_text(view, event);
    else if (format == FORMAT_JSON)
        print_json_groups(view, event);
    else
        print_profile(view);
    print_remarks(view->context, &view->report);
    return true;
}

struct event_sink *leak_view_new(const struct view_context *context)
{
    if (stream_has_references(context->stream))
        return reference_view_new(context);
    struct leak_view view = {.context = context, .leaks = leaks_new(context->stream)};
    return sink_new(context->arena, take_event, arena_copy(context->arena, &view, sizeof(view)));
}

/* Prints the objects that were never freed, by their stacks. */
#include "profile.h"

#include "analyze/leaks.h"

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

static void print_text(const struct leak_view *view)
{
    const struct leak_report *report = &view->report;
    GString *text = view->context->line;
    struct row total = {0};

    FOR_EACH_POINTER (const struct leak_group, group, report->groups) {
        append_size(text, report, &group->row);
        append_stack(g_string_append(text, " allocated at:\n"), group->stack);
        print_built(g_string_append_c(text, '\n'));
        total.sum += group->row.sum;
        total.count += group->row.count;
    }
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced) {
        g_string_printf(text, "%" PRIu64 " object%s allocated again while live, after:\n",
                        group->replaced, plural(group->replaced));
        append_stack(text, group->stack);
        print_built(g_string_append_c(text, '\n'));
    }
    append_size(text, report, &total);
    g_string_append_printf(text, " never freed, from %u stack%s.\n", report->groups->len,
                           plural(report->groups->len));
    print_built(text);
    if (is_incomplete(view->context, NULL))
        print_line("This report is incomplete: it ends where the probes came off, and lists "
                   "objects that were freed later.");
}

static void print_json_groups(const struct leak_view *view, const struct recording_result *result)
{
    const struct leak_report *report = &view->report;
    bool is_unsure =
        report->doubts || report->replaced->len || result->lacks_allocator || result->is_truncated;

    FOR_EACH_POINTER (const struct leak_group, group, report->groups) {
        json_object *object = json_object_new_object();
        json_put(object, "count", json_object_new_uint64(group->row.count));
        json_put(object, "bytes",
                 report->has_sizes ? json_object_new_uint64(group->row.sum) : NULL);
        json_put(object, "stack", json_stack(group->stack));
        json_put(object, "unsure", json_object_new_boolean(is_unsure));
        json_mark_incomplete(object, view->context, NULL);
        print_json(object);
    }
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("replaced"));
        json_put(object, "count", json_object_new_uint64(group->replaced));
        json_put(object, "stack", json_stack(group->stack));
        print_json(object);
    }
    print_json_loss("overflow", result->lost);
    print_json_loss("missed", result->missed);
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
                                                      .count = group->row.count,
                                                      .sum = group->row.sum});
    profile_finish(profile);
}

G_GNUC_PRINTF(2, 3)
static void print_doubt(enum format format, const char *reason, ...)
{
    va_list values;
    va_start(values, reason);
    g_autofree char *text = g_strdup_vprintf(reason, values);
    va_end(values);
    if (format == FORMAT_TEXT)
        print_line("This report is unsure: %s", text);
    else
        say("This report is unsure: %s", text);
}

static void print_doubts(enum format format, const struct leak_report *report,
                         const struct recording_result *result)
{
    uint64_t replaced = 0;
    FOR_EACH_POINTER (const struct leak_group, group, report->replaced)
        replaced += group->replaced;

    if (report->doubts)
        print_doubt(format,
                    "%" PRIu64 " events were lost, missed or unreadable, so it may list freed "
                    "objects and lack leaked ones.",
                    report->doubts);
    if (replaced)
        print_doubt(format,
                    "%" PRIu64 " object%s allocated again while live, and left out of the total. "
                    "Either a free was not seen, or the key has several references and may leak.",
                    replaced, replaced == 1 ? " was" : "s were");
    if (report->has_kernel_objects && report->groups->len)
        say("Note: a kernel object is listed too if its free was still to come, as after RCU.");
    if (report->ended_by_exec)
        say("Note: %" PRIu64 " object%s left out, because an exec replaced the process's memory.",
            report->ended_by_exec, report->ended_by_exec == 1 ? " is" : "s are");
    if (result->lacks_allocator)
        print_doubt(format, "it lacks the objects of an allocator that was not followed.");
    if (result->is_truncated)
        print_doubt(format, "the recording is incomplete, so it may list objects freed later.");
}

static bool take_event(void *state, const struct event *event)
{
    struct leak_view *view = state;
    const struct view_options *options = view->context->options;
    const struct recording_result *result = event->outcome;

    leaks_take(view->leaks, event);
    if (event->kind != EVENT_END)
        return true;
    view->report = leaks_finish(view->leaks, options->sort);
    view->report.doubts += result->lost + result->lost_notes + result->missed;
    if (options->format == FORMAT_TEXT)
        print_text(view);
    else if (options->format == FORMAT_JSON)
        print_json_groups(view, result);
    else
        print_profile(view);
    print_doubts(options->format, &view->report, result);
    return true;
}

struct event_sink *leak_view_new(const struct view_context *context)
{
    struct leak_view view = {.context = context, .leaks = leaks_new(context->stream)};
    return sink_new(context->arena, take_event, arena_copy(context->arena, &view, sizeof(view)));
}

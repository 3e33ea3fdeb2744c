/* Prints the objects whose gets and puts do not balance, with the stacks of both. */
#include "leak_text.h"

#include "analyze/references.h"
#include "durations.h"

/* Text names only this many objects of a group. JSON has them all. */
enum { MOST_NAMED_OBJECTS = 8 };

struct reference_view {
    const struct view_context *context;
    struct references *references;
    struct reference_report report;
};

static bool is_unsure(const struct reference_view *view)
{
    return view->report.unreadable || view->report.dropped || missing_events(view->context) ||
           is_partial(view->context);
}

static void append_keys(const struct reference_view *view, const GArray *objects)
{
    GString *text = view->context->line;

    for (unsigned i = 0; i < MIN(objects->len, MOST_NAMED_OBJECTS); i++) {
        const struct unbalanced_object *object =
            &g_array_index(objects, struct unbalanced_object, i);

        append_datum(g_string_append(text, i ? ", " : " "), &object->key);
        if (view->report.has_several_processes && object->pid)
            g_string_append_printf(text, " in process %d", object->pid);
        g_string_append_printf(text, " (%+" PRId64 ")", object->balance);
    }
    if (objects->len > MOST_NAMED_OBJECTS)
        g_string_append_printf(text, " and %u more", objects->len - MOST_NAMED_OBJECTS);
}

static void append_stacks(GString *text, const GArray *stacks, const char *noun)
{
    FOR_EACH (const struct stack_count, counted, stacks) {
        g_string_append_printf(text, "  %" PRIu64 " %s%s at:\n", counted->count, noun,
                               plural(counted->count));
        append_stack(text, counted->stack);
    }
}

static void print_text_group(const struct reference_view *view, const struct reference_group *group)
{
    static const char *const endings[] = {[OBJECT_NOT_ENDED] = "",
                                          [OBJECT_FREED] = "freed ",
                                          [OBJECT_REALLOCATED] = "allocated again "};
    const struct growth *growth = &group->size.growth;
    GString *text = view->context->line;

    g_string_printf(text, "%u object%s %swith more %s", group->objects->len,
                    plural(group->objects->len), endings[group->ending],
                    group->has_more_puts ? "puts than gets" : "gets than puts");
    append_growth(view->context, growth, growth->sum_change, group->has_more_puts ? "put" : "get");
    g_string_append_c(text, ':');
    append_keys(view, group->objects);
    append_stacks(g_string_append_c(text, '\n'), group->stacks.gets, "get");
    append_stacks(text, group->stacks.puts, "put");
    print_built(g_string_append_c(text, '\n'));
}

static unsigned objects_with_more_puts(const struct reference_report *report)
{
    unsigned count = 0;

    FOR_EACH_POINTER (const struct reference_group, group, report->groups)
        count += group->has_more_puts ? group->objects->len : 0;
    return count;
}

static void print_text(const struct reference_view *view, const struct event *end)
{
    const GPtrArray *groups = view->report.groups;
    unsigned total = 0, negative = objects_with_more_puts(&view->report);

    if (view->context->options->period)
        print_clock(end->local_time);
    for (unsigned i = 0; i < shown_count(view->context, groups); i++)
        print_text_group(view, groups->pdata[i]);
    print_omitted_groups(view->context, groups);
    FOR_EACH_POINTER (const struct reference_group, group, groups)
        total += group->objects->len;
    print_line("%u unbalanced object%s: %u with more gets, %u with more puts.", total,
               plural(total), total - negative, negative);
    if (is_incomplete(view->context, NULL))
        print_line("This report is incomplete: it ends where the probes came off, and lacks the "
                   "later gets and puts.");
}

static json_object *json_stack_counts(const GArray *stacks)
{
    json_object *array = json_object_new_array();

    FOR_EACH (const struct stack_count, counted, stacks) {
        json_object *object = json_object_new_object();
        json_put(object, "count", json_object_new_uint64(counted->count));
        json_put(object, "stack", json_stack(counted->stack));
        json_object_array_add(array, object);
    }
    return array;
}

static void print_json_group(const struct reference_view *view, const struct reference_group *group,
                             const struct event *end)
{
    static const char *const endings[] = {
        [OBJECT_NOT_ENDED] = NULL, [OBJECT_FREED] = "freed", [OBJECT_REALLOCATED] = "reallocated"};

    FOR_EACH (const struct unbalanced_object, unbalanced, group->objects) {
        json_object *object = json_object_new_object();

        json_put_growth(object, view->context, end, &group->size.growth);
        json_put(object, "key", json_datum(&unbalanced->key));
        json_put(object, "pid", unbalanced->pid ? json_object_new_int(unbalanced->pid) : NULL);
        json_put(object, "balance", json_object_new_int64(unbalanced->balance));
        json_put(object, "age", json_object_new_uint64(unbalanced->age));
        json_put(object, "ending", json_text(endings[group->ending]));
        json_put(object, "gets", json_stack_counts(unbalanced->stacks.gets));
        json_put(object, "puts", json_stack_counts(unbalanced->stacks.puts));
        json_put(object, "unsure", json_object_new_boolean(is_unsure(view)));
        json_mark_incomplete(object, view->context, NULL);
        print_json(object);
    }
}

static void print_json_groups(const struct reference_view *view, const struct event *end)
{
    for (unsigned i = 0; i < shown_count(view->context, view->report.groups); i++)
        print_json_group(view, view->report.groups->pdata[i], end);
    if (end->kind != EVENT_END)
        return;
    print_json_loss("overflow", end->outcome->lost);
    print_json_loss("missed", end->outcome->missed);
    print_json_loss("full", view->report.dropped);
}

static void add_samples(struct profile *profile, const char *root, const GArray *stacks)
{
    FOR_EACH (const struct stack_count, counted, stacks)
        profile_add(profile, &(struct profile_sample){.root = root,
                                                      .frames = counted->stack->frames,
                                                      .count = counted->count});
}

/* A flame graph has no negative weights, so gets and puts have a root each. */
static void print_profile(const struct reference_view *view)
{
    struct profile *profile =
        profile_new(view->context, (struct profile_units){.counted = "references"});

    FOR_EACH_POINTER (const struct reference_group, group, view->report.groups) {
        add_samples(profile, "gets", group->stacks.gets);
        add_samples(profile, "puts", group->stacks.puts);
    }
    if (is_unsure(view))
        profile_add_comment(profile, "This report is unsure: its balances may be wrong.");
    profile_finish(profile);
}

static void print_remarks(const struct reference_view *view)
{
    const struct view_context *context = view->context;
    const struct reference_report *report = &view->report;
    uint64_t missing = missing_events(context) + report->unreadable;

    print_young_objects(context, report->too_young);
    if (missing)
        print_doubt(context,
                    "%" PRIu64 " events were lost, missed or unreadable, so its balances may be "
                    "wrong.",
                    missing);
    if (report->dropped)
        print_doubt(context,
                    "%" PRIu64 " events were lost because the table of objects was full, so its "
                    "balances may be wrong.",
                    report->dropped);
    print_partial_doubts(context);
    say_ended_by_exec(context, report->ended_by_exec);
    if (context->outcome && report->never_allocated)
        say("Note: %" PRIu64 " unbalanced object%s left out, because no allocation was seen.",
            report->never_allocated, report->never_allocated == 1 ? " is" : "s are");
    if (context->outcome && objects_with_more_puts(report) && !report->has_allocations)
        say("Note: an object also has more puts if it had references before the recording, or if "
            "its constructor sets the count. Name the constructor with --alloc.");
}

static bool take_event(void *state, const struct event *event)
{
    struct reference_view *view = state;
    enum format format = view->context->options->format;

    references_take(view->references, event);
    if (!is_report_due(view->context, event))
        return true;
    struct leak_request request = leak_request_at(view->context, event);

    view->report = references_report(view->references, &request);
    if (format == FORMAT_TEXT)
        print_text(view, event);
    else if (format == FORMAT_JSON)
        print_json_groups(view, event);
    else
        print_profile(view);
    print_remarks(view);
    return true;
}

struct event_sink *reference_view_new(const struct view_context *context)
{
    struct reference_view view = {.context = context,
                                  .references = references_new(context->stream)};
    return sink_new(context->arena, take_event, arena_copy(context->arena, &view, sizeof(view)));
}

/* Prints the calls of `calls` and `graph`: as a tree, a summary, a timeline or a profile. */
#include "closing_notes.h"

#include "analyze/call_tree.h"
#include "durations.h"
#include "profile.h"

enum { DURATION_WIDTH = 11, INDENT = 2 };

struct tree_view {
    const struct view_context *context;
    struct call_tree *tree;
    struct event_sink *chrome; /* NULL for the other formats */
};

static void append_ending(const struct view_context *context, const struct event *end)
{
    GString *line = context->line;
    g_autofree char *cost =
        end->ending == ENDING_UNFINISHED
            ? NULL
            : overhead_remark(end->overhead, end->duration, context->options->least_time);
    bool has_value = end->result && end->ending == ENDING_RETURNED;
    const char *remarks[] = {end->is_leaf ? NULL : end->site->function,
                             end->ending != ENDING_RETURNED ? call_ending_name(end->ending) : NULL,
                             end->spans_gap ? "across a gap" : NULL, cost};
    const char *lead = " /* ";

    if (has_value)
        append_datum(g_string_append(line, " = "), end->result);
    if (has_value || end->is_leaf)
        g_string_append_c(line, ';');
    for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++) {
        if (remarks[i]) {
            append_coloured(line, COLOUR_DIM, lead);
            append_coloured(line, COLOUR_DIM, remarks[i]);
            lead = ", ";
        }
    }
    if (*lead == ',')
        append_coloured(line, COLOUR_DIM, " */");
}

static void append_thread(GString *line, const struct origin *origin)
{
    if (origin->has_goroutine_number)
        append_decimal(g_string_append(line, "  [g"), origin->goroutine, 0, 0);
    else if (origin->goroutine)
        g_string_append_printf(line, "  [g %#" PRIx64, origin->goroutine);
    else
        append_decimal(g_string_append(line, "  ["), (unsigned)origin->tid, 0, 0);
    g_string_append(line, "] | ");
}

static void print_text(const struct view_context *context, const struct event *event)
{
    GString *line = context->line;
    bool is_call = event->kind == EVENT_CALL;

    if (is_call || event->ending == ENDING_UNFINISHED)
        append_blanks(line, DURATION_WIDTH);
    else
        append_duration(line, event->duration);
    append_thread(line, &event->origin);
    append_indentation(line, event->depth, INDENT);
    if (is_call || event->is_leaf) {
        append_coloured(line, COLOUR_NAME, event->site->function);
        append_fields(g_string_append_c(line, '('), event->fields, event->field_count, ", ");
        g_string_append(line, is_call ? ") {" : ")");
    } else {
        g_string_append_c(line, '}');
    }
    if (!is_call)
        append_ending(context, event);
    else if (event->skipped_time)
        append_coloured(line, COLOUR_DIM, " /* earlier calls are left out */");
    print_built(g_string_append_c(line, '\n'));
}

static void print_json_event(const struct event *event)
{
    if (event->ending == ENDING_UNFINISHED)
        return;
    json_object *object =
        json_event_head(&event->origin, event->kind == EVENT_CALL ? "call" : "return");

    json_put(object, "function", json_text(event->site->function));
    json_put(object, "depth", json_object_new_int64(event->depth));
    json_put_fields(object, "fields", event->fields, event->field_count);
    if (event->kind == EVENT_RETURN) {
        json_put_return(object, event->duration, event->result, call_ending_name(event->ending));
        json_put(object, "overhead", json_object_new_uint64(event->overhead));
    }
    if (event->spans_gap)
        json_put(object, "unsure", json_object_new_boolean(true));
    print_json(object);
}

static uint64_t count_untimed(const struct function_total *total)
{
    return total->row.count - total->durations.all.count;
}

/* The shortest duration counts as percentile 0, and the longest as 100. */
enum { SHORTEST = 0, MEDIAN = 50, P99 = 99, LONGEST = 100 };

static uint64_t duration_at(const struct distribution *times, unsigned percentile)
{
    if (percentile == SHORTEST || percentile == LONGEST)
        return percentile == SHORTEST ? times->all.least : times->all.most;
    return distribution_percentile(times, percentile);
}

static json_object *json_duration_at(const struct distribution *times, unsigned percentile)
{
    return times->all.count ? json_object_new_uint64(duration_at(times, percentile)) : NULL;
}

static void print_json_total(const struct view_context *context, const struct function_total *total)
{
    const struct distribution *times = &total->durations;
    json_object *object = json_object_new_object();

    json_put(object, "function", json_text(total->function));
    json_put(object, "calls", json_object_new_uint64(total->row.count));
    json_put(object, "total", json_object_new_uint64(total->row.sum));
    json_put(object, "self", json_object_new_uint64(total->self));
    json_put(object, "overhead", json_object_new_uint64(total->overhead));
    json_put(object, "min", json_duration_at(times, SHORTEST));
    json_put(object, "max", json_duration_at(times, LONGEST));
    json_put(object, "p50", json_duration_at(times, MEDIAN));
    json_put(object, "p99", json_duration_at(times, P99));
    if (count_untimed(total))
        json_put(object, "untimed", json_object_new_uint64(count_untimed(total)));
    /* Even a function that kept its probes counts the time of the removed ones as its own. */
    json_mark_incomplete(object, context, NULL);
    print_json(object);
}

static void print_text_total(const struct view_context *context, const struct function_total *total)
{
    static const unsigned columns[] = {SHORTEST, MEDIAN, P99, LONGEST};
    g_autofree char *cost =
        overhead_remark(total->overhead, total->row.sum, context->options->least_time);
    const char *remark = is_incomplete(context, total->function) ? "incomplete" : cost;
    GString *line = context->line;

    append_decimal(line, total->row.count, 10, ' ');
    append_duration(g_string_append(line, "  "), total->row.sum);
    append_duration(g_string_append(line, "  "), total->self);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        g_string_append(line, "  ");
        if (total->durations.all.count)
            append_duration(line, duration_at(&total->durations, columns[i]));
        else
            g_string_append_printf(line, "%*s", DURATION_WIDTH, "?");
    }
    append_safe(g_string_append(line, "  "), total->function);
    if (remark)
        g_string_append_printf(line, "  (%s)", remark);
    print_built(g_string_append_c(line, '\n'));
}

static void print_summary(const struct tree_view *view)
{
    const struct view_options *options = view->context->options;
    g_autoptr(GPtrArray) totals = call_tree_totals(view->tree, options->sort);

    if (options->format == FORMAT_TEXT)
        print_line("%10s  %11s  %11s  %11s  %11s  %11s  %11s  %s", "Calls", "Total", "Self", "Min",
                   "Median", "p99", "Max", "Function");
    FOR_EACH_POINTER (const struct function_total, total, totals)
        (options->format == FORMAT_TEXT ? print_text_total : print_json_total)(view->context,
                                                                               total);
}

static void say_what_is_untimed(const struct tree_view *view)
{
    g_autoptr(GPtrArray) totals = call_tree_totals(view->tree, SORT_AS_USUAL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    uint64_t count = 0;

    FOR_EACH_POINTER (const struct function_total, total, totals) {
        count += count_untimed(total);
        if (count_untimed(total))
            g_ptr_array_add(names, (void *)total->function);
    }
    g_autofree char *list = list_of_names(names);
    if (count)
        say("Note: the minimum, maximum and percentiles leave out %" PRIu64
            " call%s whose return was not seen, of %s.",
            count, plural(count), list);
}

static void add_path(void *profile, const GArray *frames, const struct row *row)
{
    profile_add(profile,
                &(struct profile_sample){.frames = frames, .count = row->count, .sum = row->sum});
}

static void print_profile(const struct tree_view *view)
{
    struct profile *profile = profile_new(
        view->context,
        (struct profile_units){.counted = "calls", .summed = "time", .sum_unit = "nanoseconds"});

    call_tree_each_path(view->tree, add_path, profile);
    profile_finish(profile);
}

static void say_what_is_hidden(const struct tree_view *view)
{
    const struct view_options *options = view->context->options;
    g_autoptr(GPtrArray) untimed = call_tree_untimed_functions(view->tree);
    g_autofree char *list = list_of_names(untimed);
    bool shows_each_ending = !options->is_summary && !options->least_time &&
                             (options->format == FORMAT_TEXT || options->format == FORMAT_JSON);

    if (call_tree_count_all_hidden(view->tree))
        say("Note: --min-time hid all %" PRIu64 " calls. It does not count the probes' own cost.",
            call_tree_count_all_hidden(view->tree));
    if (untimed->len && !shows_each_ending)
        say("Note: these left by a tail call to code that is not traced, and the time after the "
            "jump counts as their caller's: %s. cprobe trace 'FUNC%%return $duration' has the "
            "whole time.",
            list);
    if (options->is_summary)
        say_what_is_untimed(view);
}

static bool take_from_tree(void *state, const struct event *event)
{
    const struct tree_view *view = state;
    const struct view_options *options = view->context->options;

    if (view->chrome)
        sink_take(view->chrome, event);
    else if (event->site && options->format == FORMAT_JSON)
        print_json_event(event);
    else if (event->site)
        print_text(view->context, event);
    else if (event->kind == EVENT_LOST && options->format == FORMAT_JSON)
        print_json_loss("overflow", event->count);
    else if (event->kind == EVENT_LOST && options->format == FORMAT_TEXT && !options->is_summary)
        print_line("%*s  ... gap: %" PRIu64 " events lost ...", DURATION_WIDTH, "", event->count);
    if (event->kind != EVENT_END)
        return true;
    if (options->is_summary)
        print_summary(view);
    else if (is_profile_format(options->format))
        print_profile(view);
    say_what_is_hidden(view);
    return true;
}

struct event_sink *tree_view_new(const struct view_context *context)
{
    const struct view_options *options = context->options;
    struct tree_view *view = arena_allocate(context->arena, sizeof(*view));
    struct tree_options tree = {.depth = options->depth,
                                .least_time = options->least_time,
                                .shows_calls =
                                    !options->is_summary && !is_profile_format(options->format),
                                .joins_leaves = options->format == FORMAT_TEXT,
                                .wants_paths = is_profile_format(options->format)};

    view->context = context;
    view->chrome = options->format == FORMAT_CHROME ? chrome_view_new(context) : NULL;
    view->tree =
        call_tree_new(context->arena, tree, sink_new(context->arena, take_from_tree, view));
    return sink_new(context->arena, call_tree_take, view->tree);
}

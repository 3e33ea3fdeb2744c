/* Prints the lines that calls have run, for `lines` and `why --rerun`. */
#include "line_summary.h"

enum { INDENT = 2, TEXT_WIDTH = 48, MOST_PLACE_WIDTH = 60 };

struct line_view {
    const struct view_context *context;
    struct line_summary *summary; /* NULL unless it was asked for */
    bool has_entries, has_ambiguous_lines;
    bool has_times;
    size_t place_width;
    uint64_t last_thread; /* whose event was printed last */
};

static bool is_too_deep(const struct view_context *context, const struct event_site *site)
{
    return context->options->depth && site->inline_depth >= context->options->depth;
}

static size_t widest_place(const struct view_context *context)
{
    size_t widest = 0;

    FOR_EACH_POINTER (const struct event_site, site, context->stream->sites) {
        if (site->role != SITE_LINE || is_too_deep(context, site))
            continue;
        size_t width = strlen(site->file) + g_snprintf(NULL, 0, ":%u", site->line);
        if (width <= MOST_PLACE_WIDTH)
            widest = MAX(widest, width);
    }
    return widest;
}

static const char *ending_of(const struct event *event)
{
    return event->site->is_inlined ? "inlined" : call_ending_name(event->ending);
}

static void append_changes(GString *line, const struct event *event)
{
    append_fields(line, event->fields, event->field_count, " ");
    for (unsigned i = 0; i < event->change_count; i++) {
        const struct value_change *change = &event->changes[i];
        g_autofree char *remark =
            g_strdup_printf(" (between lines %u and %u)", change->between.from, change->between.to);
        append_blanks(line, i || event->field_count ? 1 : 0);
        append_fields(line, change->value, 1, "");
        append_coloured(line, COLOUR_DIM, remark);
    }
}

static void append_line(const struct line_view *view, const struct event *event)
{
    const struct event_site *site = event->site;
    GString *line = view->context->line;
    const char *source = site->text ? site->text + strspn(site->text, " \t") : "";
    g_autofree char *place = g_strdup_printf("%s:%u", site->file, site->line);
    g_autofree char *text = g_strchomp(g_strdelimit(g_strdup(source), "\t", ' '));
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    size_t indent = (size_t)site->inline_depth * INDENT, length = g_utf8_strlen(valid, -1);
    bool has_changes = event->field_count || event->change_count;

    g_string_append(line, event->is_ambiguous ? " ~ " : "   ");
    /* With no text to indent, the place shows what is inlined. */
    append_blanks(line, site->text ? 0 : indent);
    append_coloured(line, COLOUR_DIM, place);
    if (!*text && !has_changes)
        return;
    append_blanks(line, view->place_width - MIN(view->place_width, strlen(place)) + 3 +
                            (site->text ? indent : 0));
    append_safe(line, text);
    if (has_changes && *text)
        append_blanks(line, TEXT_WIDTH - MIN(TEXT_WIDTH - 2, indent + length));
    append_changes(line, event);
}

static void append_return(GString *line, const struct event *event)
{
    g_string_append_c(line, '}');
    if (event->result)
        append_datum(g_string_append(line, " = "), event->result);
    if (event->ending == ENDING_RETURNED && !event->site->is_inlined)
        return;
    g_autofree char *remark =
        g_strdup_printf(" /* %s */", event->spans_gap ? "events were lost" : ending_of(event));
    append_coloured(line, COLOUR_DIM, remark);
}

static void append_task_if_new(struct line_view *view, const struct origin *origin)
{
    if (view->last_thread == origin_thread_key(origin))
        return;
    g_autofree char *task = origin->has_goroutine_number
                                ? g_strdup_printf("[%s %d, goroutine %" PRIu64 "]", origin->comm,
                                                  origin->pid, origin->goroutine)
                                : g_strdup_printf("[%s %d]", origin->comm, origin->tid);
    append_coloured(view->context->line, COLOUR_DIM, task);
    g_string_append_c(view->context->line, '\n');
    view->last_thread = origin_thread_key(origin);
}

static void print_text(struct line_view *view, const struct event *event)
{
    GString *line = view->context->line;

    if (event->is_timed && !view->has_times)
        print_heading_of_times();
    view->has_times |= event->is_timed;
    append_task_if_new(view, &event->origin);
    if (view->has_times)
        append_line_times(line, event->is_timed ? event : NULL);
    append_indentation(line, event->depth, 2 * INDENT);
    if (event->kind == EVENT_LINE) {
        append_line(view, event);
        if (event->is_continued)
            append_coloured(line, COLOUR_DIM, " /* continued */");
    } else if (event->kind == EVENT_RETURN) {
        append_return(line, event);
    } else {
        append_coloured(line, COLOUR_NAME, event->site->function);
        append_fields(g_string_append_c(line, '('), event->fields, event->field_count, ", ");
        g_string_append(line, event->missed_entry       ? "...) { /* its entry was not seen */"
                              : event->site->is_resumed ? "...) { /* resumed */"
                                                        : ") {");
    }
    print_built(g_string_append_c(line, '\n'));
}

static json_object *json_late_changes(const struct event *event)
{
    json_object *changes = json_object_new_array();

    for (unsigned i = 0; i < event->change_count; i++) {
        json_object *change = json_object_new_object();
        json_put(change, "from", json_object_new_int64(event->changes[i].between.from));
        json_put(change, "to", json_object_new_int64(event->changes[i].between.to));
        json_put_fields(change, "fields", event->changes[i].value, 1);
        json_object_array_add(changes, change);
    }
    return changes;
}

static void print_json_event(const struct event *event)
{
    static const char *const names[] = {
        [EVENT_CALL] = "call", [EVENT_LINE] = "line", [EVENT_RETURN] = "return"};
    const struct event_site *site = event->site;
    bool is_return = event->kind == EVENT_RETURN;

    if (is_return && event->ending == ENDING_UNFINISHED && !site->is_inlined && !event->spans_gap)
        return;
    json_object *object = json_event_head(&event->origin, names[event->kind]);
    if (event->kind == EVENT_LINE) {
        json_put_source_line(object, site);
        json_put(object, "inlined", json_object_new_int64(site->inline_depth));
    } else {
        json_put(object, "function", json_text(site->function));
    }
    json_put(object, "depth", json_object_new_int64(event->depth));
    json_put_fields(object, "fields", event->fields, event->field_count);
    if (event->change_count)
        json_put(object, "between", json_late_changes(event));
    if (event->is_timed)
        json_put_line_times(object, event);
    if (event->is_continued)
        json_put(object, "continued", json_object_new_boolean(true));
    if (site->is_resumed)
        json_put(object, "resumed", json_object_new_boolean(true));
    if (event->is_ambiguous)
        json_put(object, "ambiguous", json_object_new_boolean(true));
    if (is_return) {
        json_put_return(object, event->duration, event->result, ending_of(event));
        json_put(object, "overhead", json_object_new_uint64(event->overhead));
    }
    if (event->spans_gap || event->missed_entry)
        json_put(object, "unsure", json_object_new_boolean(true));
    print_json(object);
}

static void say_what_is_missing(const struct line_view *view, const struct recording_result *result)
{
    bool is_json = view->context->options->format == FORMAT_JSON;

    if (view->has_ambiguous_lines && !is_json)
        say("\"~\" marks code that is shared with another line, which may have run instead.");
    if (view->has_entries && result->has_optimized_code)
        say("Note: this code is optimized, so a line may also run unseen where it has no code of "
            "its own.");
    if (!view->has_entries && result->rejected_calls)
        say("Note: there are no events, because --where rejected %" PRIu64 " call%s.",
            result->rejected_calls, plural(result->rejected_calls));
    if (!view->has_entries)
        say("No call%s was seen.", result->has_condition ? " that meets the condition" : "");
    if (is_json) {
        print_json_loss("missed", result->missed);
        print_json_loss("full", result->unheld_lines);
    }
    if (result->unheld_lines)
        say("Warning: %" PRIu64 " lines were left out of calls too long to hold until --where "
            "could decide.",
            result->unheld_lines);
}

static bool take_event(void *state, const struct event *event)
{
    struct line_view *view = state;
    enum format format = view->context->options->format;

    if (event->site && event->kind != EVENT_HIT && !is_too_deep(view->context, event->site)) {
        view->has_entries = true;
        view->has_ambiguous_lines |= event->is_ambiguous;
        if (view->summary)
            line_summary_count(view->summary, event);
        else if (format == FORMAT_JSON)
            print_json_event(event);
        else
            print_text(view, event);
    } else if (event->kind == EVENT_LOST && (format == FORMAT_JSON || !view->summary)) {
        print_loss(format, "overflow", event->count);
    } else if (event->kind == EVENT_END) {
        if (view->summary)
            line_summary_print(view->summary);
        say_what_is_missing(view, event->outcome);
    }
    return true;
}

struct event_sink *line_view_new(const struct view_context *context)
{
    struct line_view view = {.context = context,
                             .summary =
                                 context->options->is_summary ? line_summary_new(context) : NULL,
                             .place_width = widest_place(context)};

    return sink_new(context->arena, take_event, arena_copy(context->arena, &view, sizeof(view)));
}

#include "line_view.h"

#include "show.h"

enum { INDENT = 2, TEXT_WIDTH = 48, MOST_PLACE_WIDTH = 60, COUNT_WIDTH = 10 };

struct line_view {
    bool is_json, is_summary, has_entries;
    const struct recording_result *result;
    size_t place_width;
    GString *line;
    void *last_strand; /* whose entry was printed last */
};

static size_t place_length(const struct line_probe *probe)
{
    return strlen(probe->file->name) + g_snprintf(NULL, 0, ":%u", probe->site.place.line);
}

static size_t widest_place(const struct line_plan *plan)
{
    size_t widest = 0;
    FOR_EACH (struct line_probe, probe, plan->probes) {
        if (probe->kind == PROBE_OF_LINE && place_length(probe) <= MOST_PLACE_WIDTH)
            widest = MAX(widest, place_length(probe));
    }
    return widest;
}

static const char *without_indent(const char *text)
{
    return text ? text + strspn(text, " \t") : NULL;
}

static const char *ending_of(const struct line_entry *entry)
{
    return entry->probe->copy->is_inlined ? "inlined" : call_ending_name(entry->ending);
}

static void append_line(const struct line_view *view, const struct line_entry *entry)
{
    const struct line_probe *probe = entry->probe;
    g_autofree char *place = g_strdup_printf("%s:%u", probe->file->name, probe->site.place.line);
    g_autofree char *text = g_strdelimit(g_strdup(without_indent(probe->text) ?: ""), "\t", ' ');
    size_t indent = (size_t)probe->depth * INDENT, length = g_utf8_strlen(g_strchomp(text), -1);

    /* With no text to indent, the place shows what is inlined. */
    append_blanks(view->line, INDENT + 1 + (probe->text ? 0 : indent));
    append_coloured(view->line, COLOUR_DIM, place);
    if (!*text && !entry->value_count)
        return;
    append_blanks(view->line, view->place_width - MIN(view->place_width, strlen(place)) + 3 +
                                  (probe->text ? indent : 0));
    append_safe(view->line, text);
    if (entry->value_count && *text)
        append_blanks(view->line, TEXT_WIDTH - MIN(TEXT_WIDTH - 2, indent + length));
    append_fields(view->line, entry->values, entry->value_count, " ");
}

static void append_return(GString *line, const struct line_entry *entry)
{
    g_string_append_c(line, '}');
    if (entry->result)
        append_datum(g_string_append(line, " = "), entry->result);
    if (entry->ending == ENDING_RETURNED && !entry->probe->copy->is_inlined)
        return;
    g_autofree char *remark =
        g_strdup_printf(" /* %s */", entry->meets_gap ? "events were lost" : ending_of(entry));
    append_coloured(line, COLOUR_DIM, remark);
}

static void append_task_if_new(struct line_view *view, const struct origin *origin)
{
    if (view->last_strand == origin_stack_key(origin))
        return;
    g_autofree char *task = origin->has_goroutine_number
                                ? g_strdup_printf("[%s %d, goroutine %" PRIu64 "]", origin->comm,
                                                  origin->pid, origin->goroutine)
                                : g_strdup_printf("[%s %d]", origin->comm, origin->tid);
    append_coloured(view->line, COLOUR_DIM, task);
    g_string_append_c(view->line, '\n');
    view->last_strand = origin_stack_key(origin);
}

static void print_text(struct line_view *view, const struct line_entry *entry)
{
    GString *line = view->line;

    append_task_if_new(view, &entry->origin);
    append_blanks(line, (size_t)entry->depth * 2 * INDENT);
    if (entry->kind == PROBE_OF_LINE) {
        append_line(view, entry);
    } else if (entry->kind == PROBE_OF_RETURN) {
        append_return(line, entry);
    } else {
        append_coloured(line, COLOUR_NAME, entry->probe->copy->name);
        append_fields(g_string_append_c(line, '('), entry->values, entry->value_count, ", ");
        g_string_append(line, entry->missed_entry ? "...) { /* its entry was not seen */" : ") {");
    }
    print_built(g_string_append_c(line, '\n'));
}

static void put_place(json_object *object, const char *function, const struct source_file *file,
                      unsigned number, const char *text)
{
    json_put(object, "function", json_text(function));
    json_put(object, "file", json_text(file->name));
    json_put(object, "line", json_object_new_int64(number));
    json_put(object, "text", json_text(text));
}

static void print_json_entry(const struct line_entry *entry)
{
    static const char *const events[] = {
        [PROBE_OF_CALL] = "call", [PROBE_OF_LINE] = "line", [PROBE_OF_RETURN] = "return"};
    const struct line_probe *probe = entry->probe;
    bool is_return = entry->kind == PROBE_OF_RETURN;

    if (is_return && entry->ending == ENDING_UNFINISHED && !probe->copy->is_inlined &&
        !entry->meets_gap)
        return;
    json_object *object = json_event_head(&entry->origin, events[entry->kind]);
    if (entry->kind == PROBE_OF_LINE) {
        bool is_own = !probe->depth && probe->copy;
        put_place(object, is_own ? probe->copy->name : probe->site.function, probe->file,
                  probe->site.place.line, probe->text);
        json_put(object, "inlined", json_object_new_int64(probe->depth));
    } else {
        json_put(object, "function", json_text(probe->copy->name));
    }
    json_put(object, "depth", json_object_new_int64(entry->depth));
    json_put_fields(object, "fields", entry->values, entry->value_count);
    if (is_return)
        json_put_return(object, entry->duration, entry->result, ending_of(entry));
    if (entry->meets_gap || entry->missed_entry)
        json_put(object, "unsure", json_object_new_boolean(true));
    print_json(object);
}

static void count_entry(const struct line_entry *entry)
{
    const struct line_probe *probe = entry->probe;
    if (entry->kind == PROBE_OF_LINE)
        probe->listed->count++;
    for (unsigned i = 0;
         entry->kind == PROBE_OF_CALL && !entry->missed_entry && i < probe->copy->listing_length;
         i++)
        probe->copy->listing[i].count += probe->copy->listing[i].is_opening;
}

static void show_entry(void *state, const struct line_entry *entry)
{
    struct line_view *view = state;
    view->has_entries = true;
    if (view->is_summary)
        count_entry(entry);
    else if (view->is_json)
        print_json_entry(entry);
    else
        print_text(view, entry);
}

static void show_loss(void *state, uint64_t count)
{
    const struct line_view *view = state;
    if (view->is_json)
        print_json_loss("overflow", count);
    else if (!view->is_summary)
        print_line("... %" PRIu64 " events lost ...", count);
}

static bool is_in_doubt(const struct listed_line *line)
{
    return line->has_refusal || (line->shares_code && !line->count);
}

static bool has_count(const struct listed_line *line)
{
    return line->has_code && (line->count || !is_in_doubt(line));
}

static void print_json_count(const struct line_view *view, const struct listed_line *line)
{
    json_object *object = json_object_new_object();
    put_place(object, line->function, line->file, line->number, line->text);
    json_put(object, "count", has_count(line) ? json_object_new_uint64(line->count) : NULL);
    if (is_in_doubt(line))
        json_put(object, "unprobed", json_object_new_boolean(true));
    json_mark_incomplete(object, view->result, NULL);
    print_json(object);
}

static void print_text_count(GString *text, const struct listed_line *line)
{
    g_autofree char *count = has_count(line) ? g_strdup_printf("%" PRIu64 "%s", line->count,
                                                               line->has_refusal ? "+" : "")
                                             : g_strdup(is_in_doubt(line) ? "?" : "-");
    g_string_append_printf(text, "%*s %6u", COUNT_WIDTH, count, line->number);
    if (line->text && *line->text)
        append_safe(g_string_append(text, "  "), line->text);
    print_built(g_string_append_c(text, '\n'));
}

static void print_summary(const struct line_view *view, const struct line_plan *plan)
{
    const struct listed_line *last = NULL;
    bool has_doubts = false;

    FOR_EACH_POINTER (const struct listed_line, line, plan->listing) {
        if (!view->is_json && (!last || line != last + 1 || line->number != last->number + 1))
            print_line("<%s@%s:%u>", line->function, line->file->name, line->number);
        if (view->is_json)
            print_json_count(view, line);
        else
            print_text_count(view->line, line);
        has_doubts |= is_in_doubt(line);
        last = line;
    }
    if (!view->is_json)
        print_line("\"-\" has no code%s.",
                   has_doubts ? ", \"?\" cannot be probed on its own, and \"+\" only in part" : "");
}

bool line_view_show(struct recording_command *run, struct line_plan_request request, GError **error)
{
    return line_view_show_with(run, request, NULL, error);
}

bool line_view_show_with(struct recording_command *run, struct line_plan_request request,
                         const struct extra_probes *extra, GError **error)
{
    g_autoptr(LinePlan) plan = recording_plan_lines(&run->recording, request, error);
    if (!plan)
        return false;
    g_autoptr(GString) line = g_string_new(NULL);
    struct line_view view = {.is_json = run->common.json,
                             .is_summary = request.only_counts,
                             .result = &run->recording.result,
                             .place_width = widest_place(plan),
                             .line = line};
    g_autoptr(LineLog) log =
        line_log_new(&(struct line_log_options){.verdict_time = plan->verdict_time,
                                                .most_calls = run->count,
                                                .budget = recording_budget(&run->recording),
                                                .show = show_entry,
                                                .lost = show_loss,
                                                .state = &view},
                     error);
    if (!log)
        return false;
    struct line_sink sink = line_log_sink(log);
    sink.extra = extra;

    if (!record_lines(&run->recording, plan, &sink, error))
        return false;
    if (view.is_summary)
        print_summary(&view, plan);
    if (!view.has_entries)
        say("No call%s was seen.",
            request.plan.options.condition ? " that meets the condition" : "");
    if (view.is_json) {
        print_json_loss("missed", run->recording.result.missed);
        print_json_loss("full", line_log_overflow(log));
    }
    if (line_log_overflow(log))
        say("Warning: %" PRIu64 " lines were left out of calls too long to hold until --where "
            "could decide.",
            line_log_overflow(log));
    return true;
}

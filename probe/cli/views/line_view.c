#include "line_view.h"

#include "../output/show.h"

enum { INDENT = 2, TEXT_WIDTH = 48, MOST_PLACE_WIDTH = 60, COUNT_WIDTH = 10 };

struct line_view {
    bool is_json, is_summary, has_entries, has_ambiguous_lines, has_optimized_code;
    const struct recording_result *result;
    size_t place_width;
    GString *line;
    GHashTable *calls; /* for a summary: how many began, by the first line of their listing */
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

static void append_changes(GString *line, const struct line_entry *entry)
{
    append_fields(line, entry->values, entry->value_count, " ");
    for (unsigned i = 0; i < entry->late_change_count; i++) {
        const struct late_change *change = &entry->late_changes[i];
        g_autofree char *remark =
            g_strdup_printf(" (between lines %u and %u)", change->between.from, change->between.to);
        append_blanks(line, i || entry->value_count ? 1 : 0);
        append_fields(line, change->value, 1, "");
        append_coloured(line, COLOUR_DIM, remark);
    }
}

static void append_line(const struct line_view *view, const struct line_entry *entry)
{
    const struct line_probe *probe = entry->probe;
    g_autofree char *place = g_strdup_printf("%s:%u", probe->file->name, probe->site.place.line);
    g_autofree char *text = g_strdelimit(g_strdup(without_indent(probe->text) ?: ""), "\t", ' ');
    size_t indent = (size_t)probe->depth * INDENT, length = g_utf8_strlen(g_strchomp(text), -1);
    bool has_changes = entry->value_count || entry->late_change_count;

    g_string_append(view->line, entry->is_ambiguous ? " ~ " : "   ");
    /* With no text to indent, the place shows what is inlined. */
    append_blanks(view->line, probe->text ? 0 : indent);
    append_coloured(view->line, COLOUR_DIM, place);
    if (!*text && !has_changes)
        return;
    append_blanks(view->line, view->place_width - MIN(view->place_width, strlen(place)) + 3 +
                                  (probe->text ? indent : 0));
    append_safe(view->line, text);
    if (has_changes && *text)
        append_blanks(view->line, TEXT_WIDTH - MIN(TEXT_WIDTH - 2, indent + length));
    append_changes(view->line, entry);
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
    append_indentation(line, entry->depth, 2 * INDENT);
    if (entry->kind == PROBE_OF_LINE) {
        append_line(view, entry);
    } else if (entry->kind == PROBE_OF_RETURN) {
        append_return(line, entry);
    } else {
        append_coloured(line, COLOUR_NAME, entry->probe->copy->name);
        append_fields(g_string_append_c(line, '('), entry->values, entry->value_count, ", ");
        g_string_append(line, entry->missed_entry ? "...) { /* its entry was not seen */"
                              : entry->probe->copy->is_resumed ? "...) { /* resumed */"
                                                               : ") {");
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

static json_object *json_late_changes(const struct line_entry *entry)
{
    json_object *changes = json_object_new_array();

    for (unsigned i = 0; i < entry->late_change_count; i++) {
        json_object *change = json_object_new_object();
        json_put(change, "from", json_object_new_int64(entry->late_changes[i].between.from));
        json_put(change, "to", json_object_new_int64(entry->late_changes[i].between.to));
        json_put_fields(change, "fields", entry->late_changes[i].value, 1);
        json_object_array_add(changes, change);
    }
    return changes;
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
    if (entry->late_change_count)
        json_put(object, "between", json_late_changes(entry));
    if (entry->kind != PROBE_OF_LINE && probe->copy->is_resumed)
        json_put(object, "resumed", json_object_new_boolean(true));
    if (entry->is_ambiguous)
        json_put(object, "ambiguous", json_object_new_boolean(true));
    if (is_return) {
        json_put_return(object, entry->duration, entry->result, ending_of(entry));
        json_put(object, "overhead", json_object_new_uint64(entry->overhead));
    }
    if (entry->meets_gap || entry->missed_entry)
        json_put(object, "unsure", json_object_new_boolean(true));
    print_json(object);
}

static void count_entry(const struct line_view *view, const struct line_entry *entry)
{
    const struct line_probe *probe = entry->probe;

    if (entry->kind == PROBE_OF_LINE) {
        probe->listed->count++;
        probe->listed->ambiguous_count += entry->is_ambiguous;
    } else if (entry->kind == PROBE_OF_CALL && !entry->missed_entry && !probe->copy->is_resumed) {
        size_t calls = GPOINTER_TO_SIZE(g_hash_table_lookup(view->calls, probe->copy->listing));
        g_hash_table_insert(view->calls, probe->copy->listing, KEY(calls + 1));
    }
}

static void show_entry(void *state, const struct line_entry *entry)
{
    struct line_view *view = state;
    view->has_entries = true;
    view->has_ambiguous_lines |= entry->is_ambiguous;
    if (view->is_summary)
        count_entry(view, entry);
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

static bool has_count(const struct listed_line *line)
{
    return line->has_code && (line->count || !line->has_refusal);
}

static void print_json_count(const struct line_view *view, const struct listed_line *line)
{
    json_object *object = json_object_new_object();
    put_place(object, line->function, line->file, line->number, line->text);
    json_put(object, "count", has_count(line) ? json_object_new_uint64(line->count) : NULL);
    if (line->has_refusal)
        json_put(object, "unprobed", json_object_new_boolean(true));
    if (line->ambiguous_count) {
        json_put(object, "ambiguous", json_object_new_boolean(true));
        json_put(object, "certain_count",
                 json_object_new_uint64(line->count - line->ambiguous_count));
    }
    json_mark_incomplete(object, view->result, NULL);
    print_json(object);
}

static void print_text_count(GString *text, const struct listed_line *line)
{
    g_autofree char *count =
        has_count(line) ? g_strdup_printf("%s%" PRIu64 "%s", line->ambiguous_count ? "~" : "",
                                          line->count, line->has_refusal ? "+" : "")
                        : g_strdup(line->has_refusal ? "?" : "-");
    g_string_append_printf(text, "%*s %6u", COUNT_WIDTH, count, line->number);
    if (line->text && *line->text)
        append_safe(g_string_append(text, "  "), line->text);
    print_built(g_string_append_c(text, '\n'));
}

static void print_summary(const struct line_view *view, const struct line_plan *plan)
{
    const struct listed_line *last = NULL;
    bool has_refusals = false;
    uint64_t calls = 0;

    FOR_EACH_POINTER (struct listed_line, line, plan->listing) {
        bool is_first = !last || line != last + 1 || line->number != last->number + 1;
        if (is_first)
            calls = GPOINTER_TO_SIZE(g_hash_table_lookup(view->calls, line));
        if (is_first && !view->is_json)
            print_line("<%s@%s:%u>", line->function, line->file->name, line->number);
        if (line->is_opening)
            line->count = calls;
        if (view->is_json)
            print_json_count(view, line);
        else
            print_text_count(view->line, line);
        has_refusals |= line->has_refusal;
        last = line;
    }
    if (!view->is_json)
        print_line("\"-\" has no code%s.",
                   has_refusals ? ", \"?\" cannot be probed, and \"+\" only in part" : "");
}

static void say_what_is_missing(const struct line_view *view, const struct line_log *log,
                                const struct line_plan_request *request)
{
    if (view->has_ambiguous_lines && !view->is_json)
        say("\"~\" marks code that is shared with another line, which may have run instead.");
    if (view->has_entries && view->has_optimized_code)
        say("Note: this code is optimized, so a line may also run unseen where it has no code of "
            "its own.");
    if (!view->has_entries && line_log_rejected(log))
        say("Note: there are no events, because --where rejected %" PRIu64 " call%s.",
            line_log_rejected(log), line_log_rejected(log) == 1 ? "" : "s");
    if (!view->has_entries)
        say("No call%s was seen.",
            request->plan.options.condition ? " that meets the condition" : "");
    if (view->is_json) {
        print_json_loss("missed", view->result->missed);
        print_json_loss("full", line_log_overflow(log));
    }
    if (line_log_overflow(log))
        say("Warning: %" PRIu64 " lines were left out of calls too long to hold until --where "
            "could decide.",
            line_log_overflow(log));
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
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    struct line_view view = {.is_json = run->common.json,
                             .is_summary = request.only_counts,
                             .has_optimized_code = plan->has_optimized_code,
                             .result = &run->recording.result,
                             .place_width = widest_place(plan),
                             .line = line,
                             .calls = calls};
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

    run->recording.wants_probe_costs = view.is_json && !view.is_summary;
    if (!record_lines(&run->recording, plan, &sink, error))
        return false;
    if (view.is_summary)
        print_summary(&view, plan);
    say_what_is_missing(&view, log, &request);
    return true;
}

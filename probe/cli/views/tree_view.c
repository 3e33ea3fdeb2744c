#include "tree_view.h"

#include "../output/durations.h"
#include "../output/show.h"

enum { DEPTH = FIRST_TREE_OPTION, MIN_TIME, SUMMARY, FORMAT, DURATION_WIDTH = 11 };
enum format { TEXT, JSON_LINES, CHROME, FOLDED };

const struct option_entry tree_view_options[] = {
    {.name = "depth", .id = DEPTH, .value = "N", .help = "show N levels"},
    {.name = "min-time",
     .id = MIN_TIME,
     .value = "TIME",
     .help = "hide calls shorter than this, less the probes' cost, as in 50us or 1.5ms"},
    {.name = "summary", .id = SUMMARY, .help = "show calls, total and self time for each function"},
    {.name = "format",
     .id = FORMAT,
     .value = "FORMAT",
     .help = "text, json, chrome (for Perfetto) or folded (for flame graphs)"},
    {0},
};

bool tree_view_take_option(struct tree_view *view, int id, const char *value, GError **error)
{
    static const char *const formats[] = {
        [TEXT] = "text", [JSON_LINES] = "json", [CHROME] = "chrome", [FOLDED] = "folded", NULL};
    uint64_t depth = view->options.depth;
    bool is_good =
        (id != DEPTH || option_number("--depth", value, 1, INT_MAX, &depth, error)) &&
        (id != MIN_TIME || duration_parse(value, &view->options.least_time, error)) &&
        (id != FORMAT || option_choice("--format", value, formats, &view->format, error));
    view->options.depth = depth;
    view->is_summary |= id == SUMMARY;
    return is_good;
}

static void append_call(GString *line, const struct tree_step *step)
{
    append_coloured(line, COLOUR_NAME, step->function);
    append_fields(g_string_append_c(line, '('), step->fields, step->field_count, ", ");
    g_string_append_c(line, ')');
}

static void append_ending(const struct tree_view *view, const struct tree_step *step)
{
    GString *line = view->line;
    g_autofree char *cost =
        step->ending == ENDING_UNFINISHED
            ? NULL
            : overhead_remark(step->overhead, step->duration, view->options.least_time);
    bool has_value = step->value && step->ending == ENDING_RETURNED;
    const char *remarks[] = {step->kind == TREE_RETURN ? step->function : NULL,
                             step->ending != ENDING_RETURNED ? call_ending_name(step->ending)
                                                             : NULL,
                             step->spans_gap ? "across a gap" : NULL, cost};
    const char *lead = " /* ";

    if (has_value)
        append_datum(g_string_append(line, " = "), step->value);
    if (has_value || step->kind == TREE_LEAF)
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

static void print_text_step(void *state, const struct tree_step *step)
{
    GString *line = ((struct tree_view *)state)->line;
    if (step->kind == TREE_CALL || step->ending == ENDING_UNFINISHED)
        append_blanks(line, DURATION_WIDTH);
    else
        append_duration(line, step->duration);
    if (step->origin.has_goroutine_number)
        append_decimal(g_string_append(line, "  [g"), step->origin.goroutine, 0, 0);
    else if (step->origin.goroutine)
        g_string_append_printf(line, "  [g %#" PRIx64, step->origin.goroutine);
    else
        append_decimal(g_string_append(line, "  ["), (unsigned)step->origin.tid, 0, 0);
    append_indentation(g_string_append(line, "] | "), step->depth, 2);
    if (step->kind == TREE_RETURN)
        g_string_append_c(line, '}');
    else
        append_call(line, step);
    if (step->kind == TREE_CALL)
        g_string_append(line, " {");
    else
        append_ending(state, step);
    print_built(g_string_append_c(line, '\n'));
}

static void print_json_step(void *state, const struct tree_step *step)
{
    if (step->ending == ENDING_UNFINISHED)
        return;
    json_object *object =
        json_event_head(&step->origin, step->kind == TREE_CALL ? "call" : "return");
    json_put(object, "function", json_text(step->function));
    json_put(object, "depth", json_object_new_int64(step->depth));
    json_put_fields(object, "fields", step->fields, step->field_count);
    if (step->kind == TREE_RETURN) {
        json_put_return(object, step->duration, step->value, call_ending_name(step->ending));
        json_put(object, "overhead", json_object_new_uint64(step->overhead));
    }
    if (step->spans_gap)
        json_put(object, "unsure", json_object_new_boolean(true));
    print_json(object);
}

static void print_chrome(struct tree_view *view, const char *phase, const char *name,
                         const struct origin *origin, json_object *arguments)
{
    json_object *object = json_object_new_object();
    g_autofree char *microseconds =
        g_strdup_printf("%" PRIu64 ".%03u", origin->time / 1000, (unsigned)(origin->time % 1000));
    json_put(object, "name", json_text(name));
    json_put(object, "ph", json_text(phase));
    json_put(object, "ts", json_object_new_double_s((double)origin->time / 1000, microseconds));
    json_put(object, "pid", json_object_new_int(origin->pid));
    json_put(object, "tid",
             json_object_new_int64(origin->goroutine ? (int64_t)origin->goroutine
                                                     : origin_thread(origin)));
    json_put(object, "args", arguments);
    append_json(g_string_append(view->line, view->has_begun ? ",\n" : "{\"traceEvents\":[\n"),
                object);
    json_object_put(object);
    print_built(view->line);
    view->has_begun = true;
    view->latest = *origin;
}

static json_object *one_argument(const char *name, json_object *value)
{
    json_object *arguments = json_object_new_object();
    json_put(arguments, name, value);
    return arguments;
}

static void print_chrome_step(void *state, const struct tree_step *step)
{
    struct tree_view *view = state;
    if (g_hash_table_add(view->named_threads, origin_stack_key(&step->origin)))
        print_chrome(view, "M", "thread_name", &step->origin,
                     one_argument("name", json_text(step->origin.comm)));
    if (step->kind == TREE_CALL)
        print_chrome(view, "B", step->function, &step->origin,
                     json_fields(step->fields, step->field_count));
    else
        print_chrome(view, "E", step->function, &step->origin,
                     step->value ? one_argument("value", json_datum(step->value))
                                 : json_object_new_object());
}

static void print_gap(void *state, uint64_t lost)
{
    struct tree_view *view = state;
    if (view->format == JSON_LINES)
        print_json_loss("overflow", lost);
    else if (view->format == CHROME)
        print_chrome(view, "i", "lost events", &view->latest,
                     one_argument("count", json_object_new_uint64(lost)));
    else if (view->format == TEXT && !view->is_summary)
        print_line("%*s  ... gap: %" PRIu64 " events lost ...", DURATION_WIDTH, "", lost);
}

static void print_path(const GPtrArray *functions, uint64_t self)
{
    g_autoptr(GString) line = g_string_new(NULL);
    FOR_EACH_POINTER (const char, function, functions)
        append_folded_name(line, function);
    append_decimal(g_string_append_c(line, ' '), self, 0, 0);
    print_built(g_string_append_c(line, '\n'));
}

static void print_summary(const struct tree_view *view, const struct tree *tree)
{
    const struct recording_result *result = &view->run->recording.result;
    g_autoptr(GPtrArray) totals = tree_totals(tree);
    if (view->format == TEXT)
        print_line("%10s  %11s  %11s  %11s  %11s  %11s  %11s  %s", "Calls", "Total", "Self", "Min",
                   "Median", "p99", "Max", "Function");
    FOR_EACH_POINTER (const struct function_total, total, totals) {
        const struct distribution *times = &total->durations;
        uint64_t median = distribution_percentile(times, 50),
                 p99 = distribution_percentile(times, 99);
        if (view->format == JSON_LINES) {
            json_object *object = json_object_new_object();
            json_put(object, "function", json_text(total->function));
            json_put(object, "calls", json_object_new_uint64(total->row.count));
            json_put(object, "total", json_object_new_uint64(total->row.sum));
            json_put(object, "self", json_object_new_uint64(total->self));
            json_put(object, "overhead", json_object_new_uint64(total->overhead));
            json_put(object, "min", json_object_new_uint64(times->all.least));
            json_put(object, "max", json_object_new_uint64(times->all.most));
            json_put(object, "p50", json_object_new_uint64(median));
            json_put(object, "p99", json_object_new_uint64(p99));
            /* Even a function that kept its probes has the time of those that did not as its own.
             */
            json_mark_incomplete(object, result, NULL);
            print_json(object);
            continue;
        }
        append_decimal(view->line, total->row.count, 10, ' ');
        uint64_t columns[] = {total->row.sum, total->self, times->all.least,
                              median,         p99,         times->all.most};
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            append_duration(g_string_append(view->line, "  "), columns[i]);
        append_safe(g_string_append(view->line, "  "), total->function);
        g_autofree char *cost =
            overhead_remark(total->overhead, total->row.sum, view->options.least_time);
        const char *remark = recording_is_incomplete(result, total->function) ? "incomplete" : cost;
        if (remark)
            g_string_append_printf(view->line, "  (%s)", remark);
        print_built(g_string_append_c(view->line, '\n'));
    }
}

static void say_what_is_hidden(const struct tree_view *view, const struct tree *tree)
{
    g_autoptr(GPtrArray) untimed = tree_untimed_functions(tree);
    g_autofree char *list = list_of_names(untimed);
    bool shows_each_ending = !view->is_summary && !view->options.least_time &&
                             (view->format == TEXT || view->format == JSON_LINES);

    if (tree_count_all_hidden(tree))
        say("Note: --min-time hid all %" PRIu64 " calls. It does not count the probes' own cost.",
            tree_count_all_hidden(tree));
    if (untimed->len && !shows_each_ending)
        say("Note: these left by a tail call to code that is not traced, and the time after the "
            "jump counts as their caller's: %s. cprobe trace 'FUNC%%return $duration' has the "
            "whole time.",
            list);
}

bool tree_view_show(struct tree_view *view, call_recorder *record, void *state, GError **error)
{
    static typeof(print_text_step) *const printers[] = {[TEXT] = print_text_step,
                                                        [JSON_LINES] = print_json_step,
                                                        [CHROME] = print_chrome_step,
                                                        [FOLDED] = NULL};
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GHashTable) named_threads = g_hash_table_new(NULL, NULL);
    struct tree_options *options = &view->options;

    view->line = line;
    view->run->recording.wants_probe_costs = true;
    view->named_threads = named_threads;
    view->format = view->run->common.json ? JSON_LINES : view->format;
    view->run->remarks = view->format == TEXT         ? REMARKS_AS_TEXT
                         : view->format == JSON_LINES ? REMARKS_AS_JSON
                                                      : REMARKS_NOT_AT_ALL;
    if (view->is_summary && view->format != TEXT && view->format != JSON_LINES)
        return FAIL(error, ERROR_USAGE, "Error: --summary is printed only as text or JSON.");
    *options = (struct tree_options){
        .depth = options->depth,
        .least_time = options->least_time,
        .joins_leaves = view->format == TEXT,
        .wants_paths = view->format == FOLDED,
        .step = view->is_summary ? NULL : printers[view->format],
        .gap = print_gap,
        .state = view,
        .most_calls = view->run->count,
    };
    g_autoptr(Tree) tree = tree_new(options);
    struct call_sink sink = tree_sink(tree);
    bool is_done = record(state, &sink, error);

    tree_finish(tree);
    if (view->format == CHROME && (is_done || view->has_begun))
        print_built(g_string_assign(line, view->has_begun ? "\n]}\n" : "{\"traceEvents\":[]}\n"));
    if (is_done && view->is_summary)
        print_summary(view, tree);
    tree_each_path(tree, print_path);
    if (is_done)
        say_what_is_hidden(view, tree);
    return is_done;
}

/* cprobe trace */
#include "recording.h"
#include "show.h"

#include <stdlib.h>

enum { WHERE = FIRST_OWN_OPTION, FORMAT, COMM_WIDTH = 10 };
enum format { TEXT, JSON_LINES, FOLDED };

static const struct option_entry own_options[] = {
    {"event", 'e', "EVENT[/TERMS/]", "an existing probe or tracepoint, or a glob"},
    {"where", WHERE, "EXPR", "filter in the kernel, as in 'n > 3 && name ~ \"a*\"'"},
    STACK_OPTIONS,
    {"format", FORMAT, "text|json|folded", "folded counts stacks, for flame graphs"},
    {0},
};

struct trace {
    struct recording recording;
    GPtrArray *events;
    GString *where, *line;
    int format;
    uint64_t seen;
    GHashTable *folded; /* stack -> count */
};

/* Commas part events, except among an event's terms. */
static void add_events(GPtrArray *events, const char *list)
{
    bool in_terms = false;
    for (const char *start = list, *at = list;; at++) {
        in_terms ^= *at == '/';
        if (*at && (*at != ',' || in_terms))
            continue;
        g_ptr_array_add(events, g_strstrip(g_strndup(start, at - start)));
        if (!*at)
            return;
        start = at + 1;
    }
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    static const char *const formats[] = {"text", "json", "folded", NULL};
    struct trace *trace = state;
    if (id == OPTION_WORD)
        requests_add(&trace->recording.common, value);
    else if (id == 'e')
        add_events(trace->events, value);
    else if (id == WHERE)
        g_string_append_printf(trace->where, trace->where->len ? " && (%s)" : "(%s)", value);
    return id != FORMAT || option_choice("--format", value, formats, &trace->format, error);
}

static void print_text(GString *line, const struct event *event)
{
    const struct origin *origin = &event->origin;
    for (size_t length = strlen(origin->comm); length < COMM_WIDTH; length++)
        g_string_append_c(line, ' ');
    append_safe(line, origin->comm);
    append_decimal(g_string_append_c(line, ' '), (unsigned)origin->tid, 5, ' ');
    append_decimal(g_string_append(line, " ["), origin->cpu, 3, '0');
    append_decimal(g_string_append(line, "] "), origin->time / 1000000000, 5, ' ');
    append_decimal(g_string_append_c(line, '.'), origin->time / 1000 % 1000000, 6, '0');
    append_coloured(g_string_append(line, ": "), COLOUR_NAME, event->name);
    g_string_append_c(line, ':');
    for (unsigned i = 0; i < event->field_count; i++) {
        append_safe(g_string_append_c(line, ' '), event->fields[i].name);
        append_datum(g_string_append_c(line, '='), &event->fields[i]);
    }
    g_string_append_c(line, '\n');
    if (event->stack) {
        append_stack(line, event->stack);
        g_string_append_c(line, '\n');
    }
    print_built(line);
}

static void print_json_event(const struct event *event)
{
    json_object *object = json_event_head(&event->origin, event->name);
    json_put(object, "fields", json_fields(event->fields, event->field_count));
    if (event->stack)
        json_put(object, "stack", json_stack(event->stack));
    print_json(object);
}

static void count_stack(struct trace *trace, const struct event *event)
{
    append_folded_name(g_string_truncate(trace->line, 0), event->origin.comm);
    if (event->stack)
        append_folded_stack(trace->line, event->stack);
    uint64_t *count = g_hash_table_lookup(trace->folded, trace->line->str);
    if (!count)
        g_hash_table_insert(trace->folded, g_strdup(trace->line->str), count = g_new0(uint64_t, 1));
    ++*count;
}

static void print_folded(GHashTable *folded)
{
    unsigned count;
    g_autofree const char **stacks = (const char **)g_hash_table_get_keys_as_array(folded, &count);
    qsort(stacks, count, sizeof(*stacks), compare_strings);
    for (unsigned i = 0; i < count; i++)
        print_line("%s %" PRIu64, stacks[i], *(uint64_t *)g_hash_table_lookup(folded, stacks[i]));
}

static bool on_event(void *state, const struct event *event)
{
    struct trace *trace = state;
    if (trace->format == TEXT)
        print_text(trace->line, event);
    else if (trace->format == JSON_LINES)
        print_json_event(event);
    else
        count_stack(trace, event);
    return ++trace->seen != trace->recording.count && !output_has_failed();
}

static void on_loss(void *state, uint64_t count)
{
    const struct trace *trace = state;
    if (trace->format == JSON_LINES)
        print_json_loss("overflow", count);
    else if (trace->format == TEXT)
        print_line("... %" PRIu64 " events lost ...", count);
}

static bool on_pause(void *trace)
{
    return recording_pause(&((struct trace *)trace)->recording);
}

static void on_start(void *trace)
{
    recording_announce(&((struct trace *)trace)->recording);
}

static bool subscribe_events(struct trace *trace, struct recorder *recorder, GError **error)
{
    FOR_EACH_POINTER (char, text, trace->events) {
        struct stack_request own = {0};
        g_autoptr(GPtrArray) names = stack_terms_take(text, &own, error)
                                         ? existing_events(trace->recording.tracefs, text, error)
                                         : NULL;
        if (!names)
            return false;
        struct subscription subscription = subscription_for(own, trace->recording.stack);
        FOR_EACH_POINTER (char, name, names) {
            if (!recorder_add_event(recorder, name, &subscription, error))
                return false;
        }
    }
    return true;
}

static bool record(void *state, GError **error)
{
    struct trace *trace = state;
    struct recording *recording = &trace->recording;
    GArray *requests = recording->common.requests;
    g_autofree struct stack_request *own = g_new0(struct stack_request, requests->len + 1);

    if (!requests->len && !trace->events->len)
        return FAIL(error, ERROR_USAGE, "Error: trace needs a spec or -e EVENT. See --help.");
    trace->format = recording->common.json ? JSON_LINES : trace->format;
    if (trace->format == FOLDED)
        recording->stack.mode = recording->stack.mode ?: STACK_DWARF;
    for (unsigned i = 0; i < requests->len; i++) {
        char *text = g_array_index(requests, struct request, i).text;
        if (!spec_stack_terms_take(text, &own[i], error))
            return false;
    }
    g_autoptr(GPtrArray) plans =
        requests_parse(&recording->common, error) && recording_open(recording, error)
            ? recording_plans(recording, error)
            : NULL;
    if (!plans)
        return false;

    g_autoptr(Recorder) recorder =
        recorder_new(recording->tracefs, recording->targets,
                     trace->where->len ? trace->where->str : NULL, recording->warnings);
    struct recorder_sink sink = {
        .event = on_event, .pause = on_pause, .lost = on_loss, .started = on_start, .state = trace};
    for (unsigned i = 0; i < plans->len; i++) {
        struct subscription subscription = subscription_for(own[i], recording->stack);
        if (!recorder_add_plan(recorder, plans->pdata[i], &subscription, error))
            return false;
    }
    if (!subscribe_events(trace, recorder, error) ||
        !recorder_run(recorder, &recording->workload, &sink, &recording->result, error))
        return false;
    if (trace->format == JSON_LINES)
        print_json_loss("missed", recording->result.missed);
    print_folded(trace->folded);
    return true;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) where = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GHashTable) folded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct trace trace = {.events = events, .where = where, .line = line, .folded = folded};
    return recording_run(command, count, words, &trace.recording, take_option, record, &trace);
}

const struct command trace_command = {
    .name = "trace",
    .usage = "cprobe trace [OPTION]... [SPEC]... [-e EVENT[/TERMS/]]... [-- CMD]",
    .summary =
        "Shows events as they happen. Each SPEC is one word, and becomes a probe for this run.\n"
        "TERMS are max-stack=N and call-graph=fp|dwarf|none, and override the options for one "
        "event.",
    .example = "cprobe trace 'getname_flags:73 pathname=result->name:string' -- cat /etc/hostname",
    .tables = {own_options, recording_options, target_options, spec_options, output_options},
    .run = run,
};

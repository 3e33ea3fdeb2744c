/* cprobe trace */
#include "../output/show.h"
#include "../views/change_view.h"
#include "../views/table_view.h"
#include "base/table.h"
#include "engine/event_fields.h"
#include "record/recorder.h"
#include "recording_command.h"
#include "resolve/extra_uses.h"

enum { WHERE = FIRST_OWN_OPTION, FORMAT, COMM_WIDTH = 10 };
enum format { TEXT, JSON_LINES, FOLDED };

static const struct option_entry own_options[] = {
    {.name = "event",
     .id = 'e',
     .value = "EVENT[/TERMS/]",
     .help = "an existing probe or tracepoint, or a glob"},
    {.name = "where",
     .id = WHERE,
     .value = "EXPR",
     .help = "a C expression that events must meet, as in 'n > 3 && name ~ \"a*\"'"},
    {0},
};

static const struct option_entry format_option[] = {
    {.name = "format",
     .id = FORMAT,
     .value = "text|json|folded",
     .help = "folded counts stacks, for flame graphs"},
    {0},
};

struct trace {
    struct recording_command run;
    GPtrArray *events;
    GString *where, *line;
    int format;
    uint64_t seen;
    struct table *folded; /* counts the stacks, by their text */
    struct table_view *table;
    GArray *extra_uses; /* struct extra_use, for each of the table's arguments */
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
    static const char *const formats[] = {
        [TEXT] = "text", [JSON_LINES] = "json", [FOLDED] = "folded", NULL};
    struct trace *trace = state;
    if (id == OPTION_WORD)
        requests_add(&trace->run.common, value);
    else if (id == 'e')
        add_events(trace->events, value);
    else if (id == WHERE)
        return where_add(trace->where, value, error);
    return table_view_take_option(trace->table, id, value, error) &&
           (id != FORMAT || option_choice("--format", value, formats, &trace->format, error));
}

/* The tag of a spec's event is its plan. */
static void append_labelled_fields(GString *line, const struct event *event)
{
    struct datum *fields = g_newa(struct datum, event->field_count + 1);
    struct event labelled = *event;

    for (unsigned i = 0; i < event->field_count; i++) {
        fields[i] = event->fields[i];
        fields[i].name = event->tag ? plan_label_of(event->tag, fields[i].name) : fields[i].name;
    }
    labelled.fields = fields;
    append_event_fields(line, &labelled);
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
    g_string_append(line, event->field_count ? ": " : ":");
    append_labelled_fields(line, event);
    if (event->position.file) {
        append_safe(g_string_append(line, " at "), event->position.file->name);
        append_decimal(g_string_append_c(line, ':'), event->position.line, 0, 0);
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
    if (event->position.file) {
        json_put(object, "file", json_text(event->position.file->name));
        json_put(object, "line", json_object_new_int64(event->position.line));
    }
    json_put_event_fields(object, event);
    if (event->stack)
        json_put(object, "stack", json_stack(event->stack));
    print_json(object);
}

static void count_stack(struct trace *trace, const struct event *event)
{
    append_folded_name(g_string_truncate(trace->line, 0), event->origin.comm);
    if (event->stack)
        append_folded_stack(trace->line, event->stack);
    struct row *row = table_row(trace->folded, bytes_at(trace->line->str, trace->line->len));
    row->count++;
}

static void print_folded(const struct table *folded)
{
    g_autoptr(GPtrArray) rows = table_rows(folded, rows_by_key);
    FOR_EACH_POINTER (const struct row, row, rows)
        print_line("%s %" PRIu64, (const char *)row->key.data, row->count);
}

static bool on_event(void *state, const struct event *event)
{
    struct trace *trace = state;
    if (trace->table->is_wanted)
        counts_add_event(trace->table->counts, event);
    else if (trace->format == TEXT)
        print_text(trace->line, event);
    else if (trace->format == JSON_LINES)
        print_json_event(event);
    else
        count_stack(trace, event);
    return ++trace->seen != trace->run.count && !output_has_failed();
}

static void on_loss(void *state, uint64_t count)
{
    const struct trace *trace = state;
    if (trace->format == JSON_LINES)
        print_json_loss("overflow", count);
    else if (trace->format == TEXT)
        print_line("... %" PRIu64 " events lost ...", count);
}

static void on_tally(void *trace, const struct event *keys, const struct tally *tally)
{
    counts_add_tally(((struct trace *)trace)->table->counts, keys, tally);
}

static void on_untallied(void *trace, uint64_t count)
{
    ((struct trace *)trace)->table->counts->uncounted += count;
}

static void on_period_ended(void *state)
{
    struct trace *trace = state;
    if (trace->table->is_wanted)
        table_view_print(trace->table);
}

/* --count has to see each event. */
static struct subscription subscription_of(const struct trace *trace, struct stack_request own)
{
    struct subscription subscription = subscription_for(own, trace->run.stack);
    subscription.is_tallied =
        trace->table->is_wanted && !trace->run.count && !stack_is_wanted(subscription.stack_mode);
    subscription.has_amount = trace->table->counts->has_amount;
    return subscription;
}

static bool subscribe_events(struct trace *trace, struct recorder *recorder, GError **error)
{
    FOR_EACH_POINTER (char, text, trace->events) {
        struct stack_request own = {0};
        if (!stack_terms_take(text, &own, error))
            return false;
        g_autoptr(GPtrArray) events =
            existing_events_matching(trace->run.recording.existing, text, error);
        if (!events)
            return false;
        struct subscription subscription = subscription_of(trace, own);
        FOR_EACH_POINTER (const struct existing_event, event, events) {
            if (!recorder_add_existing(recorder, event, &subscription, error))
                return false;
        }
    }
    return true;
}

/* Planning chooses the engine for specs, and knows nothing of the events that exist already. */
static void choose_engine_for_events(struct trace *trace, const struct condition *condition)
{
    struct recording *recording = &trace->run.recording;
    g_autoptr(GError) need =
        g_error_new_literal(CPROBE_ERROR, ERROR_NEEDS_BPF, "follows a pointer");

    FOR_EACH_POINTER (const char, text, trace->events) {
        if (recording->engine->capabilities.evaluates_conditions)
            return;
        g_autofree char *glob = g_strndup(text, strcspn(text, "/"));
        g_autoptr(GPtrArray) events = existing_events_matching(recording->existing, glob, NULL);
        for (unsigned i = 0; events && i < events->len; i++) {
            if (condition_reaches_past_event(condition, events->pdata[i], recording->targets))
                recording_change_engine(recording, need);
        }
    }
}

/* A lone spec fails as it is planned, which lets the planner turn from BTF to DWARF. */
static void ask_for_table(struct trace *trace)
{
    struct plan_options *options = &trace->run.common.plan;

    options->extras = table_view_extras(trace->table);
    g_array_set_size(trace->extra_uses, options->extras->len);
    if (trace->events->len || trace->run.common.requests->len > 1)
        options->extra_uses = (void *)trace->extra_uses->data;
}

static bool check_table(struct trace *trace, GError **error)
{
    for (unsigned i = 0; i < trace->extra_uses->len; i++) {
        const struct argument *extra = trace->run.common.plan.extras->pdata[i];
        if (!extra_use_check(&g_array_index(trace->extra_uses, struct extra_use, i), extra->text,
                             trace->run.recording.diagnostics, error))
            return false;
    }
    return true;
}

/* `stacks` has each spec's own request. */
static bool record_planned(struct trace *trace, const GPtrArray *sets,
                           const struct stack_request *stacks, GError **error)
{
    struct recording *recording = &trace->run.recording;
    g_autoptr(Recorder) recorder = recorder_new(recording, &trace->run.common.plan);
    struct event_sink sink = {.event = on_event,
                              .lost = on_loss,
                              .can_do_without_some = true,
                              .tally = on_tally,
                              .untallied = on_untallied,
                              .period_ended = on_period_ended,
                              .period = trace->table->period,
                              .state = trace};

    for (unsigned i = 0; i < sets->len; i++) {
        struct subscription subscription = subscription_of(trace, stacks[i]);
        subscription.tag = ((const struct event_set *)sets->pdata[i])->plan;
        recorder_add_events(recorder, sets->pdata[i], &subscription);
    }
    if (!subscribe_events(trace, recorder, error) || !check_table(trace, error) ||
        !recorder_run(recorder, &sink, error))
        return false;
    if (trace->format == JSON_LINES)
        print_json_loss("missed", recording->result.missed);
    print_folded(trace->folded);
    return true;
}

static bool record(void *state, GError **error)
{
    struct trace *trace = state;
    struct recording_command *run = &trace->run;
    GArray *requests = run->common.requests;
    g_autofree struct stack_request *stacks = g_new0(struct stack_request, requests->len + 1);

    if (!requests->len && !trace->events->len)
        return FAIL(error, ERROR_USAGE, "Error: trace needs a spec or -e EVENT. See --help.");
    trace->format = run->common.json ? JSON_LINES : trace->format;
    if (trace->format == FOLDED && trace->table->is_wanted)
        return FAIL(error, ERROR_USAGE,
                    "Error: --format folded is a table of its own, by stack alone.");
    trace->table->is_json = trace->format == JSON_LINES;
    trace->table->result = &run->recording.result;
    run->remarks = trace->format == TEXT         ? REMARKS_AS_TEXT
                   : trace->format == JSON_LINES ? REMARKS_AS_JSON
                                                 : REMARKS_NOT_AT_ALL;
    if (trace->table->is_wanted)
        ask_for_table(trace);
    run->common.plan.compares_memory = !trace->table->is_wanted && trace->format != FOLDED;
    if (trace->format == FOLDED && run->stack.mode == STACK_UNSET)
        run->stack.mode = STACK_DWARF;
    for (unsigned i = 0; i < requests->len; i++) {
        if (!spec_stack_terms_take(g_array_index(requests, struct request, i).text, &stacks[i],
                                   error))
            return false;
    }
    if (!requests_parse(&run->common, error) || !recording_open(&run->recording, error))
        return false;

    g_autoptr(Condition) condition = trace->where->len ? condition_parse(trace->where->str) : NULL;
    if (condition && condition->syntax_error)
        return error_pass(error, &condition->syntax_error);
    if (condition)
        choose_engine_for_events(trace, condition);
    run->common.plan.condition = condition;
    g_autoptr(GPtrArray) sets = recording_command_plan(run, error);
    return sets && record_planned(trace, sets, stacks, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) where = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(Table) folded = table_new(sizeof(struct row), NULL);
    g_autoptr(TableView) table = table_view_new();
    g_autoptr(GArray) extra_uses = ARRAY_OF(struct extra_use);
    struct trace trace = {.run = {.take_option = take_option, .record = record, .state = &trace},
                          .events = events,
                          .where = where,
                          .line = line,
                          .folded = folded,
                          .table = table,
                          .extra_uses = extra_uses};

    g_array_set_clear_func(extra_uses, extra_use_clear);
    return recording_command_run(&trace.run, command, count, words);
}

const struct command trace_command = {
    .name = "trace",
    .usage = "cprobe trace [OPTION]... [SPEC]... [-e EVENT[/TERMS/]]... [-- CMD]",
    .summary =
        "Shows events as they happen. Each SPEC is one word, and becomes a probe for this run.\n"
        "TERMS are max-stack=N and call-graph=fp|dwarf|none, and override the options for one "
        "event.",
    .example = "cprobe trace 'getname_flags:73 pathname=result->name:string' -- cat /etc/hostname",
    .tables = {own_options, table_options, stack_options, format_option, recording_options,
               task_options, engine_options, target_options, spec_options, output_options},
    .run = run,
};

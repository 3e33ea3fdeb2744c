/* cprobe trace */
#include "hit_requests.h"

#include "engine/event_fields.h"
#include "record/recorder.h"

enum { WHERE = FIRST_OWN_OPTION };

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

struct trace {
    struct recording_command run;
    GPtrArray *events;
    GString *where;
};

/* Commas separate events, except among an event's terms. */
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
    struct trace *trace = state;

    if (id == OPTION_WORD)
        requests_add(&trace->run.common, value);
    else if (id == 'e')
        add_events(trace->events, value);
    return id != WHERE || where_add(trace->where, value, error);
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
        struct subscription subscription = subscription_of_hits(&trace->run, own);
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

/* A lone spec that lacks a key fails as it is planned, so that the planner can fall back to DWARF.
 */
static void ask_for_table(struct trace *trace)
{
    struct plan_options *options = &trace->run.common.plan;

    options->extras = table_arguments_of(&trace->run);
    if (trace->events->len || trace->run.common.requests->len > 1)
        options->extra_uses = extra_uses_new(&trace->run, options->extras);
}

/* `stacks` has each spec's own request. */
static bool record_planned(struct trace *trace, const GPtrArray *sets,
                           const struct stack_request *stacks, GError **error)
{
    struct recording *recording = &trace->run.recording;
    struct recorder *recorder = recorder_new(recording, &trace->run.common.plan);
    struct run_options options = {.period = trace->run.view.options.period,
                                  .can_do_without_some = true};

    for (unsigned i = 0; i < sets->len; i++) {
        struct subscription subscription = subscription_of_hits(&trace->run, stacks[i]);
        recorder_add_events(recorder, sets->pdata[i], &subscription);
    }
    return subscribe_events(trace, recorder, error) &&
           extra_uses_check(&trace->run.common.plan, recording->diagnostics, error) &&
           recorder_run(recorder, recording->sink, &options, error);
}

static bool record(void *state, GError **error)
{
    struct trace *trace = state;
    struct recording_command *run = &trace->run;
    const struct view_options *view = &run->view.options;
    GArray *requests = run->common.requests;
    g_autofree struct stack_request *stacks = g_new0(struct stack_request, requests->len + 1);

    if (!requests->len && !trace->events->len)
        return FAIL(error, ERROR_USAGE, "Error: trace needs a spec or -e EVENT. See --help.");
    if (counts_hits(view))
        ask_for_table(trace);
    run->common.plan.compares_memory = !counts_hits(view) && !is_profile_format(view->format);
    run->common.plan.shows_tracepoint_fields = run->common.plan.compares_memory;
    for (unsigned i = 0; i < requests->len; i++) {
        if (!spec_stack_terms_take(g_array_index(requests, struct request, i).text, &stacks[i],
                                   error))
            return false;
    }
    run->recording.needs_no_kernel =
        run->common.target.name && run->common.target.kind == BINARY_PROGRAM && !trace->events->len;
    if (!requests_parse(&run->common, error) || !recording_open(&run->recording, error))
        return false;

    g_autoptr(Condition) condition = trace->where->len ? condition_parse(trace->where->str) : NULL;
    if (condition && condition->syntax_error)
        return error_pass(error, &condition->syntax_error);
    if (condition)
        choose_engine_for_events(trace, condition);
    run->common.plan.condition = condition;
    const GPtrArray *sets = recording_command_plan(run, error);
    return sets && record_planned(trace, sets, stacks, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) where = g_string_new(NULL);
    struct trace trace = {.run = {.kind = COMMAND_TRACE,
                                  .take_option = take_option,
                                  .record = record,
                                  .state = &trace},
                          .events = events,
                          .where = where};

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
    .tables = {own_options, table_options, stack_options, hit_format_option, recording_options,
               task_options, engine_options, target_options, spec_options, output_options},
    .run = run,
};

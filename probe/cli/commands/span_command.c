/* cprobe span */
#include "hit_requests.h"

#include "record/recorder.h"
#include "resolve/inquiry.h"
#include "resolve/shared_lines.h"
#include "resolve/span_ends.h"
#include "resolve/tracepoints.h"

enum { FROM = FIRST_OWN_OPTION, TO, IF, KEY_NAMES, OPEN, WHERE };

/* Each open span holds a copy of its user stack, so the usual size would leave space for few. */
enum { USUAL_STACK_BYTES = 12288 };

static const struct option_entry own_options[] = {
    {.name = "from", .id = FROM, .value = "SPEC", .help = "a hit that opens a span; repeatable"},
    {.name = "to", .id = TO, .value = "SPEC", .help = "a hit that closes a span; repeatable"},
    {.name = "if",
     .id = IF,
     .value = "EXPR",
     .help = "ignore the hits of the preceding --from or --to unless they meet this"},
    {.name = "key",
     .id = KEY_NAMES,
     .value = "NAME[,NAME]",
     .help = "the fields that pair two hits (default: key, or else the thread)"},
    {.name = "open", .id = OPEN, .help = "at the end, list the spans that never closed"},
    {.name = "where",
     .id = WHERE,
     .value = "EXPR",
     .help = "a C expression that spans must meet, as in '$duration > 1ms'"},
    {0},
};

/* One --from or --to. Its spec is the request with the same index. */
struct end {
    enum span_role role;
    GString *condition; /* of --if */
    struct stack_request stack;
    const struct event_set *set;
};

struct span_command {
    struct recording_command run;
    GArray *ends;    /* struct end */
    GPtrArray *keys; /* char * */
    GString *where;
    bool lists_open;
};

static struct arena *arena_of(const struct span_command *span)
{
    return span->run.recording.stream->arena;
}

static void add_end(struct span_command *span, enum span_role role, const char *text)
{
    struct end end = {.role = role, .condition = arena_text(arena_of(span))};

    requests_add(&span->run.common, text);
    g_array_append_val(span->ends, end);
}

static bool add_condition(const struct span_command *span, const char *text, GError **error)
{
    if (!span->ends->len || !text[strspn(text, " \t\r\n")])
        return FAIL(
            error, ERROR_USAGE,
            "Error: --if takes a condition, and follows the --from or --to that it is for.");
    return where_add(g_array_index(span->ends, struct end, span->ends->len - 1).condition, text,
                     error);
}

static bool add_keys(const struct span_command *span, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    if (strchr(list, '$'))
        return FAIL(error, ERROR_USAGE,
                    "Error: --key takes the names of fields. For a value such as $pid, add a field "
                    "to both ends, as in pid=$pid, and name that.");
    for (char **name = names; *name; name++)
        g_ptr_array_add(span->keys, g_strdup(g_strstrip(*name)));
    return (*names && span->keys->len <= MOST_SPAN_KEYS) ||
           FAIL(error, ERROR_USAGE, "Error: --key takes the names of one or two fields.");
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct span_command *span = state;

    switch (id) {
    case FROM:
    case TO:
        add_end(span, id == FROM ? SPAN_OPENS : SPAN_CLOSES, value);
        return true;
    case IF:
        return add_condition(span, value, error);
    case KEY_NAMES:
        return add_keys(span, value, error);
    case WHERE:
        return where_add(span->where, value, error);
    case OPTION_WORD:
        return FAIL(error, ERROR_USAGE, "Error: unexpected '%s'. A spec follows --from or --to.",
                    value);
    default:
        span->lists_open |= id == OPEN;
        return true;
    }
}

static struct request *request_of(const struct span_command *span, const struct end *end)
{
    return &g_array_index(span->run.common.requests, struct request,
                          end - (const struct end *)span->ends->data);
}

static bool check_usage(const struct span_command *span, GError **error)
{
    unsigned opening = 0;

    FOR_EACH (struct end, end, span->ends)
        opening += end->role == SPAN_OPENS;
    if (span->ends->len != span->run.common.requests->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: span takes no --file, as that does not say which "
                    "end each spec is for.");
    if (!opening || opening == span->ends->len)
        return FAIL(error, ERROR_USAGE, "Error: span needs --from SPEC and --to SPEC. See --help.");
    if (span->lists_open && is_profile_format(span->run.view.options.format))
        return FAIL(error, ERROR_USAGE, "Error: a profile has no place for the spans of --open.");
    return true;
}

static bool parse_ends(struct span_command *span, GError **error)
{
    FOR_EACH (struct end, end, span->ends) {
        if (!spec_stack_terms_take(request_of(span, end)->text, &end->stack, error))
            return false;
        if (end->role == SPAN_CLOSES && (end->stack.mode != STACK_UNSET || end->stack.depth))
            return FAIL(error, ERROR_USAGE,
                        "Error: a span has the stack of its opening hit, so --to takes no terms.");
    }
    return requests_parse(&span->run.common, error);
}

/* The result is NULL if the text is empty. */
static bool parse_condition(const struct span_command *span, const GString *text,
                            struct condition **condition, GError **error)
{
    *condition =
        text->len ? ADOPT(arena_of(span), condition_parse(text->str), condition_free) : NULL;
    return !*condition || !(*condition)->syntax_error ||
           error_pass(error, &(*condition)->syntax_error);
}

/*
 * Plans one end's specs without any condition or table, to learn which names they have. A spec that
 * fails is planned again with its messages, so that the error is explained as usual.
 */
static const GPtrArray *draft_plans(struct span_command *span, enum span_role role, GError **error)
{
    struct recording *recording = &span->run.recording;
    GPtrArray *plans = arena_pointer_array(arena_of(span));

    FOR_EACH (struct end, end, span->ends) {
        g_autoptr(Diagnostics) ignored = diagnostics_new();
        const struct request *request = request_of(span, end);
        struct plan_request wanted = {.target = request->target,
                                      .spec = request->spec,
                                      .options = span->run.common.plan,
                                      .diagnostics = ignored};
        if (end->role != role)
            continue;
        struct event_set *set = engine_plan(recording->engine, recording->targets, wanted, NULL);

        targets_forget_notes(recording->targets);
        set = set ?: request_plan_recording(request, span->run.common.plan, recording, error);
        if (!set)
            return NULL;
        ADOPT(arena_of(span), set, event_set_free);
        g_ptr_array_add(plans, set->plan);
    }
    return plans;
}

static struct carried_values *divide_expressions(struct span_command *span, GError **error)
{
    struct condition *condition;
    if (!parse_condition(span, span->where, &condition, error))
        return NULL;
    struct carry_request request = {.arena = arena_of(span),
                                    .condition = condition,
                                    .table = table_arguments_of(&span->run),
                                    .opening_drafts = arena_pointer_array(arena_of(span)),
                                    .closing_drafts = arena_pointer_array(arena_of(span))};

    if ((condition || request.table->len) &&
        (!(request.opening_drafts = draft_plans(span, SPAN_OPENS, error)) ||
         !(request.closing_drafts = draft_plans(span, SPAN_CLOSES, error))))
        return NULL;
    return carried_values_new(&request);
}

/* A condition of `trace` may be meant for other specs, but --if is for this one. */
static bool check_condition_fits(const struct plan *plan, GError **error)
{
    FOR_EACH (struct site, site, plan->sites) {
        if (site->condition_use == CONDITION_UNFIT) {
            g_propagate_error(error, g_error_copy(plan->condition_trouble));
            return false;
        }
    }
    return true;
}

static bool plan_end(struct span_command *span, struct end *end, struct plan_options options,
                     GError **error)
{
    struct recording *recording = &span->run.recording;
    struct condition *condition;

    if (!parse_condition(span, end->condition, &condition, error))
        return false;
    if (condition)
        condition->option = "--if";
    options.condition = condition;

    struct event_set *set =
        request_plan_recording(request_of(span, end), options, recording, error);
    if (!set)
        return false;
    end->set = ADOPT(arena_of(span), set, event_set_free);
    note_shared_lines(set->plan, recording->diagnostics);
    return check_condition_fits(set->plan, error);
}

static const GPtrArray *plan_ends(struct span_command *span, enum span_role role,
                                  const struct carried_values *carried, GError **error)
{
    struct plan_options options = span->run.common.plan;
    GPtrArray *plans = arena_pointer_array(arena_of(span));

    options.extras = role == SPAN_OPENS ? carried->opening_extras : carried->closing_extras;
    options.extra_fields = role == SPAN_OPENS ? NULL : carried->closing_fields;
    /* A lone spec that lacks a name fails as it is planned, and so can fall back to DWARF. */
    if (span->ends->len > 2)
        options.extra_uses = extra_uses_new(&span->run, options.extras);
    FOR_EACH (struct end, end, span->ends) {
        if (end->role != role)
            continue;
        if (!plan_end(span, end, options, error))
            return NULL;
        g_ptr_array_add(plans, end->set->plan);
    }
    return extra_uses_check(&options, span->run.recording.diagnostics, error) ? plans : NULL;
}

static struct span_pairing *plan(struct span_command *span, GError **error)
{
    struct carried_values *carried = divide_expressions(span, error);
    struct span_plans plans;

    if (!carried || !(plans.ends[SPAN_OPENS] = plan_ends(span, SPAN_OPENS, carried, error)) ||
        !carried_values_settle(carried, arena_of(span), plans.ends[SPAN_OPENS], error) ||
        !(plans.ends[SPAN_CLOSES] = plan_ends(span, SPAN_CLOSES, carried, error)))
        return NULL;

    g_autoptr(GPtrArray) sets = g_ptr_array_new();
    FOR_EACH (struct end, end, span->ends)
        g_ptr_array_add(sets, (void *)end->set);
    struct span_pairing *pairing = event_sets_settle_names(sets, NULL, CLASH_ADDS_SUFFIX, error)
                                       ? span_pairing_new(arena_of(span), &plans, span->keys, error)
                                       : NULL;
    if (pairing)
        pairing->carried = carried;
    return pairing;
}

static const struct span_end *new_end(const struct span_command *span, enum span_role role,
                                      const struct span_pairing *pairing)
{
    struct span_end end = {.role = role, .pairing = pairing};
    return arena_copy(arena_of(span), &end, sizeof(end));
}

/* The stack is unwound long after the hit, when the return probes that were pending have fired. */
static void subscribe_openings(const struct span_command *span, struct recorder *recorder,
                               struct span_pairing *pairing)
{
    FOR_EACH (struct end, end, span->ends) {
        if (end->role != SPAN_OPENS)
            continue;
        struct subscription subscription = subscription_of_hits(&span->run, end->stack);

        pairing->keeps_stacks |= stack_is_wanted(subscription.stack_mode);
        if (span->lists_open && end->stack.mode == STACK_UNSET &&
            span->run.settings.stack.mode == STACK_UNSET)
            subscription = subscription_for(
                (struct stack_request){.mode = STACK_DWARF, .depth = end->stack.depth},
                span->run.settings.stack);
        if (!end->stack.bytes && !span->run.settings.stack.bytes)
            subscription.stack_bytes = MIN(subscription.stack_bytes, USUAL_STACK_BYTES);
        subscription.is_tallied = subscription.has_amount = false;
        subscription.skips_repair = true;
        subscription.site = NULL;
        subscription.span = new_end(span, SPAN_OPENS, pairing);
        recorder_add_events(recorder, end->set, &subscription);
    }
}

/* A system call's pointers are the calling process's, as are those of a program. */
static bool may_close_in_other_tasks(const struct span_pairing *pairing, const struct plan *plan)
{
    const struct tracepoint *tracepoint = g_array_index(plan->sites, struct site, 0).tracepoint;

    return pairing->keys->len && !pairing->reopens_at_closing && !target_is_program(plan->target) &&
           !(tracepoint && tracepoint->is_system_call);
}

/* The scheduler acts for one task while another runs, and its numbers mean the same in all. */
static bool is_in_scheduler(const struct plan *plan)
{
    const struct tracepoint *tracepoint = g_array_index(plan->sites, struct site, 0).tracepoint;
    return tracepoint && strcmp(tracepoint->system, "sched") == 0;
}

/*
 * Any task may finish a kernel object. A number such as a descriptor means something else in each
 * process, so no unrecorded process can close its span.
 */
static void subscribe_closings(const struct span_command *span, struct recorder *recorder,
                               const struct span_pairing *pairing)
{
    static const struct event_site model = {.role = SITE_SPAN};
    struct subscription subscription =
        subscription_of_hits(&span->run, (struct stack_request){.mode = STACK_NONE});

    subscription.stack_mode = STACK_NONE;
    subscription.is_tallied &= !pairing->keeps_stacks;
    subscription.site = &model;
    subscription.span = new_end(span, SPAN_CLOSES, pairing);
    FOR_EACH (struct end, end, span->ends) {
        bool is_shared = may_close_in_other_tasks(pairing, end->set->plan);

        subscription.is_everywhere =
            is_shared && (pairing->keying == KEYED_BY_POINTER || is_in_scheduler(end->set->plan));
        subscription.includes_kernels_work = is_shared && !subscription.is_everywhere;
        if (end->role == SPAN_CLOSES)
            recorder_add_events(recorder, end->set, &subscription);
    }
}

static void hint_at_other_processes(const struct span_command *span,
                                    const struct span_pairing *pairing)
{
    const struct recording *recording = &span->run.recording;
    const struct recording_result *result = &recording->result;
    bool closes_in_kernel = false;

    FOR_EACH (const struct end, end, span->ends)
        closes_in_kernel |= end->role == SPAN_CLOSES &&
                            !target_is_program(end->set->plan->target) &&
                            (pairing->reopens_at_closing || !is_in_scheduler(end->set->plan));
    if (closes_in_kernel && result->is_narrowed && result_total_counts(result).spans.open &&
        (pairing->keying == KEYED_BY_NUMBERS ||
         (pairing->keys->len && pairing->reopens_at_closing)))
        diagnostics_add(
            recording->diagnostics,
            (struct diagnostic){.severity = SEVERITY_NOTE,
                                .code = WARNING_MISSED_HITS,
                                .message = "a span stays open if its closing hit is in a process "
                                           "that is not recorded, so a later hit may close it.",
                                .hint = "-a records all tasks."});
}

static bool record(void *state, GError **error)
{
    struct span_command *span = state;
    struct recording *recording = &span->run.recording;

    recording->what_needs_bpf = "span";
    if (!check_usage(span, error) || !parse_ends(span, error) || !recording_open(recording, error))
        return false;
    struct span_pairing *pairing = plan(span, error);
    if (!pairing)
        return false;

    struct recorder *recorder =
        recorder_new(recording, &(struct plan_options){.extras = table_arguments_of(&span->run)});
    pairing->lists_open = span->lists_open;
    subscribe_openings(span, recorder, pairing);
    subscribe_closings(span, recorder, pairing);
    if (!recorder_run(recorder, recording->sink,
                      &(struct run_options){.period = span->run.view.options.period}, error))
        return false;
    hint_at_other_processes(span, pairing);
    return true;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GArray) ends = ARRAY_OF(struct end);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) where = g_string_new(NULL);
    struct span_command span = {
        .run = {.kind = COMMAND_SPAN, .take_option = take_option, .record = record, .state = &span},
        .ends = ends,
        .keys = keys,
        .where = where};

    return recording_command_run(&span.run, command, count, words);
}

const struct command span_command = {
    .name = "span",
    .usage = "cprobe span --from SPEC... --to SPEC... [OPTION]... [-- CMD]",
    .summary =
        "Pairs each hit of --from with a later hit of --to, and shows the time between them.\n"
        "Two hits are a pair if their fields named 'key' are equal, or without such fields, "
        "if one thread made both.",
    .example = "cprobe span --from 'block:block_rq_issue key=rq' --to 'block:block_rq_complete "
               "key=rq' --hist '$duration'",
    .tables = {own_options, table_options, stack_options, hit_format_option, recording_options,
               task_options, engine_options, target_options, spec_options, output_options},
    .run = run,
};

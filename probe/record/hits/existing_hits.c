/* Records tracepoints and probes that already exist in the kernel. */
#include "recorder_private.h"

#include "binary/boundaries.h"
#include "engine/event_fields.h"
#include "resolve/extra_uses.h"
#include "resolve/recorded_fields.h"
#include "resolve/refusals.h"
#include "tracefs/probes.h"

#include <sched.h>

/* The condition and the extra fields that are computed from an event's record. */
struct derived {
    struct recorder *recorder;
    const struct existing_event *event;
    struct evaluation evaluation;
    const struct expr *test;     /* or NULL */
    struct kernel_filter filter; /* the kernel's filter for `test`, if no BPF program runs */
    GPtrArray *shapes;
    /* A shape reads outside the record, or a test does that the kernel cannot filter by. */
    bool reaches_past_event;
};

static void note_reach(const struct expr *expr, void *derived)
{
    ((struct derived *)derived)->reaches_past_event |= expr_reaches_past_event(expr);
}

/* A BPF program cannot evaluate some conditions, so cprobe evaluates those on the record. */
static const struct expr *evaluate_condition(struct derived *derived, GError **error)
{
    const struct condition *condition = derived->recorder->condition;
    struct evaluation *evaluation = &derived->evaluation;
    const char *why;

    evaluation->source = condition->text;
    const struct expr *test = evaluate_test(evaluation, condition->syntax, &why, error);
    if (!error_is(*error, ERROR_NEEDS_TRACEFS))
        return test;
    g_clear_error(error);
    evaluation->is_interpreted = true;
    return evaluate_test(evaluation, condition->syntax, &why, error);
}

static bool derive_test(struct derived *derived, GError **error)
{
    struct recorder *recorder = derived->recorder;
    g_autoptr(GError) cause = NULL;

    derived->test = evaluate_condition(derived, &cause);
    if (derived->test) {
        derived->filter = kernel_filter_of_event(derived->event, derived->test, recorder->arena);
        recorder->has_fitted_condition = true;
        return true;
    }
    if (!error_is(cause, ERROR_NO_VARIABLE))
        return error_pass(error, &cause);
    if (!recorder->condition_trouble)
        recorder->condition_trouble =
            arena_adopt(recorder->arena,
                        error_of_unknown_name(NULL, derived->evaluation.fields, cause, "--where"),
                        (GDestroyNotify)g_error_free);
    recorder_warn_of_unfit_condition(recorder, derived->event->name);
    return true;
}

static bool work_out_extra(struct derived *derived, const struct argument *extra, GError **error)
{
    const struct evaluation *evaluation = &derived->evaluation;
    g_autoptr(GError) cause = NULL;
    struct capture capture = {.name = extra->text};
    struct operand operand;

    derived->evaluation.source = extra->source;
    if (!extra->syntax)
        return FAIL(error, ERROR_FAILED, "%s has only its fields, and no %s.", derived->event->name,
                    extra->text);
    if (!evaluate(evaluation, extra->syntax, &operand, &cause) ||
        !capture_operand(evaluation, &operand, (struct reading){.cast = extra->cast}, &capture,
                         &cause)) {
        g_propagate_error(error,
                          error_is(cause, ERROR_NO_VARIABLE)
                              ? error_of_unknown_name(NULL, evaluation->fields, cause, extra->text)
                              : g_steal_pointer(&cause));
        return false;
    }
    const struct shape *found =
        capture.shape ?: shape_of_fetched(evaluation->origin.trees, &capture, capture.expr);
    if (!found)
        return FAIL(error, ERROR_FAILED, "The type of %s is only for a probe's own arguments.",
                    extra->text);

    struct shape *shape = arena_copy(evaluation->origin.trees, found, sizeof(*found));
    const struct format_field *field = event_format_field(derived->event->format, extra->text);
    if (field && field->printed_as != PRINTED_PLAINLY)
        shape->meaning = meaning_of_field(field);
    else if (field)
        shape->meaning = (struct meaning){0};
    shape->name = extra->text;
    g_ptr_array_add(derived->shapes, shape);
    return !extra->is_summed ||
           capture_check_summable(&(struct capture){.shape = shape}, extra->text, error);
}

/* An event that lacks the name shows it as unknown, since another event may have it. */
static bool add_extra(struct derived *derived, unsigned index, GError **error)
{
    const struct recorder *recorder = derived->recorder;
    const struct argument *extra = recorder->extras->pdata[index];
    g_autoptr(GError) cause = NULL;

    if (work_out_extra(derived, extra, &cause)) {
        recorder->extra_uses[index].is_known = true;
        return true;
    }
    if (!error_is(cause, ERROR_NO_VARIABLE))
        return error_pass(error, &cause);
    extra_use_note_lack(&recorder->extra_uses[index], derived->event->name, cause);
    struct shape unknown =
        shape_of_number(form_of_number(FORM_HEX, sizeof(uint64_t)), expr_unknown(recorder->arena));
    unknown.name = extra->text;
    g_ptr_array_add(derived->shapes, arena_copy(recorder->arena, &unknown, sizeof(unknown)));
    return true;
}

static bool derive_values(struct derived *derived, GError **error)
{
    const struct recorder *recorder = derived->recorder;
    if (recorder->condition && !derive_test(derived, error))
        return false;
    for (unsigned i = 0; recorder->extras && i < recorder->extras->len; i++) {
        if (!add_extra(derived, i, error))
            return false;
        const struct shape *shape = derived->shapes->pdata[i];

        shape_each_expr(shape, note_reach, derived);
        /* A global string is at a constant address, which no tree of the shape loads from. */
        derived->reaches_past_event |=
            shape->kind != SHAPE_NUMBER && shape->expr && shape->expr->op == EXPR_CONSTANT;
    }
    if (!derived->filter.is_exact)
        note_reach(derived->test, derived);
    return true;
}

static bool names_field_hidden_from_programs(const struct derived *derived)
{
    const struct recorder *recorder = derived->recorder;
    FOR_EACH (struct format_field, field, derived->event->format->fields) {
        if (!field->is_hidden_from_programs)
            continue;
        if (derived->test && syntax_mentions(recorder->condition->syntax, field->name))
            return true;
        for (unsigned i = 0; i < derived->shapes->len; i++) {
            const struct argument *extra = recorder->extras->pdata[i];
            if (syntax_mentions(extra->syntax, field->name))
                return true;
        }
    }
    return false;
}

static bool is_restricted(const struct recorder *recorder, const struct subscription *subscription)
{
    return recorder->recording->inside && !subscription->ignores_inside;
}

static bool refuse_inside(const struct derived *derived, GError **error)
{
    const struct existing_event *event = derived->event;

    if (event->probes->len)
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Give its spec instead.",
                              "--inside cannot restrict %s: a BPF program on an existing probe "
                              "would affect its other users.",
                              event->name);
    return FAIL(error, ERROR_FAILED, "--inside needs a BPF program on %s, which cannot %s.",
                event->name,
                derived->recorder->recording->bpf.is_modern
                    ? "read the fields that are named here"
                    : "copy stacks before Linux 6.0, or read every field");
}

static bool is_for_program(const struct derived *derived, const struct subscription *subscription)
{
    const struct engine *engine = derived->recorder->recording->engine;
    bool has_work = is_restricted(derived->recorder, subscription) || subscription->is_tallied ||
                    derived->reaches_past_event ||
                    (derived->test && (!derived->filter.is_exact || derived->filter.undecided));

    return engine->operations->can_compute_on(engine, derived->event, subscription->stack_mode) &&
           has_work && !derived->evaluation.is_interpreted &&
           !names_field_hidden_from_programs(derived);
}

/* Another tool may have defined the probe, or the kernel may have changed since. */
static bool check_existing_uprobe(const struct recording *recording,
                                  const struct existing_event *event,
                                  const struct listed_probe *probe, GError **error)
{
    struct target_request request = {.kind = BINARY_PROGRAM, .name = probe->base};
    const struct target *target = listed_probe_is_in_known_file(probe)
                                      ? targets_get(recording->targets, request, NULL)
                                      : NULL;
    uint64_t address;
    struct range around;

    if (probe->is_return)
        diagnostics_add_once(recording->diagnostics,
                             (struct diagnostic){.severity = SEVERITY_WARNING,
                                                 .code = WARNING_SIDE_EFFECT,
                                                 .message = RETURN_PROBE_RISK,
                                                 .hint = RETURN_PROBE_ALTERNATIVE});
    if (!target || !binary_address_of_offset(target->image->binary, probe->offset, &address))
        return true;
    if (boundary_at(target->image->binary, address, &around) == BOUNDARY_INSIDE)
        return FAIL(error, ERROR_REFUSED,
                    "%s is in the middle of an instruction, and would corrupt %s.", event->name,
                    probe->base);
    return !nop_endangers_red_zone(target->image, address) ||
           FAIL(error, ERROR_REFUSED,
                "%s is on a five-byte nop, which this kernel turns into a call that would "
                "overwrite data in %s.",
                event->name, probe->base);
}

/* cprobe adds checks for failed reads to its own probes, but cannot change an existing one. */
static void note_unmarked_reads(const struct recording *recording,
                                const struct existing_event *event,
                                const struct listed_probe *probe)
{
    if (!g_regex_match_simple("=[-+@](?!\\S*:u?string)", probe->line, G_REGEX_RAW, 0))
        return;
    g_autofree char *message = g_strdup_printf("%s reads memory, and the kernel records a number "
                                               "that it fails to read as 0 or as stale bytes.",
                                               event->name);
    diagnostics_add_once(
        recording->diagnostics,
        (struct diagnostic){.severity = SEVERITY_NOTE,
                            .code = WARNING_OMITTED_VALUE,
                            .message = message,
                            .hint = "'cprobe trace SPEC' shows such a value as ?."});
}

/*
 * The kernel's filter drops a hit whose string is unreadable. A second filter passes only those
 * hits, so that they can be counted.
 */
static void count_undecided_hits(const struct derived *derived, const struct binding *shown)
{
    struct recorder *recorder = derived->recorder;
    struct engine *engine = recorder->recording->engine;
    struct binding binding = {.role = ROLE_EVENT,
                              .name = shown->name,
                              .subscription = {.is_everywhere = shown->subscription.is_everywhere},
                              .test = expr_unknown(recorder->arena)};
    struct watch watch = recorder_keep_binding(recorder, &binding);

    watch.is_hidden = true;
    watch.filter = derived->filter.undecided;
    engine->operations->add_event(engine, derived->event, &watch);
    diagnostics_warn(recorder->recording->diagnostics, WARNING_MISSED_HITS,
                     engine->capabilities.why_no_programs,
                     "the kernel itself compares the text that %s points to. It sees only the "
                     "first %d bytes, and older kernels take an unreadable text for the last one "
                     "that they read.",
                     shown->name, MOST_FILTERED_TEXT_BYTES);
}

bool recorder_add_existing(struct recorder *recorder, const struct existing_event *event,
                           const struct subscription *subscription, GError **error)
{
    struct engine *engine = recorder->recording->engine;
    struct derived derived = {
        .recorder = recorder,
        .event = event,
        .evaluation = evaluation_of_event(event, recorder->recording->targets, recorder->arena),
        .shapes =
            arena_adopt(recorder->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref)};
    struct binding binding = {.role = ROLE_EVENT,
                              .name = event->name,
                              .place = {.function = event->function},
                              .subscription = *subscription,
                              .is_uprobe = event->is_uprobe,
                              .is_kprobe = event->is_kprobe,
                              .is_return = event->is_return,
                              .has_symbols = event->has_symbols};

    derived.evaluation.diagnostics = recorder->recording->diagnostics;
    FOR_EACH_POINTER (const struct listed_probe, probe, event->probes) {
        if (event->is_uprobe && !check_existing_uprobe(recorder->recording, event, probe, error))
            return false;
        note_unmarked_reads(recorder->recording, event, probe);
    }
    if (!derive_values(&derived, error))
        return false;
    FOR_EACH_POINTER (const struct shape, shape, derived.shapes)
        binding.has_symbols |= shape_has_meaning(shape, MEANING_SYMBOL);
    bool has_program = is_for_program(&derived, subscription);
    if (!has_program && is_restricted(recorder, subscription))
        return refuse_inside(&derived, error);
    if (!has_program && derived.reaches_past_event)
        return FAIL_WITH_HINT(error, ERROR_NEEDS_BPF, engine->capabilities.why_no_programs,
                              "Following a pointer from %s takes a tracepoint, and the BPF engine.",
                              event->name);
    if (!has_program) {
        binding.test = derived.filter.is_exact ? NULL : derived.test;
        binding.shapes = derived.shapes;
        binding.outlives_task =
            strcmp(event->name, "sched:sched_process_exit") == 0 && !subscription->is_everywhere;
        binding.subscription.is_everywhere |= binding.outlives_task;
    }
    struct watch watch = recorder_keep_binding(recorder, &binding);
    watch.test = has_program ? derived.test : NULL;
    watch.shapes = has_program ? derived.shapes : NULL;
    watch.filter = has_program ? NULL : derived.filter.text;
    recording_account(&recorder->recording->result, watch.group)->is_filtered_unseen |=
        watch.filter != NULL;
    engine->operations->add_event(engine, event, &watch);
    if (!has_program && derived.filter.undecided)
        count_undecided_hits(&derived, &binding);
    return true;
}

void recorder_follow_shared_memory(struct recorder *recorder)
{
    struct engine *engine = recorder->recording->engine;
    const struct existing_event *event =
        recorder->recording->existing
            ? existing_event_named(recorder->recording->existing, "task:task_newtask", NULL)
            : NULL;
    if (!event)
        return;
    struct binding binding = {.role = ROLE_SHARED_MEMORY, .name = event->name};
    struct watch watch = recorder_keep_binding(recorder, &binding);
    watch.filter = "clone_flags & " G_STRINGIFY(CLONE_VM);
    engine->operations->add_event(engine, event, &watch);
}

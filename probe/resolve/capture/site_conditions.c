#include "site_conditions.h"

#include "resolve/recorded_fields.h"
#include "value/moments.h"

/* A field that the site lacks has no type, so an expression that names it cannot be evaluated. */
static bool names_lacking_field(const struct syntax *syntax, const GArray *fields)
{
    FOR_EACH (struct field, field, fields) {
        if (!field->operand.value.type && !field->operand.shape &&
            syntax_mentions(syntax, field->name))
            return true;
    }
    return false;
}

/* Keeps the first error, unless that was only a name out of scope. Takes ownership of `trouble`. */
static void note_trouble(struct plan *plan, GError *trouble)
{
    if (plan->condition_trouble && !error_is(plan->condition_trouble, ERROR_NO_VARIABLE)) {
        g_error_free(trouble);
        return;
    }
    g_clear_error(&plan->condition_trouble);
    plan->condition_trouble = trouble;
}

static bool reads_field(const struct expr *expr, const char *name)
{
    return expr &&
           ((expr->op == EXPR_FIELD && strcmp(expr->name, name) == 0) ||
            reads_field(expr->a, name) || reads_field(expr->b, name) || reads_field(expr->c, name));
}

static bool reads_only_parameters(const struct site *site, const struct expr *test)
{
    FOR_EACH (struct capture, capture, site->captures) {
        if (!capture->is_from_entry && reads_field(test, capture->name))
            return false;
    }
    return expr_contains(test, EXPR_FIELD);
}

/* With either engine, a return's test that depends only on the entry becomes one EXPR_SAVED
 * node. */
static bool set_test(struct site *site, const struct plan_request *request, const struct expr *test,
                     GError **error)
{
    const struct condition *condition = request->options.condition;
    struct arena *trees = site->target->image->trees;

    if (request->capabilities->evaluates_conditions)
        site->test = expr_settle(trees, test);
    else if (expr_reaches_past_event(test))
        return FAIL_WITH_HINT(
            error, ERROR_NEEDS_BPF, request->capabilities->why_no_programs,
            "--where %s needs the BPF engine: with any other, a condition can use "
            "only the numbers and texts that the event records.",
            condition->text);
    else if (reads_only_parameters(site, test))
        site->test = expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = test});
    else
        site->test = test;
    return true;
}

bool site_add_test(struct plan *plan, struct site *site, const struct plan_request *request,
                   const GArray *fields, GError **error)
{
    const struct condition *condition = request->options.condition;
    struct evaluation evaluation = evaluation_at_site(site, request->diagnostics);
    g_autoptr(GError) cause = NULL;
    const char *why = "is left out at this site";

    evaluation.is_interpreted = !request->capabilities->evaluates_conditions;
    g_autoptr(GArray) recorded =
        evaluation.is_interpreted ? recorded_fields_of(site, request->spec, fields) : NULL;
    evaluation.fields = recorded ?: fields;
    evaluation.source = condition->text;
    const struct expr *test = names_lacking_field(condition->syntax, evaluation.fields)
                                  ? NULL
                                  : evaluate_test(&evaluation, condition->syntax, &why, &cause);
    if (error_is(cause, ERROR_NO_VARIABLE) || error_is(cause, ERROR_NO_DEBUG_INFO)) {
        site->condition_use = CONDITION_UNFIT;
        note_trouble(plan, error_of_unknown_name(site, fields, cause, condition->option));
        return true;
    }
    if (error_is(cause, ERROR_NEEDS_TRACEFS))
        return FAIL(error, ERROR_NEEDS_TRACEFS, "%s %s.", condition->option, cause->message);
    site->condition_use = cause || why ? CONDITION_UNMET : CONDITION_AT_SITE;
    if (site->condition_use == CONDITION_AT_SITE)
        return set_test(site, request, test, error);
    note_trouble(plan, g_steal_pointer(&cause)
                           ?: g_error_new(CPROBE_ERROR, ERROR_UNAVAILABLE,
                                          "%s needs a value that %s.", condition->option, why));
    return true;
}

/*
 * In 'syscall:*' --where 'fd == 3', the calls without a descriptor are not wanted. If the condition
 * fits none of the glob's sites, it is meant for another spec.
 */
static void drop_unfit_tracepoints(struct plan *plan, const struct plan_request *request)
{
    unsigned fitting = 0, count = plan->sites->len;

    FOR_EACH (struct site, site, plan->sites)
        fitting += site->condition_use == CONDITION_AT_SITE;
    for (unsigned i = count; fitting && i-- > 0;) {
        if (g_array_index(plan->sites, struct site, i).condition_use == CONDITION_UNFIT)
            g_array_remove_index(plan->sites, i);
    }
    if (plan->sites->len == count)
        return;
    g_autofree char *message =
        g_strdup_printf("only the events of %s that have the names in %s are recorded.",
                        plan->spec->point_text, request->options.condition->option);
    diagnostics_add_once(request->diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                                   .code = WARNING_MISSED_HITS,
                                                                   .message = message});
}

bool plan_settle_condition(struct plan *plan, const struct plan_request *request, GError **error)
{
    unsigned unmet = 0;

    if (plan->spec->point.kind == POINT_TRACEPOINT)
        drop_unfit_tracepoints(plan, request);
    FOR_EACH (struct site, site, plan->sites)
        unmet += site->condition_use == CONDITION_UNMET;
    if (unmet == plan->sites->len)
        return error_pass(error, &plan->condition_trouble);
    if (unmet)
        diagnostics_warn(request->diagnostics, WARNING_MISSED_HITS,
                         plan->condition_trouble->message,
                         "%u of the %u sites of %s can never meet %s.", unmet, plan->sites->len,
                         plan->spec->point_text, request->options.condition->option);
    return true;
}

#include "conditions.h"

#include "resolve/evaluation.h"
#include "value/moments.h"

static char *spell_enumerator(const char *field, const char *word, const void *site)
{
    FOR_EACH (struct capture, capture, ((const struct site *)site)->captures) {
        uint64_t value;
        if (!capture->meaning.enumeration || strcmp(capture->name, field) != 0 ||
            !enumerator_value(capture->meaning.enumeration, word, &value))
            continue;
        value = form_extend(capture->form, value);
        return capture->form.kind == FORM_SIGNED ? g_strdup_printf("%" PRId64, (int64_t)value)
                                                 : g_strdup_printf("%" PRIu64, value);
    }
    return NULL;
}

static enum condition_use use_at(const struct plan *plan, const struct site *site,
                                 const struct condition *condition)
{
    g_autoptr(GPtrArray) at_site = g_ptr_array_new();
    g_autoptr(GPtrArray) at_entry = g_ptr_array_new();

    FOR_EACH (struct capture, capture, site->captures) {
        if (capture_known_value(capture) == KNOWN_NOT)
            g_ptr_array_add(capture->is_from_entry ? at_entry : at_site, (void *)capture->name);
    }
    if (condition_fits(condition, at_site))
        return CONDITION_AT_SITE;
    if (condition_fits(condition, at_entry))
        return CONDITION_AT_ENTRY;
    FOR_EACH (struct omission, omission, plan->omissions) {
        if (condition_names(condition, omission->name))
            return CONDITION_UNMET;
    }
    return CONDITION_UNFIT;
}

/* With numbers in place of the site's enumerators. */
static const struct condition *own_condition(struct plan *plan, const struct site *site,
                                             const struct condition *condition)
{
    g_autofree char *text = condition_respell(condition, spell_enumerator, site);
    struct condition *own = g_hash_table_lookup(plan->conditions, text);
    if (!own) {
        own = condition_parse(text);
        g_hash_table_insert(plan->conditions, own->text, own);
    }
    return own;
}

static bool fail_without_programs(const struct plan_request *request, GError **error)
{
    return FAIL_WITH_HINT(
        error, ERROR_NEEDS_BPF, request->capabilities->why_no_programs,
        "--where %s needs the BPF engine: the kernel's own filters only compare an "
        "event's fields with constants.",
        request->options.condition->text);
}

static bool add_filters(struct plan *plan, const struct plan_request *request, GError **error)
{
    const struct condition *condition = request->options.condition;
    FOR_EACH (struct site, site, plan->sites) {
        bool has_meaning = site->condition_use != CONDITION_UNFIT;
        site->condition_use = use_at(plan, site, condition);
        bool is_used =
            site->condition_use == CONDITION_AT_SITE || site->condition_use == CONDITION_AT_ENTRY;
        site->condition = is_used ? own_condition(plan, site, condition) : NULL;
        site->test = NULL;
        if (condition->syntax && (is_used ? !condition_is_filter(site->condition)
                                          : has_meaning && site->condition_use == CONDITION_UNFIT))
            return fail_without_programs(request, error);
    }
    return true;
}

/* A field that the site lacks has no type, so nothing can be made of what names it. */
static bool names_lacking_field(const struct syntax *syntax, const GArray *fields)
{
    FOR_EACH (struct field, field, fields) {
        if (!field->operand.value.type && !field->operand.shape &&
            syntax_mentions(syntax, field->name))
            return true;
    }
    return false;
}

/* The first trouble is kept, unless that was only a name out of scope. */
static void note_trouble(struct plan *plan, GError *trouble)
{
    if (plan->condition_trouble && !error_is(plan->condition_trouble, ERROR_NO_VARIABLE)) {
        g_error_free(trouble);
        return;
    }
    g_clear_error(&plan->condition_trouble);
    plan->condition_trouble = trouble;
}

bool site_add_test(struct plan *plan, struct site *site, const struct plan_request *request,
                   const GArray *fields, GError **error)
{
    const struct condition *condition = request->options.condition;
    struct evaluation evaluation = evaluation_at_site(site, request->diagnostics);
    g_autoptr(GError) cause = NULL;
    const char *why = "is left out at this site";

    evaluation.fields = fields;
    evaluation.source = condition->text;
    site->condition_use = CONDITION_UNFIT;
    if (condition_needs_kernel(condition))
        return !request->capabilities->runs_programs ||
               FAIL(error, ERROR_NEEDS_TRACEFS,
                    "--where %s is in the words of the kernel's own filters.", condition->text);
    const struct expr *test = names_lacking_field(condition->syntax, fields)
                                  ? expr_unknown(evaluation.origin.trees)
                                  : evaluate_test(&evaluation, condition->syntax, &why, &cause);
    if (error_is(cause, ERROR_NO_VARIABLE) || error_is(cause, ERROR_NO_DEBUG_INFO)) {
        note_trouble(plan, error_of_unknown_name(site, fields, cause, "--where"));
        return true;
    }
    if (error_is(cause, ERROR_NEEDS_TRACEFS) && request->capabilities->runs_programs)
        return FAIL(error, ERROR_NEEDS_TRACEFS, "In --where, a text %s.", cause->message);
    site->condition_use = cause || why ? CONDITION_UNMET : CONDITION_AT_SITE;
    if (site->condition_use == CONDITION_AT_SITE)
        site->test = expr_settle(evaluation.origin.trees, test);
    else
        note_trouble(plan, g_steal_pointer(&cause)
                               ?: g_error_new(CPROBE_ERROR, ERROR_UNAVAILABLE,
                                              "--where needs a value that %s.", why));
    return true;
}

bool plan_settle_condition(struct plan *plan, const struct plan_request *request, GError **error)
{
    unsigned unmet = 0;
    if (!request->capabilities->runs_programs)
        return add_filters(plan, request, error);

    FOR_EACH (struct site, site, plan->sites)
        unmet += site->condition_use == CONDITION_UNMET;
    if (unmet == plan->sites->len)
        return error_pass(error, &plan->condition_trouble);
    if (unmet)
        diagnostics_warn(request->diagnostics, WARNING_MISSED_HITS,
                         plan->condition_trouble->message,
                         "%u of the %u sites of %s can never meet --where.", unmet,
                         plan->sites->len, plan->spec->point_text);
    return true;
}

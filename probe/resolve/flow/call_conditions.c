#include "resolve/call_conditions.h"

#include "resolve/evaluation.h"
#include "resolve/nearest.h"

struct part_search {
    struct evaluation evaluation;
    const struct capabilities *capabilities;
    const struct call_condition *planned;
    GArray *parts; /* struct capture */
};

static bool names_only(const struct syntax *syntax, const char *const *allowed)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    syntax_list_names(syntax, names);
    FOR_EACH_POINTER (const char, name, names) {
        if (!g_strv_contains(allowed, name))
            return false;
    }
    return true;
}

bool condition_needs_call_values(const struct syntax *syntax)
{
    static const char *const always_known[] = {"$duration", "$time", "$pid", "$tid",
                                               "$cpu",      "$comm", NULL};
    return !names_only(syntax, always_known);
}

static bool has_variable(const struct site *site, const char *name, enum variable_kind kind)
{
    struct variable variable;
    return site->place.instance && variable_find(&site->place, name, &variable) &&
           variable.kind == kind;
}

static bool depends_on_end(const struct site *site, const struct syntax *syntax)
{
    return syntax_mentions(syntax, "$retval") || syntax_mentions(syntax, "$duration") ||
           (syntax_mentions(syntax, "retval") && !has_variable(site, "retval", VARIABLE_PARAMETER));
}

static bool reads_memory_at_return(const struct site *site, const struct syntax *syntax)
{
    if (!syntax)
        return false;
    bool follows_pointer = syntax->kind == SYNTAX_ARROW || syntax_is(syntax, SYNTAX_UNARY, "*") ||
                           syntax_is(syntax, SYNTAX_CALL, "path") ||
                           syntax_is(syntax, SYNTAX_CALL, "str");

    return (follows_pointer && depends_on_end(site, syntax)) ||
           syntax_is(syntax, SYNTAX_NAME, "$errno") ||
           syntax_is(syntax, SYNTAX_CALL, "at_return") ||
           reads_memory_at_return(site, syntax->parts[0]) ||
           reads_memory_at_return(site, syntax->parts[1]) ||
           reads_memory_at_return(site, syntax->parts[2]);
}

bool condition_check_no_locals(const struct site *site, const struct condition *condition,
                               GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    syntax_list_names(condition->syntax, names);
    FOR_EACH_POINTER (const char, name, names) {
        if (has_variable(site, name, VARIABLE_LOCAL))
            return FAIL(error, ERROR_FAILED,
                        "%s chooses calls by their parameters, $retval and $duration, and "
                        "'%s' is a local.",
                        condition->option, name);
    }
    return true;
}

/* Checks the names and the types as for a %return probe, where all of them are in scope. */
static bool check_at_return(const struct part_search *search, const struct syntax *syntax,
                            GError **error)
{
    struct evaluation evaluation = search->evaluation;
    struct site end = *evaluation.site;
    g_autoptr(GError) cause = NULL;
    const struct condition *condition = search->planned->condition;
    struct operand operand;
    const char *why;

    if (reads_memory_at_return(&end, syntax))
        return FAIL_WITH_HINT(error, ERROR_FAILED, "'cprobe lines' and 'cprobe trace' can.",
                              "Here %s reads memory only when a call begins, so it cannot use "
                              "$errno or at_return(), or follow $retval.",
                              condition->option);
    end.is_return = true;
    end.exit = target_is_program(end.target) ? EXIT_RETURN : EXIT_NONE;
    evaluation.site = &end;
    if (!condition_check_no_locals(&end, condition, error))
        return false;
    if (search->planned->key)
        evaluate(&evaluation, syntax, &operand, &cause);
    else
        evaluate_test(&evaluation, syntax, &why, &cause);
    return !cause || error_is(cause, ERROR_UNAVAILABLE) || error_pass(error, &cause);
}

static bool is_used_as_truth(const struct syntax *part, const struct syntax *parent)
{
    return !parent || syntax_is(parent, SYNTAX_BINARY, "&&") ||
           syntax_is(parent, SYNTAX_BINARY, "||") || syntax_is(parent, SYNTAX_UNARY, "!") ||
           (parent->kind == SYNTAX_CHOICE && parent->parts[0] == part);
}

/* A part that is optimized out gets a capture with no `expr`, and so is unknown in each call. */
static bool capture_part(const struct part_search *search, const struct syntax *part,
                         const struct syntax *parent, struct capture *capture, GError **error)
{
    const struct evaluation *evaluation = &search->evaluation;
    g_autoptr(GError) cause = NULL;
    const struct argument *key = parent ? NULL : search->planned->key;
    struct reading reading = {.cast = key ? key->cast : (struct form){0},
                              .space = key && key->is_user ? SPACE_USER : SPACE_OWN};
    struct operand operand;
    const char *why = NULL;

    if (!key && is_used_as_truth(part, parent))
        *capture = capture_of_address("", evaluate_test(evaluation, part, &why, &cause));
    else if (evaluate(evaluation, part, &operand, &cause))
        capture_operand(evaluation, &operand, reading, capture, &cause);
    if (why || error_is(cause, ERROR_UNAVAILABLE)) {
        *capture = capture_of_address("", NULL);
        return true;
    }
    return !cause || error_pass(error, &cause);
}

static bool add_part(struct part_search *search, const struct syntax *part,
                     const struct syntax *parent, GError **error)
{
    const struct capabilities *capabilities = search->capabilities;
    const struct argument *key = parent ? NULL : search->planned->key;
    g_autofree char *text =
        key ? g_strconcat(KEY_FIELD_PREFIX, key->text, NULL) : syntax_print(part);
    g_autofree char *shown = syntax_print_plainly(part);
    g_autoptr(GError) cause = NULL;
    struct capture capture = {0};

    if (!capture_part(search, part, parent, &capture, error))
        return false;
    capture.name = g_intern_string(text);
    if (!capabilities->evaluates_conditions && !(capture.expr && capture.expr->op == EXPR_CONSTANT))
        return FAIL_WITH_HINT(
            error, ERROR_NEEDS_BPF, capabilities->why_no_programs,
            "In --where, '%s' needs the BPF engine: with any other, a condition can "
            "use only the numbers that a call records.",
            shown);
    if (!capabilities->can_capture(capabilities, search->evaluation.site, &capture, &cause))
        return FAIL_WITH_HINT(error, cause->code, error_hint(cause), "In %s, '%s' %s.",
                              search->planned->condition->option, shown, cause->message);
    g_array_append_val(search->parts, capture);
    return true;
}

static bool is_arithmetic(const struct syntax *syntax)
{
    if (syntax->kind == SYNTAX_BINARY)
        return syntax->parts[0]->kind != SYNTAX_TEXT && syntax->parts[1]->kind != SYNTAX_TEXT;
    return syntax->kind == SYNTAX_CHOICE || syntax->kind == SYNTAX_CAST ||
           (syntax->kind == SYNTAX_UNARY && !strchr("*&", *syntax->word));
}

/* Without BPF, cprobe does the arithmetic itself, on the parameters that the call has recorded. */
static bool add_parts(struct part_search *search, const struct syntax *syntax,
                      const struct syntax *parent, GError **error)
{
    const struct site *site = search->evaluation.site;
    bool has_programs = search->capabilities->evaluates_conditions;

    if (!parent && search->planned->key && !depends_on_end(site, syntax))
        return add_part(search, syntax, NULL, error);
    if (!condition_needs_call_values(syntax) ||
        (syntax->kind == SYNTAX_NAME && has_variable(site, syntax->word, VARIABLE_PARAMETER)))
        return true;
    if (!depends_on_end(site, syntax) && (has_programs || !is_arithmetic(syntax)))
        return add_part(search, syntax, parent, error);
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->parts) && syntax->parts[i]; i++) {
        if (!add_parts(search, syntax->parts[i], syntax, error))
            return false;
    }
    return true;
}

/*
 * The condition may be meant for other functions, so a missing name says less than any other error.
 * Of the functions that lack a name, the one that gets furthest in the text is the likeliest.
 */
enum { RANK_NO_DEBUG_INFO, RANK_NO_RESULT, RANK_MISSING_NAME, RANK_OTHER = INT_MAX };

static bool lacks_name(const GError *cause)
{
    return error_is(cause, ERROR_NO_VARIABLE) || error_is(cause, ERROR_NO_DEBUG_INFO);
}

static bool lacks_result(const struct site *site, const struct syntax *syntax)
{
    return site->place.instance && syntax_mentions(syntax, "$retval") &&
           type_kind(instance_prototype(site->place.instance)->result) == TYPE_VOID;
}

static bool has_similar_variable(const struct site *site, const GError *cause)
{
    g_autofree char *name = missing_name_of(cause);
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    struct nearest nearest = nearest_to(name);

    FOR_EACH (struct variable, variable, variables)
        nearest_consider(&nearest, variable->name);
    return nearest.count;
}

static size_t rank_of(const struct site *site, const struct syntax *syntax, const GError *cause)
{
    if (lacks_result(site, syntax))
        return RANK_NO_RESULT;
    if (!lacks_name(cause))
        return RANK_OTHER;
    if (!site->place.instance)
        return RANK_NO_DEBUG_INFO;
    return RANK_MISSING_NAME + 2 * error_span(cause).offset + has_similar_variable(site, cause);
}

/* The sites that `graph` plans have only an instance. */
static const char *function_of(const struct site *site)
{
    return site->function || !site->place.instance ? site->function : site->place.instance->name;
}

static bool explain_missing_name(const char *option, const struct site *site, const GError *cause,
                                 GError **error)
{
    static const char *const need_dollar[] = {"duration", "time", "pid", "tid", NULL};
    g_autofree char *name = missing_name_of(cause);
    g_autofree char *question = g_strdup_printf("Did you mean $%s?", name);
    g_autoptr(GArray) no_fields = ARRAY_OF(struct field);
    g_autoptr(GError) unknown = error_of_unknown_name(site, no_fields, cause, option);
    bool lacks_dollar = g_strv_contains(need_dollar, name);

    if (!site->place.instance && !lacks_dollar)
        return FAIL_WITH_HINT(error, ERROR_NO_VARIABLE,
                              "Rebuild it with -g, or install its debug package. $duration needs "
                              "no debug information.",
                              "%s names '%s', but %s has no debug information for %s.", option,
                              name, site->target->path, function_of(site));
    return FAIL_WITH_HINT(error, ERROR_NO_VARIABLE, lacks_dollar ? question : error_hint(unknown),
                          "%s names '%s', which is neither a parameter of %s nor a global.", option,
                          name, function_of(site));
}

static void note_trouble(struct call_condition *planned, const struct site *site,
                         const GError *cause)
{
    size_t rank = rank_of(site, planned->condition->syntax, cause);

    if (planned->trouble && rank <= planned->trouble_rank)
        return;
    g_clear_error(&planned->trouble);
    planned->trouble_rank = rank;
    if (rank == RANK_OTHER) {
        planned->trouble = g_error_copy(cause);
    } else if (rank == RANK_NO_RESULT) {
        (void)FAIL(&planned->trouble, ERROR_NO_VARIABLE,
                   "%s names '$retval', but %s returns no value.", planned->condition->option,
                   function_of(site));
    } else {
        explain_missing_name(planned->condition->option, site, cause, &planned->trouble);
        error_set_span(&planned->trouble, error_span(cause));
    }
}

GArray *call_condition_parts(struct call_condition *planned, const struct site *start,
                             const struct capabilities *capabilities)
{
    const struct syntax *syntax = planned->condition->syntax;
    g_autoptr(GArray) no_fields = ARRAY_OF(struct field);
    g_autoptr(GError) cause = NULL;
    struct part_search search = {.evaluation = evaluation_at_site(start, NULL),
                                 .capabilities = capabilities,
                                 .planned = planned,
                                 .parts = ARRAY_OF(struct capture)};

    search.evaluation.fields = no_fields;
    search.evaluation.source = planned->condition->text;
    planned->functions_tried++;
    if (check_at_return(&search, syntax, &cause) && add_parts(&search, syntax, NULL, &cause)) {
        planned->has_fitted = true;
        return search.parts;
    }
    note_trouble(planned, start, cause);
    return g_array_set_size(search.parts, 0);
}

bool call_condition_check(const struct call_condition *planned, GError **error)
{
    const GError *trouble = planned->trouble;

    if (planned->has_fitted)
        return true;
    if (!trouble)
        return FAIL(error, ERROR_FAILED,
                    "%s needs the function's types, and there is no debug information for it.",
                    planned->condition->option);
    if (planned->functions_tried > 1 && error_is(trouble, ERROR_NO_VARIABLE))
        return FAIL_WITH_HINT(
            error, ERROR_NO_VARIABLE, error_hint(trouble),
            "None of the %u functions has everything that %s names. For example, %s",
            planned->functions_tried, planned->condition->option, trouble->message);
    g_propagate_error(error, g_error_copy(trouble));
    return false;
}

void call_condition_clear(struct call_condition *planned)
{
    g_clear_error(&planned->trouble);
}

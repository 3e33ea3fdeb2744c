#include "resolve/counterparts.h"

#include "../points/entry_links.h"
#include "../tracepoints/tracepoint_scope.h"
#include "resolve/evaluation.h"

/* Go moves a goroutine's stack, so a pointer parameter may be stale at the return. */
static bool site_takes_counterparts(const struct site *site, const struct plan_request *request)
{
    return request->options.compares_memory && site->is_return &&
           request->capabilities->pairs_calls && site->place.instance &&
           instance_language(site->place.instance) != LANGUAGE_GO;
}

/* Returns whether the expression is tied to the entry or the return, as $retval is. */
static bool belongs_to_one_moment(const struct syntax *syntax)
{
    if (!syntax)
        return false;
    if ((syntax->kind == SYNTAX_NAME && *syntax->word == '$' &&
         !g_str_has_prefix(syntax->word, "$arg") && strcmp(syntax->word, "$current") != 0) ||
        syntax_is(syntax, SYNTAX_CALL, "at_entry") || syntax_is(syntax, SYNTAX_CALL, "at_return"))
        return true;
    return belongs_to_one_moment(syntax->parts[0]) || belongs_to_one_moment(syntax->parts[1]) ||
           belongs_to_one_moment(syntax->parts[2]);
}

static bool reads_memory_only_at_return(const struct capture *field)
{
    return !capture_needs_entry(field) && (field->shape || expr_contains(field->expr, EXPR_LOAD));
}

static bool reads_present_memory(const struct expr *expr)
{
    return expr && expr->op != EXPR_SAVED &&
           (expr->op == EXPR_LOAD || reads_present_memory(expr->a) ||
            reads_present_memory(expr->b) || reads_present_memory(expr->c));
}

/* A bare parameter always shows the value that was passed, even if it owns memory. */
static bool may_change(const struct capture *field, const struct syntax *syntax)
{
    if (!capture_is_read_at_entry(field))
        return reads_memory_only_at_return(field);
    return capture_follows_parameter(field) || syntax->kind != SYNTAX_NAME;
}

static bool capture_other_reading(const struct site *site, const struct plan_request *request,
                                  const struct capture *field, struct capture *other)
{
    const struct argument *argument = request->spec->arguments->pdata[field->argument];
    g_autoptr(Diagnostics) discarded = diagnostics_new();
    struct evaluation evaluation = evaluation_at_site(site, discarded);
    struct reading reading = {
        .cast = argument->cast,
        .space = argument->is_user && !target_is_program(site->target) ? SPACE_USER : SPACE_OWN};
    struct operand operand;

    if (argument->kind != ARGUMENT_EXPRESSION || belongs_to_one_moment(argument->syntax) ||
        !may_change(field, argument->syntax) || capture_is_constant_in_call(site, field))
        return false;
    evaluation.source = argument->source;
    evaluation.moment = capture_is_read_at_entry(field) ? MOMENT_RETURN : MOMENT_ENTRY;
    return evaluate(&evaluation, argument->syntax, &operand, NULL) &&
           capture_operand(&evaluation, &operand, reading, other, NULL) &&
           capture_is_read_at_entry(other) != capture_is_read_at_entry(field) &&
           (other->shape || reads_present_memory(other->expr)) &&
           capture_can_reach_entry(site, other, NULL);
}

void site_add_counterparts(struct site *site, const struct plan_request *request)
{
    const struct capabilities *capabilities = request->capabilities;
    unsigned count = site_takes_counterparts(site, request) ? site->captures->len : 0;

    for (unsigned i = 0; i < count; i++) {
        struct capture field = g_array_index(site->captures, struct capture, i);
        struct capture other = {.name = field.name, .argument = COUNTERPART_OF_FIELD};

        if (field.argument < 0 || !capture_other_reading(site, request, &field, &other) ||
            !capabilities->can_capture(capabilities, site, &other, NULL))
            continue;
        g_array_append_val(site->captures, other);
        if (capabilities->size_fraction(capabilities, site) <= 1)
            continue;
        g_array_set_size(site->captures, site->captures->len - 1);
        diagnostics_warn(request->diagnostics, WARNING_OMITTED_VALUE, NULL,
                         "'%s' is too large to read twice, so it is shown only as it is at the %s.",
                         field.name, capture_is_read_at_entry(&field) ? "entry" : "return");
    }
}

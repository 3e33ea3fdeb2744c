#include "extras.h"

#include "../points/entry_links.h"
#include "resolve/extra_uses.h"
#include "verbatim.h"

/* An argument that only names a field is shown exactly as the event would show that field. */
static bool copy_field(const struct site *site, const struct argument *argument,
                       struct capture *capture)
{
    bool is_name = argument->syntax && argument->syntax->kind == SYNTAX_NAME &&
                   argument->cast.kind == FORM_NONE;
    const struct capture *field = is_name ? site_capture_named(site, argument->syntax->word) : NULL;

    if (field)
        *capture = *field;
    return field;
}

static bool capture_extra(const struct site *site, const struct plan_request *request,
                          const GArray *fields, const struct argument *argument,
                          struct capture *capture, GError **error)
{
    struct evaluation evaluation = evaluation_at_site(site, request->diagnostics);
    struct reading reading = {
        .cast = argument->cast,
        .space = argument->is_user && !target_is_program(site->target) ? SPACE_USER : SPACE_OWN};
    struct operand operand;

    evaluation.fields = fields;
    evaluation.source = argument->source;
    if (copy_field(site, argument, capture))
        return true;
    if (argument->fetch &&
        (!argument->syntax || (!site->place.instance && !form_is_own(argument->cast))))
        return capture_verbatim(site,
                                &(struct verbatim_argument){.point = &request->spec->point,
                                                            .text = argument->fetch,
                                                            .reading = reading,
                                                            .capabilities = request->capabilities},
                                capture, error);
    return evaluate(&evaluation, argument->syntax, &operand, error) &&
           capture_operand(&evaluation, &operand, reading, capture, error);
}

static GError *explained(const struct site *site, const GArray *fields,
                         const struct argument *argument, const GError *cause)
{
    GError *error = NULL;
    if (error_is(cause, ERROR_NO_VARIABLE))
        return error_of_unknown_name(site, fields, cause, argument->text);
    if (error_is(cause, ERROR_FAILED))
        return g_error_copy(cause);
    (void)FAIL_WITH_HINT(&error, cause->code, error_hint(cause), "'%s' %s.", argument->text,
                         cause->message);
    return error;
}

void site_add_extras(struct site *site, const struct plan_request *request, const GArray *fields,
                     GPtrArray *troubles)
{
    const struct capabilities *capabilities = request->capabilities;
    for (unsigned i = 0; i < troubles->len; i++) {
        const struct argument *argument = request->options.extras->pdata[i];
        g_autofree char *name = g_strdup_printf(EXTRA_NAME_FORMAT, i);
        g_autoptr(GError) cause = NULL;
        struct capture capture = {.name = argument->text};

        if (!capture_extra(site, request, fields, argument, &capture, &cause) ||
            (argument->is_summed && !capture_check_summable(&capture, argument->text, &cause)) ||
            !capture_can_reach_entry(site, &capture, &cause) ||
            !capabilities->can_capture(capabilities, site, &capture, &cause)) {
            capture = capture_of_address(name, NULL);
            troubles->pdata[i] = troubles->pdata[i] ?: explained(site, fields, argument, cause);
        }
        capture.name = arena_keep_string(site->target->image->arena, name);
        capture.argument = (int)(request->spec->arguments->len + i);
        g_array_append_val(site->captures, capture);
    }
}

bool plan_check_extras(const struct plan *plan, const struct plan_request *request,
                       const GPtrArray *troubles, GError **error)
{
    for (unsigned i = 0; i < troubles->len; i++) {
        const GError *trouble = troubles->pdata[i];
        const struct argument *argument = request->options.extras->pdata[i];
        unsigned lacking = 0;

        FOR_EACH (struct site, site, plan->sites) {
            const struct capture *capture = &g_array_index(site->captures, struct capture,
                                                           site->captures->len - troubles->len + i);
            lacking += !capture->expr && !capture->shape && !capture->verbatim;
        }
        struct extra_use *use =
            request->options.extra_uses ? &request->options.extra_uses[i] : NULL;
        if (use && lacking == plan->sites->len && error_is(trouble, ERROR_NO_VARIABLE)) {
            extra_use_note_lack(use, plan->spec->point_text, trouble);
            continue;
        }
        if (use)
            use->is_known = true;
        if (lacking == plan->sites->len) {
            g_propagate_error(error, g_error_copy(trouble));
            return false;
        }
        if (lacking)
            diagnostics_warn(request->diagnostics, WARNING_OMITTED_VALUE, trouble->message,
                             "'%s' is unknown at %u of the %u sites of %s.", argument->text,
                             lacking, plan->sites->len, plan->spec->point_text);
    }
    return true;
}

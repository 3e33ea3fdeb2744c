#include "unassigned.h"

#include "dwarf/instances.h"

/* A field's name tells only for $vars: that of s->n is also n. */
static bool is_recorded(const struct site *site, const struct spec *spec, const char *name)
{
    FOR_EACH (struct capture, capture, site->captures) {
        const struct argument *argument =
            capture->argument == UNNAMED_IN_SPEC ? NULL : spec->arguments->pdata[capture->argument];
        if (argument
                ? argument->kind == ARGUMENT_EXPRESSION && syntax_mentions(argument->syntax, name)
                : strcmp(capture->name, name) == 0)
            return true;
    }
    return false;
}

/* Optimized code gives a variable no location until it has a value, unless it lives on the stack.
 */
static bool is_unassigned(const struct place *place, const struct variable *variable)
{
    bool is_at_entry = place->is_past_prologue || place->address == place->instance->entry;
    if (place->line ? variable_declared_line(variable) < place->line : !is_at_entry)
        return false;
    const struct piece *piece = variable_location(place, variable).pieces;
    return piece->kind == PIECE_MEMORY && expr_registers(piece->expr);
}

void note_unassigned_locals(const struct site *site, const struct spec *spec,
                            struct diagnostics *diagnostics)
{
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH (struct variable, variable, variables) {
        if (variable->kind == VARIABLE_LOCAL && is_recorded(site, spec, variable->name) &&
            is_unassigned(&site->place, variable))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", variable->name);
    }
    if (!names->len || !diagnostics)
        return;
    g_autofree char *message = g_strdup_printf(
        "The probe in %s comes before the declaration of %s has run, so that may show stale bytes.",
        site->function, names->str);
    diagnostics_add_once(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                          .code = WARNING_OMITTED_VALUE,
                                                          .message = message});
}

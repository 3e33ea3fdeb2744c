/*
 * Fetches in the kernel's own syntax. They are passed on as they are, except that $retval and $argN
 * stand for values of the program. A register holds leftovers where there is no such value, and
 * above a narrow one, so these two are held to what the debug information says.
 */
#include "arguments.h"

#include <dwarf.h>

static void pass_on(struct image *image, const struct argument *argument, struct field *field)
{
    const char *base = argument->base;
    field_set_raw_type(image, field, argument->type);
    /* The kernel reads a string only from a memory operand. */
    bool needs_memory =
        field->form == FIELD_STRING &&
        (strcmp(base, "$retval") == 0 || *base == '%' || g_str_has_prefix(base, "$arg"));
    g_autofree char *text = g_strdup_printf(needs_memory ? "+0(%s)" : "%s", base);
    field->raw = image_keep_string(image, text);
}

static bool check_presence(const struct value *value, GError **error)
{
    const struct piece *piece = value->location.count ? value->location.pieces : NULL;
    return !piece || piece->kind != PIECE_MISSING ||
           FAIL(error, ERROR_UNAVAILABLE, "%s", piece->why_missing);
}

/* As in "+8($retval)". */
static bool is_dereferenced(const struct argument *argument)
{
    return *argument->base != '$';
}

static bool fit_to_result(const struct argument_site *site, const struct argument *argument,
                          struct field *field, GError **error)
{
    struct image *image = site->fetch.target->image;
    const struct instance *function = &site->spot->place.instance;
    struct value result = value_of_result(image, function);
    enum shape_kind kind = value_shape(image, &result).kind;

    if (kind == SHAPE_VOID)
        return field_from_value(site, result, NULL, field, error);
    /* Whoever writes this knows that the structure is returned by its address. */
    if (is_dereferenced(argument) && kind == SHAPE_STRUCT &&
        !result_may_be_dropped(image, function))
        return true;
    if (!check_presence(&result, error))
        return false;
    if (is_dereferenced(argument))
        return true;

    bool is_in_registers = result.location.pieces->kind == PIECE_VALUE;
    bool is_one_word = is_in_registers && result.location.count == 1;
    if (argument->type && is_in_registers)
        return field_fit_raw_type(image, &result, argument->type, field, error);
    /* As in perf, a probe that is added records the whole register. */
    if (!argument->type && is_one_word && (!site->is_recorded || kind == SHAPE_STRUCT))
        return true;
    *field = (struct field){.name = field->name, .is_user = field->is_user};
    return field_from_value(site, result, argument->type, field, error);
}

static bool fit_to_parameter(const struct argument_site *site, const struct argument *argument,
                             unsigned number, struct field *field, GError **error)
{
    struct image *image = site->fetch.target->image;
    const struct spot *spot = site->spot;
    struct value parameter;

    if (!spot->called && instance_is_inlined(&spot->place.instance))
        return FAIL(error, ERROR_UNAVAILABLE,
                    "is not passed to an inlined copy; name the parameter");
    /* Whoever names a clone's symbol means that clone's own registers. */
    if (!spot->is_call || strchr(spot->function, '.') ||
        !value_of_argument(image, &spot->place, number, &parameter))
        return true;
    return check_presence(&parameter, error) &&
           (is_dereferenced(argument) || !argument->type ||
            field_fit_raw_type(image, &parameter, argument->type, field, error));
}

bool field_from_raw(const struct argument_site *site, const struct argument *argument,
                    struct field *field, GError **error)
{
    const struct instance *function = &site->spot->place.instance;
    const char *word = strchr(argument->base, '$');

    pass_on(site->fetch.target->image, argument, field);
    if (!word || !function->die.addr || instance_language(function) == DW_LANG_Mips_Assembler)
        return true;
    if (g_str_has_prefix(word, "$retval"))
        return fit_to_result(site, argument, field, error);
    if (g_str_has_prefix(word, "$arg") && site->fetch.target->probe_kind == PROBE_KERNEL)
        return fit_to_parameter(site, argument, g_ascii_strtoull(word + strlen("$arg"), NULL, 10),
                                field, error);
    return true;
}

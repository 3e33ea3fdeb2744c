#include "verbatim.h"

#include "../expression/call_values.h"
#include "../expression/operand_names.h"
#include "binary/arch.h"

static bool check_presence(const struct value *value, GError **error)
{
    const struct piece *piece = value->location.count ? value->location.pieces : NULL;
    return !piece || piece->kind != PIECE_MISSING ||
           FAIL(error, ERROR_UNAVAILABLE, "%s", piece->why_missing);
}

/* Returns whether the fetch reads through the value, as "+8($retval)" does. */
static bool is_dereferenced(const struct verbatim_argument *argument)
{
    return *argument->text != '$';
}

static bool fit_to_result(const struct site *site, const struct verbatim_argument *argument,
                          struct capture *capture, GError **error)
{
    struct arena *trees = site->target->image->trees;
    struct evaluation evaluation = evaluation_at_site(site, NULL);
    struct value result = value_of_result(site);
    bool has_cast = argument->reading.cast.kind != FORM_NONE;
    bool is_shown_whole =
        !has_cast && argument->capabilities->reads_aggregates && !is_dereferenced(argument);

    evaluation.origin.shows_collections = evaluation.origin.shows_dynamic_types =
        argument->capabilities->runs_walks;
    evaluation.origin.followed_pointers = argument->followed_pointers;
    if (type_kind(result.type) == TYPE_VOID || type_kind(result.type) == TYPE_UNKNOWN)
        return capture_value(trees, result, (struct reading){0}, capture, error);
    /* A user who dereferences $retval knows that the structure is returned by its address. */
    if (is_dereferenced(argument) && type_is_record(result.type) &&
        instance_prototype(site->place.instance)->signature == SIGNATURE_KEPT)
        return true;
    if (!check_presence(&result, error))
        return false;
    /* The raw fetch would read the general register. */
    bool is_in_vector = expr_contains(result.location.pieces->expr, EXPR_VECTOR);
    if (is_dereferenced(argument))
        return !is_in_vector || FAIL(error, ERROR_UNAVAILABLE, "is a float, and not an address");

    bool is_in_registers = result.location.pieces->kind == PIECE_VALUE && !is_in_vector;
    bool is_one_word = is_in_registers && result.location.count == 1;
    bool is_text = form_is_string(argument->reading.cast) &&
                   container_of_value(&evaluation.origin, result).kind == CONTAINER_TEXT;
    if (has_cast && is_in_registers && !is_text) {
        capture->form = argument->reading.cast;
        return form_fit_to_value(&capture->form, &result, error);
    }
    /* As in perf, a probe from --add records the whole register. */
    if (!has_cast && is_one_word && !is_shown_whole &&
        (!argument->capabilities->is_recording || type_is_record(result.type)))
        return true;
    capture->verbatim = NULL;
    return capture_operand(&evaluation, &(struct operand){.value = result}, argument->reading,
                           capture, error);
}

static bool fit_to_parameter(const struct site *site, const struct verbatim_argument *argument,
                             unsigned number, struct capture *capture, GError **error)
{
    struct value parameter;

    if (instance_is_inlined(site->place.instance) && !point_is_exact(argument->point))
        return FAIL(error, ERROR_UNAVAILABLE,
                    "is not passed to an inlined copy; name the parameter");
    /* A user who names a clone's symbol means that clone's own registers. */
    if (!site->entry || strchr(site->function, '.') || !value_of_argument(site, number, &parameter))
        return true;
    if (!check_presence(&parameter, error))
        return false;
    if (is_dereferenced(argument) || argument->reading.cast.kind == FORM_NONE)
        return true;
    capture->form = argument->reading.cast;
    return form_fit_to_value(&capture->form, &parameter, error);
}

/* Only a return probe understands $retval, so an exit site names the register instead. */
static const char *spell_for(const struct site *site, const char *text)
{
    struct image *image = site->target->image;
    const struct arch *arch = binary_arch(image->binary);
    g_autoptr(GString) spelt = g_string_new(text);
    g_autofree char *result = g_strconcat("%", arch->register_names[arch->return_value], NULL);

    if (site->exit != EXIT_NONE)
        g_string_replace(spelt, "$retval", result, 0);
    return arena_keep_string(image->arena, spelt->str);
}

/* A tracepoint has no registers or stack, so only the fetches that name a value apply to it. */
static bool capture_at_tracepoint(const struct site *site, const struct verbatim_argument *argument,
                                  struct capture *capture, GError **error)
{
    struct evaluation evaluation = evaluation_at_site(site, NULL);
    bool is_argument = g_str_has_prefix(argument->text, "$arg");
    struct operand operand;

    if (!is_argument &&
        !g_strv_contains((const char *[]){"$retval", "$comm", NULL}, argument->text))
        return FAIL(error, ERROR_FAILED, "Semantic error: a tracepoint has no %s.", argument->text);
    if (!operand_of_name(&evaluation, argument->text + is_argument, &operand, NULL))
        return FAIL(error, ERROR_UNAVAILABLE, "is not among the values of %s", site->function);
    return capture_operand(&evaluation, &operand, argument->reading, capture, error);
}

bool capture_verbatim(const struct site *site, const struct verbatim_argument *argument,
                      struct capture *capture, GError **error)
{
    if (site->tracepoint)
        return capture_at_tracepoint(site, argument, capture, error);
    const struct instance *function = site->place.instance;
    const char *word = strchr(argument->text, '$');

    if (form_is_own(argument->reading.cast))
        return FAIL(
            error, ERROR_FAILED,
            "Semantic error: a fetch in the kernel's syntax takes only the kernel's types.");
    capture->verbatim = spell_for(site, argument->text);
    capture->form = argument->reading.cast;
    if (form_is_number(capture->form) && !capture->form.size)
        capture->form.size = sizeof(uint64_t);
    if (!word || !function || instance_language(function) == LANGUAGE_ASSEMBLY)
        return true;
    if (g_str_has_prefix(word, "$retval"))
        return fit_to_result(site, argument, capture, error);
    if (g_str_has_prefix(word, "$arg") && !target_is_program(site->target))
        return fit_to_parameter(site, argument, g_ascii_strtoull(word + strlen("$arg"), NULL, 10),
                                capture, error);
    return true;
}

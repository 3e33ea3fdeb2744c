/* Turns an operand into a capture: one that tracefs can fetch if possible, and otherwise a
 * shape. */
#include "../expression/lookups.h"
#include "../expression/operators.h"
#include "../expression/texts.h"
#include "../tracepoints/tracepoint_scope.h"
#include "capture_forms.h"
#include "value/moments.h"
#include "value/value_shapes.h"

enum { IPV6_BYTES = 16 };

static bool set_shape(struct capture *capture, const struct shape *shape, const char *why,
                      GError **error)
{
    capture->shape = shape;
    capture->expr = NULL;
    capture->form = (struct form){0};
    return shape || FAIL(error, ERROR_UNAVAILABLE, "%s", why);
}

static bool fail_to_cast(struct form cast, const struct type *type, GError **error)
{
    g_autofree char *wanted = form_name(cast);
    g_autofree char *own = type ? type_name(type) : g_strdup("a text or a list");
    return FAIL(error, ERROR_FAILED, "Failed to cast into %s: %s cannot be shown in that form.",
                wanted, own);
}

static bool capture_ipv6(const struct evaluation *evaluation, struct value value,
                         struct capture *capture, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const char *why;

    if (type_is_address(value.type)) {
        const struct expr *address = value_read(trees, &value, &why);
        value = value_in_memory(trees, NULL, address, why);
    } else if (type_size(value.type) != IPV6_BYTES) {
        return fail_to_cast((struct form){.kind = FORM_IPV6}, value.type, error);
    }
    value.type = type_array_of(trees, type_of_integer(TYPE_UNSIGNED, 1), IPV6_BYTES);
    const struct shape *bytes = shape_of_value(&evaluation->origin, value, &why);
    struct shape *address = bytes ? arena_copy(trees, bytes, sizeof(*bytes)) : NULL;
    if (address)
        address->meaning = (struct meaning){.kind = MEANING_IPV6, .is_outright = true};
    return set_shape(capture, address, why, error);
}

static bool capture_in_own_form(const struct evaluation *evaluation, struct value value,
                                struct reading reading, struct capture *capture, GError **error)
{
    static const enum meaning_kind meanings[] = {[FORM_ERRNO] = MEANING_ERRNO,
                                                 [FORM_IPV4] = MEANING_IPV4,
                                                 [FORM_BIG_ENDIAN] = MEANING_NETWORK_ORDER,
                                                 [FORM_OCTAL] = MEANING_OCTAL,
                                                 [FORM_SYMBOL] = MEANING_SYMBOL};
    struct form cast = reading.cast;
    uint64_t size = type_size(value.type);

    if (cast.kind == FORM_IPV6)
        return capture_ipv6(evaluation, value, capture, error);
    /* A struct in_addr or an array of four bytes is read as a 32-bit number. */
    if (cast.kind == FORM_IPV4 && !type_is_scalar(value.type) && size == sizeof(uint32_t))
        value.type = type_of_integer(TYPE_UNSIGNED, size);
    if ((!type_is_integer(value.type) && !type_is_address(value.type)) ||
        (cast.kind == FORM_IPV4 && size != sizeof(uint32_t)))
        return fail_to_cast(cast, value.type, error);
    reading.cast = (struct form){.kind = cast.kind == FORM_ERRNO ? FORM_SIGNED : FORM_NONE};
    if (!capture_value(evaluation->origin.trees, value, reading, capture, error))
        return false;
    capture->meaning = (struct meaning){.kind = meanings[cast.kind], .is_outright = true};
    /* A positive result is usually a count or a descriptor rather than an errno. The same holds for
     * any positive number in the kernel. */
    bool is_result = evaluation->site && evaluation->site->is_return && !value.is_behind_pointer &&
                     !expr_contains(capture->expr, EXPR_PASSED);
    if (cast.kind == FORM_ERRNO && (is_result || evaluation->origin.home == TYPE_OF_KERNEL))
        capture->meaning.kind = MEANING_ERROR;
    return true;
}

/* A search that has seen the whole map can say that the key is absent. One that gave up has no
 * value. */
static bool capture_found(const struct evaluation *evaluation, struct value value,
                          struct capture *capture, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct expr *address = address_found_in_map(trees, value);
    const char *why;
    struct alternative both[] = {
        {.when = expr_not(trees, address), .is_nil = address, .nil_meaning = MEANING_ABSENT},
        {.payload = value_in_memory(trees, value.type, address, NULL)}};
    const struct shape *shape =
        shape_of_choice(&evaluation->origin,
                        &(struct container){.kind = CONTAINER_CHOICE,
                                            .alternatives = both,
                                            .alternative_count = G_N_ELEMENTS(both)},
                        &why);

    capture->is_behind_pointer = true;
    return set_shape(capture, shape, why, error);
}

static bool capture_typed(const struct evaluation *evaluation, struct value value,
                          struct reading reading, struct capture *capture, GError **error)
{
    const struct type_origin *origin = &evaluation->origin;
    struct container container = evaluation->keeps_boxes && type_is_scalar(value.type)
                                     ? (struct container){0}
                                     : container_to_show(origin, value);
    bool is_uncast = reading.cast.kind == FORM_NONE ||
                     (form_is_string(reading.cast) && container.kind == CONTAINER_TEXT);
    bool names_program_symbol =
        reading.cast.kind == FORM_SYMBOL && !reading.cast.count && origin->home == TYPE_OF_PROGRAM;
    const char *why;

    if (form_is_own(reading.cast) || names_program_symbol)
        return capture_in_own_form(evaluation, value, reading, capture, error);
    if (is_uncast && origin->shows_dynamic_types && address_found_in_map(origin->trees, value))
        return capture_found(evaluation, value, capture, error);
    if (!is_uncast || (!(origin->followed_pointers && type_can_be_followed(value.type)) &&
                       container.kind == CONTAINER_NONE && !type_is_record(value.type) &&
                       !type_is_method_pointer(value.type) && !value_is_wide_integer(&value) &&
                       type_kind(value.type) != TYPE_ARRAY)) {
        if (!capture_value(origin->trees, value, reading, capture, error))
            return false;
        if (is_uncast)
            capture->meaning = meaning_of_type(value.type, capture->name, origin->home);
        return true;
    }
    if (type_kind(value.type) == TYPE_ARRAY &&
        capture_value(origin->trees, value, reading, capture, NULL))
        return true;
    const struct shape *shape = shape_of_value(origin, value, &why);
    capture->is_behind_pointer = value.is_behind_pointer;
    return set_shape(capture, shape, why, error);
}

/* A tracepoint's variable may be shown in a way that its type does not imply. */
static bool capture_tracepoint_variable(const struct evaluation *evaluation, struct value value,
                                        const struct tracepoint_variable *variable,
                                        struct capture *capture, GError **error)
{
    struct reading reading = {.cast = {.kind = variable->is_string ? FORM_STRING : FORM_NONE}};
    const char *why;

    if (variable->meaning.kind == MEANING_NONE || type_is_scalar(value.type)) {
        if (!capture_typed(evaluation, value, reading, capture, error))
            return false;
        capture->meaning = variable->meaning.kind ? variable->meaning : capture->meaning;
        return true;
    }
    const struct shape *bytes = shape_of_value(&evaluation->origin, value, &why);
    struct shape *labelled =
        bytes ? arena_copy(evaluation->origin.trees, bytes, sizeof(*bytes)) : NULL;
    if (labelled)
        labelled->meaning = variable->meaning;
    return set_shape(capture, labelled, why, error);
}

static bool capture_at_site(const struct evaluation *evaluation, struct value value,
                            struct reading reading, struct capture *capture, GError **error)
{
    const struct site *site = evaluation->site;
    const struct tracepoint_variable *variable =
        site && site->tracepoint && reading.cast.kind == FORM_NONE
            ? tracepoint_variable_of(site, &value)
            : NULL;
    return variable ? capture_tracepoint_variable(evaluation, value, variable, capture, error)
                    : capture_typed(evaluation, value, reading, capture, error);
}

static void settle(struct arena *trees, struct capture *capture)
{
    if (capture->shape) {
        capture->shape = shape_settle(trees, capture->shape);
    } else if (exprs_are_of_entry(capture->expr, NULL)) {
        capture->expr = expr_at_entry(trees, capture->expr);
        capture->is_from_entry = true;
    } else {
        capture->expr = expr_settle(trees, capture->expr);
    }
}

bool capture_operand(const struct evaluation *evaluation, const struct operand *operand,
                     struct reading reading, struct capture *capture, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct value value = operand->value;
    struct scalar character;

    if (operand->literal) {
        if (!scalar_of_operand(evaluation, operand, "recorded by itself", &character, error))
            return false;
        value = operand_of_scalar(trees, character).value;
    }
    if (operand->shape) {
        bool is_text = operand->shape->kind == SHAPE_TEXT;
        if (reading.cast.kind != FORM_NONE && !(is_text && form_is_string(reading.cast)))
            return fail_to_cast(reading.cast, NULL, error);
        set_shape(capture, operand->shape, NULL, NULL);
    } else if (!capture_at_site(evaluation, value, reading, capture, error)) {
        return false;
    }
    settle(trees, capture);
    return true;
}

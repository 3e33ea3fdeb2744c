#include "capture_forms.h"

#include "base/units.h"
#include "spec/spec.h"
#include "value/value_shapes.h"

static bool set_expr(struct capture *capture, const struct expr *expr, const char *why,
                     GError **error)
{
    capture->expr = expr;
    return expr || FAIL(error, ERROR_UNAVAILABLE, "%s", why);
}

/* A string or array is read as memory: the start of an array, or what a pointer points to. */
static bool read_sequence(struct arena *trees, struct value value, struct reading reading,
                          struct capture *capture, GError **error)
{
    struct value element = value;
    bool is_indexed = value_first_element(trees, &element, NULL);
    bool is_void_pointer = type_is_address(value.type) && !is_indexed;
    bool is_string = form_is_string(reading.cast);
    /* System calls take their pointers as numbers. */
    bool is_user_address = is_string && reading.cast.kind == FORM_USER_STRING &&
                           type_is_integer(value.type) && type_size(value.type) == WORD_BYTES;
    uint64_t count = type_array_layout(value.type).count;
    const char *why = NULL;

    if (is_string && !is_void_pointer && !is_user_address &&
        !(is_indexed && type_is_character(element.type))) {
        g_autofree char *name = type_name(value.type);
        return FAIL(error, ERROR_FAILED,
                    "Failed to cast into string: %s is neither a pointer to characters nor an "
                    "array of them.",
                    name);
    }
    const struct expr *address =
        is_user_address ? value_read(trees, &value, &why) : value_address(trees, &element, &why);
    capture->form = reading.cast;
    if (is_string && reading.space == SPACE_USER)
        capture->form.kind = FORM_USER_STRING;
    capture->most_length = count > 1 ? MIN(count, UINT_MAX) : 0;
    capture->is_behind_pointer = element.is_behind_pointer;
    return set_expr(capture, address ? expr_load(trees, address, 1) : NULL, why, error);
}

static bool read_array(struct arena *trees, struct value value, struct reading reading,
                       struct capture *capture, GError **error)
{
    uint64_t count = type_array_layout(value.type).count;
    const struct type *element = type_target(value.type);
    g_autofree char *name = type_name(element);

    if (strcmp(name, "char") == 0) {
        reading.cast = (struct form){.kind = FORM_STRING};
        return read_sequence(trees, value, reading, capture, error);
    }
    reading.cast = form_of_type(element);
    if (!(type_is_integer(element) || type_is_address(element)) || type_is_big_endian(element) ||
        reading.cast.size != type_size(element) || !count || count > MOST_ARRAY_ELEMENTS)
        return FAIL(error, ERROR_UNAVAILABLE, "is an array; name an element of it");
    reading.cast.count = count;
    return read_sequence(trees, value, reading, capture, error);
}

static bool check_bits(struct form cast, const struct value *value, GError **error)
{
    uint64_t end = cast.first_bit + cast.bit_count;
    uint64_t own = value->bit_size ?: type_size(value->type) * 8;
    g_autofree char *name = form_name(cast);

    if (!cast.bit_count || end > cast.size * UINT64_C(8))
        return FAIL(error, ERROR_FAILED, "The bits of %s do not fit in their container.", name);
    return !own || end <= own ||
           FAIL(error, ERROR_FAILED, "The bits of %s lie outside the value, which has %" PRIu64 ".",
                name, own);
}

static bool read_bits(struct arena *trees, const struct value *value, struct form cast,
                      struct capture *capture, GError **error)
{
    const char *why = NULL;
    if (!check_bits(cast, value, error))
        return false;
    capture->form = form_of_number(FORM_UNSIGNED, cast.size);
    const struct expr *expr =
        location_read(trees, value->location, value->bit + cast.first_bit, cast.bit_count, &why);
    return set_expr(capture, expr, why, error);
}

/* Limits a cast to the value's size, since a wider one would read the neighbouring bytes. The
 * resulting size need not be a power of two. */
static struct form narrowed(struct form cast, const struct type *type)
{
    uint64_t own = MIN(type_size(type) ?: WORD_BYTES, WORD_BYTES);
    /* An unsigned number stays positive when it is widened, even if its top bit is set. */
    if (cast.size > own && cast.kind == FORM_SIGNED && type_kind(type) == TYPE_UNSIGNED)
        cast.kind = FORM_UNSIGNED;
    cast.size = MIN(cast.size ?: own, own);
    return cast;
}

/* Every form other than a number or a character treats the value as an address. */
static bool check_holds_address(struct form cast, const struct value *value, GError **error)
{
    if ((cast.kind == FORM_CHARACTER && !cast.count) || type_size(value->type) >= WORD_BYTES)
        return true;
    g_autofree char *wanted = form_name(cast);
    g_autofree char *own = type_name(value->type);
    return FAIL(error, ERROR_FAILED, "Failed to cast into %s: %s is too small to be an address.",
                wanted, own);
}

bool form_fit_to_value(struct form *form, const struct value *value, GError **error)
{
    if (form->kind == FORM_BITS)
        return check_bits(*form, value, error);
    if (!form_is_number(*form))
        return check_holds_address(*form, value, error);

    struct form exact = narrowed(*form, value->type);
    *form = form_of_number(exact.kind, exact.size);
    if (form->size != exact.size)
        *form = (struct form){.kind = FORM_BITS, .size = form->size, .bit_count = exact.size * 8};
    return true;
}

static bool fail_no_number(const struct type *type, GError **error)
{
    if (type_kind(type) == TYPE_VOID)
        return FAIL(error, ERROR_UNAVAILABLE, "is void");
    if (type_kind(type) == TYPE_ARRAY)
        return FAIL(error, ERROR_UNAVAILABLE, "is an array; name an element of it");
    if (type_is_record(type))
        return FAIL(error, ERROR_UNAVAILABLE, "is a structure; name a member of it");
    g_autofree char *name = type_name(type);
    return FAIL(error, ERROR_UNAVAILABLE, "has the type %s, which cprobe cannot show", name);
}

/* A cast with a size reads the first bytes of a value that is not a number or is too wide for
 * one. */
static bool read_first_bytes(struct arena *trees, const struct value *value, struct form cast,
                             struct capture *capture, GError **error)
{
    struct form exact = narrowed(cast, value->type);
    const char *why = NULL;
    const struct expr *expr =
        location_read(trees, value->location, value->bit, exact.size * 8, &why);
    capture->form = form_of_number(exact.kind, exact.size);
    return set_expr(capture, expr, why, error);
}

static bool read_scalar(struct arena *trees, const struct value *value, struct form cast,
                        struct capture *capture, GError **error)
{
    uint64_t size = type_size(value->type);
    const char *why = NULL;

    if (form_is_number(cast)) {
        struct form exact = narrowed(cast, value->type);
        capture->form = form_of_number(exact.kind, exact.size);
    } else if (cast.kind == FORM_NONE) {
        capture->form = form_of_type(value->type);
        capture->meaning = meaning_of_type(value->type, NULL, TYPE_OF_PROGRAM);
    } else if (check_holds_address(cast, value, error)) {
        capture->form = cast;
    } else {
        return false;
    }
    if (type_kind(value->type) == TYPE_FLOAT && !form_is_number(cast) && size != sizeof(float) &&
        size != sizeof(double))
        return FAIL(error, ERROR_UNAVAILABLE, "is neither a float nor a double");

    bool drops_sign = value->bit_size && form_is_number(cast) && capture->form.kind != FORM_SIGNED;
    const struct expr *expr = drops_sign ? location_read(trees, value->location, value->bit,
                                                         MIN(value->bit_size, 64), &why)
                                         : value_read(trees, value, &why);
    return set_expr(capture, expr, why, error);
}

static bool read_number(struct arena *trees, const struct value *value, struct form cast,
                        struct capture *capture, GError **error)
{
    bool has_size = form_is_number(cast) && cast.size;
    if (cast.kind == FORM_BITS)
        return read_bits(trees, value, cast, capture, error);
    if (type_is_scalar(value->type) && !(has_size && type_size(value->type) > WORD_BYTES))
        return read_scalar(trees, value, cast, capture, error);
    if (has_size && type_kind(value->type) != TYPE_VOID)
        return read_first_bytes(trees, value, cast, capture, error);
    return fail_no_number(value->type, error);
}

bool capture_value(struct arena *trees, struct value value, struct reading reading,
                   struct capture *capture, GError **error)
{
    struct array_layout layout = type_array_layout(value.type);
    bool is_array = type_kind(value.type) == TYPE_ARRAY;

    capture->is_behind_pointer = value.is_behind_pointer;
    if (layout.is_row && layout.is_by_columns)
        return FAIL(error, ERROR_UNAVAILABLE,
                    "is a row of an array that is stored by columns; name an element of it");
    /* A cast reads an array's elements, which are not always where the variable is. */
    if (is_array) {
        struct value first = value;
        value_first_element(trees, &first, NULL);
        value.location = first.location;
    }
    if (form_is_sequence(reading.cast))
        return read_sequence(trees, value, reading, capture, error);
    if (is_array && reading.cast.kind == FORM_NONE)
        return read_array(trees, value, reading, capture, error);
    if (!read_number(trees, &value, reading.cast, capture, error))
        return false;
    if (reading.space == SPACE_USER)
        capture->expr = expr_in_user_space(trees, capture->expr);
    return true;
}

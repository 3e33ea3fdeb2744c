/* Choosing a field's type from its value's and from a cast. */
#include "arguments.h"

static const char type_letters[] = {
    [FIELD_SIGNED] = 's', [FIELD_UNSIGNED] = 'u', [FIELD_HEX] = 'x', [FIELD_FLOAT] = 'x'};

static unsigned whole_size(uint64_t bytes)
{
    return bytes <= 2 ? MAX(bytes, 1) : bytes <= 4 ? 4 : 8;
}

void field_set_number(struct image *image, struct field *field, enum field_form form, unsigned size)
{
    char type[8];
    field->form = form;
    field->size = whole_size(size);
    g_snprintf(type, sizeof(type), "%c%u", type_letters[form], field->size * 8);
    field->type = image_keep_string(image, type);
}

/* "u32", or "x" with a size of 0. */
static bool parse_number_type(const char *type, enum field_form *form, unsigned *size)
{
    const char *letter = memchr(type_letters, *type, FIELD_FLOAT);
    char *end;
    *size = g_ascii_strtoull(type + 1, &end, 10) / 8;
    if (letter)
        *form = letter - type_letters;
    return letter && !*end;
}

static bool is_string_type(const char *type)
{
    return strcmp(type, "string") == 0 || strcmp(type, "ustring") == 0;
}

void field_set_raw_type(struct image *image, struct field *field, const char *type)
{
    enum field_form form;
    unsigned size;
    field->form = type && is_string_type(type) ? FIELD_STRING : FIELD_OTHER;
    field->type = image_keep_string(image, type);
    if (type && parse_number_type(type, &form, &size))
        field_set_number(image, field, form, size ?: 8);
}

static enum field_form form_of(struct shape shape)
{
    return shape.kind == SHAPE_SIGNED    ? FIELD_SIGNED
           : shape.kind == SHAPE_POINTER ? FIELD_HEX
           : shape.kind == SHAPE_FLOAT   ? FIELD_FLOAT
                                         : FIELD_UNSIGNED;
}

static bool set_expr(struct field *field, const struct expr *expr, const char *why, GError **error)
{
    field->expr = expr;
    return expr || FAIL(error, ERROR_UNAVAILABLE, "%s", why);
}

/* A string or array is fetched as memory: the start of an array, or what a pointer points to. */
static bool read_sequence(const struct argument_site *site, struct value value, const char *type,
                          struct field *field, GError **error)
{
    struct image *image = site->fetch.target->image;
    struct shape shape = value_shape(image, &value);
    struct value element = value;
    bool is_indexed = value_first_element(image, &site->place, &element, NULL);
    bool is_void_pointer = shape.kind == SHAPE_POINTER && !is_indexed;
    const char *why = NULL;

    /* System calls take their pointers as numbers. */
    bool is_user_address =
        strcmp(type, "ustring") == 0 && shape.kind <= SHAPE_UNSIGNED && shape.size == 8;

    if (is_string_type(type) && !is_void_pointer && !is_user_address &&
        !(is_indexed && value_shape(image, &element).is_character)) {
        g_autofree char *name = type_name(value.type);
        return FAIL(error, ERROR_FAILED,
                    "Failed to cast into string: %s is neither a pointer to characters nor an "
                    "array of them.",
                    name);
    }
    const struct expr *address =
        is_user_address ? value_read(image, &value, &why) : value_address(image, &element, &why);
    field->form = is_string_type(type) ? FIELD_STRING : FIELD_OTHER;
    field->type =
        image_keep_string(image, field->is_user && is_string_type(type) ? "ustring" : type);
    field->most_length = shape.count > 1 ? MIN(shape.count, UINT_MAX) : 0;
    field->is_behind_pointer = element.is_behind_pointer;
    field->is_user = false; /* a string says so in its type, and the kernel has no user arrays */
    return set_expr(field, address ? expr_load(image, address, 1) : NULL, why, error);
}

static bool read_array(const struct argument_site *site, struct value value, struct field *field,
                       GError **error)
{
    struct image *image = site->fetch.target->image;
    uint64_t count = value_shape(image, &value).count;
    struct value first = value;
    value_first_element(image, &site->place, &first, NULL);
    struct shape element = value_shape(image, &first);
    g_autofree char *name = type_name(first.type);

    if (strcmp(name, "char") == 0)
        return read_sequence(site, value, "string", field, error);
    if (element.kind > SHAPE_POINTER || element.is_big_endian ||
        whole_size(element.size) != element.size || !count || count > MOST_ARRAY_ELEMENTS)
        return FAIL(error, ERROR_UNAVAILABLE, "is an array; name an element of it");
    g_autofree char *type = g_strdup_printf("%c%u[%u]", type_letters[form_of(element)],
                                            (unsigned)element.size * 8, (unsigned)count);
    return read_sequence(site, value, type, field, error);
}

struct bit_cast {
    unsigned width, from, container;
};

/* "b4@2/32" */
static bool parse_bit_cast(struct image *image, const struct value *value, const char *cast,
                           struct bit_cast *bits, GError **error)
{
    char *rest;
    bits->width = g_ascii_strtoull(cast + 1, &rest, 10);
    bits->from = g_ascii_strtoull(rest + 1, &rest, 10);
    bits->container = g_ascii_strtoull(rest + 1, NULL, 10);
    uint64_t end = bits->from + bits->width;
    uint64_t own = value->bit_size ?: value_size(image, value) * 8;

    if (!bits->width || end > bits->container)
        return FAIL(error, ERROR_FAILED, "The bits of %s do not fit in their container.", cast);
    return !own || end <= own ||
           FAIL(error, ERROR_FAILED, "The bits of %s lie outside the value, which has %" PRIu64 ".",
                cast, own);
}

static bool read_cast_bits(struct image *image, const struct value *value, const char *cast,
                           struct field *field, GError **error)
{
    struct bit_cast bits;
    const char *why = NULL;
    if (!parse_bit_cast(image, value, cast, &bits, error))
        return false;
    field_set_number(image, field, FIELD_UNSIGNED, bits.container / 8);
    const struct expr *expr =
        location_read(image, value->location, value->bit + bits.from, bits.width, &why);
    return set_expr(field, expr, why, error);
}

/* A wider cast would take in the bytes beside the value. `size` is 0 if the cast gives none. */
static void narrow_cast(struct image *image, const struct value *value, enum field_form *form,
                        unsigned *size)
{
    uint64_t own = MIN(value_size(image, value) ?: 8, 8);
    /* Widened, an unsigned number stays positive, whatever its top bit. */
    if (*size > own && *form == FIELD_SIGNED && value_shape(image, value).kind == SHAPE_UNSIGNED)
        *form = FIELD_UNSIGNED;
    *size = MIN(*size ?: own, own);
}

static bool check_holds_address(struct image *image, const struct value *value, const char *cast,
                                GError **error)
{
    if (value_size(image, value) >= 8)
        return true;
    g_autofree char *name = type_name(value->type);
    return FAIL(error, ERROR_FAILED, "Failed to cast into %s: %s is too small to be an address.",
                cast, name);
}

bool field_fit_raw_type(struct image *image, const struct value *value, const char *cast,
                        struct field *field, GError **error)
{
    enum field_form form;
    unsigned size;
    struct bit_cast bits;

    if (*cast == 'b')
        return parse_bit_cast(image, value, cast, &bits, error);
    if (!parse_number_type(cast, &form, &size))
        return strcmp(cast, "char") == 0 || check_holds_address(image, value, cast, error);
    narrow_cast(image, value, &form, &size);
    field_set_number(image, field, form, size);
    if (field->size != size) {
        g_autofree char *type = g_strdup_printf("b%u@0/%u", size * 8, field->size * 8);
        field_set_raw_type(image, field, type);
    }
    return true;
}

static bool fail_no_number(const struct value *value, struct shape shape, GError **error)
{
    g_autofree char *name = type_name(value->type);
    if (value_is_void(value))
        return FAIL(error, ERROR_UNAVAILABLE, "is void");
    if (shape.kind == SHAPE_VOID)
        return FAIL(error, ERROR_UNAVAILABLE, "has the type %s, which cprobe cannot show", name);
    return FAIL(error, ERROR_UNAVAILABLE, "%s",
                shape.kind == SHAPE_ARRAY ? "is an array; name an element of it"
                                          : "is a structure; name a member of it");
}

static bool read_number(struct image *image, const struct value *value, const char *cast,
                        struct field *field, GError **error)
{
    struct shape shape = value_shape(image, value);
    enum field_form form = form_of(shape);
    unsigned size = 0;
    bool is_number_cast = cast && parse_number_type(cast, &form, &size);
    const char *why = NULL;
    const struct expr *expr;

    if (shape.kind < SHAPE_ARRAY && !(size && shape.size > 8)) {
        if (cast && !is_number_cast && strcmp(cast, "char") != 0 &&
            !check_holds_address(image, value, cast, error))
            return false;
        if (size)
            narrow_cast(image, value, &form, &size);
        else
            size = shape.size;
        expr =
            value->bit_size && is_number_cast && form != FIELD_SIGNED
                ? location_read(image, value->location, value->bit, MIN(value->bit_size, 64), &why)
                : value_read(image, value, &why);
    } else if (size && !value_is_void(value)) {
        narrow_cast(image, value, &form, &size);
        expr = location_read(image, value->location, value->bit, size * 8, &why);
    } else {
        return fail_no_number(value, shape, error);
    }
    if (form == FIELD_FLOAT && size != 4 && size != 8)
        return FAIL(error, ERROR_UNAVAILABLE, "is neither a float nor a double");
    field_set_number(image, field, form, size);
    field->enumeration = cast ? (Dwarf_Die){0} : shape.enumeration;
    if (cast && !is_number_cast) {
        field->form = FIELD_OTHER;
        field->size = strcmp(cast, "char") == 0 ? 1 : 8;
        field->type = image_keep_string(image, cast);
    }
    return set_expr(field, expr, why, error);
}

bool field_from_value(const struct argument_site *site, struct value value, const char *cast,
                      struct field *field, GError **error)
{
    struct image *image = site->fetch.target->image;
    struct shape shape = value_shape(image, &value);
    field->is_behind_pointer = value.is_behind_pointer;
    if (shape.is_scattered)
        return FAIL(error, ERROR_UNAVAILABLE,
                    "is a row of an array that is stored by columns; name an element of it");
    /* A cast reads an array's elements, which are not always where the variable is. */
    if (shape.kind == SHAPE_ARRAY) {
        struct value first = value;
        value_first_element(image, &site->place, &first, NULL);
        value.location = first.location;
    }
    if (cast && (is_string_type(cast) || strchr(cast, '[')))
        return read_sequence(site, value, cast, field, error);
    if (cast && *cast == 'b')
        return read_cast_bits(image, &value, cast, field, error);
    if (!cast && shape.kind == SHAPE_ARRAY)
        return read_array(site, value, field, error);
    return read_number(image, &value, cast, field, error);
}

bool field_is_deliverable(const struct argument_site *site, const struct field *field,
                          GError **error)
{
    struct fetch_site fetch = site->fetch;
    g_autoptr(GError) cause = NULL;

    fetch.is_return &= !field->is_from_entry;
    g_free(field_fetch(field, &fetch, &cause));
    if (cause && !error_is(cause, ERROR_NEEDS_TRACE))
        return error_pass(error, &cause);
    if (site->is_recorded)
        return true;
    if (field->is_from_entry)
        return FAIL(error, ERROR_NEEDS_TRACE, "has to be saved when the function is entered");
    return !cause || error_pass(error, &cause);
}

#include "engine/captured_data.h"

#include "binary/symbols.h"

#define TYPE_NAME_TITLE "typeinfo name for "

struct datum datum_of_capture(const struct capture *capture, uint64_t bits)
{
    struct datum datum = datum_of_bits(capture->form, bits);
    datum.name = capture->name;
    datum.meaning = capture->meaning;
    return datum;
}

struct reader {
    const struct machine_state *state;
    struct datum **spare;
};

static struct datum read_shape(const struct reader *reader, const struct shape *shape);

unsigned shape_inner_data(const struct shape *shape)
{
    unsigned count = shape->part_count;
    for (unsigned i = 0; i < shape->part_count; i++)
        count += shape_inner_data(&shape->parts[i]);
    return count;
}

static struct datum *take_spare(const struct reader *reader, unsigned count)
{
    struct datum *data = *reader->spare;
    *reader->spare += count;
    return data;
}

static bool holds(const struct reader *reader, const struct expr *test)
{
    uint64_t value;
    return test && expr_evaluate(test, reader->state, &value) && value;
}

static struct datum read_number(const struct reader *reader, const struct shape *shape,
                                uint64_t bits)
{
    struct datum datum = datum_of_bits(shape->form, bits);
    datum.meaning = shape->meaning;
    if (shape->part_count) {
        struct datum *caption = take_spare(reader, 1);
        *caption = read_shape(reader, shape->parts);
        datum.caption = caption->kind == DATUM_STRING ? caption : NULL;
        datum.lacks_caption = bits && !datum.caption;
    }
    return datum;
}

static struct datum read_text(const struct reader *reader, const struct shape *shape,
                              uint64_t address)
{
    struct bytes memory = machine_memory_at(reader->state, address);
    uint64_t most = shape->extent.most_bytes, length = shape->length ? 0 : most;

    if ((shape->length && !expr_evaluate(shape->length, reader->state, &length)) ||
        (int64_t)length < 0 || (length && !memory.data))
        return (struct datum){0};
    struct datum text = {.kind = DATUM_STRING,
                         .size = MIN(MIN(length, most), memory.size),
                         .text = memory.data ? (const char *)memory.data : ""};
    if (shape->extent.ends_at_zero)
        text.size = strnlen(text.text, text.size);
    text.is_cut = holds(reader, shape->cut) || (length > most && !shape->extent.is_all) ||
                  (shape->is_cut && text.size == most);
    return text;
}

static struct datum read_parts(const struct reader *reader, const struct shape *shape,
                               enum datum_kind kind)
{
    uint64_t count = shape->part_count;
    if ((shape->length && !expr_evaluate(shape->length, reader->state, &count)) ||
        (int64_t)count < 0)
        return (struct datum){0};

    unsigned shown = MIN(count, shape->part_count);
    struct datum *elements = take_spare(reader, shown);
    for (unsigned i = 0; i < shown; i++)
        elements[i] = read_shape(reader, &shape->parts[i]);
    return (struct datum){.kind = kind,
                          .size = shown,
                          .elements = elements,
                          .is_cut = shape->is_cut || shown < count || holds(reader, shape->cut),
                          .meaning = shape->meaning};
}

/* If a character could not be read, the result is a list and not a string. */
static struct datum read_characters(const struct reader *reader, const struct shape *shape)
{
    struct datum list = read_parts(reader, shape, DATUM_ARRAY);
    unsigned length = 0;

    while (length < list.size && list.elements[length].kind != DATUM_NULL &&
           list.elements[length].number)
        length++;
    if (length < list.size && list.elements[length].kind == DATUM_NULL)
        return list;
    /* The string overwrites the elements, each of which is read before it is overwritten. */
    char *text = (char *)list.elements;
    for (unsigned i = 0; i < length; i++)
        text[i] = (char)list.elements[i].number;
    return (struct datum){.kind = DATUM_STRING,
                          .size = length,
                          .text = text,
                          .is_cut = list.is_cut && length == list.size};
}

static struct datum read_choice(const struct reader *reader, const struct shape *shape)
{
    for (const struct shape *part = shape->parts; part < shape->parts + shape->part_count; part++) {
        uint64_t is_taken = true;
        if (part->when && !expr_evaluate(part->when, reader->state, &is_taken))
            break;
        if (is_taken)
            return read_shape(reader, part);
    }
    return (struct datum){0};
}

/* gcc puts a star before the name of a type that is private to its file. */
static char *demangle_type(const char *name)
{
    g_autofree char *symbol = g_strconcat("_ZTS", name + (*name == '*'), NULL);
    g_autofree char *title = demangle(symbol);

    return title && g_str_has_prefix(title, TYPE_NAME_TITLE)
               ? g_strdup(title + strlen(TYPE_NAME_TITLE))
               : NULL;
}

/* A variant with no fixed name has its name as its last part. See struct alternative. */
static struct datum read_variant(const struct reader *reader, const struct shape *shape)
{
    struct datum variant = read_parts(reader, shape, DATUM_VARIANT);
    variant.label = shape->variant;
    if (variant.label || !variant.elements)
        return variant;

    const struct datum *name = &variant.elements[--variant.size];
    g_autofree char *terminated =
        name->kind == DATUM_STRING ? g_strndup(name->text, name->size) : NULL;
    g_autofree char *demangled = terminated && shape->parts[variant.size].extent.ends_at_zero
                                     ? demangle_type(terminated)
                                     : NULL;

    variant.label = g_intern_string(demangled ?: terminated);
    return terminated ? variant : (struct datum){0};
}

static struct datum read_unnamed(const struct reader *reader, const struct shape *shape)
{
    uint64_t value = 0;
    if (shape->expr && !expr_evaluate(shape->expr, reader->state, &value))
        return (struct datum){.is_cut = shape->kind == SHAPE_NUMBER && shape->is_cut};

    switch (shape->kind) {
    case SHAPE_NUMBER:
        return read_number(reader, shape, value);
    case SHAPE_TEXT:
        return read_text(reader, shape, value);
    case SHAPE_RECORD:
        return read_parts(reader, shape, DATUM_RECORD);
    case SHAPE_TUPLE:
        return read_parts(reader, shape, DATUM_TUPLE);
    case SHAPE_CHARACTERS:
        return read_characters(reader, shape);
    case SHAPE_CHOICE:
        return read_choice(reader, shape);
    case SHAPE_VARIANT:
        return read_variant(reader, shape);
    default:
        return read_parts(reader, shape, DATUM_ARRAY);
    }
}

static struct datum read_shape(const struct reader *reader, const struct shape *shape)
{
    struct datum datum = read_unnamed(reader, shape);
    datum.name = shape->name;
    return datum;
}

struct datum datum_of_shape(const struct shape *shape, const struct machine_state *state,
                            struct datum **spare)
{
    return read_shape(&(struct reader){.state = state, .spare = spare}, shape);
}

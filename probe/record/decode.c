/* From a record's bytes to typed values. */
#include "recorder_private.h"

#include "dwarf/value.h"

const struct datum *event_field(const struct event *event, const char *name)
{
    for (unsigned i = 0; i < event->field_count; i++) {
        if (strcmp(event->fields[i].name, name) == 0)
            return &event->fields[i];
    }
    return NULL;
}

static struct datum number_datum(enum datum_kind kind, unsigned size, uint64_t bits)
{
    unsigned unused = 64 - CLAMP(size, 1, 8) * 8;
    bits <<= unused;
    return (struct datum){.kind = kind == DATUM_HEX && size == 8 ? DATUM_ADDRESS : kind,
                          .size = size,
                          .number = kind == DATUM_SIGNED ? (uint64_t)((int64_t)bits >> unused)
                                                         : bits >> unused};
}

struct datum datum_of_number(const struct field *field, uint64_t bits)
{
    static const enum datum_kind kinds[] = {[FIELD_SIGNED] = DATUM_SIGNED,
                                            [FIELD_UNSIGNED] = DATUM_UNSIGNED,
                                            [FIELD_HEX] = DATUM_HEX,
                                            [FIELD_FLOAT] = DATUM_FLOAT};
    struct datum datum = number_datum(kinds[field->form], field->size, bits);
    datum.name = field->name;
    if (field->enumeration.addr)
        datum.label = enumerator_name(field->enumeration, datum.number);
    return datum;
}

static struct datum string_datum(struct raw_record bytes)
{
    const char *text = (const char *)bytes.data;
    return bytes.size ? (struct datum){.kind = DATUM_STRING,
                                       .size = strnlen(text, bytes.size),
                                       .text = text}
                      : (struct datum){0};
}

/* A `symbol` argument is recorded as an address. It stays one if no symbol is there. */
static struct datum formatted_number(const struct decoder *decoder,
                                     const struct format_field *field, unsigned size, uint64_t bits)
{
    char *symbol = field->is_symbol ? symbolizer_kernel_symbol(decoder->symbolizer, bits) : NULL;
    if (!symbol)
        return number_datum(field->is_hex      ? DATUM_HEX
                            : field->is_signed ? DATUM_SIGNED
                                               : DATUM_UNSIGNED,
                            size, bits);
    g_ptr_array_add(decoder->scratch, symbol);
    return string_datum((struct raw_record){(const uint8_t *)symbol, strlen(symbol)});
}

static struct datum new_array(const struct decoder *decoder, unsigned count,
                              struct datum **elements)
{
    g_ptr_array_add(decoder->scratch, *elements = g_new0(struct datum, count + 1));
    return (struct datum){.kind = DATUM_ARRAY, .size = count, .elements = *elements};
}

static struct datum datum_of_format(const struct decoder *decoder, const struct format_field *field,
                                    struct raw_record record)
{
    struct datum *elements;

    if (field->is_dynamic && field->size > sizeof(uint32_t)) {
        struct datum list = new_array(decoder, field->size / sizeof(uint32_t), &elements);
        for (unsigned i = 0; i < list.size; i++)
            elements[i] = string_datum(record_listed_string(record, field, i));
        return list;
    }
    if (field->is_string)
        return string_datum(record_bytes(record, field));
    if (!field->is_array && !field->is_dynamic)
        return formatted_number(decoder, field, field->size,
                                record_number(record, field->offset, field->size));

    struct raw_record bytes = record_bytes(record, field);
    size_t size = field->element_size;
    struct datum array = new_array(decoder, bytes.size / size, &elements);
    for (unsigned i = 0; i < array.size; i++)
        elements[i] = formatted_number(decoder, field, size, record_number(bytes, i * size, size));
    return array;
}

/* One record, with the layout of its slots. */
struct slots {
    struct raw_record record;
    const struct format_field *formats;
    const struct guards *guards;
};

static bool was_read(const struct slots *slots, int slot)
{
    return guards_pass(slots->guards, slot, slots->formats, slots->record);
}

static uint64_t slot_number(const struct slots *slots, int slot)
{
    return record_number(slots->record, slots->formats[slot].offset, slots->formats[slot].size);
}

static struct datum fetched_datum(const struct decoder *decoder, const struct bound_field *bound,
                                  const struct slots *slots)
{
    const struct field *field = &bound->field;
    if (!was_read(slots, bound->slot))
        return (struct datum){0};
    if (field->form != FIELD_STRING && field->form != FIELD_OTHER)
        return datum_of_number(field, slot_number(slots, bound->slot));
    struct datum datum = datum_of_format(decoder, &slots->formats[bound->slot], slots->record);
    if (datum.kind == DATUM_STRING && field->most_length)
        datum.size = MIN(datum.size, field->most_length);
    return datum;
}

static struct datum computed_datum(const struct decoder *decoder, const struct bound_field *bound,
                                   const struct slots *slots)
{
    uint64_t inputs[MOST_INPUTS], known = 0, result;

    for (unsigned i = 0; i < bound->input_count; i++) {
        inputs[i] = slot_number(slots, bound->inputs[i]);
        known |= (uint64_t)was_read(slots, bound->inputs[i]) << i;
    }
    struct machine_state state = {inputs, known, decoder->slide};
    if (!bound->recipe ||
        (decoder->slide == SLIDE_UNKNOWN && expr_contains(bound->recipe, EXPR_ADDRESS)) ||
        !expr_evaluate(bound->recipe, &state, &result))
        return (struct datum){0};
    return datum_of_number(&bound->field, result);
}

void decode_fields(const struct decoder *decoder, const struct binding *binding,
                   const struct event_format *format, struct raw_record record, GArray *data)
{
    struct slots slots = {
        .record = record, .formats = (const void *)format->fields->data, .guards = binding->guards};
    unsigned count = binding->fields ? binding->fields->len : format->fields->len;

    if (data->len != count)
        g_array_set_size(data, count);
    for (unsigned i = 0; i < count; i++) {
        struct datum *datum = &g_array_index(data, struct datum, i);
        if (!binding->fields) {
            *datum = datum_of_format(decoder, &slots.formats[i], record);
            datum->name = slots.formats[i].name;
            continue;
        }
        const struct bound_field *bound = &g_array_index(binding->fields, struct bound_field, i);
        *datum = bound->slot == NO_SLOT ? computed_datum(decoder, bound, &slots)
                                        : fetched_datum(decoder, bound, &slots);
        datum->name = bound->field.name;
    }
}

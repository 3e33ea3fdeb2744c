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

static struct datum datum_of_format(const struct format_field *field, struct raw_record record,
                                    GPtrArray *spare)
{
    enum datum_kind kind = field->is_hex      ? DATUM_HEX
                           : field->is_signed ? DATUM_SIGNED
                                              : DATUM_UNSIGNED;
    bool is_list_of_strings = field->is_dynamic && field->size > sizeof(uint32_t);
    if (field->is_string && !is_list_of_strings)
        return string_datum(record_bytes(record, field));
    if (!field->is_array && !field->is_dynamic)
        return number_datum(kind, field->size, record_number(record, field->offset, field->size));

    struct raw_record bytes = record_bytes(record, field);
    unsigned count =
        is_list_of_strings ? field->size / sizeof(uint32_t) : bytes.size / field->element_size;
    struct datum *elements = g_new0(struct datum, count + 1);
    g_ptr_array_add(spare, elements);
    for (unsigned i = 0; i < count; i++) {
        struct format_field one = {.offset = field->offset + i * sizeof(uint32_t),
                                   .is_dynamic = true};
        elements[i] = is_list_of_strings
                          ? string_datum(record_bytes(record, &one))
                          : number_datum(kind, field->element_size,
                                         record_number(bytes, (size_t)i * field->element_size,
                                                       field->element_size));
    }
    return (struct datum){.kind = DATUM_ARRAY, .size = count, .elements = elements};
}

static uint64_t slot_number(const struct format_field *slot, struct raw_record record)
{
    return record_number(record, slot->offset, slot->size);
}

static struct datum decode_field(const struct bound_field *bound, const struct format_field *slots,
                                 struct raw_record record, uint64_t slide, GPtrArray *spare)
{
    const struct field *field = &bound->field;
    uint64_t inputs[MOST_INPUTS], result;

    if (bound->guard != NO_SLOT && !record_bytes(record, &slots[bound->guard]).size)
        return (struct datum){0};
    if (bound->slot != NO_SLOT && field->form < FIELD_STRING)
        return datum_of_number(field, slot_number(&slots[bound->slot], record));
    if (bound->slot != NO_SLOT) {
        struct datum datum = datum_of_format(&slots[bound->slot], record, spare);
        if (datum.kind == DATUM_STRING && field->most_length)
            datum.size = MIN(datum.size, field->most_length);
        return datum;
    }
    for (unsigned i = 0; i < bound->input_count; i++)
        inputs[i] = slot_number(&slots[bound->inputs[i]], record);
    struct machine_state state = {inputs, UINT64_MAX, slide};
    if (!bound->recipe || (slide == SLIDE_UNKNOWN && expr_contains(bound->recipe, EXPR_ADDRESS)) ||
        !expr_evaluate(bound->recipe, &state, &result))
        return (struct datum){0};
    return datum_of_number(field, result);
}

void decode_fields(const struct binding *binding, const struct event_format *format,
                   struct raw_record record, uint64_t slide, GArray *data, GPtrArray *spare)
{
    const struct format_field *slots = (const void *)format->fields->data;
    unsigned count = binding->fields ? binding->fields->len : format->fields->len;

    if (data->len != count)
        g_array_set_size(data, count);
    for (unsigned i = 0; i < count; i++) {
        const struct bound_field *bound =
            binding->fields ? &g_array_index(binding->fields, struct bound_field, i) : NULL;
        struct datum *datum = &g_array_index(data, struct datum, i);
        *datum = bound ? decode_field(bound, slots, record, slide, spare)
                       : datum_of_format(&slots[i], record, spare);
        datum->name = bound ? bound->field.name : slots[i].name;
    }
}

#include "decode.h"

#include "engine/event_fields.h"

struct decoder *decoder_new(struct kernel_names kernel, uint64_t slide)
{
    struct decoder *decoder = g_new(struct decoder, 1);
    *decoder = (struct decoder){.kernel = kernel,
                                .slide = slide,
                                .data = ARRAY_OF(struct datum),
                                .scratch = g_ptr_array_new_with_free_func(g_free)};
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    g_array_unref(decoder->data);
    g_ptr_array_unref(decoder->scratch);
    g_free(decoder);
}

static enum form_kind kind_of_number(const struct format_field *field)
{
    if (field->is_hex)
        return FORM_HEX;
    return field->is_signed ? FORM_SIGNED : FORM_UNSIGNED;
}

static struct datum string_datum(struct bytes bytes)
{
    const char *text = (const char *)bytes.data;
    return bytes.size ? (struct datum){.kind = DATUM_STRING,
                                       .size = strnlen(text, bytes.size),
                                       .text = text}
                      : (struct datum){0};
}

/* A `symbol` argument is recorded as an address, and is shown as one if no symbol is there. */
static struct datum formatted_number(const struct decoder *decoder,
                                     const struct format_field *field, unsigned size, uint64_t bits)
{
    char *symbol = field->is_symbol ? decoder->kernel.symbol(decoder->kernel.state, bits) : NULL;
    if (!symbol)
        return datum_of_bits((struct form){.kind = kind_of_number(field), .size = size}, bits);
    g_ptr_array_add(decoder->scratch, symbol);
    return (struct datum){
        .kind = DATUM_STRING, .text = symbol, .size = strlen(symbol), .number = bits};
}

static struct datum new_array(const struct decoder *decoder, unsigned count,
                              struct datum **elements)
{
    *elements = g_new0(struct datum, count + 1);
    g_ptr_array_add(decoder->scratch, *elements);
    return (struct datum){.kind = DATUM_ARRAY, .size = count, .elements = *elements};
}

static struct datum datum_of_format(const struct decoder *decoder, const struct format_field *field,
                                    struct bytes record)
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
                                bytes_number(record, field->offset, field->size));

    struct bytes bytes = record_bytes(record, field);
    size_t size = field->element_size;
    struct datum array = new_array(decoder, bytes.size / size, &elements);
    for (unsigned i = 0; i < array.size; i++)
        elements[i] = formatted_number(decoder, field, size, bytes_number(bytes, i * size, size));
    return array;
}

/* One record, with the layout of its slots. */
struct slots {
    struct bytes record;
    const struct format_field *formats;
    const struct guards *guards;
};

static bool was_read(const struct slots *slots, int slot)
{
    return guards_pass(slots->guards, slot, slots->formats, slots->record);
}

static uint64_t slot_number(const struct slots *slots, int slot)
{
    return bytes_number(slots->record, slots->formats[slot].offset, slots->formats[slot].size);
}

/*
 * The kernel does not say whether it truncated a string, either at its length limit or because the
 * record was full.
 */
static void mark_cuts(struct datum *datum, const char *area_end)
{
    for (unsigned i = 0; i < datum_element_count(datum); i++)
        mark_cuts((struct datum *)&datum->elements[i], area_end);
    if (datum->kind == DATUM_STRING)
        datum->is_cut = datum->size >= MOST_TEXT_BYTES || datum->text + datum->size + 1 == area_end;
}

static struct datum fetched_datum(const struct decoder *decoder, const struct capture_slots *placed,
                                  const struct slots *slots)
{
    const struct capture *capture = &placed->capture;
    if (!was_read(slots, placed->slot))
        return (struct datum){0};
    if (form_is_number(capture->form))
        return datum_of_capture(capture, slot_number(slots, placed->slot));
    struct datum datum = datum_of_format(decoder, &slots->formats[placed->slot], slots->record);
    mark_cuts(&datum, guards_full_string_area_end(slots->guards, slots->formats, slots->record));
    if (datum.kind == DATUM_STRING && capture->most_length && datum.size >= capture->most_length) {
        datum.size = capture->most_length;
        datum.is_cut = false;
    }
    return datum;
}

static struct datum computed_datum(const struct decoder *decoder,
                                   const struct capture_slots *placed, const struct slots *slots)
{
    uint64_t inputs[MOST_INPUTS], known = 0, result;

    for (unsigned i = 0; i < placed->input_count; i++) {
        inputs[i] = slot_number(slots, placed->inputs[i]);
        known |= (uint64_t)was_read(slots, placed->inputs[i]) << i;
    }
    struct machine_state state = {
        .registers = inputs, .known_registers = known, .bias = decoder->slide};
    if (!placed->formula ||
        (decoder->slide == SLIDE_UNKNOWN && expr_contains(placed->formula, EXPR_ADDRESS)) ||
        !expr_evaluate(placed->formula, &state, &result))
        return (struct datum){0};
    return datum_of_capture(&placed->capture, result);
}

static struct datum *begin_record(struct decoder *decoder, unsigned count)
{
    /* These calls are too slow to make for every record. */
    if (decoder->scratch->len)
        g_ptr_array_set_size(decoder->scratch, 0);
    if (decoder->data->len != count)
        g_array_set_size(decoder->data, count);
    return (void *)decoder->data->data;
}

void decode_event(struct decoder *decoder, const struct event_format *format, struct bytes record)
{
    struct datum *datum = begin_record(decoder, format->fields->len);
    FOR_EACH (struct format_field, field, format->fields) {
        *datum = datum_of_format(decoder, field, record);
        datum->name = field->name;
        if (!field->is_symbol)
            datum->meaning = meaning_of_field(field);
        datum++;
    }
}

void decode_site(struct decoder *decoder, const struct layout *layout,
                 const struct event_format *format, struct bytes record)
{
    struct slots slots = {
        .record = record, .formats = (const void *)format->fields->data, .guards = layout->guards};
    struct datum *datum = begin_record(decoder, layout->captures->len);
    FOR_EACH (struct capture_slots, placed, layout->captures) {
        *datum = placed->slot == NO_SLOT ? computed_datum(decoder, placed, &slots)
                                         : fetched_datum(decoder, placed, &slots);
        datum->name = placed->capture.name;
        datum++;
    }
}

#include "engine/datum.h"

bool datum_is_integer(const struct datum *datum)
{
    return datum->kind == DATUM_SIGNED || datum->kind == DATUM_UNSIGNED ||
           datum->kind == DATUM_HEX || datum->kind == DATUM_ADDRESS;
}

struct datum datum_of_bits(struct form form, uint64_t bits)
{
    static const enum datum_kind kinds[] = {[FORM_SIGNED] = DATUM_SIGNED,
                                            [FORM_UNSIGNED] = DATUM_UNSIGNED,
                                            [FORM_HEX] = DATUM_HEX,
                                            [FORM_FLOAT] = DATUM_FLOAT};
    bool is_address = form.kind == FORM_HEX && form.size == sizeof(uint64_t);
    return (struct datum){.kind = is_address ? DATUM_ADDRESS : kinds[form.kind],
                          .size = form.size,
                          .number = form_extend(form, bits)};
}

struct datum datum_of_capture(const struct capture *capture, uint64_t bits)
{
    struct datum datum = datum_of_bits(capture->form, bits);
    datum.name = capture->name;
    if (capture->enumeration)
        datum.label = enumerator_name(capture->enumeration, datum.number);
    return datum;
}

struct extent {
    size_t data, text_bytes;
};

static void measure(const struct datum *data, unsigned count, struct extent *extent)
{
    extent->data += count;
    for (const struct datum *datum = data; datum < data + count; datum++) {
        if (datum->kind == DATUM_STRING)
            extent->text_bytes += datum->size;
        else if (datum->kind == DATUM_ARRAY)
            measure(datum->elements, datum->size, extent);
    }
}

/* What is still free in a copy. */
struct room {
    struct datum *data;
    char *text;
};

static struct datum *copy_into(struct room *room, const struct datum *data, unsigned count)
{
    struct datum *copy = room->data;
    room->data += count;
    for (unsigned i = 0; i < count; i++) {
        copy[i] = data[i];
        if (data[i].kind == DATUM_STRING) {
            copy[i].text = memcpy(room->text, data[i].text, data[i].size);
            room->text += data[i].size;
        } else if (data[i].kind == DATUM_ARRAY) {
            copy[i].elements = copy_into(room, data[i].elements, data[i].size);
        }
    }
    return copy;
}

struct datum *data_copy(const struct datum *data, unsigned count)
{
    struct extent extent = {0};
    measure(data, count, &extent);
    struct datum *block = g_rc_box_alloc(extent.data * sizeof(*block) + extent.text_bytes);
    struct room room = {.data = block, .text = (char *)(block + extent.data)};
    return copy_into(&room, data, count);
}

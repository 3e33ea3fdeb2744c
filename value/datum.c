/* Compares, labels and copies recorded values. */
#include "value/datum.h"

#include "library_labels.h"

#include <arpa/inet.h>

bool datum_equal(const struct datum *a, const struct datum *b)
{
    if (a->kind != b->kind || a->size != b->size || a->number != b->number ||
        g_strcmp0(a->label, b->label) != 0 || !a->caption != !b->caption)
        return false;
    for (unsigned i = 0; i < datum_element_count(a); i++) {
        if (!datum_equal(&a->elements[i], &b->elements[i]))
            return false;
    }
    if (a->kind == DATUM_STRING)
        return !a->size || memcmp(a->text, b->text, a->size) == 0;
    return !a->caption || datum_equal(a->caption, b->caption);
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

/* The first member of a struct in6_addr, however deeply nested, holds its bytes. */
static bool append_address(GString *text, const struct datum *datum)
{
    int family = datum->meaning.kind == MEANING_IPV6 ? AF_INET6 : AF_INET;
    uint8_t bytes[sizeof(struct in6_addr)];
    char address[INET6_ADDRSTRLEN];

    while (datum->kind == DATUM_RECORD && datum->size)
        datum = datum->elements;
    if (datum_element_count(datum) != (family == AF_INET ? sizeof(struct in_addr) : sizeof(bytes)))
        return false;
    for (unsigned i = 0; i < datum->size; i++) {
        if (!datum_is_integer(&datum->elements[i]))
            return false;
        bytes[i] = datum->elements[i].number;
    }
    return g_string_append(text, inet_ntop(family, bytes, address, sizeof(address)));
}

bool datum_append_label(GString *text, const struct datum *datum)
{
    if (datum->meaning.kind == MEANING_NONE || datum->kind == DATUM_NULL)
        return false;
    if (datum->label)
        return g_string_append(text, datum->label);
    if (append_library_label(text, datum))
        return true;
    if (datum_is_integer(datum))
        return meaning_append_label(text, datum->meaning, datum->number, datum->size);
    return (datum->meaning.kind == MEANING_IPV4 || datum->meaning.kind == MEANING_IPV6) &&
           append_address(text, datum);
}

bool datum_is_map(const struct datum *datum)
{
    if (datum->meaning.kind != MEANING_MAP || datum->kind != DATUM_ARRAY)
        return false;
    for (unsigned i = 0; i < datum_element_count(datum); i++) {
        const struct datum *entry = &datum->elements[i], *key = entry->elements;

        if (datum_element_count(entry) != 2 || key->is_cut ||
            (key->kind != DATUM_STRING && !datum_is_integer(key)))
            return false;
    }
    return true;
}

bool datum_has_cut(const struct datum *datum)
{
    for (unsigned i = 0; i < datum_element_count(datum); i++) {
        if (datum_has_cut(&datum->elements[i]))
            return true;
    }
    return datum->is_cut || (datum->caption && datum->caption->is_cut);
}

struct extent {
    size_t data, text_bytes;
};

static void measure(const struct datum *data, unsigned count, struct extent *extent)
{
    extent->data += count;
    for (unsigned i = 0; i < count; i++) {
        const struct datum *datum = &data[i];
        if (datum->kind == DATUM_STRING)
            extent->text_bytes += datum->size;
        measure(datum->elements, datum_element_count(datum), extent);
        measure(datum->caption, datum->caption ? 1 : 0, extent);
    }
}

/* The unused part of a copy's memory block. */
struct free_space {
    struct datum *data;
    char *text;
};

static struct datum *copy_into(struct free_space *space, const struct datum *data, unsigned count)
{
    struct datum *copy = space->data;
    space->data += count;
    for (unsigned i = 0; i < count; i++) {
        copy[i] = data[i];
        if (data[i].kind == DATUM_STRING) {
            copy[i].text = memcpy(space->text, data[i].text, data[i].size);
            space->text += data[i].size;
        } else if (data[i].elements) {
            copy[i].elements = copy_into(space, data[i].elements, data[i].size);
        } else if (data[i].caption) {
            copy[i].caption = copy_into(space, data[i].caption, 1);
        }
    }
    return copy;
}

struct datum *data_copy(const struct datum *data, unsigned count)
{
    struct extent extent = {0};
    measure(data, count, &extent);
    struct datum *block = g_rc_box_alloc(extent.data * sizeof(*block) + extent.text_bytes);
    struct free_space space = {.data = block, .text = (char *)(block + extent.data)};
    return copy_into(&space, data, count);
}

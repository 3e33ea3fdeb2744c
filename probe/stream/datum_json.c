#include "stream/datum_json.h"

#include "base/digits.h"

#include <math.h>

static double real_of(const struct datum *datum)
{
    float single;
    double real;
    memcpy(&single, &datum->number, sizeof(single));
    memcpy(&real, &datum->number, sizeof(real));
    return datum->size == sizeof(single) ? single : real;
}

void spell_real(const struct datum *datum, char text[static G_ASCII_DTOSTR_BUF_SIZE])
{
    double real = real_of(datum);
    for (int digits = 6; digits <= 17; digits++) {
        g_snprintf(text, G_ASCII_DTOSTR_BUF_SIZE, "%.*g", digits, real);
        double again = g_ascii_strtod(text, NULL);
        if ((datum->size == sizeof(float) ? (float)again : again) == real)
            break;
    }
}

char *spell_wide_integer(const struct datum *words)
{
    if (datum_element_count(words) != 2)
        return NULL;
    const struct datum *low = &words->elements[0], *high = &words->elements[1];
    if (!datum_is_integer(low) || !datum_is_integer(high))
        return NULL;

    unsigned __int128 number = (unsigned __int128)high->number << 64 | low->number;
    bool is_negative = high->kind == DATUM_SIGNED && (int64_t)high->number < 0;
    GString *text = g_string_new(NULL);
    for (number = is_negative ? -number : number; number || !text->len; number /= 10)
        g_string_prepend_c(text, (char)('0' + number % 10));
    return g_string_free(g_string_prepend(text, is_negative ? "-" : ""), false);
}

char *label_of(const struct datum *datum)
{
    g_autoptr(GString) label = datum->meaning.kind != MEANING_NONE ? g_string_new(NULL) : NULL;
    return label && datum_append_label(label, datum) ? g_string_free(g_steal_pointer(&label), false)
                                                     : NULL;
}

/* A name comes from an untrusted file, and may not be valid UTF-8. */
static void put_named(json_object *object, const char *name, json_object *value)
{
    g_autofree char *valid = g_utf8_validate(name, -1, NULL) ? NULL : g_utf8_make_valid(name, -1);
    json_put(object, valid ? g_intern_string(valid) : name, value);
}

static json_object *json_variant(const struct datum *variant, json_object *payload)
{
    json_object *object = json_object_new_object();
    put_named(object, variant->label, payload);
    return object;
}

/* Returns NULL for a string that JSON cannot have as a key without changing it. */
static char *spell_key(const struct datum *key)
{
    if (key->kind == DATUM_STRING)
        return !key->size || g_utf8_validate_len(key->text, key->size, NULL)
                   ? g_strndup(key->text ?: "", key->size)
                   : NULL;
    return key->kind == DATUM_SIGNED ? g_strdup_printf("%" PRId64, (int64_t)key->number)
                                     : g_strdup_printf("%" PRIu64, key->number);
}

/* Returns NULL if an object would lose a key. */
static json_object *json_map(const struct datum *map, typeof(json_datum) *convert)
{
    json_object *object = json_object_new_object();

    for (unsigned i = 0; i < datum_element_count(map); i++) {
        g_autofree char *key = spell_key(map->elements[i].elements);

        if (!key || json_object_object_get_ex(object, key, NULL)) {
            json_object_put(object);
            return NULL;
        }
        json_object_object_add(object, key, convert(&map->elements[i].elements[1]));
    }
    return object;
}

static json_object *json_list(const struct datum *list, typeof(json_datum) *convert)
{
    json_object *map = datum_is_map(list) ? json_map(list, convert) : NULL;
    if (map)
        return map;
    json_object *array = json_object_new_array();
    for (unsigned i = 0; i < list->size; i++)
        json_object_array_add(array, convert(&list->elements[i]));
    return array;
}

/* json-c has no integer that wide, but it writes a number as it was spelt. */
static json_object *json_wide_integer(const struct datum *words)
{
    g_autofree char *digits = spell_wide_integer(words);
    return digits ? json_object_new_double_s(g_ascii_strtod(digits, NULL), digits) : NULL;
}

/* JSON has null for these, and a label that tells them from a value that was not read. */
static bool means_nothing(struct meaning meaning)
{
    return meaning.kind == MEANING_NIL || meaning.kind == MEANING_ABSENT;
}

json_object *json_datum(const struct datum *datum)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *label = datum->meaning.is_outright ? label_of(datum) : NULL;

    if (label && datum->meaning.kind == MEANING_NETWORK_ORDER)
        return json_object_new_uint64(g_ascii_strtoull(label, NULL, 10));
    if (label || (means_nothing(datum->meaning) && !datum->number))
        return json_text(label);
    switch (datum->kind) {
    case DATUM_SIGNED:
        return json_object_new_int64((int64_t)datum->number);
    case DATUM_UNSIGNED:
    case DATUM_HEX:
        return json_object_new_uint64(datum->number);
    case DATUM_ADDRESS:
        return json_address(datum->number);
    case DATUM_FLOAT:
        spell_real(datum, real);
        return isfinite(real_of(datum)) ? json_object_new_double_s(real_of(datum), real)
                                        : json_text(real);
    case DATUM_STRING:
        return json_bytes(datum->text, datum->size);
    case DATUM_ARRAY:
    case DATUM_TUPLE:
        return datum->meaning.kind == MEANING_WIDE_INTEGER ? json_wide_integer(datum)
                                                           : json_list(datum, json_datum);
    case DATUM_RECORD:
        return json_fields(datum->elements, datum->size);
    case DATUM_VARIANT:
        return json_variant(datum,
                            datum->size ? json_datum(datum->elements) : json_object_new_object());
    default:
        return NULL;
    }
}

json_object *json_fields(const struct datum *fields, unsigned count)
{
    json_object *object = json_object_new_object();
    for (unsigned i = 0; i < count; i++)
        put_named(object, fields[i].name, json_datum(&fields[i]));
    return object;
}

json_object *json_labels(const struct datum *fields, unsigned count)
{
    json_object *object = NULL;
    for (unsigned i = 0; i < count; i++) {
        json_object *label = json_label(&fields[i]);
        if (!label)
            continue;
        object = object ?: json_object_new_object();
        put_named(object, fields[i].name, label);
    }
    return object;
}

static bool has_any_element(json_object *array)
{
    if (json_object_is_type(array, json_type_object)) {
        for (struct lh_entry *entry = lh_table_head(json_object_get_object(array)); entry;
             entry = lh_entry_next(entry)) {
            if (lh_entry_v(entry))
                return true;
        }
        return false;
    }
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        if (json_object_array_get_idx(array, i))
            return true;
    }
    return false;
}

json_object *json_label(const struct datum *datum)
{
    g_autofree char *label = datum->meaning.is_outright ? NULL : label_of(datum);
    if (label || datum->caption)
        return label ? json_text(label) : json_datum(datum->caption);
    if (!datum_element_count(datum))
        return NULL;
    if (datum->kind == DATUM_RECORD)
        return json_labels(datum->elements, datum->size);

    json_object *inner =
        datum->kind == DATUM_VARIANT ? json_label(datum->elements) : json_list(datum, json_label);
    if (datum->kind == DATUM_VARIANT)
        return inner ? json_variant(datum, inner) : NULL;
    if (has_any_element(inner))
        return inner;
    json_object_put(inner);
    return NULL;
}

void json_put_fields(json_object *object, const char *key, const struct datum *fields,
                     unsigned count)
{
    json_object *labels = json_labels(fields, count), *cut = NULL;

    json_put(object, key, json_fields(fields, count));
    if (labels)
        json_put(object, "labels", labels);
    for (unsigned i = 0; i < count; i++) {
        if (!datum_has_cut(&fields[i]))
            continue;
        cut = cut ?: json_object_new_array();
        json_object_array_add(cut, json_text(fields[i].name));
    }
    if (cut)
        json_put(object, "cut", cut);
}

void append_json_member(GString *text, const char *name, const struct datum *datum)
{
    bool is_plain = !datum->meaning.is_outright && !means_nothing(datum->meaning);

    append_json_string(text, name, strlen(name));
    g_string_append_c(text, ':');
    if (is_plain && datum->kind == DATUM_SIGNED) {
        append_signed(text, (int64_t)datum->number);
    } else if (is_plain && (datum->kind == DATUM_UNSIGNED || datum->kind == DATUM_HEX)) {
        append_decimal(text, datum->number, 0, 0);
    } else if (is_plain && datum->kind == DATUM_ADDRESS) {
        append_hex(g_string_append(text, "\"0x"), datum->number, 0, 0);
        g_string_append_c(text, '"');
    } else if (is_plain && datum->kind == DATUM_STRING) {
        append_json_string(text, datum->text, datum->size);
    } else {
        json_object *value = json_datum(datum);
        append_json(text, value);
        json_object_put(value);
    }
}

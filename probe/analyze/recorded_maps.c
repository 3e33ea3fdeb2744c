#include "recorded_maps.h"

#include "spec/literal.h"

enum key_match { KEY_DIFFERS, KEY_MATCHES, KEY_MAY_MATCH, KEY_IS_INCOMPARABLE };

static enum key_match match_text(const GString *text, struct datum key)
{
    if (key.kind != DATUM_STRING)
        return key.kind == DATUM_NULL ? KEY_MAY_MATCH : KEY_IS_INCOMPARABLE;
    if (text->len < key.size || (key.size && memcmp(text->str, key.text, key.size) != 0))
        return KEY_DIFFERS;
    if (key.is_cut)
        return KEY_MAY_MATCH;
    return text->len == key.size ? KEY_MATCHES : KEY_DIFFERS;
}

/* As in C++, the number is first converted to the type of the map's keys. */
static enum key_match match_number(uint64_t number, struct datum key)
{
    if (!datum_is_integer(&key) || !key.size || key.size > sizeof(number))
        return key.kind == DATUM_NULL ? KEY_MAY_MATCH : KEY_IS_INCOMPARABLE;
    /* The key may be a bool, to which every other number than 0 converts as 1. */
    if (key.size == 1 && key.kind != DATUM_SIGNED && key.number <= 1 && number > 1)
        return KEY_MAY_MATCH;
    return (number ^ key.number) << (sizeof(number) - key.size) * CHAR_BIT ? KEY_DIFFERS
                                                                           : KEY_MATCHES;
}

bool recorded_map_look_up(const struct syntax *index, struct datum *map)
{
    bool is_negated = syntax_is(index, SYNTAX_UNARY, "-"), is_whole = !map->is_cut;
    const struct syntax *number = is_negated ? index->parts[0] : index;
    g_autoptr(GString) text = index->kind == SYNTAX_TEXT ? literal_bytes(index->word, NULL) : NULL;

    if (!text && number->kind != SYNTAX_NUMBER)
        return false;
    for (unsigned i = 0; i < datum_element_count(map); i++) {
        const struct datum *entry = &map->elements[i];
        enum key_match match = KEY_MAY_MATCH;

        if (datum_element_count(entry) == 2)
            match = text ? match_text(text, datum_text_or_value(entry->elements[0]))
                         : match_number(is_negated ? -number->number : number->number,
                                        entry->elements[0]);
        if (match == KEY_IS_INCOMPARABLE)
            return false;
        if (match == KEY_MATCHES) {
            *map = entry->elements[1];
            return true;
        }
        is_whole &= match == KEY_DIFFERS;
    }
    *map = is_whole ? datum_of_absent(NULL) : (struct datum){.kind = DATUM_NULL};
    return true;
}

/* Chooses the words whose absence from a unit proves that the unit lacks a name. */
#include "name_words.h"

#include "binary/go_code.h"
#include "scanner.h"

#include <dwarf.h>

static bool is_function_tag(int tag)
{
    return tag == DW_TAG_subprogram;
}

static bool name_is_spelt_in(const char *name, struct bytes contents)
{
    return contents.size && memmem(contents.data, contents.size, name, strlen(name) + 1);
}

/* Go writes each name into its DIE, and a copy of a function refers to that DIE by its offset. */
bool go_function_words_find(struct debug_info *info, const char *name, struct word_set *words,
                            GHashTable *units)
{
    struct bytes section = info->raw.info;
    if (info->raw.str.size || info->alternate_dwarf || section.size > UINT32_MAX ||
        !binary_has_go_code(info->binary))
        return false;
    g_autoptr(Scanner) scanner = scanner_new(&info->raw, SCAN_OUTER_FUNCTIONS);
    g_autoptr(GArray) offsets = ARRAY_OF(uint64_t);
    struct die_query query = {.takes_tag = is_function_tag, .name = name};

    for (uint64_t unit = 0; unit < section.size;) {
        struct cursor cursor = cursor_at(section, unit);
        cursor_enter_unit(&cursor);
        if (name_is_spelt_in(name, bytes_at(cursor.at, cursor_left(&cursor))) &&
            g_hash_table_add(units, KEY(unit)) &&
            scan_outer_dies(scanner, unit, query, offsets) != SCAN_DONE)
            return false;
        unit = cursor.end - section.data;
    }
    *words = (struct word_set){.size = sizeof(uint32_t)};
    FOR_EACH (uint64_t, offset, offsets) {
        if (!word_set_add(words, *offset))
            return false;
    }
    return words->count;
}

/*
 * The words are the name's offsets in .debug_str, where the linker may have merged it with the tail
 * of a longer string, and its first bytes, in case a DIE holds the name inline.
 */
bool name_words_find(struct debug_info *info, const char *name, struct word_set *words)
{
    struct bytes strings = info->raw.str;
    size_t length = strlen(name);
    uint32_t start;

    if (length < sizeof(start) || strings.size > UINT32_MAX || info->alternate_dwarf)
        return false;
    memcpy(&start, name, sizeof(start));
    *words = (struct word_set){.words = {start}, .count = 1, .size = sizeof(start)};
    for (const uint8_t *at = strings.data;
         at && (at = memmem(at, strings.data + strings.size - at, name, length)); at++) {
        if ((!at[length] || at[length] == '<' || (at[length] == ' ' && at[length + 1] == '<')) &&
            !word_set_add(words, at - strings.data))
            return false;
    }
    /*
     * A name that is not in .debug_str is probably misspelt, and suggesting others needs the index
     * anyway.
     */
    return words->count > 1 && units_are_self_contained(&info->raw);
}

#include "name_words.h"

#include "scanner.h"

/* Mind the tails of longer strings, which the linker merges, and names written into the DIE itself.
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
    /* A name that is not there at all is misspelt, and suggesting others takes the index. */
    return words->count > 1 && units_are_self_contained(&info->raw);
}

/* Ruling out the units that lack a name, without parsing them. */
#pragma once

#include "../debug_info_private.h"
#include "word_search.h"

/* Finds words of which one is in any unit that has the name. False if there are no such few. */
bool name_words_find(struct debug_info *info, const char *name, struct word_set *words);
/* The same for a function in a program that is all Go, apart from the units that spell the name
 * out. Their offsets are added to the set `units`. */
bool go_function_words_find(struct debug_info *info, const char *name, struct word_set *words,
                            GHashTable *units);

/* Ruling out the units that lack a name, without parsing them. */
#pragma once

#include "../debug_info_private.h"
#include "word_search.h"

/*
 * Finds a few words such that any unit with the name contains one of them. Returns false if there
 * is no such small set.
 */
bool name_words_find(struct debug_info *info, const char *name, struct word_set *words);
/*
 * The same for a function in a pure Go program. Units that spell the name out may lack the words,
 * so their offsets are added to the set `units`.
 */
bool go_function_words_find(struct debug_info *info, const char *name, struct word_set *words,
                            GHashTable *units);

/* Indexes a collection: a map by a key, and a list or a queue by a position. */
#pragma once

#include "resolve/evaluation.h"

/* The element replaces `object`. It is unread if it is absent, or if the search gave up. */
bool select_in_collection(const struct evaluation *evaluation, const struct container *collection,
                          const struct operand *index, struct operand *object, GError **error);
/* Returns NULL unless the value is a map's `m[key]`. The address is 0 if the map lacks the key. */
const struct expr *address_found_in_map(struct arena *trees, struct value value);
bool apply_exists(const struct evaluation *evaluation, struct operand *operand, GError **error);

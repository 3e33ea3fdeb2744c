/* Indexes a collection: a map by a key, and a list or a queue by a position. */
#pragma once

#include "resolve/evaluation.h"

/* The element replaces `object`. It is unread if it is absent, or if the search gave up. */
bool select_in_collection(const struct evaluation *evaluation, const struct container *collection,
                          const struct operand *index, struct operand *object, GError **error);

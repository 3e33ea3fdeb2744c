/* Parameters and results, as a tree of calls shows them. */
#pragma once

#include "resolve/site.h"

/* It has neither an `expr` nor a `shape` if the engine cannot have it. */
struct capture capture_for_tree(const struct site *site, const char *name, struct value value,
                                const struct capabilities *capabilities);

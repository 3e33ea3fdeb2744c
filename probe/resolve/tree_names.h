/* What a tree of calls calls a function. Each lambda and closure has a name of its own. */
#pragma once

#include "resolve/site.h"
#include "spec/spec.h"

/* Interned. */
const char *name_in_tree(const struct site *site, const struct point *point);

/* What a tree of calls calls a function. Each lambda and closure has a name of its own. */
#pragma once

#include "resolve/site.h"
#include "spec/spec.h"

/* Interned. */
const char *name_in_tree(const struct site *site, const struct point *point);
/* A Rust closure's or async body's name in a tree, for the caller to free; else NULL. */
char *name_of_closure(const struct instance *instance);

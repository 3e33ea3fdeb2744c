/* Chooses the name of a function in a call tree. Each lambda and closure gets a distinct name. */
#pragma once

#include "resolve/site.h"
#include "spec/spec.h"

/* The result is an interned string. */
const char *name_in_tree(const struct site *site, const struct point *point);
/* Returns the name of a Rust closure or async body, or NULL for others. The caller frees it. */
char *name_of_closure(const struct instance *instance);

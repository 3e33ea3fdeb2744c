/* Values as a tree of calls shows them, where nobody has said how. */
#pragma once

#include "resolve/evaluation.h"

/* It has neither an `expr` nor a `shape` if it cannot be read. */
struct capture capture_for_tree(const struct site *site, const char *name, struct value value,
                                const struct capabilities *capabilities);
/* Appends one such capture for each, to a site at a function's entry. */
void site_add_parameters(struct site *site, const struct capabilities *capabilities);
/* For a site at a return. False if the function has no result, or none that is described. */
bool capture_result(const struct site *site, const struct capabilities *capabilities,
                    struct capture *result);

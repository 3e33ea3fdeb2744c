/* Chooses how a call tree shows parameters and results, for which the user gives no format. */
#pragma once

#include "resolve/evaluation.h"

/* The capture has neither an `expr` nor a `shape` if the value cannot be read. */
struct capture capture_for_tree(const struct site *site, const char *name, struct value value,
                                const struct capabilities *capabilities);
/* Appends a capture for each parameter to a site at a function's entry. */
void site_add_parameters(struct site *site, const struct capabilities *capabilities);
/* Captures the result at a return site. Returns false if the result is void or is not described. */
bool capture_result(const struct site *site, const struct capabilities *capabilities,
                    struct capture *result);

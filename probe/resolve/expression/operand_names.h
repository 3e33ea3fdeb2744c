/* What a name in an expression stands for. */
#pragma once

#include "resolve/evaluation.h"

/* Whether it is one of those that the kernel's filters have for every event, such as comm. */
bool is_filters_own_name(const char *name);
bool operand_of_name(const struct evaluation *evaluation, const char *name, struct operand *result,
                     GError **error);
/* A variable that has been found, as the site's kind and the moment have it. */
struct value value_at_moment(const struct evaluation *evaluation, struct named_value found);

/* The value that an argument such as `file->f_path.dentry` has at a site. */
#pragma once

#include "resolve/plan.h"

/* ERROR_NO_VARIABLE may have an empty message. */
bool argument_value(const struct site *site, const struct argument *argument,
                    struct named_value *found, GError **error);

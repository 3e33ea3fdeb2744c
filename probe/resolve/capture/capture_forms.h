/* Turns a typed value and an optional cast into a capture that a kernel fetch can express. */
#pragma once

#include "resolve/evaluation.h"

/* Sets the capture's form and expression, but not its name or argument index. The error may be
 * ERROR_UNAVAILABLE. */
bool capture_value(struct arena *trees, struct value value, struct reading reading,
                   struct capture *capture, GError **error);
/* Narrows the form of a verbatim capture so that it reads no bits beyond the register's value. */
bool form_fit_to_value(struct form *form, const struct value *value, GError **error);

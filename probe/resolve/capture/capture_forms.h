/* From a typed value, and perhaps a cast, to a capture of the kinds that the kernel's fetches have.
 */
#pragma once

#include "resolve/evaluation.h"

/* Sets all of the capture but its name and where it comes from. The error may be ERROR_UNAVAILABLE.
 */
bool capture_value(struct arena *trees, struct value value, struct reading reading,
                   struct capture *capture, GError **error);
/* Keeps the form of a verbatim capture within the value that its register holds. */
bool form_fit_to_value(struct form *form, const struct value *value, GError **error);

/* From a typed value, and perhaps a cast, to a capture. */
#pragma once

#include "resolve/site.h"

/* How an argument asks for its value. Zero is as the value's own type suggests. */
struct reading {
    struct form cast;
    enum address_space space;
};

/* Sets all of the capture but its name and where it comes from. The error may be ERROR_UNAVAILABLE.
 */
bool capture_value(struct arena *trees, struct value value, struct reading reading,
                   struct capture *capture, GError **error);
/* Keeps the form of a verbatim capture within the value that its register holds. */
bool form_fit_to_value(struct form *form, const struct value *value, GError **error);

/* Handles arguments in the kernel's own fetch syntax. They are passed on unchanged, except that
 * $retval and $argN are checked against the debug information. A register holds stale bits if the
 * function has no such value, and also above a value that is narrower than the register. */
#pragma once

#include "capture_forms.h"
#include "resolve/plan.h"

struct verbatim_argument {
    const struct point *point;
    const char *text;
    struct reading reading;
    unsigned followed_pointers; /* as in struct plan_options */
    const struct capabilities *capabilities;
};

/* Fills in the capture and reports errors as capture_value() does. */
bool capture_verbatim(const struct site *site, const struct verbatim_argument *argument,
                      struct capture *capture, GError **error);

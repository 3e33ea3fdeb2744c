/*
 * Arguments in the kernel's own syntax. They are passed on as they are, except that $retval and
 * $argN stand for values of the program. A register holds leftovers where there is no such value,
 * and above a narrow one, so these two are held to what the debug information says.
 */
#pragma once

#include "capture_forms.h"
#include "resolve/plan.h"

struct verbatim_argument {
    const struct point *point;
    const char *text;
    struct reading reading;
    const struct capabilities *capabilities;
};

/* As capture_value(). */
bool capture_verbatim(const struct site *site, const struct verbatim_argument *argument,
                      struct capture *capture, GError **error);

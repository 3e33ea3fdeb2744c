/* Explains why ftrace cannot trace a function of the running kernel. */
#pragma once

#include "resolve/target.h"
#include "tracefs/tracefs.h"

/* Sets an error with the reason and the nearest names, and returns false. */
bool explain_untraceable(const struct tracefs *tracefs, struct targets *targets, const char *name,
                         GError **error);

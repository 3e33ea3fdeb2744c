/* The type that a cast names. */
#pragma once

#include "resolve/evaluation.h"

/* `syntax` is a type, or a name. It gives NULL for void. */
bool type_of_syntax(const struct evaluation *evaluation, const struct syntax *syntax,
                    const struct type **type, GError **error);

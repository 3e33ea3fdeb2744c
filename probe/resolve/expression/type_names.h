/* Resolves the type name in a cast, sizeof() or container_of(). */
#pragma once

#include "resolve/evaluation.h"

/* `syntax` is a type or a name. For void, `*type` is set to NULL. */
bool type_of_syntax(const struct evaluation *evaluation, const struct syntax *syntax,
                    const struct type **type, GError **error);

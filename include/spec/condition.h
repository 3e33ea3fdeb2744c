/* A --where condition: an expression, with the text that error messages point into. */
#pragma once

#include "spec/syntax.h"

typedef struct condition {
    const char *option; /* its name in messages, which is --where unless the caller changes it */
    char *text;
    struct syntax *syntax; /* NULL if the text is not a valid expression */
    GError *syntax_error;
} Condition;

struct condition *condition_parse(const char *text);
void condition_free(struct condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

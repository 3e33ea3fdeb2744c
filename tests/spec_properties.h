/* What must hold for any text given as a spec. The unit tests and the fuzzer share it. */
#pragma once

#include "spec/spec.h"

/* Returns whether the text is an expression. */
static inline bool check_syntax_properties(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Syntax) syntax = syntax_parse(text, &error);
    if (!syntax) {
        g_assert_nonnull(error);
        return false;
    }
    g_autofree char *printed = syntax_print(syntax);
    g_autoptr(Syntax) again = syntax_parse(printed, &error);
    /* The brackets that printing adds count towards the limit. */
    if (!again && !strstr(error->message, "nested"))
        g_error("'%s' prints as '%s': %s", text, printed, error->message);
    if (again && !syntax_equal(syntax, again))
        g_error("'%s' prints as '%s', which is another expression", text, printed);
    return true;
}

/* Returns whether the text is a spec. */
static inline bool check_spec_properties(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_parse(text, &error);
    if (!spec) {
        g_assert_true(g_str_has_prefix(error->message, "Semantic error"));
        return false;
    }
    g_autofree char *printed = spec_print(spec);
    if (strlen(printed) > MOST_SPEC_BYTES)
        return true;
    g_autoptr(Spec) again = spec_parse(printed, &error);
    if (!again)
        g_error("'%s' prints as '%s': %s", text, printed, error->message);
    const struct point *a = &spec->point, *b = &again->point;
    if (g_strcmp0(spec->group, again->group) != 0 || g_strcmp0(spec->event, again->event) != 0 ||
        a->kind != b->kind || a->detail != b->detail || a->number != b->number ||
        a->is_glob != b->is_glob || g_strcmp0(a->name, b->name) != 0 ||
        g_strcmp0(a->provider, b->provider) != 0 || g_strcmp0(a->file, b->file) != 0 ||
        g_strcmp0(a->pattern, b->pattern) != 0 || spec->arguments->len != again->arguments->len)
        g_error("'%s' prints as '%s', which is another spec", text, printed);
    for (unsigned i = 0; i < spec->arguments->len; i++) {
        const struct argument *first = spec->arguments->pdata[i],
                              *second = again->arguments->pdata[i];
        /* Only a fetch goes to tracefs as it was typed. */
        g_assert_null(strpbrk(first->fetch ?: "", " #\n"));
        g_assert_true(syntax_equal(first->syntax, second->syntax));
    }
    return true;
}

/* Prints, compares and inspects syntax trees. None of this needs a binary. */
#include "spec/syntax.h"

void syntax_free(struct syntax *syntax)
{
    if (!syntax)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->parts); i++)
        syntax_free(syntax->parts[i]);
    g_free(syntax->word);
    g_free(syntax);
}

enum parentheses { AROUND_EVERY_OPERATION, WHERE_NEEDED };

static bool is_operation(const struct syntax *syntax)
{
    return syntax->kind == SYNTAX_UNARY || syntax->kind == SYNTAX_BINARY ||
           syntax->kind == SYNTAX_CHOICE || syntax->kind == SYNTAX_CAST;
}

/* In a template, each % stands for the next child, and each @ for the node's word. */
static const char *template_of(const struct syntax *syntax, enum parentheses style)
{
    static const char *const layouts[] = {
        [SYNTAX_NUMBER] = "@",   [SYNTAX_TEXT] = "@",          [SYNTAX_NAME] = "@",
        [SYNTAX_MEMBER] = "%.@", [SYNTAX_ARROW] = "%->@",      [SYNTAX_INDEX] = "%[%]",
        [SYNTAX_UNARY] = "@%",   [SYNTAX_BINARY] = "% @ %",    [SYNTAX_CHOICE] = "% ? % : %",
        [SYNTAX_TYPE] = "@",     [SYNTAX_CAST] = "(%)(%)",     [SYNTAX_CALL] = "@(%)",
        [SYNTAX_DURATION] = "@", [SYNTAX_ASSERTION] = "%.(@)", [SYNTAX_CPUS] = "CPUS{@}"};
    if (syntax->kind == SYNTAX_CAST && style == WHERE_NEEDED &&
        !strchr(syntax->parts[0]->word, '.'))
        return "(%)%";
    if (syntax->kind == SYNTAX_CALL && syntax->parts[1])
        return syntax->parts[2] ? "@(%, %, %)" : "@(%, %)";
    return layouts[syntax->kind];
}

/* A binary operation inside another keeps its parentheses, which saves a table of precedences. */
static bool needs_parentheses(const struct syntax *parent, const struct syntax *child)
{
    bool is_prefix = child->kind == SYNTAX_UNARY || child->kind == SYNTAX_CAST;

    if (!parent || parent->kind == SYNTAX_CALL ||
        (parent->kind == SYNTAX_INDEX && child == parent->parts[1]))
        return false;
    /* Two signs in a row would read as ++ or --. */
    if (parent->kind == SYNTAX_UNARY && child->kind == SYNTAX_UNARY)
        return strchr("+-", *parent->word) && *parent->word == *child->word;
    return !is_prefix || !is_operation(parent);
}

static void append(GString *text, const struct syntax *parent, const struct syntax *syntax,
                   enum parentheses style)
{
    struct syntax *const *part = syntax->parts;
    bool is_enclosed = is_operation(syntax) &&
                       (style == AROUND_EVERY_OPERATION || needs_parentheses(parent, syntax));

    g_string_append(text, is_enclosed ? "(" : "");
    for (const char *layout = template_of(syntax, style); *layout; layout++) {
        if (*layout == '%')
            append(text, syntax, *part++, style);
        else if (*layout == '@')
            g_string_append(text, syntax->word);
        else
            g_string_append_c(text, *layout);
    }
    g_string_append(text, is_enclosed ? ")" : "");
    for (unsigned i = 0; i < syntax->stars; i++)
        g_string_append_c(text, '*');
}

char *syntax_print(const struct syntax *syntax)
{
    GString *text = g_string_new(NULL);
    append(text, NULL, syntax, AROUND_EVERY_OPERATION);
    return g_string_free(text, false);
}

char *syntax_print_plainly(const struct syntax *syntax)
{
    GString *text = g_string_new(NULL);
    append(text, NULL, syntax, WHERE_NEEDED);
    return g_string_free(text, false);
}

bool syntax_equal(const struct syntax *a, const struct syntax *b)
{
    if (!a || !b)
        return a == b;
    for (size_t i = 0; i < G_N_ELEMENTS(a->parts); i++) {
        if (!syntax_equal(a->parts[i], b->parts[i]))
            return false;
    }
    return a->kind == b->kind && a->number == b->number && a->stars == b->stars &&
           g_strcmp0(a->word, b->word) == 0;
}

static bool is_constant_index(const struct syntax *index)
{
    return (syntax_is(index, SYNTAX_UNARY, "-") ? index->parts[0] : index)->kind == SYNTAX_NUMBER;
}

bool syntax_is_path(const struct syntax *syntax)
{
    while (syntax_is(syntax, SYNTAX_UNARY, "*"))
        syntax = syntax->parts[0];
    while (syntax->kind == SYNTAX_MEMBER || syntax->kind == SYNTAX_ARROW ||
           (syntax->kind == SYNTAX_INDEX && is_constant_index(syntax->parts[1])))
        syntax = syntax->parts[0];
    return syntax->kind == SYNTAX_NAME;
}

size_t syntax_value_parts(const struct syntax *syntax)
{
    bool names_member =
        syntax_is(syntax, SYNTAX_CALL, "container_of") || syntax_is(syntax, SYNTAX_CALL, "list");
    return names_member ? 1 : G_N_ELEMENTS(syntax->parts);
}

void syntax_list_names(const struct syntax *syntax, GPtrArray *names)
{
    if (syntax->kind == SYNTAX_NAME)
        g_ptr_array_add(names, syntax->word);
    size_t count = syntax_value_parts(syntax);
    for (size_t i = 0; i < count && syntax->parts[i]; i++)
        syntax_list_names(syntax->parts[i], names);
}

bool syntax_mentions(const struct syntax *syntax, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    syntax_list_names(syntax, names);
    return has_string(names, name);
}

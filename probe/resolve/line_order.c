#include "line_order.h"

enum { MOST_LINES_BACK = 12 };

/* A line without its comments, and with nothing in its strings. For the caller to free. */
static char *code_of(const struct source_text *source, unsigned line)
{
    static GRegex *not_code;
    if (g_once_init_enter(&not_code))
        g_once_init_leave(
            &not_code,
            g_regex_new(
                "\"(\\\\.|[^\"])*\"|'(\\\\.|[^'])*'|//.*|/\\*.*?(\\*/|$)|^\\s*\\*([ \t/].*|$)",
                G_REGEX_RAW, 0, NULL));
    return g_strchomp(
        g_regex_replace_literal(not_code, source->lines[line - 1], -1, 0, "", 0, NULL));
}

static size_t indent_of(const char *code)
{
    return strspn(code, " \t");
}

static bool begins_with(const char *code, const char *const *words)
{
    const char *start = code + indent_of(code);
    g_autofree char *word =
        g_strndup(start, strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"));
    return g_strv_contains(words, word);
}

static bool is_test(const char *code)
{
    static const char *const words[] = {"if", NULL};
    const char *start = code + strspn(code, " \t}");
    return begins_with(g_str_has_prefix(start, "else ") ? start + strlen("else ") : start, words);
}

/* A loop's head, a label, and what goes on after a block can each be jumped to. */
static bool may_be_jumped_to(const char *code)
{
    static const char *const words[] = {"for", "while", "do", "else", "case", "default", NULL};
    const char *start = code + indent_of(code);
    const char *past_name = start + strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_ ");
    bool has_label = past_name[0] == ':' && past_name[1] != ':';

    return has_label || strchr("{}#", *start) || begins_with(code, words);
}

static int brackets_left_open(const char *code)
{
    int open = 0;
    for (; *code; code++)
        open += (*code == '(') - (*code == ')');
    return open;
}

/* The first line of the statement that ends above, which is joined into `text`; or 0. */
static unsigned statement_above(const struct source_text *source, unsigned line, GString *text)
{
    for (unsigned above = line - 1; above && line - above <= MOST_LINES_BACK; above--) {
        g_autofree char *code = code_of(source, above);
        g_string_prepend(text, code);
        if (text->len && !brackets_left_open(text->str))
            return above;
    }
    return 0;
}

unsigned line_only_way_in(const struct source_text *source, unsigned line)
{
    g_autofree char *own = line <= source->line_count ? code_of(source, line) : NULL;
    g_autoptr(GString) above = g_string_new(NULL);

    /* What is neither a whole statement nor a test may be a macro for a loop. */
    if (!own || may_be_jumped_to(own) || !(g_str_has_suffix(own, ";") || is_test(own)))
        return 0;
    unsigned first = statement_above(source, line, above);
    if (!first)
        return 0;
    if (g_str_has_suffix(above->str, ";"))
        return indent_of(above->str) == indent_of(own) && !may_be_jumped_to(above->str) ? first : 0;
    return is_test(above->str) && indent_of(above->str) < indent_of(own) ? first : 0;
}

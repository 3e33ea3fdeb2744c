#include "spec/filter.h"

#include "reader.h"

#include <fnmatch.h>

struct filter {
    char kind; /* '!', '&', '|', or 0 for a glob */
    char *glob;
    struct filter *left, *right;
};

bool glob_matches(const char *glob, const char *name)
{
    /*
     * Most names differ in their first letters, so compare those before calling the slow fnmatch().
     */
    for (; *glob != '*' && *glob != '?' && *glob != '[' && *glob != '\\'; glob++, name++) {
        if (*glob != *name || !*glob)
            return *glob == *name;
    }
    return (glob[0] == '*' && !glob[1]) || fnmatch(glob, name, 0) == 0;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    filter_free(filter->left);
    filter_free(filter->right);
    g_free(filter->glob);
    g_free(filter);
}

static bool take(struct reader *reader, const char *token)
{
    while (g_ascii_isspace(*reader->at))
        reader->at++;
    return reader_take(reader, token);
}

static struct filter *node(char kind, struct filter *left, struct filter *right)
{
    return g_memdup2(&(struct filter){.kind = kind, .glob = NULL, .left = left, .right = right},
                     sizeof(struct filter));
}

/* Returns the text after the parenthesis that closes the one at `at`, or NULL. */
static const char *past_parentheses(const char *at)
{
    for (unsigned depth = 0; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '(')
            depth++;
        else if (*at == ')' && --depth == 0)
            return at + 1;
    }
    return NULL;
}

static bool ends_term(const char *at)
{
    while (g_ascii_isspace(*at))
        at++;
    return !*at || strchr("&|)", *at);
}

/*
 * Returns the text after the part of a glob that starts at `at`, or NULL if the glob ends there. A
 * filter operator counts as part of the glob wherever it could not be an operator.
 */
static const char *past_glob_part(const char *glob, const char *at)
{
    size_t length = at - glob, word = strlen("operator");
    bool follows_operator = length >= word && strncmp(at - word, "operator", word) == 0;

    if (!length && generated_prefix_length(at))
        return at + generated_prefix_length(at);
    if (*at == '\\' && at[1])
        return at + 2;
    if (*at == '[')
        return strchr(at, ']') ? strchr(at, ']') + 1 : at + strlen(at);
    /*
     * A parenthesis may be unbalanced because a wildcard matches its partner, as in "*Server).Put".
     */
    if (*at == '(')
        return past_parentheses(at) ?: (length ? at + 1 : NULL);
    if (*at == ')')
        return length && !ends_term(at + 1) ? at + 1 : NULL;
    if (follows_operator && (*at == '&' || *at == '|')) {
        if (at[1] == *at || at[1] == '=')
            return at + 2;
        return ends_term(at + 1) ? at + 1 : NULL;
    }
    /* A space can be part of a name, as in "operator new" and "pair<int, long>". */
    if (g_ascii_isspace(*at))
        return (follows_operator || memchr(glob, '<', length)) && !ends_term(at) ? at + 1 : NULL;
    return *at && !strchr("&|", *at) ? at + 1 : NULL;
}

static struct filter *read_glob(struct reader *reader)
{
    size_t length = 0;
    for (const char *next; (next = past_glob_part(reader->at, reader->at + length));)
        length = next - reader->at;
    if (!length) {
        reader_fail(reader, "expected a name or a glob");
        return NULL;
    }
    struct filter *filter = node(0, NULL, NULL);
    filter->glob = g_strndup(reader->at, length);
    reader->at += length;
    return filter;
}

static struct filter *read_list(struct reader *reader, char kind, unsigned depth);

static struct filter *read_term(struct reader *reader, unsigned depth)
{
    if (depth > MOST_FILTER_DEPTH) {
        reader_fail(reader, "a filter may nest at most %d deep", MOST_FILTER_DEPTH);
        return NULL;
    }
    if (take(reader, "!")) {
        struct filter *operand = read_term(reader, depth + 1);
        return operand ? node('!', operand, NULL) : NULL;
    }
    /* "(anonymous namespace)::f" is a name, not a group. */
    const char *rest = *reader->at == '(' ? past_parentheses(reader->at) : NULL;
    if ((rest && !g_ascii_isspace(*rest) && !ends_term(rest)) || !take(reader, "("))
        return read_glob(reader);
    g_autoptr(Filter) inner = read_list(reader, '|', depth + 1);
    return inner && (take(reader, ")") || reader_fail(reader, "expected ')'"))
               ? g_steal_pointer(&inner)
               : NULL;
}

static struct filter *read_list(struct reader *reader, char kind, unsigned depth)
{
    g_autoptr(Filter) list = NULL;
    do {
        struct filter *next =
            kind == '|' ? read_list(reader, '&', depth) : read_term(reader, depth);
        if (!next)
            return NULL;
        list = list ? node(kind, list, next) : next;
    } while (take(reader, kind == '|' ? "|" : "&"));
    return g_steal_pointer(&list);
}

struct filter *filter_parse(const char *text, GError **error)
{
    struct reader reader = {.text = text, .at = text, .error = error};
    if (strlen(text) > MOST_SPEC_BYTES)
        return FAIL_NULL(error, ERROR_FAILED,
                         "Semantic error: the filter is too long; the limit is %d bytes.",
                         MOST_SPEC_BYTES);
    g_autoptr(Filter) filter = read_list(&reader, '|', 0);
    if (filter && *reader.at && !reader_fail(&reader, "expected '&' or '|'"))
        return NULL;
    return g_steal_pointer(&filter);
}

static bool evaluate(const struct filter *filter, const char *name, const char *full_name)
{
    switch (filter->kind) {
    case '!':
        return !evaluate(filter->left, name, full_name);
    case '&':
        return evaluate(filter->left, name, full_name) && evaluate(filter->right, name, full_name);
    case '|':
        return evaluate(filter->left, name, full_name) || evaluate(filter->right, name, full_name);
    default:
        return glob_matches(filter->glob,
                            full_name && strchr(filter->glob, ':') ? full_name : name);
    }
}

bool filter_matches(const struct filter *filter, const char *name)
{
    return evaluate(filter, name, NULL);
}

bool filter_matches_event(const struct filter *filter, const char *group, const char *name)
{
    g_autofree char *full_name = g_strconcat(group, ":", name, NULL);
    return evaluate(filter, name, full_name);
}

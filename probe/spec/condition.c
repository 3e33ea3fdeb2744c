#include "spec/condition.h"

#include "reader.h"

#define QUOTED "\"[^\"]*\"|'[^']*'"

enum { MOST_NESTING = 64 };

static void clause_free(struct clause *clause)
{
    if (!clause)
        return;
    clause_free(clause->left);
    clause_free(clause->right);
    g_free(clause->field);
    g_free(clause->constant);
    g_free(clause);
}

static struct clause *new_clause(struct clause model)
{
    return g_memdup2(&model, sizeof(model));
}

static bool take(const char **text, const char *token)
{
    *text += strspn(*text, " \t\r\n");
    if (!g_str_has_prefix(*text, token))
        return false;
    *text += strlen(token);
    return true;
}

static char *take_word(const char **text)
{
    take(text, "");
    size_t length = strspn(*text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
    *text += length;
    return length ? g_strndup(*text - length, length) : NULL;
}

static char *take_constant(const char **text)
{
    if (!take(text, "\"") && !take(text, "'"))
        return take_word(text);
    const char *start = *text, *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    *text = end + 1;
    return g_strndup(start, end - start);
}

static struct clause *parse_comparison(const char **text)
{
    /* A longer spelling comes before its own beginning. */
    static const struct {
        const char *text;
        enum clause_kind kind;
    } operators[] = {
        {.text = "==", .kind = CLAUSE_EQUAL},      {.text = "!=", .kind = CLAUSE_UNEQUAL},
        {.text = "<=", .kind = CLAUSE_AT_MOST},    {.text = ">=", .kind = CLAUSE_AT_LEAST},
        {.text = "<", .kind = CLAUSE_LESS},        {.text = ">", .kind = CLAUSE_GREATER},
        {.text = "&", .kind = CLAUSE_SHARES_BITS}, {.text = "~", .kind = CLAUSE_MATCHES}};
    g_autofree char *field = take_word(text);

    if (!field || (g_str_has_prefix(field, "common_") && strcmp(field, "common_pid") != 0))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (!take(text, operators[i].text))
            continue;
        take(text, "");
        bool is_constant =
            **text && (strchr("\"'", **text) || g_ascii_isdigit((*text)[**text == '-']));
        char *constant = take_constant(text);
        return constant ? new_clause((struct clause){.kind = operators[i].kind,
                                                     .field = g_steal_pointer(&field),
                                                     .constant = constant,
                                                     .is_constant = is_constant})
                        : NULL;
    }
    return NULL;
}

static struct clause *parse_chain(const char **text, enum clause_kind joiner, unsigned depth);

static struct clause *parse_operand(const char **text, unsigned depth)
{
    if (depth == MOST_NESTING)
        return NULL;
    if (take(text, "!")) {
        struct clause *operand = parse_operand(text, depth + 1);
        return operand ? new_clause((struct clause){.kind = CLAUSE_NOT, .left = operand}) : NULL;
    }
    if (!take(text, "("))
        return parse_comparison(text);
    struct clause *inner = parse_chain(text, CLAUSE_OR, depth + 1);
    if (!take(text, ")"))
        g_clear_pointer(&inner, clause_free);
    return inner;
}

static struct clause *parse_chain(const char **text, enum clause_kind joiner, unsigned depth)
{
    struct clause *chain = NULL;
    do {
        struct clause *next =
            joiner == CLAUSE_OR ? parse_chain(text, CLAUSE_AND, depth) : parse_operand(text, depth);
        if (!next) {
            clause_free(chain);
            return NULL;
        }
        chain = chain ? new_clause((struct clause){.kind = joiner, .left = chain, .right = next})
                      : next;
    } while (take(text, joiner == CLAUSE_OR ? "||" : "&&"));
    return chain;
}

static struct clause *parse_whole(const char *text)
{
    struct clause *clause = parse_chain(&text, CLAUSE_OR, 0);
    take(&text, "");
    if (*text)
        g_clear_pointer(&clause, clause_free);
    return clause;
}

static GPtrArray *names_in(const char *text)
{
    static const char *const in_every_event[] = {"comm", "COMM", "cpu", "CPU", NULL};
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    /* A quoted string, to be passed over; or a name before a comparison. */
    g_autoptr(GRegex) token = g_regex_new(
        QUOTED "|\\b([A-Za-z_]\\w*)(?:\\.\\w+)?\\s*(?:[=!<>~]|&(?!&))", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(token, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (name && *name && !g_str_has_prefix(name, "common_") &&
            !g_strv_contains(in_every_event, name))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return names;
}

struct condition *condition_parse(const char *text)
{
    struct condition *condition = g_new(struct condition, 1);
    *condition = (struct condition){
        .text = g_strdup(text), .names = names_in(text), .clause = parse_whole(text)};
    condition->syntax = syntax_parse(text, &condition->syntax_error);
    return condition;
}

void condition_free(struct condition *condition)
{
    g_free(condition->text);
    g_ptr_array_unref(condition->names);
    clause_free(condition->clause);
    syntax_free(condition->syntax);
    g_clear_error(&condition->syntax_error);
    g_free(condition);
}

static bool has_only_constants(const struct clause *clause)
{
    if (!clause || !clause->field)
        return !clause || (has_only_constants(clause->left) && has_only_constants(clause->right));
    return clause->is_constant && identifier_length(clause->field) == strlen(clause->field);
}

/* As in "common_flags & 1" and "ip.function == schedule". */
static bool has_kernels_own_words(const struct condition *condition)
{
    return g_regex_match_simple("\\bcommon_(?!pid\\b)|\\.(function|ustring)\\b|CPUS\\{",
                                condition->text, G_REGEX_RAW, 0);
}

bool condition_needs_kernel(const struct condition *condition)
{
    return !condition->syntax || (!condition->clause && has_kernels_own_words(condition));
}

bool condition_is_filter(const struct condition *condition)
{
    return condition->clause ? has_only_constants(condition->clause)
                             : has_kernels_own_words(condition);
}

bool condition_names(const struct condition *condition, const char *field)
{
    return has_string(condition->names, field);
}

bool condition_fits(const struct condition *condition, const GPtrArray *fields)
{
    FOR_EACH_POINTER (const char, name, condition->names) {
        if (!has_string(fields, name))
            return false;
    }
    return true;
}

struct respelling {
    word_speller *spell;
    const void *data;
};

static int respell_comparison(const GMatchInfo *match, GString *text, void *data)
{
    enum { WHOLE, FIELD, OPERATOR, WORD };
    const struct respelling *respelling = data;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    g_autofree char *constant =
        parts[FIELD] ? respelling->spell(parts[FIELD], parts[WORD], respelling->data) : NULL;

    if (constant)
        g_string_append_printf(text, "%s%s%s", parts[FIELD], parts[OPERATOR], constant);
    else
        g_string_append(text, parts[WHOLE]);
    return false;
}

char *condition_respell(const struct condition *condition, word_speller *spell, const void *data)
{
    struct respelling respelling = {.spell = spell, .data = data};
    g_autoptr(GRegex) comparison = g_regex_new(
        QUOTED "|(\\w+)(\\s*(?:[=!]=|[<>]=?|&)\\s*)([A-Za-z_]\\w*)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(comparison, condition->text, -1, 0, 0, respell_comparison,
                                &respelling, NULL);
}

#include "condition.h"

#include <fnmatch.h>

enum { MOST_NESTING = 64 };

enum truth { TRUTH_FALSE, TRUTH_UNKNOWN, TRUTH_TRUE };

enum operation {
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    LESS,
    GREATER,
    SHARES_BITS,
    MATCHES,
    NOT,
    AND,
    OR,
};

struct condition {
    enum operation operation;
    struct condition *left, *right;
    char *field, *constant;
};

void condition_free(struct condition *condition)
{
    if (!condition)
        return;
    condition_free(condition->left);
    condition_free(condition->right);
    g_free(condition->field);
    g_free(condition->constant);
    g_free(condition);
}

static struct condition *new_condition(struct condition model)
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

static struct condition *parse_comparison(const char **text)
{
    static const char *const spellings[] = {
        [EQUAL] = "==", [UNEQUAL] = "!=", [AT_MOST] = "<=",    [AT_LEAST] = ">=",
        [LESS] = "<",   [GREATER] = ">",  [SHARES_BITS] = "&", [MATCHES] = "~"};
    g_autofree char *field = take_word(text);

    if (!field || (g_str_has_prefix(field, "common_") && strcmp(field, "common_pid") != 0))
        return NULL;
    for (enum operation operation = 0; operation < G_N_ELEMENTS(spellings); operation++) {
        if (!take(text, spellings[operation]))
            continue;
        char *constant = take_constant(text);
        return constant ? new_condition((struct condition){.operation = operation,
                                                           .field = g_steal_pointer(&field),
                                                           .constant = constant})
                        : NULL;
    }
    return NULL;
}

static struct condition *parse_chain(const char **text, enum operation joiner, unsigned depth);

static struct condition *parse_operand(const char **text, unsigned depth)
{
    if (depth == MOST_NESTING)
        return NULL;
    if (take(text, "!")) {
        struct condition *operand = parse_operand(text, depth + 1);
        return operand ? new_condition((struct condition){.operation = NOT, .left = operand})
                       : NULL;
    }
    if (!take(text, "("))
        return parse_comparison(text);
    struct condition *inner = parse_chain(text, OR, depth + 1);
    if (!take(text, ")"))
        g_clear_pointer(&inner, condition_free);
    return inner;
}

static struct condition *parse_chain(const char **text, enum operation joiner, unsigned depth)
{
    struct condition *chain = NULL;
    do {
        struct condition *next =
            joiner == OR ? parse_chain(text, AND, depth) : parse_operand(text, depth);
        if (!next) {
            condition_free(chain);
            return NULL;
        }
        chain = chain ? new_condition(
                            (struct condition){.operation = joiner, .left = chain, .right = next})
                      : next;
    } while (take(text, joiner == OR ? "||" : "&&"));
    return chain;
}

struct condition *condition_parse(const char *text)
{
    struct condition *condition = parse_chain(&text, OR, 0);
    take(&text, "");
    if (*text)
        g_clear_pointer(&condition, condition_free);
    return condition;
}

static struct datum value_of(const char *name, const GArray *data, const struct origin *origin)
{
    FOR_EACH (struct datum, datum, data) {
        if (strcmp(datum->name, name) == 0)
            return *datum;
    }
    if (g_ascii_strcasecmp(name, "comm") == 0)
        return (struct datum){
            .kind = DATUM_STRING, .text = origin->comm, .size = strlen(origin->comm)};
    if (g_ascii_strcasecmp(name, "cpu") == 0)
        return (struct datum){.kind = DATUM_SIGNED, .size = sizeof(int), .number = origin->cpu};
    if (strcmp(name, "common_pid") == 0)
        return (struct datum){.kind = DATUM_SIGNED, .size = sizeof(int), .number = origin->tid};
    return (struct datum){.kind = DATUM_NULL};
}

static bool text_satisfies(const struct condition *comparison, const struct datum *value)
{
    g_autofree char *text = g_strndup(value->text, value->size);
    const char *constant = comparison->constant;
    if (comparison->operation != MATCHES)
        return (strcmp(text, constant) == 0) == (comparison->operation == EQUAL);
    bool is_negated = *constant == '!';
    return (fnmatch(constant + is_negated, text, 0) == 0) != is_negated;
}

/* As in the kernel, the constant is first cut to the field's type. */
static bool number_satisfies(const struct condition *comparison, const struct datum *value)
{
    bool is_signed = value->kind == DATUM_SIGNED;
    struct field type = {.form = is_signed ? FIELD_SIGNED : FIELD_UNSIGNED, .size = value->size};
    uint64_t constant =
        datum_of_number(&type, g_ascii_strtoull(comparison->constant, NULL, 0)).number;
    int order = is_signed ? COMPARE((int64_t)value->number, (int64_t)constant)
                          : COMPARE(value->number, constant);

    switch (comparison->operation) {
    case EQUAL:
        return order == 0;
    case UNEQUAL:
        return order != 0;
    case AT_MOST:
        return order <= 0;
    case AT_LEAST:
        return order >= 0;
    case LESS:
        return order < 0;
    case GREATER:
        return order > 0;
    default:
        return value->number & constant;
    }
}

static enum truth compare(const struct condition *comparison, struct datum value)
{
    if (value.kind == DATUM_NULL || value.kind == DATUM_ARRAY)
        return TRUTH_UNKNOWN;
    bool is_true = value.kind == DATUM_STRING ? text_satisfies(comparison, &value)
                                              : number_satisfies(comparison, &value);
    return is_true ? TRUTH_TRUE : TRUTH_FALSE;
}

static enum truth opposite(enum truth truth)
{
    return truth == TRUTH_UNKNOWN ? truth : truth == TRUTH_TRUE ? TRUTH_FALSE : TRUTH_TRUE;
}

static enum truth evaluate(const struct condition *condition, const GArray *data,
                           const struct origin *origin)
{
    if (condition->field)
        return compare(condition, value_of(condition->field, data, origin));
    enum truth left = evaluate(condition->left, data, origin);
    if (condition->operation == NOT)
        return opposite(left);

    enum truth right = evaluate(condition->right, data, origin);
    enum truth decisive = condition->operation == OR ? TRUTH_TRUE : TRUTH_FALSE;
    if (left == decisive || right == decisive)
        return decisive;
    return left == right ? left : TRUTH_UNKNOWN;
}

bool condition_holds(const struct condition *condition, const GArray *data,
                     const struct origin *origin)
{
    return evaluate(condition, data, origin) == TRUTH_TRUE;
}

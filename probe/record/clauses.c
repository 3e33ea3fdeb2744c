#include "clauses.h"

#include <fnmatch.h>

enum truth { TRUTH_FALSE, TRUTH_UNKNOWN, TRUTH_TRUE };

static struct datum value_of(const char *name, const struct event *event)
{
    const struct origin *origin = &event->origin;
    const struct datum *field = event_field(event, name);
    if (field)
        return *field;
    if (g_ascii_strcasecmp(name, "comm") == 0)
        return (struct datum){
            .kind = DATUM_STRING, .text = origin->comm, .size = strlen(origin->comm)};
    if (g_ascii_strcasecmp(name, "cpu") == 0)
        return (struct datum){.kind = DATUM_SIGNED, .size = sizeof(int), .number = origin->cpu};
    if (strcmp(name, "common_pid") == 0)
        return (struct datum){.kind = DATUM_SIGNED, .size = sizeof(int), .number = origin->tid};
    return (struct datum){.kind = DATUM_NULL};
}

static bool text_satisfies(const struct clause *comparison, const struct datum *value)
{
    g_autofree char *text = g_strndup(value->text, value->size);
    const char *constant = comparison->constant;
    if (comparison->kind != CLAUSE_MATCHES)
        return (strcmp(text, constant) == 0) == (comparison->kind == CLAUSE_EQUAL);
    bool is_negated = *constant == '!';
    return (fnmatch(constant + is_negated, text, 0) == 0) != is_negated;
}

/* As in the kernel, the constant is first cut to the field's type. */
static bool number_satisfies(const struct clause *comparison, const struct datum *value)
{
    bool is_signed = value->kind == DATUM_SIGNED;
    struct form form = {.kind = is_signed ? FORM_SIGNED : FORM_UNSIGNED, .size = value->size};
    uint64_t constant = form_extend(form, g_ascii_strtoull(comparison->constant, NULL, 0));
    int order = is_signed ? COMPARE((int64_t)value->number, (int64_t)constant)
                          : COMPARE(value->number, constant);

    switch (comparison->kind) {
    case CLAUSE_EQUAL:
        return order == 0;
    case CLAUSE_UNEQUAL:
        return order != 0;
    case CLAUSE_AT_MOST:
        return order <= 0;
    case CLAUSE_AT_LEAST:
        return order >= 0;
    case CLAUSE_LESS:
        return order < 0;
    case CLAUSE_GREATER:
        return order > 0;
    default:
        return value->number & constant;
    }
}

static enum truth compare(const struct clause *comparison, struct datum value)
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

static enum truth evaluate(const struct clause *clause, const struct event *event)
{
    if (clause->field)
        return compare(clause, value_of(clause->field, event));
    enum truth left = evaluate(clause->left, event);
    if (clause->kind == CLAUSE_NOT)
        return opposite(left);

    enum truth right = evaluate(clause->right, event);
    enum truth decisive = clause->kind == CLAUSE_OR ? TRUTH_TRUE : TRUTH_FALSE;
    if (left == decisive || right == decisive)
        return decisive;
    return left == right ? left : TRUTH_UNKNOWN;
}

bool clause_holds(const struct clause *clause, const struct event *event)
{
    return evaluate(clause, event) == TRUTH_TRUE;
}

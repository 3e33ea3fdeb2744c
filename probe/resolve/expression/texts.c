#include "texts.h"

#include "operators.h"
#include "spec/literal.h"
#include "value/text_match.h"

/* A BPF program matches a glob with one bit of a word for each part, which limits its length. */
enum { MOST_GLOB_BYTES = 62, MOST_LITERAL_BYTES = 256 };

const struct shape *text_of_operand(const struct evaluation *evaluation,
                                    const struct operand *operand)
{
    struct arena *trees = evaluation->origin.trees;
    struct text_extent extent = {.most_bytes = MOST_TEXT_BYTES, .ends_at_zero = true};
    struct value value = operand->value;
    const char *why;

    if (operand->shape || operand->literal)
        return operand->shape && operand->shape->kind == SHAPE_TEXT ? operand->shape : NULL;
    value_see_through_borrow(trees, &value);
    struct container container = container_of_value(&evaluation->origin, value);
    if (container.kind == CONTAINER_WRAPPER)
        return text_of_operand(evaluation, &(struct operand){.value = container.inner});

    uint64_t count = type_array_layout(value.type).count;
    struct shape text;
    if (container.kind == CONTAINER_TEXT || container.meaning.kind == MEANING_BYTES) {
        text = shape_of_text(container.start, SPACE_OWN,
                             (struct text_extent){.most_bytes = MOST_TEXT_BYTES});
        text.length = container.length;
    } else if (value_first_element(trees, &value, NULL) && type_is_character(value.type)) {
        extent.is_all = count > 1 && count <= MOST_TEXT_BYTES;
        extent.most_bytes = extent.is_all ? count : MOST_TEXT_BYTES;
        text = shape_of_text(value_address(trees, &value, &why) ?: expr_unknown(trees), SPACE_OWN,
                             extent);
    } else {
        return NULL;
    }
    return arena_copy(trees, &text, sizeof(text));
}

/*
 * Removes a leading '!' and returns whether there was one. As in the kernel, it negates the glob.
 */
static bool take_negation(GString *glob)
{
    return *glob->str == '!' && g_string_erase(glob, 0, 1);
}

static const struct text_test *keep_test(struct arena *trees, struct text_test test,
                                         const GString *pattern)
{
    test.pattern = arena_copy(trees, pattern->str, pattern->len + 1);
    for (size_t i = 0; i < pattern->len; i++)
        test.inner_zeros += !pattern->str[i];
    return arena_copy(trees, &test, sizeof(test));
}

/* A site's function is known when it is planned, so a test of $function is a constant. */
static const struct expr *match_of(const struct evaluation *evaluation, const struct shape *text,
                                   const struct text_test *test)
{
    struct arena *trees = evaluation->origin.trees;
    uint64_t result = 0;

    if (!evaluation->site || !expr_uses_context(text->expr, CONTEXT_FUNCTION_NAME))
        return expr_of(trees, (struct expr){.op = EXPR_MATCH,
                                            .space = text->space,
                                            .test = test,
                                            .a = text->expr,
                                            .b = text->length});
    const char *name = evaluation->site->function;
    struct text_test whole = *test;

    whole.extent.most_bytes = strlen(name);
    text_match(&whole, (struct text_subject){.bytes = bytes_at(name, strlen(name))}, &result);
    return expr_constant(trees, result);
}

bool compare_text(const struct evaluation *evaluation, const char *symbol, struct operand *subject,
                  const char *literal, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct shape *text = text_of_operand(evaluation, subject);
    bool is_glob = *symbol == '~';
    g_autoptr(GString) pattern =
        is_glob ? literal_glob(literal, error) : literal_bytes(literal, error);

    if (!pattern)
        return false;
    bool is_negated = is_glob ? take_negation(pattern) : *symbol == '!';
    size_t most = is_glob && !glob_is_prefix(pattern->str) ? MOST_GLOB_BYTES : MOST_LITERAL_BYTES;
    if (!text) {
        g_autofree char *name = type_name(subject->value.type);
        return FAIL(error, ERROR_FAILED, "A value of the type %s cannot be compared with text.",
                    name);
    }
    if (!is_glob && strcmp(symbol, "==") != 0 && strcmp(symbol, "!=") != 0)
        return FAIL(error, ERROR_FAILED, "Text is compared with ==, != or ~, not with '%s'.",
                    symbol);
    if (pattern->len > most && !evaluation->is_interpreted)
        return FAIL(error, ERROR_NEEDS_TRACEFS, "compares a text with more than %zu bytes", most);

    struct text_test test = {.extent = text->extent, .is_glob = is_glob};
    const struct expr *match = match_of(evaluation, text, keep_test(trees, test, pattern));
    if (is_negated)
        match = expr_not(trees, match);
    *subject =
        operand_of_truth(trees, text->expr->op == EXPR_UNKNOWN ? NULL : match, OPTIMIZED_OUT);
    return true;
}

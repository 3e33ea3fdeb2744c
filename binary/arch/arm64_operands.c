/* Parses the operands of SDT markers on arm64. */
#include "arm64.h"

#include "binary/binary.h"

static const struct expr *parse_simple(struct binary *binary, struct arena *trees, char *text)
{
    char *end;
    text = g_strstrip(text);
    if (*text == 'w')
        *text = 'x';
    if (strcmp(text, "xzr") == 0)
        return expr_constant(trees, 0);
    int number = arch_register_named(binary_arch(binary), text);
    if (number >= 0)
        return expr_register(trees, number);
    text += *text == '#';
    int64_t value = g_ascii_strtoll(text, &end, 0);
    return *text && !*end ? expr_constant(trees, value) : NULL;
}

/* Parses an operand such as "x0", "5" or "[sp, 16]". */
const struct expr *arm64_parse_operand(struct binary *binary, struct arena *trees, const char *text,
                                       unsigned size)
{
    if (*text != '[' || !g_str_has_suffix(text, "]")) {
        g_autofree char *copy = g_strdup(text);
        return parse_simple(binary, trees, copy);
    }
    g_autofree char *inside = g_strndup(text + 1, strlen(text) - 2);
    g_auto(GStrv) terms = g_strsplit(inside, ",", 2);
    const struct expr *base = terms[0] ? parse_simple(binary, trees, terms[0]) : NULL;
    if (!base || !terms[1])
        return base ? expr_load(trees, base, size) : NULL;
    const struct expr *offset = parse_simple(binary, trees, terms[1]);
    return offset && offset->op == EXPR_CONSTANT
               ? expr_load(trees, expr_offset(trees, base, offset->value), size)
               : NULL;
}

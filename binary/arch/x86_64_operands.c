/* Parses the operands of SDT markers, which x86-64 writes in AT&T syntax. */
#include "x86_64.h"

#include "binary/symbols.h"

/* Parses a register such as "%rdi", "%r9d" or "%ah". */
static const struct expr *parse_register(struct binary *binary, struct arena *trees,
                                         const char *text)
{
    static const char *const spellings[8] = {
        " rax eax ax al ah ", " rdx edx dx dl dh ", " rcx ecx cx cl ch ", " rbx ebx bx bl bh ",
        " rsi esi si sil ",   " rdi edi di dil ",   " rbp ebp bp bpl ",   " rsp esp sp spl "};
    if (*text++ != '%')
        return NULL;
    g_autofree char *word = g_strconcat(" ", text, " ", NULL);
    for (unsigned i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (strchr(text, ' ') || !strstr(spellings[i], word))
            continue;
        const struct expr *whole = expr_register(trees, i);
        return g_str_has_suffix(text, "h") ? expr_bits(trees, whole, 8, 8) : whole;
    }
    char *suffix;
    uint64_t number = *text == 'r' ? g_ascii_strtoull(text + 1, &suffix, 10) : 0;
    return number >= 8 && number < RIP && strstr("dwb", suffix) ? expr_register(trees, number)
                                                                : NULL;
}

/* Parses a sum of numbers and at most one symbol, such as "-8", "counter+4" or "4+counter". */
static const struct expr *parse_sum(struct binary *binary, struct arena *trees, const char *text,
                                    bool *has_symbol)
{
    const struct expr *sum = expr_constant(trees, 0);
    for (*has_symbol = false; *text;) {
        bool negative = *text == '-';
        text += negative || *text == '+';
        g_autofree char *term = g_strndup(text, strcspn(text, "+-"));
        char *end;
        uint64_t number = g_ascii_strtoull(term, &end, 0);
        unsigned count;
        const struct symbol *symbol = *end ? symbol_named(binary, term, &count) : NULL;

        text += strlen(term);
        if (*term && !*end) {
            sum = expr_offset(trees, sum, negative ? -number : number);
        } else if (symbol && (count == 1) && !negative && !*has_symbol) {
            sum = expr_binary(trees, EXPR_ADD, expr_address(trees, symbol->address), sum);
            *has_symbol = true;
        } else {
            return NULL;
        }
    }
    return sum;
}

const struct expr *x86_64_parse_operand(struct binary *binary, struct arena *trees,
                                        const char *text, unsigned size)
{
    bool has_symbol;
    if (*text == '%')
        return parse_register(binary, trees, text);
    if (*text == '$')
        return text[1] ? parse_sum(binary, trees, text + 1, &has_symbol) : NULL;

    /* The operand is SUM or SUM(BASE). An index register is not supported. */
    g_auto(GStrv) parts = g_strsplit_set(text, "()", 4);
    unsigned count = g_strv_length(parts);
    const struct expr *address = count ? parse_sum(binary, trees, parts[0], &has_symbol) : NULL;
    if (!address || (count != 1 && (count != 3 || *parts[2])))
        return NULL;
    if (count == 3 && !(has_symbol && strcmp(parts[1], "%rip") == 0)) {
        const struct expr *base = parse_register(binary, trees, parts[1]);
        if (!base)
            return NULL;
        address = expr_binary(trees, EXPR_ADD, base, address);
    }
    return expr_load(trees, address, size);
}

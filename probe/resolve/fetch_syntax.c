#include "fetch_syntax.h"

#include "base/units.h"
#include "binary/arch.h"
#include "binary/symbols.h"

/* Returns false unless the whole text is a number. */
static bool read_number(const char *text, int base, uint64_t *number)
{
    char *end;
    *number = g_ascii_strtoull(text, &end, base);
    return *text && !*end;
}

static const struct expr *stack_word(const struct site *site, uint64_t index)
{
    struct image *image = site->target->image;
    const struct expr *top = expr_register(image->trees, binary_arch(image->binary)->stack_pointer);
    return expr_load(image->trees, expr_offset(image->trees, top, index * WORD_BYTES), WORD_BYTES);
}

static const struct expr *read_dollar_word(const struct site *site, const char *word)
{
    struct arena *trees = site->target->image->trees;
    const struct arch *arch = binary_arch(site->target->image->binary);
    bool has_arguments = site->entry && !site->is_return && !target_is_program(site->target);
    uint64_t number;

    if (strcmp(word, "retval") == 0)
        return expr_register(trees, arch->return_value);
    if (strcmp(word, "stack") == 0)
        return expr_register(trees, arch->stack_pointer);
    if (g_str_has_prefix(word, "stack") && read_number(word + strlen("stack"), 10, &number))
        return stack_word(site, number);
    if (!has_arguments || !g_str_has_prefix(word, "arg") ||
        !read_number(word + strlen("arg"), 10, &number))
        return NULL;
    return number && number <= arch->argument_register_count
               ? expr_register(trees, arch->argument_order[number - 1])
               : NULL;
}

/* `text` is "ADDRESS", or in the kernel "SYMBOL[+OFFSET]". */
static const struct expr *read_global(const struct site *site, const char *text)
{
    struct image *image = site->target->image;
    g_autofree char *name = g_strndup(text, strcspn(text, "+-"));
    uint64_t offset = 0;
    unsigned count = 0;

    if (g_ascii_isdigit(*text))
        return read_number(text, 0, &offset) ? expr_constant(image->trees, offset) : NULL;
    const struct symbol *symbol =
        target_is_program(site->target) ? NULL : symbol_named(image->binary, name, &count);
    if (count != 1 || (text[strlen(name)] && !read_number(text + strlen(name), 0, &offset)))
        return NULL;
    return expr_address(image->trees, symbol->address + offset);
}

/* `text` is a dereference such as "+8(FETCH)" or "-u8(FETCH)". */
static const struct expr *read_dereference(const struct site *site, const char *text, unsigned size)
{
    struct arena *trees = site->target->image->trees;
    bool is_user = text[1] == 'u';
    char *open;
    uint64_t offset = g_ascii_strtoull(text + 1 + is_user, &open, 0);

    if (*open != '(' || !g_str_has_suffix(open, ")"))
        return NULL;
    g_autofree char *inner = g_strndup(open + 1, strlen(open) - strlen("()"));
    const struct expr *base = expr_of_fetch(site, inner, WORD_BYTES);
    return base ? expr_load_in(trees, is_user ? SPACE_USER : SPACE_OWN,
                               expr_offset(trees, base, *text == '-' ? -offset : offset), size)
                : NULL;
}

const struct expr *expr_of_fetch(const struct site *site, const char *text, unsigned size)
{
    struct image *image = site->target->image;
    int number = *text == '%' ? arch_register_named(binary_arch(image->binary), text + 1) : -1;
    const struct expr *address = *text == '@' ? read_global(site, text + 1) : NULL;
    uint64_t constant;

    if (number >= 0)
        return expr_register(image->trees, number);
    if (address)
        return expr_load(image->trees, address, size);
    if (*text == '\\' && read_number(text + 1, 0, &constant))
        return expr_constant(image->trees, constant);
    if (*text == '+' || *text == '-')
        return read_dereference(site, text, size);
    return *text == '$' ? read_dollar_word(site, text + 1) : NULL;
}

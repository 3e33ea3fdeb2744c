#include "type_names.h"

#include "../target/kernel_images.h"
#include "binary/arch.h"
#include "value/dynamic_values.h"

#include <elf.h>

/*
 * Returns the integer type that C keywords spell, in any order, or NULL if there is another word.
 */
static const struct type *keyword_type(const struct evaluation *evaluation, char **words)
{
    const struct site *site = evaluation->site;
    const struct arch *arch = site ? binary_arch(site->target->image->binary) : arch_of_host();
    const char *sign = NULL;
    uint64_t size = sizeof(int);

    for (char **word = words; *word; word++) {
        if (strcmp(*word, "unsigned") == 0 || strcmp(*word, "signed") == 0)
            sign = *word;
        else if (strcmp(*word, "char") == 0 || strcmp(*word, "short") == 0)
            size = **word == 'c' ? sizeof(char) : sizeof(short);
        else if (strcmp(*word, "long") == 0)
            size = sizeof(long);
        else if (strcmp(*word, "int") != 0)
            return NULL;
    }
    if (size == sizeof(char) && !sign)
        return type_of_character(arch->machine == EM_AARCH64 ? TYPE_UNSIGNED : TYPE_SIGNED);
    return type_of_integer(sign && *sign == 'u' ? TYPE_UNSIGNED : TYPE_SIGNED, size);
}

/* Standard typedefs are built in, because a program's debug information has only those it uses. */
static const struct type *standard_type(const char *name)
{
    if (strcmp(name, "bool") == 0 || strcmp(name, "_Bool") == 0)
        return type_of_boolean();
    if (g_regex_match_simple("^(s?size_t|u?intptr_t|ptrdiff_t)$", name, G_REGEX_RAW, 0))
        return type_of_integer(*name == 'u' || name[1] == 'i' ? TYPE_UNSIGNED : TYPE_SIGNED,
                               sizeof(long));
    if (!g_regex_match_simple("^((__)?[us](8|16|32|64)|u?int(8|16|32|64)_t)$", name, G_REGEX_RAW,
                              0))
        return NULL;
    uint64_t bits = g_ascii_strtoull(name + strcspn(name, G_CSET_DIGITS), NULL, 10);
    return type_of_integer(strchr(name, 'u') ? TYPE_UNSIGNED : TYPE_SIGNED, bits / 8);
}

/*
 * A module's debug information has only the types that it uses, so the kernel's BTF is a fallback.
 */
static GPtrArray *definitions_of(const struct evaluation *evaluation,
                                 const struct type_query *query)
{
    struct debug_source *source = evaluation->origin.source;
    GPtrArray *found = source ? types_named(source, query, NULL) : NULL;
    bool asks_kernel = evaluation->origin.home == TYPE_OF_KERNEL && (!found || !found->len);
    struct btf_types *btf = asks_kernel ? kernel_btf(evaluation->targets, NULL) : NULL;

    if (btf) {
        g_clear_pointer(&found, g_ptr_array_unref);
        return btf_types_named(btf, query);
    }
    return found ?: g_ptr_array_new();
}

/* A program may have a descriptor for a type, for a pointer to it, or for both. */
static const struct type *go_type_with_short_name(const struct evaluation *evaluation,
                                                  const char *name, GError **error)
{
    g_autofree char *of_pointer = g_strconcat("*", name, NULL);
    const struct dynamic_type *pointer = go_type_named(&evaluation->origin, of_pointer, NULL);
    const struct dynamic_type *own =
        pointer ? NULL : go_type_named(&evaluation->origin, name, NULL);

    if (!pointer && !own)
        return FAIL_NULL(error, ERROR_FAILED,
                         "The debug information has no type '%s', or has several.", name);
    return own ? own->type : type_target(pointer->type);
}

static const struct type *defined_type(const struct evaluation *evaluation, const char *name,
                                       char **words, GError **error)
{
    bool has_keyword = words[1] && !words[2];
    struct type_query query = {.keyword = has_keyword ? words[0] : NULL,
                               .name = has_keyword ? words[1] : name};
    g_autoptr(GPtrArray) found = definitions_of(evaluation, &query);

    if (!found->len && evaluation->origin.language == LANGUAGE_GO)
        return go_type_with_short_name(evaluation, name, error);
    if (!found->len)
        return FAIL_NULL(error, ERROR_FAILED, "The debug information has no type '%s'.", name);
    FOR_EACH_POINTER (const struct type, other, found) {
        if (type_size(other) != type_size(found->pdata[0]))
            return FAIL_NULL(error, ERROR_FAILED,
                             "'%s' has %u different definitions here; -V --type shows them.", name,
                             found->len);
    }
    return found->pdata[0];
}

bool type_of_syntax(const struct evaluation *evaluation, const struct syntax *syntax,
                    const struct type **type, GError **error)
{
    g_auto(GStrv) words = g_strsplit(syntax->word, " ", 0);

    *type = keyword_type(evaluation, words) ?: standard_type(syntax->word);
    if (!*type && strcmp(syntax->word, "void") != 0) {
        *type = defined_type(evaluation, syntax->word, words, error);
        if (!*type)
            return false;
    }
    for (unsigned i = 0; i < syntax->stars; i++)
        *type = type_pointer_to(evaluation->origin.trees, *type);
    return true;
}

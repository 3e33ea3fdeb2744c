#include "value/form.h"

/* The name of a number's form is followed by its size in bits. */
static const char *const names[] = {
    [FORM_NONE] = "",
    [FORM_SIGNED] = "s",
    [FORM_UNSIGNED] = "u",
    [FORM_HEX] = "x",
    [FORM_FLOAT] = "x",
    [FORM_BITS] = "b",
    [FORM_CHARACTER] = "char",
    [FORM_STRING] = "string",
    [FORM_USER_STRING] = "ustring",
    [FORM_SYMBOL] = "symbol",
    [FORM_SYMBOL_TEXT] = "symstr",
    [FORM_DENTRY_NAME] = "%pd",
    [FORM_FILE_NAME] = "%pD",
    [FORM_ERRNO] = "errno",
    [FORM_IPV4] = "ipv4",
    [FORM_IPV6] = "ipv6",
    [FORM_BIG_ENDIAN] = "be",
    [FORM_OCTAL] = "oct",
};

#define FORM_PATTERN                                                                               \
    "^(?:(?<name>[usx])(?:(?<bits>8|16|32|64)|$)|(?<name>u?string|char|symbol|symstr|%p[dD])|"     \
    "(?<name>errno|ipv[46]|be|oct)$|"                                                              \
    "(?<name>b)(?<width>[0-9]{1,2})@(?<first>[0-9]{1,2})/(?<bits>8|16|32|64))"                     \
    "(?:\\[(?<count>[1-9][0-9]?)\\])?$"

/* Returns 0 if that group did not match. */
static unsigned number_in(const GMatchInfo *match, const char *part)
{
    g_autofree char *digits = g_match_info_fetch_named(match, part);
    return digits ? g_ascii_strtoull(digits, NULL, 10) : 0;
}

bool form_parse(const char *text, struct form *form)
{
    g_autoptr(GRegex) pattern = g_regex_new(FORM_PATTERN, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, text, 0, &match))
        return false;

    g_autofree char *name = g_match_info_fetch_named(match, "name");
    *form = (struct form){.size = number_in(match, "bits") / 8,
                          .count = number_in(match, "count"),
                          .first_bit = number_in(match, "first"),
                          .bit_count = number_in(match, "width")};
    for (size_t kind = 0; kind < G_N_ELEMENTS(names); kind++) {
        if (kind != FORM_FLOAT && strcmp(names[kind], name) == 0)
            form->kind = kind;
    }
    return true;
}

char *form_name(struct form form)
{
    GString *text = g_string_new(names[form.kind]);
    if (form.kind == FORM_BITS)
        g_string_append_printf(text, "%u@%u/", form.bit_count, form.first_bit);
    if (form.size)
        g_string_append_printf(text, "%u", form.size * 8);
    if (form.count)
        g_string_append_printf(text, "[%u]", form.count);
    return g_string_free(text, false);
}

struct form form_of_number(enum form_kind kind, uint64_t bytes)
{
    unsigned size = 1;
    while (size < bytes && size < sizeof(uint64_t))
        size *= 2;
    return (struct form){.kind = kind, .size = size};
}

uint64_t form_extend(struct form form, uint64_t bits)
{
    unsigned unused = 64 - CLAMP(form.size, 1, 8) * 8;
    bits <<= unused;
    return form.kind == FORM_SIGNED ? (uint64_t)((int64_t)bits >> unused) : bits >> unused;
}

bool form_is_number(struct form form)
{
    return !form.count && (form.kind == FORM_SIGNED || form.kind == FORM_UNSIGNED ||
                           form.kind == FORM_HEX || form.kind == FORM_FLOAT);
}

bool form_is_string(struct form form)
{
    return !form.count && (form.kind == FORM_STRING || form.kind == FORM_USER_STRING);
}

bool form_is_sequence(struct form form)
{
    return form.count || form_is_string(form);
}

bool form_is_own(struct form form)
{
    return form.kind == FORM_ERRNO || form.kind == FORM_IPV4 || form.kind == FORM_IPV6 ||
           form.kind == FORM_BIG_ENDIAN || form.kind == FORM_OCTAL;
}

bool form_equal(struct form a, struct form b)
{
    return a.kind == b.kind && a.size == b.size && a.count == b.count &&
           a.first_bit == b.first_bit && a.bit_count == b.bit_count;
}

/* Prints specs and names so that parsing the text gives the same result. */
#include "reader.h"

static void append_quoted(GString *text, const char *word)
{
    g_string_append_c(text, '"');
    for (; *word; word++)
        g_string_append_printf(text, strchr("\"\\", *word) ? "\\%c" : "%c", *word);
    g_string_append_c(text, '"');
}

char *spec_quote_name(const char *name)
{
    size_t plain = identifier_length(name);
    if (plain && !name[plain + strspn(name + plain, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.")])
        return g_strdup(name);
    g_autoptr(Spec) spec = spec_parse(name, NULL);
    if (spec && spec->point.kind == POINT_FUNCTION && !spec->point.is_glob &&
        strcmp(spec->point.name, name) == 0)
        return g_strdup(name);
    GString *text = g_string_new(NULL);
    append_quoted(text, name);
    return g_string_free(text, false);
}

static void append_name(GString *text, const struct point *point, const char *name)
{
    if (!point->is_glob) {
        if (identifier_length(name) == strlen(name) && *name && !g_str_has_prefix(name, "sdt_") &&
            strcmp(name, "operator") != 0)
            g_string_append(text, name);
        else
            append_quoted(text, name);
        return;
    }
    /* The escapes also keep the name from being parsed as an address or an sdt_ marker. */
    for (const char *at = name; *at; at++) {
        bool is_wild = strchr("*?[", *at);
        bool is_plain = is_wild || g_ascii_isalpha(*at) || (at != name && g_ascii_isdigit(*at)) ||
                        (*at == '_' && at != name + 3);
        /* Escape the last letter of "operator", or the next word would become part of the name. */
        is_plain &= at[1] || !g_str_has_suffix(name, "operator");
        /* A space is quoted, because an escaped one at the end would be trimmed. */
        g_string_append_printf(text, is_plain ? "%c" : *at == ' ' ? "\"%c\"" : "\\%c", *at);
    }
}

static void append_qualified_name(GString *text, const struct point *point)
{
    if (point->provider) {
        append_name(text, point, point->provider);
        g_string_append_c(text, ':');
    }
    append_name(text, point, point->name);
}

char *spec_print(const struct spec *spec)
{
    const struct point *point = &spec->point;
    GString *text = g_string_new(NULL);

    if (spec->group)
        g_string_append_printf(text, "%s:", spec->group);
    if (spec->event)
        g_string_append_printf(text, "%s=", spec->event);
    if (point->kind == POINT_ADDRESS)
        g_string_append_printf(text, "0x%" PRIx64, point->number);
    if (point->kind == POINT_MARKER)
        g_string_append(text, point->provider ? "%sdt_" : "%");
    if (point->kind == POINT_TRACEPOINT)
        g_string_append_printf(text, "%s:%s", point->provider, point->name);
    else if (point->name)
        append_qualified_name(text, point);
    if (point->file)
        append_quoted(g_string_append_c(text, '@'), point->file);
    if (point->detail == ON_LINE || point->detail == ON_OFFSET)
        g_string_append_printf(text, "%c%" PRIu64, point->detail == ON_LINE ? ':' : '+',
                               point->number);
    else if (point->detail == ON_PATTERN)
        append_quoted(g_string_append_c(text, ';'), point->pattern);
    else if (point->detail == ON_RETURN)
        g_string_append(text, "%return");
    if (point->size)
        g_string_append_printf(text, "/%" PRIu64, point->size);
    FOR_EACH_POINTER (struct argument, argument, spec->arguments)
        g_string_append_printf(text, " %s", argument->text);
    return g_string_free(text, false);
}

char *identifier_from(const char *text, size_t most_length)
{
    GString *name = g_string_new(g_ascii_isdigit(*text) ? "_" : "");
    bool follows_invalid = false;

    for (; *text && name->len < most_length; text++) {
        bool is_valid = g_ascii_isalnum(*text) || *text == '_';
        if (is_valid && follows_invalid && name->len)
            g_string_append_c(name, '_');
        if (is_valid)
            g_string_append_c(name, *text);
        follows_invalid = !is_valid;
    }
    if (!name->len)
        g_string_append_c(name, '_');
    return g_string_free(g_string_truncate(name, most_length), false);
}

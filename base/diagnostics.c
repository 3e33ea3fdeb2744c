#include "base/diagnostics.h"

struct diagnostic diagnostic_of_error(const GError *error)
{
    return (struct diagnostic){.severity = SEVERITY_ERROR,
                               .code = error->domain == CPROBE_ERROR ? error->code : ERROR_FAILED,
                               .message = error->message,
                               .hint = error_hint(error),
                               .span = error_span(error)};
}

struct diagnostic diagnostic_of_skip(const GError *refusal)
{
    struct diagnostic skip = diagnostic_of_error(refusal);
    skip.severity = SEVERITY_SKIP;
    return skip;
}

char *diagnostic_text(const struct diagnostic *diagnostic)
{
    /* Skips and errors have no prefix, because they use perf's wording, which scripts match. */
    static const char *const prefixes[] = {[SEVERITY_NOTE] = "Note: ",
                                           [SEVERITY_SKIP] = "",
                                           [SEVERITY_WARNING] = "Warning: ",
                                           [SEVERITY_ERROR] = ""};
    return g_strconcat(prefixes[diagnostic->severity], diagnostic->message,
                       diagnostic->hint ? " " : NULL, diagnostic->hint, NULL);
}

struct diagnostics *diagnostics_new(void)
{
    struct diagnostics *diagnostics = g_new(struct diagnostics, 1);
    *diagnostics = (struct diagnostics){.list = ARRAY_OF(struct diagnostic),
                                        .texts = g_string_chunk_new(256),
                                        .messages = g_hash_table_new(g_str_hash, g_str_equal)};
    return diagnostics;
}

void diagnostics_free(struct diagnostics *diagnostics)
{
    g_array_unref(diagnostics->list);
    g_string_chunk_free(diagnostics->texts);
    g_hash_table_unref(diagnostics->messages);
    g_free(diagnostics);
}

static const char *keep(struct diagnostics *diagnostics, const char *text)
{
    return text ? g_string_chunk_insert_const(diagnostics->texts, text) : NULL;
}

void diagnostics_add(struct diagnostics *diagnostics, struct diagnostic diagnostic)
{
    diagnostic.message = keep(diagnostics, diagnostic.message);
    diagnostic.hint = keep(diagnostics, diagnostic.hint);
    diagnostic.span.text = keep(diagnostics, diagnostic.span.text);
    g_array_append_val(diagnostics->list, diagnostic);
    g_hash_table_add(diagnostics->messages, (void *)diagnostic.message);
}

void diagnostics_add_once(struct diagnostics *diagnostics, struct diagnostic diagnostic)
{
    if (!g_hash_table_contains(diagnostics->messages, diagnostic.message))
        diagnostics_add(diagnostics, diagnostic);
}

void diagnostics_warn(struct diagnostics *diagnostics, enum diagnostic_code code, const char *hint,
                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    diagnostics_add(diagnostics, (struct diagnostic){.severity = SEVERITY_WARNING,
                                                     .code = code,
                                                     .message = message,
                                                     .hint = hint});
}

void diagnostics_truncate(struct diagnostics *diagnostics, unsigned count)
{
    g_array_set_size(diagnostics->list, count);
    g_hash_table_remove_all(diagnostics->messages);
    FOR_EACH (struct diagnostic, kept, diagnostics->list)
        g_hash_table_add(diagnostics->messages, (void *)kept->message);
}

char *names_in_brief(const GPtrArray *names, unsigned most)
{
    GString *list = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(names->len, most); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (most < names->len)
        g_string_append_printf(list, " and %u more", names->len - most);
    return g_string_free(list, false);
}

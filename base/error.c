#include "base/error.h"

/* G_DEFINE_EXTENDED_ERROR() fixes the names of this type and of the next three functions. */
typedef struct {
    char *span_text;
    size_t span_offset;
    char *hint;
} CprobeErrorPrivate;

static void cprobe_error_private_init(CprobeErrorPrivate *details)
{
    *details = (CprobeErrorPrivate){0};
}

static void cprobe_error_private_copy(const CprobeErrorPrivate *from, CprobeErrorPrivate *to)
{
    *to = (CprobeErrorPrivate){.span_text = g_strdup(from->span_text),
                               .span_offset = from->span_offset,
                               .hint = g_strdup(from->hint)};
}

static void cprobe_error_private_clear(CprobeErrorPrivate *details)
{
    g_free(details->span_text);
    g_free(details->hint);
}

G_DEFINE_EXTENDED_ERROR(CprobeError, cprobe_error)

/* Returns NULL if there is no error, or if it is one of GLib's own. */
static CprobeErrorPrivate *details_of(const GError *error)
{
    return error && error->domain == CPROBE_ERROR ? cprobe_error_get_private(error) : NULL;
}

void error_set_span(GError **error, struct span span)
{
    CprobeErrorPrivate *details = error ? details_of(*error) : NULL;
    if (!details)
        return;
    g_free(details->span_text);
    details->span_text = g_strdup(span.text);
    details->span_offset = span.offset;
}

void error_set_hint(GError **error, const char *hint)
{
    CprobeErrorPrivate *details = error ? details_of(*error) : NULL;
    if (!details)
        return;
    g_free(details->hint);
    details->hint = g_strdup(hint);
}

void error_extend_hint(GError **error, const char *sentence)
{
    const char *earlier = error ? error_hint(*error) : NULL;
    g_autofree char *hint = earlier ? g_strjoin(" ", earlier, sentence, NULL) : g_strdup(sentence);
    error_set_hint(error, hint);
}

struct span error_span(const GError *error)
{
    const CprobeErrorPrivate *details = details_of(error);
    if (!details)
        return (struct span){0};
    return (struct span){.text = details->span_text, .offset = details->span_offset};
}

const char *error_hint(const GError *error)
{
    const CprobeErrorPrivate *details = details_of(error);
    return details ? details->hint : NULL;
}

char *error_text(const GError *error)
{
    return g_strjoin(" ", error->message, error_hint(error), NULL);
}

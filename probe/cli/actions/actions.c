#include "actions.h"

struct filter *subjects_filter(const struct probe_options *options, const char *otherwise,
                               GError **error)
{
    g_autoptr(GString) text = g_string_new(options->subjects->len ? NULL : otherwise);
    FOR_EACH_POINTER (const char, subject, options->subjects)
        g_string_append_printf(text, "%s%s", text->len ? " | " : "", subject);
    return filter_parse(text->str, error);
}

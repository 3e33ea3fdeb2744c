#include "shown_values.h"

void append_shown_values(const struct object_recording *request, const struct event *hit,
                         unsigned first, const char *function, GArray *fields)
{
    const GArray *captures = ((const struct object_probe *)tag_of_hit(hit))->site.captures;
    unsigned first_extra = captures->len - request->extras->len;

    for (unsigned i = first; i < captures->len; i++) {
        struct datum value = hit->fields[i];

        if (capture_known_value(&g_array_index(captures, struct capture, i)) == KNOWN_FUNCTION)
            value = datum_of_text(value.name, function);
        if (i >= first_extra)
            value.name = ((const struct argument *)request->extras->pdata[i - first_extra])->text;
        g_array_append_val(fields, value);
    }
}

#include "resolve/extra_uses.h"

void extra_use_note_lack(struct extra_use *use, const char *event, const GError *trouble)
{
    if (!use->trouble) {
        use->trouble = g_error_copy(trouble);
        use->lacking = g_ptr_array_new_with_free_func(g_free);
    }
    if (!has_string(use->lacking, event))
        g_ptr_array_add(use->lacking, g_strdup(event));
}

bool extra_use_check(const struct extra_use *use, const char *text, struct diagnostics *diagnostics,
                     GError **error)
{
    if (!use->trouble)
        return true;
    if (!use->is_known) {
        g_propagate_error(error, g_error_copy(use->trouble));
        return false;
    }
    unsigned others = use->lacking->len - 1;
    g_autofree char *more =
        others ? g_strdup_printf(" and in %u other event%s", others, others == 1 ? "" : "s") : NULL;
    diagnostics_warn(diagnostics, WARNING_OMITTED_VALUE, NULL, "'%s' is unknown in %s%s.", text,
                     (const char *)use->lacking->pdata[0], more ?: "");
    return true;
}

void extra_use_clear(void *data)
{
    struct extra_use *use = data;
    g_clear_error(&use->trouble);
    g_clear_pointer(&use->lacking, g_ptr_array_unref);
}

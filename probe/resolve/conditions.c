#include "conditions.h"

static char *spell_enumerator(const char *field, const char *word, const void *site)
{
    FOR_EACH (struct capture, capture, ((const struct site *)site)->captures) {
        uint64_t value;
        if (!capture->enumeration || strcmp(capture->name, field) != 0 ||
            !enumerator_value(capture->enumeration, word, &value))
            continue;
        value = form_extend(capture->form, value);
        return capture->form.kind == FORM_SIGNED ? g_strdup_printf("%" PRId64, (int64_t)value)
                                                 : g_strdup_printf("%" PRIu64, value);
    }
    return NULL;
}

static enum condition_use use_at(const struct plan *plan, const struct site *site,
                                 const struct condition *condition)
{
    g_autoptr(GPtrArray) at_site = g_ptr_array_new();
    g_autoptr(GPtrArray) at_entry = g_ptr_array_new();

    FOR_EACH (struct capture, capture, site->captures)
        g_ptr_array_add(capture->is_from_entry ? at_entry : at_site, (void *)capture->name);
    if (condition_fits(condition, at_site))
        return CONDITION_AT_SITE;
    if (condition_fits(condition, at_entry))
        return CONDITION_AT_ENTRY;
    FOR_EACH (struct omission, omission, plan->omissions) {
        if (condition_names(condition, omission->name))
            return CONDITION_UNMET;
    }
    return CONDITION_UNFIT;
}

/* With numbers in place of the site's enumerators. */
static const struct condition *own_condition(struct plan *plan, const struct site *site,
                                             const struct condition *condition)
{
    g_autofree char *text = condition_respell(condition, spell_enumerator, site);
    struct condition *own = g_hash_table_lookup(plan->conditions, text);
    if (!own) {
        own = condition_parse(text);
        g_hash_table_insert(plan->conditions, own->text, own);
    }
    return own;
}

void plan_add_condition(struct plan *plan, const struct condition *condition)
{
    FOR_EACH (struct site, site, plan->sites) {
        site->condition_use = use_at(plan, site, condition);
        if (site->condition_use == CONDITION_AT_SITE || site->condition_use == CONDITION_AT_ENTRY)
            site->condition = own_condition(plan, site, condition);
    }
}

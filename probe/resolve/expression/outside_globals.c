#include "outside_globals.h"

#include "../target/kernel_globals.h"

static const char *owner_of(const struct kernel_global *global)
{
    return global->module ?: KERNEL_QUALIFIER;
}

static const char *own_module(const struct evaluation *evaluation)
{
    return evaluation->site ? evaluation->site->target->module : NULL;
}

static bool is_in_kernel(const struct evaluation *evaluation)
{
    return evaluation->targets && evaluation->origin.home == TYPE_OF_KERNEL;
}

/*
 * Returns the globals (struct kernel_global) that the name may mean. The probe's own module comes
 * first. The kernel has thousands of static variables with common names, so those need a qualifier.
 */
static GPtrArray *candidates_for(const struct evaluation *evaluation, const char *name)
{
    const char *colons = strstr(name, "::");
    g_autofree char *qualifier = colons ? g_strndup(name, colons - name) : NULL;
    const char *preferred = qualifier ?: own_module(evaluation);
    GPtrArray *candidates = g_ptr_array_new();

    if (!is_in_kernel(evaluation))
        return candidates;
    const GArray *all = kernel_globals_named(evaluation->targets, colons ? colons + 2 : name);

    FOR_EACH (const struct kernel_global, global, all) {
        if (g_strcmp0(owner_of(global), preferred) == 0)
            g_ptr_array_add(candidates, (void *)global);
    }
    if (qualifier || candidates->len)
        return candidates;
    FOR_EACH (const struct kernel_global, global, all) {
        if (global->module || !global->is_static)
            g_ptr_array_add(candidates, (void *)global);
    }
    return candidates;
}

static bool fail_absent(const struct evaluation *evaluation, const char *name, GError **error)
{
    const char *colons = strstr(name, "::");

    if (!colons || colons == name || !is_in_kernel(evaluation))
        return FAIL(error, ERROR_NO_VARIABLE, "%s", "");
    g_autofree char *owner = g_strndup(name, colons - name);
    return FAIL(error, ERROR_NO_VARIABLE, "%s",
                kernel_global_absence(evaluation->targets, owner, colons + strlen("::")));
}

static bool fail_ambiguous(const GPtrArray *candidates, GError **error)
{
    enum { MOST_LISTED = 4 };
    const struct kernel_global *first = candidates->pdata[0];
    g_autoptr(GString) names = g_string_new(NULL);
    bool has_one_owner = true;

    for (unsigned i = 0; i < candidates->len; i++) {
        const struct kernel_global *global = candidates->pdata[i];
        has_one_owner &= global->module == first->module;
        if (i < MOST_LISTED)
            g_string_append_printf(names, "%s%s::%s", i ? " or " : "", owner_of(global),
                                   global->name);
    }
    if (has_one_owner)
        return FAIL(error, ERROR_NO_VARIABLE, "%s has %u static variables of that name.",
                    owner_of(first), candidates->len);
    return FAIL(error, ERROR_NO_VARIABLE, "Several modules have a global of that name: write %s.",
                names->str);
}

/* The name may have been meant for another event's field, so the user is told what it became. */
static void note_owner(const struct evaluation *evaluation, const char *name,
                       const struct kernel_global *global)
{
    if (!evaluation->diagnostics || strstr(name, "::") || !global->module ||
        g_strcmp0(global->module, own_module(evaluation)) == 0)
        return;
    g_autofree char *message =
        g_strdup_printf("'%s' is taken from the module %s.", name, global->module);
    diagnostics_add_once(evaluation->diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                                      .code = WARNING_SIDE_EFFECT,
                                                                      .message = message});
}

bool find_outside_global(const struct evaluation *evaluation, const char *name, struct value *value,
                         GError **error)
{
    g_autoptr(GPtrArray) candidates = candidates_for(evaluation, name);

    if (candidates->len != 1)
        return candidates->len ? fail_ambiguous(candidates, error)
                               : fail_absent(evaluation, name, error);
    const struct kernel_global *global = candidates->pdata[0];
    const struct type *type = kernel_global_type(evaluation->targets, global);

    if (!type)
        return FAIL(
            error, ERROR_NO_VARIABLE,
            "%s has a global of that name. Without DWARF, give its type, as in *(int *)&%s.",
            owner_of(global), name);
    note_owner(evaluation, name, global);
    *value = kernel_global_value(evaluation->targets, evaluation->origin.trees, global, type);
    return true;
}

const char *module_of_outside_global(const struct evaluation *evaluation, const char *name)
{
    g_autoptr(GPtrArray) candidates = candidates_for(evaluation, name);
    return candidates->len == 1 ? ((const struct kernel_global *)candidates->pdata[0])->module
                                : NULL;
}

bool find_untyped_global(const struct evaluation *evaluation, const char *name, struct value *value)
{
    g_autoptr(GPtrArray) candidates = candidates_for(evaluation, name);

    if (candidates->len == 1)
        *value = kernel_global_value(evaluation->targets, evaluation->origin.trees,
                                     candidates->pdata[0], NULL);
    return candidates->len == 1;
}

void locate_declared_global(const struct evaluation *evaluation, const char *name,
                            struct value *value)
{
    g_autoptr(GPtrArray) candidates = candidates_for(evaluation, name);

    if (candidates->len == 1)
        *value = kernel_global_value(evaluation->targets, evaluation->origin.trees,
                                     candidates->pdata[0], value->type);
}

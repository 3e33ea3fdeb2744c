#include "gaps.h"

#include "resolve/nearest.h"

struct entry {
    struct omission omission; /* with the most telling reason seen */
    struct place place;
    unsigned sites;
};

struct gap_tally {
    const struct spec *spec;
    GPtrArray *entries;
    GHashTable *by_name;
    unsigned sites;
};

static void free_entry(void *entry)
{
    g_clear_error(&((struct entry *)entry)->omission.reason);
    g_free(entry);
}

struct gap_tally *gap_tally_new(const struct spec *spec)
{
    struct gap_tally *tally = g_new0(struct gap_tally, 1);
    *tally = (struct gap_tally){spec, g_ptr_array_new_with_free_func(free_entry),
                                g_hash_table_new(g_str_hash, g_str_equal)};
    return tally;
}

void gap_tally_free(struct gap_tally *tally)
{
    g_hash_table_unref(tally->by_name);
    g_ptr_array_unref(tally->entries);
    g_free(tally);
}

/* A reason from further along the way says more. */
static int weight(const GError *reason)
{
    return error_is(reason, ERROR_NEEDS_TRACE)   ? 4
           : error_is(reason, ERROR_UNAVAILABLE) ? 3
           : error_is(reason, ERROR_FAILED)      ? 2
                                                 : reason && !*reason->message;
}

void gap_tally_add_site(struct gap_tally *tally, const struct place *place, const GArray *omissions)
{
    tally->sites++;
    FOR_EACH (struct omission, omission, omissions) {
        struct entry *entry = g_hash_table_lookup(tally->by_name, omission->name);
        if (!entry) {
            entry = g_new0(struct entry, 1);
            g_ptr_array_add(tally->entries, entry);
            g_hash_table_insert(tally->by_name, (void *)omission->name, entry);
        }
        if (!entry->sites++ || weight(omission->reason) > weight(entry->omission.reason)) {
            g_clear_error(&entry->omission.reason);
            entry->omission = (struct omission){omission->name, omission->argument,
                                                g_error_copy(omission->reason)};
            entry->place = *place;
        }
    }
}

static char *explain(const GError *reason)
{
    if (error_is(reason, ERROR_NEEDS_TRACE))
        return g_strdup_printf("It %s, which is beyond the kernel; 'cprobe trace' can show it.",
                               reason->message);
    if (error_is(reason, ERROR_UNAVAILABLE))
        return g_strdup_printf("It %s.", reason->message);
    return g_strdup(*reason->message ? reason->message : "It is not in scope.");
}

static char *suggest_variable(struct image *image, const struct place *place, const char *wanted)
{
    g_autoptr(GArray) variables = variables_at(image, place, true);
    g_autoptr(GPtrArray) locals = g_ptr_array_new();
    struct nearest nearest = nearest_to(wanted);
    FOR_EACH (struct variable, variable, variables) {
        nearest_consider(&nearest, variable->name);
        if (variable->kind != VARIABLE_GLOBAL)
            g_ptr_array_add(locals, (void *)variable->name);
    }
    return nearest.count ? nearest_question(&nearest) : nearest_among(wanted, locals);
}

static bool fail_everywhere(const struct plan *plan, const struct entry *entry, GError **error)
{
    const struct argument *argument = plan->spec->arguments->pdata[entry->omission.argument];
    const GError *reason = entry->omission.reason;
    const char *expression = argument->text + (argument->name ? strlen(argument->name) + 1 : 0);
    g_autofree char *why = explain(reason);

    if (error_is(reason, ERROR_NO_VARIABLE)) {
        g_autofree char *advice =
            suggest_variable(plan->target->image, &entry->place, argument->base);
        return FAIL(error, reason->code, "Failed to find '%s' in this function.%s%s%s",
                    argument->base, *reason->message ? " " : "", reason->message, advice);
    }
    if (!error_is(reason, ERROR_UNAVAILABLE) && !error_is(reason, ERROR_NEEDS_TRACE))
        return FAIL(error, reason->code, "%s", why);
    return FAIL(error, reason->code,
                "Failed to find the location of the '%.*s' variable at this address. %s",
                (int)strcspn(expression, ":"), expression, why);
}

bool gap_tally_report(struct gap_tally *tally, struct plan *plan, GPtrArray *warnings,
                      GError **error)
{
    FOR_EACH_POINTER (struct entry, entry, tally->entries) {
        if (entry->omission.argument >= 0 && entry->sites == tally->sites)
            return fail_everywhere(plan, entry, error);
    }
    FOR_EACH_POINTER (struct entry, entry, tally->entries) {
        g_autofree char *why = explain(entry->omission.reason);
        g_autofree char *where =
            entry->sites == tally->sites
                ? g_strdup("")
                : g_strdup_printf(" at %u of %u sites", entry->sites, tally->sites);
        g_array_append_val(plan->gaps, ((struct gap){entry->omission.name, entry->sites}));
        g_ptr_array_add(warnings,
                        g_strdup_printf("Warning: '%s' is left out of %s%s%s. %s",
                                        entry->omission.name, tally->spec->point_text, where,
                                        *where && entry->omission.argument >= 0
                                            ? ", which get an event of their own"
                                            : "",
                                        why));
    }
    return true;
}

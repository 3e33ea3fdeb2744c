#include "omissions.h"

#include "resolve/evaluation.h"
#include "resolve/nearest.h"

enum { MOST_REASONS_LISTED = 5, MOST_NAMES_LISTED = 16 };

struct entry {
    struct site_omission omission; /* with the most informative reason so far */
    struct place place;
    unsigned sites;
};

struct omission_tally {
    GPtrArray *entries;
    GHashTable *by_name;
    unsigned sites;
};

static void free_entry(void *entry)
{
    g_clear_error(&((struct entry *)entry)->omission.reason);
    g_free(entry);
}

struct omission_tally *omission_tally_new(void)
{
    struct omission_tally *tally = g_new0(struct omission_tally, 1);
    tally->entries = g_ptr_array_new_with_free_func(free_entry);
    tally->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return tally;
}

void omission_tally_free(struct omission_tally *tally)
{
    g_hash_table_unref(tally->by_name);
    g_ptr_array_unref(tally->entries);
    g_free(tally);
}

static bool needs_other_engine(const GError *reason)
{
    return error_is(reason, ERROR_NEEDS_TRACE) || error_is(reason, ERROR_NEEDS_BPF) ||
           error_is(reason, ERROR_NEEDS_TRACEFS);
}

/* Ranks reasons. One from a later stage of resolution is more informative. */
static int weight(const GError *reason)
{
    if (needs_other_engine(reason))
        return 4;
    if (error_is(reason, ERROR_UNAVAILABLE))
        return 3;
    if (error_is(reason, ERROR_FAILED))
        return 2;
    /* A missing name is more informative than missing debug information. */
    return *reason->message ? 0 : 1;
}

void omission_tally_add_site(struct omission_tally *tally, const struct place *place,
                             const GArray *omissions)
{
    tally->sites++;
    FOR_EACH (struct site_omission, omission, omissions) {
        struct entry *entry = g_hash_table_lookup(tally->by_name, omission->name);
        if (!entry) {
            entry = g_new0(struct entry, 1);
            g_ptr_array_add(tally->entries, entry);
            g_hash_table_insert(tally->by_name, (void *)omission->name, entry);
        }
        if (!entry->sites++ || weight(omission->reason) > weight(entry->omission.reason)) {
            g_clear_error(&entry->omission.reason);
            entry->omission = (struct site_omission){.name = omission->name,
                                                     .argument = omission->argument,
                                                     .reason = g_error_copy(omission->reason)};
            entry->place = *place;
        }
    }
}

static char *explain(const GError *reason)
{
    if (needs_other_engine(reason) && error_hint(reason))
        return g_strdup_printf("It %s. %s", reason->message, error_hint(reason));
    if (error_is(reason, ERROR_NEEDS_TRACE))
        return g_strdup_printf("It %s, which is beyond the kernel; 'cprobe trace' can show it.",
                               reason->message);
    if (error_is(reason, ERROR_UNAVAILABLE) || needs_other_engine(reason))
        return g_strdup_printf("It %s.", reason->message);
    return *reason->message ? error_text(reason) : g_strdup("It is not in scope.");
}

static char *suggest_variable(const struct place *place, const char *wanted)
{
    g_autoptr(GArray) variables = variables_at(place, SCOPE_WITH_GLOBALS);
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
        g_autofree char *name = missing_name_of(reason);
        g_autofree char *hint = suggest_variable(&entry->place, name);
        (void)FAIL_WITH_HINT(error, reason->code, hint, "Failed to find '%s' in %s.%s%s", name,
                             plan->spec->point.kind == POINT_TRACEPOINT ? plan->spec->point_text
                                                                        : "this function",
                             *reason->message ? " " : "", reason->message);
    } else if (error_is(reason, ERROR_UNAVAILABLE) || needs_other_engine(reason)) {
        g_set_error(error, CPROBE_ERROR, reason->code,
                    "Failed to find the location of the '%.*s' variable at this address. %s",
                    (int)argument->expression_length, expression, why);
    } else {
        (void)FAIL_WITH_HINT(error, reason->code, error_hint(reason), "%s", reason->message);
    }
    if (error_span(reason).text)
        error_set_span(error, error_span(reason));
    return false;
}

static void warn(const struct omission_tally *tally, const struct entry *entry,
                 const struct spec *spec, struct diagnostics *diagnostics)
{
    g_autofree char *why = explain(entry->omission.reason);
    g_autoptr(GString) where = g_string_new(spec->point_text);

    if (entry->sites < tally->sites) {
        g_string_append_printf(where, " at %u of %u sites", entry->sites, tally->sites);
        if (entry->omission.argument != UNNAMED_IN_SPEC)
            g_string_append(where, ", which get an event of their own");
    }
    diagnostics_warn(diagnostics, WARNING_OMITTED_VALUE, why, "'%s' is left out of %s.",
                     entry->omission.name, where->str);
}

static bool have_same_cause(const struct omission_tally *tally, const struct entry *a,
                            const struct entry *b)
{
    return (a->sites == tally->sites) == (b->sites == tally->sites) &&
           a->omission.reason->code == b->omission.reason->code &&
           strcmp(a->omission.reason->message, b->omission.reason->message) == 0;
}

/* Appends text such as "For a, b: It is optimized out." for the entries that have the same cause as
 * the first, and removes those entries. */
static void summarize_first_cause(const struct omission_tally *tally, GPtrArray *entries,
                                  GString *text)
{
    const struct entry *first = entries->pdata[0];
    g_autofree char *why = explain(first->omission.reason);
    unsigned count = 0, kept = 0;

    for (unsigned i = 0; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        if (!have_same_cause(tally, entry, first))
            entries->pdata[kept++] = entry;
        else if (count++ < MOST_NAMES_LISTED)
            g_string_append_printf(text, "%s'%s'", count == 1 ? " For " : ", ",
                                   entry->omission.name);
    }
    g_ptr_array_set_size(entries, (int)kept);
    if (count > MOST_NAMES_LISTED)
        g_string_append_printf(text, " and %u more", count - MOST_NAMES_LISTED);
    g_string_append_printf(text, "%s: %s", first->sites < tally->sites ? " at some sites" : "",
                           why);
}

/* Gives one warning for all of `entries`, and removes the ones that it lists. */
static void warn_of_all(const struct omission_tally *tally, GPtrArray *entries,
                        const struct plan_request *request)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    unsigned count = entries->len;

    for (unsigned i = 0; i < MOST_REASONS_LISTED && entries->len; i++)
        summarize_first_cause(tally, entries, causes);
    if (entries->len || count > MOST_NAMES_LISTED)
        g_string_append(causes, " -v lists each.");
    diagnostics_warn(request->diagnostics, WARNING_OMITTED_VALUE, causes->str + strlen(" "),
                     "%u values are left out of %s.", count, request->spec->point_text);
}

bool omission_tally_report(struct omission_tally *tally, struct plan *plan,
                           const struct plan_request *request, GError **error)
{
    g_autoptr(GPtrArray) unnamed = g_ptr_array_new();

    FOR_EACH_POINTER (struct entry, entry, tally->entries) {
        if (entry->omission.argument != UNNAMED_IN_SPEC && entry->sites == tally->sites)
            return fail_everywhere(plan, entry, error);
    }
    FOR_EACH_POINTER (struct entry, entry, tally->entries) {
        struct omission omission = {.name = entry->omission.name, .sites = entry->sites};
        g_array_append_val(plan->omissions, omission);
        if (entry->omission.argument == UNNAMED_IN_SPEC && !request->options.lists_each_omission)
            g_ptr_array_add(unnamed, entry);
        else
            warn(tally, entry, plan->spec, request->diagnostics);
    }
    if (unnamed->len == 1)
        warn(tally, unnamed->pdata[0], plan->spec, request->diagnostics);
    else if (unnamed->len)
        warn_of_all(tally, unnamed, request);
    return true;
}

#include "where.h"

#include "dwarf/value.h"
#include "record/event.h"
#include "resolve/nearest.h"

#define QUOTED "\"[^\"]*\"|'[^']*'"

struct filter_plan {
    char *text;
    GPtrArray *names, *seen;
    bool has_fitted;
};

struct filter_plan *filter_plan_new(const char *text)
{
    static const char *const in_every_event[] = {"comm", "COMM", "cpu", "CPU", NULL};
    struct filter_plan *plan = g_new0(struct filter_plan, 1);
    /* A quoted string, to be passed over; or a name before a comparison. */
    g_autoptr(GRegex) token = g_regex_new(
        QUOTED "|\\b([A-Za-z_]\\w*)(?:\\.\\w+)?\\s*(?:[=!<>~]|&(?!&))", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    *plan = (struct filter_plan){g_strdup(text), g_ptr_array_new_with_free_func(g_free),
                                 g_ptr_array_new_with_free_func(g_free)};
    for (g_regex_match(token, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (name && *name && !g_str_has_prefix(name, "common_") &&
            !g_strv_contains(in_every_event, name))
            g_ptr_array_add(plan->names, g_steal_pointer(&name));
    }
    return plan;
}

void filter_plan_free(struct filter_plan *plan)
{
    g_free(plan->text);
    g_ptr_array_unref(plan->names);
    g_ptr_array_unref(plan->seen);
    g_free(plan);
}

const char *filter_plan_text(const struct filter_plan *plan)
{
    return plan->text;
}

static int spell_enumerator(const GMatchInfo *match, GString *text, void *fields)
{
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    uint64_t value;

    FOR_EACH (struct field, field, (const GArray *)fields) {
        if (parts[1] && strcmp(field->name, parts[1]) == 0 && field->enumeration.addr &&
            enumerator_value(field->enumeration, parts[3], &value)) {
            g_string_append_printf(text,
                                   field->form == FIELD_SIGNED ? "%s%s%" PRId64 : "%s%s%" PRIu64,
                                   parts[1], parts[2], datum_of_number(field, value).number);
            return false;
        }
    }
    g_string_append(text, parts[0]);
    return false;
}

char *filter_plan_text_for(const struct filter_plan *plan, const GArray *fields)
{
    g_autoptr(GRegex) comparison = g_regex_new(
        QUOTED "|(\\w+)(\\s*(?:[=!]=|[<>]=?|&)\\s*)([A-Za-z_]\\w*)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(comparison, plan->text, -1, 0, 0, spell_enumerator, (void *)fields,
                                NULL);
}

static bool has(const GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)names, name, g_str_equal, NULL);
}

bool filter_plan_names(const struct filter_plan *plan, const char *field)
{
    return has(plan->names, field);
}

bool filter_plan_fits(struct filter_plan *plan, const GPtrArray *fields)
{
    FOR_EACH_POINTER (const char, field, fields) {
        if (!plan->has_fitted && !has(plan->seen, field))
            g_ptr_array_add(plan->seen, g_strdup(field));
    }
    FOR_EACH_POINTER (const char, name, plan->names) {
        if (!has(fields, name))
            return false;
    }
    return plan->has_fitted = true;
}

bool filter_plan_check(const struct filter_plan *plan, GError **error)
{
    if (plan->has_fitted)
        return true;
    FOR_EACH_POINTER (const char, name, plan->names) {
        if (has(plan->seen, name))
            continue;
        g_autofree char *advice = nearest_among(name, plan->seen);
        return FAIL(error, ERROR_FAILED, "--where names '%s', which no event has.%s", name, advice);
    }
    return FAIL(error, ERROR_FAILED,
                "No one event has all the fields in --where '%s'. The kernel sees a function's "
                "parameters and its result apart.",
                plan->text);
}

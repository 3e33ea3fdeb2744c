#include "resolve/span_ends.h"

#include "resolve/counterparts.h"
#include "resolve/goroutines.h"

#define DEFAULT_KEY "key"

static const struct capture *find_key(const struct plan *plan, const char *name)
{
    FOR_EACH (struct site, site, plan->sites) {
        const struct capture *capture = site_capture_named(site, name);
        if (capture)
            return capture;
    }
    return NULL;
}

static bool some_plan_has_key(const struct span_plans *plans, const char *name)
{
    for (size_t end = 0; end < G_N_ELEMENTS(plans->ends); end++) {
        FOR_EACH_POINTER (const struct plan, plan, plans->ends[end]) {
            if (find_key(plan, name))
                return true;
        }
    }
    return false;
}

/* Each site is checked, because a name can have a different type in each overload. */
static bool check_key(const struct plan *plan, const char *name, bool *is_pointer, GError **error)
{
    g_autofree char *hint = g_strdup_printf("Add %s=EXPR to it.", name);

    if (!find_key(plan, name))
        return FAIL_WITH_HINT(error, ERROR_FAILED, hint,
                              "%s has no field '%s', which is the span's key.",
                              plan->spec->point_text, name);
    FOR_EACH (struct site, site, plan->sites) {
        const struct capture *capture = site_capture_named(site, name);
        struct form form = capture ? capture_shape(site, capture)->form : (struct form){0};

        if (capture && !capture_is_integer(capture))
            return FAIL(error, ERROR_FAILED,
                        "The key '%s' of %s must be an integer or a pointer, of at most 64 bits.",
                        name, plan->spec->point_text);
        *is_pointer |= form.kind == FORM_HEX && form.size == sizeof(uint64_t);
    }
    return true;
}

static bool check_keys(const struct span_plans *plans, struct span_pairing *pairing, GError **error)
{
    pairing->keying = KEYED_BY_NUMBERS;
    for (unsigned i = 0; i < pairing->keys->len; i++) {
        bool is_pointer = false;

        for (size_t end = 0; end < G_N_ELEMENTS(plans->ends); end++) {
            FOR_EACH_POINTER (const struct plan, plan, plans->ends[end]) {
                if (!check_key(plan, pairing->keys->pdata[i], &is_pointer, error))
                    return false;
            }
        }
        if (is_pointer && pairing->keying != KEYED_BY_POINTER) {
            pairing->keying = KEYED_BY_POINTER;
            pairing->pointer_key = i;
        }
    }
    return true;
}

static bool all_run_in_goroutines(const struct span_plans *plans)
{
    for (size_t end = 0; end < G_N_ELEMENTS(plans->ends); end++) {
        FOR_EACH_POINTER (const struct plan, plan, plans->ends[end]) {
            FOR_EACH (struct site, site, plan->sites) {
                if (!capture_of_goroutine(site).expr)
                    return false;
            }
        }
    }
    return true;
}

static bool have_same_keys(const struct span_pairing *pairing, const struct site *a,
                           const struct site *b)
{
    for (unsigned i = 0; i < MOST_SPAN_KEYS; i++) {
        if (!expr_equal(span_key_word(pairing, a, i), span_key_word(pairing, b, i)))
            return false;
    }
    return true;
}

/* `opening` maps an address to an opening site there. */
static bool closes_at_any(const struct span_pairing *pairing, const GPtrArray *plans,
                          GHashTable *opening)
{
    FOR_EACH_POINTER (const struct plan, plan, plans) {
        FOR_EACH (struct site, site, plan->sites) {
            const struct site *other = g_hash_table_lookup(opening, KEY(site->address));
            if (other && other->target == site->target && other->is_return == site->is_return &&
                strcmp(other->function, site->function) == 0 &&
                have_same_keys(pairing, site, other))
                return true;
        }
    }
    return false;
}

static bool reopens_at_closing(const struct span_pairing *pairing, const struct span_plans *plans)
{
    FOR_EACH_POINTER (const struct plan, plan, plans->ends[SPAN_OPENS]) {
        g_autoptr(GHashTable) opening = g_hash_table_new(NULL, NULL);

        FOR_EACH (struct site, site, plan->sites)
            g_hash_table_insert(opening, KEY(site->address), site);
        if (closes_at_any(pairing, plans->ends[SPAN_CLOSES], opening))
            return true;
    }
    return false;
}

struct span_pairing *span_pairing_new(struct arena *arena, const struct span_plans *plans,
                                      const GPtrArray *keys, GError **error)
{
    GPtrArray *names = arena_pointer_array(arena);
    struct span_pairing pairing = {.keys = names};

    g_ptr_array_extend(names, (GPtrArray *)keys, NULL, NULL);
    if (!names->len && some_plan_has_key(plans, DEFAULT_KEY))
        g_ptr_array_add(names, DEFAULT_KEY);
    if (!names->len)
        pairing.keying = all_run_in_goroutines(plans) ? KEYED_BY_GOROUTINE : KEYED_BY_THREAD;
    else if (!check_keys(plans, &pairing, error))
        return NULL;
    pairing.reopens_at_closing = reopens_at_closing(&pairing, plans);
    return arena_copy(arena, &pairing, sizeof(pairing));
}

/*
 * A withheld value keeps its tree behind a test that has no value, so that all the exits of a
 * function save the same values at its entry.
 */
const struct expr *site_number_of(const struct site *site, const struct capture *capture)
{
    struct arena *trees = site->target->image->trees;
    const struct expr *unknown = expr_unknown(trees);
    if (!capture)
        return unknown;

    const struct expr *number = shape_extended_number(trees, capture_shape(site, capture));
    if (capture_is_read_at_entry(capture))
        number = expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = number});
    return capture->is_withheld
               ? expr_of(trees,
                         (struct expr){.op = EXPR_CHOOSE, .a = unknown, .b = number, .c = unknown})
               : number;
}

const struct expr *span_key_word(const struct span_pairing *pairing, const struct site *site,
                                 unsigned index)
{
    if (index < pairing->keys->len)
        return site_number_of(site, site_capture_named(site, pairing->keys->pdata[index]));
    if (index)
        return NULL;
    /* The task's address tells apart the idle tasks, which all have the same id. */
    return pairing->keying == KEYED_BY_GOROUTINE
               ? capture_of_goroutine(site).expr
               : expr_context(site->target->image->trees, CONTEXT_TASK);
}

const struct expr *span_condition(const struct span_pairing *pairing, const struct site *site)
{
    return pairing->carried->has_condition
               ? site_number_of(site, site_extra(site, EXTRA_OF_CONDITION))
               : NULL;
}

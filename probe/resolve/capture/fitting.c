#include "fitting.h"

struct candidate {
    const char *name;
    bool is_named;
    double fraction;
    unsigned index;
};

static double fraction_of_capture(const struct site *site, const struct capture *capture,
                                  const struct capabilities *capabilities)
{
    g_autoptr(GArray) alone = g_array_append_val(ARRAY_OF(struct capture), *capture);
    struct site trial = *site;

    trial.captures = alone;
    trial.test = NULL;
    return capabilities->size_fraction(capabilities, &trial);
}

/* A capture that is too large even by itself is dropped first, since all the others may then
 * fit. */
static int compare_drop_order(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    int by_kind = COMPARE(second->fraction > 1, first->fraction > 1)
                      ?: COMPARE(first->is_named, second->is_named);
    int by_size = COMPARE(second->fraction, first->fraction);

    return by_kind ?: by_size ?: COMPARE(second->index, first->index);
}

static void omit(struct site *site, const char *name, GArray *omissions)
{
    struct site_omission omission = {
        .name = name,
        .argument = UNNAMED_IN_SPEC,
        .reason =
            g_error_new(CPROBE_ERROR, ERROR_UNAVAILABLE,
                        "is too large to fit in the probe; ask for a member, or for fewer values")};
    unsigned index = 0;

    while (g_array_index(site->captures, struct capture, index).name != name)
        index++;
    g_array_remove_index(site->captures, index);
    g_array_prepend_val(omissions, omission);
}

static bool fits(const struct site *site, const struct capabilities *capabilities)
{
    return !capabilities->size_fraction || capabilities->size_fraction(capabilities, site) <= 1;
}

void site_fit_captures(struct site *site, const struct plan_request *request, GArray *omissions)
{
    const struct capabilities *capabilities = request->capabilities;
    if (fits(site, capabilities))
        return;
    g_autoptr(GArray) candidates = ARRAY_OF(struct candidate);

    FOR_EACH (struct capture, capture, site->captures) {
        bool is_named = capture->argument != UNNAMED_IN_SPEC;
        if (capture->argument >= (int)request->spec->arguments->len ||
            (is_named && !capabilities->is_recording))
            continue;
        struct candidate candidate = {.name = capture->name,
                                      .is_named = is_named,
                                      .index = candidates->len,
                                      .fraction = fraction_of_capture(site, capture, capabilities)};
        g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, compare_drop_order);
    FOR_EACH (struct candidate, candidate, candidates) {
        omit(site, candidate->name, omissions);
        if (fits(site, capabilities))
            return;
    }
}

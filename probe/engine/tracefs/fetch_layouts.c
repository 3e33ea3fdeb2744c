#include "fetch_layouts.h"

#include "engine/kernel_filter.h"

/*
 * Removing an event takes the kernel far longer than removing a site. So that the many probes of a
 * call tree can share a few events, each fetches whole words, padded to a multiple of this number.
 */
enum { PACKED_WORDS_STEP = 5 };

/*
 * The layout takes ownership of the fetch. `name` is NULL for a slot that is not a capture's own,
 * and empty for a capture that is known only by its position. The kernel needs a name for both.
 */
static int add_slot(struct layout *layout, const char *name, char *fetch)
{
    unsigned slot = layout->names->len;
    g_ptr_array_add(layout->names,
                    name && *name ? g_strdup(name) : g_strdup_printf("cprobe_%u", slot));
    g_ptr_array_add(layout->fetches, fetch);
    return (int)slot;
}

struct layout *layout_new(const struct watch *watch, unsigned site_number)
{
    struct layout *layout = g_new(struct layout, 1);
    *layout = (struct layout){.owner = watch->owner,
                              .captures = ARRAY_OF(struct capture_slots),
                              .names = g_ptr_array_new_with_free_func(g_free),
                              .fetches = g_ptr_array_new_with_free_func(g_free),
                              .fallible = ARRAY_OF(int)};
    add_slot(layout, NULL, g_strdup_printf("\\%u:u32", site_number));
    return layout;
}

void layout_free(struct layout *layout)
{
    g_array_unref(layout->captures);
    g_ptr_array_unref(layout->names);
    g_ptr_array_unref(layout->fetches);
    g_array_unref(layout->fallible);
    g_clear_pointer(&layout->guards, guards_free);
    g_free(layout);
}

static int add_input(struct layout *layout, const char *input, const struct watch *watch)
{
    /*
     * The formula masks off the extra bits. Packed inputs are on the stack, so reading a whole word
     * is safe.
     */
    g_autofree char *fetch =
        watch->is_one_of_many
            ? g_strdup_printf("%.*s:x64", (int)(strrchr(input, ':') - input), input)
            : g_strdup(input);
    unsigned slot;
    if (g_ptr_array_find_with_equal_func(layout->fetches, fetch, g_str_equal, &slot) && slot)
        return (int)slot;
    return add_slot(layout, NULL, g_steal_pointer(&fetch));
}

static void note_fallible_slots(struct layout *layout, const struct capture_slots *placed)
{
    if (!placed->capture.is_behind_pointer && !placed->capture.verbatim)
        return;
    if (placed->slot != NO_SLOT)
        g_array_append_val(layout->fallible, placed->slot);
    g_array_append_vals(layout->fallible, placed->inputs, placed->input_count);
}

static void place_capture(struct layout *layout, const struct kernel_features *features,
                          const struct site *site, const struct watch *watch,
                          struct capture_slots *placed)
{
    const struct capture *capture = &placed->capture;
    char *fetch = watch->is_one_of_many ? NULL : capture_fetch(features, site, capture, NULL);
    struct split_capture parts;

    if (fetch) {
        placed->slot = add_slot(layout, capture->name, fetch);
    } else if (capture_split(features, site, capture, &parts, NULL)) {
        g_autoptr(GPtrArray) inputs = parts.inputs;
        placed->formula = parts.expr;
        FOR_EACH_POINTER (char, input, inputs)
            placed->inputs[placed->input_count++] = add_input(layout, input, watch);
    }
    note_fallible_slots(layout, placed);
}

void layout_add_site(struct layout *layout, const struct kernel_features *features,
                     const struct site *site, const struct watch *watch)
{
    FOR_EACH (struct capture, capture, site->captures) {
        struct capture_slots placed = {.capture = *capture, .slot = NO_SLOT};
        bool is_read_here = !capture->is_from_entry && !capture->is_withheld &&
                            (capture->expr || capture->verbatim) &&
                            capture_known_value(capture) == KNOWN_NOT;
        if (is_read_here)
            place_capture(layout, features, site, watch, &placed);
        g_array_append_val(layout->captures, placed);
    }
    while (watch->is_one_of_many && layout->names->len % PACKED_WORDS_STEP)
        add_slot(layout, NULL, g_strdup("\\0:x64"));
}

static bool reads_memory_by_pointer(const struct capture *capture)
{
    return capture->is_behind_pointer || (capture->verbatim && strpbrk(capture->verbatim, "(@"));
}

const char *layout_filter(const struct layout *layout, const struct expr *test, struct arena *arena)
{
    g_autoptr(GArray) fields = ARRAY_OF(struct filter_field);

    FOR_EACH (struct capture_slots, placed, layout->captures) {
        if (placed->slot == NO_SLOT || reads_memory_by_pointer(&placed->capture))
            continue;
        const char *type = strrchr(layout->fetches->pdata[placed->slot], ':');
        struct filter_field field = {.name = placed->capture.name,
                                     .source = expr_field(arena, placed->capture.name)};
        if (form_parse(type ? type + 1 : "x64", &field.form) && form_is_number(field.form))
            g_array_append_val(fields, field);
    }
    return kernel_filter_of(test, fields, arena).text;
}

void layout_add_word(struct layout *layout, const char *name, const char *fetch)
{
    struct capture_slots placed = {.capture = capture_of_address(name, NULL),
                                   .slot =
                                       add_slot(layout, name, g_strconcat(fetch, ":x64", NULL))};
    g_array_append_val(layout->captures, placed);
}

bool layout_finish(struct layout *layout, enum guard_method method, const struct watch *watch,
                   GError **error)
{
    int too_long;
    layout->guards = guards_add(method, layout->fetches, layout->fallible, &too_long);
    if (!layout->guards)
        return FAIL(error, ERROR_FAILED,
                    "%s cannot record %s: checking that it was read needs a longer fetch than the "
                    "kernel's %d characters.",
                    watch->name, (char *)layout->fetches->pdata[too_long], MOST_FETCH_BYTES);
    while (layout->names->len < layout->fetches->len)
        g_ptr_array_add(layout->names, g_strdup_printf("cprobe_%u", layout->names->len));
    return layout->names->len <= MOST_FETCHES ||
           FAIL(error, ERROR_FAILED,
                "%s needs more than the kernel's %d fetches: ask for fewer arguments.", watch->name,
                MOST_FETCHES);
}

bool layout_needs_slide(const struct layout *layout)
{
    FOR_EACH (struct capture_slots, placed, layout->captures) {
        if (expr_contains(placed->formula, EXPR_ADDRESS))
            return true;
    }
    return false;
}

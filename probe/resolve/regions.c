#include "regions.h"

#include "binary/symbols.h"
#include "dwarf/folded_code.h"

static void clear_region(void *data)
{
    struct region *region = data;
    g_clear_pointer(&region->set.lines, g_array_unref);
    g_clear_pointer(&region->owners, g_hash_table_unref);
    g_hash_table_unref(region->known_holders);
    g_ptr_array_unref(region->holders);
    g_array_unref(region->called);
}

static GArray *regions_new(void)
{
    GArray *regions = ARRAY_OF(struct region);
    g_array_set_clear_func(regions, clear_region);
    return regions;
}

static struct region *region_for(GArray *regions, struct line_set set)
{
    for (unsigned i = regions->len; i-- > 0;) {
        struct region *region = &g_array_index(regions, struct region, i);
        if (region->set.file == set.file && region->set.origin == set.origin &&
            region->set.function == set.function)
            return region;
    }
    struct region region = {
        .set = set,
        .holders = g_ptr_array_new(),
        .known_holders = g_hash_table_new(NULL, NULL),
        .owners = set.function ? g_hash_table_new(NULL, NULL) : NULL,
        .called = ARRAY_OF(struct function_match),
    };
    g_array_append_val(regions, region);
    return &g_array_index(regions, struct region, regions->len - 1);
}

static void add_copy(struct region *region, const struct function_match *match)
{
    const struct instance *holder = match->instance->function;
    g_hash_table_add(region->owners, (void *)match->instance);
    if (g_hash_table_add(region->known_holders, (void *)holder))
        g_ptr_array_add(region->holders, (void *)holder);
    if (!match->is_fragment || match->is_exact_symbol)
        g_array_append_val(region->called, *match);
}

/* An async fn only makes a future. Its lines run in a function of the compiler's, inside its
 * namespace. */
static void add_async_body(struct image *image, struct region *region,
                           const struct instance *function)
{
    g_autoptr(GPtrArray) bodies = instances_named(image->source, "{async_fn#0}", NULL);
    g_autofree char *scope = g_strconcat(instance_qualified_name(function), "::", NULL);

    for (unsigned i = 0; bodies && i < bodies->len; i++) {
        const struct instance *body = bodies->pdata[i];
        if (instance_declaration(body).file == region->set.file &&
            g_str_has_prefix(instance_qualified_name(body), scope))
            add_copy(region, &(struct function_match){
                                 .instance = body, .entry = body->entry, .is_fragment = true});
    }
}

static bool add_function_regions(struct image *image, const struct point *point, const char *shown,
                                 GArray *regions, GError **error)
{
    g_autoptr(GArray) matches = functions_find(image, point, shown, error);
    if (!matches)
        return false;
    FOR_EACH (struct function_match, match, matches) {
        struct position declared = instance_declaration(match->instance);
        if (!declared.file || !declared.line)
            continue;
        struct region *region = region_for(
            regions, (struct line_set){.function = arena_keep_string(image->arena, match->name),
                                       .file = declared.file,
                                       .origin = declared.line});
        if (!region->holders->len && instance_language(match->instance) == LANGUAGE_RUST)
            add_async_body(image, region, match->instance);
        add_copy(region, match);
    }
    return regions->len ||
           FAIL(error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", shown,
                debug_info_trouble(image->info)
                    ?: "That function has no line information: it is assembly, was built without "
                       "-g, or is a copy that the compiler made of an identical one.");
}

GArray *regions_find(struct image *image, const struct point *point, const char *shown,
                     unsigned first, unsigned last, GError **error)
{
    g_autoptr(GArray) regions = regions_new();
    if (!debug_info_load(image->info, error))
        return NULL;
    if (point->kind == POINT_FUNCTION)
        return add_function_regions(image, point, shown, regions, error) ? g_steal_pointer(&regions)
                                                                         : NULL;

    g_autoptr(GArray) users = file_users_find(image->info, point->file, first, last, error);
    FOR_EACH (struct file_user, user, users)
        g_ptr_array_add(region_for(regions, (struct line_set){.file = user->file})->holders,
                        (void *)user->function);
    /* Go's functions have dots in their names. */
    if (!regions->len && symbol_named(image->binary, point->file, NULL))
        add_function_regions(image, &(struct point){.name = point->file}, shown, regions, NULL);
    if (!regions->len)
        return FAIL_NULL(
            error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", shown,
            debug_info_trouble(image->info)
                ?: "The debug information has no code from a source file of that name.");
    return g_steal_pointer(&regions);
}

GArray *regions_of_frame(const struct source_frame *frame)
{
    GArray *regions = regions_new();
    const struct instance *instance = frame->instance;
    struct position declared = instance_declaration(instance);
    bool is_own_text = declared.file == frame->position.file && declared.line &&
                       declared.line <= frame->position.line;
    struct line_set set = {.file = frame->position.file};

    if (is_own_text) {
        set.function = instance_qualified_name(instance);
        set.origin = declared.line;
    }
    struct region *region = region_for(regions, set);
    if (is_own_text)
        add_copy(region, &(struct function_match){.instance = instance,
                                                  .entry = instance->entry,
                                                  .is_fragment = instance_is_fragment(instance)});
    else if (instance)
        g_ptr_array_add(region->holders, (void *)instance->function);
    return regions;
}

static bool owns(const struct region *region, const struct place *place)
{
    const struct instance *instance = place->instance;
    if (region->owners && !g_hash_table_contains(region->owners, instance))
        return false;
    /* A fragment starts with a row for the function's own line, which has not begun again. */
    if (instance_own_line(instance) == place->line && instance_is_fragment(instance))
        return false;
    return !instance_is_borrowed_tail(instance);
}

GArray *region_statements(const struct region *region, const struct instance *holder)
{
    g_autoptr(GArray) all = statements_in(holder, region->set.file, region->set.origin, UINT_MAX);
    GArray *own = ARRAY_OF(struct statement);
    FOR_EACH (struct statement, statement, all) {
        if (owns(region, &statement->place))
            g_array_append_val(own, *statement);
    }
    return own;
}

GArray *region_places(const struct region *region, const struct instance *holder, unsigned line)
{
    g_autoptr(GArray) all = line_beginnings(holder, region->set.file, line);
    GArray *own = ARRAY_OF(struct place);
    FOR_EACH (struct place, place, all) {
        if (owns(region, place))
            g_array_append_val(own, *place);
    }
    return own;
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(*(const unsigned *)a, *(const unsigned *)b);
}

GArray *sorted_lines(GHashTable *lines)
{
    GArray *sorted = ARRAY_OF(unsigned);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, lines);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        unsigned line = GPOINTER_TO_SIZE(key);
        g_array_append_val(sorted, line);
    }
    g_array_sort(sorted, compare_lines);
    return sorted;
}

bool line_set_has(const struct line_set *set, unsigned line)
{
    return g_array_binary_search(set->lines, &line, compare_lines, NULL);
}

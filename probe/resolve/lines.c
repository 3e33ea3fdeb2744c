/* Lines of functions and files: listing them, and probing them by number or by pattern. */
#include "points.h"

#include "dwarf/source.h"
#include "dwarf/symbols.h"
#include "resolve/filter.h"

/* One function, or one file, and the out-of-line functions that hold its code. */
struct region {
    struct line_set set;
    GArray *holders; /* Dwarf_Die */
    GHashTable *known_holders;
    GHashTable *owners; /* the DIEs of its copies; NULL for a file, which has them all */
};

static void clear_region(void *data)
{
    struct region *region = data;
    g_clear_pointer(&region->set.lines, g_array_unref);
    g_clear_pointer(&region->owners, g_hash_table_unref);
    g_hash_table_unref(region->known_holders);
    g_array_unref(region->holders);
}

static struct region *region_for(GArray *regions, struct line_set set)
{
    for (unsigned i = regions->len; i-- > 0;) {
        struct region *region = &g_array_index(regions, struct region, i);
        if (region->set.file == set.file && region->set.origin == set.origin &&
            region->set.function == set.function)
            return region;
    }
    struct region region = {set, ARRAY_OF(Dwarf_Die), g_hash_table_new(NULL, NULL),
                            set.function ? g_hash_table_new(NULL, NULL) : NULL};
    g_array_append_val(regions, region);
    return &g_array_index(regions, struct region, regions->len - 1);
}

static bool add_function_regions(struct image *image, const struct point *point, const char *shown,
                                 GArray *regions, GError **error)
{
    g_autoptr(GArray) matches = functions_find(image, point, shown, error);
    if (!matches)
        return false;
    FOR_EACH (struct function_match, match, matches) {
        struct position declared = match->instance.die.addr
                                       ? instance_declaration(image, &match->instance)
                                       : (struct position){0};
        if (!declared.file || !declared.line)
            continue;
        struct region *region =
            region_for(regions, (struct line_set){image_keep_string(image, match->name),
                                                  declared.file, declared.line});
        const Dwarf_Die *holder = &match->instance.function;
        g_hash_table_add(region->owners, match->instance.die.addr);
        if (g_hash_table_add(region->known_holders, holder->addr))
            g_array_append_val(region->holders, *holder);
    }
    return regions->len ||
           FAIL(error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", shown,
                image_debug_gap(image)
                    ?: "That function has no line information: it is assembly, was built without "
                       "-g, or is a copy that the compiler made of an identical one.");
}

/* For a file, only code in lines first..last is looked for. */
static GArray *find_regions(struct image *image, const struct point *point, const char *shown,
                            unsigned first, unsigned last, GError **error)
{
    g_autoptr(GArray) regions = ARRAY_OF(struct region);
    g_array_set_clear_func(regions, clear_region);
    if (!image_dwarf(image, error))
        return NULL;
    if (point->kind == POINT_FUNCTION)
        return add_function_regions(image, point, shown, regions, error) ? g_steal_pointer(&regions)
                                                                         : NULL;

    g_autoptr(GArray) users = file_users_find(image, point->file, first, last, error);
    FOR_EACH (struct file_user, user, users)
        g_array_append_val(region_for(regions, (struct line_set){.file = user->file})->holders,
                           user->function);
    /* Go's functions have dots in their names. */
    if (!regions->len && symbol_named(image, point->file, NULL))
        add_function_regions(image, &(struct point){.name = point->file}, shown, regions, NULL);
    if (!regions->len)
        return FAIL_NULL(
            error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", shown,
            image_debug_gap(image)
                ?: "The debug information has no code from a source file of that name.");
    return g_steal_pointer(&regions);
}

static bool owns(const struct region *region, const struct place *place)
{
    return !region->owners || g_hash_table_contains(region->owners, place->instance.die.addr);
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(*(const unsigned *)a, *(const unsigned *)b);
}

static void collect_lines(struct image *image, struct region *region)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *lines = region->set.lines = ARRAY_OF(unsigned);

    if (region->set.function && g_hash_table_add(seen, KEY(region->set.origin)))
        g_array_append_val(lines, region->set.origin);
    FOR_EACH (Dwarf_Die, holder, region->holders) {
        g_autoptr(GArray) statements =
            statements_in(image, holder, region->set.file, region->set.origin, UINT_MAX);
        FOR_EACH (struct statement, statement, statements) {
            if (owns(region, &statement->place) &&
                g_hash_table_add(seen, KEY(statement->place.line)))
                g_array_append_val(lines, statement->place.line);
        }
    }
    g_array_sort(lines, compare_lines);
}

static void clear_line_set(void *set)
{
    g_array_unref(((struct line_set *)set)->lines);
}

GArray *line_sets_find(struct image *image, const struct point *point, const char *shown,
                       GError **error)
{
    g_autoptr(GArray) regions = find_regions(image, point, shown, 1, UINT_MAX, error);
    if (!regions)
        return NULL;
    GArray *sets = ARRAY_OF(struct line_set);
    g_array_set_clear_func(sets, clear_line_set);
    FOR_EACH (struct region, region, regions) {
        collect_lines(image, region);
        g_array_append_val(sets, region->set);
        region->set.lines = NULL;
    }
    return sets;
}

bool line_set_has(const struct line_set *set, unsigned line)
{
    return g_array_binary_search(set->lines, &line, compare_lines, NULL);
}

static void add_line(struct image *image, const struct region *region, unsigned line, GArray *spots)
{
    FOR_EACH (Dwarf_Die, holder, region->holders) {
        g_autoptr(GArray) places = line_beginnings(image, holder, region->set.file, line);
        FOR_EACH (struct place, place, places) {
            const struct instance *instance = &place->instance;
            /* A fragment starts with a row for the function's own line, which has not begun again.
             */
            if (!owns(region, place) || (instance_is_fragment(image, instance) &&
                                         instance_declaration(image, instance).line == line))
                continue;
            struct spot spot = {*place, region->set.function ?: instance_name(instance)};
            g_array_append_val(spots, spot);
        }
    }
}

static char *without_blanks(const char *text)
{
    char *copy = g_strdup(text), *to = copy;
    for (; *text; text++) {
        if (!g_ascii_isspace(*text))
            *to++ = *text;
    }
    *to = '\0';
    return copy;
}

static bool add_matching_lines(struct image *image, struct region *region, const char *pattern,
                               GArray *spots, GError **error)
{
    const struct source_text *source = source_text_of(image, region->set.file, error);
    if (!source)
        return false;
    g_autofree char *glob = without_blanks(pattern);
    collect_lines(image, region);
    FOR_EACH (unsigned, line, region->set.lines) {
        g_autofree char *text =
            *line <= source->line_count ? without_blanks(source->lines[*line - 1]) : NULL;
        if (text && (glob_matches(glob, text) || strcmp(glob, text) == 0))
            add_line(image, region, *line, spots);
    }
    return true;
}

static bool explain_no_code(struct image *image, const struct spec *spec, GError **error)
{
    g_autoptr(GArray) sets = line_sets_find(image, &spec->point, spec->point_text, error);
    if (!sets)
        return false;
    const struct line_set *set = &g_array_index(sets, struct line_set, 0);
    uint64_t wanted = set->origin + spec->point.number;
    unsigned before = 0, after = 0;
    FOR_EACH (unsigned, line, set->lines) {
        before = *line < wanted ? *line : before;
        after = *line > wanted && !after ? *line : after;
    }
    g_autoptr(GString) nearest = g_string_new(NULL);
    const char *name = set->function ?: spec->point.file;
    if (before)
        g_string_append_printf(nearest, " %s:%u", name, before - set->origin);
    if (after)
        g_string_append_printf(nearest, "%s %s:%u", before ? " and" : "", name,
                               after - set->origin);
    return FAIL(error, ERROR_NOT_FOUND,
                "Probe point '%s' not found. That line has no code%s; the nearest %s:%s.",
                spec->point_text, set->function && !after ? ", or is past the function's end" : "",
                before && after ? "lines with code are" : "line with code is",
                nearest->len ? nearest->str : " none");
}

bool spots_add_lines(struct image *image, const struct spec *spec, GArray *spots, GError **error)
{
    const struct point *point = &spec->point;
    bool by_number = point->detail == ON_LINE;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) regions =
        find_regions(image, point, spec->point_text, by_number ? point->number : 1,
                     by_number ? point->number : UINT_MAX, &cause);
    if (!regions)
        return point->kind == POINT_FILE && by_number ? explain_no_code(image, spec, error)
                                                      : error_pass(error, &cause);

    FOR_EACH (struct region, region, regions) {
        if (by_number)
            add_line(image, region, region->set.origin + point->number, spots);
        else if (!add_matching_lines(image, region, point->pattern, spots, error))
            return false;
    }
    if (spots->len)
        return true;
    if (by_number)
        return explain_no_code(image, spec, error);
    return FAIL(error, ERROR_NOT_FOUND,
                "Probe point '%s' not found. No line with code matches; a pattern "
                "must match the whole line, as in '*name*'.",
                spec->point_text);
}

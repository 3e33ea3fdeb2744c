/* Which lines take a probe, and where their text is. */
#include "regions.h"
#include "safe_sites.h"

#include "dwarf/code.h"
#include "dwarf/symbols.h"

enum { MOST_LINES_AFTER_CODE = 40 };

struct survey {
    const struct target *target;
    struct region *region;
    GHashTable *lines; /* those that are known to take a probe */
};

static bool takes_probe(struct survey *survey, uint64_t address)
{
    g_autoptr(GArray) no_fields = ARRAY_OF(struct field);
    struct site site = {.address = address, .fields = no_fields};
    g_autofree char *refusal = site_refusal(survey->target, site);
    struct line_set *set = &survey->region->set;
    if (refusal && !set->refusal)
        set->refusal = image_keep_string(survey->target->image, refusal);
    return !refusal;
}

/* A function's line 0 is its entry. */
static bool entry_takes_probe(struct survey *survey)
{
    struct image *image = survey->target->image;
    FOR_EACH (struct function_match, match, survey->region->called) {
        if (!function_is_inlined(match)) {
            if (takes_probe(survey, entry_before_padding(image, match->entry)))
                return true;
            continue;
        }
        g_autoptr(GArray) places = instance_beginnings(image, &match->instance);
        FOR_EACH (struct place, place, places) {
            if (takes_probe(survey, place->address))
                return true;
        }
    }
    return false;
}

static bool line_takes_probe(struct survey *survey, const Dwarf_Die *holder, unsigned line)
{
    g_autoptr(GArray) spots = ARRAY_OF(struct spot);
    region_add_spots(survey->target->image, survey->region, holder, line, spots);
    FOR_EACH (struct spot, spot, spots) {
        if (takes_probe(survey, spot->place.address))
            return true;
    }
    return false;
}

/* Where a line begins takes long to work out, and matters only if some of its code is refused. */
static void survey_holder(struct survey *survey, const Dwarf_Die *holder)
{
    struct line_set *set = &survey->region->set;
    g_autoptr(GArray) statements = region_statements(survey->target->image, survey->region, holder);
    g_autoptr(GHashTable) in_doubt = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) settled = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct statement, statement, statements) {
        void *line = KEY(statement->place.line);
        set->last_with_code = MAX(set->last_with_code, statement->place.line);
        if (!g_hash_table_contains(survey->lines, line) && !g_hash_table_contains(in_doubt, line) &&
            !address_takes_probe(survey->target, statement->place.address))
            g_hash_table_add(in_doubt, line);
    }
    FOR_EACH (struct statement, statement, statements) {
        unsigned line = statement->place.line;
        if (line == set->origin || !g_hash_table_add(settled, KEY(line)))
            continue;
        if (!g_hash_table_contains(in_doubt, KEY(line)) || line_takes_probe(survey, holder, line))
            g_hash_table_add(survey->lines, KEY(line));
    }
}

static struct line_set survey_region(const struct target *target, struct region *region)
{
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    struct survey survey = {.target = target, .region = region, .lines = lines};

    if (entry_takes_probe(&survey))
        g_hash_table_add(lines, KEY(region->set.origin));
    FOR_EACH (Dwarf_Die, holder, region->holders)
        survey_holder(&survey, holder);
    struct line_set set = region->set;
    set.lines = sorted_lines(lines);
    return set;
}

static void clear_line_set(void *set)
{
    g_array_unref(((struct line_set *)set)->lines);
}

static GArray *line_sets_new(void)
{
    GArray *sets = ARRAY_OF(struct line_set);
    g_array_set_clear_func(sets, clear_line_set);
    return sets;
}

static void add_frame(const struct target *target, const struct source_frame *frame, GArray *sets)
{
    if (!frame->position.file || !frame->position.line)
        return;
    g_autoptr(GArray) regions = regions_of_frame(target->image, frame);
    struct line_set set = survey_region(target, &g_array_index(regions, struct region, 0));
    set.line_at_offset = frame->position.line;
    set.is_inlined = instance_is_inlined(&frame->instance);
    g_array_append_val(sets, set);
}

static bool add_sets_at_offset(const struct target *target, const struct spec *spec, GArray *sets,
                               GPtrArray *warnings, GError **error)
{
    struct image *image = target->image;
    struct spot_options options = {.warnings = warnings, .is_only_shown = true};
    g_autoptr(GArray) spots =
        image_dwarf(image, error) ? spots_find(image, spec, &options, error) : NULL;
    if (!spots)
        return false;

    FOR_EACH (struct spot, spot, spots) {
        g_autoptr(GArray) frames = source_frames_at(image, spot->place.address);
        FOR_EACH (struct source_frame, frame, frames)
            add_frame(target, frame, sets);
        /* Assembly has lines, but no functions. */
        if (!frames->len)
            add_frame(
                target,
                &(struct source_frame){.position = source_position_at(image, spot->place.address)},
                sets);
    }
    return sets->len ||
           FAIL(error, ERROR_FAILED, "The debug information has no line for %s.", spec->point_text);
}

static bool add_whole_sets(const struct target *target, const struct spec *spec, GArray *sets,
                           GError **error)
{
    g_autoptr(GArray) regions =
        regions_find(target->image, &spec->point, spec->point_text, 1, UINT_MAX, error);
    if (!regions)
        return false;
    FOR_EACH (struct region, region, regions) {
        struct line_set set = survey_region(target, region);
        g_array_append_val(sets, set);
    }
    return true;
}

GArray *line_sets_find(const struct target *target, const struct spec *spec, GPtrArray *warnings,
                       GError **error)
{
    g_autoptr(GArray) sets = line_sets_new();
    symbols_prepare(target->image, true);
    bool is_found = spec->point.detail == ON_OFFSET
                        ? add_sets_at_offset(target, spec, sets, warnings, error)
                        : add_whole_sets(target, spec, sets, error);
    return is_found && code_was_readable(target->image, error) ? g_steal_pointer(&sets) : NULL;
}

const struct source_text *line_set_source(struct image *image, const struct line_set *set,
                                          GError **error)
{
    const struct source_text *source = source_text_of(image, set->file, error);
    unsigned needed = MAX(set->origin, set->line_at_offset);
    if (source && !source->line_count)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s is empty, so it is not the source that was compiled. Give that one's "
                         "tree with -s DIR.",
                         source->path);
    if (source && source->line_count < needed)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s has no line %u, so it is not the source that was compiled. Give that "
                         "one's tree with -s DIR.",
                         source->path, needed);
    return source;
}

/* The debug information does not say where a function's text ends; its closing brace does. */
unsigned line_set_end(const struct line_set *set, const struct source_text *source)
{
    unsigned last = set->lines->len ? g_array_index(set->lines, unsigned, set->lines->len - 1) : 0;
    last = MAX(MAX(last, set->last_with_code), set->origin);
    if (!set->function || last > source->line_count)
        return source->line_count;
    const char *head = source->lines[set->origin - 1], *tail = source->lines[last - 1];
    size_t indent = strspn(head, " \t");
    if (last == set->origin && strpbrk(tail, "});") && (strchr(tail, '}') || !strchr(tail, '{')))
        return last;
    for (unsigned line = last; line <= MIN(last + MOST_LINES_AFTER_CODE, source->line_count);
         line++) {
        const char *text = source->lines[line - 1];
        if (strspn(text, " \t") <= indent && text[strspn(text, " \t")] == '}')
            return line;
    }
    return last;
}

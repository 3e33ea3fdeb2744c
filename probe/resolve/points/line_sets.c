/* The state of a search for the lines that can be probed. */
#include "moves.h"
#include "points.h"
#include "regions.h"

#include "binary/code.h"
#include "binary/symbols.h"
#include "resolve/inquiry.h"
#include "resolve/refusals.h"

struct survey {
    const struct target *target;
    struct region *region;
    GHashTable *lines; /* the lines that are known to accept a probe */
};

static bool takes_probe(struct survey *survey, uint64_t address)
{
    g_autoptr(GArray) no_captures = ARRAY_OF(struct capture);
    struct site site = {.target = survey->target, .address = address, .captures = no_captures};
    g_autoptr(GError) refusal = NULL;
    struct line_set *set = &survey->region->set;

    if (site_takes_probe(&site, &refusal))
        return true;
    if (!set->refusal)
        set->refusal = arena_keep_string(survey->target->image->arena, refusal->message);
    return false;
}

/* A function's line 0 is its entry. */
static bool entry_takes_probe(struct survey *survey)
{
    struct image *image = survey->target->image;
    FOR_EACH (struct function_match, match, survey->region->called) {
        if (!instance_is_inlined(match->instance)) {
            if (takes_probe(survey, entry_before_padding(image->info, match->entry)))
                return true;
            continue;
        }
        g_autoptr(GArray) places = instance_beginnings(match->instance);
        FOR_EACH (struct place, place, places) {
            if (takes_probe(survey, place->address))
                return true;
        }
    }
    return false;
}

static bool line_takes_probe(struct survey *survey, const struct instance *holder, unsigned line)
{
    g_autoptr(GArray) places = region_places(survey->region, holder, line);
    FOR_EACH (struct place, place, places) {
        if (takes_probe(survey, place->address))
            return true;
    }
    return false;
}

/* Finding where a line begins is slow, so it is done only if some of the line's code is refused. */
static void survey_holder(struct survey *survey, const struct instance *holder)
{
    struct line_set *set = &survey->region->set;
    g_autoptr(GArray) statements = region_statements(survey->region, holder);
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
    FOR_EACH_POINTER (const struct instance, holder, region->holders)
        survey_holder(&survey, holder);
    struct line_set set = region->set;
    set.image = target->image;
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
    g_autoptr(GArray) regions = regions_of_frame(frame);
    struct line_set set = survey_region(target, &g_array_index(regions, struct region, 0));
    set.line_at_offset = frame->position.line;
    set.is_inlined = instance_is_inlined(frame->instance);
    g_array_append_val(sets, set);
}

static bool add_sets_at_offset(const struct target *target, const struct spec *spec, GArray *sets,
                               struct diagnostics *diagnostics, GError **error)
{
    struct image *image = target->image;
    unsigned earlier = sets->len;
    struct point_options options = {.diagnostics = diagnostics, .is_only_shown = true};
    g_autoptr(GArray) sites = debug_info_load(image->info, error)
                                  ? point_find_sites(target, spec, &options, error)
                                  : NULL;
    if (!sites)
        return false;

    FOR_EACH (struct site, site, sites) {
        g_autoptr(GArray) frames = source_frames_at(image->info, site->place.address);
        FOR_EACH (struct source_frame, frame, frames)
            add_frame(target, frame, sets);
        /* Assembly has lines, but no functions. */
        if (!frames->len)
            add_frame(target,
                      &(struct source_frame){
                          .position = source_position_at(image->info, site->place.address)},
                      sets);
    }
    return sets->len > earlier ||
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

static bool is_same_text(const struct line_set *a, const struct line_set *b)
{
    return a->image != b->image && g_strcmp0(a->function, b->function) == 0 &&
           a->origin == b->origin && a->line_at_offset == b->line_at_offset &&
           strcmp(a->file->path, b->file->path) == 0;
}

static void add_lines_to(GHashTable *lines, const struct line_set *set)
{
    FOR_EACH (unsigned, line, set->lines)
        g_hash_table_add(lines, KEY(*line));
}

/* A header's function may be in the kernel and in many modules, but it is listed only once. */
static void merge_duplicate_sets(GArray *sets)
{
    for (unsigned later = sets->len; later-- > 0;) {
        const struct line_set *repeat = &g_array_index(sets, struct line_set, later);
        struct line_set *first = &g_array_index(sets, struct line_set, 0);
        while (first < repeat && !is_same_text(first, repeat))
            first++;
        if (first == repeat)
            continue;
        g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
        add_lines_to(lines, first);
        add_lines_to(lines, repeat);
        g_array_unref(first->lines);
        first->lines = sorted_lines(lines);
        first->last_with_code = MAX(first->last_with_code, repeat->last_with_code);
        g_array_remove_index(sets, later);
    }
}

struct set_search {
    const struct spec *spec;
    struct diagnostics *diagnostics;
    GArray *sets;
};

static bool add_sets(const struct target *target, void *data, GError **error)
{
    const struct set_search *search = data;
    symbols_prepare(target->image->binary, SYMBOLS_BY_ADDRESS_AND_NAME);
    bool is_found =
        search->spec->point.detail == ON_OFFSET
            ? add_sets_at_offset(target, search->spec, search->sets, search->diagnostics, error)
            : add_whole_sets(target, search->spec, search->sets, error);
    return is_found && code_was_readable(target->image->binary, error);
}

GArray *line_sets_find(struct targets *targets, struct target_request request,
                       const struct spec *spec, struct diagnostics *diagnostics, GError **error)
{
    g_autoptr(GArray) sets = line_sets_new();
    struct set_search search = {.spec = spec, .diagnostics = diagnostics, .sets = sets};
    struct inquiry inquiry = {.request = request,
                              .sought = sought_of_point(&spec->point),
                              .ask = add_sets,
                              .data = &search,
                              .diagnostics = diagnostics};

    /* An oops names the module that its address is in. */
    if (spec->point.module && !request.name)
        inquiry.request =
            (struct target_request){.kind = BINARY_MODULE, .name = spec->point.module};
    targets_turn_to_dwarf(targets, inquiry.request, NULL);
    if (!targets_ask(targets, &inquiry, error))
        return NULL;
    merge_duplicate_sets(sets);
    return g_steal_pointer(&sets);
}

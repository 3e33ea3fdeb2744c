#include "line_points.h"

#include "regions.h"
#include "spec/filter.h"

enum { MOST_LINES_NAMED = 10 };

/* Counts the lines that a pattern matches. */
struct tally {
    unsigned matching, without_code;
    GString *names; /* the first few lines without code */
    struct diagnostics *diagnostics;
};

/* Sets the region's lines to those that have code. */
static void collect_lines(struct region *region)
{
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    if (region->set.function)
        g_hash_table_add(lines, KEY(region->set.origin));
    FOR_EACH_POINTER (const struct instance, holder, region->holders) {
        g_autoptr(GArray) statements = region_statements(region, holder);
        FOR_EACH (struct statement, statement, statements)
            g_hash_table_add(lines, KEY(statement->place.line));
    }
    region->set.lines = sorted_lines(lines);
}

static void add_line(const struct region *region, unsigned line, GArray *sites)
{
    FOR_EACH_POINTER (const struct instance, holder, region->holders) {
        g_autoptr(GArray) places = region_places(region, holder, line);
        FOR_EACH (struct place, place, places) {
            struct site site = {.address = place->address,
                                .place = *place,
                                .function = region->set.function ?: place->instance->name};
            g_array_append_val(sites, site);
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

/* Nobody expects a probe on a blank line, a lone brace or a comment. */
static bool looks_like_code(const char *line)
{
    const char *text = line + strspn(line, " \t{}");
    bool is_in_comment = *text == '*' && (!text[1] || text[1] == ' ' || text[1] == '/');
    return *text && !is_in_comment && !g_str_has_prefix(text, "//") &&
           !g_str_has_prefix(text, "/*");
}

static void note_no_code(struct tally *tally, const struct line_set *set, unsigned line)
{
    tally->matching++;
    if (++tally->without_code <= MOST_LINES_NAMED)
        g_string_append_printf(tally->names, "%s%s:%u", tally->names->len ? ", " : "",
                               set->function ?: set->file->name, line - set->origin);
    else if (tally->without_code == MOST_LINES_NAMED + 1)
        g_string_append(tally->names, ", ..");
}

static bool add_matching_lines(struct image *image, struct region *region, const char *pattern,
                               GArray *sites, struct tally *tally, GError **error)
{
    struct line_set *set = &region->set;
    collect_lines(region);
    const struct source_text *source = line_set_source(image, set, error);
    if (!source)
        return false;
    if (set->lines->len)
        source_text_check(source, g_array_index(set->lines, unsigned, set->lines->len - 1),
                          tally->diagnostics);
    g_autofree char *glob = without_blanks(pattern);
    unsigned end = line_set_end(set, source);

    for (unsigned line = MAX(set->origin, 1); line <= end; line++) {
        g_autofree char *text = without_blanks(source->lines[line - 1]);
        if (!glob_matches(glob, text) && strcmp(glob, text) != 0)
            continue;
        unsigned before = sites->len;
        if (line_set_has(set, line))
            add_line(region, line, sites);
        for (unsigned i = before; i < sites->len; i++)
            g_array_index(sites, struct site, i).matched_file = set->file;
        if (sites->len > before)
            tally->matching++;
        else if (looks_like_code(source->lines[line - 1]))
            note_no_code(tally, set, line);
    }
    return true;
}

static bool add_by_pattern(struct image *image, const struct spec *spec, GArray *sites,
                           struct diagnostics *diagnostics, GError **error)
{
    g_autoptr(GArray) regions =
        regions_find(image, &spec->point, spec->point_text, 1, UINT_MAX, error);
    g_autoptr(GString) names = g_string_new(NULL);
    struct tally tally = {.names = names, .diagnostics = diagnostics};
    if (!regions)
        return false;

    FOR_EACH (struct region, region, regions) {
        if (!add_matching_lines(image, region, spec->point.pattern, sites, &tally, error))
            return false;
    }
    if (!tally.matching)
        return FAIL(error, ERROR_NOT_FOUND,
                    "Probe point '%s' not found. No line with code matches; a pattern "
                    "must match the whole line, as in '*name*'.",
                    spec->point_text);
    if (!sites->len)
        return FAIL(error, ERROR_NOT_FOUND,
                    "Probe point '%s' not found. No line with code matches, only %u without: %s.",
                    spec->point_text, tally.without_code, names->str);
    if (tally.without_code)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, NULL,
                         "%u of %u lines that match %s %s no code, and so no probe: %s.",
                         tally.without_code, tally.matching, spec->point_text,
                         tally.without_code == 1 ? "has" : "have", names->str);
    return true;
}

static bool explain_no_code(struct image *image, const struct spec *spec, GError **error)
{
    g_autoptr(GArray) regions =
        regions_find(image, &spec->point, spec->point_text, 1, UINT_MAX, error);
    if (!regions)
        return false;
    struct region *region = &g_array_index(regions, struct region, 0);
    const struct line_set *set = &region->set;
    collect_lines(region);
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

bool line_sites_add(struct image *image, const struct spec *spec, GArray *sites,
                    struct diagnostics *diagnostics, GError **error)
{
    const struct point *point = &spec->point;
    if (point->detail == ON_PATTERN)
        return add_by_pattern(image, spec, sites, diagnostics, error);

    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) regions =
        regions_find(image, point, spec->point_text, point->number, point->number, &cause);
    if (!regions)
        return point->kind == POINT_FILE ? explain_no_code(image, spec, error)
                                         : error_pass(error, &cause);
    FOR_EACH (struct region, region, regions)
        add_line(region, region->set.origin + point->number, sites);
    return sites->len || explain_no_code(image, spec, error);
}

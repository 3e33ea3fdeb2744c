/* Implements -L, which prints source and numbers the lines that can be probed. */
#include "actions.h"

#include "resolve/line_sets.h"

struct listing {
    const struct spec *spec;
    unsigned first, last;
    bool json;
};

/* `text` is NULL if the source is not available. */
static void print_source_line(const struct listing *listing, const struct line_set *set,
                              unsigned line, const char *text)
{
    bool has_code = line_set_has(set, line);
    if (listing->json) {
        json_object *object = json_object_new_object();
        json_put(object, "function", json_text(set->function));
        json_put(object, "file", json_text(set->file->name));
        json_put(object, "line", json_object_new_int64(line));
        json_put(object, "offset",
                 set->function ? json_object_new_int64(line - set->origin) : NULL);
        json_put(object, "probeable", json_object_new_boolean(has_code));
        json_put(object, "text", json_text(text));
        print_json(object);
        return;
    }
    g_autoptr(GString) row = g_string_new(NULL);
    g_autofree char *number = g_strdup_printf("%7u  ", line - set->origin);
    append_coloured(row, has_code ? COLOUR_NUMBER : COLOUR_NONE, has_code ? number : "         ");
    append_coloured(row, has_code ? COLOUR_NONE : COLOUR_DIM, text ?: "");
    print_built(g_string_append_c(row, '\n'));
}

static void warn_of_set(const struct line_set *set, const struct source_text *source)
{
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();

    source_text_check(source, set->last_with_code, diagnostics);
    say_diagnostics(diagnostics);
    if (!set->lines->len && set->refusal)
        say("Warning: no line of %s takes a probe: %s", set->function ?: set->file->name,
            set->refusal);
}

static bool print_without_text(const struct listing *listing, const struct line_set *set,
                               unsigned first, unsigned last, const GError *cause, GError **error)
{
    g_autofree char *why = error_text(cause);
    uint64_t end = MAX(set->last_with_code, set->origin);
    if ((uint64_t)set->origin + first > end)
        return FAIL(error, ERROR_NOT_FOUND,
                    "Specified source line is not found. The code of %s ends at line %" PRIu64 ".",
                    set->function ?: set->file->name, end - set->origin);

    say("Warning: only the lines that can be probed are shown. %s", why);
    if (!listing->json)
        print_line("<%s%s%s:%u>", set->function ?: "", set->function ? "@" : "", set->file->name,
                   set->function ? first : MAX(first, 1));
    FOR_EACH (unsigned, line, set->lines) {
        if (*line - set->origin < first || *line - set->origin > last)
            continue;
        g_autofree char *position =
            listing->json ? NULL : g_strdup_printf("%s:%u", set->file->name, *line);
        print_source_line(listing, set, *line, position);
    }
    return true;
}

static bool print_set(const struct listing *listing, const struct line_set *set, GError **error)
{
    unsigned first = listing->first, last = listing->last;
    if (set->line_at_offset)
        first = last = set->line_at_offset - set->origin;
    g_autoptr(GError) cause = NULL;
    const struct source_text *source = line_set_source(set->image, set, &cause);
    if (error_is(cause, ERROR_NO_SOURCE))
        return print_without_text(listing, set, first, last, cause, error);
    if (!source)
        return error_pass(error, &cause);
    uint64_t end = MAX(line_set_end(set, source), set->line_at_offset);
    uint64_t from = MAX((uint64_t)set->origin + first, 1);
    if (from > end)
        return FAIL(error, ERROR_NOT_FOUND,
                    "Specified source line is not found. %s ends at line %" PRIu64 ".",
                    set->function ?: source->path, end - set->origin);

    warn_of_set(set, source);
    if (!listing->json)
        print_line("<%s%s%s:%" PRIu64 ">", set->function ?: "", set->function ? "@" : "",
                   source->path, from - set->origin);
    end = last == UINT_MAX ? end : MIN((uint64_t)set->origin + last, source->line_count);
    for (uint64_t line = from; line <= end; line++)
        print_source_line(listing, set, line, source->lines[line - 1]);
    return true;
}

/* Prints the source position of an offset, which does not need the source text. */
static void print_positions(const struct listing *listing, const GArray *sets)
{
    bool is_caller = false;
    FOR_EACH (struct line_set, set, sets) {
        print_line("%s %s %s:%u", is_caller ? " " : listing->spec->point_text,
                   is_caller ? "inlined at" : "is at", set->file->name, set->line_at_offset);
        is_caller = set->is_inlined;
    }
}

static bool print_sets(const struct listing *listing, const GArray *sets, GError **error)
{
    g_autoptr(GError) failure = NULL;
    unsigned shown = 0;

    output_page();
    if (listing->spec->point.detail == ON_OFFSET && !listing->json)
        print_positions(listing, sets);
    /* If several functions match, some may be too short for the range. */
    FOR_EACH (struct line_set, set, sets)
        shown += print_set(listing, set, failure ? NULL : &failure);
    if (!shown)
        return error_pass(error, &failure);
    if (failure && !error_is(failure, ERROR_NOT_FOUND))
        say("Warning: %u of the matches are not shown. %s", sets->len - shown, failure->message);
    return true;
}

bool show_lines(struct probe_options *options, struct targets *targets, GError **error)
{
    FOR_EACH_POINTER (const char, subject, options->subjects) {
        g_autoptr(Diagnostics) diagnostics = diagnostics_new();
        struct listing listing = {.json = options->common.json};
        g_autoptr(Spec) spec = line_range_parse(subject, &listing.first, &listing.last, error);
        if (!spec)
            return false;
        listing.spec = spec;
        g_autoptr(GArray) sets =
            line_sets_find(targets, options->common.target, spec, diagnostics, error);
        say_diagnostics(diagnostics);
        if (!sets || !print_sets(&listing, sets, error))
            return false;
    }
    return true;
}

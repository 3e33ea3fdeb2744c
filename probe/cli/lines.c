/* -L */
#include "actions.h"

#include "dwarf/source.h"
#include "resolve/lines.h"

enum { MOST_LINES_AFTER_CODE = 40 };

/* The debug information does not say where a function's text ends; its closing brace does. */
static unsigned end_of_function(const struct line_set *set, const struct source_text *source)
{
    unsigned last = g_array_index(set->lines, unsigned, set->lines->len - 1);
    if (last > source->line_count)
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

static void print_source_line(const struct line_set *set, const struct source_text *source,
                              unsigned line, bool json)
{
    const char *text = source->lines[line - 1];
    bool has_code = line_set_has(set, line);
    if (json) {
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
    append_coloured(row, has_code ? COLOUR_NONE : COLOUR_DIM, text);
    print_built(g_string_append_c(row, '\n'));
}

static bool print_set(struct image *image, const struct line_set *set, unsigned first,
                      unsigned last, bool json, GError **error)
{
    const struct source_text *source = source_text_of(image, set->file, error);
    if (!source)
        return false;
    uint64_t end = set->function ? end_of_function(set, source) : source->line_count;
    uint64_t from = MAX((uint64_t)set->origin + first, 1);
    if (from > end)
        return FAIL(error, ERROR_NOT_FOUND,
                    "Specified source line is not found. %s ends at line %" PRId64 ".",
                    set->function ?: source->path, (int64_t)end - set->origin);

    if (!json)
        print_line("<%s%s%s:%" PRIu64 ">", set->function ?: "", set->function ? "@" : "",
                   source->path, from - set->origin);
    end = last == UINT_MAX ? end : MIN((uint64_t)set->origin + last, source->line_count);
    for (uint64_t line = from; line <= end; line++)
        print_source_line(set, source, line, json);
    return true;
}

bool show_lines(struct probe_options *options, struct targets *targets, GError **error)
{
    FOR_EACH_POINTER (const char, subject, options->subjects) {
        unsigned first, last;
        g_autoptr(Spec) spec = line_range_parse(subject, &first, &last, error);
        struct target *target = spec ? targets_get(targets, options->common.target, error) : NULL;
        if (!target)
            return false;
        g_autoptr(GError) cause = NULL;
        g_autoptr(GArray) sets =
            line_sets_find(target->image, &spec->point, spec->point_text, &cause);
        if (!sets && !(target = targets_instead_of(targets, target, spec->point.name, cause)))
            return error_pass(error, &cause);
        if (!sets && !(sets = line_sets_find(target->image, &spec->point, spec->point_text, error)))
            return false;

        g_autoptr(GError) failure = NULL;
        unsigned shown = 0;
        output_page();
        /* Of several functions, some may be too short for the range. */
        FOR_EACH (struct line_set, set, sets)
            shown += print_set(target->image, set, first, last, options->common.json,
                               failure ? NULL : &failure);
        if (!shown)
            return error_pass(error, &failure);
        if (failure && !error_is(failure, ERROR_NOT_FOUND))
            say("Warning: %u of the matches are not shown. %s", sets->len - shown,
                failure->message);
    }
    return true;
}

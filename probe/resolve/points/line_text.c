/* Finds and checks the source text that belongs to a set of lines. */
#include "resolve/line_sets.h"

enum { MOST_LINES_AFTER_CODE = 40 };

const struct source_text *line_set_source(struct image *image, const struct line_set *set,
                                          GError **error)
{
    const struct source_text *source = source_text_of(image->info, set->file, error);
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

void source_text_check(const struct source_text *source, unsigned last_line,
                       struct diagnostics *diagnostics)
{
    g_autofree char *too_short =
        last_line > source->line_count
            ? g_strdup_printf("%s has no line %u, so it is not the source that was compiled, and "
                              "its text may not match the line numbers.",
                              source->path, last_line)
            : NULL;

    if (too_short || source->doubt)
        diagnostics_add_once(diagnostics,
                             (struct diagnostic){.severity = SEVERITY_WARNING,
                                                 .code = WARNING_WRONG_BUILD,
                                                 .message = too_short ?: source->doubt,
                                                 .hint = "Give the build's own tree with -s DIR."});
}

/* The debug information does not say where a function's text ends, so look for its closing
 * brace. */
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

/* Which lines of a function or file can be probed. */
#pragma once

#include "base/diagnostics.h"
#include "dwarf/source_files.h"
#include "resolve/target.h"
#include "spec/spec.h"

struct line_set {
    struct image *image;
    const char *function; /* NULL for a whole file */
    const struct source_file *file;
    unsigned origin; /* what line numbers in a spec are added to: the function's own line, or 0 */
    GArray *lines;   /* unsigned, absolute and sorted */
    unsigned last_with_code; /* whether it takes a probe or not */
    const char *refusal;     /* why some code takes none, or NULL */
    /* Only for a point with an offset. */
    unsigned line_at_offset;
    bool is_inlined; /* at the line of the next set */
};

/*
 * One line_set for each distinct function, or file, that the point names. For a point with an
 * offset, one for each function that the instruction is in, innermost first. The array owns their
 * lines.
 */
GArray *line_sets_find(struct targets *targets, struct target_request request,
                       const struct spec *spec, struct diagnostics *diagnostics, GError **error);
bool line_set_has(const struct line_set *set, unsigned line);
/* An error if the file is too short to be the one that was compiled. */
const struct source_text *line_set_source(struct image *image, const struct line_set *set,
                                          GError **error);
/* Warns if there is evidence that the text is not what was compiled, which had `last_line`. */
void source_text_check(const struct source_text *source, unsigned last_line,
                       struct diagnostics *diagnostics);
/* The last line of the function's or the file's text. */
unsigned line_set_end(const struct line_set *set, const struct source_text *source);

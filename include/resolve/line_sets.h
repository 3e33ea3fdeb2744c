/* Finds which lines of a function or file can be probed. */
#pragma once

#include "base/diagnostics.h"
#include "dwarf/source_files.h"
#include "resolve/target.h"
#include "spec/spec.h"

struct line_set {
    struct image *image;
    const char *function; /* NULL for a whole file */
    const struct source_file *file;
    unsigned origin;         /* the base of a spec's line numbers: the function's own line, or 0 */
    GArray *lines;           /* unsigned, absolute and sorted */
    unsigned last_with_code; /* the last line with code, even if it cannot be probed */
    const char *refusal;     /* why some of the code cannot be probed, or NULL */
    /* These two are set only for a point with an offset. */
    unsigned line_at_offset;
    bool is_inlined; /* it is inlined at the next set's `line_at_offset` */
};

/* Returns one struct line_set for each distinct function or file that the point names. For a point
 * with an offset, there is one for each function that contains the instruction, innermost first.
 * The array owns the sets' lines. */
GArray *line_sets_find(struct targets *targets, struct target_request request,
                       const struct spec *spec, struct diagnostics *diagnostics, GError **error);
bool line_set_has(const struct line_set *set, unsigned line);
/* Returns the set's source text. Fails if the file is too short to be the one that was compiled. */
const struct source_text *line_set_source(struct image *image, const struct line_set *set,
                                          GError **error);
/* Warns if the text appears not to be what was compiled. `last_line` is a line that has code. */
void source_text_check(const struct source_text *source, unsigned last_line,
                       struct diagnostics *diagnostics);
/* Returns the last line of the function's or the file's text. */
unsigned line_set_end(const struct line_set *set, const struct source_text *source);

/*
 * A unit's line table. libdw decodes, sorts and keeps every row to give even one file name, and
 * drops the views that order the statements at one address, so the table is read here.
 */
#pragma once

#include "../files/compile_units.h"

struct line_row {
    uint64_t address;
    uint32_t line, file;
    uint16_t column, view;
    bool is_statement, ends_prologue, ends_sequence;
};

struct line_rows {
    const struct line_row *begin, *end;
};

/* Whether the row has no instruction of its own, because the next row has the same address. */
static inline bool line_row_is_marker(struct line_rows rows, const struct line_row *row)
{
    return row + 1 < rows.end && row[1].address == row->address;
}

/* Reads the header only. A damaged or missing table reads as an empty one. */
struct line_table *line_table_new(struct debug_info *info, const struct debug_sections *sections,
                                  uint64_t offset, const char *build_folder, const char *unit_name);
void line_table_free(struct line_table *table);
struct line_table *unit_lines(struct debug_info *info, struct unit *unit);

unsigned line_table_file_count(const struct line_table *table);
const struct source_file *line_table_file(struct line_table *table, uint64_t index);
bool line_table_file_has_base_name(const struct line_table *table, uint64_t index,
                                   const char *name);

/*
 * Returns the rows in [start, end), in order. They are valid until another table's rows are
 * requested.
 */
struct line_rows line_table_rows(struct line_table *table, uint64_t start, uint64_t end);
/* The row that describes the instruction at the address, or NULL. */
const struct line_row *line_table_row_at(struct line_table *table, uint64_t address);

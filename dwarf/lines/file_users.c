/* Finds the functions that have code from a source file, given the file's name. */
#include "dwarf/statements.h"

#include "../instances_private.h"
#include "base/cursor.h"
#include "line_table.h"

bool source_file_matches(const struct source_file *file, const char *tail)
{
    while (g_str_has_prefix(tail, "./") || g_str_has_prefix(tail, "../"))
        tail = strchr(tail, '/') + 1;
    if (!file)
        return false;
    if (g_str_has_suffix(file->path, tail)) {
        const char *start = file->path + strlen(file->path) - strlen(tail);
        return start == file->path || start[-1] == '/';
    }
    /* `tail` may be the full path of a copy of the sources, which were built elsewhere. */
    return *tail == '/' && *file->name != '/' && g_str_has_suffix(tail, file->name) &&
           tail[strlen(tail) - strlen(file->name) - 1] == '/' &&
           (*file->path != '/' || strchr(file->name, '/'));
}

struct search {
    struct debug_info *info;
    const char *tail, *base_name;
    unsigned first, last;
    GArray *users;
    GHashTable *entries_by_file; /* source file -> the set of its users' entry addresses */
};

static void add_user(struct search *search, struct unit *unit, uint64_t address,
                     const struct source_file *file)
{
    Dwarf_Die *die = unit_function_at(search->info, unit, address);
    if (!die)
        return;
    const struct instance *function = instance_of_function(search->info, *die);
    GHashTable *entries = g_hash_table_lookup(search->entries_by_file, file);
    if (!entries) {
        entries = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(search->entries_by_file, (void *)file, entries);
    }
    if (g_hash_table_add(entries, KEY(function->entry)))
        g_array_append_val(search->users, ((struct file_user){.function = function, .file = file}));
}

static void search_unit(struct search *search, struct unit *unit)
{
    bool had_table = unit->lines;
    struct line_table *table = unit_lines(search->info, unit);
    unsigned count = line_table_file_count(table), first_of_unit = search->users->len;
    g_autofree bool *wanted = g_new0(bool, count + 1);
    bool any = false;

    for (unsigned i = 0; i < count; i++) {
        wanted[i] = line_table_file_has_base_name(table, i, search->base_name) &&
                    source_file_matches(line_table_file(table, i), search->tail);
        any |= wanted[i];
    }
    struct line_rows rows = any ? line_table_rows(table, 0, UINT64_MAX) : (struct line_rows){0};
    for (const struct line_row *row = rows.begin; row != rows.end; row++) {
        if (row->file < count && wanted[row->file] && !row->ends_sequence &&
            row->line >= search->first && row->line <= search->last)
            add_user(search, unit, row->address, line_table_file(table, row->file));
    }
    if (!had_table && search->users->len == first_of_unit)
        g_clear_pointer(&unit->lines, line_table_free);
}

/*
 * Returns a byte for each offset in the string table, plus one. It is set where a path that ends in
 * `base_name` may start.
 */
static uint8_t *mark_paths(struct bytes table, const char *base_name)
{
    uint8_t *marks = g_malloc0(table.size + 1);
    size_t length = strlen(base_name) + 1;
    for (const uint8_t *at = table.data;
         at && (at = memmem(at, table.data + table.size - at, base_name, length)); at += length) {
        bool has_folder = at > table.data && at[-1] == '/';
        marks[at - table.data] = 1;
        for (const uint8_t *start = at; has_folder && start > table.data && start[-1];)
            marks[--start - table.data] = 1;
    }
    return marks;
}

static bool holds_marked_offset(struct bytes bytes, const uint8_t *marks, size_t unmarked)
{
    uint8_t found = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= bytes.size; at++) {
        uint32_t offset;
        memcpy(&offset, bytes.data + at, sizeof(offset));
        found |= marks[MIN(offset, unmarked)];
    }
    return found;
}

/*
 * Returns the form of the table's paths, judging by that of its directories. The cursor is narrowed
 * to the header.
 */
static unsigned enter_header(struct cursor *header)
{
    unsigned offset_size = cursor_enter_unit(header);
    bool has_forms = cursor_number(header, 2) >= 5;
    cursor_skip(header, has_forms ? 2 : 0);
    uint64_t length = cursor_number(header, offset_size);
    header->end = header->at + MIN(length, cursor_left(header));

    struct cursor fields = *header;
    cursor_skip(&fields, 5);
    cursor_skip(&fields,
                cursor_number(&fields, 1) + 1); /* operand counts, a count and a content type */
    return has_forms ? cursor_uleb(&fields) : DW_FORM_string;
}

/*
 * Returns the offsets in .debug_line of the tables whose header may name the file. There may be
 * false positives, but no table is missed.
 */
static GHashTable *tables_naming(const struct debug_sections *sections, const char *base_name)
{
    GHashTable *tables = g_hash_table_new(NULL, NULL);
    g_autofree uint8_t *marks = mark_paths(sections->line_str, base_name);

    for (uint64_t at = 0; at < sections->line.size;) {
        struct cursor whole = cursor_at(sections->line, at), header = whole;
        unsigned form = enter_header(&header);
        struct bytes bytes = {.data = header.at, .size = cursor_left(&header)};
        if (!bytes.data)
            break;
        if (form == DW_FORM_string
                ? memmem(bytes.data, bytes.size, base_name, strlen(base_name) + 1) != NULL
                : form != DW_FORM_line_strp ||
                      holds_marked_offset(bytes, marks, sections->line_str.size))
            g_hash_table_add(tables, KEY(at));
        cursor_enter_unit(&whole);
        at = whole.end - sections->line.data;
    }
    return tables;
}

static uint64_t table_offset_of(struct unit *unit)
{
    return die_number(&unit->skeleton, DW_AT_stmt_list, UINT64_MAX);
}

/* A line table does not name its unit, so the unit is found from the table's first address. */
static bool add_unit_of_table(struct debug_info *info, uint64_t offset, GPtrArray *units)
{
    struct line_table *table = line_table_new(info, &info->raw, offset, NULL, NULL);
    struct line_rows rows = line_table_rows(table, 0, UINT64_MAX);
    bool is_empty = rows.begin == rows.end;
    uint64_t address = is_empty ? 0 : rows.begin->address;

    line_table_free(table);
    struct unit *unit = is_empty ? NULL : unit_at(info, address);
    if (unit && table_offset_of(unit) == offset)
        g_ptr_array_add(units, unit);
    return is_empty || (unit && table_offset_of(unit) == offset);
}

static GPtrArray *units_of_tables(struct debug_info *info, GHashTable *tables)
{
    enum { FEW_TABLES = 16 };
    GPtrArray *units = g_ptr_array_new();
    g_autoptr(GList) offsets = g_hash_table_get_keys(tables);
    bool is_done = g_hash_table_size(tables) <= FEW_TABLES;

    for (GList *offset = offsets; offset && is_done; offset = offset->next)
        is_done = add_unit_of_table(info, GPOINTER_TO_SIZE(offset->data), units);
    if (is_done)
        return units;
    GPtrArray *all = units_all(info);
    g_ptr_array_set_size(units, 0);
    FOR_EACH_POINTER (struct unit, unit, all) {
        if (g_hash_table_contains(tables, KEY(table_offset_of(unit))))
            g_ptr_array_add(units, unit);
    }
    return units;
}

GArray *file_users_find(struct debug_info *info, const char *tail, unsigned first, unsigned last,
                        GError **error)
{
    if (!debug_info_dwarf(info, error))
        return NULL;
    g_autofree char *base_name = g_path_get_basename(tail);
    g_autoptr(GHashTable) tables = tables_naming(&info->raw, base_name);
    g_autoptr(GPtrArray) units = units_of_tables(info, tables);
    g_autoptr(GHashTable) entries =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    struct search search = {.info = info,
                            .tail = tail,
                            .base_name = base_name,
                            .first = first,
                            .last = last,
                            .users = ARRAY_OF(struct file_user),
                            .entries_by_file = entries};

    FOR_EACH_POINTER (struct unit, unit, units)
        search_unit(&search, unit);
    return search.users;
}

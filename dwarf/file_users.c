/* From a source file's name to the functions with code from it. */
#include "dwarf/statements.h"

#include "cursor.h"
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
    /* A full path to a copy of the sources, which were built elsewhere. */
    return *tail == '/' && *file->name != '/' && g_str_has_suffix(tail, file->name) &&
           tail[strlen(tail) - strlen(file->name) - 1] == '/' &&
           (*file->path != '/' || strchr(file->name, '/'));
}

struct search {
    struct image *image;
    const char *tail, *base_name;
    unsigned first, last;
    GArray *users;
    GHashTable *entries_by_file; /* to the set of the entries of the users so far */
};

static void add_user(struct search *search, struct unit *unit, uint64_t address,
                     const struct source_file *file)
{
    Dwarf_Die *function = unit_function_at(search->image, unit, address);
    if (!function)
        return;
    GHashTable *entries = g_hash_table_lookup(search->entries_by_file, file);
    if (!entries) {
        entries = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(search->entries_by_file, (void *)file, entries);
    }
    if (g_hash_table_add(entries, KEY(instance_entry(&(struct instance){.die = *function}))))
        g_array_append_val(search->users, ((struct file_user){*function, file}));
}

static void search_unit(struct search *search, struct unit *unit)
{
    bool had_table = unit->lines;
    struct line_table *table = unit_lines(search->image, unit);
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

/* The offsets in a string table of names that end in `base_name`, and of their tails. */
static void find_offsets(struct bytes table, const char *base_name, GArray *offsets)
{
    size_t length = strlen(base_name) + 1;
    for (const uint8_t *at = table.data;
         at && (at = memmem(at, table.data + table.size - at, base_name, length)); at += length) {
        for (const uint8_t *start = at;; start--) {
            uint32_t offset = start - table.data;
            if (start == at || at[-1] == '/')
                g_array_append_val(offsets, offset);
            if (!offset || !start[-1])
                break;
        }
    }
}

/* The offsets in .debug_line of the tables whose header may name the file: too many, never too few.
 */
static GHashTable *tables_naming(const struct debug_sections *sections, const char *base_name)
{
    enum { FEW_OFFSETS = 8 };
    GHashTable *tables = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) offsets = ARRAY_OF(uint32_t);

    find_offsets(sections->line_str, base_name, offsets);
    find_offsets(sections->str, base_name, offsets);
    for (uint64_t at = 0; at < sections->line.size;) {
        struct cursor header = cursor_at(sections->line, at);
        unsigned offset_size = cursor_enter_unit(&header);
        cursor_skip(&header, cursor_number(&header, 2) >= 5 ? 2 : 0);
        uint64_t length = cursor_number(&header, offset_size);
        length = MIN(length, cursor_left(&header));

        bool names_it = offsets->len > FEW_OFFSETS ||
                        memmem(header.at, length, base_name, strlen(base_name) + 1);
        FOR_EACH (uint32_t, offset, offsets)
            names_it = names_it || memmem(header.at, length, offset, sizeof(*offset));
        if (names_it)
            g_hash_table_add(tables, KEY(at));
        at = header.end - sections->line.data;
    }
    return tables;
}

GArray *file_users_find(struct image *image, const char *tail, unsigned first, unsigned last,
                        GError **error)
{
    if (!image_dwarf(image, error))
        return NULL;
    g_autofree char *base_name = g_path_get_basename(tail);
    g_autoptr(GHashTable) tables = tables_naming(&image->raw, base_name);
    g_autoptr(GHashTable) entries =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    struct search search = {image,  tail, base_name, first, last, ARRAY_OF(struct file_user),
                            entries};
    GPtrArray *units = units_all(image);

    FOR_EACH_POINTER (struct unit, unit, units) {
        if (g_hash_table_contains(tables,
                                  KEY(die_number(&unit->skeleton, DW_AT_stmt_list, UINT64_MAX))))
            search_unit(&search, unit);
    }
    return search.users;
}

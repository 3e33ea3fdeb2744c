/*
 * One source file can have two paths. Under LTO, a function is declared in the compiled unit, but
 * its line rows are in a unit that the linker made, perhaps in another folder or with other prefix
 * maps. Two files can also share one path, if each was compiled in a folder mapped to ".". So paths
 * from different units are never compared, and the base name and the code decide.
 */
#include "../instances_private.h"
#include "../lines/line_table.h"

static struct line_table *table_of_code(struct debug_info *info, const struct instance *instance)
{
    return unit_lines(info, unit_of(info, instance_die(instance->function)->cu));
}

static bool is_declared_in_unit_of_code(const struct instance *instance)
{
    Dwarf_Die die = *instance_die(instance);
    Dwarf_Attribute attribute;
    return dwarf_attr_integrate(&die, DW_AT_decl_file, &attribute) &&
           attribute.cu == instance_die(instance->function)->cu;
}

/* Returns the table's file with this base name, or NULL if there is none or several. */
static const struct source_file *only_file_named(struct line_table *table, const char *base_name)
{
    const struct source_file *found = NULL;
    for (unsigned i = 0; i < line_table_file_count(table); i++) {
        if (!line_table_file_has_base_name(table, i, base_name))
            continue;
        if (found && found != line_table_file(table, i))
            return NULL;
        found = line_table_file(table, i);
    }
    return found;
}

/* gcc gives each entry a row at the function's name, even if the function has no instruction. */
static const struct source_file *
file_at_entry(struct debug_info *info, const struct instance *instance, struct position declared)
{
    struct line_table *table = table_of_code(info, instance);
    uint64_t entry = instance->entry;
    struct line_rows rows = line_table_rows(table, entry, entry + 1);

    for (const struct line_row *row = rows.begin; row < rows.end; row++) {
        if (row->view >= instance_entry_view(instance) && row->line == declared.line &&
            line_table_file_has_base_name(table, row->file, source_file_base_name(declared.file)))
            return line_table_file(table, row->file);
    }
    return NULL;
}

/*
 * Finds the file from the instance's own instructions, ignoring those of the functions inlined in
 * it.
 */
static const struct source_file *file_of_instructions(struct debug_info *info,
                                                      const struct instance *instance,
                                                      struct position declared)
{
    struct line_table *table = table_of_code(info, instance);
    g_autoptr(GArray) ranges = instance_ranges(instance);

    FOR_EACH (struct range, range, ranges) {
        struct line_rows rows = line_table_rows(table, range->start, range->end);
        for (const struct line_row *row = rows.begin; row < rows.end; row++) {
            if (!line_row_is_marker(rows, row) && row->line >= declared.line &&
                line_table_file_has_base_name(table, row->file,
                                              source_file_base_name(declared.file)) &&
                instance_innermost_at(instance->function, row->address) == instance)
                return line_table_file(table, row->file);
        }
    }
    return NULL;
}

const struct source_file *instance_file_in_code(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    struct position declared = instance_declaration(instance);
    if (!declared.file || is_declared_in_unit_of_code(instance))
        return declared.file;

    const struct source_file *file =
        only_file_named(table_of_code(info, instance), source_file_base_name(declared.file));
    if (!file)
        file = file_at_entry(info, instance, declared);
    if (!file)
        file = file_of_instructions(info, instance, declared);
    return file ?: declared.file;
}

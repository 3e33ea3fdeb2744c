/* Finding a type or a global variable by name, in whichever unit has it. */
#include "units.h"

static bool defines(Dwarf_Die *die, enum definition_kind kind, const char *name)
{
    if (kind == DEFINITION_OF_TYPE)
        return die_is_container(die) && g_strcmp0(dwarf_diename(die), name) == 0 &&
               dwarf_hasattr(die, DW_AT_byte_size);
    if (kind == DEFINITION_OF_TYPEDEF)
        return (dwarf_tag(die) == DW_TAG_typedef || dwarf_tag(die) == DW_TAG_base_type) &&
               g_strcmp0(dwarf_diename(die), name) == 0;
    return dwarf_tag(die) == DW_TAG_variable && g_strcmp0(dwarf_diename(die), name) == 0 &&
           (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_external));
}

static void find_definitions(Dwarf_Die *parent, enum definition_kind kind, const char *name,
                             GArray *found, unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        if (dwarf_tag(&child) != DW_TAG_namespace) {
            if (defines(&child, kind, name))
                g_array_append_val(found, child);
        } else if (depth < MOST_DIE_DEPTH) {
            find_definitions(&child, kind, name, found, depth + 1);
        }
    }
}

GArray *definitions_named(struct debug_info *info, enum definition_kind kind, const char *name)
{
    if (!info->definitions)
        info->definitions = arena_adopt(
            info->arena,
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
            (GDestroyNotify)g_hash_table_unref);
    g_autofree char *key = g_strdup_printf("%d %s", kind, name);
    GArray *found = g_hash_table_lookup(info->definitions, key);
    if (found)
        return found;

    found = ARRAY_OF(Dwarf_Die);
    GPtrArray *units = units_all(info);
    FOR_EACH_POINTER (struct unit, unit, units)
        find_definitions(&unit->die, kind, name, found, 0);
    g_hash_table_insert(info->definitions, g_steal_pointer(&key), found);
    return found;
}

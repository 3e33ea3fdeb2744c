/*
 * Indexes compilation units and their functions by address, and pairs skeleton units with their
 * split halves.
 */
#include "compile_units.h"

#include "../lines/line_table.h"
#include "base/cursor.h"
#include "packages.h"

struct unit_range {
    struct range range;
    struct unit *unit;
};

struct listed_range {
    struct range range;
    uint64_t unit_offset;
};

struct unit_table {
    GHashTable *by_cu; /* a split unit is listed under both its skeleton and its .dwo half */
    GPtrArray *owned;
    GPtrArray *all;
    GArray *listed; /* struct listed_range, sorted */
    GArray *ranges; /* struct unit_range, sorted */
};

static void free_unit(void *data)
{
    struct unit *unit = data;
    g_clear_pointer(&unit->lines, line_table_free);
    g_clear_pointer(&unit->functions, g_array_unref);
    g_clear_pointer(&unit->enclosures, g_hash_table_unref);
    g_free(unit);
}

static void free_table(void *data)
{
    struct unit_table *table = data;
    g_hash_table_unref(table->by_cu);
    g_ptr_array_unref(table->owned);
    g_clear_pointer(&table->all, g_ptr_array_unref);
    g_clear_pointer(&table->ranges, g_array_unref);
    g_clear_pointer(&table->listed, g_array_unref);
    g_free(table);
}

static struct unit_table *table_of(struct debug_info *info)
{
    if (!info->units) {
        info->units = arena_adopt(info->arena, g_new0(struct unit_table, 1), free_table);
        info->units->by_cu = g_hash_table_new(NULL, NULL);
        info->units->owned = g_ptr_array_new_with_free_func(free_unit);
    }
    return info->units;
}

static Dwarf_Attribute *split_file_attribute(Dwarf_Die *skeleton, Dwarf_Attribute *name)
{
    return dwarf_attr(skeleton, DW_AT_dwo_name, name)
               ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, name);
}

static const char *split_file_name(Dwarf_Die *skeleton)
{
    Dwarf_Attribute name;
    return dwarf_formstring(split_file_attribute(skeleton, &name));
}

/* libdw opens a .dwo file without checking its type, and would block for ever on a FIFO. */
static bool split_file_is_safe(struct debug_info *info, Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    const char *name = split_file_name(skeleton) ?: "";
    const char *build_folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    g_autofree char *relative = g_path_get_dirname(debug_info_file(info)->path);
    g_autofree char *beside = g_canonicalize_filename(relative, NULL);
    g_autofree char *built = g_canonicalize_filename(build_folder ?: ".", beside);
    const char *folders[] = {beside, built};

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_canonicalize_filename(name, folders[i]);
        if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return false;
    }
    return true;
}

static void note_missing_split_file(struct debug_info *info, Dwarf_Die *skeleton)
{
    g_autofree char *package = package_path(info);
    if (info->trouble)
        return;
    if (package)
        info->trouble =
            g_strdup_printf("The package %s lacks %s, or is damaged or of another build.", package,
                            split_file_name(skeleton) ?: "a unit");
    else
        info->trouble = g_strdup_printf(
            "The split debug file %s of %s is missing, unreadable or of another build.",
            split_file_name(skeleton) ?: "(unnamed)", binary_file(info->binary)->path);
}

/* libdw looks for the split unit only once, so a package is tried before a .dwo file. */
static Dwarf_Die find_split_half(struct debug_info *info, Dwarf_Die *skeleton)
{
    Dwarf_Attribute name;
    Dwarf_Die split = {0};
    if (split_file_attribute(skeleton, &name))
        split = package_find_unit(info, skeleton->cu, &name);
    if (!split.addr && split_file_is_safe(info, skeleton))
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    return split;
}

struct unit *unit_of(struct debug_info *info, Dwarf_CU *cu)
{
    struct unit_table *table = table_of(info);
    struct unit *unit = g_hash_table_lookup(table->by_cu, cu);
    if (unit)
        return unit;

    Dwarf_Die split = {0};
    unit = g_new0(struct unit, 1);
    dwarf_cu_info(cu, NULL, &unit->type, &unit->die, NULL, NULL, NULL, NULL);
    unit->skeleton = unit->die;
    if (unit->type == DW_UT_skeleton) {
        split = find_split_half(info, &unit->skeleton);
        if (split.addr) {
            unit->die = split;
            g_hash_table_insert(table->by_cu, split.cu, unit);
        } else {
            note_missing_split_file(info, &unit->skeleton);
        }
    }
    g_hash_table_insert(table->by_cu, cu, unit);
    g_ptr_array_add(table->owned, unit);
    return unit;
}

struct unit *unit_at_offset(struct debug_info *info, uint64_t offset)
{
    size_t header_size;
    Dwarf_Off next;
    Dwarf_Die die;
    if (dwarf_next_unit(info->dwarf, offset, &next, &header_size, NULL, NULL, NULL, NULL, NULL,
                        NULL) != 0 ||
        !dwarf_offdie(info->dwarf, offset + header_size, &die))
        return NULL;
    return unit_of(info, die.cu);
}

GPtrArray *units_all(struct debug_info *info)
{
    struct unit_table *table = table_of(info);
    if (!table->all) {
        Dwarf *dwarf = debug_info_dwarf(info, NULL);
        table->all = g_ptr_array_new();
        for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, NULL, NULL) == 0;)
            g_ptr_array_add(table->all, unit_of(info, cu));
    }
    return table->all;
}

const char *unit_producer(struct debug_info *info, Dwarf_CU *cu)
{
    return die_string(&unit_of(info, cu)->die, DW_AT_producer) ?: "";
}

struct line_table *unit_lines(struct debug_info *info, struct unit *unit)
{
    Dwarf_Die *die = &unit->skeleton;
    if (!unit->lines)
        unit->lines = line_table_new(info, sections_of(info, die->cu),
                                     die_number(die, DW_AT_stmt_list, UINT64_MAX),
                                     die_string(die, DW_AT_comp_dir), dwarf_diename(&unit->die));
    return unit->lines;
}

const struct debug_sections *sections_of(struct debug_info *info, Dwarf_CU *cu)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(cu);
    return dwarf == info->dwarf             ? &info->raw
           : dwarf == info->alternate_dwarf ? &info->alternate_raw
                                            : NULL;
}

static void *entry_holding(GArray *entries, uint64_t address)
{
    size_t size = g_array_get_element_size(entries), low = count_elements_up_to(entries, address);
    /* Identical code that the linker merged is described more than once: take the first. */
    struct range *found = NULL;
    for (; low > 0; low--) {
        struct range *range = (struct range *)(void *)(entries->data + (low - 1) * size);
        if (address >= range->end)
            break;
        found = range;
    }
    return found;
}

/* Functions that the linker dropped keep their DIEs, with addresses near 0. */
static bool next_code_range(struct debug_info *info, Dwarf_Die *die, ptrdiff_t *offset,
                            Dwarf_Addr *base, struct range *range)
{
    while ((*offset = dwarf_ranges(die, *offset, base, &range->start, &range->end)) > 0) {
        if (range->start < range->end && binary_is_code(info->binary, range->start))
            return true;
    }
    return false;
}

/*
 * .debug_aranges avoids reading every unit, but clang does not write it, and it may be incomplete.
 */
static struct unit *listed_unit_at(struct debug_info *info, uint64_t address)
{
    struct unit_table *table = table_of(info);
    if (!table->listed) {
        table->listed = ARRAY_OF(struct listed_range);
        for (uint64_t at = 0; at < info->raw.aranges.size;) {
            struct cursor set = cursor_at(info->raw.aranges, at);
            unsigned offset_size = cursor_enter_unit(&set);
            cursor_skip(&set, 2); /* version */
            struct listed_range entry = {.unit_offset = cursor_number(&set, offset_size)};
            cursor_skip(&set, offset_size == 4 ? 6 : 10); /* sizes, and padding */
            while (cursor_left(&set) >= sizeof(struct range)) {
                entry.range.start = cursor_number(&set, 8);
                entry.range.end = entry.range.start + cursor_number(&set, 8);
                if (entry.range.start < entry.range.end &&
                    binary_is_code(info->binary, entry.range.start))
                    g_array_append_val(table->listed, entry);
            }
            at = set.end - info->raw.aranges.data;
        }
        g_array_sort(table->listed, compare_starts);
    }
    const struct listed_range *entry = entry_holding(table->listed, address);
    return entry ? unit_at_offset(info, entry->unit_offset) : NULL;
}

struct unit *unit_at(struct debug_info *info, uint64_t address)
{
    struct unit_table *table = table_of(info);
    struct unit *listed = debug_info_dwarf(info, NULL) ? listed_unit_at(info, address) : NULL;
    if (listed)
        return listed;
    if (!table->ranges) {
        GPtrArray *units = units_all(info);
        table->ranges = ARRAY_OF(struct unit_range);
        FOR_EACH_POINTER (struct unit, unit, units) {
            struct unit_range entry = {.unit = unit};
            ptrdiff_t offset = 0;
            Dwarf_Addr base;
            while (next_code_range(info, &unit->skeleton, &offset, &base, &entry.range))
                g_array_append_val(table->ranges, entry);
        }
        g_array_sort(table->ranges, compare_starts);
    }
    struct unit_range *entry = entry_holding(table->ranges, address);
    return entry ? entry->unit : NULL;
}

static void collect_functions(struct debug_info *info, Dwarf_Die *parent, GArray *functions,
                              unsigned depth)
{
    /* The kernel has no nested functions, so its bodies and types need no visit. */
    bool descend = binary_kind(info->binary) == BINARY_PROGRAM;
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        struct function_range entry = {.die = child};
        ptrdiff_t offset = 0;
        Dwarf_Addr base;
        while (tag == DW_TAG_subprogram &&
               next_code_range(info, &child, &offset, &base, &entry.range))
            g_array_append_val(functions, entry);
        bool can_hold =
            tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || die_is_container(&child);
        if (depth < MOST_DIE_DEPTH && (tag == DW_TAG_namespace || (descend && can_hold)))
            collect_functions(info, &child, functions, depth + 1);
    }
}

Dwarf_Die *unit_function_at(struct debug_info *info, struct unit *unit, uint64_t address)
{
    if (!unit->functions) {
        unit->functions = ARRAY_OF(struct function_range);
        collect_functions(info, &unit->die, unit->functions, 0);
        g_array_sort(unit->functions, compare_starts);
    }
    struct function_range *entry = entry_holding(unit->functions, address);
    return entry ? &entry->die : NULL;
}

static void add_functions_at(struct debug_info *info, struct unit *unit, uint64_t entry,
                             GArray *dies)
{
    if (!unit || !unit_function_at(info, unit, entry))
        return;
    for (size_t i = count_elements_up_to(unit->functions, entry); i-- > 0;) {
        const struct function_range *function =
            &g_array_index(unit->functions, struct function_range, i);
        if (function->range.start != entry)
            break;
        g_array_append_val(dies, function->die);
    }
}

GArray *functions_described_at(struct debug_info *info, uint64_t entry)
{
    GArray *dies = ARRAY_OF(Dwarf_Die);
    struct unit *first = unit_at(info, entry);
    const GArray *listed = table_of(info)->listed;

    add_functions_at(info, first, entry, dies);
    for (size_t i = listed ? count_elements_up_to(listed, entry) : 0; i-- > 0;) {
        const struct listed_range *range = &g_array_index(listed, struct listed_range, i);
        if (range->range.start != entry)
            break;
        struct unit *unit = unit_at_offset(info, range->unit_offset);
        add_functions_at(info, unit == first ? NULL : unit, entry, dies);
    }
    return dies;
}

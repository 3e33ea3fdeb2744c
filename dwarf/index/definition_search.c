/* Finding a type, a global variable or a function by name, in whichever unit has it. */
#include "../files/compile_units.h"
#include "name_words.h"
#include "scanner.h"

struct search {
    struct debug_info *info;
    enum definition_kind kind;
    const char *name;
    struct word_set words; /* each unit worth reading contains one of these; empty if unknown */
    struct scanner *scanner;
    GArray *found; /* Dwarf_Die */
};

static bool is_type_tag(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static bool is_typedef_tag(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_base_type;
}

static bool is_variable_tag(int tag)
{
    return tag == DW_TAG_variable;
}

static bool is_function_tag(int tag)
{
    return tag == DW_TAG_subprogram;
}

static bool (*const takes_tag[])(int tag) = {[DEFINITION_OF_TYPE] = is_type_tag,
                                             [DEFINITION_OF_TYPEDEF] = is_typedef_tag,
                                             [DEFINITION_OF_VARIABLE] = is_variable_tag,
                                             [DEFINITION_OF_FUNCTION] = is_function_tag};

static bool defines(Dwarf_Die *die, enum definition_kind kind, const char *name)
{
    if (!takes_tag[kind](dwarf_tag(die)) || g_strcmp0(dwarf_diename(die), name) != 0)
        return false;
    if (kind == DEFINITION_OF_TYPE)
        return dwarf_hasattr(die, DW_AT_byte_size);
    if (kind == DEFINITION_OF_FUNCTION)
        return !dwarf_hasattr(die, DW_AT_declaration);
    return kind == DEFINITION_OF_TYPEDEF || dwarf_hasattr(die, DW_AT_location) ||
           dwarf_hasattr(die, DW_AT_external);
}

static void walk_scope(const struct search *search, Dwarf_Die *parent, unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        if (defines(&child, search->kind, search->name))
            g_array_append_val(search->found, child);
        else if (dwarf_tag(&child) == DW_TAG_namespace && depth < MOST_DIE_DEPTH)
            walk_scope(search, &child, depth + 1);
    }
}

/* Returns false if the scanner cannot read the unit, which is then left to the slower libdw. */
static bool scan_unit(const struct search *search, struct unit *unit)
{
    struct debug_info *info = search->info;
    uint64_t die_offset = (uintptr_t)unit->die.addr - (uintptr_t)info->raw.info.data;
    if (info->alternate_dwarf || die_offset >= info->raw.info.size || unit->type == DW_UT_type)
        return false;

    uint64_t start = die_offset - dwarf_cuoffset(&unit->die);
    struct cursor contents = cursor_at(info->raw.info, start);
    cursor_enter_unit(&contents);
    if (search->words.count &&
        !word_set_occurs_in(&search->words, bytes_at(contents.at, cursor_left(&contents))))
        return true;

    g_autoptr(GArray) offsets = ARRAY_OF(uint64_t);
    struct die_query query = {.takes_tag = takes_tag[search->kind], .name = search->name};
    if (scan_outer_dies(search->scanner, start, query, offsets) != SCAN_DONE)
        return false;
    FOR_EACH (uint64_t, offset, offsets) {
        Dwarf_Die die;
        if (dwarf_offdie(info->dwarf, *offset, &die) && defines(&die, search->kind, search->name))
            g_array_append_val(search->found, die);
    }
    return true;
}

static void search_unit(const struct search *search, struct unit *unit)
{
    if (!scan_unit(search, unit))
        walk_scope(search, &unit->die, 0);
}

static GArray *search_all_units(struct debug_info *info, enum definition_kind kind,
                                const char *name)
{
    GPtrArray *units = units_all(info);
    g_autoptr(Scanner) scanner = scanner_new(&info->raw, SCAN_OUTER_FUNCTIONS);
    struct search search = {
        .info = info, .kind = kind, .name = name, .scanner = scanner, .found = ARRAY_OF(Dwarf_Die)};

    if (!name_words_find(info, name, &search.words))
        search.words.count = 0;
    FOR_EACH_POINTER (struct unit, unit, units)
        search_unit(&search, unit);
    return search.found;
}

/* Returns the cache of search results, keyed by a description of the search. */
static GHashTable *earlier_results(struct debug_info *info)
{
    if (!info->definitions)
        info->definitions = arena_adopt(
            info->arena,
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
            (GDestroyNotify)g_hash_table_unref);
    return info->definitions;
}

GArray *definitions_named(struct debug_info *info, enum definition_kind kind, const char *name)
{
    g_autofree char *key = g_strdup_printf("%d %s", kind, name);
    GArray *found = g_hash_table_lookup(earlier_results(info), key);

    if (!found) {
        found = search_all_units(info, kind, name);
        g_hash_table_insert(earlier_results(info), g_steal_pointer(&key), found);
    }
    return found;
}

/*
 * Chooses the DIE of the external variable with this name, preferring one with a location. Its
 * `addr` is NULL if there is none.
 */
static Dwarf_Die choose_external(struct debug_info *info, const GArray *dies, const char *name)
{
    Dwarf_Die best = {0};
    FOR_EACH (Dwarf_Die, die, dies) {
        if ((!best.addr || dwarf_hasattr(die, DW_AT_location)) &&
            dwarf_hasattr_integrate(die, DW_AT_external) &&
            strcmp(die_qualified_name(info, die), name) == 0)
            best = *die;
    }
    return best;
}

/*
 * Stops at the first unit that contains one of the words, and describes the variable with this
 * attribute.
 */
static Dwarf_Die first_external(struct debug_info *info, const char *name, struct word_set words,
                                unsigned attribute)
{
    GPtrArray *units = units_all(info);
    g_autoptr(Scanner) scanner = scanner_new(&info->raw, SCAN_OUTER_FUNCTIONS);
    g_autoptr(GArray) found = ARRAY_OF(Dwarf_Die);
    struct search search = {.info = info,
                            .kind = DEFINITION_OF_VARIABLE,
                            .name = name,
                            .words = words,
                            .scanner = scanner,
                            .found = found};

    FOR_EACH_POINTER (struct unit, unit, units) {
        search_unit(&search, unit);
        Dwarf_Die best = choose_external(info, found, name);
        if (best.addr && dwarf_hasattr(&best, attribute))
            return best;
        g_array_set_size(found, 0);
    }
    return (Dwarf_Die){0};
}

/*
 * Thousands of units may declare a variable, but few contain the bytes of its address, and the
 * defining unit is one of those. That does not hold if addresses are in a separate table
 * (.debug_addr).
 */
static Dwarf_Die search_external(struct debug_info *info, const struct symbol *symbol)
{
    struct word_set address = {
        .words = {(uint32_t)symbol->address}, .count = 1, .size = sizeof(uint32_t)};

    if (binary_kind(info->binary) == BINARY_MODULE || info->alternate_dwarf ||
        !units_are_self_contained(&info->raw))
        return choose_external(info, definitions_named(info, DEFINITION_OF_VARIABLE, symbol->name),
                               symbol->name);
    Dwarf_Die definition = first_external(info, symbol->name, address, DW_AT_location);
    /* A variable that the linker defines, such as jiffies, has only declarations. */
    return definition.addr
               ? definition
               : first_external(info, symbol->name, (struct word_set){0}, DW_AT_external);
}

bool external_variable_find(struct debug_info *info, const struct symbol *symbol, Dwarf_Die *found)
{
    g_autofree char *key = g_strconcat("external ", symbol->name, NULL);
    GArray *result = g_hash_table_lookup(earlier_results(info), key);

    if (!result) {
        Dwarf_Die die = search_external(info, symbol);
        result = g_array_append_val(ARRAY_OF(Dwarf_Die), die);
        g_hash_table_insert(earlier_results(info), g_steal_pointer(&key), result);
    }
    *found = g_array_index(result, Dwarf_Die, 0);
    return found->addr;
}

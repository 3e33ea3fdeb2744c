/* Looks up enumerators by name in functions, classes and namespaces. */
#include "enumerators.h"

static bool find_member(Dwarf_Die enumeration, const char *name, struct found_enumerator *found)
{
    die_reference(&enumeration, DW_AT_signature, &enumeration);
    FOR_EACH_CHILD (child, &enumeration) {
        if (dwarf_tag(&child) == DW_TAG_enumerator && g_strcmp0(dwarf_diename(&child), name) == 0) {
            *found = (struct found_enumerator){.enumeration = enumeration,
                                               .value = die_number(&child, DW_AT_const_value, 0)};
            return true;
        }
    }
    return false;
}

/* The members of an enum class are not visible in the enclosing scope. */
static bool is_scoped(Dwarf_Die enumeration)
{
    return dwarf_hasattr(&enumeration, DW_AT_enum_class);
}

static bool find_among_children(Dwarf_Die scope, const char *name, struct found_enumerator *found)
{
    FOR_EACH_CHILD (child, &scope) {
        if (dwarf_tag(&child) == DW_TAG_enumeration_type && find_member(child, name, found) &&
            !is_scoped(found->enumeration))
            return true;
    }
    return false;
}

static void collect_enumerations(Dwarf_Die *parent, GArray *enumerations, unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        if (dwarf_tag(&child) == DW_TAG_enumeration_type)
            g_array_append_val(enumerations, child);
        else if (die_is_container(&child) && depth < MOST_TYPE_DEPTH)
            collect_enumerations(&child, enumerations, depth + 1);
    }
}

static bool is_type_unit(uint8_t unit_type)
{
    return unit_type == DW_UT_type || unit_type == DW_UT_split_type;
}

/* Returns the enumerations of one unit or, if `unit` is NULL, of all type units in `dwarf`. */
static GArray *enumerations_in(struct debug_info *info, Dwarf *dwarf, struct unit *unit)
{
    if (!info->enumerations)
        info->enumerations = arena_adopt(
            info->arena, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
            (GDestroyNotify)g_hash_table_unref);
    void *key = unit ? (void *)unit : (void *)dwarf;
    GArray *enumerations = g_hash_table_lookup(info->enumerations, key);
    if (enumerations)
        return enumerations;

    enumerations = ARRAY_OF(Dwarf_Die);
    g_hash_table_insert(info->enumerations, key, enumerations);
    if (unit) {
        collect_enumerations(&unit->die, enumerations, 0);
        return enumerations;
    }
    Dwarf_Die top;
    uint8_t unit_type;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &unit_type, &top, NULL) == 0;) {
        if (is_type_unit(unit_type))
            collect_enumerations(&top, enumerations, 0);
    }
    return enumerations;
}

const char *scope_name(struct debug_info *info, Dwarf_Die scope)
{
    if (!scope.addr)
        return "";
    die_reference(&scope, DW_AT_signature, &scope);
    if (dwarf_diename(&scope))
        return die_qualified_name(info, &scope);
    /* The names in an anonymous namespace or union are visible in the enclosing scope. */
    Dwarf_Die outer = die_enclosing(info, &scope);
    return outer.addr ? die_qualified_name(info, &outer) ?: "" : "";
}

static char *name_in_scope(const char *scope, const char *name)
{
    return g_strconcat(scope, *scope && *name ? "::" : "", name, NULL);
}

/* `scope` may be an enumeration itself. */
static bool find_declared_in(struct debug_info *info, GArray *enumerations, const char *scope,
                             const char *name, struct found_enumerator *found)
{
    FOR_EACH (Dwarf_Die, enumeration, enumerations) {
        if (!find_member(*enumeration, name, found))
            continue;
        const char *outer = scope_name(info, die_enclosing(info, enumeration));
        const char *own = dwarf_diename(&found->enumeration);
        g_autofree char *inner = own ? name_in_scope(outer, own) : NULL;
        if (g_strcmp0(inner, scope) == 0 ||
            (!is_scoped(found->enumeration) && strcmp(outer, scope) == 0))
            return true;
    }
    return false;
}

/* clang puts each enumeration in its own type unit, which nothing may refer to. */
bool find_enumerator_in_scope(struct debug_info *info, Dwarf_CU *cu, const char *scope,
                              const char *name, struct found_enumerator *found)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(cu);
    if (find_declared_in(info, enumerations_in(info, dwarf, unit_of(info, cu)), scope, name, found))
        return true;
    /* A type unit at the top level may come from any source file. */
    return *scope && find_declared_in(info, enumerations_in(info, dwarf, NULL), scope, name, found);
}

bool find_qualified_enumerator(struct debug_info *info, Dwarf_Die function, const char *name,
                               struct found_enumerator *found)
{
    const char *last = g_strrstr(name, "::");
    bool is_absolute = g_str_has_prefix(name, "::");
    const char *start = is_absolute ? MIN(name + strlen("::"), last) : name;
    g_autofree char *qualifier = g_strndup(start, last - start);
    Dwarf_CU *cu = die_origin(function).cu;
    Dwarf_Die scope = function;

    for (int depth = 0; scope.addr && depth < MOST_TYPE_DEPTH; depth++) {
        scope = is_absolute ? (Dwarf_Die){0} : die_enclosing(info, &scope);
        g_autofree char *whole = name_in_scope(scope_name(info, scope), qualifier);
        if (find_enumerator_in_scope(info, cu, whole, last + strlen("::"), found))
            return true;
    }
    return false;
}

bool find_class_enumerator(struct debug_info *info, Dwarf_Die type, const char *name,
                           struct found_enumerator *found)
{
    uint8_t unit_type = 0;
    if (find_among_children(type, name, found))
        return true;
    dwarf_cu_info(type.cu, NULL, &unit_type, NULL, NULL, NULL, NULL, NULL);
    return is_type_unit(unit_type) && dwarf_diename(&type) &&
           find_enumerator_in_scope(info, type.cu, scope_name(info, type), name, found);
}

static bool find_in_blocks(Dwarf_Die scope, uint64_t address, const char *name,
                           struct found_enumerator *found, unsigned depth)
{
    FOR_EACH_CHILD (child, &scope) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MOST_DIE_DEPTH &&
            dwarf_haspc(&child, address) > 0 &&
            find_in_blocks(child, address, name, found, depth + 1))
            return true;
    }
    Dwarf_Die abstract;
    return find_among_children(scope, name, found) ||
           (die_reference(&scope, DW_AT_abstract_origin, &abstract) &&
            find_among_children(abstract, name, found));
}

bool find_local_enumerator(Dwarf_Die function, uint64_t address, const char *name,
                           struct found_enumerator *found)
{
    return find_in_blocks(function, address, name, found, 0);
}

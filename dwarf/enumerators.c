/*
 * Names that hide a global without being variables of the function or members of its class: the
 * enumerators of a block, class or namespace, and the static members of an outer class.
 */
#include "types.h"

static bool value_of_enumerator(struct image *image, Dwarf_Die enumeration, const char *name,
                                struct value *value)
{
    uint64_t number;
    die_reference(&enumeration, DW_AT_signature, &enumeration);
    if (dwarf_hasattr(&enumeration, DW_AT_enum_class) ||
        !enumerator_value(enumeration, name, &number))
        return false;
    struct piece constant = {.kind = PIECE_VALUE, .expr = expr_constant(image, number)};
    *value = (struct value){.type = enumeration, .location = location_of_piece(image, constant)};
    return true;
}

static bool find_among_children(struct image *image, Dwarf_Die scope, const char *name,
                                struct value *value)
{
    FOR_EACH_CHILD (child, &scope) {
        if (dwarf_tag(&child) == DW_TAG_enumeration_type &&
            value_of_enumerator(image, child, name, value))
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

/* Those of one unit, or with `unit` NULL of all the type units in `dwarf`. */
static GArray *enumerations_in(struct image *image, Dwarf *dwarf, struct unit *unit)
{
    if (!image->enumerations)
        image->enumerations = image_adopt(
            image, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
            (GDestroyNotify)g_hash_table_unref);
    void *key = unit ? (void *)unit : (void *)dwarf;
    GArray *enumerations = g_hash_table_lookup(image->enumerations, key);
    if (enumerations)
        return enumerations;

    enumerations = ARRAY_OF(Dwarf_Die);
    g_hash_table_insert(image->enumerations, key, enumerations);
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

/* "" for a unit's top level. */
static const char *scope_name(struct image *image, Dwarf_Die scope)
{
    if (!scope.addr)
        return "";
    die_reference(&scope, DW_AT_signature, &scope);
    if (dwarf_diename(&scope))
        return die_qualified_name(image, &scope);
    /* What an anonymous namespace or union declares is seen in the scope around it. */
    Dwarf_Die outer = die_enclosing(image, &scope);
    return outer.addr ? die_qualified_name(image, &outer) ?: "" : "";
}

static bool find_declared_in(struct image *image, GArray *enumerations, const char *scope,
                             const char *name, struct value *value)
{
    FOR_EACH (Dwarf_Die, enumeration, enumerations) {
        struct value found;
        if (value_of_enumerator(image, *enumeration, name, &found) &&
            strcmp(scope_name(image, die_enclosing(image, enumeration)), scope) == 0) {
            *value = found;
            return true;
        }
    }
    return false;
}

/* clang gives each enumeration a type unit of its own, and nothing need refer to that. */
static bool find_in_scope(struct image *image, const struct place *place, const char *scope,
                          const char *name, struct value *value)
{
    Dwarf_CU *cu = die_origin(place->instance.die).cu;
    Dwarf *dwarf = dwarf_cu_getdwarf(cu);
    if (find_declared_in(image, enumerations_in(image, dwarf, unit_of(image, cu)), scope, name,
                         value))
        return true;
    /* A type unit at the top level may come from any source file. */
    return *scope &&
           find_declared_in(image, enumerations_in(image, dwarf, NULL), scope, name, value);
}

bool class_enumerator(struct image *image, const struct place *place, Dwarf_Die type,
                      const char *name, struct value *value)
{
    uint8_t unit_type = 0;
    if (find_among_children(image, type, name, value))
        return true;
    dwarf_cu_info(type.cu, NULL, &unit_type, NULL, NULL, NULL, NULL, NULL);
    return is_type_unit(unit_type) && dwarf_diename(&type) &&
           find_in_scope(image, place, scope_name(image, type), name, value);
}

static bool find_in_blocks(struct image *image, const struct place *place, Dwarf_Die scope,
                           const char *name, struct value *value, unsigned depth)
{
    FOR_EACH_CHILD (child, &scope) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MOST_DIE_DEPTH &&
            dwarf_haspc(&child, place->address) > 0 &&
            find_in_blocks(image, place, child, name, value, depth + 1))
            return true;
    }
    Dwarf_Die abstract;
    return find_among_children(image, scope, name, value) ||
           (die_reference(&scope, DW_AT_abstract_origin, &abstract) &&
            find_among_children(image, abstract, name, value));
}

bool value_of_local_enumerator(struct image *image, const struct place *place, const char *name,
                               const struct variable *rival, struct value *value)
{
    if (!find_in_blocks(image, place, place->instance.die, name, value, 0))
        return false;
    uint64_t line = die_number(&value->type, DW_AT_decl_line, 0);
    if (place->line && line > place->line)
        return false;
    if (!rival || rival->kind == VARIABLE_GLOBAL)
        return true;
    /* Both are in scope, so the later one is the inner one. */
    Dwarf_Die variable = rival->die;
    return place->line && line > die_number(&variable, DW_AT_decl_line, 0);
}

bool value_of_outer_name(struct image *image, const struct place *place, const char *name,
                         const struct variable *rival, struct value *value)
{
    Dwarf_Die scope = place->instance.die, global = rival ? rival->die : (Dwarf_Die){0};
    const char *rival_scope = rival ? scope_name(image, die_enclosing(image, &global)) : NULL;
    bool is_from_own_unit = rival && die_origin(global).cu == die_origin(scope).cu;

    for (int depth = 0; scope.addr && depth < MOST_TYPE_DEPTH; depth++) {
        scope = die_enclosing(image, &scope);
        const char *outer = scope_name(image, scope);
        bool has_rival = g_strcmp0(outer, rival_scope) == 0;
        if (has_rival && is_from_own_unit)
            return false;
        if (is_struct(type_tag(scope))) {
            *value = value_of_type(image, scope);
            if (value_member(image, place, value, name, NULL, NULL))
                return true;
        } else if (find_in_scope(image, place, outer, name, value)) {
            return true;
        }
        if (has_rival)
            return false;
    }
    return false;
}

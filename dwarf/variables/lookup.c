/* What a name means at a place: a variable, a member of `this`, or something in an outer scope. */
#include "../instances_private.h"
#include "../scopes.h"
#include "../types/types.h"
#include "operations.h"

/* In this function and is_outer_name(), `rival` is the variable of the same name, or NULL. */
static bool is_local_enumerator(const struct place *place, const char *name,
                                const struct declaration *rival, struct value *value)
{
    struct found_enumerator found;
    if (!find_local_enumerator(*instance_die(place->instance), place->address, name, &found))
        return false;
    uint64_t line = die_number(&found.enumeration, DW_AT_decl_line, 0);
    if (place->line && line > place->line)
        return false;
    *value = value_of_enumerator(info_of(place->instance), found);
    if (!rival || rival->kind == VARIABLE_GLOBAL)
        return true;
    /* Both are in scope, so the later one is the inner one. */
    Dwarf_Die variable = rival->die;
    return place->line && line > die_number(&variable, DW_AT_decl_line, 0);
}

static bool is_qualified_enumerator(const struct place *place, const char *name,
                                    struct value *value)
{
    struct debug_info *info = info_of(place->instance);
    struct found_enumerator found;

    if (!strstr(name, "::") ||
        !find_qualified_enumerator(info, *instance_die(place->instance), name, &found))
        return false;
    *value = value_of_enumerator(info, found);
    return true;
}

static struct value value_of_class(struct debug_info *info, Dwarf_Die type)
{
    if (type.addr)
        die_reference(&type, DW_AT_signature, &type);
    return value_of_type(info->trees, type_from_die(info, type, type.cu));
}

static bool is_class(Dwarf_Die scope)
{
    int tag = scope.addr ? dwarf_tag(&scope) : 0;
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Finds an enumerator or static member of a class or namespace that encloses the function. */
static bool is_outer_name(const struct place *place, const char *name,
                          const struct declaration *rival, struct value *value)
{
    struct debug_info *info = info_of(place->instance);
    Dwarf_Die scope = *instance_die(place->instance), global = rival ? rival->die : (Dwarf_Die){0};
    Dwarf_CU *cu = die_origin(scope).cu;
    const char *rival_scope = rival ? scope_name(info, die_enclosing(info, &global)) : NULL;
    bool is_from_own_unit = rival && die_origin(global).cu == cu;
    struct found_enumerator found;

    for (int depth = 0; scope.addr && depth < MOST_TYPE_DEPTH; depth++) {
        scope = die_enclosing(info, &scope);
        const char *outer = scope_name(info, scope);
        bool has_rival = g_strcmp0(outer, rival_scope) == 0;
        if (has_rival && is_from_own_unit)
            return false;
        if (is_class(scope)) {
            *value = value_of_class(info, scope);
            if (value_member(info->trees, value, name, NULL, NULL))
                return true;
        } else if (find_enumerator_in_scope(info, cu, outer, name, &found)) {
            *value = value_of_enumerator(info, found);
            return true;
        }
        if (has_rival)
            return false;
    }
    return false;
}

/*
 * In a lambda, clang's `this` is the closure, whose member `this` points to the enclosing object.
 */
static bool is_member_of_this(const struct place *place, const char *name, struct value *value,
                              GError **error)
{
    struct debug_info *info = info_of(place->instance);
    struct arena *trees = info->trees;
    struct variable self;

    if (instance_language(place->instance) == LANGUAGE_C || *name == ':')
        return false;
    if (!variable_find(place, "this", &self)) {
        *value = value_of_class(info, die_enclosing(info, instance_die(place->instance)));
        return value_member(trees, value, name, NULL, error);
    }
    *value = value_of_variable(place, &self);
    if (!value_index(trees, value, 0, NULL))
        return false;
    struct value object = *value;
    if (value_member(trees, &object, "this", NULL, NULL) && value_index(trees, &object, 0, NULL)) {
        if (value_member(trees, value, name, NULL, NULL))
            return true;
        *value = object;
    }
    return value_member(trees, value, name, NULL, error);
}

bool debug_look_up(const struct place *place, const char *name, struct named_value *found,
                   GError **error)
{
    struct declaration declaration;
    const struct declaration *rival =
        declaration_find(place, name, &declaration) ? &declaration : NULL;
    bool may_be_hidden = !rival || (rival->kind == VARIABLE_GLOBAL && !rival->is_imported);
    g_autoptr(GError) cause = NULL;

    *found = (struct named_value){.kind = VARIABLE_GLOBAL};
    if (is_local_enumerator(place, name, rival, &found->value))
        return true;
    if (may_be_hidden && is_member_of_this(place, name, &found->value, &cause)) {
        found->kind = VARIABLE_PARAMETER;
        return true;
    }
    if (error_is(cause, ERROR_AMBIGUOUS))
        return FAIL(error, ERROR_FAILED, "%s", cause->message);
    if (may_be_hidden && !strchr(name, ':') && is_outer_name(place, name, rival, &found->value))
        return true;
    if (!rival && is_qualified_enumerator(place, name, &found->value))
        return true;
    if (!rival)
        return FAIL(error, ERROR_NO_VARIABLE, "%s", "");
    if (rival->is_ambiguous)
        return FAIL(error, ERROR_FAILED,
                    "'%s' is ambiguous here: write it with its namespace or class.", name);
    struct variable variable = variable_of(rival);
    *found = (struct named_value){.value = value_of_variable(place, &variable),
                                  .kind = rival->kind,
                                  .is_only_declared =
                                      dwarf_hasattr(&declaration.die, DW_AT_declaration)};
    return true;
}

const struct type *debug_info_type_of_global(struct debug_info *info, const char *name)
{
    Dwarf_Die *defined = NULL, *declared = NULL;

    FOR_EACH (Dwarf_Die, die, definitions_named(info, DEFINITION_OF_VARIABLE, name)) {
        bool is_external = dwarf_hasattr_integrate(die, DW_AT_external);
        bool has_storage = dwarf_hasattr(die, DW_AT_location);

        /* An external variable may have a weak definition too. */
        if (has_storage && defined &&
            !(is_external && dwarf_hasattr_integrate(defined, DW_AT_external)))
            return NULL;
        if (has_storage)
            defined = die;
        else if (is_external)
            declared = die;
    }
    return defined || declared ? type_of(info, defined ?: declared) : NULL;
}

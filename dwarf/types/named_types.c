/* The types that a name stands for, anywhere in a binary. */
#include "../variables/operations.h"
#include "types.h"

static bool has_keyword(const struct type *type, const char *keyword)
{
    bool is_class_or_struct =
        g_strcmp0(type->keyword, "class") == 0 || g_strcmp0(type->keyword, "struct") == 0;
    if (is_class_or_struct && (strcmp(keyword, "class") == 0 || strcmp(keyword, "struct") == 0))
        return true;
    return g_strcmp0(type->keyword, keyword) == 0;
}

static bool ends_with_scopes(const char *full_name, const char *wanted)
{
    g_autofree char *full = g_strconcat("::", full_name, NULL);
    g_autofree char *tail = g_strconcat(g_str_has_prefix(wanted, "::") ? "" : "::", wanted, NULL);
    return g_str_has_prefix(wanted, "::") ? strcmp(full, tail) == 0 : g_str_has_suffix(full, tail);
}

/* The last part of "a::b<c::d>" is "b<c::d>". */
static const char *unqualified(const char *name)
{
    const char *last = g_strrstr_len(name, (gssize)strcspn(name, "<"), "::");
    return last ? last + strlen("::") : name;
}

/* Each unit that uses a type describes it again. */
static void add_definitions(struct debug_info *info, enum definition_kind kind,
                            const struct type_query *query, GPtrArray *types)
{
    GArray *definitions = definitions_named(info, kind, unqualified(query->name));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (Dwarf_Die, die, definitions) {
        const char *full_name = die_qualified_name(info, die);
        const struct type *type = type_from_die(info, *die, die->cu);
        if (!ends_with_scopes(full_name, query->name) ||
            (query->keyword && !has_keyword(type, query->keyword)))
            continue;
        if (g_hash_table_add(seen, g_strdup_printf("%s %" PRIu64 " %d", full_name,
                                                   die_number(die, DW_AT_decl_line, 0),
                                                   dwarf_bytesize(die))))
            g_ptr_array_add(types, (void *)type);
    }
}

GPtrArray *debug_types_named(struct debug_info *info, const struct type_query *query)
{
    GPtrArray *types = g_ptr_array_new();
    /* In C, a name without a keyword means a typedef in preference to a struct. */
    if (!query->keyword)
        add_definitions(info, DEFINITION_OF_TYPEDEF, query, types);
    if (!types->len)
        add_definitions(info, DEFINITION_OF_TYPE, query, types);
    return types;
}

#include "dynamic_types.h"

#include "../files/compile_units.h"
#include "../variables/operations.h"
#include "types.h"

/* Each class costs a search of the debug information. */
enum { MOST_CLASSES = 2000 };

/* Returns 0 unless the variable is at a fixed address. */
static uint64_t static_address_of(Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;

    return dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &operations,
                             &count) == 0 &&
                   count == 1 && operations->atom == DW_OP_addr
               ? operations->number
               : 0;
}

static bool is_of_rust_library(const char *name)
{
    return g_str_has_prefix(name, "core::") || g_str_has_prefix(name, "alloc::") ||
           g_str_has_prefix(name, "std::");
}

/* rustc describes each vtable as a variable with the name "<TYPE as TRAIT>::{vtable}". */
static void add_vtable(struct debug_info *info, Dwarf_Die *variable, const char *trait,
                       GArray *found)
{
    const char *name = dwarf_diename(variable);
    const char *tail = name && g_str_has_suffix(name, "::{vtable}") ? g_strrstr(name, trait) : NULL;
    Dwarf_Die table = die_type(variable), object;
    uint64_t address = tail ? static_address_of(variable) : 0;

    if (!address || !strchr("<>", tail[strlen(trait)]) ||
        !die_reference(&table, DW_AT_containing_type, &object))
        return;
    struct dynamic_type type = {
        .name = arena_adopt(info->arena, g_strndup(name + 1, tail - name - 1), g_free),
        .type = type_from_die(info, object, variable->cu),
        .tag = {.start = address, .end = address + 1}};

    type.rank = is_of_rust_library(type.name);
    g_array_append_val(found, type);
}

/* The optimizer merges equal vtables, and such a one no longer says which type an object has. */
static void drop_shared_vtables(GArray *found)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);

    FOR_EACH (const struct dynamic_type, type, found) {
        const char *earlier = g_hash_table_lookup(owners, KEY(type->tag.start));
        g_hash_table_insert(
            owners, KEY(type->tag.start),
            (void *)(!earlier || strcmp(earlier, type->name) == 0 ? type->name : ""));
    }
    for (unsigned i = found->len; i-- > 0;) {
        if (!*(const char *)g_hash_table_lookup(
                owners, KEY(g_array_index(found, struct dynamic_type, i).tag.start)))
            g_array_remove_index(found, i);
    }
}

/* The pointer's name is such as "&dyn app::Shape" or "Box<(dyn Error + Send), Global>". */
static GArray *rust_implementers(struct debug_info *info, const struct type *pointer)
{
    GArray *found = ARRAY_OF(struct dynamic_type);
    const char *start = strstr(type_plain_name(type_definition(pointer)), "dyn ");
    if (!start)
        return found;
    start += strlen("dyn ");
    g_autofree char *trait = g_strdup_printf(" as %.*s", (int)strcspn(start, "<>(), "), start);

    FOR_EACH_POINTER (struct unit, unit, units_all(info)) {
        FOR_EACH_CHILD (child, &unit->die) {
            if (dwarf_tag(&child) == DW_TAG_variable)
                add_vtable(info, &child, trait, found);
        }
    }
    drop_shared_vtables(found);
    return found;
}

static bool derives_from(const struct type *type, const char *base, unsigned depth)
{
    const struct type *definition = type_kind(type) == TYPE_STRUCT ? type_definition(type) : NULL;

    if (!definition || depth > MOST_TYPE_DEPTH)
        return type_goes_by(type, base);
    if (type_goes_by(definition, base))
        return true;
    FOR_EACH (const struct member, member, type_members(definition)->members) {
        struct value object = value_of_type(debug_type_of(definition)->info->trees, definition);

        if (member->kind == MEMBER_BASE &&
            derives_from(value_of_member(object, member).type, base, depth + 1))
            return true;
    }
    return false;
}

/* All the vtable pointers of an object point into its class's one symbol, whichever base they are
 * in. */
static GArray *derived_classes(struct debug_info *info, const struct type *base)
{
    static const char lead[] = "vtable for ";
    GArray *found = ARRAY_OF(struct dynamic_type);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    size_t count;
    const struct symbol *symbols = symbols_all(info->binary, &count);

    for (size_t i = 0; i < count && g_hash_table_size(seen) < MOST_CLASSES; i++) {
        const struct symbol *table = &symbols[i];
        if (!g_str_has_prefix(table->name, "_ZTV") || !g_hash_table_add(seen, KEY(table->address)))
            continue;
        g_autofree char *title = demangle(table->name);
        const char *name = title && g_str_has_prefix(title, lead) ? title + strlen(lead) : NULL;
        g_autoptr(GPtrArray) types =
            name ? debug_types_named(info, &(struct type_query){.keyword = "class", .name = name})
                 : NULL;

        if (!types || types->len != 1 || !derives_from(types->pdata[0], type_plain_name(base), 0))
            continue;
        /* No pointer is to the table's first word, and one may be to just past its last. */
        struct dynamic_type type = {
            .name = arena_keep_string(info->arena, name),
            .type = types->pdata[0],
            .tag = {.start = table->address + 1, .end = table->address + table->size + 1},
            .rank = g_str_has_prefix(name, "std::")};
        g_array_append_val(found, type);
    }
    return found;
}

static uint64_t size_of_contents(const struct dynamic_type *type)
{
    return type_size(*type->name == '*' ? type_target(type->type) : type->type);
}

/* A probe has room for only so many reads, and the small types leave the most of it. */
static int compare_ranks(const void *a, const void *b)
{
    const struct dynamic_type *one = a, *other = b;

    return COMPARE(one->rank, other->rank)
               ?: COMPARE(size_of_contents(one), size_of_contents(other));
}

static GArray *find(struct debug_info *info, enum language language, const struct type *declared)
{
    if (language != LANGUAGE_GO)
        return (language == LANGUAGE_RUST ? rust_implementers : derived_classes)(info, declared);
    return declared
               ? go_likely_types(info, debug_dynamic_types(&info->source, language, NULL), declared)
               : go_runtime_types(info);
}

const GArray *debug_dynamic_types(struct debug_source *source, enum language language,
                                  const struct type *declared)
{
    struct debug_info *info = (struct debug_info *)source;

    if (!info->dynamic_types)
        info->dynamic_types = ADOPT(
            info->arena, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
            g_hash_table_unref);
    GArray *types = g_hash_table_lookup(info->dynamic_types, declared);
    if (types)
        return types;
    types = find(info, language, declared);
    g_array_sort(types, compare_ranks);
    g_hash_table_insert(info->dynamic_types, (void *)declared, types);
    return types;
}

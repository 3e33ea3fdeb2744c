/* The namespaces and classes around a DIE, which give it its qualified name. */
#include "../files/compile_units.h"

static const char *join_names(struct debug_info *info, const char *prefix, const char *name)
{
    if (!prefix || !name)
        return name ?: prefix;
    g_autofree char *joined = g_strconcat(prefix, "::", name, NULL);
    return arena_keep_string(info->arena, joined);
}

struct enclosure {
    Dwarf_Die die; /* a namespace or class */
    const char *qualified_name;
};

/* A DIE has no link to its parent, so one walk records the enclosing scopes of a whole unit. */
static void note_enclosures(struct debug_info *info, GHashTable *enclosures, Dwarf_Die *parent,
                            const char *prefix, unsigned depth)
{
    struct enclosure *own = arena_allocate(info->arena, sizeof(*own));
    *own = (struct enclosure){.die = *parent, .qualified_name = prefix};

    FOR_EACH_CHILD (child, parent) {
        if (prefix)
            g_hash_table_insert(enclosures, child.addr, own);
        if (!die_is_container(&child) || depth >= MOST_DIE_DEPTH)
            continue;
        Dwarf_Die named = child;
        die_reference(&child, DW_AT_signature, &named);
        const char *name = dwarf_diename(&named);
        /* A type unit defines a class at its top, and declares it again inside its namespaces. */
        const struct enclosure *declared = g_hash_table_lookup(enclosures, die_origin(child).addr);
        note_enclosures(info, enclosures, &child,
                        join_names(info, declared ? declared->qualified_name : prefix, name),
                        depth + 1);
    }
}

static const struct enclosure *enclosure_of(struct debug_info *info, Dwarf_Die *die)
{
    Dwarf_Die origin = die_origin(*die);
    struct unit *unit = unit_of(info, origin.cu);

    if (language_is_c(dwarf_srclang(&unit->die)))
        return NULL;
    if (!unit->enclosures) {
        unit->enclosures = g_hash_table_new(NULL, NULL);
        note_enclosures(info, unit->enclosures, &unit->die, NULL, 0);
    }
    return g_hash_table_lookup(unit->enclosures, origin.addr);
}

Dwarf_Die die_enclosing(struct debug_info *info, Dwarf_Die *die)
{
    const struct enclosure *enclosure = enclosure_of(info, die);
    return enclosure ? enclosure->die : (Dwarf_Die){0};
}

const char *die_qualified_name(struct debug_info *info, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    const struct enclosure *enclosure = name ? enclosure_of(info, die) : NULL;
    return enclosure ? join_names(info, enclosure->qualified_name, name) : name;
}

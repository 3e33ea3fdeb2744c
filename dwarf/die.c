/* Small conveniences over libdw's DIEs. */
#include "units.h"

enum { MOST_ORIGINS = 16 };

Dwarf_Die die_first_child(Dwarf_Die *parent)
{
    Dwarf_Die child;
    return dwarf_child(parent, &child) == 0 ? child : (Dwarf_Die){0};
}

Dwarf_Die die_next_sibling(Dwarf_Die die)
{
    Dwarf_Die next;
    return dwarf_siblingof(&die, &next) == 0 && next.addr > die.addr ? next : (Dwarf_Die){0};
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return dwarf_attr_integrate(die, attribute, &value) && dwarf_formref_die(&value, target);
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) == 0 ? number
                                                                                       : otherwise;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

Dwarf_Die die_origin(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die origin;
    for (int hops = 0; hops < MOST_ORIGINS; hops++) {
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &origin))
            break;
        die = origin;
    }
    return die;
}

bool die_is_container(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static const char *join_names(struct image *image, const char *prefix, const char *name)
{
    if (!prefix || !name)
        return name ?: prefix;
    g_autofree char *joined = g_strconcat(prefix, "::", name, NULL);
    return image_keep_string(image, joined);
}

struct enclosure {
    Dwarf_Die die; /* a namespace or class */
    const char *qualified_name;
};

/* A DIE does not know its parent, so all of a unit's are noted in one walk. */
static void note_enclosures(struct image *image, GHashTable *enclosures, Dwarf_Die *parent,
                            const char *prefix, unsigned depth)
{
    struct enclosure *own = image_allocate(image, sizeof(*own));
    *own = (struct enclosure){*parent, prefix};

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
        note_enclosures(image, enclosures, &child,
                        join_names(image, declared ? declared->qualified_name : prefix, name),
                        depth + 1);
    }
}

static const struct enclosure *enclosure_of(struct image *image, Dwarf_Die *die)
{
    Dwarf_Die origin = die_origin(*die);
    struct unit *unit = unit_of(image, origin.cu);

    if (language_is_c(dwarf_srclang(&unit->die)))
        return NULL;
    if (!unit->enclosures) {
        unit->enclosures = g_hash_table_new(NULL, NULL);
        note_enclosures(image, unit->enclosures, &unit->die, NULL, 0);
    }
    return g_hash_table_lookup(unit->enclosures, origin.addr);
}

Dwarf_Die die_enclosing(struct image *image, Dwarf_Die *die)
{
    const struct enclosure *enclosure = enclosure_of(image, die);
    return enclosure ? enclosure->die : (Dwarf_Die){0};
}

const char *die_qualified_name(struct image *image, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    const struct enclosure *enclosure = name ? enclosure_of(image, die) : NULL;
    return enclosure ? join_names(image, enclosure->qualified_name, name) : name;
}

static void find_definitions(Dwarf_Die *parent, bool of_variable, const char *name, GArray *found,
                             unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_namespace) {
            if (depth < MOST_DIE_DEPTH)
                find_definitions(&child, of_variable, name, found, depth + 1);
        } else if ((of_variable ? tag == DW_TAG_variable : die_is_container(&child)) &&
                   g_strcmp0(dwarf_diename(&child), name) == 0 &&
                   (of_variable ? dwarf_hasattr(&child, DW_AT_location) ||
                                      dwarf_hasattr(&child, DW_AT_external)
                                : dwarf_hasattr(&child, DW_AT_byte_size))) {
            g_array_append_val(found, child);
        }
    }
}

GArray *definitions_named(struct image *image, bool of_variable, const char *name)
{
    if (!image->definitions)
        image->definitions = image_adopt(
            image,
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
            (GDestroyNotify)g_hash_table_unref);
    g_autofree char *key = g_strconcat(of_variable ? "variable " : "type ", name, NULL);
    GArray *found = g_hash_table_lookup(image->definitions, key);
    if (found)
        return found;

    found = ARRAY_OF(Dwarf_Die);
    GPtrArray *units = units_all(image);
    FOR_EACH_POINTER (struct unit, unit, units)
        find_definitions(&unit->die, of_variable, name, found, 0);
    g_hash_table_insert(image->definitions, g_steal_pointer(&key), found);
    return found;
}

/* Finding a member by name, in a struct or among its bases. */
#include "types.h"

#include "translate.h"

/* The offset may be an expression: in DWARF 2, and for a virtual base, which the vtable locates. */
static void move_to_member(struct image *image, struct value *value, Dwarf_Die *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    Dwarf_Op *ops;
    size_t count;
    uint64_t offset = 0;

    if (dwarf_attr(member, DW_AT_data_member_location, &attribute) &&
        dwarf_formblock(&attribute, &block) != 0) {
        offset = die_number(member, DW_AT_data_member_location, 0);
    } else if (dwarf_hasattr(member, DW_AT_data_member_location)) {
        const char *why = "has a location that libdw cannot decode";
        bool is_decoded = dwarf_getlocation(&attribute, &ops, &count) == 0;
        if (is_decoded && count == 1 && ops->atom == DW_OP_plus_uconst) {
            offset = ops->number;
        } else {
            struct translation context = {image, &attribute};
            context.pushed = is_decoded ? value_address(image, value, &why) : NULL;
            value->location =
                context.pushed ? translate(&context, ops, count) : location_missing(image, why);
            value->bit = 0;
        }
    }
    value->type = type_of(member);
    value->bit_size = die_number(member, DW_AT_bit_size, 0);
    offset = offset * 8 + die_number(member, DW_AT_data_bit_offset, 0);
    if (dwarf_hasattr(member, DW_AT_bit_offset)) {
        /* The old encoding counts from the top of a storage unit, and is negative when packed. */
        uint64_t unit = die_number(member, DW_AT_byte_size, type_size(image, value->type, 0));
        offset += unit * 8 - die_number(member, DW_AT_bit_offset, 0) - value->bit_size;
    }
    value->bit = (int64_t)(value->bit + offset);
}

struct member_search {
    struct image *image;
    const struct place *place;
    const char *name;
    const char *base; /* the class in "Base::name", until it is reached */
    GPtrArray *seen;
    unsigned steps;
    void *found; /* the member's DIE */
    bool is_ambiguous;
};

static bool is_class_named(struct image *image, Dwarf_Die type, const char *wanted)
{
    g_autofree char *full = g_strconcat("::", die_qualified_name(image, &type), NULL);
    g_autofree char *tail = g_strconcat("::", wanted, NULL);
    full[strcspn(full, "<")] = '\0';
    return g_str_has_suffix(full, tail);
}

/* Own members hide those of bases, and those of anonymous members count as own. */
static bool find_member(struct member_search *search, struct value *value, unsigned depth)
{
    Dwarf_Die type = type_complete(search->image, value->type);
    if (!is_struct(type_tag(type)) || depth > MOST_TYPE_DEPTH || ++search->steps > 100000)
        return false;

    if (search->base && is_class_named(search->image, type, search->base)) {
        const char *base = g_steal_pointer(&search->base);
        bool is_found = find_member(search, value, depth);
        search->base = base;
        return is_found;
    }
    if (!search->base && class_enumerator(search->image, search->place, type, search->name, value))
        return true;

    struct value result = {0};
    for (int in_bases = search->base != NULL; in_bases <= 1; in_bases++) {
        FOR_EACH_CHILD (child, &type) {
            int tag = dwarf_tag(&child);
            const char *name = in_bases ? NULL : dwarf_diename(&child);
            if (in_bases ? tag != DW_TAG_inheritance
                         : tag != DW_TAG_member && tag != DW_TAG_variable)
                continue;
            if (name && strcmp(name, search->name) != 0) {
                if (search->seen)
                    g_ptr_array_add(search->seen, (void *)name);
                continue;
            }
            struct value inner = *value;
            if (name && dwarf_hasattr(&child, DW_AT_declaration))
                inner = value_of_variable(search->image, search->place,
                                          &(struct variable){name, child, VARIABLE_GLOBAL});
            else
                move_to_member(search->image, &inner, &child);
            if (!name && !find_member(search, &inner, depth + 1))
                continue;
            search->is_ambiguous |= name && search->found && search->found != child.addr;
            search->found = name ? child.addr : search->found;
            result = result.type.addr ? result : inner;
            /* Another base may have one of the same name. */
            if (!in_bases)
                break;
        }
        if (result.type.addr) {
            *value = result;
            return true;
        }
    }
    return false;
}

bool value_member(struct image *image, const struct place *place, struct value *value,
                  const char *name, GPtrArray *members, GError **error)
{
    g_autofree char *owner = NULL;
    const char *colons = g_strrstr(name, "::");
    g_autofree char *base = colons ? g_strndup(name, colons - name) : NULL;
    struct member_search search = {image, place, colons ? colons + 2 : name, base, members};
    if (find_member(&search, value, 0)) {
        if (search.is_ambiguous)
            return FAIL(error, ERROR_AMBIGUOUS,
                        "'%s' is ambiguous: several base classes have a member of that name. Write "
                        "it as Base::%s.",
                        name, name);
        value_see_through_reference(image, place, value);
        return true;
    }
    Dwarf_Die type = type_complete(image, value->type);
    owner = type_name(value->type);
    if (!is_struct(type_tag(type)))
        return FAIL(error, ERROR_FAILED, "%s is not a structure, so it has no member %s.", owner,
                    name);
    if (dwarf_hasattr(&type, DW_AT_declaration))
        return FAIL(
            error, ERROR_FAILED,
            "%s is only declared here, and the debug information has no one definition of it.",
            owner);
    return FAIL(error, ERROR_FAILED, "%s has no member %s.", owner, name);
}

struct value value_of_type(struct image *image, Dwarf_Die type)
{
    if (type.addr)
        die_reference(&type, DW_AT_signature, &type);
    return (struct value){
        .type = type,
        .location = location_missing(image, "belongs to an object, and there is none here")};
}

struct value value_of_class(struct image *image, const struct instance *method)
{
    Dwarf_Die die = method->die;
    return value_of_type(image, die_enclosing(image, &die));
}

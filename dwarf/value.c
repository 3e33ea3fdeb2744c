#include "types.h"

#include "dwarf/arch.h"
#include "translate.h"

static bool is_struct(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_signed_enumeration(Dwarf_Die *type)
{
    Dwarf_Die underlying = type_peel(type_of(type));
    uint64_t encoding =
        die_number(underlying.addr ? &underlying : type, DW_AT_encoding, DW_ATE_signed);
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

struct shape value_shape(struct image *image, const struct value *value)
{
    Dwarf_Die type = type_peel(value->type);
    int tag = type_tag(type);
    if (is_struct(tag))
        return (struct shape){.kind = SHAPE_STRUCT};
    if (tag == DW_TAG_array_type)
        return (struct shape){.kind = SHAPE_ARRAY, .count = array_count(type, value->dimension)};

    struct shape shape = {.kind = SHAPE_VOID, .size = type_size(image, type, 0)};
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type) {
        shape.kind = SHAPE_POINTER;
    } else if (tag == DW_TAG_enumeration_type) {
        shape.kind = is_signed_enumeration(&type) ? SHAPE_SIGNED : SHAPE_UNSIGNED;
        shape.enumeration = type;
    } else if (tag == DW_TAG_base_type && shape.size) {
        uint64_t encoding = die_number(&type, DW_AT_encoding, 0);
        bool is_real = encoding == DW_ATE_float;
        shape.kind = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? SHAPE_SIGNED
                     : is_real                                                   ? SHAPE_FLOAT
                     : encoding == DW_ATE_complex_float                          ? SHAPE_STRUCT
                                                                                 : SHAPE_UNSIGNED;
        shape.is_character = shape.size == 1 && encoding != DW_ATE_boolean;
    }
    return shape;
}

const struct expr *value_read(struct image *image, const struct value *value, const char **why)
{
    struct shape shape = value_shape(image, value);
    uint64_t width = value->bit_size ?: MIN(shape.size, UINT16_MAX) * 8;
    if (width > 64) {
        *why = "is wider than 64 bits";
        return NULL;
    }
    const struct expr *bits = location_read(image, value->location, value->bit, width, why);
    return bits && shape.kind == SHAPE_SIGNED ? expr_signed(image, bits, width) : bits;
}

const struct expr *value_address(struct image *image, const struct value *value, const char **why)
{
    int64_t bit = value->bit;
    const struct piece *piece = location_piece_at(value->location, &bit);
    if (piece && piece->kind == PIECE_MEMORY &&
        (piece->bits == UINT64_MAX || value->location.count == 1))
        return expr_offset(image, piece->expr, bit >> 3);
    *why = !piece || piece->kind == PIECE_MISSING
               ? (piece ? piece->why_missing : NULL) ?: "is optimized out"
               : "is not in memory";
    return NULL;
}

static struct location memory_at(struct image *image, const struct expr *address, const char *why)
{
    return address ? location_of_piece(image, (struct piece){.kind = PIECE_MEMORY, .expr = address})
                   : location_missing(image, why);
}

static void follow_pointer(struct image *image, const struct place *place, struct value *value)
{
    Dwarf_Die pointer = type_peel(value->type);
    struct value target = {.type = type_of(&pointer), .is_behind_pointer = true};
    int64_t bit = value->bit;
    const struct piece *piece = location_piece_at(value->location, &bit);

    if (piece && piece->kind == PIECE_POINTER) {
        struct variable pointee = {"", piece->pointee, VARIABLE_LOCAL};
        target.location = variable_location(image, place, &pointee);
        target.bit = (int64_t)((uint64_t)piece->pointee_offset * 8);
        target.is_behind_pointer = false;
    } else {
        const char *why;
        const struct expr *address = location_read(image, value->location, value->bit, 64, &why);
        target.location = memory_at(image, address, why);
    }
    *value = target;
}

/* A reference stands for what it refers to. */
static void see_through_reference(struct image *image, const struct place *place,
                                  struct value *value)
{
    int tag = type_tag(type_peel(value->type));
    bool is_reference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    if (is_reference)
        follow_pointer(image, place, value);
    value->is_reference = is_reference;
}

struct value value_of_variable(struct image *image, const struct place *place,
                               const struct variable *variable)
{
    Dwarf_Die die = variable->die;
    struct value value = {.type = type_of(&die),
                          .location = variable_location(image, place, variable)};
    see_through_reference(image, place, &value);
    return value;
}

struct value value_of_result(struct image *image, const struct instance *function)
{
    Dwarf_Die die = function->die;
    struct value value = {.type = type_of(&die)};
    enum shape_kind kind = value_shape(image, &value).kind;

    if (kind == SHAPE_FLOAT)
        value.location =
            location_missing(image, "is in a floating-point register, which probes cannot read");
    else if (kind == SHAPE_STRUCT || kind == SHAPE_ARRAY)
        value.location =
            location_missing(image, "is a structure, returned in ways that DWARF does not tell");
    else if (die_number(&die, DW_AT_calling_convention, 0) == DW_CC_nocall)
        value.location = location_missing(image, "may be optimized out");
    else
        value.location = location_of_piece(
            image, (struct piece){.kind = PIECE_VALUE,
                                  .expr = expr_register(image, image_arch(image)->return_value)});
    return value;
}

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
    GPtrArray *seen;
    unsigned steps;
    void *found; /* the member's DIE */
    bool is_ambiguous;
};

/* Own members hide those of bases, and those of anonymous members count as own. */
static bool find_member(struct member_search *search, struct value *value, unsigned depth)
{
    Dwarf_Die type = type_complete(search->image, value->type);
    if (!is_struct(type_tag(type)) || depth > MOST_TYPE_DEPTH || ++search->steps > 100000)
        return false;

    struct value result = {0};
    for (int in_bases = 0; in_bases <= 1; in_bases++) {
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
    struct member_search search = {image, place, name, members};
    if (find_member(&search, value, 0)) {
        if (search.is_ambiguous)
            return FAIL(error, ERROR_AMBIGUOUS,
                        "'%s' is ambiguous: several base classes have a member of that name.",
                        name);
        see_through_reference(image, place, value);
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

bool value_index(struct image *image, const struct place *place, struct value *value, int64_t index,
                 GError **error)
{
    Dwarf_Die type = type_peel(value->type);
    g_autofree char *name = type_name(value->type);

    if (type_tag(type) == DW_TAG_pointer_type) {
        follow_pointer(image, place, value);
        if (!type_peel(value->type).addr)
            return FAIL(error, ERROR_FAILED, "%s points to void, which has no value.", name);
    } else if (type_tag(type) == DW_TAG_array_type) {
        uint64_t count = array_count(type, value->dimension);
        /* An array of one element is the old way to write a flexible one. */
        if (index < 0 || (count > 1 && (uint64_t)index >= count))
            return FAIL(error, ERROR_FAILED,
                        "Index %" PRId64 " is outside %s of %" PRIu64 " elements.", index, name,
                        count);
        if (++value->dimension == array_rank(type)) {
            value->type = type_of(&type);
            value->dimension = 0;
        }
    } else {
        return FAIL(error, ERROR_FAILED, "%s is neither an array nor a pointer.", name);
    }
    uint64_t stride = index ? type_size(image, value->type, value->dimension) : 1;
    if (!stride)
        return FAIL(error, ERROR_FAILED, "The size of an element of %s is not fixed or not known.",
                    name);
    value->bit = (int64_t)(value->bit + index * stride * 8);
    return true;
}

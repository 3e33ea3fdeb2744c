/* Implements struct type_reader for DWARF. The parts of a type are read on first use. */
#include "types.h"

#include "../variables/class_passing.h"
#include "../variables/globals.h"
#include "../variables/translate.h"
#include "arrays.h"

enum { POINTER_BYTES = 8, DW_AT_go_kind = 0x2900 };

static const struct type *new_type(struct debug_type model);

static const struct type *read_target(const struct type *type)
{
    struct debug_type own = *debug_type_of(type);
    if (dwarf_tag(&own.die) == DW_TAG_subroutine_type && type->kind == TYPE_POINTER)
        return NULL;
    if (type->kind == TYPE_ARRAY && ++own.dimension < array_rank(own.die))
        return new_type(own);
    return type_from_die(own.info, die_type(&own.die), own.home);
}

static const struct type *read_definition(const struct type *declaration)
{
    struct debug_type own = *debug_type_of(declaration);
    if (!dwarf_diename(&own.die))
        return NULL;
    const char *name = die_qualified_name(own.info, &own.die);
    GArray *definitions = definitions_named(own.info, DEFINITION_OF_TYPE, dwarf_diename(&own.die));
    Dwarf_Die *chosen = NULL;

    FOR_EACH (Dwarf_Die, definition, definitions) {
        if (strcmp(die_qualified_name(own.info, definition), name) != 0)
            continue;
        /* C allows unrelated structs of one name, and a guess would read the wrong bytes. */
        if (chosen &&
            (dwarf_bytesize(chosen) != dwarf_bytesize(definition) ||
             die_number(chosen, DW_AT_decl_line, 0) != die_number(definition, DW_AT_decl_line, 0)))
            return NULL;
        chosen = definition;
    }
    return chosen ? type_from_die(own.info, *chosen, own.home) : NULL;
}

static GArray *adopt_array(struct debug_info *info, GArray *array)
{
    return arena_adopt(info->arena, array, (GDestroyNotify)g_array_unref);
}

static void read_variants(struct debug_info *info, Dwarf_Die *part, struct member_list *list)
{
    Dwarf_Die tag, member;

    list->variants = adopt_array(info, ARRAY_OF(struct variant));
    if (die_reference(part, DW_AT_discr, &tag))
        list->tag = arena_copy(info->arena, &(struct member){.entry = entry_of_die(tag)},
                               sizeof(struct member));
    FOR_EACH_CHILD (child, part) {
        if (dwarf_tag(&child) != DW_TAG_variant || dwarf_child(&child, &member) != 0)
            continue;
        struct variant variant = {
            .member = {.name = dwarf_diename(&member) ?: "?", .entry = entry_of_die(member)},
            .has_tag = dwarf_hasattr(&child, DW_AT_discr_value),
            .tag = die_number(&child, DW_AT_discr_value, 0)};
        Dwarf_Attribute attribute;
        Dwarf_Block wide;
        if (dwarf_formblock(dwarf_attr(&child, DW_AT_discr_value, &attribute), &wide) == 0) {
            variant.tag = bytes_number(bytes_at(wide.data, wide.length), 0, sizeof(uint64_t));
            variant.tag_high =
                bytes_number(bytes_at(wide.data, wide.length), sizeof(uint64_t), sizeof(uint64_t));
        }
        g_array_append_val(list->variants, variant);
    }
}

static void read_child(const struct debug_type *owner, Dwarf_Die *child, struct member_list *list)
{
    int tag = dwarf_tag(child);
    struct member member = {.kind = MEMBER_BASE, .entry = entry_of_die(*child)};

    if (tag == DW_TAG_member || tag == DW_TAG_variable) {
        member.name = dwarf_diename(child);
        member.kind =
            member.name && dwarf_hasattr(child, DW_AT_declaration) ? MEMBER_STATIC : MEMBER_FIELD;
    }
    if (tag == DW_TAG_member || tag == DW_TAG_variable || tag == DW_TAG_inheritance)
        g_array_append_val(list->members, member);
    else if (tag == DW_TAG_variant_part)
        read_variants(owner->info, child, list);
    else if (tag == DW_TAG_template_type_parameter && !list->template_types[1])
        list->template_types[list->template_types[0] != NULL] =
            type_from_die(owner->info, die_type(child), owner->home);
    else if (tag == DW_TAG_template_value_parameter && list->template_number == UINT64_MAX)
        list->template_number = die_number(child, DW_AT_const_value, UINT64_MAX);
}

static const struct member_list *read_members(const struct type *definition)
{
    struct debug_type own = *debug_type_of(definition);
    struct member_list list = {.members = adopt_array(own.info, ARRAY_OF(struct member)),
                               .template_number = UINT64_MAX,
                               .go_kind = die_number(&own.die, DW_AT_go_kind, 0),
                               .passing = class_passing(own.die),
                               .is_overaligned = dwarf_hasattr(&own.die, DW_AT_alignment)};

    FOR_EACH_CHILD (child, &own.die)
        read_child(&own, &child, &list);
    return arena_copy(own.info->arena, &list, sizeof(list));
}

static const GArray *read_enumerators(const struct type *enumeration)
{
    struct debug_type own = *debug_type_of(enumeration);
    GArray *enumerators = adopt_array(own.info, ARRAY_OF(struct enumerator));

    FOR_EACH_CHILD (child, &own.die) {
        struct enumerator enumerator = {
            .name = arena_keep_string(own.info->arena, dwarf_diename(&child)),
            .value = die_number(&child, DW_AT_const_value, 0)};
        if (dwarf_tag(&child) == DW_TAG_enumerator && enumerator.name &&
            dwarf_hasattr(&child, DW_AT_const_value))
            g_array_append_val(enumerators, enumerator);
    }
    return enumerators;
}

static const char *read_qualified_name(const struct type *definition)
{
    struct debug_type own = *debug_type_of(definition);
    return die_qualified_name(own.info, &own.die);
}

/* The offset is an expression in DWARF 2, and for a virtual base, whose offset is in the vtable. */
static void move_to_field(const struct debug_type *owner, struct value *value, Dwarf_Die *member)
{
    struct debug_info *info = owner->info;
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
            struct translation context = {.info = info, .attribute = &attribute};
            context.pushed = is_decoded ? value_address(info->trees, value, &why) : NULL;
            value->location = context.pushed ? translate(&context, ops, count)
                                             : location_missing(info->trees, why);
            value->bit = 0;
        }
    }
    value->type = type_from_die(info, die_type(member), owner->home);
    value->bit_size = die_number(member, DW_AT_bit_size, 0);
    offset = offset * 8 + die_number(member, DW_AT_data_bit_offset, 0);
    if (dwarf_hasattr(member, DW_AT_bit_offset)) {
        /* The old encoding counts from the top of a storage unit, and is negative when packed. */
        uint64_t unit = die_number(member, DW_AT_byte_size, type_size(value->type));
        offset += unit * 8 - die_number(member, DW_AT_bit_offset, 0) - value->bit_size;
    }
    value->bit = (int64_t)(value->bit + offset);
}

static void enter_member(const struct type *definition, const struct member *member,
                         struct value *object)
{
    const struct debug_type *owner = debug_type_of(definition);
    Dwarf_Die die = die_of_entry(member->entry);

    if (member->kind != MEMBER_STATIC)
        move_to_field(owner, object, &die);
    else
        *object = (struct value){.type = type_from_die(owner->info, die_type(&die), owner->home),
                                 .location = static_member_location(owner->info, die)};
}

struct value value_of_enumerator(struct debug_info *info, struct found_enumerator found)
{
    struct piece constant = {.kind = PIECE_VALUE, .expr = expr_constant(info->trees, found.value)};
    return (struct value){.type = type_from_die(info, found.enumeration, found.enumeration.cu),
                          .location = location_of_piece(info->trees, constant)};
}

static bool read_class_enumerator(const struct type *definition, const char *name,
                                  struct value *value)
{
    const struct debug_type *own = debug_type_of(definition);
    struct found_enumerator found;
    if (!find_class_enumerator(own->info, own->die, name, &found))
        return false;
    *value = value_of_enumerator(own->info, found);
    return true;
}

static const struct type_reader reader = {
    .target = read_target,
    .definition = read_definition,
    .members = read_members,
    .enumerators = read_enumerators,
    .qualified_name = read_qualified_name,
    .enter_member = enter_member,
    .class_enumerator = read_class_enumerator,
};

static bool is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

static Dwarf_Die peeled_target(Dwarf_Die die)
{
    die = die_type(&die);
    for (int depth = 0; die.addr && is_alias(dwarf_tag(&die)); depth++)
        die = depth < MOST_TYPE_DEPTH ? die_type(&die) : (Dwarf_Die){0};
    return die;
}

static enum type_kind kind_of_encoding(uint64_t encoding)
{
    switch (encoding) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return TYPE_SIGNED;
    case DW_ATE_float:
        return TYPE_FLOAT;
    case DW_ATE_complex_float:
        return TYPE_COMPLEX;
    case DW_ATE_address:
    case DW_ATE_boolean:
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
    case DW_ATE_UCS:
    case DW_ATE_ASCII:
        return TYPE_UNSIGNED;
    default:
        return TYPE_OPAQUE;
    }
}

static void describe_base_type(struct type *type, Dwarf_Die *die)
{
    uint64_t encoding = die_number(die, DW_AT_encoding, DW_ATE_unsigned);
    type->kind = type->size ? kind_of_encoding(encoding) : TYPE_UNKNOWN;
    type->is_character = type->size == 1 && encoding != DW_ATE_boolean;
    type->is_boolean = encoding == DW_ATE_boolean;
}

static void describe_enumeration(struct type *type, Dwarf_Die *die)
{
    Dwarf_Die underlying = peeled_target(*die);
    uint64_t encoding =
        die_number(underlying.addr ? &underlying : die, DW_AT_encoding, DW_ATE_signed);
    type->kind = kind_of_encoding(encoding) == TYPE_SIGNED ? TYPE_SIGNED : TYPE_UNSIGNED;
    type->keyword = "enum";
    type->is_enumeration = true;
}

static void describe_address(struct type *type, enum type_kind kind, const char *suffix)
{
    type->kind = kind;
    type->suffix = suffix;
    type->size = POINTER_BYTES;
    /* Only its name tells a Rust reference from a raw pointer. */
    type->is_borrow = kind == TYPE_POINTER && type->name && *type->name == '&';
}

/*
 * A pointer to a data member is an offset, or -1 if it is null. A pointer to a method also holds an
 * adjustment of `this`.
 */
static void describe_member_pointer(struct debug_info *info, struct type *type, Dwarf_Die *die)
{
    Dwarf_Die target = peeled_target(*die), owner = {0};
    bool is_to_method = target.addr && dwarf_tag(&target) == DW_TAG_subroutine_type;
    if (die_reference(die, DW_AT_containing_type, &owner))
        die_reference(&owner, DW_AT_signature, &owner);
    g_autofree char *suffix =
        g_strdup_printf(" %s::*", (owner.addr ? dwarf_diename(&owner) : NULL) ?: "{...}");

    type->kind = is_to_method ? TYPE_UNSIGNED : TYPE_SIGNED;
    type->size = is_to_method ? 2 * POINTER_BYTES : POINTER_BYTES;
    type->suffix = arena_keep_string(info->arena, suffix);
}

static void describe_array(struct debug_type *own)
{
    own->type.kind = TYPE_ARRAY;
    own->type.suffix = "[]";
    own->type.size = 0;
    own->type.array = array_layout_of(own->die, own->dimension, own->home);
    own->type.is_vector = dwarf_hasattr(&own->die, DW_AT_GNU_vector);
}

static void describe_struct(struct type *type, const char *keyword)
{
    type->kind = TYPE_STRUCT;
    type->keyword = keyword;
}

static void describe(struct debug_type *own)
{
    struct type *type = &own->type;
    Dwarf_Die *die = &own->die;

    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
        return describe_base_type(type, die);
    case DW_TAG_enumeration_type:
        return describe_enumeration(type, die);
    case DW_TAG_pointer_type:
        return describe_address(type, TYPE_POINTER, "*");
    case DW_TAG_reference_type:
        return describe_address(type, TYPE_REFERENCE, "&");
    case DW_TAG_rvalue_reference_type:
        return describe_address(type, TYPE_REFERENCE, "&&");
    case DW_TAG_ptr_to_member_type:
        return describe_member_pointer(own->info, type, die);
    case DW_TAG_array_type:
        return describe_array(own);
    case DW_TAG_structure_type:
        return describe_struct(type, "struct");
    case DW_TAG_class_type:
        return describe_struct(type, "class");
    case DW_TAG_union_type:
        return describe_struct(type, "union");
    case DW_TAG_subroutine_type:
        type->name = type->name ?: "(function_type)";
        type->is_function = !type->size;
        /* A Go function value is a pointer to a closure. */
        if (type->size == POINTER_BYTES)
            describe_address(type, TYPE_POINTER, "*");
        break;
    case DW_TAG_string_type:
        type->name = type->name ?: "character(*)";
        break;
    default:
        if (g_strcmp0(type->name, "decltype(nullptr)") == 0)
            describe_address(type, TYPE_POINTER, "*");
    }
}

static const struct type *new_type(struct debug_type model)
{
    struct debug_type *own = arena_copy(model.info->arena, &model, sizeof(model));
    Dwarf_Die *die = &own->die;

    own->type = (struct type){.reader = &reader, .kind = TYPE_ALIAS, .name = dwarf_diename(die)};
    own->type.is_constant = dwarf_tag(die) == DW_TAG_const_type;
    if (is_alias(dwarf_tag(die)))
        return &own->type;
    own->type.kind = TYPE_UNKNOWN;
    own->type.suffix = "*";
    own->type.size = die_number(die, DW_AT_byte_size, 0);
    own->type.is_declaration = dwarf_hasattr(die, DW_AT_declaration);
    own->type.is_big_endian =
        own->type.size > 1 && die_number(die, DW_AT_endianity, 0) == DW_END_big;
    describe(own);
    return &own->type;
}

const struct type *type_from_die(struct debug_info *info, Dwarf_Die die, Dwarf_CU *home)
{
    if (!die.addr)
        return NULL;
    const struct type *type = g_hash_table_lookup(info->types, die.addr);
    if (!type) {
        type = new_type((struct debug_type){.info = info, .die = die, .home = home});
        g_hash_table_insert(info->types, die.addr, (void *)type);
    }
    return type;
}

const struct type *type_of(struct debug_info *info, Dwarf_Die *owner)
{
    return type_from_die(info, die_type(owner), owner->cu);
}

#include "btf_types.h"

#include "base/units.h"
#include "value/type_reader.h"

/* Kernel headers from before Linux 6.0 lack some of these kinds. */
enum { KIND_FLOAT = 16, KIND_TYPE_TAG = 18, KIND_ENUM64 = 19 };

struct wide_enumerator {
    uint32_t name_offset, low, high;
};

struct converted_type {
    struct type type; /* first, so that pointers to the two can be cast */
    struct btf_types *types;
    const struct btf_type *record;
};

static const struct converted_type *converted_of(const struct type *type)
{
    return (const struct converted_type *)type;
}

static const struct type *read_target(const struct type *type)
{
    const struct converted_type *own = converted_of(type);
    if (type->kind == TYPE_ARRAY)
        return btf_type_of(own->types, btf_array(own->record)->type);
    return type->kind == TYPE_ALIAS || type->kind == TYPE_POINTER
               ? btf_type_of(own->types, own->record->type)
               : NULL;
}

/* The BTF encoder has already resolved each forward declaration that has exactly one definition. */
static const struct type *read_definition(const struct type *declaration)
{
    struct type_query query = {.keyword = declaration->keyword, .name = declaration->name};
    g_autoptr(GPtrArray) found =
        declaration->name ? btf_types_named(converted_of(declaration)->types, &query) : NULL;
    return found && found->len == 1 ? found->pdata[0] : NULL;
}

static GArray *adopt_array(struct btf_types *types, GArray *array)
{
    return arena_adopt(types->arena, array, (GDestroyNotify)g_array_unref);
}

static const struct member_list *read_members(const struct type *definition)
{
    const struct converted_type *own = converted_of(definition);
    struct member_list list = {.members = adopt_array(own->types, ARRAY_OF(struct member))};

    for (unsigned i = 0; i < btf_vlen(own->record); i++) {
        struct btf_member *raw = btf_members(own->record) + i;
        struct member member = {.name = btf_name(own->types, raw->name_off),
                                .kind = MEMBER_FIELD,
                                .entry = {.id = raw}};
        g_array_append_val(list.members, member);
    }
    return arena_copy(own->types->arena, &list, sizeof(list));
}

static struct enumerator enumerator_at(const struct converted_type *own, unsigned index)
{
    if (btf_kind(own->record) == KIND_ENUM64) {
        const struct wide_enumerator *wide =
            (const struct wide_enumerator *)(own->record + 1) + index;
        return (struct enumerator){.name = btf_name(own->types, wide->name_offset),
                                   .value = (uint64_t)wide->high << 32 | wide->low};
    }
    const struct btf_enum *narrow = btf_enum(own->record) + index;
    return (struct enumerator){.name = btf_name(own->types, narrow->name_off),
                               .value = own->type.kind == TYPE_SIGNED ? (uint64_t)narrow->val
                                                                      : (uint32_t)narrow->val};
}

static const GArray *read_enumerators(const struct type *enumeration)
{
    const struct converted_type *own = converted_of(enumeration);
    GArray *enumerators = adopt_array(own->types, ARRAY_OF(struct enumerator));
    for (unsigned i = 0; i < btf_vlen(own->record); i++) {
        struct enumerator enumerator = enumerator_at(own, i);
        if (enumerator.name)
            g_array_append_val(enumerators, enumerator);
    }
    return enumerators;
}

static const char *read_qualified_name(const struct type *definition)
{
    return definition->name;
}

/* In the older encoding of a bitfield, the integer type holds the width and part of the offset. */
static void narrow_by_integer(struct value *object)
{
    const struct type *type = type_definition(object->type);
    const struct btf_type *record = type ? converted_of(type)->record : NULL;
    if (!record || !btf_is_int(record) || btf_int_bits(record) == record->size * 8)
        return;
    object->bit += btf_int_offset(record);
    object->bit_size = btf_int_bits(record);
}

static void enter_member(const struct type *definition, const struct member *member,
                         struct value *object)
{
    const struct converted_type *owner = converted_of(definition);
    const struct btf_member *raw = member->entry.id;
    unsigned index = raw - btf_members(owner->record);

    object->type = btf_type_of(owner->types, raw->type);
    object->bit += btf_member_bit_offset(owner->record, index);
    object->bit_size = btf_member_bitfield_size(owner->record, index);
    if (!btf_kflag(owner->record))
        narrow_by_integer(object);
}

static const struct type_reader reader = {
    .target = read_target,
    .definition = read_definition,
    .members = read_members,
    .enumerators = read_enumerators,
    .qualified_name = read_qualified_name,
    .enter_member = enter_member,
};

static bool is_signed_enumeration(const struct btf_types *types, const struct btf_type *record)
{
    if (types->marks_signed_enums)
        return btf_kflag(record);
    /*
     * Older encoders do not mark signedness. The compiler makes an enum signed only if it has a
     * negative value. A small negative value is more likely an error code than a flag in the top
     * bit.
     */
    for (unsigned i = 0; btf_is_enum(record) && i < btf_vlen(record); i++) {
        if (btf_enum(record)[i].val < 0 && btf_enum(record)[i].val > INT16_MIN)
            return true;
    }
    return false;
}

static bool is_signed_integer(const struct converted_type *own)
{
    if (g_strcmp0(own->type.name, "char") == 0 && own->types->has_unmarked_signed_char)
        return true;
    return btf_int_encoding(own->record) & BTF_INT_SIGNED ||
           g_strcmp0(own->type.name, "signed char") == 0;
}

/* Returns "struct", "union" or "enum", or NULL for any other kind of type. */
static const char *keyword_of(const struct btf_type *record)
{
    switch (btf_kind(record)) {
    case BTF_KIND_STRUCT:
        return "struct";
    case BTF_KIND_UNION:
        return "union";
    case BTF_KIND_FWD:
        return btf_kflag(record) ? "union" : "struct";
    case BTF_KIND_ENUM:
    case KIND_ENUM64:
        return "enum";
    default:
        return NULL;
    }
}

static void describe(struct converted_type *own)
{
    const struct btf_type *record = own->record;
    struct type *type = &own->type;

    switch (btf_kind(record)) {
    case BTF_KIND_INT:
        type->kind = is_signed_integer(own) ? TYPE_SIGNED : TYPE_UNSIGNED;
        type->size = record->size;
        type->is_boolean = btf_int_encoding(record) & BTF_INT_BOOL;
        type->is_character = record->size == 1 && !type->is_boolean;
        break;
    case KIND_FLOAT:
        type->kind = TYPE_FLOAT;
        type->size = record->size;
        break;
    case BTF_KIND_ENUM:
    case KIND_ENUM64:
        type->kind = is_signed_enumeration(own->types, record) ? TYPE_SIGNED : TYPE_UNSIGNED;
        type->size = record->size;
        type->is_enumeration = true;
        break;
    case BTF_KIND_PTR:
        *type = (struct type){
            .reader = &reader, .kind = TYPE_POINTER, .suffix = "*", .size = WORD_BYTES};
        break;
    case BTF_KIND_ARRAY:
        type->kind = TYPE_ARRAY;
        type->suffix = "[]";
        type->array =
            (struct array_layout){.count = btf_array(record)->nelems, .is_fixed = true, .step = 1};
        break;
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        type->kind = TYPE_STRUCT;
        type->size = record->size;
        break;
    case BTF_KIND_FWD:
        type->kind = TYPE_STRUCT;
        type->is_declaration = true;
        break;
    case BTF_KIND_TYPEDEF:
        type->kind = TYPE_ALIAS;
        break;
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case KIND_TYPE_TAG:
        *type = (struct type){
            .reader = &reader, .kind = TYPE_ALIAS, .is_constant = btf_is_const(record)};
        break;
    default:
        type->is_function = btf_is_func_proto(record);
        type->name = type->is_function ? "(function_type)" : type->name ?: "?";
    }
}

const struct type *btf_type_of(struct btf_types *types, uint32_t id)
{
    struct converted_type *own = g_hash_table_lookup(types->converted, KEY(id));
    if (own || !id)
        return own ? &own->type : NULL;

    /* A damaged file may refer to a type that it does not contain. */
    static const struct btf_type unknown = {0};
    const struct btf_type *record = btf_record(types, id) ?: &unknown;
    own = arena_allocate(types->arena, sizeof(*own));
    *own = (struct converted_type){.type = {.reader = &reader,
                                            .kind = TYPE_UNKNOWN,
                                            .keyword = keyword_of(record),
                                            .name = btf_name(types, record->name_off)},
                                   .types = types,
                                   .record = record};
    describe(own);
    g_hash_table_insert(types->converted, KEY(id), own);
    return &own->type;
}

static void add_types_named(struct btf_types *types, const struct type_query *query,
                            struct range ids, GPtrArray *found)
{
    g_autoptr(GPtrArray) tagged = g_ptr_array_new();
    for (uint32_t id = ids.start; id < ids.end; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *keyword = keyword_of(record);
        bool is_plain = btf_is_typedef(record) || btf_is_int(record);
        if (!(is_plain || keyword) || btf_is_fwd(record) ||
            (query->keyword && g_strcmp0(keyword, query->keyword) != 0) ||
            g_strcmp0(btf_name(types, record->name_off), query->name) != 0)
            continue;
        g_ptr_array_add(is_plain ? found : tagged, (void *)btf_type_of(types, id));
    }
    /* As in C, a name without a keyword means a typedef. A tag is used only as a fallback. */
    if (!found->len)
        g_ptr_array_extend(found, tagged, NULL, NULL);
}

GPtrArray *btf_types_named(struct btf_types *types, const struct type_query *query)
{
    GPtrArray *found = g_ptr_array_new();
    add_types_named(types, query, (struct range){.start = types->first_id, .end = types->end_id},
                    found);
    if (!found->len)
        add_types_named(types, query, (struct range){.start = 1, .end = types->first_id}, found);
    return found;
}

bool btf_enumerator_named(struct btf_types *types, const char *name,
                          const struct type **enumeration, uint64_t *value)
{
    for (uint32_t id = 1; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        if (g_strcmp0(keyword_of(record), "enum") != 0)
            continue;
        *enumeration = btf_type_of(types, id);
        if (enumerator_value(*enumeration, name, value))
            return true;
    }
    return false;
}

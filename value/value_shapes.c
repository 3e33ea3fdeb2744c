#include "value/value_shapes.h"

enum { MOST_NESTING = 12, MOST_FAR_ELEMENTS = 16 };
/* A walk counts as several reads, since it takes as much code. */
enum { READS_OF_WALK = 6 };
enum { MOST_TYPES = 32, MOST_INNER_TYPES = 4, MOST_READS_OF_TYPES = MOST_INNER_READS * 3 / 4 };

struct builder {
    const struct type_origin *origin;
    struct arena *trees;
    unsigned leaves, reads, depth;
    unsigned pointers_followed, dynamic_depth; /* on the way to the present part */
    bool has_something;
    const char *why; /* the first reason why a part is missing */
};

static struct shape build(struct builder *builder, struct value value, const char *name);

struct form form_of_type(const struct type *type)
{
    enum form_kind kind = type_kind(type) == TYPE_SIGNED ? FORM_SIGNED : FORM_UNSIGNED;
    if (type_is_address(type))
        kind = FORM_HEX;
    if (type_kind(type) == TYPE_FLOAT)
        kind = FORM_FLOAT;
    return form_of_number(kind, type_size(type));
}

bool type_makes_text(const struct type *element)
{
    return type_is_character(element) && type_goes_by(element, "char");
}

static struct shape missing(struct builder *builder, const char *why)
{
    builder->why = builder->why ?: why;
    builder->leaves++;
    return shape_of_number(form_of_number(FORM_UNSIGNED, 1), expr_unknown(builder->trees));
}

static struct shape build_number(struct builder *builder, struct value value, const char *name)
{
    uint64_t size = type_size(value.type);
    const char *why = "is neither a float nor a double";
    bool is_odd_float =
        type_kind(value.type) == TYPE_FLOAT && size != sizeof(float) && size != sizeof(double);
    const struct expr *expr = is_odd_float ? NULL : value_read(builder->trees, &value, &why);
    if (!expr)
        return missing(builder, why);

    struct shape shape = shape_of_number(form_of_type(value.type), expr);
    shape.meaning = meaning_of_type(value.type, name, builder->origin->home);
    builder->has_something = true;
    builder->leaves++;
    return shape;
}

/* NULL if it is not in one piece of memory. */
static const struct expr *address_of(struct builder *builder, const struct value *value)
{
    const char *why;
    return value->bit % 8 ? NULL : value_address(builder->trees, value, &why);
}

static bool has_name(const GArray *members, const char *name)
{
    FOR_EACH (struct shape, member, members) {
        if (strcmp(member->name, name) == 0)
            return true;
    }
    return false;
}

/* A record that is being filled. */
struct members {
    GArray *shapes;
    int64_t first_bit;
    bool is_cut;
};

static void add_members(struct builder *builder, struct value object, const char *base,
                        struct members *members);

static void add_member(struct builder *builder, struct value value, const char *name,
                       const char *base, struct members *members)
{
    uint64_t offset = (uint64_t)(value.bit - members->first_bit) / 8;
    if (builder->leaves >= MOST_LEAVES || offset >= MOST_OBJECT_BYTES) {
        members->is_cut = true;
        return;
    }
    struct shape shape = build(builder, value, name);
    g_autofree char *full_name =
        base && has_name(members->shapes, name) ? g_strconcat(base, "::", name, NULL) : NULL;
    shape.name = full_name ? arena_keep_string(builder->trees, full_name) : name;
    g_array_append_val(members->shapes, shape);
}

/* Those of an anonymous member or of a base count as its own. Bases come last, as they are hidden.
 */
static void add_members(struct builder *builder, struct value object, const char *base,
                        struct members *members)
{
    const struct type *definition = type_definition(object.type);
    if (type_kind(definition) != TYPE_STRUCT || builder->depth > MOST_TYPE_DEPTH)
        return;
    const GArray *declared = type_members(definition)->members;

    builder->depth++;
    FOR_EACH (struct member, member, declared) {
        if (member->kind != MEMBER_FIELD || g_str_has_prefix(member->name ?: "", "_vptr"))
            continue;
        struct value value = value_of_member(object, member);
        if (!member->name)
            add_members(builder, value, base, members);
        else if (type_size(value.type) || type_kind(value.type) != TYPE_ARRAY)
            add_member(builder, value, member->name, base, members);
    }
    FOR_EACH (struct member, member, declared) {
        if (member->kind != MEMBER_BASE)
            continue;
        struct value value = value_of_member(object, member);
        add_members(builder, value, type_plain_name(value.type), members);
    }
    builder->depth--;
}

static struct shape build_record(struct builder *builder, struct value value)
{
    if (!type_definition(value.type))
        return missing(builder, "is only declared here");
    if (type_members(type_definition(value.type))->variants)
        return missing(builder, "is an enum whose variants cannot be told apart");
    g_autoptr(GArray) shapes = ARRAY_OF(struct shape);
    struct members members = {.shapes = shapes, .first_bit = value.bit};
    struct shape shape = {.kind = SHAPE_RECORD,
                          .expr = address_of(builder, &value),
                          .size = MIN(type_size(value.type), MOST_OBJECT_BYTES),
                          .meaning = meaning_of_type(value.type, NULL, builder->origin->home)};

    add_members(builder, value, NULL, &members);
    struct shape *parts = shape_new_parts(builder->trees, &shape, shapes->len);
    for (unsigned i = 0; i < shapes->len; i++)
        parts[i] = g_array_index(shapes, struct shape, i);
    shape.is_cut = members.is_cut;
    /* An object without members has only one value, so it needs no location. */
    builder->has_something |= !shapes->len && !members.is_cut && builder->depth == 1;
    if (!shapes->len)
        shape.expr = NULL;
    return shape;
}

static struct shape build_complex(struct builder *builder, struct value value)
{
    uint64_t half = type_size(value.type) / 2;
    struct shape shape = {.kind = SHAPE_TUPLE};
    struct shape *parts = shape_new_parts(builder->trees, &shape, 2);

    for (unsigned i = 0; i < shape.part_count; i++) {
        const char *why = "is wider than 64 bits";
        const struct expr *bits =
            half > sizeof(double)
                ? NULL
                : location_read(builder->trees, value.location, value.bit + (int64_t)(i * half * 8),
                                half * 8, &why);
        parts[i] =
            bits ? shape_of_number(form_of_number(FORM_FLOAT, half), bits) : missing(builder, why);
        builder->has_something |= bits != NULL;
    }
    return shape;
}

/* The elements of a list that is being built. */
struct elements {
    struct shape (*build)(struct builder *builder, const struct elements *elements, unsigned index);
    uint64_t count, size;
    const struct value *values; /* the first element, each element, or the collection */
    const struct container *collection;
    const struct expr *listing;
};

/* Each element that has to be read from somewhere else costs a probe much more than one that has
 * not. */
static void add_parts(struct builder *builder, struct shape *list, const struct elements *elements)
{
    uint64_t most = MIN(elements->count, MOST_OBJECT_BYTES / MAX(elements->size, 1));
    struct shape *parts = shape_new_parts(builder->trees, list, most);
    unsigned reads_before = builder->reads;

    for (list->part_count = 0; list->part_count < most; list->part_count++) {
        bool reads_far = builder->reads > reads_before;
        if (list->part_count && (builder->leaves >= MOST_LEAVES ||
                                 (reads_far && (list->part_count >= MOST_FAR_ELEMENTS ||
                                                builder->reads >= MOST_INNER_READS))))
            break;
        parts[list->part_count] = elements->build(builder, elements, list->part_count);
    }
}

static struct shape build_contiguous(struct builder *builder, const struct elements *elements,
                                     unsigned index)
{
    struct value element = *elements->values;

    element.bit += (int64_t)(index * elements->size * 8);
    return build(builder, element, NULL);
}

static void add_elements(struct builder *builder, struct shape *list, struct value first,
                         uint64_t count)
{
    add_parts(builder, list,
              &(struct elements){
                  .build = build_contiguous, .count = count, .size = list->size, .values = &first});
}

static struct shape build_array(struct builder *builder, struct value value)
{
    struct array_layout layout = type_array_layout(value.type);
    uint64_t stride = type_array_stride(value.type);
    struct value first = value;

    if (!layout.is_fixed || layout.is_by_columns)
        return missing(builder,
                       "is an array that is stored by columns, or laid out only at run time");
    if (!layout.count || !stride || stride > UINT_MAX ||
        !value_first_element(builder->trees, &first, NULL))
        return missing(builder, "is an array of unknown length; try array(p, n)");

    struct shape shape = {.kind = SHAPE_LIST, .expr = address_of(builder, &value), .size = stride};
    if (type_makes_text(first.type) && shape.expr) {
        shape = shape_of_text(shape.expr, SPACE_OWN,
                              (struct text_extent){.most_bytes = MIN(layout.count, MOST_TEXT_BYTES),
                                                   .ends_at_zero = true});
        shape.size = shape.extent.most_bytes;
        shape.is_cut = layout.count > MOST_TEXT_BYTES;
        builder->has_something = true;
        return shape;
    }
    if (type_makes_text(first.type))
        shape.kind = SHAPE_CHARACTERS;
    add_elements(builder, &shape, first, MIN(layout.count, MOST_ELEMENTS));
    shape.is_cut = shape.part_count < layout.count;
    return shape;
}

static struct shape build_counted_text(struct builder *builder, const struct expr *start,
                                       const struct expr *length)
{
    if (!start || start->op == EXPR_UNKNOWN || length->op == EXPR_UNKNOWN)
        return missing(builder, OPTIMIZED_OUT);
    unsigned most = builder->depth > 1 ? MOST_INNER_TEXT_BYTES : MOST_TEXT_BYTES;
    struct shape shape = shape_of_text(start, SPACE_OWN, (struct text_extent){.most_bytes = most});

    shape.length = length;
    builder->has_something = true;
    builder->leaves++;
    builder->reads++;
    return shape;
}

static struct shape build_sequence(struct builder *builder, struct value first,
                                   const struct expr *length)
{
    struct shape shape = {.kind = SHAPE_LIST,
                          .expr = address_of(builder, &first),
                          .length = length,
                          .size = MIN(type_size(first.type), UINT_MAX)};
    if (!shape.expr || shape.expr->op == EXPR_UNKNOWN || length->op == EXPR_UNKNOWN)
        return missing(builder, OPTIMIZED_OUT);
    unsigned most = builder->depth > 1 ? MOST_FAR_ELEMENTS : MOST_COUNTED_ELEMENTS;

    builder->has_something = true;
    builder->reads++;
    add_elements(builder, &shape, first,
                 length->op == EXPR_CONSTANT ? MIN(length->value, MOST_ELEMENTS) : most);
    return shape;
}

static struct shape build_tuple(struct builder *builder, const struct value *members,
                                unsigned count)
{
    struct shape shape = {.kind = SHAPE_TUPLE};
    struct shape *parts = shape_new_parts(builder->trees, &shape, count);

    for (unsigned i = 0; i < count; i++)
        parts[i] = build(builder, members[i], NULL);
    return shape;
}

static struct shape build_in_collection(struct builder *builder, const struct elements *elements,
                                        unsigned index)
{
    struct arena *trees = builder->trees;
    const struct container *collection = elements->collection;

    if (!collection->walk)
        return build(
            builder,
            collection->element_at(builder->origin, *elements->values, expr_constant(trees, index)),
            NULL);
    unsigned word = LISTED_FIRST_ITEM + index * walk_item_words(collection->walk);
    struct value entry[] = {value_in_memory(trees, collection->key ?: collection->element,
                                            listing_word(elements->listing, word), NULL),
                            value_in_memory(trees, collection->element,
                                            listing_word(elements->listing, word + 1), NULL)};

    return collection->key ? build_tuple(builder, entry, G_N_ELEMENTS(entry))
                           : build(builder, *entry, NULL);
}

static bool has_plain_keys(const struct builder *builder, const struct container *map)
{
    struct value key =
        value_in_memory(builder->trees, map->key, expr_constant(builder->trees, 0), NULL);

    return !map->repeats_keys && ((type_is_integer(key.type) && !value_is_wide_integer(&key)) ||
                                  container_of_value(builder->origin, key).kind == CONTAINER_TEXT);
}

static struct shape build_collection(struct builder *builder, struct value value,
                                     const struct container *collection)
{
    struct elements elements = {.build = build_in_collection,
                                .count =
                                    builder->depth > 1 ? MOST_FAR_ELEMENTS : MOST_COUNTED_ELEMENTS,
                                .size = type_size(collection->key) + type_size(collection->element),
                                .values = &value,
                                .collection = collection};
    struct shape shape = {
        .kind = SHAPE_LIST, .expr = collection->start, .length = collection->length};

    if (collection->walk)
        shape.length = elements.listing =
            walk_listing(collection->walk, collection->start, elements.count);
    if (collection->key)
        shape.meaning.kind = has_plain_keys(builder, collection) ? MEANING_MAP : MEANING_PAIRS;
    else if (!collection->has_positions)
        shape.meaning.kind = MEANING_SET;
    builder->has_something = true;
    builder->reads += READS_OF_WALK;
    add_parts(builder, &shape, &elements);
    return shape;
}

static struct shape build_terminated_text(struct builder *builder, const struct expr *start)
{
    builder->has_something = true;
    builder->leaves++;
    builder->reads++;
    return shape_of_text(
        start, SPACE_OWN,
        (struct text_extent){.most_bytes = MOST_INNER_TEXT_BYTES, .ends_at_zero = true});
}

static struct shape build_payload(struct builder *builder, const struct alternative *alternative)
{
    const char *why;

    if (alternative->is_opaque) {
        /* Beside types that show their values, a bare address would pass for one. */
        struct shape record = {.kind = SHAPE_RECORD};
        struct shape *address = shape_new_parts(builder->trees, &record, 1);

        *address = build_number(builder, alternative->payload, NULL);
        address->name = "$address";
        return record;
    }
    return alternative->is_text
               ? build_terminated_text(builder,
                                       value_read(builder->trees, &alternative->payload, &why))
               : build(builder, alternative->payload, NULL);
}

static struct shape build_alternative(struct builder *builder,
                                      const struct alternative *alternative)
{
    struct shape shape = {.kind = SHAPE_VARIANT, .variant = alternative->name};
    bool has_payload = type_kind(alternative->payload.type) != TYPE_VOID;

    if (alternative->is_nil) {
        shape = shape_of_number(form_of_number(FORM_HEX, sizeof(uint64_t)), alternative->is_nil);
        shape.meaning.kind = alternative->nil_meaning;
    } else if (!alternative->name && !alternative->name_start) {
        shape = build_payload(builder, alternative);
    } else if (has_payload) {
        struct shape *parts = shape_new_parts(builder->trees, &shape, alternative->name ? 1 : 2);
        parts[0] = build_payload(builder, alternative);
        parts[0].name = alternative->payload_name;
        if (!alternative->name)
            parts[1] =
                alternative->name_length
                    ? build_counted_text(builder, alternative->name_start, alternative->name_length)
                    : build_terminated_text(builder, alternative->name_start);
    }
    shape.when = alternative->when;
    return shape;
}

/*
 * Each type adds its code to the probe. So there is room for many only in a value that is named
 * itself, or is one of several results, and for a few inside one of those, as for a wrapped error.
 */
static unsigned room_for_types(const struct builder *builder)
{
    if (builder->dynamic_depth)
        return builder->dynamic_depth == 1 ? MOST_INNER_TYPES : 0;
    return builder->depth <= 2 ? MOST_TYPES : MOST_INNER_TYPES;
}

static struct shape build_choice(struct builder *builder, struct value value,
                                 const struct container *container)
{
    struct shape shape = {.kind = SHAPE_CHOICE,
                          .expr = address_of(builder, &value),
                          .size = MIN(type_size(value.type), MOST_OBJECT_BYTES)};
    const struct expr *first_test = container->alternatives->when;

    if (expr_is_never_known(first_test))
        return missing(builder, OPTIMIZED_OUT);
    struct shape *parts = shape_new_parts(builder->trees, &shape, container->alternative_count);
    unsigned room = room_for_types(builder);

    shape.part_count = 0;
    for (unsigned i = 0; i < container->alternative_count; i++) {
        const struct alternative *alternative = &container->alternatives[i];

        if (alternative->is_optional && (!room || builder->reads >= MOST_READS_OF_TYPES))
            continue;
        room -= alternative->is_optional;
        builder->dynamic_depth += alternative->is_optional;
        parts[shape.part_count++] = build_alternative(builder, alternative);
        builder->dynamic_depth -= alternative->is_optional;
    }
    builder->has_something = true;
    return shape;
}

/* The pointer itself is shown if it is null or an error code. */
static struct shape build_pointee(struct builder *builder, struct value pointer, const char *name)
{
    struct arena *trees = builder->trees;
    struct shape number = build_number(builder, pointer, name), shape = {.kind = SHAPE_CHOICE};
    struct value target = pointer;

    if (number.expr->op == EXPR_UNKNOWN || !value_first_element(trees, &target, NULL))
        return number;
    struct shape *parts = shape_new_parts(trees, &shape, 2);

    parts[0] = number;
    parts[0].when =
        expr_binary(trees, EXPR_LESS_UNSIGNED, expr_offset(trees, number.expr, MOST_ERRNO),
                    expr_constant(trees, MOST_ERRNO + 1));
    builder->pointers_followed++;
    builder->reads += !type_makes_text(target.type);
    parts[1] = type_makes_text(target.type) ? build_terminated_text(builder, number.expr)
                                            : build(builder, target, NULL);
    builder->pointers_followed--;
    return shape;
}

bool type_can_be_followed(const struct type *type)
{
    const struct type *target = type_is_address(type) ? type_target(type) : NULL;

    return type_size(target) && !type_is_function(target) && !type_is_method_pointer(type);
}

static struct shape build_container(struct builder *builder, struct value value,
                                    const struct container *container)
{
    struct shape shape;
    switch (container->kind) {
    case CONTAINER_TEXT:
        return build_counted_text(builder, container->start, container->length);
    case CONTAINER_SEQUENCE:
        shape = build_sequence(
            builder, value_in_memory(builder->trees, container->element, container->start, NULL),
            container->length);
        shape.meaning = container->meaning;
        return shape;
    case CONTAINER_COLLECTION:
        return build_collection(builder, value, container);
    case CONTAINER_TUPLE:
        if (container->members)
            return build_tuple(builder, (const void *)container->members->data,
                               container->members->len);
        shape = build_record(builder, value);
        shape.kind = shape.kind == SHAPE_RECORD ? SHAPE_TUPLE : shape.kind;
        return shape;
    case CONTAINER_CHOICE:
        return build_choice(builder, value, container);
    default:
        builder->depth--;
        shape = build(builder, container->inner, NULL);
        builder->depth++;
        shape.meaning = container->meaning.kind ? container->meaning : shape.meaning;
        return shape;
    }
}

/* C++'s: a function's address or its place in the vtable, and what to add to `this`. */
static struct shape build_method_pointer(struct builder *builder, struct value value)
{
    struct shape shape = {.kind = SHAPE_TUPLE};
    struct shape *parts = shape_new_parts(builder->trees, &shape, 2);

    value.type = type_pointer_to(builder->trees, type_target(value.type));
    parts[0] = build_number(builder, value, NULL);
    value.type = type_of_integer(TYPE_SIGNED, sizeof(int64_t));
    value.bit += 64;
    parts[1] = build_number(builder, value, NULL);
    return shape;
}

static struct shape build_wide_integer(struct builder *builder, struct value value)
{
    struct shape shape = {.kind = SHAPE_TUPLE, .meaning.kind = MEANING_WIDE_INTEGER};
    struct value low = value, high = value;
    const char *why;

    low.type = type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t));
    high.type = type_of_integer(type_kind(value.type), sizeof(uint64_t));
    high.bit += 64;
    if (!value_read(builder->trees, &low, &why) || !value_read(builder->trees, &high, &why))
        return missing(builder, why);
    struct shape *parts = shape_new_parts(builder->trees, &shape, 2);
    parts[0] = build_number(builder, low, NULL);
    parts[1] = build_number(builder, high, NULL);
    return shape;
}

bool value_is_wide_integer(const struct value *value)
{
    return type_is_integer(value->type) && type_size(value->type) == 2 * sizeof(uint64_t) &&
           !type_is_method_pointer(value->type) && !type_is_big_endian(value->type) &&
           !value->bit_size;
}

static struct shape build_plain(struct builder *builder, struct value value, const char *name)
{
    if (type_is_method_pointer(value.type))
        return build_method_pointer(builder, value);
    if (value_is_wide_integer(&value))
        return build_wide_integer(builder, value);
    if (builder->pointers_followed < builder->origin->followed_pointers &&
        builder->reads < MOST_INNER_READS && builder->leaves < MOST_LEAVES &&
        type_can_be_followed(value.type))
        return build_pointee(builder, value, name);
    if (type_is_scalar(value.type))
        return build_number(builder, value, name);
    switch (type_kind(value.type)) {
    case TYPE_STRUCT:
        return build_record(builder, value);
    case TYPE_COMPLEX:
        return build_complex(builder, value);
    case TYPE_ARRAY:
        return build_array(builder, value);
    default:
        return missing(builder, "has a type that cprobe cannot show");
    }
}

/* What is left of it then shows as a plain struct. */
static bool lacks_start_or_length(const struct container *container)
{
    return container->start &&
           (container->start->op == EXPR_UNKNOWN || container->length->op == EXPR_UNKNOWN);
}

static struct shape build(struct builder *builder, struct value value, const char *name)
{
    struct container container = container_to_show(builder->origin, value);
    bool is_in_place = container.inner.location.pieces == value.location.pieces;
    bool reads_far = container.start || (container.kind == CONTAINER_WRAPPER && !is_in_place);
    struct shape shape;

    builder->depth++;
    if (builder->depth > 2 * MOST_NESTING || (reads_far && builder->reads >= MOST_INNER_READS)) {
        shape = missing(builder, "is nested too deeply");
        shape.is_cut = true;
    } else if (container.kind != CONTAINER_NONE && !lacks_start_or_length(&container)) {
        shape = build_container(builder, value, &container);
    } else {
        shape = build_plain(builder, value, name);
    }
    builder->depth--;
    return shape;
}

static const struct shape *finish(const struct builder *builder, struct shape shape,
                                  const char **why)
{
    *why = builder->why ?: OPTIMIZED_OUT;
    return builder->has_something ? arena_copy(builder->trees, &shape, sizeof(shape)) : NULL;
}

const struct shape *shape_of_value(const struct type_origin *origin, struct value value,
                                   const char **why)
{
    struct builder builder = {.origin = origin, .trees = origin->trees};
    return finish(&builder, build(&builder, value, NULL), why);
}

const struct shape *shape_of_choice(const struct type_origin *origin,
                                    const struct container *choice, const char **why)
{
    struct builder builder = {.origin = origin, .trees = origin->trees, .depth = 1};
    return finish(&builder, build_choice(&builder, value_of_type(origin->trees, NULL), choice),
                  why);
}

const struct shape *shape_of_elements(const struct type_origin *origin, struct value first,
                                      const struct expr *length, const char **why)
{
    struct builder builder = {.origin = origin, .trees = origin->trees, .depth = 1};
    return finish(&builder, build_sequence(&builder, first, length), why);
}

static struct shape build_given(struct builder *builder, const struct elements *elements,
                                unsigned index)
{
    return build(builder, elements->values[index], NULL);
}

const struct shape *shape_of_listing(const struct type_origin *origin, const struct expr *listing,
                                     const struct value *values, const char **why)
{
    struct builder builder = {.origin = origin, .trees = origin->trees, .depth = 1};
    struct shape shape = {.kind = SHAPE_LIST, .expr = listing->a, .length = listing};

    add_parts(&builder, &shape,
              &(struct elements){.build = build_given,
                                 .count = listing->walk->most_items,
                                 .size = type_size(values->type),
                                 .values = values});
    return finish(&builder, shape, why);
}

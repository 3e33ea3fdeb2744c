/* Recognizes Rust's strings, slices, smart pointers, tuples and enums. */
#include "containers.h"

/* Returns the target type's name, given the name of a reference, a raw pointer or a Box; or "". */
static const char *past_pointer(const char *name)
{
    static const char *const pointers[] = {"&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"};
    for (size_t i = 0; i < G_N_ELEMENTS(pointers); i++) {
        if (g_str_has_prefix(name, pointers[i]))
            return name + strlen(pointers[i]);
    }
    return "";
}

static struct container fat_pointer_of(const struct type_origin *origin, struct value pointer,
                                       const char *target)
{
    static const char *const texts[] = {"str", "std::path::Path", "std::ffi::os_str::OsStr"};
    struct value start = part_at(origin, pointer, "data_ptr"),
                 length = part_at(origin, pointer, "length");
    if (g_str_has_prefix(target + (*target == '('), "dyn "))
        return rust_trait_object(origin, pointer);
    if (*target == '[')
        return sequence_of_parts(origin, start, length);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (!g_str_has_prefix(target, texts[i]) || !strchr(",", target[strlen(texts[i])]) ||
            !type_is_address(start.type))
            continue;
        start.type = type_pointer_to(origin->trees, type_of_integer(TYPE_UNSIGNED, 1));
        return text_of_parts(origin, start, length);
    }
    return (struct container){0};
}

/*
 * A Vec's buffer pointer is a pointer to bytes, so the element type comes from the type parameter.
 */
static struct container vector_of(const struct type_origin *origin, struct value vector)
{
    struct container sequence = sequence_of_parts(
        origin, first_pointer_in(part_at(origin, vector, "buf")), part_at(origin, vector, "len"));

    sequence.element = sequence.kind ? template_type_of(vector.type, 0) : NULL;
    return sequence.element ? sequence : (struct container){0};
}

static struct container string_of(const struct type_origin *origin, struct value string)
{
    struct container bytes =
        vector_of(origin, part_at(origin, string, "vec inner.inner.inner inner.inner"));
    bytes.kind = type_size(bytes.element) == 1 ? CONTAINER_TEXT : CONTAINER_NONE;
    return bytes;
}

static const struct expr *queue_length(const struct type_origin *origin, struct value queue)
{
    return number_in(origin, part_at(origin, queue, "len"));
}

/* A VecDeque is a ring in the buffer of a Vec. */
static struct value queue_element(const struct type_origin *origin, struct value queue,
                                  const struct expr *index)
{
    struct arena *trees = origin->trees;
    struct value start = first_pointer_in(part_at(origin, queue, "buf"));
    const struct expr *capacity =
        number_in(origin, part_at(origin, queue, "buf.inner.cap.__0 buf.cap.__0 buf.cap"));
    const struct expr *place = expr_binary(
        trees, EXPR_ADD, number_in(origin, part_at(origin, queue, "head.__0 head")), index);

    if (start.type)
        start.type = type_pointer_to(trees, template_type_of(queue.type, 0));
    return element_in(origin, start, expr_binary(trees, EXPR_MODULO_UNSIGNED, place, capacity));
}

static struct container queue_of(const struct type_origin *origin, struct value queue)
{
    return indexed_container(
        origin, queue, (struct indexing){.length_of = queue_length, .element_at = queue_element});
}

static struct container shared_pointer_of(const struct type_origin *origin, struct value pointer)
{
    return wrapper_of_target(origin, part_at(origin, pointer, "ptr.pointer"), "value data");
}

static struct container lock_of(const struct type_origin *origin, struct value lock)
{
    return wrapper_of(part_at(origin, lock, "data.value"));
}

/* A tuple's members are named __0, __1 and so on. */
static bool is_tuple(const struct member_list *list)
{
    FOR_EACH (struct member, member, list->members) {
        if (!member->name || !g_str_has_prefix(member->name, "__") ||
            !g_ascii_isdigit(member->name[2]))
            return false;
    }
    return list->members->len;
}

/* The payload of Some(3) is the number rather than a one-element tuple, and None has no payload. */
static void set_payload(struct alternative *alternative, struct value variant)
{
    const struct type *definition = type_definition(variant.type);
    const struct member_list *list = definition ? type_members(definition) : NULL;

    if (list && list->members->len == 1 && is_tuple(list)) {
        const struct member *only = &g_array_index(list->members, struct member, 0);
        alternative->payload = value_of_member(variant, only);
        alternative->payload_name = only->name;
    } else if (!list || list->members->len) {
        alternative->payload = variant;
    }
}

/* Detects an uninhabited type: Infallible, `!`, or any type that would have to contain one. */
static bool is_uninhabited(struct value value, unsigned depth)
{
    const struct type *definition = type_definition(value.type);
    if (type_kind(definition) != TYPE_STRUCT || type_is_union(definition) ||
        depth > MOST_TYPE_DEPTH)
        return strcmp(type_plain_name(value.type), "!") == 0;

    const struct member_list *list = type_members(definition);
    if (list->variants) {
        FOR_EACH (struct variant, variant, list->variants) {
            if (!is_uninhabited(value_of_member(value, &variant->member), depth + 1))
                return false;
        }
        return true;
    }
    FOR_EACH (struct member, member, list->members) {
        if (is_uninhabited(value_of_member(value, member), depth + 1))
            return true;
    }
    return false;
}

static const struct expr *word_is(const struct type_origin *origin, struct value word,
                                  uint64_t number)
{
    struct arena *trees = origin->trees;
    uint64_t size = CLAMP(type_size(word.type), 1, sizeof(uint64_t));

    if (type_size(word.type) > size)
        word.type = type_of_integer(TYPE_UNSIGNED, size);
    return expr_binary(trees, EXPR_EQUAL, expr_bits(trees, number_in(origin, word), 0, size * 8),
                       expr_bits(trees, expr_constant(trees, number), 0, size * 8));
}

static const struct expr *has_tag_of(const struct type_origin *origin, struct value tag,
                                     const struct variant *variant)
{
    const struct expr *low = word_is(origin, tag, variant->tag);
    if (type_size(tag.type) <= sizeof(uint64_t))
        return low;
    tag.bit += 64;
    return expr_binary(origin->trees, EXPR_BOTH, low, word_is(origin, tag, variant->tag_high));
}

/* The variant without a tag is the one whose data holds the niche, so it is tested last. */
static struct container enum_of(const struct type_origin *origin, struct value value,
                                const struct member_list *list)
{
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value tag = list->tag ? value_of_member(value, list->tag) : (struct value){0};
    unsigned tagged = 0;

    FOR_EACH (struct variant, variant, list->variants) {
        struct value own = value_of_member(value, &variant->member);
        struct alternative alternative = {.name = variant->member.name};
        if (!list->tag && is_uninhabited(own, 0))
            continue;
        set_payload(&alternative, own);
        if (variant->has_tag && list->tag)
            alternative.when = has_tag_of(origin, tag, variant);
        g_array_insert_val(alternatives, alternative.when ? tagged++ : alternatives->len,
                           alternative);
    }
    return alternatives->len && alternatives->len <= tagged + 1 ? choice_of(origin, alternatives)
                                                                : (struct container){0};
}

struct container rust_container(const struct type_origin *origin, struct value value)
{
    static const struct {
        const char *name;
        struct container (*open)(const struct type_origin *origin, struct value value);
    } types[] = {
        {.name = "alloc::string::String", .open = string_of},
        {.name = "std::path::PathBuf", .open = string_of},
        {.name = "std::ffi::os_str::OsString", .open = string_of},
        {.name = "alloc::vec::Vec", .open = vector_of},
        {.name = "alloc::rc::Rc", .open = shared_pointer_of},
        {.name = "alloc::sync::Arc", .open = shared_pointer_of},
        {.name = "alloc::collections::vec_deque::VecDeque", .open = queue_of},
        {.name = "alloc::collections::btree::map::BTreeMap", .open = rust_tree},
        {.name = "alloc::collections::btree::set::BTreeSet", .open = rust_tree},
        {.name = "std::collections::hash::map::HashMap", .open = rust_hash_table},
        {.name = "std::collections::hash::set::HashSet", .open = rust_hash_table},
        {.name = "std::io::error::Error", .open = rust_io_error},
        {.name = "core::io::error::Error", .open = rust_io_error},
        {.name = "std::sync::mutex::Mutex", .open = lock_of},
        {.name = "std::sync::poison::mutex::Mutex", .open = lock_of},
    };

    if (type_kind(value.type) == TYPE_POINTER)
        return g_str_has_prefix(type_plain_name(value.type), "alloc::boxed::Box<")
                   ? wrapper_of_target(origin, value, NULL)
                   : (struct container){0};

    const struct type *definition = type_definition(value.type);
    const struct member_list *list = type_members(definition);
    const char *name = type_qualified_name(definition) ?: "";

    if (list->variants)
        return enum_of(origin, value, list);
    if (is_tuple(list))
        return (struct container){.kind = CONTAINER_TUPLE};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_has_prefix(name, types[i].name) && strchr("<", name[strlen(types[i].name)]))
            return types[i].open(origin, value);
    }
    return fat_pointer_of(origin, value, past_pointer(name));
}

/* Recognizes Rust's strings, slices, smart pointers and tuples. */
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
        return rust_enum(origin, value);
    if (is_rust_tuple(list))
        return (struct container){.kind = CONTAINER_TUPLE};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_has_prefix(name, types[i].name) && strchr("<", name[strlen(types[i].name)]))
            return types[i].open(origin, value);
    }
    return fat_pointer_of(origin, value, past_pointer(name));
}

/* Recognizes Rust's trait objects and its io::Error, whose contents depend on a word's value. */
#include "containers.h"

struct container rust_trait_object(const struct type_origin *origin, struct value pointer)
{
    struct arena *trees = origin->trees;
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value data = part_at(origin, pointer, "pointer"),
                 table = part_at(origin, pointer, "vtable");
    struct alternative other = {.name = "dyn", .payload = data, .is_opaque = true};

    if (!origin->shows_dynamic_types || !type_is_address(data.type) || !type_is_address(table.type))
        return (struct container){0};
    FOR_EACH (const struct dynamic_type, type,
              dynamic_types(origin->source, LANGUAGE_RUST, pointer.type)) {
        struct alternative known = {
            .name = type->name,
            .when = has_dynamic_type(trees, number_in(origin, table), type),
            .payload = value_in_memory(trees, type->type, number_in(origin, data), NULL),
            .is_optional = true};
        g_array_append_val(alternatives, known);
    }
    g_array_append_val(alternatives, other);

    struct container choice = choice_of(origin, alternatives);
    choice.is_dynamic = true;
    return choice;
}

static const struct type *library_type(const struct type_origin *origin, const char *name)
{
    g_autofree char *path = g_strconcat("io::error::", name, NULL);
    g_autoptr(GPtrArray) found =
        types_named(origin->source, &(struct type_query){.name = path}, NULL);

    return found && found->len ? found->pdata[0] : NULL;
}

/*
 * On 64-bit machines the error is one word, whose two low bits say what the rest is. The debug
 * information does not describe that, so this relies on the name of the module that packs it.
 */
struct container rust_io_error(const struct type_origin *origin, struct value error)
{
    enum { TAG_MESSAGE, TAG_CUSTOM, TAG_OS, TAG_KIND, TAG_BITS = 2, HALF_BITS = 32 };
    struct arena *trees = origin->trees;
    struct value packed = part_at(origin, error, "repr");

    if (!packed.type || !g_str_has_suffix(type_qualified_name(type_definition(packed.type)) ?: "",
                                          "::repr_bitpacked::Repr"))
        return (struct container){0};
    const struct expr *word = number_in(origin, first_pointer_in(packed));
    const struct expr *half = expr_bits(trees, word, HALF_BITS, HALF_BITS);
    struct alternative each[] = {
        [TAG_MESSAGE] = {.name = "SimpleMessage",
                         .payload = value_in_memory(trees, library_type(origin, "SimpleMessage"),
                                                    word, NULL)},
        [TAG_CUSTOM] = {.name = "Custom",
                        .payload = value_in_memory(trees, library_type(origin, "Custom"),
                                                   expr_offset(trees, word, -TAG_CUSTOM), NULL)},
        [TAG_OS] = {.name = "Os", .payload = value_computed(trees, type_of_errno(), half, NULL)},
        [TAG_KIND] = {.name = "Simple",
                      .payload =
                          value_computed(trees, library_type(origin, "ErrorKind"), half, NULL)}};

    for (unsigned tag = 0; tag < G_N_ELEMENTS(each); tag++)
        each[tag].when = expr_binary(trees, EXPR_EQUAL, expr_bits(trees, word, 0, TAG_BITS),
                                     expr_constant(trees, tag));
    g_autoptr(GArray) alternatives =
        g_array_append_vals(ARRAY_OF(struct alternative), each, G_N_ELEMENTS(each));
    struct container choice = choice_of(origin, alternatives);
    choice.is_dynamic = true;
    return choice;
}

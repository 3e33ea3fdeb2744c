/* Reads C++'s run-time type information, which the Itanium ABI lays out for every compiler. */
#include "containers.h"
#include "value/dynamic_values.h"

enum { WORD = sizeof(uint64_t), MOST_BASES = 3, MOST_NAME_BYTES = 64 };

static const struct expr *word_at(struct arena *trees, const struct expr *address, int64_t offset)
{
    return expr_load(trees, expr_offset(trees, address, offset), WORD);
}

/* A vtable pointer has the object's std::type_info just before it, and that has the mangled name.
 */
static const struct expr *type_info_of(struct arena *trees, const struct expr *object)
{
    return word_at(trees, word_at(trees, object, 0), -WORD);
}

static struct alternative named_address(struct arena *trees, const struct expr *type_info,
                                        const struct expr *address)
{
    return (struct alternative){
        .payload = value_computed(trees, type_pointer_to(trees, NULL), address, NULL),
        .is_opaque = true,
        .name_start = word_at(trees, type_info, WORD)};
}

static bool has_vtable(struct value object, unsigned depth)
{
    const struct type *definition =
        type_kind(object.type) == TYPE_STRUCT ? type_definition(object.type) : NULL;

    /* A compiler leaves out the members of a class only if another file has its vtable. */
    if (!definition || depth > MOST_TYPE_DEPTH)
        return type_kind(object.type) == TYPE_STRUCT &&
               g_str_has_prefix(type_plain_name(object.type), "exception");
    FOR_EACH (const struct member, member, type_members(definition)->members) {
        if (member->kind == MEMBER_BASE ? has_vtable(value_of_member(object, member), depth + 1)
                                        : g_str_has_prefix(member->name ?: "", "_vptr"))
            return true;
    }
    return false;
}

struct container cpp_dynamic_object(const struct type_origin *origin, struct value object)
{
    struct arena *trees = origin->trees;
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);

    if (!has_vtable(object, 0))
        return (struct container){0};
    const struct expr *address = address_in(origin, object), *table = word_at(trees, address, 0);
    const struct expr *whole =
        expr_binary(trees, EXPR_ADD, address, word_at(trees, table, -2L * WORD));
    struct alternative null = {
        .is_nil = address, .nil_meaning = MEANING_NONE, .when = expr_not(trees, address)};
    struct alternative other = named_address(trees, type_info_of(trees, address), whole);

    g_array_append_val(alternatives, null);
    FOR_EACH (const struct dynamic_type, type,
              dynamic_types(origin->source, LANGUAGE_CPP, object.type)) {
        struct alternative known = {.name = type->name,
                                    .when = has_dynamic_type(trees, table, type),
                                    .payload = value_in_memory(trees, type->type, whole, NULL),
                                    .is_optional = true};
        g_array_append_val(alternatives, known);
    }
    g_array_append_val(alternatives, other);
    return choice_of(origin, alternatives);
}

static const struct expr *has_name(struct arena *trees, const struct expr *type_info,
                                   const char *name)
{
    struct text_test test = {.extent = {.most_bytes = MOST_NAME_BYTES, .ends_at_zero = true},
                             .pattern = name};

    return expr_of(trees, (struct expr){.op = EXPR_MATCH,
                                        .test = arena_copy(trees, &test, sizeof(test)),
                                        .a = word_at(trees, type_info, WORD)});
}

/* Only a class with a single base, at its own address, has a __si_class_type_info that points to
 * it. */
static const struct expr *is_standard_error(struct arena *trees, const struct expr *type_info,
                                            unsigned bases)
{
    const struct expr *is_itself =
        expr_binary(trees, EXPR_EITHER, has_name(trees, type_info, "St13runtime_error"),
                    has_name(trees, type_info, "St11logic_error"));
    if (!bases)
        return is_itself;
    const struct expr *has_base =
        has_name(trees, type_info_of(trees, type_info), "N10__cxxabiv120__si_class_type_infoE");
    const struct expr *by_base = expr_choose(
        trees, has_base, is_standard_error(trees, word_at(trees, type_info, 2L * WORD), bases - 1),
        expr_constant(trees, false));

    return expr_choose(trees, is_itself, expr_constant(trees, true), by_base);
}

/* In libstdc++ and in libc++, those two classes have a pointer to their message after the vtable's.
 */
struct container cpp_exception(const struct type_origin *origin, const struct expr *object,
                               const struct expr *type_info)
{
    struct arena *trees = origin->trees;
    struct alternative both[] = {named_address(trees, type_info, word_at(trees, object, WORD)),
                                 named_address(trees, type_info, object)};

    both[0].when = is_standard_error(trees, type_info, MOST_BASES);
    both[0].is_text = true;
    both[0].is_opaque = false;
    g_autoptr(GArray) alternatives =
        g_array_append_vals(ARRAY_OF(struct alternative), both, G_N_ELEMENTS(both));
    return choice_of(origin, alternatives);
}

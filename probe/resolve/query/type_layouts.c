#include "resolve/type_layouts.h"

#include "resolve/inquiry.h"

struct type_search {
    const char *text;
    struct type_query query;
    GArray *layouts;
};

static void clear_member(void *member)
{
    g_free(((struct laid_member *)member)->type);
}

static void clear_layout(void *data)
{
    struct type_layout *layout = data;
    g_free(layout->name);
    g_free(layout->meaning);
    g_array_unref(layout->members);
}

/* Adds the array lengths, which type_name() leaves out. */
static char *name_with_lengths(const struct type *type)
{
    g_autoptr(GString) lengths = g_string_new(NULL);
    for (int depth = 0;
         type_kind(type) == TYPE_ARRAY && !*type_plain_name(type) && depth < MOST_TYPE_DEPTH;
         depth++) {
        uint64_t count = type_array_layout(type).count;
        g_string_append_printf(lengths, count ? "[%" PRIu64 "]" : "[]", count);
        type = type_target(type);
    }
    g_autofree char *element = type_name(type);
    return g_strconcat(element, lengths->str, NULL);
}

static void add_members(struct value object, unsigned depth, GArray *members)
{
    const struct type *definition = type_definition(object.type);
    if (type_kind(definition) != TYPE_STRUCT || depth > MOST_TYPE_DEPTH)
        return;
    const GArray *own = type_members(definition)->members;

    FOR_EACH (struct member, member, own) {
        if (member->kind == MEMBER_STATIC)
            continue;
        struct value value = value_of_member(object, member);
        struct laid_member laid = {.name = member->name,
                                   .type = name_with_lengths(value.type),
                                   .depth = depth,
                                   .has_offset = value.location.pieces == object.location.pieces,
                                   .bit = value.bit,
                                   .size = type_size(value.type),
                                   .bit_size = value.bit_size};
        g_array_append_val(members, laid);
        if (!member->name && laid.has_offset)
            add_members(value, depth + 1, members);
    }
}

static struct type_layout layout_of(struct arena *trees, const struct type *type)
{
    struct type_layout layout = {.name = type_name(type),
                                 .size = type_size(type),
                                 .members = ARRAY_OF(struct laid_member),
                                 .is_signed = type_kind(type) == TYPE_SIGNED};
    const struct type *definition = type_definition(type);

    if (definition && definition != type)
        layout.meaning = name_with_lengths(definition);
    if (type_is_enumeration(type))
        layout.enumerators = type_enumerators(type);
    g_array_set_clear_func(layout.members, clear_member);
    add_members(value_of_type(trees, type), 0, layout.members);
    return layout;
}

static bool find_in(const struct target *target, void *data, GError **error)
{
    const struct type_search *search = data;
    struct image *image = target->image;
    g_autoptr(GPtrArray) types =
        image_load_source(image, error) ? types_named(image->source, &search->query, error) : NULL;
    if (!types)
        return false;

    FOR_EACH_POINTER (const struct type, type, types) {
        struct type_layout layout = layout_of(image->trees, type);
        g_array_append_val(search->layouts, layout);
    }
    return types->len || FAIL(error, ERROR_NOT_FOUND,
                              "Failed to find the type '%s'. The debug information has only the "
                              "types that the code uses.",
                              search->text);
}

GArray *type_layouts_find(struct targets *targets, struct target_request request, const char *text,
                          GError **error)
{
    static const char *const keywords[] = {"struct", "union", "class", "enum", NULL};
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    g_autofree char *first_word = g_strndup(trimmed, strcspn(trimmed, " \t"));
    const char *rest = trimmed + strlen(first_word);
    bool has_keyword = g_strv_contains(keywords, first_word);
    g_autoptr(GArray) layouts = ARRAY_OF(struct type_layout);
    struct type_search search = {
        .text = trimmed,
        .query = {.keyword = has_keyword ? first_word : NULL,
                  .name = has_keyword ? rest + strspn(rest, " \t") : trimmed},
        .layouts = layouts};
    struct inquiry inquiry = {.request = request,
                              .sought = {.kind = SOUGHT_TYPE, .name = search.query.name},
                              .ask = find_in,
                              .data = &search};

    g_array_set_clear_func(layouts, clear_layout);
    if (!*search.query.name)
        return FAIL_NULL(error, ERROR_USAGE,
                         "Error: --type takes a type's name, as in 'struct sock'.");
    return targets_ask(targets, &inquiry, error) ? g_steal_pointer(&layouts) : NULL;
}

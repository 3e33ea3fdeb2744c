/* Finds a member by name, in a struct or among its base classes. */
#include "value/type_reader.h"

enum { MOST_STEPS = 100000 };

/* One member of one subobject. A class that inherits a base twice has two of its subobjects. */
struct match {
    const void *id;
    const char *virtual_base; /* the name of the last one on the way to it; or NULL */
    int64_t bit;
};

struct member_search {
    const char *name;
    const char *base; /* the class in "Base::name", until it is reached */
    GPtrArray *seen;  /* may be NULL */
    unsigned steps;
    const char *virtual_base; /* the name of the last one that the search has entered; or NULL */
    struct match found;
    bool is_ambiguous;
};

struct value value_of_member(struct value object, const struct member *member)
{
    const struct type *definition = type_definition(object.type);
    definition->reader->enter_member(definition, member, &object);
    return object;
}

static bool is_class_named(const struct type *definition, const char *wanted)
{
    g_autofree char *full = g_strconcat("::", type_qualified_name(definition), NULL);
    g_autofree char *tail = g_strconcat("::", wanted, NULL);
    full[strcspn(full, "<")] = '\0';
    return g_str_has_suffix(full, tail);
}

static bool find_member(struct member_search *search, struct value *value, unsigned depth);

static void note_match(struct member_search *search, const struct member *member, int64_t bit)
{
    struct match earlier = search->found, match = {.id = member->entry.id};
    if (member->kind != MEMBER_STATIC) {
        match.virtual_base = search->virtual_base;
        match.bit = bit;
    }
    search->is_ambiguous |=
        earlier.id && (earlier.id != match.id || earlier.bit != match.bit ||
                       g_strcmp0(earlier.virtual_base, match.virtual_base) != 0);
    search->found = match;
}

/* The members of an anonymous struct or union count as the outer struct's own. */
static bool find_own(struct member_search *search, const GArray *members, struct value *value,
                     unsigned depth)
{
    FOR_EACH (struct member, member, members) {
        if (member->kind == MEMBER_BASE)
            continue;
        if (member->name && strcmp(member->name, search->name) != 0) {
            if (search->seen)
                g_ptr_array_add(search->seen, (void *)member->name);
            continue;
        }
        struct value inner = value_of_member(*value, member);
        if (member->name) {
            note_match(search, member, inner.bit);
        } else if (!find_member(search, &inner, depth + 1)) {
            continue;
        }
        *value = inner;
        return true;
    }
    return false;
}

/* Every base is searched, so that a name that several of them have is found to be ambiguous. */
static bool find_inherited(struct member_search *search, const GArray *members, struct value *value,
                           unsigned depth)
{
    struct value object = *value;
    const char *outer_base = search->virtual_base;
    bool is_found = false;

    FOR_EACH (struct member, member, members) {
        if (member->kind != MEMBER_BASE)
            continue;
        struct value inner = value_of_member(object, member);
        /* A virtual base is found through the vtable, so it has a location of its own. */
        bool is_virtual = inner.location.pieces != object.location.pieces;
        search->virtual_base = is_virtual ? type_plain_name(inner.type) : outer_base;
        if (find_member(search, &inner, depth + 1) && !is_found) {
            *value = inner;
            is_found = true;
        }
    }
    search->virtual_base = outer_base;
    return is_found;
}

static bool find_member(struct member_search *search, struct value *value, unsigned depth)
{
    const struct type *definition = type_definition(value->type);
    if (type_kind(definition) != TYPE_STRUCT || depth > MOST_TYPE_DEPTH ||
        ++search->steps > MOST_STEPS)
        return false;

    const GArray *members = type_members(definition)->members;
    const char *base = search->base;
    if (base && !is_class_named(definition, base))
        return find_inherited(search, members, value, depth);

    const struct type_reader *reader = definition->reader;
    search->base = NULL;
    bool is_found =
        (reader->class_enumerator && reader->class_enumerator(definition, search->name, value)) ||
        find_own(search, members, value, depth) || find_inherited(search, members, value, depth);
    search->base = base;
    return is_found;
}

static bool fail_without_member(const struct type *type, const char *name, GError **error)
{
    g_autofree char *owner = type_name(type);
    if (type_kind(type) != TYPE_STRUCT)
        return FAIL(error, ERROR_FAILED, "%s is not a structure, so it has no member %s.", owner,
                    name);
    if (!type_definition(type))
        return FAIL(
            error, ERROR_FAILED,
            "%s is only declared here, and the debug information has no single definition of it.",
            owner);
    return FAIL(error, ERROR_FAILED, "%s has no member %s.", owner, name);
}

bool value_member(struct arena *trees, struct value *value, const char *name, GPtrArray *names,
                  GError **error)
{
    const char *colons = g_strrstr(name, "::");
    g_autofree char *base = colons ? g_strndup(name, colons - name) : NULL;
    struct member_search search = {.name = colons ? colons + 2 : name, .base = base, .seen = names};

    if (!find_member(&search, value, 0))
        return fail_without_member(value->type, name, error);
    if (search.is_ambiguous)
        return FAIL(error, ERROR_AMBIGUOUS,
                    "'%s' is ambiguous: several base classes have a member of that name. Write it "
                    "as Base::%s.",
                    name, search.name);
    value_see_through_reference(trees, value);
    return true;
}

bool value_at_path(struct arena *trees, struct value *value, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 0);
    for (char **name = names; *name; name++) {
        if (type_is_address(value->type) && !value_first_element(trees, value, NULL))
            return false;
        if (!value_member(trees, value, *name, NULL, NULL))
            return false;
    }
    return true;
}

int64_t type_offset_of(struct arena *trees, const struct type *type, const char *path)
{
    struct value member = value_in_memory(trees, type, expr_constant(trees, 0), NULL);
    const char *why;
    const struct expr *address =
        value_at_path(trees, &member, path) ? value_address(trees, &member, &why) : NULL;
    return address && address->op == EXPR_CONSTANT ? (int64_t)address->value : -1;
}

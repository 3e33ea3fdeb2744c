#include "member_names.h"

#include "resolve/nearest.h"

enum { MOST_LEVELS = 6, MOST_MEMBERS_SEEN = 20000 };

struct member_walk {
    struct nearest nearest;
    GStringChunk *paths; /* It owns the names that `nearest` borrows. */
    unsigned seen;
};

/* C programs begin the names of a struct's members with one prefix, such as sk_ or skc_. */
static bool differ_only_in_prefix(const char *a, const char *b)
{
    const char *rest = strchr(a, '_'), *other_rest = strchr(b, '_');
    return rest && other_rest && rest[1] && strcmp(rest, other_rest) == 0;
}

static void consider_nested(struct member_walk *walk, const char *name, const char *path)
{
    struct nearest alone = nearest_to(walk->nearest.wanted);

    nearest_consider(&alone, name);
    if (!alone.has_seen_wanted && !alone.count && !differ_only_in_prefix(alone.wanted, name))
        return;
    unsigned distance = alone.has_seen_wanted ? 0
                        : alone.count         ? alone.distances[0]
                                              : alone.tolerance + 1;
    nearest_rank(&walk->nearest, g_string_chunk_insert(walk->paths, path), distance);
}

/* `prefix` is the path to the object with a dot after it, or empty. Pointers are not followed. */
static void walk_members(struct member_walk *walk, struct value object, const char *prefix,
                         unsigned level)
{
    const struct type *definition = type_definition(object.type);

    if (type_kind(definition) != TYPE_STRUCT || level > MOST_LEVELS)
        return;
    FOR_EACH (const struct member, member, type_members(definition)->members) {
        if (member->kind == MEMBER_STATIC || ++walk->seen > MOST_MEMBERS_SEEN)
            continue;
        g_autofree char *path = g_strconcat(prefix, member->name, NULL);
        g_autofree char *inner_prefix = g_strconcat(path, member->name ? "." : "", NULL);

        if (member->name && *prefix)
            consider_nested(walk, member->name, path);
        walk_members(walk, value_of_member(object, member), inner_prefix, level + 1);
    }
}

char *suggest_members(struct value object, const char *wanted, const GPtrArray *own_names)
{
    g_autoptr(GStringChunk) paths = g_string_chunk_new(256);
    struct member_walk walk = {.nearest = nearest_to(wanted), .paths = paths};

    FOR_EACH_POINTER (const char, name, own_names)
        nearest_consider(&walk.nearest, name);
    walk_members(&walk, object, "", 0);
    return walk.nearest.count ? nearest_question(&walk.nearest) : nearest_among(wanted, own_names);
}

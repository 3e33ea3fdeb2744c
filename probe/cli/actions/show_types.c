/* Implements -V --type, which prints the layout of a type. */
#include "actions.h"

#include "resolve/type_layouts.h"

static json_object *json_member(const struct laid_member *member)
{
    json_object *object = json_object_new_object();
    json_put(object, "name", json_text(member->name));
    json_put(object, "type", json_text(member->type));
    json_put(object, "offset", member->has_offset ? json_object_new_uint64(member->bit / 8) : NULL);
    json_put(object, "size", json_object_new_uint64(member->size));
    json_put(object, "depth", json_object_new_uint64(member->depth));
    if (member->bit_size) {
        json_put(object, "bit_offset", json_object_new_uint64(member->bit % 8));
        json_put(object, "bit_size", json_object_new_uint64(member->bit_size));
    }
    return object;
}

static void print_json_layout(const struct type_layout *layout)
{
    json_object *object = json_object_new_object(), *members = json_object_new_array();
    FOR_EACH (struct laid_member, member, layout->members)
        json_object_array_add(members, json_member(member));
    json_put(object, "type", json_text(layout->name));
    json_put(object, "size", json_object_new_uint64(layout->size));
    json_put(object, "members", members);
    if (layout->meaning)
        json_put(object, "means", json_text(layout->meaning));
    if (layout->enumerators) {
        json_object *enumerators = json_object_new_array();
        FOR_EACH (struct enumerator, enumerator, layout->enumerators) {
            json_object *entry = json_object_new_object();
            json_put(entry, "name", json_text(enumerator->name));
            json_put(entry, "value",
                     layout->is_signed ? json_object_new_int64((int64_t)enumerator->value)
                                       : json_object_new_uint64(enumerator->value));
            json_object_array_add(enumerators, entry);
        }
        json_put(object, "enumerators", enumerators);
    }
    print_json(object);
}

/* A bitfield's offset is printed as "BYTE:BIT", and its size as ":BITS". */
static void print_member(const struct laid_member *member)
{
    g_autofree char *offset =
        !member->has_offset ? g_strdup("?")
        : member->bit_size
            ? g_strdup_printf("%" PRIu64 ":%u", member->bit / 8, (unsigned)(member->bit % 8))
            : g_strdup_printf("%" PRIu64, member->bit / 8);
    g_autofree char *size = member->bit_size ? g_strdup_printf(":%u", member->bit_size)
                                             : g_strdup_printf("%" PRIu64, member->size);
    print_line("%8s %6s  %*s%s%s%s", offset, size, (int)member->depth * 2, "", member->type,
               member->name ? " " : "", member->name ?: "");
}

static void print_layout(const struct type_layout *layout)
{
    print_line("%s%s%s: %" PRIu64 " byte%s", layout->name, layout->meaning ? " is " : "",
               layout->meaning ?: "", layout->size, layout->size == 1 ? "" : "s");
    if (layout->members->len)
        print_line("%8s %6s  %s", "Offset", "Size", "Member");
    FOR_EACH (struct laid_member, member, layout->members)
        print_member(member);
    if (!layout->enumerators)
        return;
    FOR_EACH (struct enumerator, enumerator, layout->enumerators)
        print_line(layout->is_signed ? "%15" PRId64 "  %s" : "%15" PRIu64 "  %s", enumerator->value,
                   enumerator->name);
}

bool show_types(struct probe_options *options, struct targets *targets, GError **error)
{
    FOR_EACH_POINTER (const char, text, options->types) {
        g_autoptr(GArray) layouts = type_layouts_find(targets, options->common.target, text, error);
        if (!layouts)
            return false;
        output_page();
        FOR_EACH (struct type_layout, layout, layouts)
            (options->common.json ? print_json_layout : print_layout)(layout);
    }
    return true;
}

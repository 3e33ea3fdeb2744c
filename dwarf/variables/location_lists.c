/* Parses, sorts and caches location lists with their views. */
#include "location_lists.h"

#include "../files/compile_units.h"
#include "base/cursor.h"
#include "dwarf/statements.h"
#include "operations.h"
#include "translate.h"

struct sorted_entry {
    struct location_entry entry; /* first, since its start is the key */
    unsigned position;           /* its index in the original list, where the first match wins */
    uint64_t furthest_end;       /* of this entry and those that are sorted before it */
};

struct location_list {
    Dwarf_Attribute attribute;
    GArray *entries; /* struct sorted_entry */
    bool has_views;
    bool is_cut_short; /* by an expression that libdw cannot decode */
};

static void free_list(void *list)
{
    g_array_unref(((struct location_list *)list)->entries);
    g_free(list);
}

static bool find_views(struct debug_info *info, Dwarf_Die *die, struct cursor *views)
{
    const struct debug_sections *sections = sections_of(info, die->cu);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Half version;

    if (!sections ||
        dwarf_formudata(dwarf_attr(die, DW_AT_GNU_locviews, &attribute), &offset) != 0 ||
        dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return false;
    *views = cursor_at(version >= 5 ? sections->loclists : sections->loc, offset);
    return true;
}

static void read_entries(struct location_list *list, struct cursor views)
{
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;
    ptrdiff_t at = 0;

    while ((at = dwarf_getlocations(&list->attribute, at, &base, &start, &end, &ops, &count)) > 0) {
        struct sorted_entry sorted = {
            .entry = {.start = start, .end = end, .ops = ops, .count = count},
            .position = list->entries->len};
        sorted.entry.first_view = cursor_uleb(&views);
        sorted.entry.end_view = cursor_uleb(&views);
        g_array_append_val(list->entries, sorted);
    }
    list->is_cut_short = at < 0;
}

static void sort_entries(GArray *entries)
{
    uint64_t furthest_end = 0;

    g_array_sort(entries, compare_starts);
    FOR_EACH (struct sorted_entry, sorted, entries) {
        furthest_end = MAX(furthest_end, sorted->entry.end);
        sorted->furthest_end = furthest_end;
    }
}

const struct location_list *location_list_of(struct debug_info *info, Dwarf_Die *die,
                                             Dwarf_Attribute *attribute)
{
    if (!info->location_lists)
        info->location_lists =
            arena_adopt(info->arena, g_hash_table_new_full(NULL, NULL, NULL, free_list),
                        (GDestroyNotify)g_hash_table_unref);
    struct location_list *list = g_hash_table_lookup(info->location_lists, die->addr);
    if (list)
        return list;

    struct cursor views = cursor_at((struct bytes){0}, 0);
    list = g_new(struct location_list, 1);
    *list = (struct location_list){.attribute = *attribute,
                                   .entries = ARRAY_OF(struct sorted_entry),
                                   .has_views = find_views(info, die, &views)};
    read_entries(list, views);
    sort_entries(list->entries);
    g_hash_table_insert(info->location_lists, die->addr, list);
    return list;
}

bool location_list_has_views(const struct location_list *list)
{
    return list->has_views;
}

bool variable_has_location_list(const struct variable *variable)
{
    Dwarf_Die die = die_of_entry(variable->entry);
    Dwarf_Attribute attribute;
    return location_attribute(&die, DW_AT_location, &attribute) && is_location_list(&attribute);
}

struct query {
    bool (*holds)(const struct location_entry *entry, const struct query *query);
    uint64_t address;
    unsigned view;
};

static const struct location_entry *first_that_holds(const struct location_list *list,
                                                     const struct query *query)
{
    const struct sorted_entry *first = NULL;

    for (size_t i = count_elements_up_to(list->entries, query->address); i-- > 0;) {
        const struct sorted_entry *sorted = &g_array_index(list->entries, struct sorted_entry, i);
        if (sorted->furthest_end < query->address)
            break;
        if (query->holds(&sorted->entry, query) && (!first || sorted->position < first->position))
            first = sorted;
    }
    return first ? &first->entry : NULL;
}

static bool covers_instruction(const struct location_entry *entry, const struct query *query)
{
    return query->address < entry->end;
}

static bool ends_after_view(const struct location_entry *entry, const struct query *query)
{
    return entry->end == query->address && query->view < entry->end_view &&
           (entry->start < entry->end || entry->first_view <= query->view);
}

static bool is_empty_range(const struct location_entry *entry, const struct query *query)
{
    return entry->start == query->address && entry->end == query->address;
}

int location_list_find(const struct location_list *list, uint64_t address,
                       struct location_entry *found)
{
    const struct location_entry *entry =
        first_that_holds(list, &(struct query){.holds = covers_instruction, .address = address});
    if (entry)
        *found = *entry;
    if (entry || !list->is_cut_short)
        return entry != NULL;

    /* libdw can step over an entry that it cannot decode, but only when it seeks one address. */
    Dwarf_Attribute attribute = list->attribute;
    Dwarf_Op *ops = NULL;
    *found = (struct location_entry){0};
    int count = dwarf_getlocation_addr(&attribute, address, &ops, &found->count, 1);
    found->ops = ops;
    return count;
}

const struct location_entry *location_list_find_ending(const struct location_list *list,
                                                       uint64_t address, unsigned view)
{
    /* Where the views cannot be read, as in a .dwo file, an empty range still comes first. */
    struct query query = {.holds = list->has_views ? ends_after_view : is_empty_range,
                          .address = address,
                          .view = view};
    return first_that_holds(list, &query);
}

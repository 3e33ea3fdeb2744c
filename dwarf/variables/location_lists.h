/*
 * A variable's location list, sorted by address. libdw reads a list from its start for each
 * question, which is quadratic for a probe on every line, and it leaves out gcc's views.
 */
#pragma once

#include "../debug_info_private.h"

struct location_entry {
    uint64_t start, end;
    /* Views order the statements that share an address. They are 0 in a list without them. */
    uint64_t first_view, end_view;
    const Dwarf_Op *ops;
    size_t count;
};

struct location_list;

/* `attribute` is the DW_AT_location of `die`. The list lasts as long as `info`. */
const struct location_list *location_list_of(struct debug_info *info, Dwarf_Die *die,
                                             Dwarf_Attribute *attribute);
bool location_list_has_views(const struct location_list *list);
/* Finds the entry for the instruction at an address. Returns 1, 0 for none, or -1 for an error. */
int location_list_find(const struct location_list *list, uint64_t address,
                       struct location_entry *found);
/* The entry that holds at this view, and ends before the address's instruction; or NULL. */
const struct location_entry *location_list_find_ending(const struct location_list *list,
                                                       uint64_t address, unsigned view);

/*
 * A reader of raw .debug_info that knows only the names of DIEs.
 *
 * libdw needs seconds to visit a kernel's 14 million DIEs, and cannot be shared between threads.
 * This reader compiles each abbreviation to a size, jumps over types and bodies, and touches
 * nothing but its own arguments, so that every core can take units. A unit that refers to
 * another file (dwz, split DWARF) is reported as foreign, and left to libdw.
 */
#pragma once

#include "../debug_info_private.h"
#include "base/cursor.h"
#include "dwarf/instances.h"

enum scan_result { SCAN_DONE, SCAN_FOREIGN, SCAN_DAMAGED, SCAN_TOO_DEEP };

/* Offsets in .debug_info of a function's copy, the copy that it sits in, and the outermost one. */
struct scanned_instance {
    uint64_t die, caller, function;
};

/* Buffers that one thread reuses from unit to unit. */
typedef struct scanner Scanner;

enum scan_depth {
    SCAN_OUTER_FUNCTIONS, /* assumes that C functions are not nested, and skips their bodies */
    SCAN_NESTED_FUNCTIONS,
};

struct scanner *scanner_new(const struct debug_sections *sections, enum scan_depth depth);
void scanner_free(struct scanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scanner, scanner_free)

/*
 * Appends the name of each function that the unit defines or inlines, including those defined only
 * for inlining.
 */
enum scan_result scan_names(struct scanner *scanner, uint64_t unit_offset, GPtrArray *names);
/* Appends a scanned_instance for each copy with code of each function that passes the test. */
enum scan_result scan_instances(struct scanner *scanner, uint64_t unit_offset,
                                const struct function_query *query, GArray *instances);

struct die_query {
    bool (*takes_tag)(int tag);
    const char *name;
};

/*
 * Appends the offset (uint64_t) of each matching DIE that is at the top level or only inside
 * namespaces.
 */
enum scan_result scan_outer_dies(struct scanner *scanner, uint64_t unit_offset,
                                 struct die_query query, GArray *offsets);
/*
 * Whether every unit is certain to hold the names of its own DIEs, judging by a quick scan of all
 * abbreviations.
 */
bool units_are_self_contained(const struct debug_sections *sections);

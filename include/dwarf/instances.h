/*
 * Facts about function instances that only DWARF has. Every instance that is passed in must come
 * from DWARF.
 */
#pragma once

#include "dwarf/debug_info.h"

enum { MOST_DIE_DEPTH = 1024, MOST_PADDING = 64 };

const char *source_file_base_name(const struct source_file *file);

/*
 * Like instances_find(), but walks every unit with libdw. Tests compare the fast search with this.
 */
GPtrArray *instances_find_plainly(struct debug_info *info, const struct function_query *query,
                                  GError **error);
/*
 * Returns an out-of-line function, followed by every instance (const struct instance *) that is
 * inlined in it. The array is shared, so the caller must unref it and must not change it.
 */
GPtrArray *instances_within(const struct instance *function);
/* Returns the innermost instance within `function` that contains the address. */
const struct instance *instance_innermost_at(const struct instance *function, uint64_t address);

/* Returns the instance that this one is directly inlined in, or NULL if it is out of line. */
const struct instance *instance_caller(const struct instance *instance);
bool instance_is_inlined_in(const struct instance *instance, const struct instance *caller);
/*
 * Returns the name of another function of the unit that was folded into this out-of-line one, or
 * NULL.
 */
const char *instance_merged_with(const struct instance *instance);
/*
 * gcc may describe a function only from the end of its patchable padding, as in an arm64 kernel.
 * These two convert between the called address and that described entry, and leave any other
 * address unchanged.
 */
uint64_t entry_past_padding(struct debug_info *info, uint64_t called);
uint64_t entry_before_padding(struct debug_info *info, uint64_t entry);
/*
 * Returns the location view of the entry, which tells it from other statements at the same address.
 */
unsigned instance_entry_view(const struct instance *instance);
/* Returns the instance's code (struct range), in the recorded order. */
GArray *instance_ranges(const struct instance *instance);
/*
 * Returns the file of the instance's declaration, as the line table of its code names it. Under LTO
 * the two names may differ.
 */
const struct source_file *instance_file_in_code(const struct instance *instance);
/* Returns the line of the instance's declaration, which is quicker to find than its file. */
unsigned instance_own_line(const struct instance *instance);
/* Returns 0 if the line is unknown. The variable must come from DWARF. */
unsigned variable_declared_line(const struct variable *variable);
/* Returns whether the compiler made up this local, as it does for a coroutine's state. */
bool variable_is_artificial(const struct variable *variable);
/* Returns false for a variable of an inner block or of an inlined function. */
bool variable_lasts_for_call(const struct place *place, const struct variable *variable);
struct position instance_call(const struct instance *instance);

/* One level of an inline chain. */
struct source_frame {
    const struct instance *instance;
    struct position position;
};

/* What the line table says of an address, even in assembly, which has no instances. */
struct position source_position_at(struct debug_info *info, uint64_t address);
/* Returns the inline chain (struct source_frame) at an address, innermost first. */
GArray *source_frames_at(struct debug_info *info, uint64_t address);

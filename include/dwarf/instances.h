/* What only DWARF tells of a function's copies. Each instance here must be one of its own. */
#pragma once

#include "dwarf/debug_info.h"

enum { MOST_DIE_DEPTH = 1024, MOST_PADDING = 64 };

const char *source_file_base_name(const struct source_file *file);

/* instances_find() by a libdw walk of every unit: the reference that tests hold the search to. */
GPtrArray *instances_find_plainly(struct debug_info *info, const struct function_query *query,
                                  GError **error);
/* An out-of-line function, then all (const struct instance *) that is inlined in it. The array
 * is shared, so the caller unrefs it and must not change it. */
GPtrArray *instances_within(const struct instance *function);
/* The innermost of those that holds the address. */
const struct instance *instance_innermost_at(const struct instance *function, uint64_t address);

/* The copy that it is inlined in directly; NULL for an out-of-line one. */
const struct instance *instance_caller(const struct instance *instance);
bool instance_is_inlined_in(const struct instance *instance, const struct instance *caller);
/* Another function of its unit whose identical code was folded into this out-of-line one, or NULL.
 */
const char *instance_merged_with(const struct instance *instance);
/*
 * gcc may describe a function only from the end of the padding that is kept for patching it, as in
 * an arm64 kernel. These go from the address that is called to that entry and back, and leave any
 * other address as it is.
 */
uint64_t entry_past_padding(struct debug_info *info, uint64_t called);
uint64_t entry_before_padding(struct debug_info *info, uint64_t entry);
/* Which of the statements that share the entry address is the entry. */
unsigned instance_entry_view(const struct instance *instance);
/* struct range, in the recorded order. */
GArray *instance_ranges(const struct instance *instance);
/* The file of its declaration as the rows of its code spell it, which under LTO may differ. */
const struct source_file *instance_file_in_code(const struct instance *instance);
/* The line of its declaration, which is quicker to find than the file. */
unsigned instance_own_line(const struct instance *instance);
/* 0 if that is not known. The variable must be one of DWARF's. */
unsigned variable_declared_line(const struct variable *variable);
struct position instance_call(const struct instance *instance);

/* One level of an inline chain. */
struct source_frame {
    const struct instance *instance;
    struct position position;
};

/* What the line table says of an address, even in assembly, which has no instances. */
struct position source_position_at(struct debug_info *info, uint64_t address);
/* The levels (struct source_frame) of an address, innermost first. */
GArray *source_frames_at(struct debug_info *info, uint64_t address);

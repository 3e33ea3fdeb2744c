/* Source lines as places in the code. */
#pragma once

#include "dwarf/instances.h"

struct statement {
    struct place place;
    const struct source_file *file;
    unsigned column;
    bool is_marker; /* the compiler marked where it begins, apart from any instruction */
};

/* A key for a hash table of the lines of one function's instances. */
static inline void *instance_line_key(const struct instance *instance, unsigned line)
{
    return KEY((uint64_t)instance->rank << 32 | line);
}

/* Whether `inner` is `outer`, or is inlined in it at any depth. */
static inline bool instance_is_within(const struct instance *inner, const struct instance *outer)
{
    while (inner && inner != outer)
        inner = instance_caller(inner);
    return inner;
}

/*
 * The statements of `file` in lines first..last whose code is in an out-of-line function, in
 * address order. Each has as its instance the inlined copy, or the function itself, whose text it
 * is.
 */
GArray *statements_in(const struct instance *function, const struct source_file *file,
                      unsigned first, unsigned last);
/* The same for all lines of all files, and at each address in the order in which they run. */
GArray *statements_of_function(const struct instance *function);
/* Whether each of them is a marker, even one that shares its row with an instruction. */
bool function_has_markers(const struct instance *function);
enum optimizer { OPTIMIZER_NONE, OPTIMIZER_GCC, OPTIMIZER_LLVM, OPTIMIZER_GO };
/* What has optimized an out-of-line function, as far as its debug information shows. */
enum optimizer function_optimizer(const struct instance *function);
/* Of those on one line, the places (struct place) where it begins rather than goes on. */
GArray *line_beginnings(const struct instance *function, const struct source_file *file,
                        unsigned line);
/* The places where one call of the instance begins: more than one if its code was duplicated. */
GArray *instance_beginnings(const struct instance *instance);

/* It is equal for places that lie in the same innermost block of one instance. */
const void *place_scope_key(const struct place *place);
/* Whether its location differs from one statement to another. It must be one of DWARF's. */
bool variable_has_location_list(const struct variable *variable);

/* An out-of-line function that has code from a file. */
struct file_user {
    const struct instance *function;
    const struct source_file *file;
};

/* Whether a path ends with the whole steps in `tail`, as "fs/namei.c" does with "namei.c". */
bool source_file_matches(const struct source_file *file, const char *tail);
/* The file_users with code in lines first..last of any file that matches `tail`. */
GArray *file_users_find(struct debug_info *info, const char *tail, unsigned first, unsigned last,
                        GError **error);

/* Where a function's stack frame is ready, going by the line table; its entry if that says nothing.
 */
uint64_t prologue_end(const struct instance *function);

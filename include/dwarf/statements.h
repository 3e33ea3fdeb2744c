/* Maps source lines to places in the code. */
#pragma once

#include "dwarf/instances.h"

struct statement {
    struct place place;
    const struct source_file *file;
    unsigned column;
    bool is_marker; /* the compiler marked its start with a row that has no instruction */
};

/*
 * A key for a hash table of the lines of instances. g_direct_hash() uses only the low 32 bits, so
 * the instance is mixed into those too. Otherwise all copies of an inlined line would collide.
 */
static inline void *instance_line_key(const struct instance *instance, unsigned line)
{
    const uint32_t golden_ratio = 0x9e3779b1;
    uint32_t rank = instance->rank;

    return KEY((uint64_t)rank << 32 | (line ^ rank * golden_ratio));
}

/* Whether `inner` is `outer`, or is inlined in it at any depth. */
static inline bool instance_is_within(const struct instance *inner, const struct instance *outer)
{
    while (inner && inner != outer)
        inner = instance_caller(inner);
    return inner;
}

/*
 * Returns the statements on lines first..last of `file` whose code is in an out-of-line function,
 * in address order. A statement's instance is the inlined copy, or the function itself, whose
 * source contains it.
 */
GArray *statements_in(const struct instance *function, const struct source_file *file,
                      unsigned first, unsigned last);
/*
 * Like statements_in(), for all lines of all files. Statements at one address are in the order in
 * which they run.
 */
GArray *statements_of_function(const struct instance *function);
/*
 * Whether the function has gcc's statement markers. If so, every statement is marked, even one that
 * shares its row with an instruction.
 */
bool function_has_markers(const struct instance *function);
enum optimizer { OPTIMIZER_NONE, OPTIMIZER_GCC, OPTIMIZER_LLVM, OPTIMIZER_GO };
/*
 * Returns which compiler has optimized an out-of-line function, as far as its debug information
 * shows.
 */
enum optimizer function_optimizer(const struct instance *function);
/*
 * Returns the places (struct place) where execution of a line begins, without those where it only
 * continues.
 */
GArray *line_beginnings(const struct instance *function, const struct source_file *file,
                        unsigned line);
/*
 * Returns the places where one call of the instance begins. There are several if its code was
 * duplicated.
 */
GArray *instance_beginnings(const struct instance *instance);

/* Returns a key that is equal for places in the same innermost block of one instance. */
const void *place_scope_key(const struct place *place);
/*
 * Whether the variable has a location list, so that its location may differ between statements. The
 * variable must come from DWARF.
 */
bool variable_has_location_list(const struct variable *variable);

/* An out-of-line function that has code from a file. */
struct file_user {
    const struct instance *function;
    const struct source_file *file;
};

/*
 * Whether the file's path ends with the whole components in `tail`, as "fs/namei.c" ends with
 * "namei.c".
 */
bool source_file_matches(const struct source_file *file, const char *tail);
/* Returns each struct file_user with code in lines first..last of any file that matches `tail`. */
GArray *file_users_find(struct debug_info *info, const char *tail, unsigned first, unsigned last,
                        GError **error);

/*
 * Returns the end of the function's prologue according to the line table, or its entry if the table
 * does not say.
 */
uint64_t prologue_end(const struct instance *function);

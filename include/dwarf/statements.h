/* Source lines as places in the code. */
#pragma once

#include "dwarf/instances.h"

enum { VIEW_LAST = UINT16_MAX };

/* A point in the code, and the scope whose variables count there. */
struct place {
    uint64_t address;
    struct instance instance; /* `die.addr` is NULL if no debug information covers the address */
    unsigned line;            /* 0 if it was not chosen by line */
    unsigned view;            /* which of the statements at the address, or VIEW_LAST */
    bool scope_is_unsure;     /* it may belong to another copy of the same function */
    bool is_past_prologue;    /* it stands for the function's entry */
    uint64_t
        before_last_store; /* if the instruction here saves the last parameter: the next address */
};

struct statement {
    struct place place;
    unsigned column;
    bool is_marker; /* the compiler marked where it begins, apart from any instruction */
};

/*
 * The statements of `file` in lines first..last whose code is in an out-of-line function, in
 * address order. Each has as its instance the inlined copy, or the function itself, whose text it
 * is.
 */
GArray *statements_in(struct image *image, const Dwarf_Die *function,
                      const struct source_file *file, unsigned first, unsigned last);
/* Of those on one line, the places (struct place) where it begins rather than goes on. */
GArray *line_beginnings(struct image *image, const Dwarf_Die *function,
                        const struct source_file *file, unsigned line);
/* The places where one call of the instance begins: more than one if its code was duplicated. */
GArray *instance_beginnings(struct image *image, const struct instance *instance);

/* An out-of-line function that has code from a file. */
struct file_user {
    Dwarf_Die function;
    const struct source_file *file;
};

/* Whether a path ends with the whole steps in `tail`, as "fs/namei.c" does with "namei.c". */
bool source_file_matches(const struct source_file *file, const char *tail);
/* The file_users with code in lines first..last of any file that matches `tail`. */
GArray *file_users_find(struct image *image, const char *tail, unsigned first, unsigned last,
                        GError **error);

/* Where a function's stack frame is ready, going by the line table; its entry if that says nothing.
 */
uint64_t prologue_end(struct image *image, const Dwarf_Die *function);

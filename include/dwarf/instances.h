/* The copies of a function's code: out of line, cloned, or inlined at any depth. */
#pragma once

#include "dwarf/image.h"

enum { MOST_DIE_DEPTH = 1024, MOST_PADDING = 64 };

struct source_file {
    const char *name; /* as recorded: "fs/namei.c" */
    const char *path; /* joined to the folder of the build; one object per path and image */
};

const char *source_file_base_name(const struct source_file *file);

struct position {
    const struct source_file *file; /* NULL if unknown */
    unsigned line, column;
};

struct instance {
    Dwarf_Die die;
    Dwarf_Die caller;   /* the copy that this one is inlined in; itself if none */
    Dwarf_Die function; /* the out-of-line function that holds the code */
};

/* Called from several threads at once. */
typedef bool name_filter(const char *name, const void *data);

/* A filter whose data is the one name that passes. */
name_filter name_equals;

/*
 * Each instance whose unqualified name passes the filter, unit by unit. If `name` is not NULL, the
 * filter passes nothing but that name, with or without template arguments.
 */
GArray *instances_find(struct image *image, const char *name, name_filter *filter, const void *data,
                       GError **error);
/* Whether a function of exactly this name has code. */
bool instances_exist(struct image *image, const char *name);
/* instances_find() by a libdw walk of every unit: the reference that tests hold the search to. */
GArray *instances_find_plainly(struct image *image, name_filter *filter, const void *data,
                               GError **error);
/* Calls `visit` with the name of each function, some more than once. */
void instances_each_name(struct image *image, void (*visit)(const char *name, void *data),
                         void *data);
/* An out-of-line function, then all that is inlined in it. */
GArray *instances_within(const Dwarf_Die *function);
/* The instances that hold an address, innermost first. Empty without debug information. */
GArray *instances_at(struct image *image, uint64_t address);
/* The first of those, for an address in a known out-of-line function. */
struct instance instance_innermost_at(const Dwarf_Die *function, uint64_t address);

/* Whether both are copies of one function, as far as one unit can tell. */
bool instance_has_same_origin(const struct instance *a, const struct instance *b);
bool instance_is_inlined(const struct instance *instance);
/* Whether it is the rest of a call that began elsewhere: a .part clone, perhaps inlined back. */
bool instance_is_fragment(struct image *image, const struct instance *instance);
/* Another function of its unit whose identical code was folded into this out-of-line one, or NULL.
 */
const char *instance_merged_with(struct image *image, const struct instance *instance);
const char *instance_name(const struct instance *instance);
/* With its namespaces and classes. */
const char *instance_qualified_name(struct image *image, const struct instance *instance);
/* A DW_LANG_ constant. */
int instance_language(const struct instance *instance);
bool language_is_c(uint64_t language);
/* 0 if it has no code. */
uint64_t instance_entry(const struct instance *instance);
/*
 * gcc may describe a function only from the end of the padding that is kept for patching it, as in
 * an arm64 kernel. These go from the address that is called to that entry and back, and leave any
 * other address as it is.
 */
uint64_t entry_past_padding(struct image *image, uint64_t called);
uint64_t entry_before_padding(struct image *image, uint64_t entry);
/* Which of the statements that share the entry address is the entry. */
unsigned instance_entry_view(const struct instance *instance);
/* struct range, in the recorded order. */
GArray *instance_ranges(const struct instance *instance);
struct position instance_declaration(struct image *image, const struct instance *instance);
/* The file of its declaration as the rows of its code spell it, which under LTO may differ. */
const struct source_file *instance_file_in_code(struct image *image,
                                                const struct instance *instance);
struct position instance_call(struct image *image, const struct instance *instance);

/* One level of an inline chain. */
struct source_frame {
    struct instance instance;
    struct position position;
};

/* What the line table says of an address, even in assembly, which has no instances. */
struct position source_position_at(struct image *image, uint64_t address);
/* The source_frames of an address, innermost first. */
GArray *source_frames_at(struct image *image, uint64_t address);

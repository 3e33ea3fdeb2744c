/*
 * Plans the changes to one file's code. A window is a few instructions that a jump replaces. The
 * jump leads to a trampoline, which calls the stub for each site, and runs those instructions.
 */
#pragma once

#include "raw_inputs.h"

struct patch_site {
    uint64_t address;
    const struct raw_layout *layout; /* NULL for a uprobe, whose instruction must stay in place */
    bool *is_patched;                /* It is set if the site is in a window. */
};

enum { MOST_PATCH_BYTES = 24 };

/* New bytes for the file's code. */
struct code_patch {
    uint64_t address;
    uint8_t size;
    bool leads_to_trampoline; /* Its last instruction depends on where the trampolines are. */
    uint8_t bytes[MOST_PATCH_BYTES];
};

/* All distances between the file and the trampolines are as if both were loaded at address 0. */
struct patched_file {
    struct image *image;
    GArray *patches;         /* struct code_patch, by address */
    GByteArray *trampolines; /* It begins with the stub, and also has the recipes. */
    GArray *references;      /* uint32_t: where the trampolines have a distance to the file */
};

/* The sites are sorted by address. Those at one address fire in their order. */
void patches_plan(struct patched_file *file, const GArray *sites);
/* `distance` is the address of the trampolines minus the file's bias. */
void patch_relocate(struct code_patch *patch, int64_t distance);
void reference_relocate(uint8_t *reference, int64_t distance);
/* How far from a patch its trampoline can be. */
extern const uint64_t trampoline_reach;

/* These return the sites from one address to another, or at one, as a range of indexes. */
struct range patch_sites_in(const GArray *sites, uint64_t first, uint64_t last);
struct range patch_sites_at(const GArray *sites, uint64_t address);
size_t recipe_bytes(const struct raw_layout *layout);
/* Appends the recipes of the sites with these indexes to the trampolines. */
void recipes_append(struct patched_file *file, const GArray *sites, struct range indexes);

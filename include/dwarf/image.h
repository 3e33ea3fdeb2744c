/*
 * An ELF file together with its debug information. Addresses in this layer are link addresses.
 * Whatever an image hands out lives as long as the image, and belongs to one thread.
 */
#pragma once

#include "common/base.h"

#include <elfutils/libdw.h>

enum image_kind { IMAGE_PROGRAM, IMAGE_KERNEL, IMAGE_MODULE };

/* Where to look for debug files and sources. Zero means the defaults. */
struct debug_search {
    const char *root;          /* looked in before "/" */
    const char *source_folder; /* looked in before the recorded paths */
    const char *debug_file;    /* a likely debug file, tried first */
    bool local_only;           /* never ask a debuginfod server */
    /* Called during a download, and with `done` negative at its end. `total` may be 0. */
    void (*progress)(const char *what, long done, long total);
};

struct range {
    uint64_t start, end;
};

typedef struct image Image;

struct image *image_open(const char *path, const struct debug_search *search, GError **error);
/* A kernel known only by a symbol list in the format of /proc/kallsyms. */
struct image *image_from_symbol_list(const char *name, const char *list, const char *why_no_dwarf);
/* The path of a debug file fetched from a debuginfod server; NULL, with no error, if none is set.
 */
char *image_download(const struct debug_search *search, const char *build_id, GError **error);
void image_free(struct image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Before a long run: copies its files into memory, unless they are large. */
void image_pin(struct image *image);
/* Whether a file that was not copied has been written to, so that nothing read now can be trusted.
 */
bool image_has_changed(const struct image *image);

const char *image_path(const struct image *image);
enum image_kind image_kind(const struct image *image);
const struct arch *image_arch(const struct image *image);
/* In hex; NULL if the file has none. */
const char *image_build_id(const struct image *image);
uint64_t image_entry_point(const struct image *image);
bool image_is_position_independent(const struct image *image);
/* False for a debug file or a symbol list, which describe code that they do not hold. */
bool image_has_code(const struct image *image);

/* Finds and opens the debug information on first use. */
Dwarf *image_dwarf(struct image *image, GError **error);
/* Why debug information that should be there, or a part of it, cannot be used; or NULL. */
const char *image_debug_gap(const struct image *image);

struct section {
    const char *name;
    uint64_t address, size, file_offset;
    const uint8_t *bytes; /* NULL if the file does not hold them */
    bool executable;
};

const struct section *image_section_at(const struct image *image, uint64_t address);
const struct section *image_section_named(const struct image *image, const char *name);
bool image_is_code(const struct image *image, uint64_t address);
/* The bytes from `address` to the end of their section, or NULL. */
const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t *available);
bool image_file_offset(const struct image *image, uint64_t address, uint64_t *file_offset);
bool image_address_of_offset(const struct image *image, uint64_t file_offset, uint64_t *address);

/* The link address that the pointer stored at `slot` holds once relocated, or 0. */
uint64_t image_pointer_at(struct image *image, uint64_t slot);
/* The GOT slot through which a library reaches its own data at `address`, or 0. */
uint64_t image_got_slot_for(struct image *image, uint64_t address);

/* Zeroed memory that is freed with the image. */
void *image_allocate(struct image *image, size_t size);
const char *image_keep_string(struct image *image, const char *text);

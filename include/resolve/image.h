/* An image is a binary together with its debug information, which is DWARF or BTF. */
#pragma once

#include "btf/btf_source.h"
#include "dwarf/debug_info.h"

typedef struct image {
    struct binary *binary;
    struct debug_info *info;     /* for lines, inlined calls and unwinding, which only DWARF has */
    struct debug_source *source; /* for functions, variables and types */
    struct arena *trees;         /* for expression trees and locations */
    struct arena *arena;         /* for anything else that must last as long as the image */
    /* For a kernel or module without DWARF, this is a sentence of advice. Otherwise it is NULL. */
    const char *how_to_get_dwarf;
    struct debug_source *prototypes; /* The BTF of a kernel that uses DWARF, once it is needed. */
    bool uses_btf;
    bool has_only_btf; /* there are no symbols to reveal clones and duplicate names */
} Image;

/* `search` may be NULL. */
struct image *image_open(const char *path, const struct debug_search *search, GError **error);
/* Creates an image of a kernel from only a symbol list, in the format of /proc/kallsyms. */
struct image *image_from_symbol_list(const char *name, const char *list, const struct arch *arch);
void image_free(struct image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Makes BTF the debug source of an image that lacks DWARF. `types` must outlive the image. */
void image_use_btf(struct image *image, struct btf_types *types, enum compiler compiler);
/* Fails if the image has neither DWARF nor BTF. */
bool image_load_source(struct image *image, GError **error);

/* Copies the image's files into memory, unless they are large. Call it before a long recording. */
void image_pin(struct image *image);
/*
 * Returns whether a file that was not copied has been modified. If so, nothing that is read from
 * the image can be trusted.
 */
bool image_has_changed(const struct image *image);

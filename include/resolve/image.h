/* A binary together with what describes it. */
#pragma once

#include "btf/btf_source.h"
#include "dwarf/debug_info.h"

typedef struct image {
    struct binary *binary;
    struct debug_info *info;     /* for lines, inlined calls and unwinding, which only DWARF has */
    struct debug_source *source; /* for functions, variables and types */
    struct arena *trees;         /* for expression trees and locations */
    struct arena *arena;         /* for anything else that must last as long as the image */
    /* For a kernel or module that has no DWARF, a sentence; else NULL. */
    const char *how_to_get_dwarf;
    bool uses_btf;
    bool has_only_btf; /* and so no symbols, which tell of clones and namesakes */
} Image;

/* `search` may be NULL. */
struct image *image_open(const char *path, const struct debug_search *search, GError **error);
/* A kernel known only by a symbol list in the format of /proc/kallsyms. */
struct image *image_from_symbol_list(const char *name, const char *list, const struct arch *arch);
void image_free(struct image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Makes BTF its source. The types must last as long as the image, which must lack DWARF. */
void image_use_btf(struct image *image, struct btf_types *types, enum compiler compiler);
/* Fails if it has no source of variables and types. */
bool image_load_source(struct image *image, GError **error);

/* Before a long run: copies its files into memory, unless they are large. */
void image_pin(struct image *image);
/* Whether a file that was not copied has been written to, so that nothing read now can be trusted.
 */
bool image_has_changed(const struct image *image);

/* A binary together with what describes it. */
#pragma once

#include "dwarf/debug_info.h"

typedef struct image {
    struct binary *binary;
    struct debug_info *info;     /* for lines, inlined calls and unwinding, which only DWARF has */
    struct debug_source *source; /* for functions, variables and types */
    struct arena *trees;         /* for expression trees and locations */
    struct arena *arena;         /* for anything else that must last as long as the image */
} Image;

/* `search` may be NULL. */
struct image *image_open(const char *path, const struct debug_search *search, GError **error);
/* A kernel known only by a symbol list in the format of /proc/kallsyms. */
struct image *image_from_symbol_list(const char *name, const char *list, const char *why_no_dwarf);
void image_free(struct image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* Before a long run: copies its files into memory, unless they are large. */
void image_pin(struct image *image);
/* Whether a file that was not copied has been written to, so that nothing read now can be trusted.
 */
bool image_has_changed(const struct image *image);

/*
 * The layout of one site's captures in a trace record. A slot is one fetch, numbered as in the
 * event's format. The first slot holds the site's number, so that sites with the same slots can
 * share a kernel event.
 */
#pragma once

#include "engine/engine.h"
#include "fetch.h"
#include "read_guards.h"

struct capture_slots {
    struct capture capture;
    int slot;                   /* NO_SLOT if the capture is computed, or is not read at all. */
    const struct expr *formula; /* Computes the capture from `inputs`; or NULL. */
    int inputs[MOST_INPUTS];    /* Slot numbers. */
    unsigned input_count;
};

typedef struct layout {
    const void *owner;
    GArray *captures;           /* struct laid_capture */
    GPtrArray *names, *fetches; /* char *, indexed by slot. */
    GArray *fallible;           /* The slots (int) whose reads can fail. */
    struct guards *guards;      /* NULL until layout_finish(). */
} Layout;

struct layout *layout_new(const struct watch *watch, unsigned site_number);
void layout_free(struct layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

void layout_add_site(struct layout *layout, const struct kernel_features *features,
                     const struct site *site, const struct watch *watch);
/*
 * Returns the kernel filter for as much of the test as the kernel can evaluate; or NULL. The arena
 * owns it.
 */
const char *layout_filter(const struct layout *layout, const struct expr *test,
                          struct arena *arena);
/* Adds a word whose fetch is passed to the kernel unchanged, and cannot fail. */
void layout_add_word(struct layout *layout, const char *name, const char *fetch);
/* Adds the guards, and checks the layout against the kernel's limits. */
bool layout_finish(struct layout *layout, enum guard_method method, const struct watch *watch,
                   GError **error);
/* Whether decoding needs the running kernel's KASLR offset. */
bool layout_needs_slide(const struct layout *layout);

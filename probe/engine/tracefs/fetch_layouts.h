/*
 * How one site's captures lie in a record. A slot is one fetch, and its index in the event's
 * format. The first holds the site's number, so that sites with the same slots can share a kernel
 * event.
 */
#pragma once

#include "engine/engine.h"
#include "fetch.h"
#include "read_guards.h"

struct laid_capture {
    struct capture capture;
    int slot;                  /* NO_SLOT if it is computed, or is not read at all */
    const struct expr *recipe; /* over `inputs`, if it is computed */
    int inputs[MOST_INPUTS];   /* slots */
    unsigned input_count;
};

typedef struct layout {
    const void *owner;
    GArray *captures;           /* struct laid_capture */
    GPtrArray *names, *fetches; /* char *, by slot */
    GArray *fallible;           /* the slots (int) whose reads can fail */
    struct guards *guards;      /* NULL until they are added */
} Layout;

struct layout *layout_new(const struct watch *watch, unsigned site_number);
void layout_free(struct layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

void layout_add_site(struct layout *layout, const struct kernel_features *features,
                     const struct site *site, const struct watch *watch);
/* What the kernel can do of a test on the site's fields, as a text in the arena; or NULL. */
const char *layout_filter(const struct layout *layout, const struct expr *test,
                          struct arena *arena);
/* A word that the kernel fetches as written, and that is always there. */
void layout_add_word(struct layout *layout, const char *name, const char *fetch);
/* Adds the guards, and holds the whole to the kernel's limits. */
bool layout_finish(struct layout *layout, enum guard_method method, const struct watch *watch,
                   GError **error);
/* Whether decoding it takes the running kernel's slide. */
bool layout_needs_slide(const struct layout *layout);

/* An arena allocator, whose memory is freed all at once. */
#pragma once

#include "base/base.h"

typedef struct arena Arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* The memory is zeroed. */
void *arena_allocate(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *object, size_t size);
/*
 * Like arena_copy(), but may return an earlier copy of the same bytes. The many sites of a large
 * plan mostly have equal parts, and most of its time would go to faulting in memory for them.
 */
const void *arena_share(struct arena *arena, const void *object, size_t size);
/* Interns a string, so that equal strings give the same pointer. `text` may be NULL. */
const char *arena_keep_string(struct arena *arena, const char *text);
/*
 * Makes the arena own `object`, and returns it. Objects are destroyed in reverse order of adoption.
 */
void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy);
/* The same for an object whose destructor takes its own type. */
#define ADOPT(arena, object, destroy) arena_adopt(arena, object, (GDestroyNotify)(destroy))
/* These return empty containers that the arena owns. */
GPtrArray *arena_pointer_array(struct arena *arena);
GArray *arena_array(struct arena *arena, size_t element_size);
GString *arena_text(struct arena *arena);

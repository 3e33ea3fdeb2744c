/* Memory that is freed all at once. */
#pragma once

#include "base/base.h"

typedef struct arena Arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Zeroed. */
void *arena_allocate(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *object, size_t size);
/* Equal texts give the same pointer. `text` may be NULL. */
const char *arena_keep_string(struct arena *arena, const char *text);
/* Returns `object`, which is destroyed with the arena, the latest first. */
void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy);

#include "base/arena.h"

#include "base/bytes.h"

enum { BLOCK_SIZE = 64 * 1024, ALIGNMENT = _Alignof(max_align_t), SHARED_SLOTS = 4096 };

struct cleanup {
    void *object;
    GDestroyNotify destroy;
};

struct arena {
    GPtrArray *blocks;
    size_t block_left; /* in the last block */
    GStringChunk *strings;
    GArray *cleanups;     /* struct cleanup */
    struct bytes *shared; /* the latest shared copy with each hash; NULL while the arena is small */
};

struct arena *arena_new(void)
{
    struct arena *arena = g_new(struct arena, 1);
    *arena = (struct arena){.blocks = g_ptr_array_new_with_free_func(g_free),
                            .strings = g_string_chunk_new(4096),
                            .cleanups = ARRAY_OF(struct cleanup)};
    return arena;
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    for (unsigned i = arena->cleanups->len; i-- > 0;) {
        struct cleanup *cleanup = &g_array_index(arena->cleanups, struct cleanup, i);
        cleanup->destroy(cleanup->object);
    }
    g_array_unref(arena->cleanups);
    g_ptr_array_unref(arena->blocks);
    g_string_chunk_free(arena->strings);
    g_free(arena);
}

void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy)
{
    struct cleanup cleanup = {.object = object, .destroy = destroy};
    g_array_append_val(arena->cleanups, cleanup);
    return object;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > BLOCK_SIZE / 4)
        return arena_adopt(arena, g_malloc0(size), g_free);
    if (size > arena->block_left || !arena->blocks->len) {
        g_ptr_array_add(arena->blocks, g_malloc0(BLOCK_SIZE));
        arena->block_left = BLOCK_SIZE;
    }
    arena->block_left -= size;
    return (char *)arena->blocks->pdata[arena->blocks->len - 1] + arena->block_left;
}

const char *arena_keep_string(struct arena *arena, const char *text)
{
    return text ? g_string_chunk_insert_const(arena->strings, text) : NULL;
}

void *arena_copy(struct arena *arena, const void *object, size_t size)
{
    return memcpy(arena_allocate(arena, size), object, size);
}

const void *arena_share(struct arena *arena, const void *object, size_t size)
{
    if (arena->blocks->len < 2 || !size)
        return arena_copy(arena, object, size);
    if (!arena->shared)
        arena->shared = arena_allocate(arena, SHARED_SLOTS * sizeof(*arena->shared));

    struct bytes *slot = &arena->shared[bytes_hash(bytes_at(object, size)) % SHARED_SLOTS];
    if (slot->size != size || memcmp(slot->data, object, size) != 0)
        *slot = bytes_at(arena_copy(arena, object, size), size);
    return slot->data;
}

GPtrArray *arena_pointer_array(struct arena *arena)
{
    return ADOPT(arena, g_ptr_array_new(), g_ptr_array_unref);
}

GArray *arena_array(struct arena *arena, size_t element_size)
{
    return ADOPT(arena, g_array_new(false, true, element_size), g_array_unref);
}

static void free_text(void *text)
{
    g_string_free(text, true);
}

GString *arena_text(struct arena *arena)
{
    return arena_adopt(arena, g_string_new(NULL), free_text);
}

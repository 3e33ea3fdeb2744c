#include "backlog.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* A chunk fills one huge page, as faulting small pages in is slower than a burst. */
enum { CHUNK_BYTES = 2 << 20, MOST_SPARE_CHUNKS = 2 };

/* This takes the place of the ring buffer's header. */
struct copy_head {
    uint32_t size, stride;
};

struct backlog {
    struct maps *maps;
    GThread *thread;
    int epoll, doorbell, news;

    /* Each chunk has the records that start in `span` bytes of positions. */
    size_t span, capacity;
    uint8_t **chunks; /* by their numbers, modulo the capacity */
    uint64_t oldest;  /* the number of the oldest chunk that has not been reused or freed */

    /* Each of these is written by one thread, and read by the other. */
    uint64_t copied, released;
    bool is_full, is_stopping;

    GMutex lock;
    GCond has_answered;
    uint64_t requests, answers;
};

static uint8_t **chunk_at(const struct backlog *backlog, uint64_t number)
{
    return &backlog->chunks[number % backlog->capacity];
}

static struct copy_head *head_at(const struct backlog *backlog, uint64_t position)
{
    return (void *)(*chunk_at(backlog, position / backlog->span) + position % backlog->span);
}

static uint8_t *map_chunk(void)
{
    void *chunk =
        mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED)
        return NULL;
    madvise(chunk, CHUNK_BYTES, MADV_HUGEPAGE);
    return chunk;
}

static void unmap_chunk(uint8_t *chunk)
{
    if (chunk)
        munmap(chunk, CHUNK_BYTES);
}

/* Returns false if the reader still needs every chunk that there may be. */
static bool provide_chunk(struct backlog *backlog, uint64_t number)
{
    uint64_t in_use = __atomic_load_n(&backlog->released, __ATOMIC_SEQ_CST) / backlog->span;

    if (number - in_use >= backlog->capacity)
        return false;
    while (backlog->oldest + MOST_SPARE_CHUNKS < in_use)
        unmap_chunk(g_steal_pointer(chunk_at(backlog, backlog->oldest++)));
    uint8_t *chunk = backlog->oldest < in_use
                         ? g_steal_pointer(chunk_at(backlog, backlog->oldest++))
                         : map_chunk();
    *chunk_at(backlog, number) = chunk;
    return chunk;
}

/* `provided` counts the chunks so far. Returns false if the backlog is full. */
static bool copy_records(struct backlog *backlog, uint64_t *provided)
{
    struct bpf_ring *ring = &backlog->maps->ring;
    uint64_t position = backlog->copied, next = position;
    uint64_t end = __atomic_load_n(ring->head, __ATOMIC_ACQUIRE);
    bool has_room = true;

    for (struct bytes record; position != end && (record = bpf_ring_read(ring, &next)).data;
         position = next) {
        if (position / backlog->span == *provided) {
            bpf_ring_release(ring, position);
            has_room = provide_chunk(backlog, *provided);
            if (!has_room)
                break;
            ++*provided;
        }
        struct copy_head *head = head_at(backlog, position);
        *head = (struct copy_head){.size = record.size, .stride = next - position};
        memcpy(head + 1, record.data, record.size);
    }
    bpf_ring_release(ring, position);
    __atomic_store_n(&backlog->copied, position, __ATOMIC_RELEASE);
    return has_room;
}

static bool wait_for_work(const struct backlog *backlog)
{
    struct epoll_event ready[2];
    int count = epoll_wait(backlog->epoll, ready, G_N_ELEMENTS(ready), -1);

    for (int i = 0; i < count; i++) {
        if (ready[i].data.fd != backlog->doorbell)
            eventfd_write(backlog->news, 1);
    }
    return !__atomic_load_n(&backlog->is_stopping, __ATOMIC_SEQ_CST);
}

/* The thread must run before the ring buffer fills, however busy the traced threads keep the CPUs.
 */
static void *serve(void *data)
{
    struct backlog *backlog = data;
    uint64_t provided = 0;

    setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
    while (wait_for_work(backlog)) {
        uint64_t requests = __atomic_load_n(&backlog->requests, __ATOMIC_SEQ_CST);
        bool has_room = copy_records(backlog, &provided);

        __atomic_store_n(&backlog->is_full, !has_room, __ATOMIC_SEQ_CST);
        __atomic_store_n(&backlog->maps->control->wants_wakeup, has_room, __ATOMIC_RELAXED);
        if (requests == backlog->answers)
            continue;
        g_mutex_lock(&backlog->lock);
        backlog->answers = requests;
        g_cond_signal(&backlog->has_answered);
        g_mutex_unlock(&backlog->lock);
    }
    return NULL;
}

static bool listen_to(const struct backlog *backlog, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = descriptor};
    return epoll_ctl(backlog->epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

struct backlog *backlog_new(struct maps *maps, size_t most_bytes, size_t record_bytes,
                            GError **error)
{
    struct backlog *backlog = g_new(struct backlog, 1);
    size_t capacity = most_bytes / CHUNK_BYTES;

    *backlog = (struct backlog){.maps = maps,
                                .epoll = epoll_create1(EPOLL_CLOEXEC),
                                .doorbell = eventfd(0, EFD_CLOEXEC),
                                .news = eventfd(0, EFD_CLOEXEC),
                                .span = (CHUNK_BYTES - record_bytes - sizeof(struct copy_head)) &
                                        -(size_t)WORD_BYTES,
                                .capacity = capacity,
                                .chunks = g_new0(uint8_t *, capacity)};
    g_mutex_init(&backlog->lock);
    g_cond_init(&backlog->has_answered);
    if (backlog->news < 0 || !listen_to(backlog, backlog->doorbell) ||
        !listen_to(backlog, maps->descriptors[MAP_RING])) {
        (void)FAIL(error, ERROR_FAILED, "Cannot wait for events: %s.", g_strerror(errno));
        backlog_free(backlog);
        return NULL;
    }
    backlog->thread = g_thread_new("cprobe", serve, backlog);
    return backlog;
}

void backlog_free(struct backlog *backlog)
{
    __atomic_store_n(&backlog->is_stopping, true, __ATOMIC_SEQ_CST);
    eventfd_write(backlog->doorbell, 1);
    if (backlog->thread)
        g_thread_join(backlog->thread);
    for (size_t i = 0; i < backlog->capacity; i++)
        unmap_chunk(backlog->chunks[i]);
    close_descriptor(&backlog->epoll);
    close_descriptor(&backlog->doorbell);
    close_descriptor(&backlog->news);
    g_mutex_clear(&backlog->lock);
    g_cond_clear(&backlog->has_answered);
    g_free(backlog->chunks);
    g_free(backlog);
}

int backlog_descriptor(const struct backlog *backlog)
{
    return backlog->news;
}

/* The reader does not copy for itself, as it could be preempted while it kept the thread out. */
static void await_copying(struct backlog *backlog)
{
    uint64_t request = __atomic_add_fetch(&backlog->requests, 1, __ATOMIC_SEQ_CST);

    eventfd_write(backlog->doorbell, 1);
    g_mutex_lock(&backlog->lock);
    while (backlog->answers < request)
        g_cond_wait(&backlog->has_answered, &backlog->lock);
    g_mutex_unlock(&backlog->lock);
}

static bool has_copied(const struct backlog *backlog, uint64_t position)
{
    return position < __atomic_load_n(&backlog->copied, __ATOMIC_ACQUIRE);
}

struct bytes backlog_read(struct backlog *backlog, uint64_t *position)
{
    if (!has_copied(backlog, *position))
        await_copying(backlog);
    if (!has_copied(backlog, *position))
        return (struct bytes){0};
    const struct copy_head *head = head_at(backlog, *position);

    *position += head->stride;
    return bytes_at(head + 1, head->size);
}

void backlog_release(struct backlog *backlog, uint64_t position)
{
    if (position / backlog->span == backlog->released / backlog->span)
        return;
    __atomic_store_n(&backlog->released, position, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&backlog->is_full, __ATOMIC_SEQ_CST))
        eventfd_write(backlog->doorbell, 1);
}

/* A backlog behind a ring buffer that this file writes as the kernel would. */
#include "../../probe/engine/bpf/runtime/backlog.h"

#include <sys/eventfd.h>

enum { RING_BYTES = 1 << 20, BACKLOG_BYTES = 8 << 20, MOST_RECORD_BYTES = 70000, SEED = 5 };

struct fixture {
    struct maps maps;
    struct control control;
    struct backlog *backlog;
    uint8_t *data;
    uint64_t head, tail, position;
    /* Both give the same sizes, so the reader knows what to expect. */
    GRand *written_sizes, *read_sizes;
    uint32_t next_size;
    unsigned written, read;
};

static uint32_t draw_size(GRand *sizes)
{
    return g_rand_int_range(sizes, 1, g_rand_boolean(sizes) ? 100 : MOST_RECORD_BYTES + 1);
}

static void set_up(struct fixture *own, const void *unused)
{
    own->data = g_malloc((size_t)2 * RING_BYTES);
    own->written_sizes = g_rand_new_with_seed(SEED);
    own->read_sizes = g_rand_new_with_seed(SEED);
    own->next_size = draw_size(own->written_sizes);
    own->maps = (struct maps){
        .descriptors[MAP_RING] = eventfd(0, EFD_CLOEXEC),
        .control = &own->control,
        .ring = {.size = RING_BYTES, .head = &own->head, .tail = &own->tail, .data = own->data}};
    own->backlog = backlog_new(&own->maps, BACKLOG_BYTES, MOST_RECORD_BYTES, NULL);
}

static void tear_down(struct fixture *own, const void *unused)
{
    backlog_free(own->backlog);
    close(own->maps.descriptors[MAP_RING]);
    g_rand_free(own->written_sizes);
    g_rand_free(own->read_sizes);
    g_free(own->data);
}

/* Each byte of a record is the low byte of its number. Returns whether any record fitted. */
static bool fill_ring(struct fixture *own)
{
    unsigned before = own->written;

    for (;; own->next_size = draw_size(own->written_sizes)) {
        uint64_t end = own->head + ((BPF_RINGBUF_HDR_SZ + own->next_size + WORD_BYTES - 1) &
                                    -(uint32_t)WORD_BYTES);
        uint8_t *start = own->data + own->head % RING_BYTES;

        if (end - __atomic_load_n(&own->tail, __ATOMIC_ACQUIRE) >= RING_BYTES)
            return own->written > before;
        memcpy(start, &own->next_size, sizeof(own->next_size));
        memset(start + BPF_RINGBUF_HDR_SZ, (uint8_t)own->written++, own->next_size);
        __atomic_store_n(&own->head, end, __ATOMIC_RELEASE);
    }
}

static void read_all(struct fixture *own)
{
    for (struct bytes record; (record = backlog_read(own->backlog, &own->position)).data;) {
        g_assert_cmpuint(record.size, ==, draw_size(own->read_sizes));
        g_assert_cmpuint(record.data[0], ==, (uint8_t)own->read++);
        g_assert_cmpmem(record.data, record.size - 1, record.data + 1, record.size - 1);
        backlog_release(own->backlog, own->position);
    }
    g_assert_cmpuint(own->read, ==, own->written);
}

static void test_a_wakeup_empties_the_ring(struct fixture *own, const void *unused)
{
    for (int round = 0; round < 4; round++) {
        fill_ring(own);
        eventfd_write(own->maps.descriptors[MAP_RING], 1);
        while (__atomic_load_n(&own->tail, __ATOMIC_ACQUIRE) != own->head)
            g_thread_yield();
    }
    read_all(own);
}

/* Asking for a record that has not been written makes the thread copy all that it can. */
static void test_a_full_backlog_keeps_its_records(struct fixture *own, const void *unused)
{
    for (int round = 0; round < 5; round++) {
        for (uint64_t future = UINT64_MAX; fill_ring(own);)
            g_assert_null(backlog_read(own->backlog, &future).data);
        g_assert_cmpuint(own->head - own->position, >, BACKLOG_BYTES / 2);
        g_assert_cmpuint(own->head - own->position, <, BACKLOG_BYTES + RING_BYTES);
        read_all(own);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/backlog/a_wakeup_empties_the_ring", struct fixture, NULL, set_up,
               test_a_wakeup_empties_the_ring, tear_down);
    g_test_add("/backlog/a_full_backlog_keeps_its_records", struct fixture, NULL, set_up,
               test_a_full_backlog_keeps_its_records, tear_down);
    return g_test_run();
}

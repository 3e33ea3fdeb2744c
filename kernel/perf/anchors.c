#include "anchors.h"

#include "base/units.h"
#include "kernel/memory_costs.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum { RING_PAGES = 8 };

struct anchor {
    int descriptor;
    uint64_t time; /* when the anchor was in place; UINT64_MAX if it could not be opened */
};

/* The body of a PERF_RECORD_FORK or PERF_RECORD_EXIT. */
struct task_record {
    int pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

struct anchors {
    GArray *descriptors; /* int */
    GPtrArray *rings;
    GHashTable *by_task; /* struct anchor, by thread id */
    GArray *forks;       /* struct task_record: the forks seen in the current pass */
    GArray *exits;       /* int: the exits seen in the current pass */
    uint64_t early_births;
    GThread *thread;
    size_t page;
    int epoll, stop;
};

static int open_dummy(struct perf_event_attr attributes, int task, int cpu)
{
    attributes.size = sizeof(attributes);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    return (int)syscall(SYS_perf_event_open, &attributes, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_anchor(void *anchor)
{
    close_descriptor(&((struct anchor *)anchor)->descriptor);
    g_free(anchor);
}

static void add_anchor(struct anchors *anchors, int task)
{
    struct anchor made = {.descriptor =
                              open_dummy((struct perf_event_attr){.disabled = true}, task, -1)};
    uint64_t now = g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND;
    made.time = made.descriptor >= 0 ? now : UINT64_MAX;
    g_hash_table_insert(anchors->by_task, GINT_TO_POINTER(task), g_memdup2(&made, sizeof(made)));
}

static void read_ring(struct anchors *anchors, struct perf_event_mmap_page *control)
{
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE),
             tail = control->data_tail;
    const uint8_t *data = (const uint8_t *)control + anchors->page;
    size_t size = RING_PAGES * anchors->page;

    for (struct perf_event_header header; tail < head; tail += header.size) {
        struct task_record record;
        memcpy(&header, data + tail % size, sizeof(header));
        for (size_t at = 0; at < sizeof(record); at += sizeof(uint64_t))
            memcpy((uint8_t *)&record + at, data + (tail + sizeof(header) + at) % size,
                   sizeof(uint64_t));
        if (header.type == PERF_RECORD_FORK) {
            add_anchor(anchors, record.tid);
            g_array_append_val(anchors->forks, record);
        } else if (header.type == PERF_RECORD_EXIT) {
            g_array_append_val(anchors->exits, record.tid);
        }
    }
    __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
}

/*
 * A parent's own fork record may be in another CPU's ring, so this runs after all rings are read.
 */
static void finish_reading(struct anchors *anchors)
{
    FOR_EACH (struct task_record, forked, anchors->forks) {
        const struct anchor *parent =
            g_hash_table_lookup(anchors->by_task, GINT_TO_POINTER(forked->parent_tid));
        anchors->early_births += !parent || parent->time > forked->time;
    }
    FOR_EACH (int, task, anchors->exits)
        g_hash_table_remove(anchors->by_task, GINT_TO_POINTER(*task));
    g_array_set_size(anchors->forks, 0);
    g_array_set_size(anchors->exits, 0);
}

static void *watch_forks(void *data)
{
    struct anchors *anchors = data;
    /* Real-time priority lets this thread run before the newly forked task does. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    for (struct epoll_event event = {.data.fd = -1}; event.data.fd != anchors->stop;) {
        epoll_wait(anchors->epoll, &event, 1, -1);
        FOR_EACH_POINTER (struct perf_event_mmap_page, ring, anchors->rings)
            read_ring(anchors, ring);
        finish_reading(anchors);
    }
    return NULL;
}

static void subscribe_to_forks(struct anchors *anchors, const GArray *threads, int cpu)
{
    struct perf_event_attr attributes = {.inherit = true,
                                         .task = true,
                                         .watermark = true,
                                         .wakeup_watermark = 1,
                                         .use_clockid = true,
                                         .clockid = CLOCK_MONOTONIC};
    int owner = -1;
    FOR_EACH (int, thread, threads) {
        int fd = open_dummy(attributes, *thread, cpu);
        if (fd < 0)
            continue;
        g_array_append_val(anchors->descriptors, fd);
        void *ring = owner < 0 ? mmap(NULL, (RING_PAGES + 1) * anchors->page,
                                      PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                               : MAP_FAILED;
        if (ring == MAP_FAILED) {
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner);
        } else {
            owner = fd;
            g_ptr_array_add(anchors->rings, ring);
        }
        epoll_ctl(anchors->epoll, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET, .data = {.fd = fd}});
    }
}

/*
 * An inherited event with PERF_SAMPLE_READ disables the swap. Older kernels refuse such an event.
 */
static bool forbid_swaps(struct anchors *anchors, const GArray *threads)
{
    struct perf_event_attr attributes = {
        .inherit = true, .sample_period = 1, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID};
    FOR_EACH (int, thread, threads) {
        int fd = open_dummy(attributes, *thread, -1);
        if (fd >= 0)
            g_array_append_val(anchors->descriptors, fd);
    }
    return anchors->descriptors->len;
}

struct anchors *anchors_start(const GArray *threads)
{
    struct anchors *anchors = g_new(struct anchors, 1);
    *anchors = (struct anchors){.descriptors = ARRAY_OF(int),
                                .rings = g_ptr_array_new(),
                                .by_task = g_hash_table_new_full(NULL, NULL, NULL, close_anchor),
                                .forks = ARRAY_OF(struct task_record),
                                .exits = ARRAY_OF(int),
                                .page = sysconf(_SC_PAGESIZE),
                                .epoll = epoll_create1(EPOLL_CLOEXEC),
                                .stop = eventfd(0, EFD_CLOEXEC)};
    if (forbid_swaps(anchors, threads) || anchors->epoll < 0 || anchors->stop < 0)
        return anchors;
    FOR_EACH (int, thread, threads)
        add_anchor(anchors, *thread);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        subscribe_to_forks(anchors, threads, cpu);
    epoll_ctl(anchors->epoll, EPOLL_CTL_ADD, anchors->stop,
              &(struct epoll_event){.events = EPOLLIN, .data = {.fd = anchors->stop}});
    anchors->thread = g_thread_try_new("anchors", watch_forks, anchors, NULL);
    return anchors;
}

size_t anchors_bytes(size_t threads)
{
    size_t cpus = sysconf(_SC_NPROCESSORS_CONF), page = sysconf(_SC_PAGESIZE);
    return cpus * (RING_PAGES + 1) * page + (cpus + 1) * threads * PERF_EVENT_BYTES;
}

uint64_t anchors_stop(struct anchors *anchors)
{
    if (anchors->thread) {
        eventfd_write(anchors->stop, 1);
        g_thread_join(anchors->thread);
    }
    FOR_EACH_POINTER (void, ring, anchors->rings)
        munmap(ring, (RING_PAGES + 1) * anchors->page);
    FOR_EACH (int, fd, anchors->descriptors)
        close(*fd);
    close_descriptor(&anchors->epoll);
    close_descriptor(&anchors->stop);
    g_array_unref(anchors->descriptors);
    g_ptr_array_unref(anchors->rings);
    g_hash_table_unref(anchors->by_task);
    g_array_unref(anchors->forks);
    g_array_unref(anchors->exits);
    uint64_t early_births = anchors->early_births;
    g_free(anchors);
    return early_births;
}

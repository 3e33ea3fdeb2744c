#include "anchors.h"

#include "kernel/memory_costs.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { RING_PAGES = 8 };

struct anchors {
    GArray *descriptors; /* int */
    GPtrArray *rings;
    GHashTable *by_task; /* to its anchor's descriptor */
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

static void close_anchor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

static void anchor(struct anchors *anchors, int task)
{
    int fd = open_dummy((struct perf_event_attr){.disabled = true}, task, -1);
    if (fd >= 0)
        g_hash_table_insert(anchors->by_task, GINT_TO_POINTER(task), GINT_TO_POINTER(fd));
}

static void read_ring(struct anchors *anchors, struct perf_event_mmap_page *control)
{
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE),
             tail = control->data_tail;
    const uint8_t *data = (const uint8_t *)control + anchors->page;
    size_t size = RING_PAGES * anchors->page;

    for (struct perf_event_header header; tail < head; tail += header.size) {
        int task;
        memcpy(&header, data + tail % size, sizeof(header));
        memcpy(&task, data + (tail + sizeof(header) + 2 * sizeof(int)) % size, sizeof(task));
        if (header.type == PERF_RECORD_FORK)
            anchor(anchors, task);
        else if (header.type == PERF_RECORD_EXIT)
            g_hash_table_remove(anchors->by_task, GINT_TO_POINTER(task));
    }
    __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
}

static void *watch_births(void *data)
{
    struct anchors *anchors = data;
    /* It has to run ahead of the task that has just been born. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    for (struct epoll_event event = {.data.fd = -1}; event.data.fd != anchors->stop;) {
        epoll_wait(anchors->epoll, &event, 1, -1);
        FOR_EACH_POINTER (struct perf_event_mmap_page, ring, anchors->rings)
            read_ring(anchors, ring);
    }
    return NULL;
}

static void report_births(struct anchors *anchors, const GArray *threads, int cpu)
{
    struct perf_event_attr attributes = {
        .inherit = true, .task = true, .watermark = true, .wakeup_watermark = 1};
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

/* An inherited event that samples its own count forbids the swap; older kernels refuse one. */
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
                                .page = sysconf(_SC_PAGESIZE),
                                .epoll = epoll_create1(EPOLL_CLOEXEC),
                                .stop = eventfd(0, EFD_CLOEXEC)};
    if (forbid_swaps(anchors, threads) || anchors->epoll < 0 || anchors->stop < 0)
        return anchors;
    FOR_EACH (int, thread, threads)
        anchor(anchors, *thread);
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        report_births(anchors, threads, cpu);
    epoll_ctl(anchors->epoll, EPOLL_CTL_ADD, anchors->stop,
              &(struct epoll_event){.events = EPOLLIN, .data = {.fd = anchors->stop}});
    anchors->thread = g_thread_try_new("anchors", watch_births, anchors, NULL);
    return anchors;
}

size_t anchors_bytes(size_t threads)
{
    size_t cpus = sysconf(_SC_NPROCESSORS_CONF), page = sysconf(_SC_PAGESIZE);
    return cpus * (RING_PAGES + 1) * page + (cpus + 1) * threads * PERF_EVENT_BYTES;
}

void anchors_stop(struct anchors *anchors)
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
    g_free(anchors);
}

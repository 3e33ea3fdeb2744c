/* Opening perf events: for each CPU one ring, which every event of every watched thread shares. */
#include "sampler_private.h"

#include "anchors.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    ALL_RINGS_BYTES = 256 << 20,
    RING_BYTES = 16 << 20,
    SMALLEST_DEFAULT_RING = 1 << 20,
    MOST_ATTACH_TRIES = 20
};

GArray *threads_of(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GArray *threads = ARRAY_OF(int);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_array_append_val(threads, (int){(int)g_ascii_strtoll(name, NULL, 10)});
    return threads;
}

int live_thread_of(int pid)
{
    g_autoptr(GArray) threads = threads_of(pid);
    FOR_EACH (int, thread, threads) {
        g_autofree char *program = g_strdup_printf("/proc/%d/exe", *thread);
        if (g_file_test(program, G_FILE_TEST_EXISTS))
            return *thread;
    }
    return pid;
}

static struct perf_event_attr attributes_for(const struct sampler *sampler,
                                             const struct sampled_event *event, int thread)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .sample_period = 1,
        .sample_type = BASE_SAMPLE_TYPE,
        .read_format = sampler->is_old_kernel ? 0 : PERF_FORMAT_LOST,
        .disabled = true,
        .inherit = thread > 0,
        .enable_on_exec = thread > 0 && sampler->options.from_exec,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = sampler->options.ring_bytes / 8,
    };
    if (!event) {
        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.config = PERF_COUNT_SW_DUMMY;
        attributes.comm = attributes.comm_exec = attributes.task = true;
        attributes.mmap = attributes.mmap2 = sampler->has_stacks;
        attributes.build_id = sampler->has_stacks && !sampler->is_old_kernel;
        return attributes;
    }
    attributes.type = PERF_TYPE_TRACEPOINT;
    attributes.config = event->id;
    attributes.sample_type |= PERF_SAMPLE_RAW;
    if (event->stack_mode > STACK_NONE) {
        attributes.sample_type |=
            PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.exclude_callchain_kernel = event->is_user;
        attributes.exclude_callchain_user = event->stack_mode == STACK_DWARF;
        attributes.sample_regs_user = sampler->options.registers;
        attributes.sample_stack_user = event->stack_bytes;
    }
    return attributes;
}

/* With `event` NULL, the event that reports tasks and mappings. */
static int open_event(struct sampler *sampler, const struct sampled_event *event, int thread,
                      int cpu)
{
    struct perf_event_attr attributes = attributes_for(sampler, event, thread);
    int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == EINVAL && !event && !sampler->is_old_kernel) {
        sampler->is_old_kernel = true;
        return open_event(sampler, event, thread, cpu);
    }
    return fd;
}

static bool fail_to_open(const struct sampled_event *event, GError **error)
{
    int cause = errno;
    const char *advice = cause == EINTR
                             ? " It is a uprobe that ftrace has enabled; disable it there first."
                         : cause == EACCES || cause == EPERM ? " This needs root."
                         : cause == EMFILE ? " Ask for fewer events, or raise ulimit -n."
                         : cause == ENOSYS ? " This kernel needs CONFIG_PERF_EVENTS."
                                           : "";
    return FAIL(error, ERROR_FAILED, "Cannot record %s: %s.%s", event ? event->name : "anything",
                cause == 524 ? "the kernel cannot probe that instruction" : g_strerror(cause),
                advice);
}

static bool map_ring(struct sampler *sampler, struct ring *ring, GError **error)
{
    size_t page = sysconf(_SC_PAGESIZE);
    for (ring->size = MAX(sampler->options.ring_bytes, page); ring->size >= page; ring->size /= 2) {
        void *map = mmap(NULL, page + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                         ring->fd, 0);
        if (map == MAP_FAILED)
            continue;
        ring->control = map;
        ring->data = (uint8_t *)map + page;
        epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, ring->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
        return true;
    }
    return FAIL(error, ERROR_FAILED, "Cannot map a buffer for events: %s.", g_strerror(errno));
}

/* A thread that has gone meanwhile is no failure. */
static bool attach(struct sampler *sampler, const struct sampled_event *event, int thread,
                   struct ring *ring, GError **error)
{
    int fd = open_event(sampler, event, thread, ring->cpu);
    uint64_t id;
    if (fd < 0)
        return errno == ESRCH || (errno == ENODEV && !event) || fail_to_open(event, error);
    if (ring->fd < 0) {
        ring->fd = fd;
        return map_ring(sampler, ring, error);
    }
    g_array_append_val(sampler->descriptors, fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return fail_to_open(event, error);
    g_hash_table_insert(sampler->events, KEY(id), (void *)event);
    return !event || !event->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0 ||
           FAIL(error, ERROR_FAILED,
                "The kernel cannot filter %s by '%s'. A filter compares fields with constants, "
                "as in 'n > 3 && name ~ \"a*\"'.",
                event->name, event->filter);
}

static bool attach_on_cpu(struct sampler *sampler, const GPtrArray *events, GArray *threads,
                          int cpu, GError **error)
{
    g_array_append_val(sampler->rings, ((struct ring){.cpu = cpu, .fd = -1}));
    struct ring *ring = &g_array_index(sampler->rings, struct ring, sampler->rings->len - 1);

    FOR_EACH (int, thread, threads) {
        if (!attach(sampler, NULL, *thread, ring, error))
            return false;
    }
    if (ring->fd < 0) { /* offline */
        g_array_set_size(sampler->rings, sampler->rings->len - 1);
        return true;
    }
    FOR_EACH_POINTER (struct sampled_event, event, events) {
        for (unsigned i = 0; i < (event->is_everywhere ? 1 : threads->len); i++) {
            if (!attach(sampler, event, event->is_everywhere ? -1 : g_array_index(threads, int, i),
                        ring, error))
                return false;
        }
    }
    return true;
}

static void close_events(struct sampler *sampler)
{
    FOR_EACH (int, fd, sampler->descriptors)
        close(*fd);
    g_array_set_size(sampler->descriptors, 0);
    g_clear_pointer(&sampler->anchors, anchors_stop);
}

static void detach(struct sampler *sampler)
{
    close_events(sampler);
    FOR_EACH (struct ring, ring, sampler->rings) {
        if (ring->control)
            munmap(ring->control, sysconf(_SC_PAGESIZE) + ring->size);
        close_descriptor(&ring->fd);
    }
    g_array_set_size(sampler->rings, 0);
}

static bool has_new_thread(int pid, GArray *known)
{
    g_autoptr(GArray) threads = threads_of(pid);
    g_autoptr(GHashTable) set = g_hash_table_new(NULL, NULL);
    FOR_EACH (int, thread, known)
        g_hash_table_add(set, KEY(*thread));
    FOR_EACH (int, thread, threads) {
        if (!g_hash_table_contains(set, KEY(*thread)))
            return true;
    }
    return false;
}

/* A thread born while the others are being attached may or may not have inherited: start again. */
static bool attach_all(struct sampler *sampler, const GPtrArray *events, GError **error)
{
    int pid = sampler->options.pid;
    for (int tries = 1;; tries++) {
        g_autoptr(GArray) threads =
            pid ? threads_of(pid) : g_array_append_val(ARRAY_OF(int), (int){-1});
        if (pid && sampler->has_uprobes)
            sampler->anchors = anchors_start(threads);
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
            if (!attach_on_cpu(sampler, events, threads, cpu, error))
                return false;
        }
        if (!sampler->rings->len)
            return FAIL(error, ERROR_FAILED, "There is no process %d.", pid);
        if (!pid || tries == MOST_ATTACH_TRIES || !has_new_thread(pid, threads))
            return true;
        detach(sampler);
    }
}

static void enable(struct sampler *sampler)
{
    if (!sampler->options.from_exec) {
        FOR_EACH (struct ring, ring, sampler->rings)
            ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    FOR_EACH (int, fd, sampler->descriptors) {
        uint64_t id = 0;
        ioctl(*fd, PERF_EVENT_IOC_ID, &id);
        const struct sampled_event *event = g_hash_table_lookup(sampler->events, KEY(id));
        if (!sampler->options.from_exec || (event && event->is_everywhere))
            ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

struct sampler *sampler_open(const struct sampler_options *options, const GPtrArray *events,
                             GError **error)
{
    g_autoptr(Sampler) sampler = g_new0(struct sampler, 1);
    struct rlimit files;

    sampler->options = *options;
    sampler->rings = ARRAY_OF(struct ring);
    sampler->descriptors = ARRAY_OF(int);
    sampler->events = g_hash_table_new(NULL, NULL);
    sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
    FOR_EACH_POINTER (struct sampled_event, event, events) {
        sampler->has_stacks |= event->stack_mode > STACK_NONE;
        sampler->has_uprobes |= event->is_user;
    }

    size_t fair_share = MAX(ALL_RINGS_BYTES / sysconf(_SC_NPROCESSORS_CONF), SMALLEST_DEFAULT_RING);
    size_t bytes =
        options->ring_bytes ?: MIN(fair_share, (size_t)RING_BYTES << (sampler->has_stacks ? 2 : 0));
    sampler->options.ring_bytes = (size_t)1 << (g_bit_storage(bytes) - 1);
    /* There is a descriptor for each event, CPU and thread. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (!attach_all(sampler, events, error))
        return NULL;
    enable(sampler);
    return g_steal_pointer(&sampler);
}

static void stop_and_count(struct sampler *sampler, int fd)
{
    uint64_t counts[2] = {0};
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    /* A loss is written to the ring only once a later record fits, so the last ones never are. */
    if (read(fd, counts, sizeof(counts)) == sizeof(counts))
        sampler->lost_counted += counts[1];
}

void sampler_stop(struct sampler *sampler)
{
    FOR_EACH (int, fd, sampler->descriptors)
        stop_and_count(sampler, *fd);
    FOR_EACH (struct ring, ring, sampler->rings)
        stop_and_count(sampler, ring->fd);
    close_events(sampler);
    sampler->is_stopped = true;
}

int sampler_descriptor(const struct sampler *sampler)
{
    return sampler->epoll;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    detach(sampler);
    close_descriptor(&sampler->epoll);
    g_array_unref(sampler->rings);
    g_array_unref(sampler->descriptors);
    g_hash_table_unref(sampler->events);
    g_free(sampler);
}

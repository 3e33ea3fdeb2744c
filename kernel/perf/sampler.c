/* Attaches perf events to threads and CPUs. All events on one CPU share that CPU's ring buffers. */
#include "sampler_private.h"

#include "anchors.h"
#include "base/open_files.h"
#include "cpu_watch.h"
#include "kernel/processes.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { MOST_ATTACH_TRIES = 20, EVERY_THREAD = -1 };

static void free_ring(void *data)
{
    struct ring *ring = data;
    if (ring->control)
        munmap(ring->control, sysconf(_SC_PAGESIZE) + ring->size);
    close_descriptor(&ring->fd);
    g_free(ring);
}

/* Halves the ring's size until the kernel can allocate it. */
static bool map_ring(struct ring *ring, GError **error)
{
    size_t page = sysconf(_SC_PAGESIZE);
    for (ring->size = MAX(ring->size, page); ring->size >= page; ring->size /= 2) {
        void *map = mmap(NULL, page + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                         ring->fd, 0);
        if (map != MAP_FAILED) {
            ring->control = map;
            ring->data = (uint8_t *)map + page;
            return true;
        }
    }
    return FAIL(error, ERROR_FAILED, "Cannot map a buffer for events: %s.", g_strerror(errno));
}

static struct ring *ring_for(struct sampler *sampler, int cpu, enum stream stream, GError **error)
{
    FOR_EACH_POINTER (struct ring, ring, sampler->rings) {
        if (ring->cpu == cpu && ring->stream == stream)
            return ring;
    }
    size_t size = sampler_ring_bytes(sampler, stream, cpu);
    struct ring *ring = g_new(struct ring, 1);
    *ring = (struct ring){.cpu = cpu,
                          .stream = stream,
                          .size = size,
                          .next_time = UINT64_MAX,
                          .fd = perf_open_ring_holder(cpu, size)};
    if (ring->fd < 0 ? !perf_fail(NULL, error) : !map_ring(ring, error)) {
        free_ring(ring);
        return NULL;
    }
    epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, ring->fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    g_ptr_array_add(sampler->rings, ring);
    return ring;
}

/* It is not an error if the thread has exited in the meantime, or if the CPU is offline. */
static bool attach(struct sampler *sampler, const struct sampled_event *event, int thread, int cpu,
                   GError **error)
{
    int fd = perf_open_event(sampler, event, thread, cpu);
    if (fd < 0)
        return errno == ESRCH || errno == ENODEV || perf_fail(event, error);
    struct ring *ring = ring_for(sampler, cpu, event ? STREAM_SAMPLES : STREAM_NOTES, error);
    struct attachment attachment = {
        .fd = fd, .event = event, .ring = ring, .is_cpu_wide = thread == EVERY_THREAD};
    uint64_t id;

    g_array_append_val(sampler->attachments, attachment);
    if (!ring)
        return false;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return perf_fail(event, error);
    g_hash_table_insert(sampler->events_by_id, KEY(id), (void *)event);
    return !event || !event->condition ||
           ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->condition) == 0 ||
           FAIL(error, ERROR_FAILED,
                "The kernel cannot filter %s by '%s'. A filter compares fields with constants, "
                "as in 'n > 3 && name ~ \"a*\"'.",
                event->name, event->condition);
}

/* Takes ownership of the descriptor, which is -1 if the event could not be opened. */
static bool keep_program_event(struct sampler *sampler, const struct sampled_event *event, int fd)
{
    struct attachment attachment = {.fd = fd, .event = event};
    if (fd >= 0)
        g_array_append_val(sampler->attachments, attachment);
    return fd >= 0;
}

/* A BPF program belongs to the probe, so it is attached to only one of the probe's perf events. */
static bool hold_program(struct sampler *sampler, const struct sampled_event *event, int thread)
{
    int fd = perf_open_program_holder(sampler, event, thread);
    return keep_program_event(sampler, event, fd) &&
           ioctl(fd, PERF_EVENT_IOC_SET_BPF, event->program) == 0;
}

/* The kernel inserts a uprobe's breakpoint only into processes that have one of its perf events. */
static bool attach_program_to_threads(struct sampler *sampler, const struct sampled_event *event,
                                      const GArray *threads, GError **error)
{
    bool is_held = false;
    FOR_EACH (int, thread, threads) {
        is_held = is_held || hold_program(sampler, event, *thread);
        if ((!is_held ||
             !keep_program_event(sampler, event, perf_open_event(sampler, event, *thread, -1))) &&
            errno != ESRCH)
            return perf_fail(event, error);
    }
    return true;
}

/* The first attachment of an event arms all its probes, in one system call. */
static bool pass_checkpoint(const struct sampler *sampler, unsigned events_done, GError **error)
{
    struct step step = {
        .phase = "Arming events", .done = events_done, .total = sampler->events->len};
    return sampler->has_started || checkpoint_pass(sampler->options.checkpoint, step, error);
}

/* A program on a kernel event runs in every task, no matter which task owns the perf event. */
static bool attach_program(struct sampler *sampler, const struct sampled_event *event,
                           const GArray *threads, GError **error)
{
    if (event->is_user && sampler->options.pid)
        return attach_program_to_threads(sampler, event, threads, error);
    return hold_program(sampler, event, event->is_user ? EVERY_THREAD : getpid()) ||
           perf_fail(event, error);
}

static bool attach_programs(struct sampler *sampler, const GArray *threads, GError **error)
{
    for (unsigned i = 0; i < sampler->events->len; i++) {
        const struct sampled_event *event = sampler->events->pdata[i];
        if (event->program && (!pass_checkpoint(sampler, i, error) ||
                               !attach_program(sampler, event, threads, error)))
            return false;
    }
    return true;
}

static bool is_cpu_wide(const struct sampler *sampler, const struct sampled_event *event)
{
    return !sampler->options.pid ||
           (event ? event->is_everywhere : sampler->options.notes_all_tasks);
}

/* If `threads` is empty, only CPU-wide events are attached. */
static bool attach_to_threads(struct sampler *sampler, const struct sampled_event *event,
                              const GArray *threads, int cpu, GError **error)
{
    if (is_cpu_wide(sampler, event))
        return attach(sampler, event, EVERY_THREAD, cpu, error);
    FOR_EACH (int, thread, threads) {
        if (!attach(sampler, event, *thread, cpu, error))
            return false;
    }
    return true;
}

static bool attach_on_cpu(struct sampler *sampler, const GArray *threads, int cpu, GError **error)
{
    if (sampler->options.with_notes && !attach_to_threads(sampler, NULL, threads, cpu, error))
        return false;
    for (unsigned i = 0; i < sampler->events->len; i++) {
        const struct sampled_event *event = sampler->events->pdata[i];
        if (!event->program && (!pass_checkpoint(sampler, i, error) ||
                                !attach_to_threads(sampler, event, threads, cpu, error)))
            return false;
    }
    return true;
}

static void read_losses(struct attachment *attachment)
{
    struct {
        uint64_t hits, lost;
    } counts;
    if (attachment->fd >= 0 && read(attachment->fd, &counts, sizeof(counts)) == sizeof(counts))
        attachment->lost = counts.lost;
}

static void disable(const struct attachment *attachment)
{
    ioctl(attachment->fd, PERF_EVENT_IOC_DISABLE, 0);
}

static void detach(struct attachment *attachment)
{
    read_losses(attachment);
    close_descriptor(&attachment->fd);
    attachment->fd = -1;
}

static void detach_all(struct sampler *sampler)
{
    FOR_EACH (struct attachment, attachment, sampler->attachments)
        detach(attachment);
    uint64_t early_births = sampler->anchors ? anchors_stop(g_steal_pointer(&sampler->anchors)) : 0;
    if (early_births && sampler->has_started && sampler->options.early_births)
        *sampler->options.early_births += early_births;
}

static bool has_new_thread(const GArray *pids, GArray *known)
{
    g_autoptr(GArray) threads = threads_of_all(pids);
    g_autoptr(GHashTable) set = g_hash_table_new(NULL, NULL);
    FOR_EACH (int, thread, known)
        g_hash_table_add(set, KEY(*thread));
    FOR_EACH (int, thread, threads) {
        if (!g_hash_table_contains(set, KEY(*thread)))
            return true;
    }
    return false;
}

static bool follows_some_thread(const struct sampler *sampler)
{
    FOR_EACH (struct attachment, attachment, sampler->attachments) {
        if (!attachment->is_cpu_wide)
            return true;
    }
    return false;
}

/*
 * A thread that starts while the others are being attached may or may not inherit their events. If
 * one appears, everything is detached and attached again.
 */
static bool attach_all(struct sampler *sampler, GError **error)
{
    int pid = sampler->options.pid;
    for (int tries = 1;; tries++) {
        g_autoptr(GArray) threads = threads_of_all(sampler->options.pids);
        if (pid && sampler->has_uprobes)
            sampler->anchors = anchors_start(threads);
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
            if (!attach_on_cpu(sampler, threads, cpu, error))
                return false;
        }
        if (!attach_programs(sampler, threads, error))
            return false;
        if (pid &&
            !(sampler->options.notes_all_tasks ? threads->len : follows_some_thread(sampler)))
            return FAIL(error, ERROR_FAILED, "There is no process %d.", pid);
        if (!pid || tries == MOST_ATTACH_TRIES || !has_new_thread(sampler->options.pids, threads))
            return true;
        detach_all(sampler);
        g_array_set_size(sampler->attachments, 0);
    }
}

static void enable_from(struct sampler *sampler, unsigned first)
{
    for (unsigned i = first; i < sampler->attachments->len; i++) {
        const struct attachment *attachment =
            &g_array_index(sampler->attachments, struct attachment, i);
        if (attachment->ring && (attachment->is_cpu_wide || !sampler->options.from_exec))
            ioctl(attachment->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

void sampler_attach_started_cpu(struct sampler *sampler, int cpu)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);
    g_autoptr(GArray) no_threads = ARRAY_OF(int);
    unsigned first_new = sampler->attachments->len;

    FOR_EACH (struct attachment, attachment, sampler->attachments) {
        if (attachment->is_cpu_wide && attachment->ring && attachment->ring->cpu == cpu)
            detach(attachment);
    }
    if (sampler->events->len || sampler->options.with_notes)
        attach_on_cpu(sampler, no_threads, cpu, NULL);
    enable_from(sampler, first_new);
}

static void watch_cpus(struct sampler *sampler)
{
    bool has_cpu_wide_events = is_cpu_wide(sampler, NULL);
    FOR_EACH_POINTER (struct sampled_event, event, sampler->events)
        has_cpu_wide_events |= !event->program && is_cpu_wide(sampler, event);
    sampler->cpu_watch = has_cpu_wide_events ? cpu_watch_open() : -1;
    if (sampler->cpu_watch >= 0)
        epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, sampler->cpu_watch,
                  &(struct epoll_event){.events = EPOLLIN});
}

struct sampler *sampler_open(const struct sampler_options *options, const GPtrArray *events,
                             GError **error)
{
    g_autoptr(Sampler) sampler = g_new0(struct sampler, 1);

    sampler->options = *options;
    sampler->rings = g_ptr_array_new_with_free_func(free_ring);
    sampler->events = g_ptr_array_new();
    sampler->attachments = ARRAY_OF(struct attachment);
    sampler->events_by_id = g_hash_table_new(NULL, NULL);
    sampler->children = g_hash_table_new(NULL, NULL);
    sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
    g_mutex_init(&sampler->lock);
    FOR_EACH_POINTER (struct sampled_event, event, events) {
        g_ptr_array_add(sampler->events, event);
        sampler->has_stacks |= stack_is_wanted(event->stack_mode);
        sampler->has_uprobes |= event->is_user;
        sampler->has_hidden_events |= event->is_hidden;
    }
    watch_cpus(sampler);
    if (!open_files_have_spare(FEW_SPARE_FILES, error) || !sampler_choose_sizes(sampler, error) ||
        !attach_all(sampler, error) || !open_files_have_spare(FEW_SPARE_FILES, error))
        return NULL;
    sampler->has_started = true;
    enable_from(sampler, 0);
    sampler->options.from_exec = false;
    return g_steal_pointer(&sampler);
}

struct losses sampler_count_losses(struct sampler *sampler, const struct ring *ring)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);
    struct losses losses = {0};

    FOR_EACH (struct attachment, attachment, sampler->attachments) {
        if (attachment->ring != ring)
            continue;
        read_losses(attachment);
        losses.all += attachment->lost;
        if (!attachment->event || !attachment->event->is_hidden)
            losses.shown += attachment->lost;
    }
    return losses;
}

void sampler_withdraw(struct sampler *sampler, const struct sampled_event *event)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);

    g_ptr_array_remove(sampler->events, (void *)event);
    FOR_EACH (struct attachment, attachment, sampler->attachments) {
        if (attachment->event == event)
            detach(attachment);
    }
}

static GArray *followed_threads(const struct sampler *sampler)
{
    GArray *all = threads_of_all(sampler->options.pids);
    GHashTableIter children;

    g_hash_table_iter_init(&children, sampler->children);
    for (void *child; g_hash_table_iter_next(&children, &child, NULL);) {
        g_autoptr(GArray) threads = threads_of(GPOINTER_TO_INT(child));
        g_array_append_vals(all, threads->data, threads->len);
    }
    return all;
}

bool sampler_restore(struct sampler *sampler, const struct sampled_event *event, GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);
    g_autoptr(GArray) threads = followed_threads(sampler);
    unsigned first_new = sampler->attachments->len;
    bool is_attached = !event->program || attach_program(sampler, event, threads, error);

    g_ptr_array_add(sampler->events, (void *)event);
    for (int cpu = 0; is_attached && !event->program && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        is_attached = attach_to_threads(sampler, event, threads, cpu, error);
    enable_from(sampler, first_new);
    return is_attached;
}

void sampler_stop(struct sampler *sampler)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sampler->lock);

    g_ptr_array_set_size(sampler->events, 0);
    sampler->options.with_notes = false;
    /* Closing is slow, so disable all events first to make them stop at the same moment. */
    FOR_EACH (struct attachment, attachment, sampler->attachments)
        disable(attachment);
    detach_all(sampler);
}

int sampler_descriptor(const struct sampler *sampler)
{
    return sampler->epoll;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    detach_all(sampler);
    close_descriptor(&sampler->epoll);
    close_descriptor(&sampler->cpu_watch);
    g_ptr_array_unref(sampler->rings);
    g_ptr_array_unref(sampler->events);
    g_array_unref(sampler->attachments);
    g_hash_table_unref(sampler->events_by_id);
    g_hash_table_unref(sampler->children);
    g_mutex_clear(&sampler->lock);
    g_free(sampler);
}

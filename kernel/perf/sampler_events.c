/* Builds the attributes for perf_event_open(), and explains its errors. */
#include "sampler_private.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

enum { KERNEL_ENOTSUPP = 524, WAKEUPS_PER_RING = 8 };

/*
 * Returns a dummy event that records nothing. Events can share a ring only if they share a clock.
 */
static struct perf_event_attr dummy_attributes(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .sample_type = BASE_SAMPLE_TYPE,
        .disabled = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static int open_attributes(struct perf_event_attr *attributes, int thread, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_open_ring_holder(int cpu, size_t ring_bytes)
{
    struct perf_event_attr attributes = dummy_attributes();
    attributes.watermark = true;
    attributes.wakeup_watermark = ring_bytes / WAKEUPS_PER_RING;
    return open_attributes(&attributes, getpid(), cpu);
}

static void request_notes(const struct sampler *sampler, struct perf_event_attr *attributes)
{
    attributes->comm = attributes->comm_exec = attributes->task = true;
    attributes->mmap = attributes->mmap2 = sampler->has_stacks || sampler->options.with_mappings;
    attributes->build_id = attributes->mmap && !sampler->lacks_build_ids;
}

static void request_samples(const struct sampler *sampler, const struct sampled_event *event,
                            struct perf_event_attr *attributes)
{
    attributes->type = PERF_TYPE_TRACEPOINT;
    attributes->config = event->id;
    if (event->program) {
        attributes->sample_period = 0;
        return;
    }
    attributes->sample_type |= PERF_SAMPLE_RAW;
    /* Some tracepoints count nanoseconds. Without this flag, each nanosecond would be sampled. */
    if (event->is_tracepoint)
        attributes->sample_type |= PERF_SAMPLE_PERIOD;
    if (stack_is_wanted(event->stack_mode)) {
        attributes->sample_type |=
            PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes->exclude_callchain_kernel = event->is_user;
        attributes->exclude_callchain_user = event->stack_mode == STACK_DWARF;
        attributes->sample_regs_user = sampler->options.registers;
        attributes->sample_stack_user = event->stack_bytes;
    }
}

int perf_open_program_holder(const struct sampler *sampler, const struct sampled_event *event,
                             int thread)
{
    struct perf_event_attr attributes = dummy_attributes();
    request_samples(sampler, event, &attributes);
    return open_attributes(&attributes, thread, thread < 0 ? sched_getcpu() : -1);
}

int perf_open_event(struct sampler *sampler, const struct sampled_event *event, int thread, int cpu)
{
    struct perf_event_attr attributes = dummy_attributes();

    attributes.read_format = sampler->lacks_loss_counts ? 0 : PERF_FORMAT_LOST;
    attributes.inherit = thread > 0;
    attributes.enable_on_exec = thread > 0 && sampler->options.from_exec;
    if (event)
        request_samples(sampler, event, &attributes);
    else
        request_notes(sampler, &attributes);

    int fd = event && !event->program && sampler->options.cgroup && !event->is_everywhere
                 ? (int)syscall(SYS_perf_event_open, &attributes, sampler->options.cgroup, cpu, -1,
                                PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP)
                 : open_attributes(&attributes, thread, cpu);
    /*
     * Older kernels reject build IDs and PERF_FORMAT_LOST. The first event opened detects that.
     * They are given up one at a time, because stable kernels have a backport of only the second.
     */
    if (fd < 0 && errno == EINVAL && !sampler->attachments->len && !sampler->lacks_loss_counts) {
        sampler->lacks_loss_counts = !attributes.build_id;
        sampler->lacks_build_ids = true;
        return perf_open_event(sampler, event, thread, cpu);
    }
    return fd;
}

static const char *advice_for(int cause)
{
    switch (cause) {
    case EINTR:
        return " It is a uprobe that ftrace has enabled; disable it there first.";
    case EACCES:
    case EPERM:
        return " This needs root.";
    case ENOENT:
        return " With --cgroup, some controller must be enabled in the root's "
               "cgroup.subtree_control.";
    case EMFILE:
        return " Ask for fewer events, or raise ulimit -n.";
    case ENOSYS:
        return " This kernel needs CONFIG_PERF_EVENTS.";
    default:
        return "";
    }
}

bool perf_fail(const struct sampled_event *event, GError **error)
{
    int cause = errno;
    return FAIL(error, ERROR_FAILED, "Cannot record %s: %s.%s", event ? event->name : "anything",
                cause == KERNEL_ENOTSUPP ? "the kernel cannot probe that instruction"
                                         : g_strerror(cause),
                advice_for(cause));
}

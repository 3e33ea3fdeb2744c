#include "kernel/breakpoints.h"

#include "kernel/cpus.h"
#include "kernel/processes.h"
#include "kernel/running_kernel.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* arm64 traps before the access, and older kernels then repeat it for ever if a BPF program is
 * attached. */
bool breakpoints_are_safe(GError **error)
{
#ifdef __aarch64__
    g_autofree char *release = running_kernel_release();

    if (strverscmp(release, "6.6") < 0)
        return FAIL(error, ERROR_FAILED, "On arm64, watch needs Linux 6.6 or later.");
#endif
    return true;
}

static bool fail_to_set(const struct breakpoint_request *request, GError **error)
{
    if (errno == ENOSPC)
        return FAIL(
            error, ERROR_FAILED,
            "No debug register is free. An object takes one for each aligned piece of up to 8 "
            "bytes, and a debugger or another tracer may be using some.");
    if (errno == EMFILE)
        return FAIL(error, ERROR_FAILED,
                    "Too many open files: each thread takes one. Raise ulimit -n.");
    return FAIL(error, ERROR_FAILED, "The kernel refuses a watchpoint at %#" PRIx64 ": %s.",
                request->bytes.start, g_strerror(errno));
}

/* A thread that has ended and a CPU that is offline need no watchpoint. */
static bool set_for(const struct breakpoint_request *request, int thread, int cpu,
                    GArray *descriptors, GError **error)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = request->includes_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
        .sample_period = 1,
        .disabled = true,
        /* A forked child has its own copy of the object, and an exec replaces it. */
        .inherit = request->pid != 0,
        .inherit_thread = request->pid != 0,
        .remove_on_exec = request->pid != 0};

    for (uint64_t at = request->bytes.start; at < request->bytes.end; at += attributes.bp_len) {
        attributes.bp_addr = at;
        attributes.bp_len =
            first_aligned_piece((struct range){.start = at, .end = request->bytes.end});
        int event =
            (int)syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);

        if (event < 0)
            return errno == ESRCH || errno == ENODEV || fail_to_set(request, error);
        g_array_append_val(descriptors, event);
        if (ioctl(event, PERF_EVENT_IOC_SET_BPF, request->program) != 0 ||
            ioctl(event, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return fail_to_set(request, error);
    }
    return true;
}

static bool has_new_thread(int pid, const GArray *known)
{
    g_autoptr(GHashTable) set = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) present = threads_of(pid);

    FOR_EACH (const int, thread, known)
        g_hash_table_add(set, GINT_TO_POINTER(*thread));
    FOR_EACH (const int, thread, present) {
        if (!g_hash_table_contains(set, GINT_TO_POINTER(*thread)))
            return true;
    }
    return false;
}

/* A thread that is born meanwhile may or may not have inherited the watchpoint, so all is done
 * again. */
static bool set_for_process(const struct breakpoint_request *request, GArray *descriptors,
                            GError **error)
{
    enum { MOST_ATTEMPTS = 50 };
    unsigned earlier = descriptors->len;

    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        g_autoptr(GArray) threads = threads_of(request->pid);

        FOR_EACH (const int, thread, threads) {
            if (!set_for(request, *thread, -1, descriptors, error))
                return false;
        }
        if (!has_new_thread(request->pid, threads))
            return true;
        for (unsigned i = earlier; i < descriptors->len; i++)
            close(g_array_index(descriptors, int, i));
        g_array_set_size(descriptors, earlier);
    }
    return FAIL(error, ERROR_FAILED, "Process %d starts threads faster than they can be watched.",
                request->pid);
}

bool breakpoints_set(const struct breakpoint_request *request, GArray *descriptors, GError **error)
{
    if (request->pid)
        return set_for_process(request, descriptors, error);
    for (unsigned cpu = 0, count = possible_cpus(); cpu < count; cpu++) {
        if (!set_for(request, -1, (int)cpu, descriptors, error))
            return false;
    }
    return true;
}

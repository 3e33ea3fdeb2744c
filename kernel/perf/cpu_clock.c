#include "kernel/cpu_clock.h"

#include "kernel/cpus.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

bool cpu_clock_start(int program, GArray *timers, GError **error)
{
    struct perf_event_attr attributes = {.size = sizeof(attributes),
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = CPU_CLOCK_PERIOD_NANOSECONDS};

    for (unsigned cpu = 0, count = possible_cpus(); cpu < count; cpu++) {
        int timer =
            (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

        if (timer < 0 && errno == ENODEV)
            continue;
        if (timer >= 0)
            g_array_append_val(timers, timer);
        if (timer < 0 || ioctl(timer, PERF_EVENT_IOC_SET_BPF, program) != 0)
            return FAIL(error, ERROR_FAILED, "Cannot sample CPU %u: %s.", cpu, g_strerror(errno));
    }
    return true;
}

#include "kernel/cpu_time.h"

#include "base/units.h"

#include <sys/resource.h>
#include <time.h>

bool cpu_time_of_process(int pid, uint64_t *time)
{
    clockid_t clock;
    struct timespec used;

    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return false;
    *time = (uint64_t)used.tv_sec * NANOSECONDS_PER_SECOND + used.tv_nsec;
    return true;
}

static uint64_t nanoseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND +
           (uint64_t)time.tv_usec * NANOSECONDS_PER_MICROSECOND;
}

uint64_t cpu_time_of_children(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime);
}

uint64_t cpu_time_of_machine(void)
{
    /* The first line of /proc/stat is "cpu", followed by the clock ticks spent in these states. */
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, INTERRUPTS, SOFT_INTERRUPTS, COLUMNS };
    g_autofree char *text = NULL;
    uint64_t ticks = 0;

    if (!g_file_get_contents("/proc/stat", &text, NULL, NULL))
        return 0;
    char *rest = text + strcspn(text, " ");
    for (int column = 0; column < COLUMNS; column++) {
        uint64_t count = g_ascii_strtoull(rest, &rest, 10);
        ticks += column == IDLE || column == IO_WAIT ? 0 : count;
    }
    return ticks * (NANOSECONDS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

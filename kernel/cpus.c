#include "kernel/cpus.h"

/*
 * The sysfs file lists ranges, such as "0-3,8-11". sysconf() alone is not enough, because older C
 * libraries count only the CPUs that are present.
 */
unsigned possible_cpus(void)
{
    g_autofree char *ranges = NULL;
    unsigned count = sysconf(_SC_NPROCESSORS_CONF);

    g_file_get_contents("/sys/devices/system/cpu/possible", &ranges, NULL, NULL);
    for (char *rest = ranges, *number; (number = strsep(&rest, ",-"));)
        count = MAX(count, g_ascii_strtoull(number, NULL, 10) + 1);
    return count;
}

unsigned online_cpus(void)
{
    return sysconf(_SC_NPROCESSORS_ONLN);
}

bool cpu_is_online(unsigned cpu)
{
    g_autofree char *ranges = NULL;

    if (!g_file_get_contents("/sys/devices/system/cpu/online", &ranges, NULL, NULL))
        return true;
    for (char *rest = ranges, *range, *end; (range = strsep(&rest, ","));) {
        uint64_t first = g_ascii_strtoull(range, &end, 10);
        uint64_t last = *end == '-' ? g_ascii_strtoull(end + 1, NULL, 10) : first;
        if (cpu >= first && cpu <= last)
            return true;
    }
    return false;
}

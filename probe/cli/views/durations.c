#include "durations.h"

#include "spec/duration.h"
#include "value_text.h"

void append_duration(GString *line, uint64_t nanoseconds)
{
    const struct duration_unit *units = duration_units;
    size_t unit = 1;
    while (unit + 1 < DURATION_UNIT_COUNT && nanoseconds >= units[unit + 1].nanoseconds)
        unit++;
    append_decimal(line, nanoseconds / units[unit].nanoseconds, 4, ' ');
    append_decimal(g_string_append_c(line, '.'), nanoseconds / units[unit - 1].nanoseconds % 1000,
                   3, '0');
    g_string_append(g_string_append(line, units[unit].name[1] ? " " : "  "), units[unit].name);
}

void print_clock(uint64_t seconds)
{
    enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    unsigned of_day = seconds % DAY;

    print_line("--- %02u:%02u:%02u ---", of_day / HOUR, of_day % HOUR / MINUTE, of_day % MINUTE);
}

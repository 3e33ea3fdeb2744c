#include "durations.h"

#include "show.h"
#include "spec/duration.h"

bool duration_parse(const char *value, uint64_t *nanoseconds, GError **error)
{
    char *end;
    bool is_zero = g_ascii_strtod(value, &end) == 0 && !*end;

    *nanoseconds = 0;
    if (*value && (is_zero || duration_read(value, nanoseconds) == strlen(value)))
        return true;
    return FAIL(error, ERROR_USAGE,
                "Error: --min-time takes a number and a unit (ns, us, ms or s), not '%s'.", value);
}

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

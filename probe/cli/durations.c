#include "durations.h"

#include "show.h"

static const struct {
    const char *name;
    uint64_t nanoseconds;
} units[] = {{.name = "ns", .nanoseconds = 1},
             {.name = "us", .nanoseconds = 1000},
             {.name = "ms", .nanoseconds = 1000000},
             {.name = "s", .nanoseconds = 1000000000}};

bool duration_parse(const char *value, uint64_t *nanoseconds, GError **error)
{
    char *unit;
    double amount = g_ascii_strtod(value, &unit);
    for (size_t i = 0; i < G_N_ELEMENTS(units) && unit != value && amount >= 0 && amount < 1e9;
         i++) {
        *nanoseconds = (uint64_t)(amount * (double)units[i].nanoseconds);
        if (strcmp(unit + strspn(unit, " "), units[i].name) == 0 || (amount == 0 && !*unit))
            return true;
    }
    return FAIL(error, ERROR_USAGE,
                "Error: --min-time takes a number and a unit (ns, us, ms or s), not '%s'.", value);
}

void append_duration(GString *line, uint64_t nanoseconds)
{
    size_t unit = 1;
    while (unit + 1 < G_N_ELEMENTS(units) && nanoseconds >= units[unit + 1].nanoseconds)
        unit++;
    append_decimal(line, nanoseconds / units[unit].nanoseconds, 4, ' ');
    append_decimal(g_string_append_c(line, '.'), nanoseconds / units[unit - 1].nanoseconds % 1000,
                   3, '0');
    g_string_append(g_string_append(line, units[unit].name[1] ? " " : "  "), units[unit].name);
}

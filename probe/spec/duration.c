#include "spec/duration.h"

#include "base/units.h"
#include "reader.h"

const struct duration_unit duration_units[] = {
    {.name = "ns", .nanoseconds = 1},
    {.name = "us", .nanoseconds = NANOSECONDS_PER_MICROSECOND},
    {.name = "ms", .nanoseconds = NANOSECONDS_PER_MILLISECOND},
    {.name = "s", .nanoseconds = NANOSECONDS_PER_SECOND}};

size_t duration_read(const char *text, uint64_t *nanoseconds)
{
    char *end;
    double amount = g_ascii_strtod(text, &end);
    if (end == text || end > text + strspn(text, G_CSET_DIGITS ".eE+-") || amount < 0)
        return 0;

    const char *name = end + strspn(end, " ");
    for (size_t i = 0; i < DURATION_UNIT_COUNT; i++) {
        const struct duration_unit *unit = &duration_units[i];
        double rounded = amount * (double)unit->nanoseconds + 0.5;
        if (identifier_length(name) == strlen(unit->name) && g_str_has_prefix(name, unit->name) &&
            rounded < (double)INT64_MAX) {
            *nanoseconds = (uint64_t)rounded;
            return name + strlen(unit->name) - text;
        }
    }
    return 0;
}

bool duration_parse_option(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        unsigned seconds;
    } units[] = {{.name = "", .seconds = 1},
                 {.name = "m", .seconds = 60},
                 {.name = "min", .seconds = 60},
                 {.name = "h", .seconds = 3600}};
    char *end;
    double number = g_ascii_strtod(text, &end);

    if (*text && duration_read(text, nanoseconds) == strlen(text))
        return *nanoseconds / NANOSECONDS_PER_SECOND <= INT_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        double seconds = number * units[i].seconds;

        if (end != text && strcmp(end, units[i].name) == 0 && seconds >= 0 && seconds <= INT_MAX) {
            *nanoseconds = (uint64_t)(seconds * NANOSECONDS_PER_SECOND);
            return true;
        }
    }
    return false;
}

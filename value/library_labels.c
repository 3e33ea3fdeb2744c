#include "library_labels.h"

#include "base/units.h"

#include <arpa/inet.h>
#include <time.h>

/* Returns NULL unless the element, or the only member that it wraps, is an integer that was read.
 */
static const struct datum *integer_in(const struct datum *record, unsigned index)
{
    const struct datum *part =
        index < datum_element_count(record) ? &record->elements[index] : NULL;

    while (part && datum_element_count(part) == 1)
        part = part->elements;
    return part && datum_is_integer(part) ? part : NULL;
}

static void append_fraction(GString *text, uint64_t fraction, uint64_t unit)
{
    g_string_append(text, fraction ? "." : "");
    for (; fraction; fraction %= unit) {
        unit /= 10;
        g_string_append_c(text, (char)('0' + fraction / unit));
    }
}

/* It is exact, and in the form of a duration in an expression: "250ms", "1.5s". */
static void append_duration(GString *text, uint64_t seconds, uint64_t nanoseconds)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    uint64_t unit = 1;
    unsigned scale = 0;

    for (;
         scale + 1 < G_N_ELEMENTS(names) && (seconds || !nanoseconds || nanoseconds >= unit * 1000);
         scale++)
        unit *= 1000;
    g_string_append_printf(text, "%" PRIu64, seconds + nanoseconds / unit);
    append_fraction(text, nanoseconds % unit, unit);
    g_string_append(text, names[scale]);
}

/* Go has a signed number of nanoseconds. Rust has seconds and nanoseconds. */
static bool append_any_duration(GString *text, const struct datum *duration)
{
    const struct datum *seconds = integer_in(duration, 0), *nanoseconds = integer_in(duration, 1);

    if (datum_is_integer(duration)) {
        bool is_negative = (int64_t)duration->number < 0;
        uint64_t length = is_negative ? -duration->number : duration->number;

        append_duration(g_string_append(text, is_negative ? "-" : ""),
                        length / NANOSECONDS_PER_SECOND, length % NANOSECONDS_PER_SECOND);
        return true;
    }
    if (!seconds || !nanoseconds || nanoseconds->number >= NANOSECONDS_PER_SECOND)
        return false;
    append_duration(text, seconds->number, nanoseconds->number);
    return true;
}

/*
 * The word `wall` has the nanoseconds in its low bits. If its top bit is set, it also has the
 * seconds since 1885. Otherwise `ext` has the seconds since the year 1.
 */
static bool append_go_time(GString *text, const struct datum *time)
{
    enum { NANOSECOND_BITS = 30, FIRST_TM_YEAR = 1900 };
    const int64_t year_1 = -62135596800, year_1885 = -2682288000;
    const struct datum *wall = integer_in(time, 0), *extension = integer_in(time, 1);
    struct tm parts;

    if (!wall || !extension)
        return false;
    uint64_t nanoseconds = wall->number & ((UINT64_C(1) << NANOSECOND_BITS) - 1);
    time_t seconds = (int64_t)wall->number < 0
                         ? year_1885 + (int64_t)(wall->number << 1 >> (NANOSECOND_BITS + 1))
                         : (int64_t)(extension->number + year_1);
    if (nanoseconds >= NANOSECONDS_PER_SECOND || !gmtime_r(&seconds, &parts))
        return false;
    g_string_append_printf(text, "%04ld-%02d-%02dT%02d:%02d:%02d",
                           (long)parts.tm_year + FIRST_TM_YEAR, parts.tm_mon + 1, parts.tm_mday,
                           parts.tm_hour, parts.tm_min, parts.tm_sec);
    append_fraction(text, nanoseconds, NANOSECONDS_PER_SECOND);
    return g_string_append_c(text, 'Z');
}

/* Returns NULL if a byte was not read. */
static GString *bytes_in(const struct datum *list)
{
    g_autoptr(GString) bytes = g_string_new(NULL);

    for (unsigned i = 0; i < datum_element_count(list); i++) {
        if (!datum_is_integer(&list->elements[i]))
            return NULL;
        g_string_append_c(bytes, (char)list->elements[i].number);
    }
    return g_steal_pointer(&bytes);
}

/* Go keeps an IPv4 address in 4 bytes, or mapped into 16. */
static bool append_go_address(GString *text, const GString *bytes)
{
    struct in6_addr address;
    char spelt[INET6_ADDRSTRLEN];

    if (bytes->len != sizeof(struct in_addr) && bytes->len != sizeof(address))
        return false;
    memcpy(&address, bytes->str, bytes->len);
    if (bytes->len == sizeof(address) && !IN6_IS_ADDR_V4MAPPED(&address))
        return g_string_append(text, inet_ntop(AF_INET6, &address, spelt, sizeof(spelt)));
    return g_string_append(
        text,
        inet_ntop(AF_INET, bytes->str + bytes->len - sizeof(struct in_addr), spelt, sizeof(spelt)));
}

/* A cut may fall inside a character, which is then left out. */
static bool append_if_text(GString *text, const struct datum *list, const GString *bytes)
{
    enum { LONGEST_CHARACTER = 4 };
    const char *end;

    g_utf8_validate_len(bytes->str, bytes->len, &end);
    size_t length = end - bytes->str;
    if (!length || bytes->len - length >= (list->is_cut ? LONGEST_CHARACTER : 1))
        return false;
    for (const char *at = bytes->str; at < end; at++) {
        if (g_ascii_iscntrl(*at) && !strchr("\t\r\n", *at))
            return false;
    }
    return g_string_append_len(text, bytes->str, (gssize)length);
}

bool append_library_label(GString *text, const struct datum *datum)
{
    enum meaning_kind kind = datum->meaning.kind;
    g_autoptr(GString) bytes =
        kind == MEANING_GO_ADDRESS || kind == MEANING_BYTES ? bytes_in(datum) : NULL;

    if (bytes)
        return kind == MEANING_BYTES ? append_if_text(text, datum, bytes)
                                     : append_go_address(text, bytes);
    if (kind == MEANING_GO_TIME)
        return append_go_time(text, datum);
    return kind == MEANING_DURATION && append_any_duration(text, datum);
}

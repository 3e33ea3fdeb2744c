#include "value/meaning.h"

#include <arpa/inet.h>
#include <errno.h>

enum { FIRST_KERNEL_ERRNO = 512, LAST_KERNEL_ERRNO = 531 };

const char *errno_name(unsigned number)
{
    static const char *const in_kernel[LAST_KERNEL_ERRNO + 1 - FIRST_KERNEL_ERRNO] = {
        "ERESTARTSYS",
        "ERESTARTNOINTR",
        "ERESTARTNOHAND",
        "ENOIOCTLCMD",
        "ERESTART_RESTARTBLOCK",
        "EPROBE_DEFER",
        "EOPENSTALE",
        "ENOPARAM",
        NULL,
        "EBADHANDLE",
        "ENOTSYNC",
        "EBADCOOKIE",
        "ENOTSUPP",
        "ETOOSMALL",
        "ESERVERFAULT",
        "EBADTYPE",
        "EJUKEBOX",
        "EIOCBQUEUED",
        "ERECALLCONFLICT",
        "ENOGRACE"};
    if (number >= FIRST_KERNEL_ERRNO)
        return number <= LAST_KERNEL_ERRNO ? in_kernel[number - FIRST_KERNEL_ERRNO] : NULL;
    return number ? strerrorname_np((int)number) : NULL;
}

unsigned errno_named(const char *name)
{
    for (unsigned number = 1; *name == 'E' && number <= LAST_KERNEL_ERRNO; number++) {
        if (g_strcmp0(errno_name(number), name) == 0)
            return number;
    }
    if (strcmp(name, "EWOULDBLOCK") == 0)
        return EWOULDBLOCK;
    return strcmp(name, "ENOTSUP") == 0 ? ENOTSUP : 0;
}

/* A __be32 may also be a sequence number, a mark or a flow label, so the name has to decide. */
static bool is_named_as_ip_address(const char *name)
{
    return name &&
           (strstr(name, "addr") || g_str_has_suffix(name, "_ip") ||
            g_strv_contains((const char *[]){"ip", "sip", "dip", "tip", "src", "dst", "gw", NULL},
                            name));
}

static bool is_rust_duration(const struct type *type)
{
    const struct type *definition = type_kind(type) == TYPE_STRUCT && type_goes_by(type, "Duration")
                                        ? type_definition(type)
                                        : NULL;

    return definition && g_strcmp0(type_qualified_name(definition), "core::time::Duration") == 0;
}

struct meaning meaning_of_type(const struct type *type, const char *name, enum type_home home)
{
    enum meaning_kind kind = MEANING_NONE;

    if (type_is_enumeration(type))
        return (struct meaning){.kind = MEANING_ENUMERATOR, .enumeration = type};
    if (type_kind(type) == TYPE_POINTER && type_is_function(type_target(type)))
        kind = MEANING_SYMBOL;
    else if (type_kind(type) == TYPE_POINTER && home == TYPE_OF_KERNEL)
        kind = MEANING_ERROR;
    else if (type_goes_by(type, "in6_addr") && type_size(type) == sizeof(struct in6_addr))
        kind = MEANING_IPV6;
    else if (type_goes_by(type, "time.Duration") || is_rust_duration(type))
        kind = MEANING_DURATION;
    else if (type_goes_by(type, "time.Time"))
        kind = MEANING_GO_TIME;
    else if (!type_is_integer(type))
        kind = MEANING_NONE;
    else if (type == type_of_errno())
        kind = MEANING_ERRNO;
    else if (type_goes_by(type, "in_addr_t") ||
             (type_goes_by(type, "__be32") && is_named_as_ip_address(name)))
        kind = MEANING_IPV4;
    else if (type_goes_by(type, "__be16") || type_goes_by(type, "__be32") ||
             type_goes_by(type, "__be64") || type_goes_by(type, "in_port_t"))
        kind = MEANING_NETWORK_ORDER;
    return (struct meaning){.kind = kind};
}

/*
 * Guesses whether an enum is a set of flags. The values 0, 1, 2, 3 suggest a plain sequence. Flags
 * are mostly single bits, though there may be a few masks among them.
 */
static bool holds_flags(const GArray *enumerators)
{
    unsigned single = 0, others = 0;
    uint64_t bits = 0;
    FOR_EACH (struct enumerator, enumerator, enumerators) {
        bool is_single = __builtin_popcountll(enumerator->value) == 1;
        if (enumerator->value == 3 && enumerators->len > 3 && !(bits & ~UINT64_C(3)))
            return false;
        single += is_single;
        others += !is_single && enumerator->value;
        bits |= is_single ? enumerator->value : 0;
    }
    return single > 2 && single > 2 * others;
}

static bool append_flags(GString *text, const GArray *enumerators, uint64_t number)
{
    size_t start = text->len;
    FOR_EACH (struct enumerator, flag, enumerators) {
        if (__builtin_popcountll(flag->value) != 1 || !(number & flag->value))
            continue;
        g_string_append_printf(text, "%s%s", text->len > start ? "|" : "", flag->name);
        number &= ~flag->value;
    }
    if (number && text->len > start)
        g_string_append_printf(text, "|%#" PRIx64, number);
    return text->len > start;
}

static bool append_enumerator(GString *text, const struct type *enumeration, uint64_t number)
{
    const char *name = enumerator_name(enumeration, number);
    if (name)
        return g_string_append(text, name);
    const GArray *enumerators = type_enumerators(enumeration);
    return holds_flags(enumerators) && append_flags(text, enumerators, number);
}

static bool append_errno(GString *text, int64_t number)
{
    const char *name =
        number >= -MOST_ERRNO && number <= MOST_ERRNO ? errno_name(ABS(number)) : NULL;
    if (name)
        g_string_append_printf(text, "%s%s", number < 0 ? "-" : "", name);
    return name;
}

bool meaning_append_label(GString *text, struct meaning meaning, uint64_t number, unsigned size)
{
    unsigned unused = 64 - 8 * CLAMP(size, 1, sizeof(number));
    int64_t with_sign = (int64_t)(number << unused) >> unused;
    char address[INET_ADDRSTRLEN];

    switch (meaning.kind) {
    case MEANING_ENUMERATOR:
        return append_enumerator(text, meaning.enumeration, number);
    case MEANING_FORMATTED:
        return meaning.labeler->append(meaning.labeler, text, number);
    case MEANING_ERRNO:
        return append_errno(text, with_sign);
    case MEANING_ERROR:
        return with_sign < 0 && append_errno(text, with_sign);
    case MEANING_NETWORK_ORDER:
        g_string_append_printf(text, "%" PRIu64, GUINT64_SWAP_LE_BE(number) >> unused);
        return true;
    case MEANING_IPV4:
        return g_string_append(text, inet_ntop(AF_INET, &number, address, sizeof(address)));
    case MEANING_OCTAL:
        g_string_append_printf(text, "%#" PRIo64, number << unused >> unused);
        return true;
    case MEANING_NIL:
        return !number && g_string_append(text, "nil");
    case MEANING_ABSENT:
        return !number && g_string_append(text, "absent");
    default:
        return false;
    }
}

/* Parses an event's format file, and reads fields from its records. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/labeler.h"
#include "tracefs/tracefs.h"

#define TRACEEVENT_SONAME "libtraceevent.so.1"

/* The offset of common_flags, which is in every record, and its bits. */
enum { COMMON_FLAGS_AT = 2 };
enum { IRQS_OFF_FLAG = 0x01, HARDIRQ_FLAG = 0x08, SOFTIRQ_FLAG = 0x10, NMI_FLAG = 0x40 };
enum { INTERRUPT_FLAGS = HARDIRQ_FLAG | SOFTIRQ_FLAG | NMI_FLAG };

/* How a tracepoint's print format shows a field. */
enum printed_as {
    PRINTED_PLAINLY,
    PRINTED_BY_LABELER,
    PRINTED_AS_SYMBOL,
    PRINTED_AS_IPV4,
    PRINTED_AS_IPV6
};

struct format_field {
    char *name, *type;
    unsigned offset, size, element_size;
    bool is_signed, is_hex, is_string, is_array;
    bool is_dynamic,
        /*
         * A dynamic field (__data_loc) holds its data's offset. A relative one (__rel_loc) counts
         * that offset from the end of the field.
         */
        is_relative;
    bool points_to_text;
    bool is_printed_as_text; /* The print format has "NAME=%s". */
    bool is_cpumask;
    /*
     * The field has its declared type here, although the kernel stores and filters an unsigned
     * long.
     */
    bool is_system_call_argument;
    /* The kernel adds a system call's strings to the record only after BPF programs have run. */
    bool is_hidden_from_programs;
    bool is_symbol; /* a probe's argument of the type `symbol` */
    enum printed_as printed_as;
    const struct labeler *labeler;
    /* In a probe's record: the offset of the next dynamic field, or 0 if there is none. */
    unsigned next_dynamic;
};

typedef struct event_format {
    unsigned id;
    GArray *fields; /* struct format_field, without the common ones and a probe's addresses */
    struct arena *labelers; /* owns the fields' labelers; or NULL */
} EventFormat;

struct event_format *event_format_read(const struct tracefs *tracefs, const char *group,
                                       const char *name, GError **error);
/* Reads only the event's id, which is faster. The result has no fields. */
struct event_format *event_format_read_id(const struct tracefs *tracefs, const char *group,
                                          const char *name, GError **error);
void event_format_free(struct event_format *format);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventFormat, event_format_free)
const struct format_field *event_format_field(const struct event_format *format, const char *name);

/*
 * Returns the bytes of a string or array. The result is empty for a string that could not be read.
 *
 * Before a probe fetches a string, the kernel sets its length to all the space that is left. That
 * length remains if a pointer on the way cannot be read. So the true length is found from where the
 * next string starts.
 */
struct bytes record_bytes(struct bytes record, const struct format_field *field);
/* Returns the length of a dynamic field as the kernel wrote it. */
unsigned record_stated_length(struct bytes record, const struct format_field *field);
/* Works like record_bytes(), for one string in a probe's array of strings. */
struct bytes record_listed_string(struct bytes record, const struct format_field *list,
                                  unsigned index);
/*
 * Returns the "GROUP:NAME" of each event that matches a glob. A glob without a colon is matched
 * against the name alone. The array owns its strings.
 */
GPtrArray *events_matching(const struct tracefs *tracefs, const char *glob);

/* The layout of an event's records, from its format file. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/labeler.h"
#include "tracefs/tracefs.h"

#define TRACEEVENT_SONAME "libtraceevent.so.1"

/* What a tracepoint prints a field as. */
enum printed_as {
    PRINTED_PLAINLY,
    PRINTED_BY_LABELER,
    PRINTED_AS_SYMBOL,
    PRINTED_AS_IPV4,
    PRINTED_AS_IPV6
};

struct format_field {
    char *name;
    unsigned offset, size, element_size;
    bool is_signed, is_hex, is_string, is_array;
    bool is_dynamic,
        is_relative; /* the field holds where the data is, and from where that counts */
    bool points_to_text;
    bool is_cpumask;
    /* It is described as it was declared, though the kernel keeps and filters an unsigned long. */
    bool is_system_call_argument;
    /* The kernel adds a system call's texts to the record only after BPF programs have run. */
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
    struct arena *labelers; /* owns those of the fields; or NULL */
} EventFormat;

struct event_format *event_format_read(const struct tracefs *tracefs, const char *group,
                                       const char *name, GError **error);
/* The same without its fields, which is quicker. */
struct event_format *event_format_read_id(const struct tracefs *tracefs, const char *group,
                                          const char *name, GError **error);
void event_format_free(struct event_format *format);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventFormat, event_format_free)
const struct format_field *event_format_field(const struct event_format *format, const char *name);

/*
 * The bytes of a string or array. A string that could not be read has none.
 *
 * Before a probe fetches a string, the kernel sets its length to all the room that is left. That
 * stays if a pointer on the way cannot be read, so only the start of the next string tells.
 */
struct bytes record_bytes(struct bytes record, const struct format_field *field);
/* The length of a dynamic field as the kernel left it. */
unsigned record_stated_length(struct bytes record, const struct format_field *field);
/* The same as record_bytes(), for one string in a probe's list of them. */
struct bytes record_listed_string(struct bytes record, const struct format_field *list,
                                  unsigned index);
/* The "GROUP:NAME" of each event that matches a glob of that form, or one on the name alone. The
 * array owns them. */
GPtrArray *events_matching(const struct tracefs *tracefs, const char *glob);

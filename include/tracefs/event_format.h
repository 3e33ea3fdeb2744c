/* The layout of an event's records, from its format file. */
#pragma once

#include "tracefs/tracefs.h"

#define TRACEEVENT_SONAME "libtraceevent.so.1"

struct format_field {
    char *name;
    unsigned offset, size, element_size;
    bool is_signed, is_hex, is_string, is_array;
    bool is_dynamic,
        is_relative; /* the field holds where the data is, and from where that counts */
    bool is_symbol;  /* a probe's argument of the type `symbol` */
    /* In a probe's record: the offset of the next dynamic field, or 0 if there is none. */
    unsigned next_dynamic;
};

typedef struct event_format {
    unsigned id;
    GArray *fields; /* without the common ones and a probe's own addresses */
} EventFormat;

struct event_format *event_format_read(const struct tracefs *tracefs, const char *group,
                                       const char *name, GError **error);
void event_format_free(struct event_format *format);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventFormat, event_format_free)
const struct format_field *event_format_field(const struct event_format *format, const char *name);

struct raw_record {
    const uint8_t *data;
    size_t size;
};

/* Zero-extended; 0 if the record is too short. */
static inline uint64_t record_number(struct raw_record record, size_t offset, size_t size)
{
    uint64_t value = 0;
    if (size == sizeof(value) && offset + size <= record.size)
        memcpy(&value, record.data + offset, sizeof(value));
    else if (size == sizeof(uint32_t) && offset + size <= record.size)
        memcpy(&value, record.data + offset, sizeof(uint32_t));
    else if (size < sizeof(value) && offset + size <= record.size)
        memcpy(&value, record.data + offset, size);
    return value;
}

/*
 * The bytes of a string or array. A string that could not be read has none.
 *
 * Before a probe fetches a string, the kernel sets its length to all the room that is left. That
 * stays if a pointer on the way cannot be read, so only the start of the next string tells.
 */
struct raw_record record_bytes(struct raw_record record, const struct format_field *field);
/* The length of a dynamic field as the kernel left it. */
unsigned record_stated_length(struct raw_record record, const struct format_field *field);
/* The same as record_bytes(), for one string in a probe's list of them. */
struct raw_record record_listed_string(struct raw_record record, const struct format_field *list,
                                       unsigned index);
/* The "GROUP:NAME" of each event that matches a glob of that form, or one on the name alone. */
GPtrArray *events_matching(const struct tracefs *tracefs, const char *glob);

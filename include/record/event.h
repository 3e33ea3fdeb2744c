/* A decoded event, as every view sees it. It is valid only during the call that delivers it. */
#pragma once

#include "resolve/fields.h"
#include "resolve/listing.h"

enum datum_kind {
    DATUM_NULL,
    DATUM_SIGNED,
    DATUM_UNSIGNED,
    DATUM_HEX,
    DATUM_ADDRESS,
    DATUM_FLOAT,
    DATUM_STRING,
    DATUM_ARRAY
};

struct datum {
    const char *name;
    enum datum_kind kind;
    unsigned size;     /* of a number, in bytes; of a string or array, its length */
    uint64_t number;   /* a float's bits */
    const char *label; /* an enumerator's name, or NULL */
    const char *text;  /* not terminated */
    const struct datum *elements;
};

/* What it points to lasts as long as the recording. */
struct frame {
    const struct code_frame *code;
    const char *object;
    uint64_t address;
};

struct origin {
    uint64_t time;
    int pid, tid;
    unsigned cpu;
    const char *comm;
};

/* Each CPU has an idle task of its own, all with the id 0. */
static inline int origin_thread(const struct origin *origin)
{
    return origin->tid ?: -1 - (int)origin->cpu;
}

struct event {
    struct origin origin;
    const char *name;
    const char *function; /* that a probe is in; NULL for a tracepoint */
    const struct datum *fields;
    unsigned field_count;
    const GArray *stack; /* struct frame, innermost first; NULL if none was asked for */
    unsigned
        space; /* a number for the address space that its pointers are in; 0 for the kernel's */
    const void *tag; /* as it was subscribed with */
};

const struct datum *event_field(const struct event *event, const char *name);
/* A numeric field with these bits. */
struct datum datum_of_number(const struct field *field, uint64_t bits);

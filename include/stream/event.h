/*
 * The events of a recording.
 *
 * Every recording command produces one stream of these, and every view and the saved file consume
 * it. An event refers only to the stream's own tables (stream/event_stream.h), never to a plan. It
 * is valid during the call that delivers it, and event_copy() keeps it for longer.
 */
#pragma once

#include "stream/event_site.h"
#include "stream/result.h"
#include "stream/stack_table.h"
#include "value/datum.h"
#include "value/expr.h"

enum event_kind {
    /* These have a site and an origin. A thread's calls and returns are properly nested. */
    EVENT_HIT,
    EVENT_CALL,
    EVENT_LINE,
    EVENT_RETURN, /* The thread's innermost call has ended, in whatever way. */
    /*
     * That call was in one `state` for `duration`, from the origin's time on. A running stretch is
     * one sample of the CPU clock, and its duration is the clock's period.
     */
    EVENT_STRETCH,
    /*
     * The kernel has counted `count` hits whose keys are the fields. Without a site, its table was
     * full and the keys are unknown.
     */
    EVENT_TALLY,

    /* Only a recording that tracks objects has these two. */
    EVENT_TASK_ENDED,     /* The origin's thread has exited, or called exec. */
    EVENT_SPACE_REPLACED, /* An exec has replaced the address space `space`. */

    EVENT_GAP,       /* Events may be missing here. A later EVENT_LOST says how many. */
    EVENT_LOST,      /* `count` events were lost. */
    EVENT_THROTTLED, /* The overhead limit has removed probes. */
    EVENT_TICK,      /* A batch of events has ended. This is how a view learns the time. */
    EVENT_PERIOD,    /* One period of --interval has ended. */
    EVENT_RERUN,     /* `why` runs the command again, and the events of `lines` follow. */
    EVENT_END,       /* This is the last event, and it has the result. */
};

/* A view must not depend on ticks that come later than this after any other event. */
#define TICK_HORIZON_NANOSECONDS UINT64_C(1000000000)

enum call_ending {
    ENDING_RETURNED,
    ENDING_TAIL_CALL,  /* It jumped to code that is not traced. */
    ENDING_UNWOUND,    /* By longjmp, an exception, exit or exec. The time is when that was seen. */
    ENDING_UNFINISHED, /* The recording ended first. */
};

const char *call_ending_name(enum call_ending ending);

enum { COMM_SIZE = 16 };

/* When and in which task an event happened. */
struct origin {
    uint64_t time; /* in nanoseconds of the monotonic clock */
    int pid, tid;
    unsigned cpu; /* or UNKNOWN_CPU */
    char comm[COMM_SIZE];
    uint64_t probe_cost; /* the nanoseconds that this hit took from its thread; 0 if not wanted */
    uint64_t goroutine;  /* identifies a goroutine within its process; 0 outside Go */
    bool has_goroutine_number; /* `goroutine` is Go's own number for it, and not an address. */
};

/* Each CPU has an idle task of its own, and all of those have the id 0. */
static inline int origin_thread(const struct origin *origin)
{
    return origin->tid ?: -1 - (int)origin->cpu;
}

/* Identifies the owner of the call stack: the goroutine, or else the thread. It is never 0. */
static inline uint64_t origin_thread_key(const struct origin *origin)
{
    enum { PID_SHIFT = 41 }; /* This is past Go's heap, and leaves enough bits for any pid. */
    return origin->goroutine ? (uint64_t)origin->pid << PID_SHIFT ^ origin->goroutine
                             : (uint64_t)origin_thread(origin);
}

enum task_state { STATE_RUNNING, STATE_BLOCKED, STATE_RUNNABLE, STATE_COUNT };

const char *task_state_name(enum task_state state);

enum cause_kind {
    CAUSE_TASK,    /* a thread or a goroutine */
    CAUSE_SOFTIRQ, /* It ran in that task, and may or may not have been doing its work. */
    CAUSE_SIGNAL,  /* That task sent it, or ended the process. */
    CAUSE_TIMER,
    CAUSE_INTERRUPT,
    CAUSE_POLLER,  /* Go's network poller */
    CAUSE_OUTSIDER /* a task outside cprobe's PID namespace */
};

const char *cause_kind_name(enum cause_kind kind);

/* What ended a wait: the waker of a blocked task, or the task that a runnable one waited behind. */
struct wait_cause {
    enum cause_kind kind;
    struct origin task;        /* It is zero unless cause_has_task(). */
    const struct stack *stack; /* or NULL */
};

static inline bool cause_has_task(const struct wait_cause *cause)
{
    return cause->kind == CAUSE_TASK || cause->kind == CAUSE_SOFTIRQ || cause->kind == CAUSE_SIGNAL;
}

/* The lines at whose beginnings a variable was seen with its old value and with its new one. */
struct line_pair {
    unsigned from, to;
};

struct value_change {
    const struct datum *value;
    /* In a hit, `value` is the other reading of a field's memory, which the call has changed. */
    unsigned field;
    bool is_earlier;
    /* In a line, `value` is a variable whose change cannot be attributed to a single line. */
    struct line_pair between;
};

/* This holds a signed and an unsigned 64-bit number alike. */
typedef __int128 amount;

/* Some amounts that all lie in one histogram bucket, or any single amount. */
struct amounts {
    uint64_t count;
    amount sum, least, most;
};

struct event {
    enum event_kind kind;
    struct origin origin;
    const struct event_site *site;
    const struct stack *stack; /* NULL if none was asked for */
    /* A call's fields are its parameters, and a line's are the variables that it changed. */
    const struct datum *fields;
    unsigned field_count;
    const struct value_change *changes; /* in the order of the fields */
    unsigned change_count;
    unsigned space; /* numbers the address space of its pointers; 0 for the kernel's */
    /* `leaks` needs this hit, although it failed report's --where or is from an unrecorded task. */
    bool is_rejected;

    /* These are for calls, lines and returns. */
    unsigned depth;    /* how many calls enclose this one */
    bool missed_entry; /* The call was first seen at one of its lines. */
    bool is_ambiguous; /* The code that ran may have been another line's. */

    /* For a call whose first callees --last or --where could not keep: the time in those. */
    uint64_t skipped_time;
    /* So many of a call's last fields are there only for --where, which removes them. */
    unsigned condition_field_count;

    /* These are for a return. */
    enum call_ending ending;
    const struct datum *result; /* NULL for void */
    uint64_t duration;
    uint64_t overhead; /* the part of the duration that is estimated to have gone to probes */
    bool spans_gap;    /* Events were lost during the call. */
    bool is_leaf;      /* A call tree has joined the call with this return. */

    /*
     * The call's waits were recorded. A return then has the time that it was blocked and runnable.
     * A line has its `duration`, without the probes' cost, and the time that it was blocked.
     * So has a call of `lines`, for the time until its first line.
     */
    bool is_timed;
    bool is_running;   /* The line had not ended when it was sent, so it has no times yet. */
    bool is_continued; /* Such a line has now ended, and this event only gives its times. */
    uint64_t blocked, runnable;

    /* These are for a stretch. */
    enum task_state state;
    const struct wait_cause *cause; /* or NULL */

    uint64_t count;
    int64_t local_time;            /* at the end of a period or of the stream: seconds since 1970 */
    const struct amounts *amounts; /* of a tally; NULL if it only counts */
    const struct throttling *throttling;
    const struct recording_result *outcome;
};

/* Whether it describes the recording as a whole, so that each stage has to pass it on. */
bool event_is_about_recording(const struct event *event);
/* Whether it belongs to its thread's innermost call, which began earlier. */
bool event_continues_call(const struct event *event);
/* Returns NULL if the event has no field of that name. */
const struct datum *event_field(const struct event *event, const char *name);
/* Returns NULL if the event has no such field, or if that is not an integer that was read. */
const uint64_t *event_number(const struct event *event, const char *name);

/*
 * Returns the fields without those keys of a table that repeat an earlier field. The buffer must be
 * an array of struct datum, and has them until it is used again.
 */
const struct datum *event_distinct_fields(const struct event *event, GArray *buffer,
                                          unsigned *count);

/* The copy owns its values, its cause and its stacks. It has no amounts, throttling or outcome. */
struct event event_copy(const struct event *event);
void event_copy_to(struct event *copy, const struct event *event);
/* The heap memory that a copy takes, if no other event shares its stacks. */
size_t event_copy_size(const struct event *copy);
void event_clear(struct event *copy);

/* Whatever consumes events. `take` returns false when it wants no more. */
struct event_sink {
    bool (*take)(void *state, const struct event *event);
    void *state;
    bool is_closed;
};

/* Whether it ends a timed call that was still open when its task or the recording ended. */
static inline bool event_is_open_call(const struct event *end)
{
    return end->is_timed && end->ending == ENDING_UNFINISHED && !end->spans_gap;
}

/* Such an event reports the state at the end of a recording, however that came about. */
static inline bool event_is_open_span(const struct event *event)
{
    return event->site && event->site->role == SITE_OPEN_SPAN;
}

/*
 * Returns whether the sink wants more. A closed sink still gets the events that qualify what it has
 * seen so far, the open spans, and the end.
 */
static inline bool sink_take(struct event_sink *sink, const struct event *event)
{
    if (!sink->is_closed || event->kind == EVENT_THROTTLED || event->kind == EVENT_END ||
        event_is_open_span(event))
        sink->is_closed |= !sink->take(sink->state, event);
    return !sink->is_closed;
}

/* Returns a sink that lasts as long as the arena. */
struct event_sink *sink_new(struct arena *arena, bool (*take)(void *, const struct event *),
                            void *state);
/* Passes each event to both sinks, and closes when either does. */
struct event_sink *sink_tee(struct arena *arena, struct event_sink *first,
                            struct event_sink *second);

/* These make the fields of events that cprobe composes itself. A NULL text is an unknown value. */
struct datum datum_of_text(const char *name, const char *text);
struct datum datum_of_unsigned(const char *name, uint64_t number);
struct datum datum_of_address(const char *name, uint64_t address);

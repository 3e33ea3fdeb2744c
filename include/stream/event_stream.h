/* The tables that a stream's events refer to, and what is known before its first event. */
#pragma once

#include "base/diagnostics.h"
#include "stream/event.h"

enum command_kind {
    COMMAND_TRACE,
    COMMAND_SPAN,
    COMMAND_CALLS,
    COMMAND_GRAPH,
    COMMAND_LINES,
    COMMAND_LEAKS,
    COMMAND_WHY,
    COMMAND_SLOW,
    COMMAND_STACK_USAGE,
    COMMAND_WATCH,
    COMMAND_FOLLOW,
};

/* Whether the command shows hits one by one, or counts them in a table. */
static inline bool command_shows_hits(enum command_kind command)
{
    return command == COMMAND_TRACE || command == COMMAND_SPAN || command == COMMAND_WATCH ||
           command == COMMAND_FOLLOW;
}

struct stream_header {
    enum command_kind command;
    /* Both hold strings that last as long as the stream. */
    GPtrArray *workload;     /* the words that chose the tasks, as in "-p", "12" or "--", "ls" */
    GPtrArray *view_options; /* the name and then the value of each option that shapes the output */
    unsigned only_error;     /* the errno that `why` was asked about; or 0 */
    int64_t clock_offset;    /* the local time less the monotonic time, in nanoseconds */
};

bool stream_header_has_inside(const struct stream_header *header);

typedef struct event_stream {
    struct stream_header header;
    GPtrArray *sites; /* struct event_site, by their numbers less one */
    struct stack_table *stacks;
    struct diagnostics *messages; /* the warnings and notes of the run */
    /* It owns whatever events borrow: the names and types of values, and the code of frames. */
    struct arena *arena;
} EventStream;

struct event_stream *event_stream_new(void);
void event_stream_free(struct event_stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventStream, event_stream_free)

/* Adds a numbered copy of the site, with its own copies of the texts. */
const struct event_site *event_stream_add_site(struct event_stream *stream, struct event_site site);
void event_stream_keep_messages(struct event_stream *stream, const struct diagnostics *diagnostics);
const char *command_kind_name(enum command_kind command);

/* What every view works with, and the views themselves. Each lasts as long as the stream. */
#pragma once

#include "value_text.h"
#include "view_options.h"

struct view_context {
    const struct event_stream *stream;
    const struct view_options *options;
    struct arena *arena;
    GString *line;  /* a buffer that is empty between events */
    GArray *fields; /* a buffer for event_distinct_fields() */
    /* These describe the events so far. */
    uint64_t lost;
    GHashTable *throttled; /* the names of the probes that the overhead limit has removed */
    bool has_open_spans;   /* --open has listed some. */
    bool was_paused;       /* The other probes were off for a moment then. */
    const struct recording_result *outcome; /* NULL before the end */
};

/* Whether the overhead limit has cost hits of the probe with this name, or with NULL of any. */
static inline bool is_incomplete(const struct view_context *context, const char *name)
{
    return g_hash_table_size(context->throttled) &&
           (!name || context->was_paused || context->stream->header.command == COMMAND_SPAN ||
            context->stream->header.command == COMMAND_FOLLOW ||
            context->stream->header.command == COMMAND_WATCH ||
            g_hash_table_contains(context->throttled, name));
}

static inline void json_mark_incomplete(json_object *object, const struct view_context *context,
                                        const char *name)
{
    if (is_incomplete(context, name))
        json_put(object, "incomplete", json_object_new_boolean(true));
}

static inline void print_loss(enum format format, const char *kind, uint64_t count)
{
    if (format == FORMAT_JSON)
        print_json_loss(kind, count);
    else if (format == FORMAT_TEXT && count)
        print_line("... %" PRIu64 " events lost ...", count);
}

/* Prints one hit as text or JSON. */
void print_hit(const struct view_context *context, const struct event *hit);

typedef struct event_sink *view_maker(const struct view_context *context);
view_maker event_view_new, table_view_new, stack_count_view_new, tree_view_new, line_view_new,
    leak_view_new, reference_view_new, failure_view_new, stack_usage_view_new, time_view_new,
    chrome_view_new;

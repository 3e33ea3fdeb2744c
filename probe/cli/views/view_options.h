/* The options that decide how a stream is shown. Live commands and `report` share them. */
#pragma once

#include "analyze/row_order.h"
#include "spec/spec.h"
#include "stream/event_stream.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_PPROF,
    FORMAT_CHROME,
    FORMAT_NONE, /* The events are only being saved. */
};

struct view_options {
    enum command_kind command;
    enum format format;
    enum row_sort sort;

    bool is_summary;
    unsigned depth;      /* 0 for all levels */
    uint64_t least_time; /* in nanoseconds */
    uint64_t least_age;  /* in nanoseconds, from --older-than */

    GPtrArray *keys;               /* struct argument, from --by */
    const struct argument *amount; /* from --hist; or NULL */
    uint64_t top;                  /* 0 for all rows */
    int64_t period;                /* in microseconds; or 0 */
};

static inline bool is_profile_format(enum format format)
{
    return format == FORMAT_FOLDED || format == FORMAT_PPROF;
}

/*
 * Whether hits are counted, by keys or by stacks, and not shown one by one. For `leaks`, --top and
 * --interval alone apply to its own report. For `slow`, all of them do.
 */
static inline bool counts_hits(const struct view_options *options)
{
    return options->command != COMMAND_SLOW &&
           (options->keys->len || options->amount ||
            (options->command != COMMAND_LEAKS && (options->top || options->period)));
}

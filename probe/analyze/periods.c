#include "analyze/periods.h"

#include "base/units.h"

/* A damaged file can claim centuries between two events. */
enum { MOST_EMPTY_PERIODS = 100000 };

struct periods {
    const struct event_stream *stream;
    struct event_sink *next;
    uint64_t length; /* in nanoseconds; or 0 */
    uint64_t end;    /* of the current period; 0 before the first event */
    uint64_t empty_count;
};

static void end_period(struct periods *periods)
{
    uint64_t local_time = periods->end + periods->stream->header.clock_offset;
    struct event event = {.kind = EVENT_PERIOD,
                          .origin = {.time = periods->end},
                          .local_time = (int64_t)(local_time / NANOSECONDS_PER_SECOND)};

    sink_take(periods->next, &event);
    periods->end += periods->length;
}

static void end_periods_up_to(struct periods *periods, uint64_t time)
{
    if (time < periods->end)
        return;
    end_period(periods);
    for (; time >= periods->end && periods->empty_count < MOST_EMPTY_PERIODS;
         periods->empty_count++)
        end_period(periods);
    if (time < periods->end)
        return;
    periods->end += ((time - periods->end) / periods->length + 1) * periods->length;
    diagnostics_add_once(
        periods->stream->messages,
        (struct diagnostic){.severity = SEVERITY_WARNING,
                            .code = WARNING_OMITTED_VALUE,
                            .message = "there are too many empty periods, so some are left out.",
                            .hint = "Use a longer --interval."});
}

/* A tick can have a later time than the hits that follow it, so it does not end a period. */
static bool take_event(void *state, const struct event *event)
{
    struct periods *periods = state;
    uint64_t time = event->origin.time;

    if (event->kind == EVENT_PERIOD)
        return true;
    if (periods->length && time && !periods->end)
        periods->end = time + periods->length;
    if (periods->length && periods->end && event->kind != EVENT_TICK)
        end_periods_up_to(periods, time);
    return sink_take(periods->next, event);
}

struct event_sink *periods_new(const struct event_stream *stream, int64_t microseconds,
                               struct event_sink *next)
{
    struct periods periods = {
        .stream = stream, .next = next, .length = microseconds * NANOSECONDS_PER_MICROSECOND};
    return sink_new(stream->arena, take_event,
                    arena_copy(stream->arena, &periods, sizeof(periods)));
}

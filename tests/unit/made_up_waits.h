/* Made-up recordings of `slow` and `lines --times`, for the views' tests and the reader's fuzzer.
 */
#pragma once

#include "made_up_streams.h"

#define MICROSECONDS(count) ((uint64_t)(count)*NANOSECONDS_PER_MICROSECOND)

static inline void send_wakeup(const struct made_up *run, const struct event_site *site,
                               uint64_t start, int waker)
{
    struct wait_cause cause = {.kind = CAUSE_TASK,
                               .task = made_up_origin(waker, start + 2000),
                               .stack = stack_ref(stack_in(run, IN_MAIN))};

    SEND(run, start, .kind = EVENT_STRETCH, .site = site, .stack = stack_in(run, IN_PARSE),
         .state = STATE_BLOCKED, .duration = MICROSECONDS(2000), .cause = &cause);
    stack_unref(cause.stack);
}

/*
 * The first call is blocked twice, and runs for 600 us, in which a sample of 1 ms falls. The second
 * is runnable with no stack. The third is still blocked when the recording ends.
 */
static inline void script_of_waits(const struct made_up *run)
{
    const struct event_site *site = made_up_function(run->stream, "main");
    struct datum result = integer(NULL, -5);

    SEND(run, 0, .kind = EVENT_CALL, .site = site, FIELDS(integer("id", 1)));
    send_wakeup(run, site, 100, 12);
    SEND(run, 2200, .kind = EVENT_STRETCH, .site = site, .stack = stack_in(run, IN_MAIN),
         .state = STATE_RUNNING, .duration = MICROSECONDS(1000));
    send_wakeup(run, site, 2500, 13);
    SEND(run, 4600, .kind = EVENT_RETURN, .site = site, .result = &result, .is_timed = true,
         .duration = MICROSECONDS(4600), .blocked = MICROSECONDS(4000));
    SEND(run, 5000, .kind = EVENT_CALL, .site = site, FIELDS(integer("id", 2)));
    SEND(run, 5000, .kind = EVENT_STRETCH, .site = site, .state = STATE_RUNNABLE,
         .duration = MICROSECONDS(300));
    SEND(run, 5400, .kind = EVENT_RETURN, .site = site, .result = &result, .is_timed = true,
         .duration = MICROSECONDS(400), .runnable = MICROSECONDS(300));
    SEND(run, 6000, .kind = EVENT_CALL, .site = site, FIELDS(integer("id", 3)));
    SEND(run, 6000, .kind = EVENT_STRETCH, .site = site, .stack = stack_in(run, IN_MAIN),
         .state = STATE_BLOCKED, .duration = MICROSECONDS(3000));
    SEND(run, 9000, .kind = EVENT_RETURN, .site = site, .ending = ENDING_UNFINISHED,
         .is_timed = true, .duration = MICROSECONDS(3000), .blocked = MICROSECONDS(3000));
    FINISH(run, .status = 0);
}

/* The line runs twice, and is sent before its second run has ended. */
static inline void script_of_timed_lines(const struct made_up *run)
{
    const struct event_site *listed =
        SITE(run, .role = SITE_LISTED_LINE, .name = "f", .function = "f", .file = "a.c", .line = 2,
             .text = "g();", .has_code = true, .begins_listing = true);
    const struct event_site *function =
        SITE(run, .role = SITE_FUNCTION, .name = "f", .function = "f", .listed = listed);
    const struct event_site *line =
        SITE(run, .role = SITE_LINE, .name = "f", .function = "f", .file = "a.c", .line = 2,
             .text = "g();", .listed = listed);

    SEND(run, 1, .kind = EVENT_CALL, .site = function, .is_timed = true,
         .duration = MICROSECONDS(1));
    SEND(run, 2, .kind = EVENT_LINE, .site = line, .is_timed = true, .duration = MICROSECONDS(3));
    SEND(run, 5, .kind = EVENT_LINE, .site = line, .is_timed = true, .is_running = true);
    SEND(run, 5, .kind = EVENT_LINE, .site = line, .is_timed = true, .is_continued = true,
         .duration = MICROSECONDS(5000), .blocked = MICROSECONDS(4000));
    SEND(run, 5005, .kind = EVENT_RETURN, .site = function, .duration = MICROSECONDS(5004));
    FINISH(run, .status = 0);
}

/* A made-up recording of `span`, for the views' tests and the reader's fuzzer. */
#pragma once

#include "made_up_streams.h"

#define DURATION(nanoseconds) datum_of_unsigned(SPAN_DURATION_FIELD, nanoseconds)

/* Two spans close, one of them after an unknown time, and one never does. */
static inline void script_of_spans(const struct made_up *run)
{
    const struct event_site *closed = SITE(run, .role = SITE_SPAN, .name = SPAN_EVENT_NAME,
                                           .opened_by = "p:f", .closed_by = "p:g");
    const struct event_site *open =
        SITE(run, .role = SITE_OPEN_SPAN, .name = OPEN_SPAN_EVENT_NAME, .opened_by = "p:f");
    struct datum earlier = integer("state", 1);
    struct event_account account = {
        .name = "p:f", .events = 2, .counts.spans = {.open = 1, .unopened = 2, .dropped = 3}};
    GArray *accounts = arena_array(run->stream->arena, sizeof(account));

    SEND(run, 5, .site = closed, .stack = stack_in(run, IN_MAIN),
         FIELDS(integer("key", 7), integer("state", 2), DURATION(3000)),
         .changes = &(struct value_change){.value = &earlier, .field = 1, .is_earlier = true},
         .change_count = 1);
    SEND(run, 6, .site = closed, FIELDS(integer("key", 8), {.name = SPAN_DURATION_FIELD}));
    SEND(run, 1, .site = open, FIELDS(integer("key", 9), DURATION(2000000000)));
    FINISH(run, .accounts = g_array_append_val(accounts, account));
}

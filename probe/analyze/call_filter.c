#include "call_filter.h"

#include "stream/spans.h"

struct filtered_call {
    struct open_span span;
    bool is_chosen, is_shown;
    bool decides_for_callees; /* They are all shown or left out along with it. */
    unsigned shown_depth;     /* how many calls are shown, from the outermost to this one */
};

struct call_filter {
    struct call_filter_options options;
    bool shows_callees;      /* `lines` tests each call by itself instead. */
    bool hides_callees;      /* Nothing inside a call that fails the condition is tested. */
    struct span_table *open; /* struct filtered_call */
    uint64_t chosen, chosen_and_open;
};

/* The user who names the functions at the top of the trees wants to choose among their calls. */
static bool has_named_roots(const struct stream_header *header)
{
    return stream_header_has_inside(header) || header->command == COMMAND_GRAPH;
}

struct call_filter *call_filter_new(const struct event_stream *stream,
                                    struct call_filter_options options)
{
    enum command_kind command = stream->header.command;
    bool is_tree = command == COMMAND_CALLS || command == COMMAND_GRAPH;
    struct span_table_options sizes = {.span_size = sizeof(struct filtered_call)};
    struct call_filter filter = {.options = options,
                                 .shows_callees = is_tree,
                                 .hides_callees = is_tree && has_named_roots(&stream->header),
                                 .open =
                                     ADOPT(stream->arena, span_table_new(sizes), span_table_free)};

    return arena_copy(stream->arena, &filter, sizeof(filter));
}

static struct filtered_call *innermost_call(const struct call_filter *filter,
                                            const struct event *event)
{
    return span_innermost(filter->open, origin_thread_key(&event->origin));
}

static bool is_full(const struct call_filter *filter)
{
    return filter->options.most_calls && filter->chosen == filter->options.most_calls;
}

bool call_filter_is_decided(const struct call_filter *filter, const struct event *call)
{
    const struct filtered_call *caller = innermost_call(filter, call);
    return (caller && caller->decides_for_callees) || is_full(filter);
}

bool call_filter_is_done(const struct call_filter *filter)
{
    return is_full(filter) && !filter->chosen_and_open;
}

static void show(const struct call_filter *filter, const struct filtered_call *call,
                 struct event event)
{
    event.depth = call->shown_depth - 1;
    event.field_count -= event.condition_field_count;
    event.condition_field_count = 0;
    sink_take(filter->options.next, &event);
}

bool call_filter_begin(struct call_filter *filter, const struct event *event, enum match match)
{
    const struct filtered_call *caller = innermost_call(filter, event);
    bool is_decided = call_filter_is_decided(filter, event);
    struct filtered_call *call =
        span_open(filter->open, (struct span_id){.owner = origin_thread_key(&event->origin)});

    if (is_decided) {
        call->is_shown = filter->shows_callees && caller && caller->is_shown;
        call->decides_for_callees = true;
    } else {
        call->is_shown = call->is_chosen = match == MATCH_YES;
        call->decides_for_callees =
            call->is_chosen ? filter->shows_callees : filter->hides_callees && match != MATCH_UNFIT;
        filter->options.counts->of[match]++;
    }
    filter->chosen += call->is_chosen;
    filter->chosen_and_open += call->is_chosen;
    call->shown_depth = (caller ? caller->shown_depth : 0) + call->is_shown;
    if (call->is_shown)
        show(filter, call, *event);
    return call->is_shown;
}

void call_filter_continue(struct call_filter *filter, const struct event *event)
{
    struct filtered_call *call = innermost_call(filter, event);

    if (call && call->is_shown)
        show(filter, call, *event);
    if (call && event->kind == EVENT_RETURN) {
        filter->chosen_and_open -= call->is_chosen;
        span_close(filter->open, call);
    }
}

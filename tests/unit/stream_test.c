/* The span table, the stack table, and the stages of --count and --last. */
#include "made_up_streams.h"
#include "stream/event_limits.h"
#include "stream/spans.h"

static void test_spans(void)
{
    g_autoptr(SpanTable) table =
        span_table_new((struct span_table_options){.is_indexed = true, .most_spans = 4});
    struct span_id middle = {.owner = 7, .key = 2}, other_kind = {.owner = 7, .key = 2, .kind = ""};
    struct open_span *first = span_open(table, (struct span_id){.owner = 7, .key = 1});
    struct open_span *second = span_open(table, middle);
    struct open_span *third = span_open(table, other_kind);
    struct open_span *foreign = span_open(table, (struct span_id){.owner = 3, .key = 2});
    g_autoptr(GPtrArray) owners = span_owners(table, NULL, NULL);

    g_assert_cmpuint(owners->len, ==, 2);
    g_assert_true(owners->pdata[0] == foreign->owner && owners->pdata[1] == first->owner);
    g_assert_null(span_open(table, (struct span_id){.owner = 9}));
    g_assert_null(span_owner(table, 9));
    g_assert_true(span_find(table, middle) == second && span_find(table, other_kind) == third);

    span_close(table, second);
    g_assert_null(span_find(table, middle));
    g_assert_true(first->inner == third && third->outer == first);
    g_assert_true(span_innermost(table, 7) == third);
    g_assert_nonnull(span_open(table, (struct span_id){.owner = 9}));

    span_close_owner(table, 7);
    g_assert_null(span_owner(table, 7));
    g_assert_true(span_innermost(table, 3) == foreign);
}

static const struct stack *add_stack(struct stack_table *table, uint64_t address)
{
    enum { FRAME_COUNT = 1000 };
    g_autoptr(GArray) frames = g_array_set_size(ARRAY_OF(struct frame), FRAME_COUNT);

    for (unsigned i = 0; i < FRAME_COUNT; i++)
        g_array_index(frames, struct frame, i) = (struct frame){.address = address};
    return stack_table_add(table, frames);
}

static GArray *keep_one_frame(void *calls, const GArray *frames)
{
    ++*(unsigned *)calls;
    return g_array_append_vals(ARRAY_OF(struct frame), frames->data, 1);
}

static void test_stacks(void)
{
    g_autoptr(EventStream) stream = event_stream_new();
    const struct stack *held = stack_ref(add_stack(stream->stacks, 1));
    unsigned rewritten = 0;

    g_assert_cmpuint(add_stack(stream->stacks, 2)->number, ==, 2);
    g_assert_cmpuint(add_stack(stream->stacks, 2)->number, ==, 2);
    for (unsigned address = 3; address <= 500; address++)
        add_stack(stream->stacks, address);
    /* The stack that nobody held has been evicted, and its number is not used again. */
    g_assert_cmpuint(add_stack(stream->stacks, 2)->number, ==, 501);
    g_assert_true(add_stack(stream->stacks, 1) == held);

    stack_table_rewrite(stream->stacks, keep_one_frame, &rewritten);
    g_assert_cmpuint(rewritten, ==, 1);
    g_assert_cmpuint(held->frames->len, ==, 1);
    stack_unref(held);
}

/* An event with a site is written as its time in microseconds. */
static bool describe_event(void *text, const struct event *event)
{
    if (event->site)
        g_string_append_printf(text, "%" PRIu64 " ",
                               event->origin.time / NANOSECONDS_PER_MICROSECOND);
    else if (event->kind == EVENT_LOST)
        g_string_append_printf(text, "lost=%" PRIu64 " ", event->count);
    else if (event->kind == EVENT_GAP)
        g_string_append(text, "gap ");
    else if (event->kind == EVENT_THROTTLED)
        g_string_append(text, "throttled ");
    else if (event->kind == EVENT_END)
        g_string_append_printf(text, "skipped=%" PRIu64, event->outcome->skipped);
    return true;
}

static void script_of_late_hit(const struct made_up *run)
{
    const struct event_site *site = SITE(run, .name = "p:f");

    SEND(run, 1, .site = site);
    SEND(run, 2, .kind = EVENT_LOST, .count = 2);
    SEND(run, 3, .kind = EVENT_LOST, .count = 5);
    SEND(run, 4, .site = site);
    SEND(run, 5, .site = site);
    FINISH(run, .lost = 7);
}

static const struct limit_case {
    stream_script *script;
    uint64_t first, last;
    const char *expected;
} limit_cases[] = {
    {.script = script_of_reads, .first = 2, .expected = "1 2 skipped=0"},
    {.script = script_of_calls, .first = 2, .expected = "100 110 112 skipped=0"},
    {.script = script_of_throttling, .first = 1, .expected = "1 throttled skipped=0"},
    {.script = script_of_reads, .last = 2, .expected = "3 4 skipped=2"},
    {.script = script_of_reads, .last = 9, .expected = "1 2 3 4 skipped=0"},
    {.script = script_of_calls, .last = 1, .expected = "100 120 122 150 skipped=1"},
    {.script = script_of_late_hit, .last = 1, .expected = "lost=7 5 skipped=2"},
    /* A note of a loss does not take the place of one of the events that were asked for. */
    {.script = script_of_one_return, .last = 1, .expected = "5 lost=2 skipped=0"},
    {.script = script_of_crash, .last = 2, .expected = "100 101 104 110 gap lost=3 115 skipped=0"},
};

static void test_limits(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(limit_cases); i++) {
        const struct limit_case *test = &limit_cases[i];
        g_autoptr(EventStream) stream = event_stream_new();
        GString *text = arena_text(stream->arena);
        struct event_sink *sink = sink_new(stream->arena, describe_event, text);

        sink = test->last ? last_events_new(stream->arena, test->last, sink)
                          : first_events_new(stream->arena, test->first, 0, sink);
        test->script(&(struct made_up){.stream = stream, .sink = sink});
        g_assert_cmpstr(text->str, ==, test->expected);
    }
}

/* Views keep their sums in the stream's arena, and vector instructions fault on a misaligned one.
 */
static void test_arena_aligns_amounts(void)
{
    g_autoptr(Arena) arena = arena_new();

    for (size_t size = 1; size <= 2 * sizeof(amount); size++) {
        arena_allocate(arena, size);
        g_assert_cmpuint((uintptr_t)arena_allocate(arena, sizeof(amount)) % _Alignof(amount), ==,
                         0);
    }
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_set_nonfatal_assertions();
    g_test_add_func("/stream/spans", test_spans);
    g_test_add_func("/stream/stacks", test_stacks);
    g_test_add_func("/stream/limits", test_limits);
    g_test_add_func("/stream/arena_aligns_amounts", test_arena_aligns_amounts);
    return g_test_run();
}

/* Pairing entries with returns: by frames, and by the function graph's depths. */
#include "../../probe/record/calls/call_follower.h"
#include "../../probe/record/kernel/kernel_calls.h"

static const char *const marks[] = {
    [ENDING_RETURNED] = "returned", [ENDING_TAIL_CALL] = "jumped", [ENDING_UNWOUND] = "unwound"};
static const char outer[] = "outer", inner[] = "inner", looping[] = "looping", tail[] = "tail";
static GString *story;

static void check_story(const char *expected)
{
    g_assert_cmpstr(g_strchomp(story->str), ==, expected);
    g_string_assign(story, "");
}

static void tell_ending(void *state, struct open_call *call, struct event *event)
{
    g_string_append_printf(story, "%s:%s ", (const char *)call->span.kind, marks[event->ending]);
}

static enum arrival arrival_of(const void *open_function, const void *new_function)
{
    if (open_function == looping && new_function == looping)
        return ARRIVAL_BY_LOOP;
    return new_function == tail ? ARRIVAL_BY_TAIL_CALL : ARRIVAL_BY_CALL;
}

static const struct origin thread = {.pid = 1, .tid = 1};

static struct call_follower *new_follower(void)
{
    return call_follower_new(sizeof(struct open_call),
                             (struct call_observer){.arrival = arrival_of, .ended = tell_ending});
}

static bool enter(struct call_follower *follower, const char *function, uint64_t frame)
{
    return call_follower_enter(
        follower, &thread,
        (struct call_entry){.function = function, .frame = frame, .return_address = 1});
}

static void leave(struct call_follower *follower, const char *function, uint64_t frame)
{
    const struct open_call *call = call_follower_find(follower, &thread, function, frame);
    g_assert_nonnull(call);
    call_follower_leave(follower, &thread, call, ENDING_RETURNED);
}

static void test_calls_that_never_return(void)
{
    g_autoptr(CallFollower) follower = new_follower();
    enter(follower, outer, 900);
    enter(follower, inner, 800);
    enter(follower, inner, 700);
    /* A longjmp, or a loss of both returns. */
    enter(follower, inner, 800);
    check_story("inner:unwound inner:unwound");
    g_assert_null(call_follower_find(follower, &thread, inner, 700));
    g_assert_null(call_follower_find(follower, &thread, outer, 800));
    leave(follower, outer, 900);
    check_story("inner:unwound outer:returned");
}

static void test_tail_calls_and_loops(void)
{
    g_autoptr(CallFollower) follower = new_follower();
    enter(follower, outer, 900);
    g_assert_true(enter(follower, looping, 800));
    g_assert_false(enter(follower, looping, 800));
    g_assert_true(enter(follower, tail, 800));
    leave(follower, tail, 800);
    check_story("tail:returned looping:returned");

    /* With another return address, the same frame is another call. */
    enter(follower, looping, 800);
    g_assert_nonnull(call_follower_enter(
        follower, &thread,
        (struct call_entry){.function = looping, .frame = 800, .return_address = 2}));
    check_story("looping:unwound");
}

static void test_a_handler_on_a_higher_stack(void)
{
    g_autoptr(CallFollower) follower = new_follower();
    enter(follower, outer, 900);
    call_follower_enter(follower, &thread,
                        (struct call_entry){.function = inner, .frame = 5000, .is_handler = true});
    leave(follower, inner, 5000);
    leave(follower, outer, 900);
    check_story("inner:returned outer:returned");
}

static void test_the_kernels_limit_of_64_returns(void)
{
    g_autoptr(CallFollower) follower = new_follower();
    for (unsigned depth = 0; depth < 64; depth++) {
        g_assert_false(is_too_deep_for_return_probe(follower->calls, &thread, 1000 - depth));
        enter(follower, inner, 1000 - depth);
    }
    g_assert_true(is_too_deep_for_return_probe(follower->calls, &thread, 1000 - 64));
    g_assert_false(is_too_deep_for_return_probe(follower->calls, &thread, 1000 - 63));
}

static bool tell_kernel_event(void *state, const struct event *event)
{
    if (event->kind == EVENT_LOST)
        g_string_append_printf(story, "lost:%" PRIu64 " ", event->count);
    else
        g_string_append_printf(story, "%d:%s ", event->origin.tid,
                               event->kind == EVENT_CALL ? event->site->function
                                                         : marks[event->ending]);
    return true;
}

/* Each word is "TID>DEPTH:NAME" for an entry, "TID<DEPTH:NAME" for a return, or "lose". */
static void graph_with(struct graph_options options, const char *script)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    options.functions = functions;
    struct event_sink sink = {.take = tell_kernel_event};
    g_autoptr(EventStream) stream = event_stream_new();
    g_autoptr(KernelCalls) calls = kernel_calls_new(&options, stream, &sink);
    g_auto(GStrv) words = g_strsplit(script, " ", -1);

    g_ptr_array_add(functions, "read");
    for (char **word = words; *word; word++) {
        if (strcmp(*word, "lose") == 0) {
            kernel_calls_lose(calls, 3);
            continue;
        }
        const char *name = g_intern_string(strchr(*word, ':') + 1);
        struct origin origin = {.tid = (*word)[0] - '0'};
        struct graph_record record = {.function = g_str_hash(name),
                                      .depth = (*word)[2] - '0',
                                      .is_return = (*word)[1] == '<'};
        kernel_calls_take(calls, &record,
                          &(struct call_details){.origin = &origin, .function = name});
    }
}

static void graph(const char *script)
{
    graph_with((struct graph_options){0}, script);
}

/* ftrace lowers a task's depth before it records a return, and an interrupt can come in between. */
static void test_an_interrupt_just_before_a_return(void)
{
    const char *script = "1>0:read 1>1:copy 1>1:irq_enter_rcu 1>2:tick 1<2:tick 1<1:irq_enter_rcu "
                         "1<1:copy 1>0:irq_enter_rcu 1<0:irq_enter_rcu 1>0:irq_exit_rcu "
                         "1<0:irq_exit_rcu 1<0:read 1>0:read";

    graph(script);
    check_story("1:read 1:copy 1:returned 1:returned 1:read");
    graph_with((struct graph_options){.with_interrupts = true}, script);
    check_story("1:read 1:copy 1:irq_enter_rcu 1:tick 1:returned 1:returned 1:returned "
                "1:irq_enter_rcu 1:returned 1:irq_exit_rcu 1:returned 1:returned 1:read");
    /* A return that was lost looks the same, until another call begins at that depth. */
    graph("1>0:read 1>1:copy lose 1>1:irq_enter_rcu 1<1:irq_enter_rcu 1>1:lock 1<1:lock");
    check_story("1:read 1:copy lost:3 1:unwound 1:lock 1:returned");
}

static void test_graph_records(void)
{
    graph("1>0:read 2>0:read 1>1:copy 2<0:read 1<1:copy 1<0:read");
    check_story("1:read 2:read 1:copy 2:returned 1:returned 1:returned");
    /* It began in the middle of a call. */
    graph("1<2:lock 1>1:copy 1<1:copy 1<0:read 1>0:read");
    check_story("1:read");
    graph("1>0:read 1>1:irq_enter_rcu 1>2:tick 1<2:tick 1<1:irq_enter_rcu 1>1:copy");
    check_story("1:read 1:copy");
    /* The return of one call and the entry of the next are lost. */
    graph("1>0:read 1>1:copy 1>2:lock lose 1<1:notify 1<0:read");
    check_story("1:read 1:copy 1:lock lost:3 1:unwound 1:unwound 1:returned");
}

int main(int count, char **words)
{
    story = g_string_new(NULL);
    g_test_init(&count, &words, NULL);
    g_test_add_func("/pairing/calls_that_never_return", test_calls_that_never_return);
    g_test_add_func("/pairing/tail_calls_and_loops", test_tail_calls_and_loops);
    g_test_add_func("/pairing/a_handler_on_a_higher_stack", test_a_handler_on_a_higher_stack);
    g_test_add_func("/pairing/the_kernels_limit_of_64_returns",
                    test_the_kernels_limit_of_64_returns);
    g_test_add_func("/pairing/graph_records", test_graph_records);
    g_test_add_func("/pairing/an_interrupt_just_before_a_return",
                    test_an_interrupt_just_before_a_return);
    return g_test_run();
}

/* Pairing entries with returns: by frames, and by the function graph's depths. */
#include "../../probe/record/calls/pairing.h"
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

static void tell_ending(void *state, const struct open_call *call, enum call_ending ending)
{
    g_string_append_printf(story, "%s:%s ", (const char *)call->function, marks[ending]);
}

static enum arrival arrival_of(const void *open_function, const void *new_function)
{
    if (open_function == looping && new_function == looping)
        return ARRIVAL_BY_LOOP;
    return new_function == tail ? ARRIVAL_BY_TAIL_CALL : ARRIVAL_BY_CALL;
}

static const struct pairing_observer observer = {.arrival = arrival_of, .ended = tell_ending};

static bool enter(struct pairing *pairing, const char *function, uint64_t frame)
{
    return pairing_enter(pairing, (struct open_call){.function = function, .frame = frame},
                         ON_SAME_STACK, &observer);
}

static void leave(struct pairing *pairing, const char *function, uint64_t frame)
{
    const struct open_call *call = pairing_find(pairing, function, frame);
    g_assert_nonnull(call);
    pairing_leave(pairing, call, ENDING_RETURNED, &observer);
}

static void test_calls_that_never_return(void)
{
    g_autoptr(Pairing) pairing = pairing_new();
    enter(pairing, outer, 900);
    enter(pairing, inner, 800);
    enter(pairing, inner, 700);
    /* A longjmp, or a loss of both returns. */
    enter(pairing, inner, 800);
    check_story("inner:unwound inner:unwound");
    g_assert_null(pairing_find(pairing, inner, 700));
    g_assert_null(pairing_find(pairing, outer, 800));
    leave(pairing, outer, 900);
    check_story("inner:unwound outer:returned");
}

static void test_tail_calls_and_loops(void)
{
    g_autoptr(Pairing) pairing = pairing_new();
    enter(pairing, outer, 900);
    g_assert_true(enter(pairing, looping, 800));
    g_assert_false(enter(pairing, looping, 800));
    g_assert_true(enter(pairing, tail, 800));
    leave(pairing, tail, 800);
    check_story("tail:returned looping:returned");

    /* With another return address, the same frame is another call. */
    enter(pairing, looping, 800);
    g_assert_true(pairing_enter(
        pairing, (struct open_call){.function = looping, .frame = 800, .return_address = 1},
        ON_SAME_STACK, &observer));
    check_story("looping:unwound");
}

static void test_a_handler_on_a_higher_stack(void)
{
    g_autoptr(Pairing) pairing = pairing_new();
    enter(pairing, outer, 900);
    pairing_enter(pairing, (struct open_call){.function = inner, .frame = 5000}, ON_HANDLER_STACK,
                  &observer);
    leave(pairing, inner, 5000);
    leave(pairing, outer, 900);
    check_story("inner:returned outer:returned");
}

static void test_the_kernels_limit_of_64_returns(void)
{
    g_autoptr(Pairing) pairing = pairing_new();
    for (unsigned depth = 0; depth < 64; depth++) {
        g_assert_false(pairing_is_too_deep(pairing, 1000 - depth));
        enter(pairing, inner, 1000 - depth);
    }
    g_assert_true(pairing_is_too_deep(pairing, 1000 - 64));
    g_assert_false(pairing_is_too_deep(pairing, 1000 - 63));
}

static void tell_kernel_call(void *state, const struct origin *origin, const char *function,
                             const struct datum *fields, unsigned field_count)
{
    g_string_append_printf(story, "%d:%s ", origin->tid, function);
}

static void tell_kernel_ending(void *state, const struct origin *origin, const struct datum *value,
                               enum call_ending ending)
{
    g_string_append_printf(story, "%d:%s ", origin->tid, marks[ending]);
}

static void tell_loss(void *state, uint64_t count)
{
    g_string_append_printf(story, "lost:%" PRIu64 " ", count);
}

/* Each word is "TID>DEPTH:NAME" for an entry, "TID<DEPTH:NAME" for a return, or "lose". */
static void graph(const char *script)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    struct graph_options options = {.functions = functions};
    struct call_sink sink = {
        .called = tell_kernel_call, .ended = tell_kernel_ending, .lost = tell_loss};
    g_autoptr(KernelCalls) calls = kernel_calls_new(&options, &sink);
    g_auto(GStrv) words = g_strsplit(script, " ", -1);

    g_ptr_array_add(functions, "read");
    for (char **word = words; *word; word++) {
        if (strcmp(*word, "lose") == 0) {
            kernel_calls_lose(calls, 3);
            continue;
        }
        const char *name = strchr(*word, ':') + 1;
        struct origin origin = {.tid = (*word)[0] - '0'};
        struct graph_record record = {.function = g_str_hash(name),
                                      .depth = (*word)[2] - '0',
                                      .is_return = (*word)[1] == '<'};
        kernel_calls_take(calls, &record,
                          &(struct call_details){.origin = &origin, .function = name});
    }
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
    return g_test_run();
}

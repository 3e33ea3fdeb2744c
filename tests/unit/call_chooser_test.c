/* The --where of a live `calls` or `graph`, on made-up streams. */
#include "analyze/call_chooser.h"
#include "analyze/query.h"
#include "made_up_streams.h"

enum { PLENTY = 1 << 20, THREADS = 3, FIRST_THREAD = 11 };

/* Each thread's calls are written as "f1(" with the parameter, stretches as "." and
 * returns as ")". */
struct transcript {
    GString *threads[THREADS];
};

static bool transcribe(void *state, const struct event *event)
{
    if (!event->site)
        return true;
    GString *text = ((struct transcript *)state)->threads[event->origin.tid - FIRST_THREAD];

    if (event->kind == EVENT_CALL)
        g_string_append_printf(text, "f%d(%s", (int)event->fields[0].number,
                               event->skipped_time ? "..." : "");
    else if (event->kind == EVENT_STRETCH)
        g_string_append_c(text, '.');
    else
        g_string_append(text, event->spans_gap ? "gap)" : ")");
    return true;
}

struct trial {
    struct made_up run;
    const struct event_site *site;
    struct call_chooser *chooser;
    struct transcript transcript;
};

static struct event_sink *transcript_sink(struct transcript *transcript, struct arena *arena)
{
    for (unsigned i = 0; i < THREADS; i++)
        transcript->threads[i] = arena_text(arena);
    return sink_new(arena, transcribe, transcript);
}

static struct trial *trial_new(enum command_kind command, struct call_chooser_options options)
{
    struct event_stream *stream = event_stream_new();
    struct trial *trial = arena_allocate(stream->arena, sizeof(*trial));

    stream->header.command = command;
    options.most_held_bytes = options.most_held_bytes ?: PLENTY;
    options.next = transcript_sink(&trial->transcript, stream->arena);
    trial->site = made_up_function(stream, "f");
    trial->chooser = call_chooser_new(stream, options, NULL);
    trial->run = (struct made_up){
        .stream = stream, .sink = sink_new(stream->arena, call_chooser_take, trial->chooser)};
    return trial;
}

#define ENTER(trial, time, n, ...)                                                                 \
    SEND(&(trial)->run, time, .kind = EVENT_CALL, .site = (trial)->site, FIELDS(integer("n", n)),  \
         __VA_ARGS__)
#define LEAVE(trial, time, value, ...)                                                             \
    SEND(&(trial)->run, time, .kind = EVENT_RETURN, .site = (trial)->site,                         \
         .result = DATA(integer(NULL, value)), __VA_ARGS__)

/* `message` is a part of the only message, or NULL if there must be none. */
static void finish(struct trial *trial, const char *shown, const char *message)
{
    const GArray *messages = trial->run.stream->messages->list;

    call_chooser_finish(trial->chooser, trial->run.stream->messages);
    g_assert_cmpstr(trial->transcript.threads[0]->str, ==, shown);
    g_assert_cmpuint(messages->len, ==, message != NULL);
    if (message)
        g_assert_nonnull(strstr(g_array_index(messages, struct diagnostic, 0).message, message));
    event_stream_free(trial->run.stream);
}

static void send_failure_inside_success(const struct trial *trial)
{
    ENTER(trial, 1, 1);
    ENTER(trial, 2, 2);
    LEAVE(trial, 3, -1);
    LEAVE(trial, 4, 0);
}

static void test_named_roots_decide_for_their_callees(void)
{
    struct call_chooser_options options = {.condition = "$retval < 0"};
    struct trial *calls = trial_new(COMMAND_CALLS, options);
    struct trial *graph = trial_new(COMMAND_GRAPH, options);

    send_failure_inside_success(calls);
    finish(calls, "f2()", NULL);
    send_failure_inside_success(graph);
    finish(graph, "", "rejected all 1.");
}

static void test_calls_are_held_only_until_they_are_decided(void)
{
    struct trial *trial = trial_new(
        COMMAND_GRAPH, (struct call_chooser_options){.condition = "n == 1 || $duration > 10us"});
    const GString *shown = trial->transcript.threads[0];

    ENTER(trial, 1, 1);
    g_assert_cmpstr(shown->str, ==, "f1(");
    LEAVE(trial, 2, 0, .duration = 1000);
    ENTER(trial, 10, 2);
    ENTER(trial, 15, 3);
    SEND(&trial->run, 50, .kind = EVENT_TICK);
    g_assert_cmpstr(shown->str, ==, "f1()");
    LEAVE(trial, 60, 0, .duration = 45000);
    SEND(&trial->run, 70, .kind = EVENT_TICK);
    g_assert_cmpstr(shown->str, ==, "f1()f2(f3()");
    finish(trial, "f1()f2(f3())", NULL);
}

static void test_a_call_without_a_return_has_only_a_least_duration(void)
{
    struct trial *trial =
        trial_new(COMMAND_GRAPH, (struct call_chooser_options){.condition = "$duration > 10us"});

    ENTER(trial, 0, 1);
    LEAVE(trial, 20, 0, .duration = 20000, .ending = ENDING_TAIL_CALL);
    ENTER(trial, 30, 2);
    LEAVE(trial, 31, 0, .duration = 1000, .ending = ENDING_TAIL_CALL);
    ENTER(trial, 40, 3);
    LEAVE(trial, 90, 0, .duration = 50000, .ending = ENDING_UNWOUND);
    ENTER(trial, 100, 4);
    ENTER(trial, 200, 5, .origin.tid = FIRST_THREAD + 1);
    finish(trial, "f1()f4()", "could not be evaluated for 3 ");
}

static void test_a_held_call_remembers_a_gap(void)
{
    struct trial *trial =
        trial_new(COMMAND_CALLS, (struct call_chooser_options){.condition = "$retval"});

    ENTER(trial, 1, 1);
    ENTER(trial, 2, 2);
    LEAVE(trial, 3, 0);
    SEND(&trial->run, 4, .kind = EVENT_LOST, .count = 1);
    LEAVE(trial, 5, 1);
    finish(trial, "f1(f2()gap)", NULL);
}

static void test_a_call_that_is_too_long_to_hold_is_still_tested(void)
{
    enum { CALLEES = 100, ROOM_FOR_A_FEW = 4096 };
    struct trial *trial =
        trial_new(COMMAND_GRAPH, (struct call_chooser_options){.condition = "$retval",
                                                               .most_held_bytes = ROOM_FOR_A_FEW});

    for (int root = 0; root < 2; root++) {
        ENTER(trial, 1, root);
        for (unsigned i = 0; i < CALLEES; i++) {
            ENTER(trial, 1, 9);
            LEAVE(trial, 1, 1);
        }
        LEAVE(trial, 1, root);
    }
    ENTER(trial, 1, 2);
    ENTER(trial, 1, 3);
    LEAVE(trial, 1, 0);
    LEAVE(trial, 1, 1);
    finish(trial, "f1(...)f2(f3())", "1 of the calls that met --where had too many callees");
}

static void test_a_count_ends_after_whole_calls(void)
{
    struct trial *trial =
        trial_new(COMMAND_CALLS, (struct call_chooser_options){.condition = "n", .most_calls = 1});

    ENTER(trial, 1, 1);
    ENTER(trial, 2, 7, .origin.tid = FIRST_THREAD + 1);
    ENTER(trial, 3, 2);
    LEAVE(trial, 4, 0);
    SEND(&trial->run, 5, .kind = EVENT_TICK);
    g_assert_false(trial->run.sink->is_closed);
    LEAVE(trial, 6, 0);
    g_assert_true(trial->run.sink->is_closed);
    g_assert_cmpstr(trial->transcript.threads[1]->str, ==, "");
    finish(trial, "f1(f2())", NULL);
}

static void send_random_calls(const struct trial *trial, unsigned seed)
{
    enum { EVENTS = 200, DEEPEST = 4, VALUES = 4, TICK_PERIOD = 7 };
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint64_t starts[THREADS][DEEPEST];
    unsigned depths[THREADS] = {0};

    for (uint64_t time = 1; time <= EVENTS; time++) {
        int thread = g_rand_int_range(random, 0, THREADS);
        int value = g_rand_int_range(random, 0, VALUES);
        unsigned *depth = &depths[thread];

        if (!*depth || (*depth < DEEPEST && g_rand_boolean(random))) {
            starts[thread][(*depth)++] = time;
            ENTER(trial, time, value, .origin.tid = FIRST_THREAD + thread);
        } else {
            uint64_t start = starts[thread][--*depth];
            LEAVE(trial, time, value, .origin.tid = FIRST_THREAD + thread,
                  .duration = (time - start) * NANOSECONDS_PER_MICROSECOND);
        }
        if (time % TICK_PERIOD == 0)
            SEND(&trial->run, time, .kind = EVENT_TICK);
    }
}

static void compare_with_report(enum command_kind command, const char *condition, unsigned seed)
{
    struct trial *trial = trial_new(command, (struct call_chooser_options){.condition = condition});
    g_autoptr(EventStream) stream = trial->run.stream;
    struct query_request request = {.where = condition, .keys = arena_pointer_array(stream->arena)};
    struct query *query = query_new(stream, &request, NULL);
    struct transcript reported;

    send_random_calls(trial, seed);
    call_chooser_finish(trial->chooser, stream->messages);
    trial->run.sink = query_survey(query);
    send_random_calls(trial, seed);
    FINISH(&trial->run, 0);
    trial->run.sink = query_filter(query, transcript_sink(&reported, stream->arena));
    send_random_calls(trial, seed);
    for (unsigned i = 0; i < THREADS; i++) {
        /* A live run also ends the calls that are still open, which a report leaves to the view. */
        GString *live = trial->transcript.threads[i];
        g_assert_true(g_str_has_prefix(live->str, reported.threads[i]->str));
        g_assert_cmpuint(strspn(live->str + reported.threads[i]->len, ")"), ==,
                         live->len - reported.threads[i]->len);
    }
}

static void test_a_live_run_chooses_what_a_report_would(void)
{
    enum { SEEDS = 10 };
    static const char *const conditions[] = {"$retval == 1", "n == 2", "$duration > 12us",
                                             "n && $duration < 9us || $retval > 2"};

    for (unsigned seed = 0; seed < SEEDS; seed++) {
        for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++)
            compare_with_report(seed % 2 ? COMMAND_CALLS : COMMAND_GRAPH, conditions[i], seed);
    }
}

static void wait_often(struct trial *trial, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        SEND(&trial->run, 2, .kind = EVENT_STRETCH, .site = trial->site, .state = STATE_BLOCKED);
}

static void test_stretches_go_with_their_call_if_they_fit(void)
{
    struct trial *trial =
        trial_new(COMMAND_SLOW,
                  (struct call_chooser_options){.condition = "$retval", .most_held_bytes = 4096});

    ENTER(trial, 1, 1);
    wait_often(trial, 2);
    LEAVE(trial, 3, 0, .is_timed = true);
    ENTER(trial, 4, 2);
    wait_often(trial, 3);
    LEAVE(trial, 5, 1, .is_timed = true);
    ENTER(trial, 6, 3);
    wait_often(trial, 1000);
    LEAVE(trial, 7, 1, .is_timed = true);
    finish(trial, "f2(...)f3()", "1 of the calls that met --where had too many stacks");
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/chooser/named_roots", test_named_roots_decide_for_their_callees);
    g_test_add_func("/chooser/held_until_decided", test_calls_are_held_only_until_they_are_decided);
    g_test_add_func("/chooser/least_duration",
                    test_a_call_without_a_return_has_only_a_least_duration);
    g_test_add_func("/chooser/gap", test_a_held_call_remembers_a_gap);
    g_test_add_func("/chooser/too_long", test_a_call_that_is_too_long_to_hold_is_still_tested);
    g_test_add_func("/chooser/stretches", test_stretches_go_with_their_call_if_they_fit);
    g_test_add_func("/chooser/count", test_a_count_ends_after_whole_calls);
    g_test_add_func("/chooser/like_report", test_a_live_run_chooses_what_a_report_would);
    return g_test_run();
}

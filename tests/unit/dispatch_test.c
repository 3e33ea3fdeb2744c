/* From made-up hits of "f%return n $retval" to events. */
#include "../../probe/record/hits/dispatch.h"
#include "resolve/recorded_fields.h"

/* Above any real task's id. */
enum { PARENT = 5000000, CHILD, UNREAD = -1 };

struct fixture {
    struct arena *trees;
    struct binding entry, exit;
    struct event_sink sink;
    struct recording_result result;
    struct dispatcher dispatcher;
    struct hit_sink hits;
    GString *story;
};

static bool tell_event(void *story, const struct event *event)
{
    if (event->kind == EVENT_LOST)
        g_string_append_printf(story, "lost:%" PRIu64 " ", event->count);
    if (event->kind != EVENT_HIT)
        return true;
    g_assert_cmpuint(event->field_count, ==, 2);
    if (event->fields[0].kind == DATUM_NULL)
        g_string_append(story, "f(?)");
    else
        g_string_append_printf(story, "f(%" PRIu64 ")", event->fields[0].number);
    g_string_append_printf(story, "=%" PRIu64 " ", event->fields[1].number);
    return true;
}

/* No binary is needed to evaluate a condition on recorded fields. */
static const struct expr *test_of_n(struct arena *trees, const char *condition)
{
    struct field n = recorded_number(trees, "n", type_of_integer(TYPE_SIGNED, sizeof(int)));
    g_autoptr(GArray) fields = g_array_append_vals(ARRAY_OF(struct field), &n, 1);
    g_autoptr(Syntax) syntax = syntax_parse(condition, NULL);
    const char *why;

    return evaluate_test(&(struct evaluation){.origin = {.trees = trees}, .fields = fields}, syntax,
                         &why, NULL);
}

/* `condition` is the entry's, or NULL. */
static void set_up(struct fixture *fixture, const void *condition)
{
    static const struct run_options options;
    static const struct event_site site = {.name = "f"};
    struct capture captures[] = {{.name = "n", .is_from_entry = true}, {.name = "ret"}};
    fixture->story = g_string_new(NULL);
    fixture->trees = arena_new();
    fixture->entry =
        (struct binding){.role = ROLE_PARAMETERS,
                         .test = condition ? test_of_n(fixture->trees, condition) : NULL,
                         .is_uprobe = true};
    fixture->exit =
        (struct binding){.role = ROLE_EVENT,
                         .site = &site,
                         .is_uprobe = true,
                         .is_return = true,
                         .entry = &fixture->entry,
                         .captures = g_array_append_vals(ARRAY_OF(struct capture), captures,
                                                         G_N_ELEMENTS(captures))};
    fixture->sink = (struct event_sink){.take = tell_event, .state = fixture->story};
    fixture->dispatcher = (struct dispatcher){.sink = &fixture->sink,
                                              .options = &options,
                                              .result = &fixture->result,
                                              .tasks = tasks_new(getpid(), TASK_NAMES),
                                              .own_pid = getpid()};
    fixture->hits = dispatcher_sink(&fixture->dispatcher);
}

static void tear_down(struct fixture *fixture, const void *condition)
{
    arena_free(fixture->trees);
    g_array_unref((GArray *)fixture->exit.captures);
    dispatcher_clear(&fixture->dispatcher);
    g_clear_pointer(&fixture->result.accounts, g_array_unref);
    tasks_free(fixture->dispatcher.tasks);
    g_string_free(fixture->story, true);
}

static struct datum number(const char *name, int value)
{
    return (struct datum){.name = name,
                          .kind = value == UNREAD ? DATUM_NULL : DATUM_SIGNED,
                          .size = sizeof(value),
                          .number = value};
}

static void enter(struct fixture *fixture, int task, int frame, int parameter)
{
    struct datum fields[] = {number("n", parameter), number("frame", frame)};
    struct sample sample = {.pid = task, .tid = task};
    fixture->hits.hit(fixture->hits.state, &(struct hit){.owner = &fixture->entry,
                                                         .sample = &sample,
                                                         .fields = fields,
                                                         .field_count = G_N_ELEMENTS(fields)});
}

static void leave(struct fixture *fixture, int task, int frame, int result)
{
    struct datum fields[] = {number("n", UNREAD), number("ret", result), number("frame", frame)};
    struct sample sample = {.pid = task, .tid = task};
    fixture->hits.hit(fixture->hits.state, &(struct hit){.owner = &fixture->exit,
                                                         .sample = &sample,
                                                         .fields = fields,
                                                         .field_count = G_N_ELEMENTS(fields)});
}

static void lose(struct fixture *fixture, uint64_t count)
{
    fixture->hits.broken(fixture->hits.state, STREAM_SAMPLES);
    fixture->hits.lost(fixture->hits.state, STREAM_SAMPLES, count);
}

static void check_story(const struct fixture *fixture, const char *expected)
{
    g_assert_cmpstr(g_strchomp(fixture->story->str), ==, expected);
}

static void test_returns_in_another_order(struct fixture *fixture, const void *data)
{
    enter(fixture, PARENT, 900, 1);
    enter(fixture, CHILD, 900, 2);
    enter(fixture, PARENT, 800, 3);
    /* As with coroutines, the outer call ends first. */
    leave(fixture, PARENT, 900, 10);
    leave(fixture, CHILD, 900, 20);
    leave(fixture, PARENT, 800, 30);
    /* Its entry came before the recording. */
    leave(fixture, PARENT, 900, 40);
    check_story(fixture, "f(1)=10 f(2)=20 f(3)=30 f(?)=40");
}

static void test_no_parameter_crosses_a_gap(struct fixture *fixture, const void *data)
{
    enter(fixture, PARENT, 900, 1);
    lose(fixture, 2);
    leave(fixture, PARENT, 900, 20);
    enter(fixture, PARENT, 900, 3);
    leave(fixture, PARENT, 900, 30);
    check_story(fixture, "lost:2 f(?)=20 f(3)=30");
    g_assert_cmpuint(fixture->result.lost, ==, 2);
}

static void test_a_forked_child_returns_too(struct fixture *fixture, const void *data)
{
    struct task_note note = {.change = TASK_STARTED,
                             .pid = CHILD,
                             .tid = CHILD,
                             .parent_pid = PARENT,
                             .parent_tid = PARENT};
    enter(fixture, PARENT, 900, 1);
    fixture->hits.note(fixture->hits.state, &note);
    leave(fixture, PARENT, 900, 10);
    leave(fixture, CHILD, 900, 0);
    check_story(fixture, "f(1)=10 f(1)=0");
}

static void test_a_condition_on_a_parameter(struct fixture *fixture, const void *data)
{
    /* This call never returns, and the next in its frame must not be taken for it. */
    enter(fixture, PARENT, 900, 7);
    enter(fixture, PARENT, 900, 1);
    leave(fixture, PARENT, 900, 10);
    enter(fixture, PARENT, 900, UNREAD);
    leave(fixture, PARENT, 900, 20);
    enter(fixture, PARENT, 900, 8);
    leave(fixture, PARENT, 900, 80);
    enter(fixture, PARENT, 900, 9);
    lose(fixture, 4);
    leave(fixture, PARENT, 900, 90);
    check_story(fixture, "f(8)=80 lost:4 lost:1");
    g_assert_cmpuint(recording_account(&fixture->result, 0)->counts.undecided, ==, 1);
}

static void test_calls_too_deep_are_counted(struct fixture *fixture, const void *data)
{
    for (int depth = 0; depth < 70; depth++)
        enter(fixture, PARENT, 1000 - depth, depth);
    g_assert_cmpuint(fixture->result.missed, ==, 70 - 64);
}

static struct hit_counts final_counts(struct fixture *fixture)
{
    dispatcher_finish(&fixture->dispatcher);
    return recording_account(&fixture->result, 0)->counts;
}

static void test_every_call_is_accounted_for(struct fixture *fixture, const void *data)
{
    /* The first is replaced in its frame, and the last is ended by its thread's exit. */
    enter(fixture, PARENT, 900, 1);
    enter(fixture, PARENT, 900, 2);
    leave(fixture, PARENT, 900, 20);
    enter(fixture, PARENT, 800, 3);
    enter(fixture, CHILD, 900, 4);
    fixture->hits.note(fixture->hits.state,
                       &(struct task_note){.change = TASK_ENDED, .pid = CHILD, .tid = CHILD});
    struct hit_counts counts = final_counts(fixture);
    check_story(fixture, "f(2)=20");
    g_assert_cmpuint(counts.unwound, ==, 2);
    g_assert_cmpuint(counts.open, ==, 1);
}

static void test_a_full_table_keeps_the_oldest(struct fixture *fixture, const void *data)
{
    enum { CALLS = 200000 };
    fixture->entry.is_exit = true;
    for (int depth = 0; depth < CALLS; depth++)
        enter(fixture, PARENT, CALLS - depth, depth);
    leave(fixture, PARENT, 1, 10);
    leave(fixture, PARENT, CALLS, 20);
    struct hit_counts counts = final_counts(fixture);
    check_story(fixture, "f(?)=10 f(0)=20");
    g_assert_cmpuint(counts.unsaved, >, 0);
    g_assert_cmpuint(counts.unsaved + counts.open + 1, ==, CALLS);
}

static void add(const char *name, const char *condition,
                void (*test)(struct fixture *fixture, const void *data))
{
    g_test_add(name, struct fixture, condition, set_up, test, tear_down);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    add("/dispatch/returns_in_another_order", NULL, test_returns_in_another_order);
    add("/dispatch/no_parameter_crosses_a_gap", NULL, test_no_parameter_crosses_a_gap);
    add("/dispatch/a_forked_child_returns_too", NULL, test_a_forked_child_returns_too);
    add("/dispatch/a_condition_on_a_parameter", "!(n < 5)", test_a_condition_on_a_parameter);
    add("/dispatch/calls_too_deep_are_counted", NULL, test_calls_too_deep_are_counted);
    add("/dispatch/every_call_is_accounted_for", NULL, test_every_call_is_accounted_for);
    add("/dispatch/a_full_table_keeps_the_oldest", NULL, test_a_full_table_keeps_the_oldest);
    return g_test_run();
}

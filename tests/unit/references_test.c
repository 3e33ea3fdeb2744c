/* Reference counts, ages and growth in the reports of `leaks`, from made-up streams. */
#include "analyze/references.h"
#include "made_up_references.h"
#include "view_checks.h"

#define IN_MAIN_TIMES(text) "  " text " at:\n" MAIN_FRAME
#define IN_PARSE_TIMES(text) "  " text " at:\n" PARSE_FRAME MAIN_FRAME
#define MORE_PUTS_NOTE                                                                             \
    "Note: an object also has more puts if it had references before the recording, or if its "     \
    "constructor sets the count. Name the constructor with --alloc.\n"

/* A new object at the address does not hide the stack of the surplus put. */
static void script_of_reuse_after_surplus_put(const struct made_up *run)
{
    struct counted_run counted = begin_counting(run);

    HIT(counted, put, 0x10, IN_PARSE);
    HIT(counted, get, 0x10, IN_MAIN);
    HIT(counted, get, 0x10, IN_MAIN);
    HIT(counted, put, 0x10, IN_MAIN);
    HIT(counted, put, 0x10, IN_MAIN);
    FINISH(run, 0);
}

static void script_of_other_tasks(const struct made_up *run)
{
    struct counted_run counted = begin_counting(run);

    HIT(counted, get, 0x10, IN_MAIN, .is_rejected = true);
    HIT(counted, get, 0x20, IN_MAIN);
    HIT(counted, put, 0x20, IN_MAIN, .is_rejected = true);
    HIT(counted, get, 0x30, IN_PARSE, .is_rejected = true);
    HIT(counted, get, 0x30, IN_MAIN);
    FINISH(run, 0);
}

static void script_of_doubts(const struct made_up *run)
{
    struct counted_run counted = begin_counting(run);

    HIT(counted, get, 0x10, IN_MAIN, .space = 1);
    SEND(run, 2, .kind = EVENT_SPACE_REPLACED, .space = 1);
    SEND(run, 3, .site = counted.put, .stack = stack_in(run, IN_MAIN), FIELDS({.name = "ptr"}));
    SEND(run, 4, .site = counted.get, .stack = stack_in(run, WITHOUT_FRAMES), .space = 2,
         FIELDS(integer("ptr", 0)));
    SEND(run, 5, .kind = EVENT_LOST, .count = 2);
    FINISH(run, .lost = 2);
}

/* In each of three seconds, `parse` replaces a cache's one entry, and `main` leaks 8 bytes. */
static void script_of_server(const struct made_up *run)
{
    const struct event_site *allocation =
        SITE(run, .role = SITE_ALLOCATION, .name = "new", .key_field = "ptr", .size_field = "size");
    const struct event_site *release =
        SITE(run, .role = SITE_FREE, .name = "free", .key_field = "ptr");
    static const uint64_t entry_sizes[] = {900, 500, 700};

    for (uint64_t i = 0; i < G_N_ELEMENTS(entry_sizes); i++) {
        uint64_t time = (i + 1) * G_USEC_PER_SEC;

        if (i)
            SEND(run, time, .kind = EVENT_PERIOD, .local_time = (int64_t)i + 1);
        SEND(run, time, .site = release, .space = 1, FIELDS(datum_of_address("ptr", 1)));
        SEND(run, time, .site = allocation, .space = 1, .stack = stack_in(run, IN_PARSE),
             FIELDS(datum_of_address("ptr", 1), datum_of_unsigned("size", entry_sizes[i])));
        SEND(run, time, .site = allocation, .space = 1, .stack = stack_in(run, IN_MAIN),
             FIELDS(datum_of_address("ptr", 2 + i), datum_of_unsigned("size", 8)));
    }
    SEND(run, 3500000, .kind = EVENT_END, .local_time = 3,
         .outcome = &(struct recording_result){0});
}

/* One object's balance rises in each period, and a larger one stays as it is. */
static void script_of_rising_balance(const struct made_up *run)
{
    struct counted_run counted = begin_counting(run);

    for (int i = 0; i < 3; i++)
        HIT(counted, get, 0x10, IN_PARSE);
    HIT(counted, get, 0x20, IN_MAIN);
    SEND(run, 2, .kind = EVENT_PERIOD, .local_time = 1);
    HIT(counted, get, 0x20, IN_MAIN);
    FINISH(run, 0);
}

#define SERVER_BY_GROWTH                                                                           \
    "--- 00:00:02 ---\n"                                                                           \
    "900 bytes in 1 object (+900 bytes, grew in 1 of the last 1 period) allocated "                \
    "at:\n" PARSE_FRAME MAIN_FRAME                                                                 \
    "\n... and 1 more\n908 bytes in 2 objects not yet freed, from 2 stacks.\n"                     \
    "--- 00:00:03 ---\n"                                                                           \
    "16 bytes in 2 objects (+8 bytes, grew in 2 of the last 2 periods) allocated at:\n" MAIN_FRAME \
    "\n... and 1 more\n516 bytes in 3 objects not yet freed, from 2 stacks.\n"                     \
    "--- 00:00:03 ---\n"                                                                           \
    "24 bytes in 3 objects (+8 bytes, grew in 3 of the last 3 periods) allocated at:\n" MAIN_FRAME \
    "\n... and 1 more\n724 bytes in 4 objects never freed, from 2 stacks.\n"

static struct view_case counts[] = {
    {.name = "text",
     .script = script_of_imbalances,
     .results = "2 objects with more gets than puts: 0x20 (+2), 0x10 (+1)\n" IN_PARSE_TIMES(
         "3 gets") "\n1 object with more puts than gets: 0x30 (-1)\n" IN_MAIN_TIMES("1 get")
         IN_PARSE_TIMES("1 put")
             IN_MAIN_TIMES("1 put") "\n3 unbalanced objects: 2 with more gets, 1 with more puts.\n",
     .messages = MORE_PUTS_NOTE},
    {.name = "where",
     .script = script_of_imbalances,
     .report_options = "-q --where '$tid == 12' --format folded",
     .results = "gets;main 1\nputs;main;parse 1\nputs;main 1\n"},
    {.name = "reuse_after_surplus_put",
     .script = script_of_reuse_after_surplus_put,
     .options = "format=folded",
     .results = "gets;main 2\nputs;main;parse 1\nputs;main 2\n",
     .messages = MORE_PUTS_NOTE},
    {.name = "other_tasks",
     .script = script_of_other_tasks,
     .results = "1 object with more gets than puts: 0x30 (+2)\n" IN_PARSE_TIMES("1 get")
         IN_MAIN_TIMES("1 get") "\n1 unbalanced object: 1 with more gets, 0 with more puts.\n"},
    {.name = "table_without_other_tasks",
     .script = script_of_other_tasks,
     .report_options = "--by ptr --format text --top 1",
     .results = "         1  get ptr=0x20\n" MAIN_FRAME "\n... and 1 more row\n"},
    {.name = "lives",
     .script = script_of_lives,
     .results = "1 object freed with more gets than puts: 0x10 (+1)\n" IN_MAIN_TIMES(
         "1 get") "\n1 object allocated again with more gets than puts: 0x10 "
                  "(+1)\n" IN_MAIN_TIMES("1 get") "\n1 object freed with more puts than gets: "
                                                  "0x10 (-1)\n" IN_MAIN_TIMES("1 get")
                                                      IN_MAIN_TIMES(
                                                          "2 puts") "\n3 unbalanced objects: 2 "
                                                                    "with more gets, 1 with "
                                                                    "more puts.\n",
     .messages = "Note: 1 unbalanced object is left out, because no allocation was seen.\n"},
    {.name = "doubts",
     .script = script_of_doubts,
     .options = "format=json",
     .results = "{`key`:0,`pid`:10,`balance`:1,`age`:8996000,`ending`:null,"
                "`gets`:[{`count`:1,`stack`:[]}],`puts`:[],`unsure`:true}\n"
                "{`event`:`lost`,`count`:2,`cause`:`overflow`}\n",
     .messages =
         "This report is unsure: 3 events were lost, missed or unreadable, so its balances may be "
         "wrong.\n"
         "Note: 1 object is left out, because an exec replaced the process's memory.\n"
         "Warning: 2 events were lost. Record less, write to a file, or raise --buffer-size.\n"},
    {.name = "too_young",
     .script = script_of_other_tasks,
     .options = "older-than=9ms",
     .results = "0 unbalanced objects: 0 with more gets, 0 with more puts.\n"
                "--older-than leaves out 1 younger object.\n"},
    {.name = "rising_balance",
     .script = script_of_rising_balance,
     .options = "interval=1 top=1",
     .results = "--- 00:00:01 ---\n1 object with more gets than puts (+3 gets, grew in 1 of the "
                "last 1 period): 0x10 (+3)\n" IN_PARSE_TIMES(
                    "3 gets") "\n... and 1 more\n2 unbalanced objects: 2 with more gets, 0 with "
                              "more puts.\n"
                              "--- 01:02:03 ---\n1 object with more gets than puts (+1 get, grew "
                              "in 2 of the last 2 periods): 0x20 (+2)\n" IN_MAIN_TIMES(
                                  "2 gets") "\n... and 1 more\n2 unbalanced objects: 2 with more "
                                            "gets, 0 with more puts.\n"},
    {.name = "leak_above_cache",
     .script = script_of_server,
     .options = "interval=1 top=1",
     .results = SERVER_BY_GROWTH},
    {.name = "periods_of_a_report",
     .script = script_of_server,
     .report_options = "--interval 1 --top 1",
     .results = SERVER_BY_GROWTH},
    {.name = "older_than",
     .script = script_of_server,
     .options = "interval=1",
     .report_options = "--older-than 1.5s --format folded",
     .results = "main 16\n",
     .messages = "Note: --older-than leaves out 2 younger objects.\n"},
};

static bool take_reference(void *references, const struct event *event)
{
    references_take(*(struct references **)references, event);
    return true;
}

/* Balanced objects never fill the table. Once unbalanced ones have, each further hit is counted. */
static void test_a_full_table(void)
{
    enum { MOST_OBJECTS = 262144, BALANCED = 20000, SURPLUS = 5 };
    g_autoptr(EventStream) stream = event_stream_new();
    struct references *references = NULL;
    struct made_up run = {.stream = stream,
                          .sink = sink_new(stream->arena, take_reference, &references)};
    struct counted_run counted = begin_counting(&run);

    references = references_new(stream);
    for (uint64_t key = 1; key <= BALANCED + MOST_OBJECTS + SURPLUS; key++) {
        HIT(counted, get, key, IN_MAIN);
        if (key <= BALANCED)
            HIT(counted, put, key, IN_MAIN);
    }
    struct reference_report report =
        references_report(references, &(struct leak_request){.least_age = 1});

    g_assert_cmpuint(report.too_young, ==, MOST_OBJECTS);
    g_assert_cmpuint(report.dropped, ==, SURPLUS);
}

/* The cache fills for 12 periods and then varies. The leak grows only in every third period. */
static void test_a_slow_leak_overtakes_a_cache(void)
{
    g_autoptr(Arena) arena = arena_new();
    struct growth_history *history = growth_history_new(arena);
    struct growing_row cache = {.row = {.key = bytes_at("c", 1), .count = 1}};
    struct growing_row leak = {.row = {.key = bytes_at("l", 1), .count = 1}};
    GPtrArray *rows = arena_pointer_array(arena);

    g_ptr_array_add(rows, &cache);
    g_ptr_array_add(rows, &leak);
    for (unsigned period = 1; period <= 20; period++) {
        cache.row.sum = period <= 12 ? 1000 * period : 11000 + 1000 * (period % 2);
        leak.row.sum = period / 3;
        growth_rank(history, rows, &(struct leak_request){.ends_period = true});
    }
    g_assert_true(rows->pdata[0] == &leak);
    g_assert_cmpuint(leak.growth.recent_growths, ==, 2);
    g_assert_cmpuint(cache.growth.recent_growths, ==, 0);
    g_assert_true(cache.growth.sum_change == -1000);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_set_nonfatal_assertions();
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        counts[i].command = COMMAND_LEAKS;
    add_view_cases("references", counts, G_N_ELEMENTS(counts));
    g_test_add_func("/references/a_full_table", test_a_full_table);
    g_test_add_func("/references/a_slow_leak_overtakes_a_cache",
                    test_a_slow_leak_overtakes_a_cache);
    return g_test_run();
}

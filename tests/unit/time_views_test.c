/* How each format shows the events of `slow` and `lines --times`. */
#include "made_up_waits.h"
#include "view_checks.h"

#define WOKEN_TWICE                                                                                \
    "  4.00 ms  blocked   parse b.c:4 <- main a.c:9\n"                                             \
    "                     woken by threads of prog 10: main a.c:9\n"
#define STILL_BLOCKED "  3.00 ms  blocked   main a.c:9\n"
#define OPEN_CALL "\nStill open after 3.00 ms in prog 11: main(id=3)\n"
#define ALL_CALLS                                                                                  \
    "3 calls (1 still open), 8.00 ms: running 700 us, blocked 7.00 ms, runnable 300 us\n"
#define JSON_OF_MAIN                                                                               \
    "[{`function`:`main`,`file`:`a.c`,`line`:9,`inlined`:false,`object`:`/prog`,"                  \
    "`address`:`0x1020`}]"

static struct view_case of_waits[] = {
    {.name = "the_samples_are_scaled_down_to_the_running_time",
     .results = ALL_CALLS WOKEN_TWICE STILL_BLOCKED
     "   700 us  running   main a.c:9\n   300 us  runnable  (unattributed)\n" OPEN_CALL},
    {.name = "each_group_adds_up",
     .options = "by=id top=2",
     .results = ALL_CALLS
     "\nid=1: 1 call, 4.60 ms: running 600 us, blocked 4.00 ms, runnable 0 ms\n" WOKEN_TWICE
     "   600 us  running   main a.c:9\n"
     "\nid=3: 1 call (1 still open), 3.00 ms: running 0 ms, blocked 3.00 ms, runnable 0 "
     "ms\n" STILL_BLOCKED "\nid=2: 1 call, 400 us: running 100 us, blocked 0 ms, runnable 300 us\n"
     "   300 us  runnable  (unattributed)\n   100 us  running   (unattributed)\n" OPEN_CALL},
    {.name = "top_counts_what_it_leaves_out",
     .options = "top=1",
     .results = ALL_CALLS WOKEN_TWICE "  4.00 ms  in 3 more rows; --top shows more\n" OPEN_CALL},
    {.name = "a_condition_on_the_result_does_not_hide_an_open_call",
     .report_options = "--json --where '$retval == 0 && $duration > 1ms'",
     .results =
         "{`event`:`total`,`calls`:1,`duration`:3000000,`running`:0,`blocked`:3000000,"
         "`runnable`:0,`max`:3000000,`open`:1,`cut`:0}\n"
         "{`event`:`time`,`state`:`blocked`,`duration`:3000000,`count`:1,`stack`:" JSON_OF_MAIN
         ",`waker`:null}\n" JSON_AT(6000000) "`event`:`open`,`function`:`main`,"
                                             "`fields`:{`id`:3},`duration`:3000000}\n"},
    {.name = "an_open_call_has_its_age_as_its_duration",
     .report_options = "--format folded --where '$duration > 4ms'",
     .results = "blocked;main;parse 4000000\nrunning;main 600000\n"},
    {.name = "a_profile_has_the_unattributed_time",
     .report_options = "--format folded --where 'id == 2'",
     .results = "runnable;[unattributed] 300000\nrunning;[unattributed] 100000\n"},
    {.name = "a_wait_is_a_slice_inside_its_call",
     .report_options = "--format chrome --where 'id == 2'",
     .results =
         "{`traceEvents`:[\n"
         "{`name`:`thread_name`,`ph`:`M`,`ts`:5000.000,`pid`:10,`tid`:11,`args`:{`name`:`prog`}},\n"
         "{`name`:`main`,`ph`:`B`,`ts`:5000.000,`pid`:10,`tid`:11,`args`:{`id`:2}},\n"
         "{`name`:`runnable`,`ph`:`X`,`ts`:5000.000,`pid`:10,`tid`:11,`args`:{},`dur`:300.000},\n"
         "{`name`:`main`,`ph`:`E`,`ts`:5400.000,`pid`:10,`tid`:11,`args`:{`value`:-5}}\n]}\n"},
    {.name = "a_histogram_is_refused",
     .report_options = "--hist id",
     .messages = "Error: a recording of slow takes no --hist.\n",
     .status = EXIT_USAGE},
};

static struct view_case of_lines[] = {
    {.name = "a_line_that_was_sent_early_is_continued",
     .results = "       time     blocked\n[prog 11]\n"
                "   1.000 us             f() {\n"
                "   3.000 us                a.c:2   g();\n"
                "        ...                a.c:2   g();\n"
                "   5.000 ms    4.000 ms    a.c:2   g(); /* continued */\n"
                "                        }\n"},
    {.name = "and_counts_once_in_a_summary",
     .options = "summary format=json",
     .results = "{`function`:`f`,`file`:`a.c`,`line`:2,`text`:`g();`,`count`:2,`duration`:5004000,"
                "`blocked`:4000000}\n"},
};

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_set_nonfatal_assertions();
    for (size_t i = 0; i < G_N_ELEMENTS(of_waits); i++) {
        of_waits[i].command = COMMAND_SLOW;
        of_waits[i].script = script_of_waits;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(of_lines); i++) {
        of_lines[i].command = COMMAND_LINES;
        of_lines[i].script = script_of_timed_lines;
    }
    add_view_cases("waits", of_waits, G_N_ELEMENTS(of_waits));
    add_view_cases("timed_lines", of_lines, G_N_ELEMENTS(of_lines));
    return g_test_run();
}

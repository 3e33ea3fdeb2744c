/* The questions that `report` can ask of a saved recording. */
#include "view_checks.h"

#define UNDECIDED(count)                                                                           \
    "Warning: --where could not be evaluated for " #count                                          \
    " of the events or calls, which are left out: a "                                              \
    "value was unreadable or cut, a call had not returned, or a divisor was 0.\n"

static void script_of_killed_run(const struct made_up *run)
{
    SEND(run, 1, .site = SITE(run, .name = "p:f"));
    SEND(run, 100000, .kind = EVENT_TICK);
}

static void script_of_spread_hits(const struct made_up *run)
{
    const struct event_site *site = SITE(run, .name = "p:f");

    SEND(run, 1000000, .site = site);
    SEND(run, 1900000, .site = site);
    SEND(run, 5500000, .site = site);
    FINISH(run, 0);
}

static const struct view_case cases[] = {
    {.name = "where",
     .script = script_of_reads,
     .report_options = "--where 'size < 5'",
     .results = HIT_AT(1) "p:read: fd=3 size=1\n",
     .messages = UNDECIDED(1)},
    {.name = "origin",
     .script = script_of_reads,
     .report_options = "--where '$tid == 11 && comm == \"prog\"' --where 'fd == 4'",
     .results = HIT_AT(4) "p:read: fd=4 size=?\n"},
    {.name = "time",
     .script = script_of_reads,
     .report_options = "--where '$time > 3.5us'",
     .results = HIT_AT(4) "p:read: fd=4 size=?\n"},
    {.name = "nothing_matches",
     .script = script_of_reads,
     .report_options = "--where 'fd == 9'",
     .messages = "Note: there are no events, because --where rejected all 4.\n"},
    {.name = "not_recorded",
     .script = script_of_reads,
     .report_options = "--where 'flags == 1'",
     .status = EXIT_FAILURE,
     .messages = "'flags' is not in the recording, and a report has nothing else. p:read has the "
                 "fields fd, size.\n"},
    {.name = "no_memory",
     .script = script_of_reads,
     .report_options = "--by '*fd'",
     .status = EXIT_FAILURE,
     .messages = "'*fd' is not in the recording, and a report has nothing else. p:read has the "
                 "fields fd, size.\n"},
    {.name = "plain_spelling",
     .script = script_of_reads,
     .report_options = "--by '**(int **)(fd + -size)'",
     .status = EXIT_FAILURE,
     .messages = "'**(int**)(fd + -size)' is not in the recording, and a report has nothing else. "
                 "p:read has the fields fd, size.\n"},
    {.name = "computed_key",
     .script = script_of_reads,
     .report_options = "--by 'fd * 2'",
     .results = "         3  p:read fd * 2=6\n         1  p:read fd * 2=8\n"},
    {.name = "members",
     .script = script_of_kinds,
     .report_options = "--by 'r.x + a[1]' --top 1 --where 't[1] == 4'",
     .results = "         2  p:f r.x + a[1]=?\n... and 1 more row\n",
     .messages = "Warning: p:f lacks a field that --where names, so it is not filtered.\n"},
    {.name = "enumerator",
     .script = script_of_meanings,
     .report_options = "--by 'c == BLUE && e == ENOENT'",
     .results = "         1  p:f c == BLUE && e == ENOENT=?\n         1  p:f c == BLUE && e == "
                "ENOENT=1\n"},
    {.name = "source_of_field",
     .script = script_of_one_return,
     .report_options = "-q --by '$duration / 100'",
     .results = "... 2 events lost ...\n         1  p:f $duration / 100=15\n" MAIN_FRAME "\n"},
    {.name = "saved_options_ignored",
     .script = script_of_reads,
     .options = "by=size",
     .report_options = "--events --where 'fd == 4'",
     .results = HIT_AT(4) "p:read: fd=4 size=?\n"},
    {.name = "new_periods",
     .script = script_of_spread_hits,
     .report_options = "--interval 1",
     .results = "--- 00:00:02 ---\n         2  p:f\n--- 00:00:03 ---\n--- 00:00:04 ---\n"
                "--- 00:00:05 ---\n--- 01:02:03 ---\n         1  p:f\n"},
    {.name = "call_by_result",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .report_options = "--where '$retval < 0'",
     .results = "   2.000 us  [11] | step(n=2) = -1;\n"},
    {.name = "call_with_callees",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .report_options = "--where '$duration > 10us' --format folded",
     .results = "main 46000\nmain;step 4000\n"},
    {.name = "table_of_calls",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .report_options = "--by '$retval' --where 'n > 1'",
     .results = "         1  step $retval=-1\n"},
    {.name = "lines_rejected",
     .command = COMMAND_LINES,
     .script = script_of_lines,
     .report_options = "-q --where 'n == 2'"},
    {.name = "leaks",
     .command = COMMAND_LEAKS,
     .script = script_of_leaks,
     .report_options = "--where 'size >= 100' --format folded",
     .results = "main;parse 100\n"},
    {.name = "killed_run",
     .script = script_of_killed_run,
     .report_options = "",
     .results = HIT_AT(1) "p:f:\n... the recording is incomplete ...\n",
     .messages = "Warning: the recording is incomplete. Its run was killed, or could not write to "
                 "the file. "
                 "Later events are missing, and so are the run's counts of what it left out.\n"},
};

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_set_nonfatal_assertions();
    add_view_cases("query", cases, G_N_ELEMENTS(cases));
    return g_test_run();
}

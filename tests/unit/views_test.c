/* Every view in every format, printed live and again from a saved recording. */
#include "view_checks.h"

#include "base/cursor.h"

#include <libdeflate.h>

#define JSON_MAIN "{`function`:`main`,`file`:`a.c`,`line`:9,`inlined`:false,`object`:`/prog`,"
#define JSON_PARSE "{`function`:`parse`,`file`:`b.c`,`line`:4,`inlined`:true,`object`:`/prog`,"
#define JSON_MAIN_STACK "[" JSON_MAIN "`address`:`0x1020`}]"
#define CHROME(name, phase, time)                                                                  \
    "{`name`:`" name "`,`ph`:`" phase "`,`ts`:" #time ",`pid`:10,`tid`:11,`args`:"
#define CHROME_START(time)                                                                         \
    "{`traceEvents`:[\n" CHROME("thread_name", "M", time) "{`name`:`prog`}},\n"
#define LOST(count)                                                                                \
    "Warning: " #count " events were lost. Record less, write to a file, or raise "                \
    "--buffer-size.\n"
#define ONE_UNSUMMED "Warning: 1 event had no whole number to sum, and is left out.\n"
#define EXEC_NOTE "Note: 1 object is left out, because an exec replaced the process's memory.\n"
#define AMBIGUITY_NOTE                                                                             \
    "`~` marks code that is shared with another line, which may have run instead.\n"
#define CRASH_NOTES "Note: process 10 was killed by SIGSEGV (Segmentation fault).\n" LOST(3)
#define UNTIMED_NOTE(count, names)                                                                 \
    "Note: the minimum, maximum and percentiles leave out " #count " calls whose return was not "  \
    "seen, of " names ".\n"
#define SUGGESTION                                                                                 \
    "For the line that failed last: cprobe lines parse --where '(int)$retval == -EINVAL' -- 'my "  \
    "prog'\n"
#define THROTTLING_NOTES                                                                           \
    "Warning: the probes took 50% of their tasks' CPU time, over the limit of 25%. The costliest " \
    "came off: p:f. The other probes were off for 2 ms too. Results that depend on them are "      \
    "incomplete. Probe less, or change the limit with --max-overhead PERCENT|off.\n"               \
    "Warning: the kernel missed 4 hits of the probes, which were nested, too deep or too many at " \
    "once.\n"

struct protobuf_field {
    uint64_t number;
    struct bytes content;
};

/* Returns a message's values of one field. A profile has only varints and byte strings. */
static GArray *fields_of(struct bytes message, unsigned field)
{
    GArray *found = ARRAY_OF(struct protobuf_field);

    for (struct cursor cursor = cursor_at(message, 0); cursor_left(&cursor);) {
        uint64_t tag = cursor_uleb(&cursor);
        struct protobuf_field value = {.number = cursor_uleb(&cursor)};

        if (tag & 7) {
            g_assert_cmpuint(tag & 7, ==, 2);
            value.content = bytes_at(cursor.at, value.number);
            cursor_skip(&cursor, value.number);
        }
        g_assert_false(cursor.failed);
        if (tag >> 3 == field)
            g_array_append_val(found, value);
    }
    return found;
}

static uint64_t number_in(struct bytes message, unsigned field)
{
    g_autoptr(GArray) found = fields_of(message, field);
    return found->len ? g_array_index(found, struct protobuf_field, 0).number : 0;
}

/* These numbers are from profile.proto. */
enum { SAMPLE_TYPES = 1, SAMPLES = 2, LOCATIONS = 4, FUNCTIONS = 5, STRINGS = 6 };
enum { ID = 1, LINES = 4, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

static struct bytes definition_of(struct bytes profile, unsigned field, uint64_t id)
{
    g_autoptr(GArray) all = fields_of(profile, field);

    FOR_EACH (struct protobuf_field, each, all) {
        if (number_in(each->content, ID) == id)
            return each->content;
    }
    g_assert_not_reached();
}

static void append_string(GString *text, struct bytes profile, uint64_t index, char end)
{
    g_autoptr(GArray) strings = fields_of(profile, STRINGS);

    g_assert_cmpuint(index, <, strings->len);
    struct bytes string = g_array_index(strings, struct protobuf_field, index).content;
    g_string_append_c(g_string_append_len(text, (const char *)string.data, (ssize_t)string.size),
                      end);
}

static void append_sample(GString *text, struct bytes profile, struct bytes sample)
{
    g_autoptr(GArray) locations = fields_of(sample, 1);
    g_autoptr(GArray) values = fields_of(sample, 2);

    FOR_EACH (struct protobuf_field, location, locations) {
        g_autoptr(GArray) lines =
            fields_of(definition_of(profile, LOCATIONS, location->number), LINES);
        FOR_EACH (struct protobuf_field, line, lines) {
            struct bytes function = definition_of(profile, FUNCTIONS, number_in(line->content, 1));
            append_string(text, profile, number_in(function, FUNCTION_NAME), '@');
            append_string(text, profile, number_in(function, FUNCTION_FILE), ':');
            g_string_append_printf(text, "%" PRIu64 " ", number_in(line->content, 2));
        }
        g_string_append(text, "| ");
    }
    FOR_EACH (struct protobuf_field, value, values)
        g_string_append_printf(text, "%" PRIu64 ";", value->number);
}

/* The first line has the sample types. Each other has a sample's locations, and then its values. */
static char *decode_pprof(struct bytes file)
{
    static uint8_t plain[4096];
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    GString *text = g_string_new(NULL);
    size_t size;

    g_assert_cmpint(
        libdeflate_gzip_decompress(decompressor, file.data, file.size, plain, sizeof(plain), &size),
        ==, LIBDEFLATE_SUCCESS);
    libdeflate_free_decompressor(decompressor);
    struct bytes profile = bytes_at(plain, size);
    g_autoptr(GArray) types = fields_of(profile, SAMPLE_TYPES);
    g_autoptr(GArray) samples = fields_of(profile, SAMPLES);

    FOR_EACH (struct protobuf_field, type, types) {
        append_string(text, profile, number_in(type->content, 1), '/');
        append_string(text, profile, number_in(type->content, 2), ';');
    }
    FOR_EACH (struct protobuf_field, sample, samples)
        append_sample(g_string_append_c(text, '\n'), profile, sample->content);
    return g_string_free(text, false);
}

/* The recording ends just as the second nap begins. */
static void script_of_untimed_calls(const struct made_up *run)
{
    const struct event_site *outer = made_up_function(run->stream, "main");
    const struct event_site *nap = made_up_function(run->stream, "nap");

    SEND(run, 100, .kind = EVENT_CALL, .site = outer);
    SEND(run, 110, .kind = EVENT_CALL, .site = nap, .depth = 1);
    SEND(run, 1110, .kind = EVENT_RETURN, .site = nap, .depth = 1);
    SEND(run, 1120, .kind = EVENT_CALL, .site = nap, .depth = 1);
    FINISH(run, 0);
}

/* Only the first call's return is known to be its own. */
static void script_of_unseen_ends(const struct made_up *run)
{
    const struct event_site *nap = made_up_function(run->stream, "nap");

    SEND(run, 100, .kind = EVENT_CALL, .site = nap);
    SEND(run, 110, .kind = EVENT_RETURN, .site = nap);
    SEND(run, 120, .kind = EVENT_CALL, .site = nap);
    SEND(run, 121, .kind = EVENT_RETURN, .site = nap, .ending = ENDING_TAIL_CALL);
    SEND(run, 130, .kind = EVENT_CALL, .site = nap);
    SEND(run, 133, .kind = EVENT_RETURN, .site = nap, .ending = ENDING_UNWOUND);
    SEND(run, 140, .kind = EVENT_CALL, .site = nap);
    SEND(run, 150, .kind = EVENT_LOST, .count = 3);
    SEND(run, 190, .kind = EVENT_RETURN, .site = nap);
    FINISH(run, .lost = 3);
}

static const struct view_case events[] = {
    {.name = "kinds",
     .script = script_of_kinds,
     .results =
         HIT_AT(1) "p:f: s=-3 u=18446744073709551615 x=0xff p=0x10 gone=? f=0.1 d=inf\n" HIT_AT(
             2) "p:f: t=`a\\n\\x1b`... empty=`` c=`hi` bad=?\n" HIT_AT(3) "p:f: a={1,2,...} "
                                                                          "r={x=3, y=?} t=(`hi`, "
                                                                          "4) v=Some(5) n=None\n"},
    {.name = "kinds_json",
     .script = script_of_kinds,
     .options = "format=json",
     .results = JSON_AT(1000) "`event`:`p:f`,`fields`:{`s`:-3,`u`:18446744073709551615,`x`:255,`p`:"
                              "`0x10`,`gone`:null,`f`:0.1,`d`:`inf`}}\n" JSON_AT(
                                  2000) "`event`:`p:f`,`fields`:{`t`:`a\\n\\u001b`,`empty`:``,`c`:`"
                                        "0x20`,`bad`:`0x1`},`labels`:{`c`:`hi`},`cut`:[`t`]}"
                                        "\n" JSON_AT(3000) "`event`:`p:f`,`fields`:{`a`:[1,2],`r`:{"
                                                           "`x`:3,`y`:null},`t`:[`hi`,4],`v`:{`"
                                                           "Some`:5},`n`:{`None`:{}}},`cut`:[`a`]}"
                                                           "\n"},
    {.name = "meanings",
     .script = script_of_meanings,
     .results = HIT_AT(1) "p:f: c=BLUE other=8 f=ONE g=2 e=ENOENT r=-EINVAL mode=0644\n" HIT_AT(
         2) "p:f: port=80 v4=127.0.0.1 v6=::1 fn=main+0x4 err=nil wide=-18446744073709551616\n"},
    {.name = "meanings_json",
     .script = script_of_meanings,
     .options = "format=json",
     .results = JSON_AT(
         1000) "`event`:`p:f`,`fields`:{`c`:3,`other`:8,`f`:1,`g`:2,`e`:2,`r`:-22,`mode`:420},"
               "`labels`:{`c`:`BLUE`,`f`:`ONE`,`e`:`ENOENT`,`r`:`-EINVAL`,`mode`:`0644`}}"
               "\n" JSON_AT(2000) "`event`:`p:f`,`fields`:{`port`:80,`v4`:16777343,`v6`:`::1`,`fn`:"
                                  "`0x40`,`err`:null,`wide`:-18446744073709551616},"
                                  "`labels`:{`v4`:`127.0.0.1`,`fn`:`main+0x4`,`err`:`nil`}}\n"},
    {.name = "return",
     .script = script_of_one_return,
     .results = HIT_AT(5) "p:f: n=0 -> 8 ns=1500 at a.c:7\n" MAIN_FRAME "\n... 2 events lost ...\n",
     .messages = LOST(2)},
    {.name = "return_json",
     .script = script_of_one_return,
     .options = "format=json",
     .results = JSON_AT(5000) "`event`:`p:f`,`file`:`a.c`,`line`:7,`fields`:{`n`:8,`ns`:1500},`"
                              "changed`:{`n`:[0,8]},`stack`:" JSON_MAIN_STACK "}\n"
                              "{`event`:`lost`,`count`:2,`cause`:`overflow`}\n",
     .messages = LOST(2)},
    {.name = "return_chrome",
     .script = script_of_one_return,
     .options = "format=chrome",
     .results = CHROME_START(5.000)
         CHROME("p:f", "X", 3.500) "{`n`:8,`ns`:1500,`$stack`:" JSON_MAIN_STACK
                                   "},`dur`:1.500},\n" CHROME("lost events", "i",
                                                              5.000) "{`count`:2}}\n]}\n",
     .messages = LOST(2)},
};

static const struct view_case tables[] = {
    {.name = "top",
     .script = script_of_reads,
     .options = "by=size top=1",
     .results = "         2  p:read size=5\n... and 2 more rows\n"},
    {.name = "histogram",
     .script = script_of_reads,
     .options = "by=fd hist=size",
     .results =
         "         3  p:read fd=3\n"
         "  size:  sum 11  min 1  p50 5  p90 5  p99 5  max 5\n"
         "            1 ..           1          1 |####################\n"
         "            2 ..           3          0 |\n"
         "            4 ..           7          2 |########################################\n\n"
         "         1  p:read fd=4\n  1 of them had no whole number to sum.\n\n"},
    {.name = "histogram_json",
     .script = script_of_reads,
     .options = "by=fd hist=size format=json",
     .results =
         "{`event`:`p:read`,`key`:{`fd`:3},`count`:3,`sum`:11,`min`:1,`max`:5,`p50`:5,`p90`:5,`p99`"
         ":5,`buckets`:["
         "{`from`:1,`to`:1,`count`:1},{`from`:2,`to`:3,`count`:0},{`from`:4,`to`:7,`count`:2}]}\n"
         "{`event`:`p:read`,`key`:{`fd`:4},`count`:1,`sum`:0,`min`:null,`max`:null,`p50`:null,`p90`"
         ":null,`p99`:null,`buckets`:[]}\n"},
    {.name = "periods",
     .script = script_of_periods,
     .options = "'by=fd % 2' interval=1",
     .results = "--- 01:02:02 ---\n         1  p:read fd % 2=1\n--- 01:02:03 ---\n         1  "
                "p:read fd % 2=0\n"},
    {.name = "stacks",
     .script = script_of_stacks,
     .options = "top=1",
     .results = "         2  p:f\n" PARSE_FRAME MAIN_FRAME "\n... and 2 more rows\n"},
    {.name = "folded",
     .script = script_of_stacks,
     .options = "format=folded",
     .results = "prog 1\nprog;[unknown] 1\nprog;main;parse 2\n"},
    {.name = "folded_sums",
     .script = script_of_stacks,
     .options = "format=folded hist=size",
     .results = "prog;[unknown] 7\nprog;main;parse 30\n",
     .messages = ONE_UNSUMMED},
    {.name = "pprof",
     .script = script_of_stacks,
     .options = "format=pprof hist=size",
     .decode = decode_pprof,
     .results = "events/count;size/count;\n[unknown]@:0 | prog@:0 | 1;7;\nparse@b.c:4 main@a.c:9 | "
                "prog@:0 | 2;30;",
     .messages = ONE_UNSUMMED},
};

static const struct view_case trees[] = {
    {.name = "text",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .results = "             [11] | main() {\n"
                "   2.000 us  [11] |   step(n=1) = 7;\n"
                "   2.000 us  [11] |   step(n=2) = -1;\n"
                "  50.000 us  [11] | } = 0; /* main */\n"},
    {.name = "min_time",
     .command = COMMAND_GRAPH,
     .script = script_of_calls,
     .options = "min-time=3us",
     .results = "  50.000 us  [11] | main() = 0;\n"},
    {.name = "all_hidden",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "min-time=1s",
     .messages = "Note: --min-time hid all 3 calls. It does not count the probes' own cost.\n"},
    {.name = "json",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "format=json depth=1",
     .results = JSON_AT(100000) "`event`:`call`,`function`:`main`,`depth`:0,`fields`:{}}\n" JSON_AT(
         150000) "`event`:`return`,`function`:`main`,`depth`:0,`fields`:{},`duration`:50000,`value`"
                 ":0,`ending`:`returned`,`overhead`:0}\n"},
    {.name = "summary",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "summary sort=count",
     .results = "     Calls        Total         Self          Min       Median          p99       "
                "   Max  Function\n"
                "         2     4.000 us     4.000 us     2.000 us     2.000 us     2.000 us     "
                "2.000 us  step\n"
                "         1    50.000 us    46.000 us    50.000 us    50.000 us    50.000 us    "
                "50.000 us  main\n"},
    {.name = "summary_of_untimed_calls",
     .command = COMMAND_CALLS,
     .script = script_of_untimed_calls,
     .options = "summary sort=sum",
     .results = "     Calls        Total         Self          Min       Median          p99       "
                "   Max  Function\n"
                "         1     1.020 ms    20.000 us            ?            ?            ?       "
                "     ?  main\n"
                "         2     1.000 ms     1.000 ms     1.000 ms     1.000 ms     1.000 ms     "
                "1.000 ms  nap\n",
     .messages = UNTIMED_NOTE(2, "main, nap")},
    {.name = "summary_of_untimed_calls_json",
     .command = COMMAND_CALLS,
     .script = script_of_untimed_calls,
     .options = "summary sort=max format=json",
     .results = "{`function`:`nap`,`calls`:2,`total`:1000000,`self`:1000000,`overhead`:0,"
                "`min`:1000000,`max`:1000000,`p50`:1000000,`p99`:1000000,`untimed`:1}\n"
                "{`function`:`main`,`calls`:1,`total`:1020000,`self`:20000,`overhead`:0,"
                "`min`:null,`max`:null,`p50`:null,`p99`:null,`untimed`:1}\n",
     .messages = UNTIMED_NOTE(2, "main, nap")},
    {.name = "summary_of_unseen_ends",
     .command = COMMAND_CALLS,
     .script = script_of_unseen_ends,
     .options = "summary format=json",
     .results = "{`event`:`lost`,`count`:3,`cause`:`overflow`}\n"
                "{`function`:`nap`,`calls`:4,`total`:64000,`self`:64000,`overhead`:0,"
                "`min`:10000,`max`:10000,`p50`:10000,`p99`:10000,`untimed`:3}\n",
     .messages = "Note: these left by a tail call to code that is not traced, and the time after "
                 "the jump counts as their caller's: nap. cprobe trace 'FUNC%return $duration' has "
                 "the whole time.\n" UNTIMED_NOTE(3, "nap") LOST(3)},
    {.name = "summary_json",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "summary format=json",
     .results = "{`function`:`main`,`calls`:1,`total`:50000,`self`:46000,`overhead`:0,`min`:50000,`"
                "max`:50000,`p50`:50000,`p99`:50000}\n"
                "{`function`:`step`,`calls`:2,`total`:4000,`self`:4000,`overhead`:0,`min`:2000,`"
                "max`:2000,`p50`:2000,`p99`:2000}\n"},
    {.name = "folded",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "format=folded",
     .results = "main 46000\nmain;step 4000\n"},
    {.name = "pprof",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "format=pprof",
     .decode = decode_pprof,
     .results = "calls/count;time/nanoseconds;\nmain@:0 | 1;46000;\nstep@:0 | main@:0 | 2;4000;"},
    {.name = "chrome",
     .command = COMMAND_CALLS,
     .script = script_of_calls,
     .options = "format=chrome depth=1",
     .results = CHROME_START(100.000)
         CHROME("main", "B", 100.000) "{}},\n" CHROME("main", "E", 150.000) "{`value`:0}}\n]}\n"},
    {.name = "endings",
     .command = COMMAND_CALLS,
     .script = script_of_crash,
     .results = "   3.000 us  [12] | step(); /* tail call */\n"
                "             [11] | main() {\n"
                "             [11] |   step() {\n"
                "             ... gap: 3 events lost ...\n"
                "   5.000 us  [11] |   } /* step, unwound, across a gap */\n"
                "             [11] | } /* main, unfinished, across a gap */\n",
     .messages = CRASH_NOTES},
    {.name = "slow_call",
     .command = COMMAND_CALLS,
     .script = script_of_slow_call,
     .results = "             [11] | wait() {\n   3.000  s  [11] | } /* wait */\n"},
};

#define JSON_LINE(line, text) "`function`:`f`,`file`:`a.c`,`line`:" #line ",`text`:`" text "`,"

static const struct view_case lines[] = {
    {.name = "text",
     .command = COMMAND_LINES,
     .script = script_of_lines,
     .results =
         "[prog 11]\nf(n=1) {\n"
         "   a.c:3   n++;                                            n=2\n"
         " ~ a.c:4   return n;                                       m=9 (between lines 2 and 4)\n"
         "} = 2\n",
     .messages = AMBIGUITY_NOTE},
    {.name = "json",
     .command = COMMAND_LINES,
     .script = script_of_lines,
     .options = "format=json",
     .results = JSON_AT(1000) "`event`:`call`,`function`:`f`,`depth`:0,`fields`:{`n`:1}}\n" JSON_AT(
         2000) "`event`:`line`," JSON_LINE(3,
                                           "\\tn++;") "`inlined`:0,`depth`:0,`fields`:{`n`:2}}"
                                                      "\n" JSON_AT(
                                                          3000) "`event`:`line`"
                                                                "," JSON_LINE(
                                                                    4,
                                                                    "\\treturn "
                                                                    "n;") "`inli"
                                                                          "ned`:"
                                                                          "0,`"
                                                                          "depth"
                                                                          "`:0,`"
                                                                          "field"
                                                                          "s`:{}"
                                                                          ","
                                                                          "`betw"
                                                                          "een`:"
                                                                          "[{`"
                                                                          "from`"
                                                                          ":2,`"
                                                                          "to`:"
                                                                          "4,`"
                                                                          "field"
                                                                          "s`:{`"
                                                                          "m`:9}"
                                                                          "}],`"
                                                                          "ambig"
                                                                          "uous`"
                                                                          ":true"
                                                                          "}"
                                                                          "\n" JSON_AT(
                                                                              4000) "`event`:`"
                                                                                    "return`,`"
                                                                                    "function`:`f`,"
                                                                                    "`depth`:0,`"
                                                                                    "fields`:{},`"
                                                                                    "duration`:"
                                                                                    "3000,`value`:"
                                                                                    "2,`ending`:`"
                                                                                    "returned`,`"
                                                                                    "overhead`:0}"
                                                                                    "\n"},
    {.name = "summary",
     .command = COMMAND_LINES,
     .script = script_of_lines,
     .options = "summary",
     .results = "<f@a.c:1>\n"
                "         -      1  int f(int n)\n"
                "         1      2  {\n"
                "         1      3  \tn++;\n"
                "        ~1      4  \treturn n;\n"
                "         ?      5  \tabort();\n"
                "`-` has no code, `?` cannot be probed, and `+` only in part.\n",
     .messages = AMBIGUITY_NOTE},
    {.name = "summary_json",
     .command = COMMAND_LINES,
     .script = script_of_lines,
     .options = "summary format=json",
     .results = "{" JSON_LINE(
         1,
         "int f(int n)") "`count`:null}\n"
                         "{" JSON_LINE(
                             2,
                             "{") "`count`:1}\n"
                                  "{" JSON_LINE(
                                      3,
                                      "\\tn++;") "`count`:1}\n"
                                                 "{" JSON_LINE(
                                                     4,
                                                     "\\treturn n;") "`count`:1,`ambiguous`:true,`"
                                                                     "certain_count`:0}\n"
                                                                     "{" JSON_LINE(
                                                                         5,
                                                                         "\\tabort();") "`count`:"
                                                                                        "null,`"
                                                                                        "unprobed`:"
                                                                                        "true}\n"},
    {.name = "chrome",
     .command = COMMAND_LINES,
     .script = script_of_lines,
     .options = "format=chrome",
     .results = CHROME_START(1.000)
         CHROME("f", "B", 1.000) "{`n`:1}},\n" CHROME("a.c:3", "i", 2.000) "{`n`:2}},\n" CHROME(
             "~a.c:4", "i", 3.000) "{}},\n" CHROME("f", "E", 4.000) "{`value`:2}}\n]}\n"},
};

static const struct view_case leaks[] = {
    {.name = "text",
     .command = COMMAND_LEAKS,
     .script = script_of_leaks,
     .results = "100 bytes in 1 object allocated at:\n" PARSE_FRAME MAIN_FRAME "\n"
                "16 bytes in 2 objects allocated at:\n" MAIN_FRAME "\n"
                "116 bytes in 3 objects never freed, from 2 stacks.\n",
     .messages = EXEC_NOTE},
    {.name = "json",
     .command = COMMAND_LEAKS,
     .script = script_of_leaks,
     .options = "format=json sort=count",
     .results = "{`count`:2,`bytes`:16,`stack`:" JSON_MAIN_STACK ",`unsure`:false}\n"
                "{`count`:1,`bytes`:100,`stack`:[" JSON_PARSE "`address`:`0x1010`}," JSON_MAIN
                "`address`:`0x1020`}],`unsure`:false}\n",
     .messages = EXEC_NOTE},
    {.name = "folded",
     .command = COMMAND_LEAKS,
     .script = script_of_leaks,
     .options = "format=folded",
     .results = "main;parse 100\nmain 16\n",
     .messages = EXEC_NOTE},
    {.name = "pprof",
     .command = COMMAND_LEAKS,
     .script = script_of_leaks,
     .options = "format=pprof",
     .decode = decode_pprof,
     .results = "inuse_objects/count;inuse_space/bytes;\nparse@b.c:4 main@a.c:9 | "
                "1;100;\nmain@a.c:9 | 2;16;",
     .messages = EXEC_NOTE},
};

#define JSON_FAILURE "`syscall`:`mount`,`errno`:`EINVAL`,`function`:`parse`,"

static const struct view_case kernel[] = {
    {.name = "why",
     .command = COMMAND_WHY,
     .script = script_of_failures,
     .results = "prog 11: mount = -EINVAL from parse, 2 times (inferred; other candidate: "
                "check)\n" MAIN_FRAME "\n" SUGGESTION},
    {.name = "why_json",
     .command = COMMAND_WHY,
     .script = script_of_failures,
     .options = "format=json",
     .results = JSON_AT(1000) "`event`:`error`," JSON_FAILURE
                              "`certain`:false,`candidates`:[`check`],`stack`:" JSON_MAIN_STACK
                              ",`count`:2}\n",
     .messages = SUGGESTION},
    {.name = "rerun",
     .command = COMMAND_WHY,
     .script = script_of_rerun,
     .results =
         "prog 11: mount = -EINVAL from parse\n" MAIN_FRAME "\n"
         "[prog 11]\nparse() {\n   b.c:4\n} = -EINVAL\nConfirmed: mount = -EINVAL from parse\n"},
    {.name = "stack_usage",
     .command = COMMAND_STACK_USAGE,
     .script = script_of_deepest_stack,
     .results = "        Depth    Size   Location    (2 entries)\n"
                "        -----    ----   --------\n"
                "  0)      300     100   parse+0x1                                b.c:4\n"
                "  1)      200     200   main+0x2                                 a.c:9\n"
                "Maximum: 300 bytes\n"},
    {.name = "stack_usage_json",
     .command = COMMAND_STACK_USAGE,
     .script = script_of_deepest_stack,
     .options = "format=json",
     .results = "{`max`:300,`stack`:[" JSON_PARSE
                "`depth`:300,`size`:100,`location`:`parse+0x1`}," JSON_MAIN
                "`depth`:200,`size`:200,`location`:`main+0x2`}]}\n"},
};

static const struct view_case notes[] = {
    {.name = "no_hits",
     .script = script_of_no_hits,
     .options = "format=chrome",
     .results = "{`traceEvents`:[]}\n",
     .messages = "Warning: This is odd. Try that.\n"
                 "Note: there are no events, because there were no hits of p:f.\n"
                 "Note: the recorded tasks had no event of p:f. Such hits may be in other tasks, "
                 "such as the kernel's workers, or in interrupts: -a records all tasks.\n"},
    {.name = "losses",
     .script = script_of_losses,
     .results = "... 5 events lost ...\n",
     .messages = "Warning: 5 calls were lost, because the table of open calls was full.\n"
                 "Warning: the table of open calls had no room for 4 calls, so values from the "
                 "entry are ? there.\n"
                 "Warning: --where could not be evaluated for 1 hit, which is left out: a value "
                 "was unreadable or cut, or a divisor was 0.\n"
                 "Note: no return was seen for 5 calls of p:f. 2 ended without one (unwound). 3 "
                 "had not returned when the recording ended.\n"
                 "Note: --last left out 6 earlier events.\n"
                 "Warning: 7 notes of tasks' names and mappings were lost, so some names and "
                 "frames are unknown.\n"
                 "Note: the probes cost about 100 ms of CPU time, 25% of what their tasks used.\n"},
    {.name = "throttling",
     .script = script_of_throttling,
     .options = "top=5",
     .results =
         "... throttled, so the results are incomplete: p:f ...\n         1  p:f  (incomplete)\n",
     .messages = THROTTLING_NOTES},
    {.name = "throttling_json",
     .script = script_of_throttling,
     .options = "format=json",
     .results = JSON_AT(1000) "`event`:`p:f`,`fields`:{}}\n{`event`:`throttled`,`probe`:`p:f`}\n"
                              "{`event`:`paused`,`time`:1000000,`duration`:2000000}\n{`event`:`"
                              "lost`,`count`:4,`cause`:`missed`}\n",
     .messages = THROTTLING_NOTES},
};

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_set_nonfatal_assertions();
    add_view_cases("views/events", events, G_N_ELEMENTS(events));
    add_view_cases("views/tables", tables, G_N_ELEMENTS(tables));
    add_view_cases("views/trees", trees, G_N_ELEMENTS(trees));
    add_view_cases("views/lines", lines, G_N_ELEMENTS(lines));
    add_view_cases("views/leaks", leaks, G_N_ELEMENTS(leaks));
    add_view_cases("views/kernel", kernel, G_N_ELEMENTS(kernel));
    add_view_cases("views/notes", notes, G_N_ELEMENTS(notes));
    return g_test_run();
}

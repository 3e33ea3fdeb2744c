/* How each format shows the events of `span`. */
#include "made_up_spans.h"
#include "view_checks.h"

#define COUNTS                                                                                     \
    "Warning: 3 spans were lost, because the table of open spans was full. Their closing hits "    \
    "count as having no opening.\nNote: 2 closing hits had no opening.\nNote: 1 span never "       \
    "closed.\n"
#define OPEN_SPAN HIT_AT(1) "p:f open for 2.000 s: key=9\n"
#define LOST "... 3 events lost ...\n"

static struct view_case cases[] = {
    {.name = "text",
     .results = HIT_AT(5) "p:f -> p:g 3.000 us: key=7 state=1 -> 2\n" MAIN_FRAME
                          "\n" HIT_AT(6) "p:f -> p:g ?: key=8\n" OPEN_SPAN LOST,
     .messages = COUNTS},
    {.name = "json",
     .report_options = "--json --where 'key > 7'",
     .results =
         JSON_AT(6000) "`event`:`span`,`from`:`p:f`,`to`:`p:g`,`duration`:null,`fields`:{`key`:8}}"
                       "\n" JSON_AT(1000) "`event`:`open`,`from`:`p:f`,`duration`:2000000000,`"
                                          "fields`:{`key`:9}}\n"
                                          "{`event`:`lost`,`count`:3,`cause`:`full`}\n",
     .messages = COUNTS},
    {.name = "a_table_has_only_the_closed_spans",
     .report_options = "--by 'key > 0'",
     .results =
         OPEN_SPAN "         1  span key > 0=1\n         1  span key > 0=1\n" MAIN_FRAME "\n" LOST,
     .messages = COUNTS},
    {.name = "so_has_a_profile",
     .options = "format=folded",
     .results = "prog 1\nprog;main 1\n",
     .messages = COUNTS},
    {.name = "a_slice_ends_at_a_closing_hit_and_begins_at_an_open_one",
     .report_options = "--format chrome --where 'key != 8'",
     .results =
         "{`traceEvents`:[\n"
         "{`name`:`thread_name`,`ph`:`M`,`ts`:5.000,`pid`:10,`tid`:11,`args`:{`name`:`prog`}},\n"
         "{`name`:`p:f -> "
         "p:g`,`ph`:`b`,`ts`:2.000,`pid`:10,`tid`:11,`args`:{`key`:7,`state`:2,`$duration`:3000,"
         "`$stack`:[{`function`:`main`,`file`:`a.c`,`line`:9,`inlined`:false,`object`:`/"
         "prog`,`address`:`0x1020`}]},`cat`:`span`,`id`:1},\n"
         "{`name`:`p:f -> "
         "p:g`,`ph`:`e`,`ts`:5.000,`pid`:10,`tid`:11,`args`:{},`cat`:`span`,`id`:1},\n"
         "{`name`:`p:f -> "
         "(open)`,`ph`:`b`,`ts`:1.000,`pid`:10,`tid`:11,`args`:{`key`:9,`$duration`:2000000000},`"
         "cat`:`span`,`id`:2},\n"
         "{`name`:`p:f -> "
         "(open)`,`ph`:`e`,`ts`:2000001.000,`pid`:10,`tid`:11,`args`:{},`cat`:`span`,`id`:2}\n]}\n",
     .messages = COUNTS},
};

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_set_nonfatal_assertions();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cases[i].command = COMMAND_SPAN;
        cases[i].script = script_of_spans;
    }
    add_view_cases("spans", cases, G_N_ELEMENTS(cases));
    return g_test_run();
}

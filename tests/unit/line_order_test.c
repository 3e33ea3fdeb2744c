/* Which lines can be reached only from the statement above. */
#include "../../probe/resolve/line_order.h"

static void test_ways_in(void)
{
    static const struct {
        const char *text;
        unsigned way_in;
    } rows[] = {
        {.text = "int f(int a) {"},
        {.text = "  a++;"},
        {.text = "  /* A comment ("},
        {.text = "   * with a bracket. */"},
        {.text = "  *g(\"(\") = 1; // and;", .way_in = 2},
        {.text = "  if (a &&", .way_in = 5},
        {.text = "      a < 9)"},
        {.text = "    return 1;", .way_in = 6},
        {.text = "  a--;"},
        {.text = "  while (a) a--;"},
        {.text = "  if (a) {"},
        {.text = "    std::puts(\"x\");", .way_in = 11},
        {.text = "  } else if (!a) {"},
        {.text = "    a = 1;", .way_in = 13},
        {.text = "  } else {"},
        {.text = "    a = 2;"},
        {.text = "  }"},
        {.text = "  a = 3;"},
        {.text = "  again: a = 4;"},
        {.text = "  list_for_each(p, head)"},
        {.text = "    a = 5;"},
        {.text = "#ifdef X"},
        {.text = "    a = 6;"},
    };
    char *lines[G_N_ELEMENTS(rows)];
    struct source_text source = {.lines = lines, .line_count = G_N_ELEMENTS(rows)};

    for (unsigned i = 0; i < source.line_count; i++)
        lines[i] = (char *)rows[i].text;
    for (unsigned i = 0; i < source.line_count; i++) {
        g_test_message("%s", rows[i].text);
        g_assert_cmpuint(line_only_way_in(&source, i + 1), ==, rows[i].way_in);
    }
    g_assert_cmpuint(line_only_way_in(&source, source.line_count + 1), ==, 0);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/line_order/ways_in", test_ways_in);
    return g_test_run();
}

/* The parsers of what users write, and of what the kernel lists. */
#include "resolve/filter.h"
#include "resolve/nearest.h"
#include "resolve/plan.h"

#include "../spec_properties.h"

static void test_points(void)
{
    static const struct {
        const char *text, *event, *name, *file;
        enum point_kind kind;
        enum point_detail detail;
        uint64_t number;
    } rows[] = {
        {"f", NULL, "f", NULL, POINT_FUNCTION, ON_ENTRY},
        {"g:e=f:11@a.c", "e", "f", "a.c", POINT_FUNCTION, ON_LINE, 11},
        {"f@a.c:011", NULL, "f", "a.c", POINT_FUNCTION, ON_LINE, 11},
        {"f:%return", NULL, "f", NULL, POINT_FUNCTION, ON_RETURN},
        {"f.part.0+0x10", NULL, "f.part.0", NULL, POINT_FUNCTION, ON_OFFSET, 16},
        {"f.isra.0:3", NULL, "f.isra.0", NULL, POINT_FUNCTION, ON_LINE, 3},
        {"foo\\+bar.c:4", NULL, NULL, "foo+bar.c", POINT_FILE, ON_LINE, 4},
        {"a::b<c, d>::operator+=%return", NULL, "a::b<c, d>::operator+=", NULL, POINT_FUNCTION,
         ON_RETURN},
        {"operator==:2", NULL, "operator==", NULL, POINT_FUNCTION, ON_LINE, 2},
        {"\"operator new\"", NULL, "operator new", NULL, POINT_FUNCTION, ON_ENTRY},
        {"sdt_libc:setjmp", NULL, "setjmp", NULL, POINT_MARKER, ON_ENTRY},
        {"0xffff0000", NULL, NULL, NULL, POINT_ADDRESS, ON_ENTRY, 0xffff0000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Spec) spec = spec_parse(rows[i].text, &error);
        g_assert_no_error(error);
        g_assert_cmpstr(spec->event, ==, rows[i].event);
        g_assert_cmpstr(spec->point.name, ==, rows[i].name);
        g_assert_cmpstr(spec->point.file, ==, rows[i].file);
        g_assert_cmpint(spec->point.kind, ==, rows[i].kind);
        g_assert_cmpint(spec->point.detail, ==, rows[i].detail);
        g_assert_cmpuint(spec->point.number, ==, rows[i].number);
    }
}

static void test_arguments(void)
{
    g_autoptr(Spec) spec =
        spec_parse("f%return a=*p->q[-2].r:b3@1/8@user $retval->m +8(%di):u8[4]", NULL);
    const struct argument *first = spec->arguments->pdata[0], *second = spec->arguments->pdata[1],
                          *third = spec->arguments->pdata[2];

    g_assert_cmpstr(first->name, ==, "a");
    g_assert_cmpstr(first->type, ==, "b3@1/8");
    g_assert_cmpint(g_array_index(first->steps, struct step, 1).index, ==, -2);
    g_assert_true(first->is_user && first->stars == 1 && first->steps->len == 3);
    g_assert_true(second->kind == ARGUMENT_VARIABLE && third->kind == ARGUMENT_RAW);
    g_assert_cmpstr(third->base, ==, "+8(%di)");
}

static void test_printed_spec_is_the_same_spec(void)
{
    static const char *const pieces[] = {
        "f", "g_1", "a.c",     "ns::", "operator", "sdt_", "0x1", "12", ":",     "@",   "+",
        "=", ";",   "%return", "%",    "*",        "?",    "[",   "]",  "<",     ">",   "(",
        ")", "\\",  "\"",      " ",    " ",        "->",   ".",   "/",  "$vars", ":u8", "-"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned parsed = 0;
    for (int round = 0; round < 60000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 1, 8); left > 0; left--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        parsed += check_spec_properties(text->str);
    }
    g_assert_cmpuint(parsed, >, 5000);
    g_assert_true(check_spec_properties("f*\" \""));
}

static void test_filters(void)
{
    g_autoptr(Filter) filter = filter_parse("!foo* & *bar | (x[!0-9] & !xa)", NULL);
    g_autoptr(Filter) events = filter_parse("probe:a* | b", NULL);
    g_autofree char *deep = g_strnfill(MOST_FILTER_DEPTH + 2, '(');

    g_assert_true(filter_matches(filter, "fizzbar") && filter_matches(filter, "xb"));
    g_assert_false(filter_matches(filter, "foobar") || filter_matches(filter, "x1") ||
                   filter_matches(filter, "xa"));
    g_assert_true(filter_matches_event(events, "probe", "ab") &&
                  filter_matches_event(events, "other", "b"));
    g_assert_false(filter_matches_event(events, "other", "ab"));
    g_assert_true(!filter_parse("a &", NULL) && !filter_parse("(a", NULL) &&
                  !filter_parse(deep, NULL));
}

static void test_probe_lists(void)
{
    g_autoptr(GPtrArray) sites = probe_sites_new();
    probe_sites_parse(PROBE_KERNEL,
                      "r10:g/e xfs:f+12 a=%di:x64 b=$retval\njunk\np:g/raw 0x00000000deadbeef\n",
                      sites);
    probe_sites_parse(PROBE_USER, "p:g/u /a:b/c:0x0000000000001f00(0x20)\n", sites);
    const struct probe_site *module = sites->pdata[0], *raw = sites->pdata[1],
                            *user = sites->pdata[2];

    g_assert_cmpuint(sites->len, ==, 3);
    g_assert_true(module->is_return && module->offset == 12 && module->argument_names->len == 2);
    g_assert_cmpstr(module->module, ==, "xfs");
    g_assert_null(raw->base);
    g_assert_cmpstr(user->base, ==, "/a:b/c");
    g_assert_cmpuint(user->offset, ==, 0x1f00);
}

static void test_nearest_names(void)
{
    static const char *const names[] = {"vfs_readv", "vfs_read", "vfs_write", "vfs_read"};
    struct nearest nearest = nearest_to("vfs_raed");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        nearest_consider(&nearest, names[i]);
    g_autofree char *question = nearest_question(&nearest);
    g_assert_cmpstr(question, ==, " Did you mean vfs_read or vfs_readv?");
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/spec/points", test_points);
    g_test_add_func("/spec/arguments", test_arguments);
    g_test_add_func("/spec/printed_is_the_same", test_printed_spec_is_the_same_spec);
    g_test_add_func("/spec/filters", test_filters);
    g_test_add_func("/spec/probe_lists", test_probe_lists);
    g_test_add_func("/spec/nearest_names", test_nearest_names);
    return g_test_run();
}

/* The parsers of what users write, and of what the kernel lists. */
#include "resolve/nearest.h"
#include "spec/filter.h"
#include "tracefs/probes.h"

#include "../spec_properties.h"

static void test_points(void)
{
    static const struct {
        const char *text, *event, *name, *file;
        enum point_kind kind;
        enum point_detail detail;
        uint64_t number;
    } rows[] = {
        {.text = "f", .name = "f", .kind = POINT_FUNCTION, .detail = ON_ENTRY},
        {.text = "g:e=f:11@a.c",
         .event = "e",
         .name = "f",
         .file = "a.c",
         .kind = POINT_FUNCTION,
         .detail = ON_LINE,
         .number = 11},
        {.text = "f@a.c:011",
         .name = "f",
         .file = "a.c",
         .kind = POINT_FUNCTION,
         .detail = ON_LINE,
         .number = 11},
        {.text = "f:%return", .name = "f", .kind = POINT_FUNCTION, .detail = ON_RETURN},
        {.text = "f.part.0+0x10",
         .name = "f.part.0",
         .kind = POINT_FUNCTION,
         .detail = ON_OFFSET,
         .number = 16},
        {.text = "f.isra.0:3",
         .name = "f.isra.0",
         .kind = POINT_FUNCTION,
         .detail = ON_LINE,
         .number = 3},
        {.text = "foo\\+bar.c:4",
         .file = "foo+bar.c",
         .kind = POINT_FILE,
         .detail = ON_LINE,
         .number = 4},
        {.text = "a::b<c, d>::operator+=%return",
         .name = "a::b<c, d>::operator+=",
         .kind = POINT_FUNCTION,
         .detail = ON_RETURN},
        {.text = "operator==:2",
         .name = "operator==",
         .kind = POINT_FUNCTION,
         .detail = ON_LINE,
         .number = 2},
        {.text = "\"operator new\"",
         .name = "operator new",
         .kind = POINT_FUNCTION,
         .detail = ON_ENTRY},
        {.text = "sdt_libc:setjmp", .name = "setjmp", .kind = POINT_MARKER, .detail = ON_ENTRY},
        {.text = "e=sched:sched_switch next",
         .event = "e",
         .name = "sched_switch",
         .kind = POINT_TRACEPOINT},
        {.text = "9p:9p_client_req", .name = "9p_client_req", .kind = POINT_TRACEPOINT},
        {.text = "syscall:*%return", .name = "*", .kind = POINT_TRACEPOINT, .detail = ON_RETURN},
        {.text = "syscall:12", .name = "syscall", .detail = ON_LINE, .number = 12},
        {.text = "sched::run", .name = "sched::run"},
        {.text = "0xffff0000", .kind = POINT_ADDRESS, .detail = ON_ENTRY, .number = 0xffff0000},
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
    g_assert_true(form_equal(
        first->cast, (struct form){.kind = FORM_BITS, .size = 1, .first_bit = 1, .bit_count = 3}));
    g_assert_true(
        form_equal(third->cast, (struct form){.kind = FORM_UNSIGNED, .size = 1, .count = 4}));
    g_autoptr(Syntax) path = syntax_parse("*(((p->q)[(-2)]).r)", NULL);
    g_assert_true(first->is_user && syntax_equal(first->syntax, path));
    g_assert_true(second->kind == ARGUMENT_EXPRESSION && third->kind == ARGUMENT_RAW);
    g_assert_cmpstr(third->fetch, ==, "+8(%di)");
}

static void test_operators_bind_as_in_c(void)
{
    static const char *const rows[][2] = {
        {"a+b*c", "a + (b * c)"},
        {"a-b-c", "(a - b) - c"},
        {"a<<b+c<d", "(a << (b + c)) < d"},
        {"a&b==c|d^e", "(a & (b == c)) | (d ^ e)"},
        {"a||b&&!c", "a || (b && (!c))"},
        {"a?b:c?d:e", "a ? b : (c ? d : e)"},
        {"-*p->q[1]", "-(*((p->q)[1]))"},
        {"(struct s *)p->q+1", "((struct s *)(p->q)) + 1"},
        {"a - -b", "a - (-b)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Syntax) plain = syntax_parse(rows[i][0], NULL);
        g_autoptr(Syntax) bracketed = syntax_parse(rows[i][1], NULL);
        g_assert_true(plain && bracketed && syntax_equal(plain, bracketed));
        g_assert_true(check_syntax_properties(rows[i][0]));
    }
}

static void test_random_expressions_print_and_parse(void)
{
    static const char *const pieces[] = {
        "a",       "b",    "$pid", "1",  "0x2", "'c'", "\"t\"", "(", ")",     "(",
        ")",       "[",    "]",    "->", ".",   "*",   "&",     "-", "+",     "!",
        "<",       "<<",   "==",   "&&", "?",   ":",   ",",     " ", "(int)", "(struct s *)",
        "sizeof(", "str(", "::"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned accepted = 0;

    for (unsigned i = 0; i < 200000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 1, 9); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        accepted += check_syntax_properties(text->str);
    }
    g_assert_cmpuint(accepted, >, 1000);
}

static void test_casts_print_as_written(void)
{
    static const char *const casts[] = {"u",       "s8",     "x64",        "u16[64]", "char",
                                        "char[3]", "string", "ustring[2]", "symbol",  "symstr",
                                        "%pd",     "%pD",    "b12@20/32"};
    static const char *const others[] = {"", "u7", "u[2]", "x64[0]", "b3@1", "strings", "f32"};
    struct form form;

    for (size_t i = 0; i < G_N_ELEMENTS(casts); i++) {
        g_assert_true(form_parse(casts[i], &form));
        g_autofree char *name = form_name(form);
        g_assert_cmpstr(name, ==, casts[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_assert_false(form_parse(others[i], &form));
}

static void test_errors_say_where(void)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(spec_parse("  f a->b:u7", &error));
    g_prefix_error(&error, "probes.txt:3: ");
    g_autoptr(GError) copy = g_error_copy(error);
    struct span span = error_span(copy);
    g_assert_cmpstr(span.text, ==, "f a->b:u7");
    g_assert_cmpstr(span.text + span.offset, ==, "u7");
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
    g_autoptr(GPtrArray) sites = listed_probes_new();
    listed_probes_parse(PROBE_KERNEL,
                        "r10:g/e xfs:f+12 a=%di:x64 b=$retval\njunk\np:g/raw 0x00000000deadbeef\n",
                        sites);
    listed_probes_parse(PROBE_USER, "p:g/u /a:b/c:0x0000000000001f00(0x20)\n", sites);
    const struct listed_probe *module = sites->pdata[0], *raw = sites->pdata[1],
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
    g_assert_cmpstr(question, ==, "Did you mean vfs_read or vfs_readv?");
}

static void test_comments_in_probe_files(void)
{
    static const struct {
        const char *line, *spec;
    } rows[] = {
        {.line = "f (c=='#') # why", .spec = "f (c=='#')"},
        {.line = "f ('#'==c)", .spec = "f ('#'==c)"},
        {.line = "f (c=='\"') # why", .spec = "f (c=='\"')"},
        {.line = "f (s == 'a#b') # it's", .spec = "f (s == 'a#b')"},
        {.line = "f (s~\"'#\") # why", .spec = "f (s~\"'#\")"},
        {.line = "f<'a> # it's", .spec = "f<'a>"},
        {.line = "f (c=='x # why\n'", .spec = "f (c=='x"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GArray) lines = probe_file_parse(rows[i].line, strlen(rows[i].line), NULL);
        g_assert_cmpstr(g_array_index(lines, struct probe_line, 0).text, ==, rows[i].spec);
    }
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/spec/points", test_points);
    g_test_add_func("/spec/arguments", test_arguments);
    g_test_add_func("/spec/operators", test_operators_bind_as_in_c);
    g_test_add_func("/spec/random-expressions", test_random_expressions_print_and_parse);
    g_test_add_func("/spec/casts", test_casts_print_as_written);
    g_test_add_func("/spec/errors_say_where", test_errors_say_where);
    g_test_add_func("/spec/printed_is_the_same", test_printed_spec_is_the_same_spec);
    g_test_add_func("/spec/comments_in_probe_files", test_comments_in_probe_files);
    g_test_add_func("/spec/filters", test_filters);
    g_test_add_func("/spec/probe_lists", test_probe_lists);
    g_test_add_func("/spec/nearest_names", test_nearest_names);
    return g_test_run();
}

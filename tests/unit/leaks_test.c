/* The leak table, from made-up allocations, and the keyed table under it. */
#include "analyze/leaks.h"

static const struct code_frame callers[] = {{.function = "first"}, {.function = "second"}};

/* Who does something: a function, in a thread of an address space, called from one of `callers`. */
struct actor {
    const char *function;
    int tid;
    unsigned space, caller;
    uint64_t time, duration;
};

static const struct actor in_malloc = {.function = "malloc", .tid = 1, .space = 1},
                          in_free = {.function = "free", .tid = 1, .space = 1},
                          in_realloc = {.function = "realloc", .tid = 1, .space = 1, .caller = 1};

/* The table and its stream. */
typedef struct fixture {
    struct event_stream *stream;
    struct leaks *leaks;
    struct leak_report report;
} Fixture;

static void clear_fixture(struct fixture *fixture)
{
    event_stream_free(fixture->stream);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear_fixture)

static struct fixture new_fixture(void)
{
    struct event_stream *stream = event_stream_new();
    return (struct fixture){.stream = stream, .leaks = leaks_new(stream)};
}

/* `size` is NULL for a free. */
static void send_hit(struct fixture *fixture, struct actor actor, uint64_t key,
                     const struct datum *size)
{
    struct frame frame = {.code = &callers[actor.caller], .address = key};
    g_autoptr(GArray) frames = g_array_append_val(ARRAY_OF(struct frame), frame);
    struct datum fields[] = {datum_of_address("ptr", key),
                             size ? *size : (struct datum){.name = "size"},
                             datum_of_unsigned("duration", actor.duration)};
    struct event_site site = {.role = size ? SITE_ALLOCATION : SITE_FREE,
                              .function = actor.function,
                              .key_field = "ptr",
                              .size_field = "size",
                              .is_allocator = actor.duration};

    leaks_take(fixture->leaks,
               &(struct event){.kind = EVENT_HIT,
                               .origin = {.tid = actor.tid, .time = actor.time},
                               .site = event_stream_add_site(fixture->stream, site),
                               .stack = stack_table_add(fixture->stream->stacks, frames),
                               .fields = fields,
                               .field_count = G_N_ELEMENTS(fields),
                               .space = actor.space});
}

static void allocate(struct fixture *fixture, struct actor actor, uint64_t key, uint64_t size)
{
    struct datum datum = datum_of_unsigned("size", size);
    send_hit(fixture, actor, key, &datum);
}

static void release(struct fixture *fixture, struct actor actor, uint64_t key)
{
    send_hit(fixture, actor, key, NULL);
}

/* Each group is "CALLER:OBJECTS,BYTES". */
static void check_report(struct fixture *fixture, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);

    fixture->report = leaks_report(fixture->leaks, &(struct leak_request){0});
    g_assert(fixture->report.groups);
    FOR_EACH_POINTER (const struct leak_group, group, fixture->report.groups)
        g_string_append_printf(text, "%s:%" PRIu64 ",%" PRIu64 " ",
                               g_array_index(group->stack->frames, struct frame, 0).code->function,
                               group->size.row.count, group->size.row.sum);
    g_assert_cmpstr(g_strchomp(text->str), ==, expected);
}

static void test_groups(void)
{
    g_auto(Fixture) leaks = new_fixture();
    struct actor elsewhere = {.function = "malloc", .tid = 2, .space = 2};
    allocate(&leaks, in_malloc, 0x100, 10);
    allocate(&leaks, in_malloc, 0x200, 20);
    allocate(&leaks, elsewhere, 0x100, 1);
    allocate(&leaks, in_realloc, 0x300, 500);
    allocate(&leaks, in_malloc, 0, 1000);
    allocate(&leaks, in_malloc, -12, 1000);
    release(&leaks, in_free, 0x100);
    check_report(&leaks, "second:1,500 first:2,21");
    g_assert_cmpuint(leaks.report.doubts, ==, 0);
}

static void test_losses(void)
{
    g_auto(Fixture) leaks = new_fixture();
    /* An allocation is lost, and then a free. */
    release(&leaks, in_free, 0x100);
    allocate(&leaks, in_malloc, 0x200, 20);
    allocate(&leaks, in_realloc, 0x200, 30);
    check_report(&leaks, "second:1,30");

    const GPtrArray *replaced = leaks.report.replaced;
    const struct leak_group *group = replaced->pdata[0];
    g_assert_cmpuint(replaced->len, ==, 1);
    g_assert_cmpuint(group->replaced, ==, 1);
    g_assert_true(g_array_index(group->stack->frames, struct frame, 0).code == &callers[0]);
}

static void test_realloc(void)
{
    g_auto(Fixture) leaks = new_fixture();
    allocate(&leaks, in_malloc, 0x100, 10);
    allocate(&leaks, in_malloc, 0x200, 20);
    allocate(&leaks, in_malloc, 0x300, 40);
    /* It fails; it is asked for no bytes; it fails, with the size unread. */
    release(&leaks, in_realloc, 0x100);
    allocate(&leaks, in_realloc, 0, 99);
    release(&leaks, in_realloc, 0x200);
    allocate(&leaks, in_realloc, 0, 0);
    release(&leaks, in_realloc, 0x300);
    send_hit(&leaks, in_realloc, 0, &(struct datum){.name = "size", .kind = DATUM_NULL});
    check_report(&leaks, "first:1,10");
    /* The size is one doubt, and whether the object was freed is another. */
    g_assert_cmpuint(leaks.report.doubts, ==, 2);
}

static void test_another_thread_comes_between(void)
{
    g_auto(Fixture) leaks = new_fixture();
    struct actor other = {.function = "malloc", .tid = 2, .space = 1};
    allocate(&leaks, in_malloc, 0x100, 10);
    release(&leaks, in_realloc, 0x100);
    allocate(&leaks, other, 0x100, 7);
    allocate(&leaks, in_realloc, 0x200, 50);
    check_report(&leaks, "second:1,50 first:1,7");
}

static struct actor at_time(struct actor actor, uint64_t time)
{
    actor.time = time;
    return actor;
}

static void test_an_allocator_that_calls_another_counts_once(void)
{
    g_auto(Fixture) leaks = new_fixture();
    struct actor in_new = {
        .function = "new", .tid = 1, .space = 1, .caller = 1, .time = 200, .duration = 100};
    struct actor other = {.function = "malloc", .tid = 2, .space = 1};

    allocate(&leaks, at_time(in_malloc, 50), 0x100, 1);
    /* From 100 on it takes a pool, some room that it gives back, and a node for its own list. */
    allocate(&leaks, at_time(in_malloc, 110), 0x1000, 4096);
    allocate(&leaks, at_time(in_malloc, 120), 0x200, 64);
    release(&leaks, at_time(in_free, 130), 0x200);
    allocate(&leaks, at_time(other, 140), 0x200, 2);
    allocate(&leaks, at_time(in_malloc, 150), 0x300, 16);
    allocate(&leaks, in_new, 0x1010, 24);
    check_report(&leaks, "second:1,24 first:2,3");
}

static void check_keys(const struct table *table, row_order *order, const char *expected)
{
    g_autoptr(GPtrArray) rows = table_rows(table, order);
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH_POINTER (const struct row, row, rows)
        g_string_append_printf(text, "[%s]", (const char *)row->key.data);
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_table(void)
{
    static const char *const keys[] = {"b", "a long key", "", "a long ke", "b", "gone"};
    g_autoptr(Table) table = table_new(sizeof(struct row), NULL);
    struct row *row = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *key = g_strdup(keys[i]);
        row = table_row(table, bytes_at(key, strlen(key)));
        row->sum += i;
    }
    table_remove(table, row);
    check_keys(table, NULL, "[b][a long key][][a long ke]");
    check_keys(table, rows_by_key, "[][a long ke][a long key][b]");
    check_keys(table, rows_by_size, "[b][a long ke][][a long key]");
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/leaks/groups", test_groups);
    g_test_add_func("/leaks/losses", test_losses);
    g_test_add_func("/leaks/realloc", test_realloc);
    g_test_add_func("/leaks/another_thread_comes_between", test_another_thread_comes_between);
    g_test_add_func("/leaks/an_allocator_that_calls_another_counts_once",
                    test_an_allocator_that_calls_another_counts_once);
    g_test_add_func("/leaks/table", test_table);
    return g_test_run();
}

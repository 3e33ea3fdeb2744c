/* Whether a caller passes an error on, where the name of each says what its source does. */
#include "binary/result_flow.h"
#include "binary/symbols.h"
#include "resolve/image.h"

#include <errno.h>

struct fixture {
    struct image *image;
    struct running_code *code;
};

static size_t read_file(void *binary, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t left;
    const uint8_t *start = binary_bytes(binary, address, &left);
    if (!start)
        return 0;
    memcpy(bytes, start, MIN(size, left));
    return MIN(size, left);
}

static enum code_role role_at(void *binary, uint64_t address)
{
    const struct symbol *symbol = symbol_at(binary, address);
    return symbol && symbol->address == address ? CODE_WATCHED_FUNCTION : CODE_INSIDE;
}

static void set_up(struct fixture *fixture, const void *build)
{
    g_autofree char *path = g_build_filename("build/programs/cases/handlers", build, NULL);
    fixture->image = image_open(path, NULL, NULL);
    fixture->code =
        running_code_new((struct code_reader){.arch = binary_arch(fixture->image->binary),
                                              .read = read_file,
                                              .role_at = role_at,
                                              .state = fixture->image->binary});
}

static void tear_down(struct fixture *fixture, const void *build)
{
    running_code_free(fixture->code);
    image_free(fixture->image);
}

static uint64_t start_of(const struct fixture *fixture, const char *function)
{
    return symbol_address(fixture->image->binary, function);
}

static struct failed_call attempt_in(const struct fixture *fixture, const char *caller)
{
    g_autoptr(Code) code = code_around(fixture->image->binary, start_of(fixture, caller), NULL);

    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow == FLOW_CALL && at->target == start_of(fixture, "attempt"))
            return (struct failed_call){.return_address = at->address + at->size,
                                        .result = -EINVAL};
    }
    g_assert_not_reached();
}

static void check_fates(const struct fixture *fixture, const char *callers, const char *allowed)
{
    static const char *const words[] = {
        [FATE_UNSURE] = "unsure", [FATE_PASSED_ON] = "passed", [FATE_DROPPED] = "dropped"};
    g_auto(GStrv) names = g_strsplit(callers, " ", -1);

    for (char **name = names; *name; name++) {
        const char *fate = words[result_fate(fixture->code, attempt_in(fixture, *name))];
        if (!strstr(allowed, fate))
            g_test_fail_printf("%s: %s, and not %s", *name, fate, allowed);
    }
}

static void test_fates(struct fixture *fixture, const void *build)
{
    /* There the result's register is also that of the next call's first argument. */
    bool may_seem_passed = strcmp(build, "arm64") == 0;

    check_fates(fixture,
                "passes_at_once passes_widened passes_unless_busy passes_as_constant "
                "passes_unless_cleanup_fails passes_through_stack",
                "passed");
    check_fates(fixture, "passes_after_cleanup passes_through_memory", "passed or unsure");
    check_fates(fixture, "drops_by_ignoring drops_for_fallback drops_unless_fatal",
                may_seem_passed ? "dropped or unsure" : "dropped");
    check_fates(fixture,
                "keeps_and_logs keeps_in_memory keeps_unless_replaced keeps_or_selects "
                "keeps_or_loads fails_regardless",
                "unsure");
}

/* The waypoints up to the exit, when each branch goes the same way. Returns how many calls ran. */
static unsigned walk(const struct fixture *fixture, uint64_t address, GHashTable *waypoints,
                     bool (*takes_branch)(void), GArray *passed)
{
    for (unsigned calls = 0;;) {
        const struct instruction *at = running_code_at(fixture->code, address);
        if (g_hash_table_contains(waypoints, KEY(address)))
            g_array_append_val(passed, address);
        if (at->flow == FLOW_RETURN)
            return calls;
        calls += at->flow == FLOW_CALL;
        bool jumps = at->flow == FLOW_JUMP || (at->flow == FLOW_BRANCH && takes_branch());
        address = jumps ? at->target : address + at->size;
    }
}

static bool always(void)
{
    return true;
}

static bool never(void)
{
    return false;
}

/* The function has one branch, and returns -22 of its own on the path that makes two calls. */
static void test_routes(struct fixture *fixture, const void *build)
{
    bool (*const ways[])(void) = {always, never};
    struct failed_call call = attempt_in(fixture, "keeps_unless_replaced");
    g_autoptr(GHashTable) waypoints = result_waypoints(fixture->code, call);
    unsigned all_calls = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_autoptr(GArray) passed = ARRAY_OF(uint64_t);
        unsigned calls = walk(fixture, call.return_address, waypoints, ways[i], passed);
        struct route route = {.observed = waypoints, .passed = passed};
        g_assert_cmpint(result_fate_on_route(fixture->code, call, &route), ==,
                        calls == 2 ? FATE_DROPPED : FATE_PASSED_ON);
        all_calls += calls;
    }
    g_assert_cmpuint(all_calls, ==, 3);
}

static void test_departures(struct fixture *fixture, const void *build)
{
    struct running_code *code = fixture->code;
    uint64_t jumper = start_of(fixture, "jumps_to_other"), other = start_of(fixture, "other");

    g_assert_true(running_code_may_tail_call(code, jumper, other));
    g_assert_false(running_code_may_tail_call(code, jumper, start_of(fixture, "third")));
    g_assert_false(running_code_may_tail_call(code, start_of(fixture, "passes_at_once"), other));
    g_assert_true(running_code_calls_through_pointer(code, start_of(fixture, "calls_by_pointer")));
    g_assert_false(running_code_calls_through_pointer(code, jumper));
}

int main(int count, char **words)
{
    static const char *const builds[] = {"gcc", "clang", "arm64"};
    static const struct {
        const char *name;
        void (*run)(struct fixture *fixture, const void *build);
    } tests[] = {{.name = "fates", .run = test_fates},
                 {.name = "routes", .run = test_routes},
                 {.name = "departures", .run = test_departures}};

    g_test_init(&count, &words, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(builds) * G_N_ELEMENTS(tests); i++) {
        const char *build = builds[i / G_N_ELEMENTS(tests)];
        g_autofree char *path =
            g_strdup_printf("/result_flow/%s/%s", build, tests[i % G_N_ELEMENTS(tests)].name);
        g_test_add(path, struct fixture, build, set_up, tests[i % G_N_ELEMENTS(tests)].run,
                   tear_down);
    }
    return g_test_run();
}

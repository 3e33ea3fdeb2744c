/* Blaming a function for an error, from made-up returns. */
#include "../../probe/record/error_chains.h"

#include <errno.h>

#define FUNCTION(word, kind)                                                                       \
    static const struct kernel_function word = {.name = #word, .result = (kind), .takes_hook = true}
FUNCTION(entry, RESULT_NONE);
FUNCTION(system_call, RESULT_WORD);
FUNCTION(middle, RESULT_INT);
FUNCTION(first, RESULT_INT);
FUNCTION(second, RESULT_INT);
FUNCTION(cleanup, RESULT_NONE);

struct step {
    const struct kernel_function *function, *caller;
    unsigned depth, error;
    unsigned site; /* tells apart the calls in one caller */
};

#define RETURNS(callee, to, at, result, call)                                                      \
    {                                                                                              \
        .function = &(callee), .caller = &(to), .depth = (at), .error = (result), .site = (call)   \
    }

/* The system call then fails with EINVAL. */
static void check_chain(const struct step *steps, size_t count, const char *expected)
{
    g_autoptr(ErrorChains) chains = error_chains_new();
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i <= count; i++) {
        struct step step =
            i < count ? steps[i] : (struct step)RETURNS(system_call, entry, 0, EINVAL, 1);
        error_chains_take(
            chains, (struct hooked_return){.function = step.function,
                                           .caller = step.caller,
                                           .return_address = (uintptr_t)step.caller + step.site,
                                           .frame = 1000 - step.depth,
                                           .error = step.error});
    }
    g_assert_null(error_chains_last(chains, ENOENT));
    FOR_EACH (struct hooked_return, link, error_chains_last(chains, EINVAL))
        g_string_append_printf(names, "%s ", link->function->name);
    g_assert_cmpstr(names->str, ==, expected);
}

#define CHECK(expected, ...)                                                                       \
    do {                                                                                           \
        const struct step steps[] = {__VA_ARGS__};                                                 \
        check_chain(steps, G_N_ELEMENTS(steps), expected);                                         \
    } while (0)

static void test_passed_on(void)
{
    CHECK("first middle system_call ", RETURNS(first, middle, 2, EINVAL, 1),
          RETURNS(middle, system_call, 1, EINVAL, 1));
    /* Past cleaning up that succeeds, fails otherwise, or has arguments on the stack. */
    CHECK("first middle system_call ", RETURNS(first, middle, 3, EINVAL, 1),
          RETURNS(second, middle, 2, 0, 2), RETURNS(second, middle, 2, ENOENT, 3),
          RETURNS(middle, system_call, 1, EINVAL, 1));
}

static void test_handled(void)
{
    CHECK("system_call ", RETURNS(first, middle, 2, EINVAL, 1),
          RETURNS(middle, system_call, 1, 0, 1));
    CHECK("second system_call ", RETURNS(first, system_call, 1, EINVAL, 1),
          RETURNS(second, system_call, 1, EINVAL, 2));
    CHECK("middle system_call ", RETURNS(first, middle, 2, ENOENT, 1),
          RETURNS(middle, system_call, 1, EINVAL, 1));
    CHECK("system_call ", RETURNS(first, cleanup, 2, EINVAL, 1));
    /* By an earlier call from the very same place. */
    CHECK("middle system_call ", RETURNS(first, middle, 2, EINVAL, 1),
          RETURNS(middle, system_call, 1, 0, 1), RETURNS(middle, system_call, 1, EINVAL, 1));
}

static void test_tail_calls(void)
{
    CHECK("first middle system_call ", RETURNS(first, system_call, 1, EINVAL, 1),
          RETURNS(middle, system_call, 1, EINVAL, 1));
    /* One pointer that leads to one function after another is no such thing. */
    CHECK("middle system_call ", RETURNS(first, system_call, 1, EINVAL, 1),
          RETURNS(second, middle, 2, 0, 1), RETURNS(middle, system_call, 1, EINVAL, 1));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/error_chains/passed_on", test_passed_on);
    g_test_add_func("/error_chains/handled", test_handled);
    g_test_add_func("/error_chains/tail_calls", test_tail_calls);
    return g_test_run();
}

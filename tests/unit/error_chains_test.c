/* Blaming a function for an error, from made-up returns. */
#include "../../probe/record/kernel/error_chains.h"

#include <errno.h>

#define FUNCTION(word, kind)                                                                       \
    static const struct kernel_function word = {.name = #word, .result = (kind), .takes_hook = true}
FUNCTION(entry, RESULT_NONE);
FUNCTION(system_call, RESULT_WORD);
FUNCTION(middle, RESULT_INT);
FUNCTION(first, RESULT_INT);
FUNCTION(second, RESULT_INT);
FUNCTION(cleanup, RESULT_NONE);
FUNCTION(unhooked, RESULT_UNSIGNED);

struct step {
    const struct kernel_function *function, *caller;
    unsigned depth, error;
    unsigned site; /* tells apart the calls in one caller */
    enum result_fate fate;
};

#define MEETS(callee, to, at, result, call, its_fate)                                              \
    {                                                                                              \
        .function = &(callee), .caller = &(to), .depth = (at), .error = (result), .site = (call),  \
        .fate = (its_fate)                                                                         \
    }
#define RETURNS(...) MEETS(__VA_ARGS__, FATE_PASSED_ON)
#define IS_KEPT(...) MEETS(__VA_ARGS__, FATE_UNSURE)
#define IS_DROPPED(...) MEETS(__VA_ARGS__, FATE_DROPPED)

static bool only_middle_jumps(void *state, const struct kernel_function *caller,
                              const struct kernel_function *callee)
{
    return caller == &middle;
}

static bool only_middle_passes_on(void *state, const struct kernel_function *caller,
                                  const struct kernel_function *callee, unsigned error)
{
    return caller == &middle;
}

/* The system call then fails with EINVAL. Each doubt follows the chain, with a question mark. */
static void check_chain(const struct step *steps, size_t count, const char *expected)
{
    g_autoptr(ErrorChains) chains = error_chains_new((struct code_questions){
        .may_tail_call = only_middle_jumps, .passes_on = only_middle_passes_on});
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i <= count; i++) {
        struct step step =
            i < count ? steps[i] : (struct step)RETURNS(system_call, entry, 0, EINVAL, 1);
        error_chains_take(
            chains, (struct hooked_return){.function = step.function,
                                           .caller = step.caller,
                                           .return_address = (uintptr_t)step.caller + step.site,
                                           .frame = 1000 - step.depth,
                                           .error = step.error,
                                           .fate = step.fate});
    }
    g_assert_null(error_chains_last(chains, ENOENT));
    const struct error_chain *chain = error_chains_last(chains, EINVAL);
    FOR_EACH (struct hooked_return, link, chain->returns)
        g_string_append_printf(names, "%s ", link->function->name);
    FOR_EACH (struct doubt, doubt, chain->doubts)
        g_string_append_printf(names, "%s? ", doubt->function->name);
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

static void test_doubts(void)
{
    CHECK("first middle system_call middle? ", IS_KEPT(first, middle, 2, EINVAL, 1),
          RETURNS(middle, system_call, 1, EINVAL, 1));
    CHECK("middle system_call ", IS_DROPPED(first, middle, 2, EINVAL, 1),
          RETURNS(middle, system_call, 1, EINVAL, 1));
    CHECK("first system_call system_call? ", RETURNS(first, unhooked, 2, EINVAL, 1));
    CHECK("first middle system_call ", RETURNS(first, unhooked, 3, EINVAL, 1),
          RETURNS(middle, system_call, 1, EINVAL, 1));
    /* An earlier callee's error counts too, unless it was dropped. */
    CHECK("second system_call system_call? first? ", IS_KEPT(first, system_call, 1, EINVAL, 1),
          RETURNS(middle, system_call, 1, 0, 2), IS_KEPT(second, system_call, 1, EINVAL, 3));
    CHECK("second system_call system_call? ", IS_DROPPED(first, system_call, 1, EINVAL, 1),
          IS_KEPT(second, system_call, 1, EINVAL, 3));
    /* One call in a loop reaches two functions, and the second does not jump to the first. */
    CHECK("second system_call system_call? first? ", IS_KEPT(first, system_call, 1, EINVAL, 1),
          IS_KEPT(second, system_call, 1, EINVAL, 1));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/error_chains/passed_on", test_passed_on);
    g_test_add_func("/error_chains/handled", test_handled);
    g_test_add_func("/error_chains/tail_calls", test_tail_calls);
    g_test_add_func("/error_chains/doubts", test_doubts);
    return g_test_run();
}

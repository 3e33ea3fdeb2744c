/* The gate for fprobe events, on made-up calls. */
#include "../../probe/engine/bpf/runtime/call_gate.h"
#include "resolve/kernel_functions.h"

enum { ROOT = 0x100, MIDDLE = 0x200, LEAF = 0x300, SWITCH_OUT = 0x400, UNHOOKED = 0x500 };
enum { TASK_STACK = 0x100000, INTERRUPT_STACK = 0x900000 };

static struct call_gate *gate;
static GString *story;

static void begin(enum function_gate kind)
{
    static const uint64_t addresses[] = {ROOT, MIDDLE, LEAF}, cookies[] = {COOKIE_IS_ROOT, 0, 0};
    struct kernel_function perf = {.address = SWITCH_OUT, .name = "__perf_event_task_sched_out"};
    g_autoptr(GArray) all = g_array_append_val(ARRAY_OF(struct kernel_function), perf);
    g_autoptr(GArray) starts = g_array_append_vals(ARRAY_OF(uint64_t), addresses, 3);
    g_autoptr(GArray) bits = g_array_append_vals(ARRAY_OF(uint64_t), cookies, 3);

    gate = call_gate_new(
        &(struct function_set){.gate = kind, .addresses = starts, .cookies = bits, .all = all});
    story = g_string_new(NULL);
}

static void end(const char *expected)
{
    g_assert_cmpstr(g_strchomp(story->str), ==, expected);
    g_string_free(story, true);
    call_gate_free(gate);
}

static void take(struct hooked_call call)
{
    struct gate_verdict verdict = call_gate_take(gate, call);
    if (verdict.missed_returns)
        g_string_append_printf(story, "missed:%u ", verdict.missed_returns);
    if (verdict.passes)
        g_string_append_printf(story, "%s%" PRIu64 " ", call.is_return ? "<" : ">",
                               call.address >> 8);
}

static void enter(uint64_t function, unsigned depth)
{
    take((struct hooked_call){
        .address = function + 4, .frame = TASK_STACK - 64 * depth, .can_sleep = true});
}

static void leave(uint64_t function, unsigned depth)
{
    take((struct hooked_call){.address = function + 4,
                              .frame = TASK_STACK - 64 * depth,
                              .can_sleep = true,
                              .is_return = true});
}

static void test_only_calls_inside_a_root_pass(void)
{
    begin(GATE_INSIDE_ROOTS);
    enter(MIDDLE, 0);
    enter(ROOT, 1);
    enter(UNHOOKED, 2);
    enter(MIDDLE, 3);
    enter(LEAF, 3); /* a tail call */
    leave(LEAF, 3);
    leave(MIDDLE, 3);
    leave(ROOT, 1);
    enter(LEAF, 1);
    leave(MIDDLE, 0);
    end(">1 >2 >3 <3 <2 <1");
}

static void test_a_missed_return_is_told_before_its_callers(void)
{
    begin(GATE_ERRORS);
    enter(ROOT, 0);
    enter(MIDDLE, 1);
    enter(LEAF, 2);
    leave(ROOT, 0);
    enter(MIDDLE, 1);
    enter(UNHOOKED, 0);
    end("missed:2 <1 missed:1");
}

static void test_context_switches_and_interrupts_are_no_loss(void)
{
    begin(GATE_INSIDE_ROOTS);
    enter(ROOT, 0);
    enter(MIDDLE, 1);
    enter(SWITCH_OUT, 2);
    enter(LEAF, 3);
    leave(MIDDLE, 1);
    take((struct hooked_call){.address = MIDDLE, .frame = INTERRUPT_STACK});
    enter(LEAF, 1);
    leave(LEAF, 1);
    leave(ROOT, 0);
    end(">1 >2 <2 >3 <3 <1");
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/call_gate/only_calls_inside_a_root_pass", test_only_calls_inside_a_root_pass);
    g_test_add_func("/call_gate/a_missed_return_is_told_before_its_callers",
                    test_a_missed_return_is_told_before_its_callers);
    g_test_add_func("/call_gate/context_switches_and_interrupts_are_no_loss",
                    test_context_switches_and_interrupts_are_no_loss);
    return g_test_run();
}

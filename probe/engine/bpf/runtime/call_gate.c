#include "call_gate.h"

#include "resolve/kernel_functions.h"

enum { STACK_BYTES = 16384 };
/* x86 puts the hook after a function's endbr64. */
enum { MOST_HOOK_OFFSET = 4 };

struct function {
    uint64_t cookie;
    bool is_in_set;
    /*
     * perf disables these very events when it switches a task out. So a call made below one of
     * perf's functions may lack its entry or its return.
     */
    bool is_of_perf;
};

struct open_call {
    const struct function *function;
    uint64_t frame;
    /* Each is true if it holds for this call or for one further out. */
    bool is_in_perf, is_in_root;
};

/* A thread runs on its own stack, and on the interrupt stack of each CPU that it visits. */
struct stack {
    uint64_t some_frame;
    GArray *open; /* struct open_call, with the innermost last. */
    bool is_tasks_own;
};

struct call_gate {
    enum function_gate kind;
    GHashTable *functions; /* struct function, by start address. */
    GHashTable *threads;   /* Maps a thread id to a GArray of struct stack. */
};

static struct function *add_function(struct call_gate *gate, uint64_t address)
{
    struct function *function = g_hash_table_lookup(gate->functions, KEY(address));
    if (!function) {
        function = g_new0(struct function, 1);
        g_hash_table_insert(gate->functions, KEY(address), function);
    }
    return function;
}

struct call_gate *call_gate_new(const struct function_set *set)
{
    struct call_gate *gate = g_new(struct call_gate, 1);
    *gate = (struct call_gate){
        .kind = set->gate,
        .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};

    for (unsigned i = 0; i < set->addresses->len; i++)
        *add_function(gate, g_array_index(set->addresses, uint64_t, i)) = (struct function){
            .cookie = g_array_index(set->cookies, uint64_t, i), .is_in_set = true};
    FOR_EACH (struct kernel_function, function, set->all) {
        if (g_str_has_prefix(function->name, "__perf_"))
            add_function(gate, function->address)->is_of_perf = true;
    }
    return gate;
}

void call_gate_free(struct call_gate *gate)
{
    g_hash_table_unref(gate->functions);
    g_hash_table_unref(gate->threads);
    g_free(gate);
}

void call_gate_forget_thread(struct call_gate *gate, int thread)
{
    g_hash_table_remove(gate->threads, GINT_TO_POINTER(thread));
}

void call_gate_forget_all(struct call_gate *gate)
{
    g_hash_table_remove_all(gate->threads);
}

static void clear_stack(void *stack)
{
    g_array_unref(((struct stack *)stack)->open);
}

static struct stack *stack_of(struct call_gate *gate, struct hooked_call call)
{
    GArray *stacks = g_hash_table_lookup(gate->threads, GINT_TO_POINTER(call.thread));
    if (!stacks) {
        stacks = ARRAY_OF(struct stack);
        g_array_set_clear_func(stacks, clear_stack);
        g_hash_table_insert(gate->threads, GINT_TO_POINTER(call.thread), stacks);
    }
    FOR_EACH (struct stack, stack, stacks) {
        if (MAX(stack->some_frame, call.frame) - MIN(stack->some_frame, call.frame) < STACK_BYTES)
            return stack;
    }
    struct stack added = {.some_frame = call.frame, .open = ARRAY_OF(struct open_call)};
    g_array_append_val(stacks, added);
    return &g_array_index(stacks, struct stack, stacks->len - 1);
}

static const struct open_call *call_at(const GArray *open, unsigned depth)
{
    return &g_array_index(open, struct open_call, depth);
}

/* Returns how many of the calls can still be open when the thread is at this frame. */
static unsigned depth_at(const GArray *open, uint64_t frame)
{
    unsigned depth = open->len;
    while (depth && call_at(open, depth - 1)->frame < frame)
        depth--;
    return depth;
}

/*
 * Returns the number of calls that enclose the one that returns, or -1 if its entry was not seen.
 */
static int depth_of(const GArray *open, const struct function *function, uint64_t frame)
{
    int depth = (int)open->len - 1;
    while (depth >= 0 &&
           (call_at(open, depth)->function != function || call_at(open, depth)->frame != frame))
        depth--;
    return depth;
}

static bool is_wanted(const struct call_gate *gate, const struct stack *stack,
                      const struct open_call *call)
{
    return !call->is_in_perf &&
           (gate->kind != GATE_INSIDE_ROOTS ? stack->is_tasks_own : call->is_in_root);
}

/*
 * Keeps only the outermost `kept` calls. Returns how many of the others' returns should have been
 * delivered.
 */
static unsigned end_calls(const struct call_gate *gate, struct stack *stack, unsigned kept)
{
    unsigned missed = 0;
    for (unsigned depth = kept; depth < stack->open->len; depth++)
        missed += is_wanted(gate, stack, call_at(stack->open, depth));
    g_array_set_size(stack->open, kept);
    return missed;
}

static struct open_call enter(GArray *open, const struct function *function, uint64_t frame)
{
    struct open_call outer = open->len ? *call_at(open, open->len - 1) : (struct open_call){0};
    struct open_call call = {.function = function,
                             .frame = frame,
                             .is_in_perf = outer.is_in_perf || function->is_of_perf,
                             .is_in_root = outer.is_in_root || (function->cookie & COOKIE_IS_ROOT)};
    g_array_append_val(open, call);
    return call;
}

struct gate_verdict call_gate_take(struct call_gate *gate, struct hooked_call call)
{
    const struct function *function =
        g_hash_table_lookup(gate->functions, KEY(call.address))
            ?: g_hash_table_lookup(gate->functions, KEY(call.address - MOST_HOOK_OFFSET));
    struct stack *stack = stack_of(gate, call);
    int depth = function && call.is_return ? depth_of(stack->open, function, call.frame) : -1;
    unsigned kept = depth >= 0 ? (unsigned)depth + 1 : depth_at(stack->open, call.frame);
    struct gate_verdict verdict = {.missed_returns = end_calls(gate, stack, kept)};
    struct open_call own = {0};

    stack->is_tasks_own |= call.can_sleep;
    if (!function)
        return verdict;
    if (!call.is_return) {
        own = enter(stack->open, function, call.frame);
    } else if (depth >= 0) {
        own = *call_at(stack->open, depth);
        g_array_set_size(stack->open, depth);
    }
    verdict.cookie = function->cookie;
    /* An error counts even in a call that began before the recording, or in one of perf's. */
    verdict.passes = function->is_in_set &&
                     (gate->kind != GATE_INSIDE_ROOTS ? call.is_return && stack->is_tasks_own
                                                      : is_wanted(gate, stack, &own));
    return verdict;
}

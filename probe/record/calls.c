/*
 * Pairing a program's entries with its `ret`s by the address of the frame. Stacks grow down, so a
 * call whose frame is not above a new one has ended, whether or not it returned.
 */
#include "record/calls.h"

#include "dwarf/frames.h"
#include "resolve/call_plan.h"

/* The fields that follow an entry's parameters. An exit has the first two. */
enum { FRAME, RESULT, RETURN_ADDRESS, CODE_AT_RETURN_ADDRESS, ENTRY_EXTRAS };

struct probe {
    const struct traced_function *function;
    bool is_entry;
    const struct function_exit *exit; /* an entry may be an exit as well */
};

struct open_call {
    const struct traced_function *function;
    uint64_t frame, return_address;
};

struct follower {
    struct tree *tree;
    GHashTable *stacks; /* thread -> struct open_calls */
};

static bool add_probes(struct recorder *recorder, const struct traced_function *function,
                       const struct kernel_features *features, GError **error)
{
    struct image *image = function->target->image;
    const struct arch *arch = image_arch(image);
    const struct expr *at_entry = frame_address_at_entry(image);
    const struct expr *frame = frame_address_at(image, function->start.address) ?: at_entry;
    const struct expr *return_address =
        frame_return_address_at(image, function->start.address)
            ?: arch->link_register < 0
               ? expr_load(image, expr_register(image, arch->stack_pointer), 8)
               : expr_register(image, arch->link_register);
    struct field extras[ENTRY_EXTRAS] = {
        field_of_address(frame), field_of_address(expr_register(image, arch->return_value)),
        field_of_address(return_address), field_of_address(expr_load(image, return_address, 8))};
    g_autoptr(GArray) entry_fields =
        g_array_append_vals(g_array_copy(function->start.fields), extras, ENTRY_EXTRAS);
    g_autoptr(GArray) exit_fields = g_array_append_vals(ARRAY_OF(struct field), extras, RESULT + 1);
    struct probe *entry = image_allocate(image, sizeof(*entry));

    *entry = (struct probe){function, true};
    g_array_index(exit_fields, struct field, FRAME).expr = at_entry;
    FOR_EACH (struct function_exit, exit, function->exits) {
        /* Two probes at one address fire in no known order. */
        if (exit->address == function->start.address) {
            entry->exit = exit;
            continue;
        }
        struct probe *probe = image_allocate(image, sizeof(*probe));
        *probe = (struct probe){function, false, exit};
        if (!recorder_add_packed(recorder,
                                 &(struct fetch_site){function->target, features, exit->address},
                                 exit_fields, probe, error))
            return false;
    }
    if (!entry->exit)
        g_array_index(entry_fields, struct field, function->start.fields->len + RESULT).expr = NULL;
    return recorder_add_packed(
        recorder, &(struct fetch_site){function->target, features, function->start.address},
        entry_fields, entry, error);
}

static struct open_call *innermost(GArray *stack)
{
    return stack->len ? &g_array_index(stack, struct open_call, stack->len - 1) : NULL;
}

static void end_innermost(struct follower *follower, GArray *stack, const struct origin *origin,
                          const struct datum *raw_result, enum tree_ending ending)
{
    const struct traced_function *function = innermost(stack)->function;
    struct datum value = {0};
    if (raw_result && function->result.expr)
        value = datum_of_number(&function->result, raw_result->number);
    tree_return(follower->tree, origin, function->has_result ? &value : NULL, ending);
    g_array_set_size(stack, stack->len - 1);
}

static bool can_jump_to(const struct traced_function *from, const struct traced_function *to)
{
    FOR_EACH (uint64_t, entry, from->tail_callees) {
        if (*entry == to->entry && from->target == to->target)
            return true;
    }
    return from->jumps_indirectly && from != to;
}

static void enter(struct follower *follower, GArray *stack, const struct traced_function *function,
                  const struct event *event)
{
    unsigned parameters = event->field_count - ENTRY_EXTRAS;
    const struct datum *extras = event->fields + parameters;
    struct open_call call = {function, extras[FRAME].number, extras[RETURN_ADDRESS].number};
    /* A signal handler may have a stack of its own, anywhere. */
    bool is_handler = extras[CODE_AT_RETURN_ADDRESS].number ==
                      image_arch(function->target->image)->signal_return_code;

    for (const struct open_call *top;
         (top = innermost(stack)) &&
         (is_handler ? top->frame == call.frame : top->frame <= call.frame);) {
        bool is_same_frame = top->frame == call.frame && top->return_address == call.return_address;
        if (is_same_frame && top->function == function && function->loops_to_start)
            return;
        if (is_same_frame && can_jump_to(top->function, function))
            break;
        end_innermost(follower, stack, &event->origin, NULL, ENDING_UNWOUND);
    }
    g_array_append_val(stack, call);
    tree_call(follower->tree, &event->origin, function->name, event->fields, parameters);
}

static void leave(struct follower *follower, GArray *stack, const struct probe *probe,
                  const struct origin *origin, const struct datum *extras)
{
    uint64_t frame = extras[FRAME].number;
    unsigned depth = stack->len;
    for (; depth > 0; depth--) {
        const struct open_call *call = &g_array_index(stack, struct open_call, depth - 1);
        if (call->frame == frame && call->function == probe->function)
            break;
    }
    /* A call made before the recording or the fork, or a fragment that was called on its own. */
    if (!depth)
        return;
    while (stack->len > depth)
        end_innermost(follower, stack, origin, NULL, ENDING_UNWOUND);
    /* One `ret` ends a whole chain of tail calls. */
    bool is_tail_call = probe->exit->is_tail_call;
    while (stack->len && innermost(stack)->frame == frame)
        end_innermost(follower, stack, origin, is_tail_call ? NULL : &extras[RESULT],
                      is_tail_call ? ENDING_TAIL_CALL : ENDING_RETURNED);
}

static bool on_event(void *state, const struct event *event)
{
    struct follower *follower = state;
    const struct probe *probe = event->tag;
    GArray *stack = g_hash_table_lookup(follower->stacks, KEY(event->origin.tid));
    if (!stack)
        g_hash_table_insert(follower->stacks, KEY(event->origin.tid),
                            stack = ARRAY_OF(struct open_call));
    if (probe->is_entry && tree_is_full(follower->tree))
        return false;
    if (probe->is_entry)
        enter(follower, stack, probe->function, event);
    if (probe->exit)
        leave(follower, stack, probe, &event->origin,
              event->fields + (probe->is_entry ? event->field_count - ENTRY_EXTRAS : 0));
    return true;
}

static void on_task_ended(void *state, const struct origin *origin)
{
    struct follower *follower = state;
    GArray *stack = g_hash_table_lookup(follower->stacks, KEY(origin->tid));
    while (stack && stack->len)
        end_innermost(follower, stack, origin, NULL, ENDING_UNWOUND);
    g_hash_table_remove(follower->stacks, KEY(origin->tid));
}

static void on_loss(void *follower, uint64_t count)
{
    tree_gap(((struct follower *)follower)->tree, count);
}

static void on_break(void *follower)
{
    tree_break(((struct follower *)follower)->tree);
}

static bool on_pause(void *follower)
{
    return tree_pause(((struct follower *)follower)->tree);
}

static void on_start(void *follower)
{
    tree_start(((struct follower *)follower)->tree);
}

bool record_calls(struct recorder *recorder, const GPtrArray *functions,
                  const struct kernel_features *features, const struct workload_options *workload,
                  struct tree *tree, struct recording_result *result, GError **error)
{
    g_autoptr(GHashTable) stacks =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct follower follower = {tree, stacks};
    struct recorder_sink sink = {.event = on_event,
                                 .pause = on_pause,
                                 .lost = on_loss,
                                 .broken = on_break,
                                 .task_ended = on_task_ended,
                                 .started = on_start,
                                 .state = &follower};

    FOR_EACH_POINTER (struct traced_function, function, functions) {
        if (!add_probes(recorder, function, features, error))
            return false;
    }
    bool is_done = recorder_run(recorder, workload, &sink, result, error);
    tree_finish(tree);
    return is_done;
}

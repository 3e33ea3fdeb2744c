#include "emit_inside.h"

#include "emit_scope.h"
#include "emit_spans.h"
#include "interrupt_level.h"

#include <sched.h>

/* R9 points at the value of the span that was found. */
#define CALL(member) MEMBER_CELL(R9, struct open_call_state, member)
/* A new span's value is built in the record, which an edge does not otherwise use. */
#define NEW_CALL(member)                                                                           \
    CELL(R_RECORD, sizeof(struct record_header) + offsetof(struct open_call_state, member),        \
         WORD_BYTES)
#define TRACKER_KEY CELL(R_FRAME, -SCOPE_STACK_BYTES - (int)sizeof(struct span_key), WORD_BYTES)

/* A probe keeps the two cells in its workspace, and the task tracker keeps them on its stack. */
struct call_finder {
    struct assembly *code;
    struct host *host;
    const struct inside_plan *plan;
    struct cell key, buffer;
};

static struct call_finder finder_in_probe(struct emitter *emitter, const struct probe *probe)
{
    return (struct call_finder){.code = emitter->code,
                                .host = emitter->host,
                                .plan = probe->watch.inside,
                                .key = WORK(span_key),
                                .buffer = take_temporary(emitter)};
}

/* Makes the key of a task's own context, from the task's address in R0. */
static void put_task_key(struct assembly *code, struct cell key, int32_t kind)
{
    put_zeros(code, key, sizeof(struct span_key));
    put_store(code, KEY_PART(key, words[0]), R0);
    put_store_constant(code, KEY_PART(key, kind), kind);
}

static void read_member(const struct call_finder *finder, enum kernel_member member,
                        struct label fail)
{
    put_probe_read(finder->code, BPF_FUNC_probe_read_kernel, R0, host_offset(finder->host, member),
                   finder->buffer, fail);
}

static void read_task_member(const struct call_finder *finder, enum kernel_member member,
                             struct label fail)
{
    put_call(finder->code, BPF_FUNC_get_current_task);
    read_member(finder, member, fail);
}

/* This never faults a page in, because the address may be arbitrary or no longer mapped. */
static void read_user_word(const struct call_finder *finder, int32_t offset, struct label fail)
{
    put_probe_read(finder->code, BPF_FUNC_probe_read_user, R0, offset, finder->buffer, fail);
}

/* While the runtime or C code runs on the system stack, the thread still names its goroutine. */
static void put_program_key(const struct call_finder *finder, enum call_owner owner,
                            struct label fail)
{
    struct assembly *code = finder->code;

    if (owner == CALL_OF_THREAD) {
        put_call(code, BPF_FUNC_get_current_task);
        return put_task_key(code, finder->key, SPAN_INSIDE_PROGRAM);
    }
    if (finder->plan->go.layout.is_in_register) {
        put_user_registers(code);
        put_probe_read(code, BPF_FUNC_probe_read_kernel, R0,
                       saved_goroutine_offset(finder->host->arch), finder->buffer, fail);
    } else {
        read_task_member(finder, TASK_THREAD_POINTER, fail);
        read_user_word(finder, finder->plan->go.layout.running_goroutine, fail);
    }
    read_user_word(finder, GO_THREAD, fail);
    read_user_word(finder, finder->plan->go.layout.user_goroutine, fail);
    put_task_key(code, finder->key, SPAN_INSIDE_PROGRAM);
    put_call(code, BPF_FUNC_get_current_pid_tgid);
    put_operation_with(code, BPF_RSH, R0, PROCESS_ID_SHIFT);
    put_store(code, KEY_PART(finder->key, owner), R0);
}

static struct cell keep_interrupt_level(struct emitter *emitter, const struct probe *probe)
{
    struct cell level = take_temporary(emitter);

    emit_interrupt_level(emitter->code, emitter->host, probe, level);
    put_store(emitter->code, level, R0);
    return level;
}

static void put_kernel_key(struct assembly *code, struct cell level)
{
    put_call(code, BPF_FUNC_get_current_task);
    put_task_key(code, WORK(span_key), SPAN_INSIDE_KERNEL);
    put_load(code, R0, level);
    put_store(code, WORK(span_key.words[1]), R0);
}

/*
 * Falls through only if something has overwritten the call's return address. That catches an
 * unwinder that has no landing. A uretprobe overwrites the address too, but the call goes on.
 */
static void check_return_address(const struct call_finder *finder, struct label is_open)
{
    struct assembly *code = finder->code;
    struct label has_ended = new_label(code);

    put_load(code, R0, CALL(return_slot));
    put_jump_if(code, R0, BPF_JEQ, 0, is_open);
    read_user_word(finder, 0, is_open);
    put_load(code, R1, CALL(return_address));
    put_jump_comparing(code, R0, BPF_JEQ, R1, is_open);
    read_task_member(finder, TASK_UPROBE_STATE, has_ended);
    read_member(finder, UPROBE_STATE_DEPTH, has_ended);
    put_load(code, R0, CELL(finder->buffer.base, finder->buffer.offset, sizeof(uint32_t)));
    put_jump_if(code, R0, BPF_JNE, 0, is_open);
    put_label(code, has_ended);
}

/* Points R9 at the key's open call. It closes the span of a call that has ended without an edge. */
static void find_call(const struct call_finder *finder, enum call_owner owner, struct label absent)
{
    struct assembly *code = finder->code;

    put_map_lookup(code, MAP_SPANS, finder->key, absent);
    put_move(code, R9, R0);
    if (owner == CALL_IN_KERNEL)
        return;
    struct label is_open = new_label(code), has_ended = new_label(code);

    read_task_member(finder, TASK_EXEC_COUNT, is_open);
    put_load(code, R1, CALL(exec_count));
    put_jump_comparing(code, R0, BPF_JNE, R1, has_ended);
    check_return_address(finder, is_open);
    put_label(code, has_ended);
    put_map_call(code, BPF_FUNC_map_delete_elem, MAP_SPANS, finder->key);
    put_jump(code, absent);
    put_label(code, is_open);
}

static void jump_if_in_call_of(const struct call_finder *finder, enum call_owner owner,
                               struct label inside)
{
    struct label absent = new_label(finder->code);

    put_program_key(finder, owner, absent);
    find_call(finder, owner, absent);
    put_jump(finder->code, inside);
    put_label(finder->code, absent);
}

/* The child of a goroutine has inherited its call as a thread's. */
static void jump_if_in_program_call(const struct call_finder *finder, struct label inside)
{
    const bool *has_owner = finder->plan->has_owner;

    if (has_owner[CALL_OF_GOROUTINE])
        jump_if_in_call_of(finder, CALL_OF_GOROUTINE, inside);
    if (has_owner[CALL_OF_GOROUTINE] || has_owner[CALL_OF_THREAD])
        jump_if_in_call_of(finder, CALL_OF_THREAD, inside);
}

/* A function's hook and its kprobe fire in no known order, so the span may not be open for it. */
static void jump_if_hook_is_on_edge(struct emitter *emitter, const struct inside_plan *plan,
                                    struct label inside)
{
    put_move(emitter->code, R1, R_CONTEXT);
    put_call(emitter->code, BPF_FUNC_get_func_ip);
    FOR_EACH (const struct call_edge, edge, plan->edges) {
        if (edge->owner != CALL_IN_KERNEL || !edge->is_own)
            continue;
        put_constant(emitter->code, R1,
                     host_address(emitter->host, edge->site.target, edge->site.address));
        put_jump_comparing(emitter->code, R0, BPF_JEQ, R1, inside);
    }
}

/* Falls through only in the task's own context, and outside the kernel's functions. */
static void test_kernel_context(struct emitter *emitter, const struct probe *probe,
                                struct label inside, struct label outside)
{
    struct assembly *code = emitter->code;
    const struct inside_plan *plan = probe->watch.inside;

    struct cell level = keep_interrupt_level(emitter, probe);
    if (plan->has_owner[CALL_IN_KERNEL]) {
        put_kernel_key(code, level);
        put_map_call(code, BPF_FUNC_map_lookup_elem, MAP_SPANS, WORK(span_key));
        put_jump_if(code, R0, BPF_JNE, 0, inside);
        if (probe->watch.functions)
            jump_if_hook_is_on_edge(emitter, plan, inside);
    }
    put_load(code, R0, level);
    if (probe->sampler != SAMPLER_CPU_CLOCK)
        return put_jump_if(code, R0, BPF_JNE, 0, outside);
    /* An interrupt takes its time from the call that it has interrupted. */
    if (plan->has_owner[CALL_IN_KERNEL]) {
        put_store_constant(code, WORK(span_key.words[1]), 0);
        put_map_call(code, BPF_FUNC_map_lookup_elem, MAP_SPANS, WORK(span_key));
        put_jump_if(code, R0, BPF_JNE, 0, inside);
    }
}

static void jump_if_outside(struct emitter *emitter, const struct probe *probe,
                            struct label outside)
{
    unsigned temporaries = emitter->temporaries;
    struct call_finder finder = finder_in_probe(emitter, probe);
    struct label inside = new_label(emitter->code);

    if (!emitter->is_user)
        test_kernel_context(emitter, probe, inside, outside);
    jump_if_in_program_call(&finder, inside);
    put_jump(emitter->code, outside);
    put_label(emitter->code, inside);
    emitter->temporaries = temporaries;
}

static void mark_if_outside(struct emitter *emitter, const struct probe *probe)
{
    struct label marked = new_label(emitter->code);

    put_store_constant(emitter->code, HEADER(is_outside), true);
    jump_if_outside(emitter, probe, marked);
    put_store_constant(emitter->code, HEADER(is_outside), false);
    put_label(emitter->code, marked);
}

void emit_inside_test(struct emitter *emitter, const struct probe *probe, struct label outside)
{
    /* A span that opened during a call may close anywhere. */
    if (!probe->watch.inside || probe->watch.edge ||
        (probe->watch.span && probe->watch.span->role == SPAN_CLOSES))
        return;
    if (!probe->watch.marks_outside)
        jump_if_outside(emitter, probe, outside);
    else if (!probe->is_save)
        mark_if_outside(emitter, probe);
}

static void describe_program_call(const struct call_finder *finder, const struct call_edge *edge)
{
    struct assembly *code = finder->code;
    struct label done = new_label(code);

    read_task_member(finder, TASK_EXEC_COUNT, done);
    put_store(code, NEW_CALL(exec_count), R0);
    /* Go moves its stacks, and with a link register the return address has no fixed slot. */
    if (edge->owner == CALL_OF_THREAD && finder->host->arch->link_register < 0) {
        put_load(code, R8, NEW_CALL(frame));
        put_operation_with(code, BPF_SUB, R8, WORD_BYTES);
        put_move(code, R0, R8);
        read_user_word(finder, 0, done);
        put_store(code, NEW_CALL(return_address), R0);
        put_store(code, NEW_CALL(return_slot), R8);
    }
    put_label(code, done);
}

static void open_call(struct emitter *emitter, const struct call_finder *finder,
                      const struct call_edge *edge, struct cell frame, struct label table_full)
{
    struct assembly *code = emitter->code;
    struct label described = new_label(code);

    put_zeros(code, NEW_CALL(frame), sizeof(struct open_call_state));
    put_load(code, R0, frame);
    put_store(code, NEW_CALL(frame), R0);
    put_store_constant(code, NEW_CALL(copy), (int32_t)edge->copy);
    put_store_constant(code, NEW_CALL(is_inlined), edge->is_inlined);
    if (edge->owner != CALL_IN_KERNEL)
        describe_program_call(finder, edge);
    if (edge->has_landing) {
        emit_value(emitter, edge->has_landing, described);
        put_store(code, NEW_CALL(has_landing), R0);
    }
    put_label(code, described);
    emit_count(code, CONTROL_COUNTER(inside.calls));
    emit_span_open(emitter, &(struct span_request){.is_required = true}, NEW_CALL(frame),
                   table_full);
}

/*
 * A deeper call is part of the open one. So is a tail call or an inlined copy, which has the same
 * frame. Any other call replaces the open one, which must have ended.
 */
static void emit_entry(struct emitter *emitter, const struct call_finder *finder,
                       const struct call_edge *edge, struct cell frame, struct label done)
{
    struct assembly *code = emitter->code;
    struct label is_outermost = new_label(code);

    find_call(finder, edge->owner, is_outermost);
    put_load(code, R0, frame);
    put_load(code, R1, CALL(frame));
    put_jump_comparing(code, R0, BPF_JLT, R1, done);
    put_jump_comparing(code, R0, BPF_JGT, R1, is_outermost);
    put_load(code, R0, CALL(is_inlined));
    put_jump_if(code, R0, BPF_JEQ, false, done);
    put_label(code, is_outermost);
    open_call(emitter, finder, edge, frame, done);
}

static void emit_end(struct assembly *code, const struct call_edge *edge, struct cell frame,
                     struct label done)
{
    struct label absent = new_label(code), closed = new_label(code);

    emit_span_find(code, absent);
    put_move(code, R9, R0);
    put_load(code, R0, frame);
    put_load(code, R1, CALL(frame));
    put_jump_comparing(code, R0, edge->kind == EDGE_LANDING ? BPF_JLT : BPF_JNE, R1, done);
    if (edge->copy) {
        put_load(code, R0, CALL(copy));
        put_jump_if(code, R0, BPF_JNE, (int32_t)edge->copy, done);
    }
    if (edge->kind == EDGE_TAIL_CALL) {
        put_load(code, R0, CALL(has_landing));
        put_jump_if(code, R0, BPF_JNE, false, done);
        emit_count(code, CONTROL_COUNTER(inside.cut_short));
    }
    emit_span_close(code);
    put_jump(code, closed);
    put_label(code, absent);
    if (edge->is_own)
        emit_count(code, CONTROL_COUNTER(inside.unseen));
    put_jump(code, done);
    put_label(code, closed);
}

void emit_call_edge(struct emitter *emitter, const struct probe *probe, struct label done)
{
    const struct call_edge *edge = probe->watch.edge;
    struct call_finder finder = finder_in_probe(emitter, probe);

    emit_value(emitter, edge->frame, done);
    struct cell frame = keep_result(emitter);
    if (edge->owner == CALL_IN_KERNEL) {
        struct cell level = keep_interrupt_level(emitter, probe);
        put_kernel_key(emitter->code, level);
    } else {
        put_program_key(&finder, edge->owner, done);
    }
    if (edge->kind == EDGE_ENTRY)
        emit_entry(emitter, &finder, edge, frame, done);
    else
        emit_end(emitter->code, edge, frame, done);
    if (!probe->watch.reports_edge)
        put_jump(emitter->code, done);
}

void emit_call_inheritance(struct assembly *code, struct host *host, const struct inside_plan *plan)
{
    struct call_finder finder = {
        .code = code, .host = host, .plan = plan, .key = TRACKER_KEY, .buffer = IDS_CELL};
    struct label inherits = new_label(code), done = new_label(code);

    put_operation_with(code, BPF_AND, R7, CLONE_VM | CLONE_VFORK);
    put_jump_if(code, R7, BPF_JEQ, CLONE_VM, done);
    jump_if_in_program_call(&finder, inherits);
    put_jump(code, done);
    put_label(code, inherits);
    put_move(code, R0, R6);
    put_task_key(code, finder.key, SPAN_INSIDE_PROGRAM);
    put_map_insert(code, MAP_SPANS, finder.key, CALL(frame), done);
    emit_count(code, CONTROL_COUNTER(inside.uninherited));
    put_label(code, done);
}

void emit_call_cleanup(struct assembly *code)
{
    static const int32_t kinds[] = {SPAN_INSIDE_PROGRAM, SPAN_INSIDE_KERNEL};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        put_move(code, R0, R6);
        put_task_key(code, TRACKER_KEY, kinds[i]);
        put_map_call(code, BPF_FUNC_map_delete_elem, MAP_SPANS, TRACKER_KEY);
    }
}

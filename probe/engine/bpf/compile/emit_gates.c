/*
 * A gate selects among the hits of a function set, according to what the task did before. It keeps
 * its state in a span, which the task tracker closes at the latest when the task is freed.
 */
#include "emit_inside.h"
#include "emit_spans.h"

enum { INT_SHIFT = 32 };

#define STATE(member) MEMBER_CELL(R0, struct gate_state, member)

/* The key is the task's address, because all idle tasks have the same id. */
static const struct expr current_task = {.op = EXPR_CONTEXT, .value = CONTEXT_TASK};
static const struct span_request gate_span = {
    .kind = SPAN_OF_GATE, .words = {&current_task}, .is_required = true};

/* Points R0 at the task's state, which starts as zeros. */
static void find_or_open_state(struct emitter *emitter, struct label reject)
{
    struct assembly *code = emitter->code;
    struct label absent = new_label(code), found = new_label(code);
    size_t unused_record = sizeof(struct record_header);

    emit_span_find(code, absent);
    put_jump(code, found);
    put_label(code, absent);
    put_zeros(code, CELL(R_RECORD, unused_record, 0), sizeof(struct gate_state));
    emit_span_open(emitter, &gate_span, CELL(R_RECORD, unused_record, 0), reject);
    emit_span_find(code, reject);
    put_label(code, found);
}

static void jump_unless_cookie_has(struct assembly *code, int32_t bit, struct label label)
{
    put_move(code, R1, R_CONTEXT);
    put_call(code, BPF_FUNC_get_attach_cookie);
    put_operation_with(code, BPF_AND, R0, bit);
    put_jump_if(code, R0, BPF_JEQ, 0, label);
}

/* R8 holds the frame. R9 holds the result, and then whether that is an error. */
static void emit_error_gate(struct emitter *emitter, enum function_gate gate, struct label reject)
{
    struct assembly *code = emitter->code;
    const struct arch *arch = emitter->host->arch;
    struct label is_wide = new_label(code), is_error = new_label(code), accept = new_label(code);
    struct label takes_frame = new_label(code), done = new_label(code);

    put_load(code, R8, saved_register(arch, arch->hooked_frame));
    put_load(code, R9, saved_register(arch, arch->return_value));
    jump_unless_cookie_has(code, COOKIE_RETURNS_INT, is_wide);
    put_operation_with(code, BPF_LSH, R9, INT_SHIFT);
    put_operation_with(code, BPF_ARSH, R9, INT_SHIFT);
    put_label(code, is_wide);
    put_jump_if(code, R9, BPF_JGE, -MOST_ERRNO, is_error);

    put_constant(code, R9, false);
    emit_span_find(code, reject);
    put_load(code, R1, STATE(is_after_error));
    put_jump_if(code, R1, BPF_JNE, false, accept);
    put_load(code, R1, STATE(frame));
    put_jump_comparing(code, R8, BPF_JLE, R1, reject);
    put_jump(code, accept);

    put_label(code, is_error);
    put_constant(code, R9, true);
    if (gate == GATE_ERRORS_ANYWHERE)
        emit_jump_if_off_task_stack(emitter, done, reject);
    put_label(code, accept);
    emit_jump_if_off_task_stack(emitter, reject, reject);
    find_or_open_state(emitter, reject);
    put_store(code, STATE(is_after_error), R9);
    /* After a deeper call has succeeded, the error's own callers are still the ones to report. */
    put_jump_if(code, R9, BPF_JNE, false, takes_frame);
    put_load(code, R1, STATE(frame));
    put_jump_comparing(code, R8, BPF_JLE, R1, done);
    put_label(code, takes_frame);
    put_store(code, STATE(frame), R8);
    put_label(code, done);
}

/* --inside chooses the outermost roots. All calls below one are delivered, so that they nest. */
static void require_root_inside(struct emitter *emitter, const struct probe *probe,
                                struct label reject)
{
    struct assembly *code = emitter->code;
    struct label is_outermost = new_label(code), done = new_label(code);

    emit_span_find(code, is_outermost);
    put_jump(code, done);
    put_label(code, is_outermost);
    emit_inside_test(emitter, probe, reject);
    emit_span_key(emitter, &gate_span, reject);
    put_label(code, done);
}

/* The span is open from the entry of the outermost root until its return. */
static void emit_root_gate(struct emitter *emitter, const struct probe *probe, struct label reject)
{
    struct assembly *code = emitter->code;
    struct label is_other = new_label(code), accept = new_label(code);

    jump_unless_cookie_has(code, COOKIE_IS_ROOT, is_other);
    if (probe->watch.inside && !emitter->is_return)
        require_root_inside(emitter, probe, reject);
    if (emitter->is_return)
        emit_span_find(code, reject);
    else
        find_or_open_state(emitter, reject);
    put_load(code, R1, STATE(open_roots));
    put_operation_with(code, BPF_ADD, R1, emitter->is_return ? -1 : 1);
    put_store(code, STATE(open_roots), R1);
    put_jump_if(code, R1, BPF_JNE, 0, accept);
    emit_span_close(code);
    put_jump(code, accept);

    put_label(code, is_other);
    emit_span_find(code, reject);
    put_label(code, accept);
}

void emit_gate(struct emitter *emitter, const struct probe *probe, struct label reject)
{
    emit_span_key(emitter, &gate_span, reject);
    if (probe->watch.functions->gate == GATE_INSIDE_ROOTS)
        return emit_root_gate(emitter, probe, reject);
    emit_error_gate(emitter, probe->watch.functions->gate, reject);
    emit_inside_test(emitter, probe, reject);
}

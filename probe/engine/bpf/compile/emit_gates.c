/* Choosing among the hits of a function set, by what the task has done before. */
#include "emitter.h"

enum { INT_SHIFT = 32 };

#define STATE(member) MEMBER_CELL(R0, struct gate_state, member)

static void call_on_gates(struct assembly *code, enum bpf_func_id helper)
{
    put_map(code, R1, MAP_GATES);
    put_address(code, R2, R_RECORD, WORK_OFFSET(gate_key));
    put_call(code, helper);
}

/* R0 points at the task's state, or is 0. The idle tasks share their ids, and new ones addresses.
 */
static void look_up_state(struct assembly *code)
{
    put_call(code, BPF_FUNC_get_current_task);
    put_load(code, R1, HEADER(tid));
    put_operation_with(code, BPF_LSH, R1, 40);
    put_operation(code, BPF_XOR, R0, R1);
    put_store(code, WORK(gate_key), R0);
    call_on_gates(code, BPF_FUNC_map_lookup_elem);
}

/* Likewise, but it makes one of zeros if there is none. */
static void make_state(struct assembly *code, struct label shut)
{
    struct label found = new_label(code);

    look_up_state(code);
    put_jump_if(code, R0, BPF_JNE, 0, found);
    put_store_constant(code, WORK(first_gate.frame), 0);
    put_store_constant(code, WORK(first_gate.is_after_error), 0);
    put_store_constant(code, WORK(first_gate.open_roots), 0);
    put_address(code, R3, R_RECORD, WORK_OFFSET(first_gate));
    put_constant(code, R4, BPF_ANY);
    call_on_gates(code, BPF_FUNC_map_update_elem);
    call_on_gates(code, BPF_FUNC_map_lookup_elem);
    put_jump_if(code, R0, BPF_JEQ, 0, shut);
    put_label(code, found);
}

static void load_register(struct emitter *emitter, enum bpf_register to, unsigned number)
{
    unsigned index = emitter->host->arch->saved_registers[number];
    put_load(emitter->code, to, CELL(R_CONTEXT, index * sizeof(uint64_t), sizeof(uint64_t)));
}

static void jump_unless_cookie_has(struct assembly *code, int32_t bit, struct label label)
{
    put_move(code, R1, R_CONTEXT);
    put_call(code, BPF_FUNC_get_attach_cookie);
    put_operation_with(code, BPF_AND, R0, bit);
    put_jump_if(code, R0, BPF_JEQ, 0, label);
}

/*
 * An interrupt has a stack of its own. The frame is in R8. The size of a task's stack depends on
 * the kernel's configuration, but the user's registers are always at its top.
 */
static void shut_off_task_stack(struct emitter *emitter, struct label shut)
{
    struct assembly *code = emitter->code;
    put_call(code, BPF_FUNC_get_current_task);
    emit_read_word(emitter, SPACE_KERNEL, host_offset(emitter->host, TASK_STACK), sizeof(uint64_t),
                   shut);
    put_jump_comparing(code, R8, BPF_JLT, R0, shut);
    put_call(code, BPF_FUNC_get_current_task_btf);
    put_move(code, R1, R0);
    put_call(code, BPF_FUNC_task_pt_regs);
    /* The verifier takes a pointer for a number only after it has been through memory. */
    put_load(code, R0, keep_result(emitter));
    emitter->temporaries--;
    put_jump_comparing(code, R8, BPF_JGT, R0, shut);
}

static void emit_error_gate(struct emitter *emitter, struct label shut)
{
    struct assembly *code = emitter->code;
    const struct arch *arch = emitter->host->arch;
    struct label is_wide = new_label(code), is_error = new_label(code), open = new_label(code);

    load_register(emitter, R8, arch->hooked_frame);
    load_register(emitter, R9, arch->return_value);
    jump_unless_cookie_has(code, COOKIE_RETURNS_INT, is_wide);
    put_operation_with(code, BPF_LSH, R9, INT_SHIFT);
    put_operation_with(code, BPF_ARSH, R9, INT_SHIFT);
    put_label(code, is_wide);
    put_jump_if(code, R9, BPF_JGE, -MOST_ERRNO, is_error);

    look_up_state(code);
    put_jump_if(code, R0, BPF_JEQ, 0, shut);
    struct label is_wanted = new_label(code);
    put_load(code, R1, STATE(is_after_error));
    put_jump_if(code, R1, BPF_JNE, false, is_wanted);
    put_load(code, R1, STATE(frame));
    put_jump_comparing(code, R8, BPF_JLE, R1, shut);
    put_label(code, is_wanted);
    put_constant(code, R9, false);
    put_jump(code, open);

    put_label(code, is_error);
    put_constant(code, R9, true);
    put_label(code, open);
    shut_off_task_stack(emitter, shut);
    make_state(code, shut);
    put_store(code, STATE(is_after_error), R9);
    /* A call that has succeeded deeper down leaves the earlier error's frame as the one to pass. */
    struct label keeps_frame = new_label(code), takes_frame = new_label(code);
    put_jump_if(code, R9, BPF_JNE, false, takes_frame);
    put_load(code, R1, STATE(frame));
    put_jump_comparing(code, R8, BPF_JLE, R1, keeps_frame);
    put_label(code, takes_frame);
    put_store(code, STATE(frame), R8);
    put_label(code, keeps_frame);
}

static void emit_root_gate(struct emitter *emitter, struct label shut)
{
    struct assembly *code = emitter->code;
    struct label is_other = new_label(code), open = new_label(code);

    jump_unless_cookie_has(code, COOKIE_IS_ROOT, is_other);
    make_state(code, shut);
    put_load(code, R1, STATE(open_roots));
    if (emitter->is_return)
        put_jump_if(code, R1, BPF_JEQ, 0, shut);
    put_operation_with(code, BPF_ADD, R1, emitter->is_return ? -1 : 1);
    put_store(code, STATE(open_roots), R1);
    put_jump(code, open);

    put_label(code, is_other);
    look_up_state(code);
    put_jump_if(code, R0, BPF_JEQ, 0, shut);
    put_load(code, R1, STATE(open_roots));
    put_jump_if(code, R1, BPF_JEQ, 0, shut);
    put_label(code, open);
}

void emit_gate(struct emitter *emitter, enum function_gate gate, struct label shut)
{
    if (gate == GATE_ERRORS)
        emit_error_gate(emitter, shut);
    else
        emit_root_gate(emitter, shut);
}

/* Copying what a call stack is worked out from. None of it brings in a page. */
#include "emitter.h"

enum { FRAME_STEP_COST = 50, PAGE_STEP_COST = 60, FIRST_FRAME_BYTES = 64 };

struct copier {
    struct emitter *emitter;
    struct assembly *code;
    int32_t most;          /* the record's size */
    struct cell registers; /* has the address of the user's */
    const struct input *input;
    struct label done;
};

/* R1 becomes the place for the next bytes. */
static void point_at_cursor(const struct copier *copier)
{
    put_load(copier->code, R1, WORK(cursor));
    put_jump_if(copier->code, R1, BPF_JGT, copier->most, copier->done);
    put_operation(copier->code, BPF_ADD, R1, R_RECORD);
}

static void add_to(struct assembly *code, struct cell cell, unsigned op, enum bpf_register amount)
{
    put_load(code, R1, cell);
    put_operation(code, op, R1, amount);
    put_store(code, cell, R1);
}

/* To R0. */
static void read_user_register(const struct copier *copier, unsigned number)
{
    put_load(copier->code, R0, copier->registers);
    emit_read_word(
        copier->emitter, SPACE_KERNEL,
        (int32_t)(copier->emitter->host->arch->saved_registers[number] * sizeof(uint64_t)),
        sizeof(uint64_t), copier->done);
}

static void copy_kernel_chain(const struct copier *copier)
{
    struct assembly *code = copier->code;
    point_at_cursor(copier);
    put_move(code, R2, R1);
    put_move(code, R1, R_CONTEXT);
    put_constant(code, R3, copier->input->size);
    put_constant(code, R4, 0);
    put_call(code, BPF_FUNC_get_stack);
    put_jump_if(code, R0, BPF_JSLE, 0, copier->done);
    add_to(code, WORK(cursor), BPF_ADD, R0);
}

static void copy_registers(const struct copier *copier)
{
    const struct arch *arch = copier->emitter->host->arch;
    unsigned words = 0;
    for (unsigned i = 0; i < arch->register_count; i++)
        words = MAX(words, arch->saved_registers[i] + 1U);

    point_at_cursor(copier);
    put_constant(copier->code, R9, words * sizeof(uint64_t));
    put_move(copier->code, R2, R9);
    put_load(copier->code, R3, copier->registers);
    emit_read(copier->emitter, SPACE_KERNEL, copier->done);
    add_to(copier->code, WORK(cursor), BPF_ADD, R9);
}

/* The kernel's own walk is not safe in a program that can be preempted. */
static void copy_frame_chain(const struct copier *copier)
{
    struct assembly *code = copier->code;
    const struct arch *arch = copier->emitter->host->arch;
    struct cell frame = take_temporary(copier->emitter),
                return_address = take_temporary(copier->emitter);
    struct label again = new_label(code);

    read_user_register(copier, arch->frame_pointer);
    put_store(code, frame, R0);
    read_user_register(copier, arch->program_counter);
    put_constant(code, R8, 0);
    put_label(code, again);
    point_at_cursor(copier);
    put_store(code, CELL(R1, 0, sizeof(uint64_t)), R0);
    put_constant(code, R0, sizeof(uint64_t));
    add_to(code, WORK(cursor), BPF_ADD, R0);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_jump_if(code, R8, BPF_JGE, MOST_CHAIN, copier->done);
    put_address(code, R1, frame.base, frame.offset);
    put_constant(code, R2, frame.size + return_address.size);
    put_load(code, R3, frame);
    put_call(code, BPF_FUNC_probe_read_user);
    put_jump_if(code, R0, BPF_JNE, 0, copier->done);
    put_load(code, R0, return_address);
    put_constant(code, R1, arch->code_pointer_mask);
    put_operation(code, BPF_AND, R0, R1);
    put_jump(code, again);
    code->repeated += MOST_CHAIN * FRAME_STEP_COST;
}

/*
 * Above a process's first frame lie only its arguments and environment, often most of the stack.
 * `knows_end` is set if that frame is within reach.
 */
static void stop_at_first_frame(const struct copier *copier, struct cell address, struct cell left,
                                struct cell knows_end)
{
    struct emitter *emitter = copier->emitter;
    int32_t memory = host_offset(emitter->host, TASK_MEMORY),
            start = host_offset(emitter->host, MEMORY_STACK_START);
    struct label done = new_label(copier->code);

    put_store_constant(copier->code, knows_end, false);
    if (memory >= 0 && start >= 0) {
        put_call(copier->code, BPF_FUNC_get_current_task);
        emit_read_word(emitter, SPACE_KERNEL, memory, sizeof(uint64_t), done);
        emit_read_word(emitter, SPACE_KERNEL, start, sizeof(uint64_t), done);
        put_load(copier->code, R1, address);
        put_jump_comparing(copier->code, R1, BPF_JGT, R0, done);
        put_operation(copier->code, BPF_SUB, R0, R1);
        put_operation_with(copier->code, BPF_ADD, R0, FIRST_FRAME_BYTES);
        put_jump_if(copier->code, R0, BPF_JGE, (int32_t)copier->input->size, done);
        put_store(copier->code, left, R0);
        put_store_constant(copier->code, knows_end, true);
    }
    put_label(copier->code, done);
}

/* Page by page, as far as there is any. */
static void copy_stack(const struct copier *copier)
{
    struct assembly *code = copier->code;
    struct cell address = take_temporary(copier->emitter), left = take_temporary(copier->emitter);
    struct cell knows_end = take_temporary(copier->emitter);
    struct label again = new_label(code), fits = new_label(code), copied = new_label(code);
    int32_t pages = (int32_t)copier->input->size / PAGE_BYTES + 2;

    read_user_register(copier, copier->emitter->host->arch->stack_pointer);
    put_store(code, address, R0);
    put_store_constant(code, left, (int32_t)copier->input->size);
    stop_at_first_frame(copier, address, left, knows_end);
    put_constant(code, R8, 0);
    put_label(code, again);
    put_jump_if(code, R8, BPF_JGE, pages, copier->done);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_load(code, R0, address);
    put_operation_with(code, BPF_AND, R0, PAGE_BYTES - 1);
    put_constant(code, R9, PAGE_BYTES);
    put_operation(code, BPF_SUB, R9, R0);
    put_load(code, R0, left);
    put_jump_comparing(code, R9, BPF_JLE, R0, fits);
    put_move(code, R9, R0);
    put_label(code, fits);
    put_jump_if(code, R9, BPF_JGT, PAGE_BYTES, copier->done);
    put_jump_if(code, R9, BPF_JEQ, 0, copier->done);
    point_at_cursor(copier);
    put_move(code, R2, R9);
    put_load(code, R3, address);
    put_call(code, BPF_FUNC_probe_read_user);
    put_jump_if(code, R0, BPF_JEQ, 0, copied);
    /* A large frame may have pages that were never touched. They are copied as zeros. */
    put_load(code, R0, knows_end);
    put_jump_if(code, R0, BPF_JEQ, false, copier->done);
    put_label(code, copied);
    add_to(code, WORK(cursor), BPF_ADD, R9);
    add_to(code, address, BPF_ADD, R9);
    add_to(code, left, BPF_SUB, R9);
    put_jump(code, again);
    code->repeated += pages * PAGE_STEP_COST;
}

/* A kernel that has no helper for them gives a kernel's event no user stack. */
static void find_user_registers(struct emitter *emitter)
{
    if (emitter->is_user) {
        put_move(emitter->code, R0, R_CONTEXT);
    } else if (emitter->host->support.is_modern) {
        put_call(emitter->code, BPF_FUNC_get_current_task_btf);
        put_move(emitter->code, R1, R0);
        put_call(emitter->code, BPF_FUNC_task_pt_regs);
    } else {
        put_constant(emitter->code, R0, 0);
    }
}

void emit_stacks(struct emitter *emitter, const struct record_layout *layout)
{
    static void (*const copies[])(const struct copier *) = {[INPUT_REGISTERS] = copy_registers,
                                                            [INPUT_KERNEL_CHAIN] =
                                                                copy_kernel_chain,
                                                            [INPUT_FRAME_CHAIN] = copy_frame_chain,
                                                            [INPUT_STACK] = copy_stack};
    struct assembly *code = emitter->code;
    unsigned temporaries = emitter->temporaries;

    if (!layout->stack.stack)
        return;
    find_user_registers(emitter);
    struct copier copier = {.emitter = emitter,
                            .code = code,
                            .most = (int32_t)layout->most_bytes,
                            .registers = keep_result(emitter)};
    FOR_EACH (struct input, input, layout->own.inputs) {
        if (!copies[input->kind])
            continue;
        copier.input = input;
        copier.done = new_label(code);
        put_load(code, R0, WORK(cursor));
        put_store(code, HEAD(input, offset), R0);
        copies[input->kind](&copier);
        put_label(code, copier.done);
        put_load(code, R0, WORK(cursor));
        put_load(code, R1, HEAD(input, offset));
        put_operation(code, BPF_SUB, R0, R1);
        put_store(code, HEAD(input, length), R0);
    }
    emitter->temporaries = temporaries;
}

/* Emits code that copies the registers and stack memory from which cprobe unwinds a call stack. */
#include "emitter.h"

#include "emit_paging.h"
#include "engine/go_stack.h"
#include "resolve/goroutines.h"

enum { FRAME_STEP_COST = 50, PAGE_STEP_COST = 100, FIRST_FRAME_BYTES = 64 };

struct copier {
    struct emitter *emitter;
    struct assembly *code;
    int32_t most;          /* The record's maximum size. */
    struct cell registers; /* Holds the address of the user registers. */
    const struct input *input;
    struct label done;
    const struct go_thread_layout *go; /* or NULL */
    struct cell bytes_left;            /* How many more bytes of stack may be copied. */
    /* The addresses of Go's g and m. The second is 0 if there is none. */
    struct cell goroutine, thread;
};

/* The part of a stack that is still to be copied. */
struct stack_range {
    struct cell address, size;
    /* If this is true, the whole range is stack, though some pages may not be resident. */
    struct cell knows_end;
};

/* Points R1 at the record's next free byte. */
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

/* Loads R0 with a user register. */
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

/* The kernel's frame pointer walk is not safe in a program that can be preempted. */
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

/* The range starts at the address in R0. */
static struct stack_range new_range(const struct copier *copier)
{
    struct stack_range range = {.address = keep_result(copier->emitter)};
    put_load(copier->code, R0, copier->bytes_left);
    range.size = keep_result(copier->emitter);
    range.knows_end = take_temporary(copier->emitter);
    put_store_constant(copier->code, range.knows_end, false);
    return range;
}

/* Ends the range at the address in R0, if that lies inside it. */
static void end_range(const struct copier *copier, const struct stack_range *range,
                      struct label otherwise)
{
    put_load(copier->code, R1, range->address);
    put_operation(copier->code, BPF_SUB, R0, R1);
    put_load(copier->code, R1, range->size);
    put_jump_comparing(copier->code, R0, BPF_JGE, R1, otherwise);
    put_store(copier->code, range->size, R0);
    put_store_constant(copier->code, range->knows_end, true);
}

/*
 * Only the arguments and the environment lie above a process's first frame, and they are often most
 * of the stack.
 */
static void end_at_first_frame(const struct copier *copier, const struct stack_range *range)
{
    struct emitter *emitter = copier->emitter;
    int32_t memory = host_offset(emitter->host, TASK_MEMORY),
            start = host_offset(emitter->host, MEMORY_STACK_START);
    struct label done = new_label(copier->code);

    if (memory >= 0 && start >= 0) {
        put_call(copier->code, BPF_FUNC_get_current_task);
        emit_read_word(emitter, SPACE_KERNEL, memory, sizeof(uint64_t), done);
        emit_read_word(emitter, SPACE_KERNEL, start, sizeof(uint64_t), done);
        put_operation_with(copier->code, BPF_ADD, R0, FIRST_FRAME_BYTES);
        end_range(copier, range, done);
    }
    put_label(copier->code, done);
}

/* Loads R0 with the thread pointer. */
static void read_thread_pointer(const struct copier *copier, struct label fail)
{
    int32_t offset = host_offset(copier->emitter->host, TASK_THREAD_POINTER);
    if (offset < 0)
        return put_jump(copier->code, fail);
    put_call(copier->code, BPF_FUNC_get_current_task);
    emit_read_word(copier->emitter, SPACE_KERNEL, offset, sizeof(uint64_t), fail);
}

/* The C libraries keep a thread's control block just above its stack. */
static void end_at_thread_pointer(const struct copier *copier, const struct stack_range *range)
{
    struct label done = new_label(copier->code);
    read_thread_pointer(copier, done);
    end_range(copier, range, done);
    put_label(copier->code, done);
}

/*
 * Loads R0 with the word at R0 plus an offset. It never faults a page in, because the address is
 * arbitrary in a process that is not the Go program.
 */
static void read_go_word(const struct copier *copier, int32_t offset, struct label fail)
{
    struct cell word = take_temporary(copier->emitter);
    put_probe_read(copier->code, BPF_FUNC_probe_read_user, R0, offset, word, fail);
    copier->emitter->temporaries--;
}

/* Loads R0 with the goroutine that this member of the thread's m points to. */
static void read_goroutine(const struct copier *copier, int32_t member, struct label fail)
{
    put_load(copier->code, R0, copier->thread);
    read_go_word(copier, member, fail);
}

/* Loads R0 with the current goroutine, which on the system stack is the runtime's own. */
static void read_running_goroutine(const struct copier *copier, struct label done)
{
    if (copier->go->is_in_register) {
        put_load(copier->code, R0, copier->registers);
        return emit_read_word(copier->emitter, SPACE_KERNEL,
                              saved_goroutine_offset(copier->emitter->host->arch), sizeof(uint64_t),
                              done);
    }
    put_constant(copier->code, R0, 0);
    if (copier->go->offset_slot) {
        emit_value(copier->emitter,
                   &(struct expr){.op = EXPR_ADDRESS, .value = copier->go->offset_slot}, done);
        read_go_word(copier, 0, done);
    }
    put_move(copier->code, R9, R0);
    read_thread_pointer(copier, done);
    put_operation(copier->code, BPF_ADD, R0, R9);
    read_go_word(copier, copier->go->running_goroutine, done);
}

static void find_go_thread(struct copier *copier)
{
    struct label done = new_label(copier->code);

    copier->goroutine = take_temporary(copier->emitter);
    copier->thread = take_temporary(copier->emitter);
    put_store_constant(copier->code, copier->thread, 0);
    read_running_goroutine(copier, done);
    put_store(copier->code, copier->goroutine, R0);
    read_go_word(copier, GO_THREAD, done);
    put_store(copier->code, copier->thread, R0);
    put_label(copier->code, done);
}

/* With cgo, the runtime only guesses where a system stack ends. */
static void end_at_top_of_go_stack(const struct copier *copier, const struct stack_range *range)
{
    struct label done = new_label(copier->code);

    read_goroutine(copier, copier->go->user_goroutine, done);
    put_load(copier->code, R1, copier->goroutine);
    if (copier->go->has_cgo)
        put_jump_comparing(copier->code, R0, BPF_JNE, R1, done);
    put_move(copier->code, R0, R1);
    read_go_word(copier, GO_STACK_TOP, done);
    end_range(copier, range, done);
    put_label(copier->code, done);
}

/* Sets up the arguments to copy R9 bytes to the record's cursor. */
static void prepare_read(const struct copier *copier, const struct stack_range *range)
{
    point_at_cursor(copier);
    put_move(copier->code, R2, R9);
    put_load(copier->code, R3, range->address);
}

/*
 * A page that is swapped out or was never used is faulted in if possible. Otherwise it is recorded
 * as zeros.
 */
static void copy_page(const struct copier *copier, const struct stack_range *range)
{
    struct assembly *code = copier->code;
    struct label copied = new_label(code);

    prepare_read(copier, range);
    put_call(code, BPF_FUNC_probe_read_user);
    put_jump_if(code, R0, BPF_JEQ, 0, copied);
    put_load(code, R0, range->knows_end);
    put_jump_if(code, R0, BPF_JEQ, false, copier->done);
    if (emitter_can_sleep(copier->emitter)) {
        prepare_read(copier, range);
        emit_paging_read(code);
    }
    put_label(code, copied);
}

/* Copies page by page, until the range ends or a page is unreadable. */
static void copy_range(const struct copier *copier, const struct stack_range *range)
{
    struct assembly *code = copier->code;
    struct label again = new_label(code), fits = new_label(code);
    int32_t pages = (int32_t)copier->input->size / PAGE_BYTES + 2;

    put_constant(code, R8, 0);
    put_label(code, again);
    put_jump_if(code, R8, BPF_JGE, pages, copier->done);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_load(code, R0, range->address);
    put_operation_with(code, BPF_AND, R0, PAGE_BYTES - 1);
    put_constant(code, R9, PAGE_BYTES);
    put_operation(code, BPF_SUB, R9, R0);
    put_load(code, R0, range->size);
    put_jump_comparing(code, R9, BPF_JLE, R0, fits);
    put_move(code, R9, R0);
    put_label(code, fits);
    put_jump_if(code, R9, BPF_JGT, PAGE_BYTES, copier->done);
    put_jump_if(code, R9, BPF_JEQ, 0, copier->done);
    copy_page(copier, range);
    add_to(code, WORK(cursor), BPF_ADD, R9);
    add_to(code, range->address, BPF_ADD, R9);
    add_to(code, range->size, BPF_SUB, R9);
    add_to(code, copier->bytes_left, BPF_SUB, R9);
    put_jump(code, again);
    code->repeated += pages * PAGE_STEP_COST;
}

static void copy_stack(const struct copier *copier)
{
    put_store_constant(copier->code, copier->bytes_left, (int32_t)copier->input->size);
    read_user_register(copier, copier->emitter->host->arch->stack_pointer);
    struct stack_range range = new_range(copier);

    end_at_first_frame(copier, &range);
    end_at_thread_pointer(copier, &range);
    if (copier->go)
        end_at_top_of_go_stack(copier, &range);
    copy_range(copier, &range);
}

#define GO_HEADER(member) MEMBER_CELL(R1, struct go_stack_header, member)

static void put_in_header(struct assembly *code, struct cell member, struct cell from)
{
    put_load(code, R0, from);
    put_store(code, member, R0);
}

/* Loads R0 with the saved stack pointer of one of the thread's goroutines. */
static void read_saved_stack_pointer(const struct copier *copier, int32_t member)
{
    read_goroutine(copier, member, copier->done);
    read_go_word(copier, GO_SAVED_STACK_POINTER, copier->done);
}

static void copy_go_stack(const struct copier *copier)
{
    struct assembly *code = copier->code;
    struct label on_goroutine = new_label(code), chosen = new_label(code);

    if (!copier->go)
        return;
    read_saved_stack_pointer(copier, GO_SYSTEM_GOROUTINE);
    struct cell system = keep_result(copier->emitter);
    read_saved_stack_pointer(copier, copier->go->user_goroutine);
    struct cell user = keep_result(copier->emitter);
    struct stack_range range = new_range(copier);

    read_goroutine(copier, copier->go->user_goroutine, copier->done);
    put_load(code, R1, copier->goroutine);
    put_constant(code, R8, true);
    /*
     * Only C code calls back into Go. Without cgo, a goroutine's callers are never on the system
     * stack.
     */
    put_jump_comparing(code, R0, BPF_JEQ, R1, copier->go->has_cgo ? on_goroutine : copier->done);
    put_constant(code, R8, false);
    read_go_word(copier, GO_STACK_TOP, copier->done);
    end_range(copier, &range, chosen);
    put_jump(code, chosen);
    put_label(code, on_goroutine);
    put_load(code, R0, system);
    put_store(code, range.address, R0);
    end_at_first_frame(copier, &range);
    end_at_thread_pointer(copier, &range);
    put_label(code, chosen);

    point_at_cursor(copier);
    put_store(code, GO_HEADER(is_on_goroutine), R8);
    put_in_header(code, GO_HEADER(address), range.address);
    put_in_header(code, GO_HEADER(system_stack_pointer), system);
    put_in_header(code, GO_HEADER(goroutine_stack_pointer), user);
    put_constant(code, R0, sizeof(struct go_stack_header));
    add_to(code, WORK(cursor), BPF_ADD, R0);
    copy_range(copier, &range);
}

/* Without bpf_task_pt_regs(), a kernel event gets no user stack. */
static void find_user_registers(struct emitter *emitter)
{
    if (emitter->is_user)
        put_move(emitter->code, R0, R_CONTEXT);
    else if (emitter->host->support.is_modern)
        put_user_registers(emitter->code);
    else
        put_constant(emitter->code, R0, 0);
}

void emit_stacks(struct emitter *emitter, const struct record_layout *layout)
{
    static void (*const copies[])(const struct copier *) = {[INPUT_REGISTERS] = copy_registers,
                                                            [INPUT_KERNEL_CHAIN] =
                                                                copy_kernel_chain,
                                                            [INPUT_FRAME_CHAIN] = copy_frame_chain,
                                                            [INPUT_STACK] = copy_stack,
                                                            [INPUT_GO_STACK] = copy_go_stack};
    struct assembly *code = emitter->code;
    unsigned temporaries = emitter->temporaries;

    if (!layout->stack.stack)
        return;
    find_user_registers(emitter);
    struct copier copier = {.emitter = emitter,
                            .code = code,
                            .most = (int32_t)layout->most_bytes,
                            .registers = keep_result(emitter)};
    copier.bytes_left = take_temporary(emitter);
    if (layout->stack.go_stack)
        copier.go = go_threads_at(emitter->host->targets, emitter->target);
    if (copier.go)
        find_go_thread(&copier);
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

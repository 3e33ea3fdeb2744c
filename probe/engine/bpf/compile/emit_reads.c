/* Emits the building blocks of a probe: temporaries, counters, and reads of the target's memory. */
#include "emitter.h"

#include "emit_paging.h"

struct cell take_temporary(struct emitter *emitter)
{
    unsigned index = MIN(emitter->temporaries, MOST_TEMPORARIES - 1);
    emitter->is_too_complex |= emitter->temporaries++ >= MOST_TEMPORARIES;
    return CELL(R_RECORD, WORK_OFFSET(temporaries) + (int)(index * sizeof(uint64_t)),
                sizeof(uint64_t));
}

struct cell keep_result(struct emitter *emitter)
{
    struct cell cell = take_temporary(emitter);
    put_store(emitter->code, cell, R0);
    return cell;
}

/* The first page is never mapped, so a null pointer is not worth a retry. */
static void put_call_noting_fault(struct assembly *code, enum bpf_func_id helper)
{
    struct label done = new_label(code);

    put_store(code, WORK(read_address), R3);
    put_call(code, helper);
    put_jump_if(code, R0, BPF_JSGE, 0, done);
    put_load(code, R1, WORK(read_address));
    put_jump_if(code, R1, BPF_JSLT, PAGE_BYTES, done);
    put_store_constant(code, WORK(has_faulted), true);
    put_label(code, done);
}

static void put_user_call(struct emitter *emitter, enum bpf_func_id helper)
{
    if (emitter->notes_faults)
        put_call_noting_fault(emitter->code, helper);
    else if (helper == BPF_FUNC_probe_read_user && emitter_can_sleep(emitter))
        emit_paging_read(emitter->code);
    else
        put_call(emitter->code, helper);
}

/*
 * With SPACE_OWN the address selects the helper, as the kernel has the upper half of the address
 * space.
 */
static void put_helper_for(struct emitter *emitter, enum address_space space,
                           enum bpf_func_id of_user, enum bpf_func_id of_kernel)
{
    struct assembly *code = emitter->code;
    if (space != SPACE_OWN)
        return space == SPACE_USER ? put_user_call(emitter, of_user) : put_call(code, of_kernel);

    struct label user = new_label(code), done = new_label(code);
    put_jump_if(code, R3, BPF_JSGE, 0, user);
    put_call(code, of_kernel);
    put_jump(code, done);
    put_label(code, user);
    put_user_call(emitter, of_user);
    put_label(code, done);
}

void emit_read(struct emitter *emitter, enum address_space space, struct label fail)
{
    put_helper_for(emitter, space, BPF_FUNC_probe_read_user, BPF_FUNC_probe_read_kernel);
    put_jump_if(emitter->code, R0, BPF_JNE, 0, fail);
}

void emit_read_word(struct emitter *emitter, enum address_space space, int32_t offset,
                    unsigned size, struct label fail)
{
    struct assembly *code = emitter->code;
    struct cell word = take_temporary(emitter);

    if (size < word.size)
        put_store_constant(code, word, 0);
    put_address(code, R3, R0, offset);
    put_address(code, R1, word.base, word.offset);
    put_constant(code, R2, size);
    emit_read(emitter, space, fail);
    put_load(code, R0, word);
    emitter->temporaries--;
}

void emit_exec_count(struct emitter *emitter, struct label unknown)
{
    int32_t offset = host_offset(emitter->host, TASK_EXEC_COUNT);

    if (offset < 0)
        return put_constant(emitter->code, R0, 0);
    put_call(emitter->code, BPF_FUNC_get_current_task);
    emit_read_word(emitter, SPACE_KERNEL, offset, sizeof(uint32_t), unknown);
}

void emit_count(struct assembly *code, struct cell counter)
{
    put_control(code, R1);
    put_constant(code, R2, 1);
    put_atomic(code, BPF_ADD, counter, R2);
}

/* If the verifier knew that the flags are 0, it would inline the loop, and the larger stack could
 * make the kernel give the program a per-CPU one. */
void emit_callback_loop(struct assembly *code, struct label step, unsigned most_turns,
                        struct cell zero)
{
    struct cell context = CELL(R_FRAME, -WORD_BYTES, WORD_BYTES);

    put_store(code, context, R_RECORD);
    put_constant(code, R1, most_turns);
    put_callback_address(code, R2, step);
    put_address(code, R3, R_FRAME, context.offset);
    put_load(code, R4, zero);
    put_call(code, BPF_FUNC_loop);
}

void emit_probe_number(struct emitter *emitter)
{
    put_load(emitter->code, R0, WORK(first_probe));
    put_operation_with(emitter->code, BPF_ADD, R0, (int32_t)emitter->index);
}

void emit_hit_count(struct emitter *emitter, struct cell counter, struct label next)
{
    struct assembly *code = emitter->code;
    emit_probe_number(emitter);
    put_store(code, WORK(counted_probe), R0);
    put_map_lookup(code, MAP_COUNTERS, WORK(counted_probe), next);
    put_constant(code, R1, 1);
    put_atomic(code, BPF_ADD, counter, R1);
    put_jump(code, next);
}

static void read_counted(struct emitter *emitter, const struct text_source *source,
                         struct label fail)
{
    struct assembly *code = emitter->code;
    struct label fits = new_label(code), done = new_label(code);

    put_load(code, R2, source->length);
    put_jump_if(code, R2, BPF_JSLT, 0, fail);
    put_jump_comparing(code, R2, BPF_JGE, R8, fits);
    put_move(code, R8, R2);
    put_label(code, fits);
    /* The verifier learns little from comparing two registers. */
    put_jump_if(code, R8, BPF_JGT, PAGE_BYTES, fail);
    put_jump_if(code, R8, BPF_JEQ, 0, done);
    put_move(code, R1, R9);
    put_move(code, R2, R8);
    put_load(code, R3, source->address);
    emit_read(emitter, source->space, fail);
    put_label(code, done);
    put_move(code, R0, R8);
}

static void try_string(struct emitter *emitter, const struct text_source *source, struct label done)
{
    put_move(emitter->code, R1, R9);
    put_address(emitter->code, R2, R8, 1);
    put_load(emitter->code, R3, source->address);
    put_helper_for(emitter, source->space, BPF_FUNC_probe_read_user_str,
                   BPF_FUNC_probe_read_kernel_str);
    put_jump_if(emitter->code, R0, BPF_JSGE, 0, done);
}

/*
 * No helper that reads a string can fault pages in. So after a failure, this touches the string's
 * first page and retries, and then does the same for its second page.
 */
static void read_terminated(struct emitter *emitter, const struct text_source *source,
                            struct label fail)
{
    struct assembly *code = emitter->code;
    struct label done = new_label(code), is_empty = new_label(code);

    try_string(emitter, source, done);
    for (int page = 0; page < 2 && emitter_can_sleep(emitter) && source->space != SPACE_KERNEL;
         page++) {
        put_load(code, R0, source->address);
        if (page)
            put_operation_with(code, BPF_OR, R0, PAGE_BYTES - 1);
        emit_read_word(emitter, SPACE_USER, page, 1, fail);
        try_string(emitter, source, done);
    }
    put_jump(code, fail);
    put_label(code, done);
    /* The result counts the terminating zero, but most kernels give 0 for an empty user string. */
    put_jump_if(code, R0, BPF_JSLT, 1, is_empty);
    put_operation_with(code, BPF_SUB, R0, 1);
    put_label(code, is_empty);
}

void emit_read_text(struct emitter *emitter, const struct text_source *source, struct label fail)
{
    if (source->length.size)
        read_counted(emitter, source, fail);
    else
        read_terminated(emitter, source, fail);
}

/*
 * The size of a task's stack depends on the kernel's configuration, but the user's registers are
 * always saved at its top.
 */
void emit_jump_if_off_task_stack(struct emitter *emitter, struct label in_interrupt,
                                 struct label fail)
{
    struct assembly *code = emitter->code;
    const struct arch *arch = emitter->host->arch;
    struct cell frame = saved_register(arch, arch->hooked_frame);

    put_call(code, BPF_FUNC_get_current_task);
    emit_read_word(emitter, SPACE_KERNEL, host_offset(emitter->host, TASK_STACK), sizeof(uint64_t),
                   fail);
    put_load(code, R1, frame);
    put_jump_comparing(code, R1, BPF_JLT, R0, in_interrupt);
    put_user_registers(code);
    /* The verifier treats a pointer as a number only after a store and a load. */
    put_load(code, R0, keep_result(emitter));
    emitter->temporaries--;
    put_load(code, R1, frame);
    put_jump_comparing(code, R1, BPF_JGT, R0, in_interrupt);
}

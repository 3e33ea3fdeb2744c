#include "emit_program.h"

#include "emit_paging.h"
#include "emit_system_calls.h"
#include "emit_waits.h"

enum { SLOTS_TRIED = 8 };

/*
 * From Linux 6.13 on, a program with a larger stack than this gets one for each CPU instead of
 * using its task's. A uprobe's program can be preempted, and another task then overwrites that.
 */
enum { MOST_STACK_OF_TASK = 48, LOCAL_COUNT = 5 };
G_STATIC_ASSERT((1 + LOCAL_COUNT) * WORD_BYTES <= MOST_STACK_OF_TASK &&
                (int)SCOPE_STACK_BYTES <= MOST_STACK_OF_TASK);

/* A program keeps these below IDS_CELL, from the scope test until it has scratch memory. */
#define LOCAL(word) CELL(R_FRAME, IDS_CELL.offset - (word)*WORD_BYTES, WORD_BYTES)
#define KEY_PROGRAM LOCAL(1)
#define KEY_ADDRESS LOCAL(2)
#define FUNCTION LOCAL(3)
#define SCRATCH_WORD LOCAL(4)
#define SYSTEM_CALL LOCAL(LOCAL_COUNT)

struct program_builder {
    struct assembly *code;
    struct host *host;
    const struct program *program;
    const struct probe *first;
    struct label leave;
};

/* Loads R0 with a member of the kernel struct that R0 points to. */
static void read_member(const struct program_builder *builder, enum kernel_member member)
{
    put_probe_read(builder->code, BPF_FUNC_probe_read_kernel, R0,
                   host_offset(builder->host, member), SCRATCH_WORD, builder->leave);
}

/*
 * No helper identifies the current uprobe, but the kernel stores it in the task while the handlers
 * run.
 */
static void find_uprobe(const struct program_builder *builder)
{
    struct assembly *code = builder->code;
    put_call(code, BPF_FUNC_get_current_task);
    read_member(builder, TASK_UPROBE_STATE);
    read_member(builder, UPROBE_STATE_DISPATCH);
    put_move(code, R9, R0);
    if (builder->program->needs_function) {
        read_member(builder, DISPATCH_ADDRESS);
        put_store(code, FUNCTION, R0);
        put_move(code, R0, R9);
    }
    read_member(builder, DISPATCH_PROBE);
    read_member(builder, PROBE_FILE_OFFSET);
}

static void find_kprobe(const struct program_builder *builder)
{
    const struct arch *arch = builder->host->arch;
    if (builder->first->is_return) {
        put_move(builder->code, R1, R_CONTEXT);
        return put_call(builder->code, BPF_FUNC_get_func_ip);
    }
    put_load(builder->code, R0, saved_register(arch, arch->program_counter));
    put_operation_with(builder->code, BPF_SUB, R0, (int32_t)arch->kprobe_skid);
}

/* Loads R0 with the call's address. A program with one attach point leaves for any other. */
static void find_system_call(const struct program_builder *builder)
{
    struct assembly *code = builder->code;
    struct label is_native = new_label(code);

    emit_system_call_index(code, builder->host, builder->first, SCRATCH_WORD, builder->leave);
    put_store(code, SYSTEM_CALL, R0);
    put_jump_if(code, R0, BPF_JLT, MOST_SYSTEM_CALLS, is_native);
    put_constant(code, R0, MOST_SYSTEM_CALLS);
    put_label(code, is_native);
    put_operation_with(code, BPF_ADD, R0, (int32_t)address_of_system_call(0));
    if (builder->program->points->len == 1)
        put_jump_if(code, R0, BPF_JNE, (int32_t)builder->first->address, builder->leave);
}

/* The cookie is a struct dispatch_value. */
static void find_linked_attach_point(struct assembly *code)
{
    put_move(code, R1, R_CONTEXT);
    put_call(code, BPF_FUNC_get_attach_cookie);
    put_store(code, SCRATCH_WORD, R0);
    put_address(code, R0, R_FRAME, SCRATCH_WORD.offset);
    put_load(code, R8, MEMBER_CELL(R0, struct dispatch_value, first_probe));
    put_load(code, R9, MEMBER_CELL(R0, struct dispatch_value, block));
}

/* Sets R8 to the number of the first probe at this address, and R9 to the number of its block. */
static void find_attach_point(const struct program_builder *builder, unsigned number)
{
    struct assembly *code = builder->code;
    bool has_several = builder->program->points->len > 1;

    if (builder->first->is_linked)
        return find_linked_attach_point(code);
    if (probe_has_call_number(builder->first))
        find_system_call(builder);
    else if (probe_is_user(builder->first) && (has_several || builder->program->needs_function))
        find_uprobe(builder);
    else if (has_several)
        find_kprobe(builder);
    if (!has_several)
        return put_constant(
            code, R8, g_array_index(builder->program->points, struct attach_point, 0).first_number);
    put_store(code, KEY_ADDRESS, R0);
    put_store_constant(code, KEY_PROGRAM, (int32_t)number);
    put_map_lookup(code, MAP_DISPATCH, KEY_ADDRESS, builder->leave);
    put_load(code, R8, MEMBER_CELL(R0, struct dispatch_value, first_probe));
    put_load(code, R9, MEMBER_CELL(R0, struct dispatch_value, block));
}

/* Points R_RECORD into the scratch slot whose number is in R0. */
static void point_at_slot(const struct program_builder *builder)
{
    struct assembly *code = builder->code;
    put_store(code, SCRATCH_WORD, R0);
    put_map_lookup(code, MAP_SCRATCH, SCRATCH_WORD, builder->leave);
    put_address(code, R_RECORD, R0, sizeof(struct workspace));
}

static bool can_be_preempted(const struct program_builder *builder)
{
    return probe_may_be_preempted(builder->first) &&
           (builder->host->support.is_modern || builder->first->raw_tracepoint);
}

static void unlock_slot(const struct program_builder *builder)
{
    bool has_exchange = builder->host->support.is_modern;
    put_constant(builder->code, R0, has_exchange ? 0 : UINT64_MAX);
    put_atomic(builder->code, has_exchange ? BPF_XCHG : BPF_ADD, WORK(is_busy), R0);
}

/* An old kernel can only add atomically, so there the lock counts the programs that want it. */
static void try_to_lock_slot(const struct program_builder *builder, struct label taken)
{
    struct assembly *code = builder->code;

    put_constant(code, R0, 1);
    if (builder->host->support.is_modern) {
        put_atomic(code, BPF_XCHG, WORK(is_busy), R0);
        return put_jump_if(code, R0, BPF_JEQ, 0, taken);
    }
    put_atomic(code, BPF_ADD, WORK(is_busy), R0);
    put_load(code, R0, WORK(is_busy));
    put_jump_if(code, R0, BPF_JEQ, 1, taken);
    unlock_slot(builder);
}

/*
 * Programs that cannot be preempted do not nest, so each CPU has one slot for them. A program that
 * can be preempted locks any free slot among the others.
 */
static void take_scratch(const struct program_builder *builder)
{
    struct assembly *code = builder->code;
    struct label taken = new_label(code);

    if (builder->first->fentry)
        return;
    if (!can_be_preempted(builder)) {
        put_call(code, BPF_FUNC_get_smp_processor_id);
        return point_at_slot(builder);
    }
    for (int i = 0; i < SLOTS_TRIED; i++) {
        /* The idle tasks of all CPUs have the same id, and they hit many tracepoints. */
        if (builder->first->raw_tracepoint)
            put_call(code, BPF_FUNC_get_smp_processor_id);
        else
            put_load(code, R0, IDS_CELL);
        put_operation_with(code, BPF_ADD, R0, i * (PREEMPTIBLE_SLOTS / SLOTS_TRIED + 1));
        put_operation_with(code, BPF_AND, R0, PREEMPTIBLE_SLOTS - 1);
        put_operation_with(code, BPF_ADD, R0, (int32_t)builder->host->cpus);
        point_at_slot(builder);
        try_to_lock_slot(builder, taken);
    }
    emit_count(code, CONTROL_COUNTER(lost));
    emit_count(code, CONTROL_COUNTER(lost_shown));
    put_jump(code, builder->leave);
    put_label(code, taken);
}

/*
 * The kernel lets one fentry or fexit program run inside another, even for a call by a helper that
 * holds the ring buffer's lock. So each first locks its CPU's slot. A nested hit is counted as
 * missed, as it is with kprobes.
 */
static void lock_cpu_slot(const struct program_builder *builder)
{
    struct assembly *code = builder->code;
    struct label taken = new_label(code);

    put_call(code, BPF_FUNC_get_smp_processor_id);
    point_at_slot(builder);
    try_to_lock_slot(builder, taken);
    emit_count(code, CONTROL_COUNTER(missed));
    put_jump(code, builder->leave);
    put_label(code, taken);
}

static void fill_header(const struct program_builder *builder)
{
    struct assembly *code = builder->code;
    put_store(code, WORK(first_probe), R8);
    put_load(code, R0, IDS_CELL);
    put_store(code, CELL(R_RECORD, offsetof(struct record_header, tid), WORD_BYTES), R0);
    put_call(code, BPF_FUNC_get_smp_processor_id);
    put_store(code, HEADER(cpu), R0);
    if (builder->program->needs_time) {
        put_call(code, BPF_FUNC_ktime_get_ns);
        put_store(code, HEADER(time), R0);
    }
    if (builder->program->needs_function) {
        put_load(code, R0, FUNCTION);
        put_store(code, WORK(function), R0);
    }
    if (probe_has_call_number(builder->first)) {
        put_load(code, R0, SYSTEM_CALL);
        put_store(code, WORK(system_call), R0);
    }
}

/* The slot is written only if it changes, as all CPUs share it. */
static void note_process(struct assembly *code)
{
    struct cell slot = CELL(R1, offsetof(struct control, recent), sizeof(uint32_t));
    struct label noted = new_label(code);

    put_load(code, R0, HEADER(pid));
    put_move(code, R2, R0);
    put_operation_with(code, BPF_AND, R2, RECENT_PROCESS_SLOTS - 1);
    put_operation_with(code, BPF_MUL, R2, slot.size);
    put_control(code, R1);
    put_operation(code, BPF_ADD, R1, R2);
    put_operation_with(code, BPF_ADD, R0, 1);
    put_load(code, R2, slot);
    put_jump_comparing(code, R0, BPF_JEQ, R2, noted);
    put_store(code, slot, R0);
    put_label(code, noted);
}

static void count_hit(struct assembly *code)
{
    struct cell hits = MEMBER_CELL(R0, struct probe_counters, hits);
    struct label counted = new_label(code);

    note_process(code);
    put_store_constant(code, WORK(start_time), 0);
    put_map_lookup(code, MAP_COUNTERS, WORK(first_probe), counted);
    put_constant(code, R1, 1);
    put_atomic(code, BPF_ADD, hits, R1);
    put_load(code, R1, hits);
    put_jump_if(code, R1, BPF_JSET, HITS_PER_TIMING - 1, counted);
    put_call(code, BPF_FUNC_ktime_get_ns);
    put_store(code, WORK(start_time), R0);
    put_label(code, counted);
}

/* A handler that took longer than this has slept or was preempted, which uses no CPU time. */
static void count_time(struct assembly *code)
{
    enum { LONGEST_HANDLER_NANOSECONDS = 200000 };
    struct label counted = new_label(code);

    put_load(code, R9, WORK(start_time));
    put_jump_if(code, R9, BPF_JEQ, 0, counted);
    put_call(code, BPF_FUNC_ktime_get_ns);
    put_operation(code, BPF_SUB, R0, R9);
    put_jump_if(code, R0, BPF_JGT, LONGEST_HANDLER_NANOSECONDS, counted);
    put_move(code, R9, R0);
    put_map_lookup(code, MAP_COUNTERS, WORK(first_probe), counted);
    put_atomic(code, BPF_ADD, MEMBER_CELL(R0, struct probe_counters, timed_nanoseconds), R9);
    put_label(code, counted);
}

/* Emits a binary search for the block whose number is in R9. */
static void put_blocks(const struct program_builder *builder, unsigned first, unsigned count,
                       struct label done)
{
    struct assembly *code = builder->code;
    if (count == 1) {
        assembly_append(code, builder->program->blocks->pdata[first]);
        return put_jump(code, done);
    }
    struct label upper = new_label(code);
    put_jump_if(code, R9, BPF_JGE, (int32_t)(first + count / 2), upper);
    put_blocks(builder, first, count / 2, done);
    put_label(code, upper);
    put_blocks(builder, first + count / 2, count - count / 2, done);
}

struct assembly *program_assemble(struct host *host, const struct program *program, unsigned number,
                                  const struct scope *scope)
{
    struct assembly *code = assembly_new();
    struct program_builder builder = {.code = code,
                                      .host = host,
                                      .program = program,
                                      .first = program->first,
                                      .leave = new_label(code)};
    struct label done = new_label(code), end = builder.leave;

    put_move(code, R_CONTEXT, R1);
    put_control(code, R1);
    put_load(code, R0, MEMBER_CELL(R1, struct control, is_on));
    put_jump_if(code, R0, BPF_JEQ, false, builder.leave);
    if (builder.first->fentry) {
        lock_cpu_slot(&builder);
        builder.leave = new_label(code);
    }
    emit_waiting_thread_test(code, host, program->first, builder.leave);
    emit_scope_test(code, scope, program->first, program->reach, builder.leave);
    find_attach_point(&builder, number);
    take_scratch(&builder);
    fill_header(&builder);
    count_hit(code);
    put_blocks(&builder, 0, program->blocks->len, done);
    put_label(code, done);
    count_time(code);
    if (builder.first->fentry)
        put_label(code, builder.leave);
    if (can_be_preempted(&builder) || builder.first->fentry)
        unlock_slot(&builder);
    put_label(code, end);
    /* A result of 0 makes perf drop the hit, and a tracepoint may have other users. */
    put_exit(code, builder.first->tracepoint != NULL);
    if (code->calls_subprograms)
        emit_paging_subprograms(code, host);
    return code;
}

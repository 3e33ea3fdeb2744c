#include "emit_watches.h"

#include <linux/bpf_perf_event.h>

/* In a scan of the slots, R8 is a slot's index and R9 points to it. */
#define SLOT(member) MEMBER_CELL(R9, struct watch_slot, member)
#define TABLE(member) MEMBER_CELL(R1, struct control, watches.member)

enum { SCAN_STEP_COST = 40 };

struct scan {
    struct label again, next;
};

static void point_at_slot(struct assembly *code)
{
    put_move(code, R1, R8);
    put_operation_with(code, BPF_MUL, R1, sizeof(struct watch_slot));
    put_control(code, R9);
    put_operation_with(code, BPF_ADD, R9, offsetof(struct control, watches.slots));
    put_operation(code, BPF_ADD, R9, R1);
}

static struct scan begin_scan(struct assembly *code)
{
    struct scan scan = {.again = new_label(code), .next = new_label(code)};

    put_constant(code, R8, 0);
    put_label(code, scan.again);
    point_at_slot(code);
    return scan;
}

static void end_scan(struct assembly *code, struct scan scan)
{
    put_label(code, scan.next);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_jump_if(code, R8, BPF_JLT, WATCH_SLOTS, scan.again);
    code->repeated += WATCH_SLOTS * SCAN_STEP_COST;
}

static void jump_if_cells(struct assembly *code, struct cell a, unsigned test, struct cell b,
                          struct label label)
{
    put_load(code, R0, a);
    put_load(code, R1, b);
    put_jump_comparing(code, R0, test, R1, label);
}

static void copy_cell(struct assembly *code, struct cell to, struct cell from)
{
    put_load(code, R0, from);
    put_store(code, to, R0);
}

static void copy_value(struct assembly *code, struct cell to, struct cell from, unsigned size)
{
    for (int at = 0; at < (int)size; at += WORD_BYTES)
        copy_cell(code, CELL(to.base, to.offset + at, WORD_BYTES),
                  CELL(from.base, from.offset + at, WORD_BYTES));
}

/* Scans the objects that the current task can reach: its process's, and the kernel's. */
static struct scan begin_scan_of_objects(struct assembly *code)
{
    struct scan scan = begin_scan(code);
    struct label is_live = new_label(code), is_reached = new_label(code);

    put_load(code, R0, SLOT(state));
    put_jump_if(code, R0, BPF_JEQ, SLOT_ARMED, is_live);
    put_jump_if(code, R0, BPF_JNE, SLOT_REQUESTED, scan.next);
    put_label(code, is_live);
    put_load(code, R0, SLOT(pid));
    put_jump_if(code, R0, BPF_JEQ, 0, is_reached);
    jump_if_cells(code, SLOT(pid), BPF_JNE, HEADER(pid), scan.next);
    put_label(code, is_reached);
    return scan;
}

/* Reads the object at the workspace's address into `value`, and sets `is_known`. */
static void read_object(struct emitter *emitter, struct cell value, struct cell is_known,
                        unsigned size)
{
    struct assembly *code = emitter->code;
    struct label done = new_label(code);

    put_store_constant(code, is_known, false);
    put_address(code, R1, value.base, value.offset);
    put_constant(code, R2, size);
    put_load(code, R3, WORK(object.address));
    emit_read(emitter, SPACE_OWN, done);
    put_store_constant(code, is_known, true);
    put_label(code, done);
}

/* One instruction traps once for each debug register that it touches, with the same registers. */
static void skip_repeated_trap(struct emitter *emitter, struct cell word, struct label done)
{
    struct assembly *code = emitter->code;
    const struct arch *arch = emitter->host->arch;
    struct label is_first = new_label(code);

    put_load(code, R2, HEADER(tid));
    for (unsigned i = 0; i < arch->register_count; i++) {
        put_operation_with(code, BPF_MUL, R2, DIGEST_MULTIPLIER);
        put_load(code, R0, saved_register(arch, i));
        put_operation(code, BPF_ADD, R2, R0);
    }
    put_load(code, R0, SLOT(register_digest));
    put_jump_comparing(code, R0, BPF_JNE, R2, is_first);
    jump_if_cells(code, SLOT(first_word), BPF_JNE, word, done);
    put_label(code, is_first);
    put_store(code, SLOT(register_digest), R2);
    copy_cell(code, SLOT(first_word), word);
}

static void take_values(struct emitter *emitter, unsigned size)
{
    struct assembly *code = emitter->code;

    if (emitter->host->arch->traps_before_access)
        return read_object(emitter, WORK(object.old[0]), WORK(object.has_old), size);
    copy_cell(code, WORK(object.has_old), SLOT(has_value));
    copy_value(code, WORK(object.old[0]), SLOT(value[0]), size);
    read_object(emitter, WORK(object.new[0]), WORK(object.has_new), size);
    copy_value(code, SLOT(value[0]), WORK(object.new[0]), size);
    copy_cell(code, SLOT(has_value), WORK(object.has_new));
}

void emit_trap(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    const struct watched_object *watched = probe->watch.object->watched;
    struct cell word = CELL(R_CONTEXT, offsetof(struct bpf_perf_event_data, addr), WORD_BYTES);
    struct label found = new_label(code), counts = new_label(code);
    struct scan scan = begin_scan_of_objects(code);

    put_load(code, R0, word);
    put_load(code, R1, SLOT(address));
    put_operation(code, BPF_SUB, R0, R1);
    put_jump_if(code, R0, BPF_JLT, (int32_t)watched->size, found);
    end_scan(code, scan);
    put_jump(code, done);

    put_label(code, found);
    put_store_constant(code, SLOT(has_trapped), true);
    skip_repeated_trap(emitter, word, done);
    copy_cell(code, WORK(object.address), SLOT(address));
    copy_cell(code, WORK(object.bias), SLOT(bias));
    take_values(emitter, watched->size);
    /* The verifier checks what follows once, and not for each slot, if it has lost track of these.
     */
    put_constant(code, R8, 0);
    put_constant(code, R9, 0);
    if (watched->is_changed) {
        emit_value(emitter, watched->is_changed, counts);
        put_jump_if(code, R0, BPF_JEQ, 0, done);
    }
    put_label(code, counts);
}

static void ring_doorbell(struct assembly *code)
{
    put_map(code, R1, MAP_DOORBELL);
    put_move(code, R2, R_RECORD);
    put_constant(code, R3, WORD_BYTES);
    put_constant(code, R4, BPF_RB_FORCE_WAKEUP);
    put_call(code, BPF_FUNC_ringbuf_output);
}

/* Returns a cell with one of the probe's fields. If that was not read, this jumps, or stores 0. */
static struct cell take_field(struct emitter *emitter, enum object_field field,
                              const struct label *unread)
{
    struct assembly *code = emitter->code;
    const struct shape *shape = emitter->probe->layout->shapes->pdata[field];
    struct cell cell = take_temporary(emitter);
    struct label taken = new_label(code);

    put_store_constant(code, cell, 0);
    if (shape->expr) {
        emit_value(emitter, shape->expr, unread ? *unread : taken);
        put_store(code, cell, R0);
    } else if (unread) {
        put_jump(code, *unread);
    }
    put_label(code, taken);
    return cell;
}

/* What a probe knows of a new object before it has a slot. */
struct beginning {
    struct cell holder, bias, pid, exec_count;
};

/* Jumps to `crowded` if the debug registers are taken, and to `done` if the object has its slot. */
static void check_other_objects(struct emitter *emitter, const struct beginning *beginning,
                                unsigned size, struct label crowded, struct label done)
{
    struct assembly *code = emitter->code;
    struct cell others = take_temporary(emitter);
    struct label is_current = new_label(code);

    put_store_constant(code, others, 0);
    struct scan scan = begin_scan_of_objects(code);
    jump_if_cells(code, SLOT(exec_count), BPF_JEQ, beginning->exec_count, is_current);
    put_load(code, R0, SLOT(pid));
    put_jump_if(code, R0, BPF_JEQ, 0, is_current);
    put_store_constant(code, SLOT(state), SLOT_ENDED);
    put_jump(code, scan.next);
    put_label(code, is_current);
    jump_if_cells(code, SLOT(address), BPF_JEQ, WORK(object.address), done);
    put_load(code, R0, others);
    put_operation_with(code, BPF_ADD, R0, 1);
    put_store(code, others, R0);
    end_scan(code, scan);
    put_load(code, R0, others);
    put_jump_if(code, R0, BPF_JGE,
                (int32_t)(DEBUG_REGISTERS / ((size + WORD_BYTES - 1) / WORD_BYTES)), crowded);
}

static void claim_slot(struct assembly *code, struct label none)
{
    struct label claimed = new_label(code);
    struct scan scan = begin_scan(code);

    put_constant(code, R0, SLOT_FREE);
    put_constant(code, R1, SLOT_CLAIMED);
    put_atomic(code, BPF_CMPXCHG, SLOT(state), R1);
    put_jump_if(code, R0, BPF_JEQ, SLOT_FREE, claimed);
    end_scan(code, scan);
    put_jump(code, none);
    put_label(code, claimed);
}

static void request_slot(struct emitter *emitter, const struct beginning *beginning, unsigned size)
{
    struct assembly *code = emitter->code;

    emitter->needs_time = true;
    copy_cell(code, SLOT(address), WORK(object.address));
    copy_cell(code, SLOT(holder), beginning->holder);
    copy_cell(code, SLOT(bias), beginning->bias);
    copy_cell(code, SLOT(pid), beginning->pid);
    copy_cell(code, SLOT(tid), HEADER(tid));
    copy_cell(code, SLOT(exec_count), beginning->exec_count);
    copy_cell(code, SLOT(time), HEADER(time));
    copy_cell(code, SLOT(has_value), WORK(object.has_old));
    copy_value(code, SLOT(value[0]), WORK(object.old[0]), size);
    put_store_constant(code, SLOT(has_trapped), false);
    put_store_constant(code, SLOT(register_digest), 0);
    put_control(code, R1);
    put_load(code, R0, TABLE(most_hold_nanoseconds));
    if (!emitter_can_sleep(emitter))
        put_constant(code, R0, 0);
    put_store(code, SLOT(is_held), R0);
    put_constant(code, R0, SLOT_REQUESTED);
    put_atomic(code, BPF_XCHG, SLOT(state), R0);
    emit_count(code, TABLE(chosen));
    ring_doorbell(code);
}

static void point_at_slot_of(struct assembly *code, struct cell index)
{
    put_load(code, R8, index);
    put_operation_with(code, BPF_AND, R8, WATCH_SLOTS - 1);
    point_at_slot(code);
}

/*
 * cprobe's thread may be waiting for this very CPU. No helper just yields, but a read of a
 * process's memory by remote access lets the scheduler run, even in a kernel without preemption.
 */
static void offer_cpu(struct assembly *code, struct cell stack_pointer)
{
    put_call(code, BPF_FUNC_get_current_task_btf);
    put_move(code, R4, R0);
    put_address(code, R1, R_FRAME, -WORD_BYTES);
    put_constant(code, R2, 1);
    put_load(code, R3, stack_pointer);
    put_constant(code, R5, 0);
    put_call(code, BPF_FUNC_copy_from_user_task);
}

/* One turn of the wait. It stops once cprobe has answered, or at the deadline. */
static void emit_hold_step(struct assembly *code, struct cell index, struct cell deadline,
                           struct cell stack_pointer)
{
    struct label stops = new_label(code);

    put_load(code, R_RECORD, CELL(R2, 0, WORD_BYTES));
    offer_cpu(code, stack_pointer);
    point_at_slot_of(code, index);
    put_load(code, R0, SLOT(state));
    put_jump_if(code, R0, BPF_JNE, SLOT_REQUESTED, stops);
    put_call(code, BPF_FUNC_ktime_get_ns);
    put_load(code, R1, deadline);
    put_jump_comparing(code, R0, BPF_JGT, R1, stops);
    put_exit(code, LOOP_GOES_ON);
    put_label(code, stops);
    put_exit(code, LOOP_STOPS);
}

/* The wait uses the CPU, so the overhead limit must know of it. */
static void count_hold(struct assembly *code)
{
    struct label counted = new_label(code);

    put_call(code, BPF_FUNC_ktime_get_ns);
    put_load(code, R1, HEADER(time));
    put_operation(code, BPF_SUB, R0, R1);
    put_operation_with(code, BPF_DIV, R0, HITS_PER_TIMING);
    put_move(code, R9, R0);
    put_store_constant(code, WORK(start_time), 0);
    put_map_lookup(code, MAP_COUNTERS, WORK(first_probe), counted);
    put_atomic(code, BPF_ADD, MEMBER_CELL(R0, struct probe_counters, timed_nanoseconds), R9);
    put_label(code, counted);
}

/*
 * Keeps the thread in its probe until the watchpoint is set. A stop signal would be seen by the
 * process's parent, and would interrupt the system calls of its other threads. If cprobe does not
 * get a CPU in time, no later thread waits.
 */
static void hold_thread(struct emitter *emitter, struct cell index)
{
    enum { MOST_TURNS = 1 << 23 };
    struct assembly *code = emitter->code;
    struct cell deadline = take_temporary(emitter), flags = take_temporary(emitter);
    struct cell stack_pointer = take_temporary(emitter);
    struct label step = new_label(code), answered = new_label(code);

    put_control(code, R1);
    put_load(code, R0, TABLE(most_hold_nanoseconds));
    put_load(code, R1, HEADER(time));
    put_operation(code, BPF_ADD, R0, R1);
    put_store(code, deadline, R0);
    put_store_constant(code, flags, 0);
    copy_cell(code, stack_pointer,
              saved_register(emitter->host->arch, emitter->host->arch->stack_pointer));
    put_callback_start(code, step);
    emit_hold_step(code, index, deadline, stack_pointer);
    put_callback_end(code);
    emit_callback_loop(code, step, MOST_TURNS, flags);

    point_at_slot_of(code, index);
    put_load(code, R0, SLOT(state));
    put_jump_if(code, R0, BPF_JNE, SLOT_REQUESTED, answered);
    put_store_constant(code, SLOT(is_held), false);
    put_control(code, R1);
    put_store_constant(code, TABLE(most_hold_nanoseconds), 0);
    put_label(code, answered);
    count_hold(code);
}

static void emit_beginning(struct emitter *emitter, unsigned size, struct label done)
{
    struct assembly *code = emitter->code;
    struct label unread = new_label(code), crowded = new_label(code), is_kernels = new_label(code);
    struct cell address = take_field(emitter, OBJECT_FIELD_ADDRESS, &unread);
    struct beginning beginning = {.holder = take_field(emitter, OBJECT_FIELD_OTHER, NULL)};

    beginning.bias = take_field(emitter, OBJECT_FIELD_BIAS, NULL);
    emit_exec_count(emitter, unread);
    beginning.exec_count = keep_result(emitter);
    beginning.pid = take_temporary(emitter);
    put_store_constant(code, beginning.pid, 0);
    copy_cell(code, WORK(object.address), address);
    /* A member of a null pointer or of an error code is in the first or the last page. */
    put_operation_with(code, BPF_ADD, R0, PAGE_BYTES);
    put_jump_if(code, R0, BPF_JLT, 2 * PAGE_BYTES, unread);
    put_jump_if(code, R0, BPF_JSLT, 0, is_kernels);
    copy_cell(code, beginning.pid, HEADER(pid));
    put_jump_if(code, R0, BPF_JEQ, 0, unread);
    put_label(code, is_kernels);
    check_other_objects(emitter, &beginning, size, crowded, done);
    read_object(emitter, WORK(object.old[0]), WORK(object.has_old), size);
    claim_slot(code, crowded);

    struct cell index = take_temporary(emitter);
    put_store(code, index, R8);
    point_at_slot_of(code, index);
    request_slot(emitter, &beginning, size);
    if (emitter_can_sleep(emitter))
        hold_thread(emitter, index);
    put_jump(code, done);
    put_label(code, crowded);
    emit_count(code, TABLE(crowded_out));
    put_jump(code, done);
    put_label(code, unread);
    emit_count(code, TABLE(unreadable));
}

static void require_dead_frame(struct assembly *code, struct cell frame, struct label lives)
{
    jump_if_cells(code, SLOT(tid), BPF_JNE, HEADER(tid), lives);
    put_load(code, R0, SLOT(holder));
    put_operation_with(code, BPF_XOR, R0, FRAME_HOLDER_BIT);
    put_jump_if(code, R0, BPF_JSET, FRAME_HOLDER_BIT, lives);
    put_load(code, R1, frame);
    put_jump_comparing(code, R0, BPF_JGT, R1, lives);
}

static void emit_ends(struct emitter *emitter, enum object_step step, struct label done)
{
    struct assembly *code = emitter->code;
    struct cell key =
        take_field(emitter, OBJECT_FIELD_ADDRESS, step == WATCH_ENDS_ALL ? NULL : &done);
    struct label ends = new_label(code);

    put_load(code, R0, key);
    if (step != WATCH_ENDS_ALL)
        put_jump_if(code, R0, BPF_JEQ, 0, done);
    struct scan scan = begin_scan_of_objects(code);
    if (step == WATCH_ENDS_FRAMES)
        require_dead_frame(code, key, scan.next);
    if (step == WATCH_ENDS) {
        jump_if_cells(code, SLOT(holder), BPF_JEQ, key, ends);
        jump_if_cells(code, SLOT(address), BPF_JNE, key, scan.next);
    }
    put_label(code, ends);
    put_store_constant(code, SLOT(state), SLOT_ENDED);
    ring_doorbell(code);
    end_scan(code, scan);
}

void emit_watch_step(struct emitter *emitter, const struct probe *probe, struct label done)
{
    const struct object_probe *object = probe->watch.object;

    if (object->step == WATCH_BEGINS)
        emit_beginning(emitter, object->watched->size, done);
    else
        emit_ends(emitter, object->step, done);
}

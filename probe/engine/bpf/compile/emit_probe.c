#include "emit_probe.h"

#include "emit_inputs.h"
#include "emit_inside.h"
#include "emit_objects.h"
#include "emit_pairing.h"
#include "emit_retries.h"
#include "emit_waits.h"
#include "emit_watches.h"

enum { MOST_USER_RETURNS = 64 };

static struct span_request span_of_call(const struct probe *probe)
{
    const struct entry_link *link = &probe->link;
    /* A goroutine moves between threads. A kernel frame is unique, and exec can change a tid. */
    bool belongs_to_process = link->owner || !probe_is_user(probe);

    return (struct span_request){
        .kind = probe->span_kind,
        .words = {probe->is_save ? link->frame_there : link->frame_here, link->owner},
        .owner = belongs_to_process ? OWNER_PROCESS : OWNER_THREAD,
        .counts_abandoned = link->counts_calls,
        .is_required = link->tracks_calls || probe->is_tested_by_entry};
}

static void count_if_too_deep(struct emitter *emitter, struct label too_deep)
{
    struct label is_followed = new_label(emitter->code);
    int32_t state = host_offset(emitter->host, TASK_UPROBE_STATE);
    int32_t depth = host_offset(emitter->host, UPROBE_STATE_DEPTH);

    if (state >= 0 && depth >= 0) {
        put_call(emitter->code, BPF_FUNC_get_current_task);
        emit_read_word(emitter, SPACE_KERNEL, state, WORD_BYTES, is_followed);
        emit_read_word(emitter, SPACE_KERNEL, depth, sizeof(uint32_t), is_followed);
        put_jump_if(emitter->code, R0, BPF_JLT, MOST_USER_RETURNS, is_followed);
        emit_count(emitter->code, CONTROL_COUNTER(missed));
        put_jump(emitter->code, too_deep);
    }
    put_label(emitter->code, is_followed);
}

/* Falls through only if the condition holds. Its result is the entry's first input. */
static void emit_entry_test(struct emitter *emitter, const struct input *test, struct label failed)
{
    struct assembly *code = emitter->code;
    struct label is_decided = new_label(code), holds = new_label(code);

    put_load(code, R0, HEAD(test, state));
    put_jump_if(code, R0, BPF_JNE, INPUT_UNREAD, is_decided);
    emit_hit_count(emitter, HIT_COUNT(undecided), failed);
    put_label(code, is_decided);
    put_load(code, R0, CELL(R_RECORD, test->data, WORD_BYTES));
    put_jump_if(code, R0, BPF_JNE, 0, holds);
    emit_hit_count(emitter, HIT_COUNT(rejected), failed);
    put_label(code, holds);
}

/*
 * Opens the call's span. If the call is skipped, a span that an earlier call left in this frame
 * must still be dropped.
 */
static void emit_save(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    const struct stage *stage = &probe->layout->saving;
    struct span_request call = span_of_call(probe);
    struct cell size = CELL(R_RECORD, stage->start, WORD_BYTES);
    struct label skip = new_label(code);

    if (probe->is_retry)
        return emit_retry_of_save(emitter, probe, &call, done);
    emit_inside_test(emitter, probe, done);
    emit_span_key(emitter, &call, done);
    put_store_constant(code, WORK(cursor), (int32_t)stage->fixed_end);
    FOR_EACH (struct input, input, stage->inputs) {
        emit_input(emitter, stage, input, stage->fixed_end + stage->packed_bytes);
        if (probe->layout->is_tested_at_entry && (void *)input == stage->inputs->data)
            emit_entry_test(emitter, input, skip);
    }
    if (probe->counts_depth)
        count_if_too_deep(emitter, skip);
    emit_stage_span(emitter, &call, stage, size, done);
    put_jump(code, done);
    put_label(code, skip);
    emit_span_abandon(emitter, &call, done);
}

/* Counts the call unless the test rules the hazard out. */
static void count_hazard(struct emitter *emitter, const struct probe *probe,
                         enum return_hazard hazard)
{
    struct assembly *code = emitter->code;
    if (!probe->layout->hazard_tests[hazard])
        return;
    struct label at_risk = new_label(code), done = new_label(code);

    emit_value(emitter, probe->layout->hazard_tests[hazard], at_risk);
    put_jump_if(code, R0, BPF_JNE, 0, done);
    put_label(code, at_risk);
    emit_hit_count(emitter, MEMBER_CELL(R0, struct probe_counters, hazards[hazard]), done);
    put_label(code, done);
}

static void emit_restore(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    const struct stage *stage = &probe->layout->entry;
    struct label absent = probe->link.is_required ? done : new_label(code),
                 restored = new_label(code);

    if (probe->link.address) {
        struct span_request call = span_of_call(probe);
        emit_span_key(emitter, &call, absent);
        emit_span_find(code, absent);
        put_load(code, R9, CELL(R0, 0, WORD_BYTES));
        put_jump_if(code, R9, BPF_JGT, (int32_t)stage_bytes(stage), absent);
        put_address(code, R1, R_RECORD, (int32_t)stage->start);
        put_move(code, R2, R9);
        put_move(code, R3, R0);
        emit_read(emitter, SPACE_KERNEL, absent);
        put_operation_with(code, BPF_ADD, R9, (int32_t)stage->start);
        put_store(code, WORK(cursor), R9);
        if (probe->layout->entry_check) {
            emit_value(emitter, probe->layout->entry_check, absent);
            put_jump_if(code, R0, BPF_JEQ, 0, absent);
        }
        if (probe->ends_call)
            emit_span_close(code);
        count_hazard(emitter, probe, HAZARD_FORK);
        if (probe->link.is_required)
            count_hazard(emitter, probe, HAZARD_STALE_SPAN);
        put_jump(code, restored);
    }
    if (!probe->link.is_required)
        put_label(code, absent);
    put_store_constant(code, WORK(cursor), (int32_t)stage->fixed_end);
    FOR_EACH (struct input, input, stage->inputs)
        put_store_constant(code, HEAD(input, state), INPUT_UNREAD);
    put_label(code, restored);
}

/*
 * Sets R9 to the ring buffer's wakeup flag. Waking cprobe costs more than the rest of a hit, so it
 * is done only to keep the ring buffer from filling.
 */
static void choose_wakeup(struct emitter *emitter)
{
    struct assembly *code = emitter->code;
    struct cell wants_wakeup = MEMBER_CELL(R8, struct control, wants_wakeup);
    struct label chosen = new_label(code);

    put_constant(code, R9, BPF_RB_NO_WAKEUP);
    put_load(code, R0, wants_wakeup);
    put_jump_if(code, R0, BPF_JEQ, 0, chosen);
    put_map(code, R1, MAP_RING);
    put_constant(code, R2, BPF_RB_AVAIL_DATA);
    put_call(code, BPF_FUNC_ringbuf_query);
    put_jump_if(code, R0, BPF_JLT, (int32_t)(emitter->host->ring_bytes / 8), chosen);
    put_store_constant(code, wants_wakeup, false);
    put_constant(code, R9, BPF_RB_FORCE_WAKEUP);
    put_label(code, chosen);
}

static void emit_output(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;

    emitter->needs_time = true;
    emit_probe_number(emitter);
    put_store(code, HEADER(probe), R0);
    put_control(code, R8);
    put_load(code, R0, MEMBER_CELL(R8, struct control, lost));
    put_store(code, HEADER(lost), R0);
    put_load(code, R0, MEMBER_CELL(R8, struct control, lost_shown));
    put_store(code, HEADER(lost_shown), R0);
    choose_wakeup(emitter);
    put_load(code, R3, WORK(cursor));
    put_jump_if(code, R3, BPF_JGT, (int32_t)probe->layout->most_bytes, done);
    put_map(code, R1, MAP_RING);
    put_move(code, R2, R_RECORD);
    put_move(code, R4, R9);
    put_call(code, BPF_FUNC_ringbuf_output);
    put_jump_if(code, R0, BPF_JEQ, 0, done);
    emit_count(emitter->code, CONTROL_COUNTER(lost));
    if (!probe->watch.is_hidden)
        emit_count(emitter->code, CONTROL_COUNTER(lost_shown));
}

/* A condition that passed at the entry passes again, as it reads the same values. */
static void emit_retry_of_site(struct emitter *emitter, const struct probe *probe,
                               struct label done)
{
    struct assembly *code = emitter->code;
    const struct record_layout *layout = probe->layout;
    struct label is_replaced = new_label(code), tested = new_label(code);

    emit_retry_of_record(emitter, probe, done);
    if (!expr_can_be_retried(probe->system_call, layout->test))
        return;
    emit_unless_memory_is_replaced(emitter, probe, is_replaced);
    emit_test(emitter, layout, done);
    put_jump(code, tested);
    put_label(code, is_replaced);
    emit_hit_count(emitter, HIT_COUNT(undecided), done);
    put_label(code, tested);
}

/* Falls through with the site's inputs in the record, if the hit meets the condition. */
static void emit_site_inputs(struct emitter *emitter, const struct probe *probe, struct label done)
{
    const struct record_layout *layout = probe->layout;
    bool has_entry = layout->entry.inputs->len;
    unsigned end =
        (has_entry ? layout->entry.fixed_end + layout->entry.packed_bytes : layout->own.fixed_end) +
        layout->own.packed_bytes + layout->pairing.opening_bytes;

    if (probe->watch.edge)
        emit_call_edge(emitter, probe, done);
    if (probe_has_gate(probe))
        emit_gate(emitter, probe, done);
    if (probe->watch.wait)
        emit_wait_test(emitter, probe->watch.wait, done);
    if (probe->watch.object && probe->watch.object->step == WATCH_TRAPS)
        emit_trap(emitter, probe, done);
    if (has_entry)
        emit_restore(emitter, probe, done);
    else
        put_store_constant(emitter->code, WORK(cursor), (int32_t)layout->own.fixed_end);
    /* A return outside must still close its call's span. A gate tests for itself. */
    if (!probe_has_gate(probe))
        emit_inside_test(emitter, probe, done);
    if (probe->watch.wait)
        emit_wait_step(emitter, probe->watch.wait, done);
    if (probe->has_retry)
        put_store_constant(emitter->code, WORK(has_faulted), false);
    emitter->notes_faults =
        probe->has_retry && expr_can_be_retried(probe->system_call, layout->test);
    if (probe_follows_object(probe))
        emit_object_step(emitter, probe, done);
    else if (layout->test)
        emit_test(emitter, layout, done);
    if (probe_closes_spans(probe))
        emit_closing(emitter, probe, done);
    if (layout->pairing.condition)
        emit_counted_test(emitter, layout->pairing.condition, done);
    FOR_EACH (struct input, input, layout->own.inputs) {
        emitter->notes_faults = input_has_retry(probe, input);
        emit_input(emitter, &layout->own, input, end);
    }
    emitter->notes_faults = false;
    if (probe->has_retry)
        emit_wait_for_retry(emitter, probe, done);
}

static void emit_site(struct emitter *emitter, const struct probe *probe, struct label done)
{
    const struct record_layout *layout = probe->layout;

    if (probe->is_retry)
        emit_retry_of_site(emitter, probe, done);
    else
        emit_site_inputs(emitter, probe, done);
    if (probe->watch.is_tallied)
        return emit_tally(emitter, &(struct tally_request){.layout = layout,
                                                           .key_count = probe->watch.key_count});
    if (probe_opens_spans(probe))
        return emit_opening(emitter, probe, done);
    if (probe->watch.object && !object_step_is_delivered(probe->watch.object))
        return emit_watch_step(emitter, probe, done);
    emit_stacks(emitter, layout);
    emit_output(emitter, probe, done);
}

static void emit_side_test(struct emitter *emitter, struct label other_side)
{
    put_move(emitter->code, R1, R_CONTEXT);
    put_kfunc_call(emitter->code, emitter->host->session_is_return);
    put_operation_with(emitter->code, BPF_AND, R0, 1);
    put_jump_if(emitter->code, R0, BPF_JNE, emitter->is_return, other_side);
}

void emit_probe(struct emitter *emitter, const struct probe *probe, unsigned index)
{
    struct label done = new_label(emitter->code);

    emitter->probe = probe;
    emitter->target = probe->target;
    emitter->address = probe->address;
    emitter->is_user = probe_is_user(probe);
    emitter->is_return = probe->is_return;
    emitter->is_raw_tracepoint = probe->raw_tracepoint;
    emitter->fentry = probe->fentry;
    emitter->phase = probe->phase;
    emitter->index = index;
    emitter->temporaries = 0;
    if (probe->is_in_session)
        emit_side_test(emitter, done);
    if (probe->is_save)
        emit_save(emitter, probe, done);
    else
        emit_site(emitter, probe, done);
    put_label(emitter->code, done);
}

void probe_key_calls_by_context(struct probe *probe)
{
    static const struct expr call = {.op = EXPR_CONTEXT, .value = CONTEXT_CALL};

    if (probe->link.address)
        probe->link.frame_here = probe->link.frame_there = &call;
}

uint64_t probe_registers_besides_frame(struct host *host, struct probe probe)
{
    g_autoptr(Assembly) code = assembly_new();
    struct emitter emitter = {.code = code, .host = host};

    probe_key_calls_by_context(&probe);
    emit_probe(&emitter, &probe, 0);
    return emitter.registers;
}

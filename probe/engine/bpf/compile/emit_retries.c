#include "emit_retries.h"

#include "emit_inputs.h"
#include "emit_system_calls.h"

/* While a record waits for its retry, this member of its header holds its size. */
#define WAITING_SIZE HEADER(lost)

void emit_unless_memory_is_replaced(struct emitter *emitter, const struct probe *probe,
                                    struct label replaced)
{
    if (probe->phase != PHASE_EXIT || !probe->system_call->replaces_memory)
        return;
    emit_system_call_register(emitter, SYSTEM_CALL_RESULT, replaced);
    put_jump_if(emitter->code, R0, BPF_JEQ, 0, replaced);
}

static bool reads_memory(const struct expr *expr)
{
    return expr_contains(expr, EXPR_LOAD) || expr_contains(expr, EXPR_MATCH);
}

static bool is_constant_in_call(const struct tracepoint *call, const struct expr *expr)
{
    return reads_only_call_inputs(call, expr_registers(expr)) &&
           !expr_uses_context(expr, CONTEXT_TASK);
}

bool expr_can_be_retried(const struct tracepoint *call, const struct expr *expr)
{
    return reads_memory(expr) && is_constant_in_call(call, expr);
}

bool input_can_be_retried(const struct tracepoint *call, const struct input *input)
{
    return input->head && (input->kind != INPUT_WORD || reads_memory(input->expr)) &&
           is_constant_in_call(call, input->expr) &&
           !(expr_registers(input->length) & call->output_pointers);
}

bool input_has_retry(const struct probe *probe, const struct input *input)
{
    return probe->has_retry && input_can_be_retried(probe->system_call, input);
}

/*
 * Copies the stage in the open span at R0 back into the record, and reads the inputs that it still
 * lacks. `size` is the cell in the record that has the stage's size.
 */
static void emit_retry(struct emitter *emitter, const struct probe *probe,
                       const struct stage *stage, struct cell size, struct label fail)
{
    struct assembly *code = emitter->code;
    struct label done = new_label(code);

    put_load(code, R9, CELL(R0, size.offset - (int)stage->start, size.size));
    put_jump_if(code, R9, BPF_JGT, (int32_t)stage_bytes(stage), fail);
    put_address(code, R1, R_RECORD, (int32_t)stage->start);
    put_move(code, R2, R9);
    put_move(code, R3, R0);
    emit_read(emitter, SPACE_KERNEL, fail);
    put_operation_with(code, BPF_ADD, R9, (int32_t)stage->start);
    put_store(code, WORK(cursor), R9);
    emit_span_close(code);
    emit_unless_memory_is_replaced(emitter, probe, done);
    FOR_EACH (struct input, input, stage->inputs) {
        if (!input_has_retry(probe, input))
            continue;
        struct label is_read = new_label(code);
        put_load(code, R0, HEAD(input, state));
        put_jump_if(code, R0, BPF_JNE, INPUT_UNREAD, is_read);
        emit_input(emitter, stage, input, stage->fixed_end + stage->packed_bytes);
        put_label(code, is_read);
    }
    put_label(code, done);
}

void emit_retry_of_save(struct emitter *emitter, const struct probe *probe,
                        const struct span_request *call, struct label done)
{
    struct assembly *code = emitter->code;
    const struct stage *stage = &probe->layout->saving;
    struct cell size = CELL(R_RECORD, stage->start, WORD_BYTES);
    struct label is_incomplete = new_label(code);

    emit_span_key(emitter, call, done);
    emit_span_find(code, done);
    FOR_EACH (struct input, input, stage->inputs) {
        if (!input_has_retry(probe, input))
            continue;
        struct cell state = HEAD(input, state);
        put_load(code, R1, CELL(R0, state.offset - (int)stage->start, state.size));
        put_jump_if(code, R1, BPF_JEQ, INPUT_UNREAD, is_incomplete);
    }
    put_jump(code, done);
    put_label(code, is_incomplete);
    emit_retry(emitter, probe, stage, size, done);
    emit_stage_span(emitter, call, stage, size, done);
}

static struct span_request span_of_waiting_record(const struct probe *probe, struct arena *trees)
{
    return (struct span_request){
        .kind = probe->retry_kind,
        .words = {expr_constant(trees, probe->entry_address), expr_context(trees, CONTEXT_TASK)},
        .owner = OWNER_PROCESS,
        .is_required = true};
}

void emit_wait_for_retry(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    g_autoptr(Arena) trees = arena_new();
    struct span_request span = span_of_waiting_record(probe, trees);
    struct label is_complete = new_label(code);

    put_load(code, R0, WORK(has_faulted));
    put_jump_if(code, R0, BPF_JEQ, false, is_complete);
    emit_span_key(emitter, &span, done);
    emit_stage_span(emitter, &span, &probe->layout->own, WAITING_SIZE, done);
    put_jump(code, done);
    put_label(code, is_complete);
}

void emit_retry_of_record(struct emitter *emitter, const struct probe *probe, struct label done)
{
    g_autoptr(Arena) trees = arena_new();
    struct span_request span = span_of_waiting_record(probe, trees);

    emit_span_key(emitter, &span, done);
    emit_span_find(emitter->code, done);
    /* The condition may use $syscall, and an exec's retry does not know the call's number. */
    put_store_constant(emitter->code, WORK(system_call),
                       (int32_t)(probe->entry_address - address_of_system_call(0)));
    emit_retry(emitter, probe, &probe->layout->own, WAITING_SIZE, done);
}

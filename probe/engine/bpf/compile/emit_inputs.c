#include "emit_inputs.h"

static void emit_bytes(struct emitter *emitter, const struct input *input, struct label unread)
{
    struct assembly *code = emitter->code;
    struct label fits = new_label(code), done = new_label(code);

    emit_value(emitter, input->expr, unread);
    struct cell address = keep_result(emitter);
    put_constant(code, R2, input->size);
    if (input->length) {
        emit_value(emitter, input->length, unread);
        put_jump_if(code, R0, BPF_JSLE, 0, done);
        put_constant(code, R2, input->size);
        put_jump_if(code, R0, BPF_JGE, (int32_t)(input->size / input->stride), fits);
        put_move(code, R2, R0);
        put_operation_with(code, BPF_MUL, R2, (int32_t)input->stride);
        put_jump_if(code, R2, BPF_JGT, (int32_t)input->size, unread);
    }
    put_label(code, fits);
    put_address(code, R1, R_RECORD, (int32_t)input->data);
    put_load(code, R3, address);
    emit_read(emitter, space_of_address(emitter, input->space, input->expr), unread);
    put_label(code, done);
    put_store_constant(code, HEAD(input, state), INPUT_WHOLE);
}

/*
 * Sets R8 to the number of bytes to read, and R9 to the cursor. If there is space, one extra byte
 * is read to detect truncation.
 */
static void limit_string_length(struct emitter *emitter, const struct input *input, unsigned end,
                                struct label unread)
{
    struct assembly *code = emitter->code;
    struct label fits = new_label(code);
    int32_t most = (int32_t)input->extent.most_bytes + !input->extent.is_all;

    put_load(code, R9, WORK(cursor));
    put_jump_if(code, R9, BPF_JGE, (int32_t)end - 1, unread);
    put_constant(code, R8, end - 1);
    put_operation(code, BPF_SUB, R8, R9);
    put_jump_if(code, R8, BPF_JLE, most, fits);
    put_constant(code, R8, most);
    put_label(code, fits);
}

static void emit_text(struct emitter *emitter, const struct stage *stage, const struct input *input,
                      unsigned end, struct label unread)
{
    struct assembly *code = emitter->code;
    struct text_source source = {.space = space_of_address(emitter, input->space, input->expr),
                                 .extent = input->extent};
    struct label is_whole = new_label(code);

    emit_value(emitter, input->expr, unread);
    source.address = keep_result(emitter);
    if (input->length) {
        emit_value(emitter, input->length, unread);
        source.length = keep_result(emitter);
    }
    struct cell limit = take_temporary(emitter);
    limit_string_length(emitter, input, end, unread);
    put_store(code, limit, R8);
    put_address(code, R0, R9, -(int32_t)stage->start);
    put_store(code, HEAD(input, offset), R0);
    put_operation(code, BPF_ADD, R9, R_RECORD);
    emit_read_text(emitter, &source, unread);

    put_store(code, HEAD(input, length), R0);
    put_load(code, R1, WORK(cursor));
    put_operation(code, BPF_ADD, R1, R0);
    put_store(code, WORK(cursor), R1);
    put_store_constant(code, HEAD(input, state), INPUT_WHOLE);
    put_load(code, R1, limit);
    put_jump_comparing(code, R0, BPF_JLT, R1, is_whole);
    put_store_constant(code, HEAD(input, state), INPUT_CUT);
    put_label(code, is_whole);
}

void emit_input(struct emitter *emitter, const struct stage *stage, const struct input *input,
                unsigned end)
{
    struct assembly *code = emitter->code;
    struct label unread = new_label(code);
    unsigned temporaries = emitter->temporaries;

    if (input->head)
        put_store_constant(code, CELL(R_RECORD, input->head, sizeof(struct input_head)),
                           INPUT_UNREAD);
    if (input->when) {
        emit_value(emitter, input->when, unread);
        put_jump_if(code, R0, BPF_JEQ, 0, unread);
    }
    if (input->kind == INPUT_BYTES) {
        emit_bytes(emitter, input, unread);
    } else if (input->kind == INPUT_LISTING) {
        emit_listing(emitter, emit_value, input, unread);
    } else if (input->kind == INPUT_TEXT) {
        emit_text(emitter, stage, input, end, unread);
    } else if (input->kind == INPUT_WORD) {
        emit_value(emitter, input->expr, unread);
        put_store(code, CELL(R_RECORD, input->data, WORD_BYTES), R0);
        if (input->head)
            put_store_constant(code, HEAD(input, state), INPUT_WHOLE);
    }
    put_label(code, unread);
    emitter->temporaries = temporaries;
}

void emit_stage_span(struct emitter *emitter, const struct span_request *span,
                     const struct stage *stage, struct cell size, struct label full)
{
    put_load(emitter->code, R0, WORK(cursor));
    put_operation_with(emitter->code, BPF_SUB, R0, (int32_t)stage->start);
    put_store(emitter->code, size, R0);
    emit_span_open(emitter, span, CELL(R_RECORD, stage->start, WORD_BYTES), full);
}

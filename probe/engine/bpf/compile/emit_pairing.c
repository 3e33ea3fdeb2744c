/*
 * Emits the two ends of the `span` command's spans. The opening hit's whole record is the span's
 * value. The closing hit copies that into its own record, where its expressions can read it.
 */
#include "emit_pairing.h"

#include "emit_spans.h"

/* An exec keeps the process's id, but nothing at its addresses, and none of its goroutines. */
static void add_exec_count(struct emitter *emitter, struct label unknown)
{
    struct assembly *code = emitter->code;

    emit_exec_count(emitter, unknown);
    put_operation_with(code, BPF_AND, R0, EXEC_COUNT_MASK);
    put_operation_with(code, BPF_OR, R0, SPAN_OF_PAIRING);
    put_store(code, WORK(span_key.kind), R0);
}

/* A kernel address has its top bit set, and means the same in every task. */
static void emit_owner_of_pointer(struct emitter *emitter, unsigned key, struct label done)
{
    struct assembly *code = emitter->code;
    struct label is_in_process = new_label(code);

    put_load(code, R0, key ? WORK(span_key.words[1]) : WORK(span_key.words[0]));
    put_jump_if(code, R0, BPF_JSGE, 0, is_in_process);
    put_store_constant(code, WORK(span_key.owner), 0);
    put_jump(code, done);
    put_label(code, is_in_process);
}

static void emit_key(struct emitter *emitter, const struct probe *probe, struct label done)
{
    static const enum span_owner owners[] = {[KEYED_BY_THREAD] = OWNER_THREAD,
                                             [KEYED_BY_GOROUTINE] = OWNER_PROCESS,
                                             [KEYED_BY_NUMBERS] = OWNER_NONE,
                                             [KEYED_BY_POINTER] = OWNER_PROCESS};
    struct assembly *code = emitter->code;
    const struct span_pairing *pairing = probe->watch.span->pairing;
    const struct expr *const *words = probe->layout->pairing.key_words;
    struct span_request span = {
        .kind = SPAN_OF_PAIRING, .words = {words[0], words[1]}, .owner = owners[pairing->keying]};
    struct label unread = new_label(code), known = new_label(code);

    emit_span_key(emitter, &span, unread);
    if (pairing->keying == KEYED_BY_POINTER)
        emit_owner_of_pointer(emitter, pairing->pointer_key, known);
    if (span.owner == OWNER_PROCESS)
        add_exec_count(emitter, unread);
    put_jump(code, known);
    put_label(code, unread);
    emit_hit_count(emitter, HIT_COUNT(spans.keyless), done);
    put_label(code, known);
}

static void emit_constant_text(struct assembly *code, const char *text, int offset)
{
    uint64_t words[CARRIED_TEXT_BYTES / WORD_BYTES] = {0};
    size_t length = MIN(strlen(text), MOST_KEY_TEXT_BYTES + 1);

    memcpy(words, text, length);
    put_store_constant(code, CELL(R_RECORD, offset, WORD_BYTES), (int32_t)length + 1);
    for (size_t i = 0; i * WORD_BYTES < length; i++) {
        put_constant(code, R0, words[i]);
        put_store(code, CELL(R_RECORD, offset + (i + 1) * WORD_BYTES, WORD_BYTES), R0);
    }
}

static void emit_carried_values(struct emitter *emitter, const struct probe *probe)
{
    const GArray *values = probe->watch.span->pairing->carried->values;
    const GPtrArray *shapes = probe->layout->shapes;

    emitter->needs_time = true;
    put_load(emitter->code, R0, HEADER(time));
    put_store(emitter->code, CELL(R_RECORD, CARRIED_BLOCK_OFFSET, WORD_BYTES), R0);
    for (unsigned i = 0; i < values->len; i++) {
        const struct carried_value *value = &g_array_index(values, struct carried_value, i);
        const struct shape *shape = shapes->pdata[probe->first_carried + i];
        int offset = (int)(CARRIED_BLOCK_OFFSET + value->offset);

        put_store_constant(emitter->code, CELL(R_RECORD, offset, WORD_BYTES), 0);
        /* A site that lacks a string has a number in its place. */
        if (value->is_text != (shape->kind == SHAPE_TEXT))
            continue;
        if (value->is_function)
            emit_constant_text(emitter->code, probe->function, offset);
        else
            emit_key_value(emitter, shape, offset, CARRIED_TEXT_BYTES);
    }
}

/* A later opening replaces an earlier one with the same key, whose closing has been missed. */
void emit_opening(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    struct cell record = CELL(R_RECORD, 0, WORD_BYTES);
    struct label retry = new_label(code);

    emit_key(emitter, probe, done);
    emit_carried_values(emitter, probe);
    emit_probe_number(emitter);
    put_store(code, HEADER(probe), R0);
    put_load(code, R0, WORK(cursor));
    put_store(code, PAIRING_HEAD(R_RECORD, size_without_stack), R0);
    emit_stacks(emitter, probe->layout);
    put_load(code, R0, WORK(cursor));
    put_store(code, PAIRING_HEAD(R_RECORD, size), R0);

    put_map_insert(code, MAP_SPANS, WORK(span_key), record, done);
    emit_span_close(code);
    put_jump_if(code, R0, BPF_JNE, 0, retry);
    emit_hit_count(emitter, HIT_COUNT(spans.reopened), retry);
    put_label(code, retry);
    put_map_insert(code, MAP_SPANS, WORK(span_key), record, done);
    emit_hit_count(emitter, HIT_COUNT(spans.dropped), done);
}

/* Copies the value that R0 points to into the record, at the next aligned offset. */
static void copy_opening(struct emitter *emitter, const struct probe *probe, struct label fail)
{
    struct assembly *code = emitter->code;
    const struct record_layout *layout = probe->layout;

    put_move(code, R3, R0);
    put_load(code, R9,
             probe->watch.span->pairing->keeps_stacks ? PAIRING_HEAD(R0, size)
                                                      : PAIRING_HEAD(R0, size_without_stack));
    put_jump_if(code, R9, BPF_JGT, (int32_t)layout->pairing.opening_bytes, fail);
    put_load(code, R8, WORK(cursor));
    put_operation_with(code, BPF_ADD, R8, WORD_BYTES - 1);
    put_operation_with(code, BPF_AND, R8, -WORD_BYTES);
    put_jump_if(code, R8, BPF_JGT, (int32_t)(layout->most_bytes - layout->pairing.opening_bytes),
                fail);
    put_store(code, PAIRING_HEAD(R_RECORD, opening_offset), R8);
    put_move(code, R1, R_RECORD);
    put_operation(code, BPF_ADD, R1, R8);
    put_move(code, R2, R9);
    emit_read(emitter, SPACE_KERNEL, fail);
    put_operation(code, BPF_ADD, R8, R9);
    put_store(code, WORK(cursor), R8);
}

/*
 * The closing hit's time was taken before the lookup. If another CPU has opened the span since,
 * this hit did not close it.
 */
static void require_earlier_opening(struct emitter *emitter, struct label later)
{
    emitter->needs_time = true;
    put_load(emitter->code, R1, CELL(R0, CARRIED_BLOCK_OFFSET, WORD_BYTES));
    put_load(emitter->code, R2, HEADER(time));
    put_jump_comparing(emitter->code, R1, BPF_JGT, R2, later);
}

/* If two hits close one span at once, the one that deletes it has it. */
void emit_closing(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    struct label absent = new_label(code), closed = new_label(code);

    emit_key(emitter, probe, done);
    emit_span_find(code, absent);
    require_earlier_opening(emitter, absent);
    copy_opening(emitter, probe, absent);
    emit_span_close(code);
    put_jump_if(code, R0, BPF_JEQ, 0, closed);
    put_label(code, absent);
    emit_hit_count(emitter, HIT_COUNT(spans.unopened), done);
    put_label(code, closed);
}

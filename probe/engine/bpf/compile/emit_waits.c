#include "emit_waits.h"

#include "emit_spans.h"

void emit_waiting_thread_test(struct assembly *code, struct host *host, const struct probe *probe,
                              struct label leave)
{
    struct cell key = CELL(R_FRAME, -(int)sizeof(struct span_key), WORD_BYTES);

    if (!probe_needs_waiting_thread(probe))
        return;
    put_load(code, R0, CELL(R_CONTEXT, probe->watch.wait->task_argument * WORD_BYTES, WORD_BYTES));
    put_probe_read(code, BPF_FUNC_probe_read_kernel, R0, host_offset(host, TASK_THREAD_ID),
                   CELL(R_FRAME, key.offset, sizeof(int)), leave);
    put_zeros(code, key, sizeof(struct span_key));
    put_store(code, KEY_PART(key, words[0]), R0);
    put_store_constant(code, KEY_PART(key, kind), SPAN_OF_WAIT);
    put_map_lookup(code, MAP_SPANS, key, leave);
}

void emit_wait_test(struct emitter *emitter, const struct wait_probe *wait, struct label done)
{
    if (!wait->when)
        return;
    emit_value(emitter, wait->when, done);
    put_jump_if(emitter->code, R0, BPF_JEQ, 0, done);
}

/* The span's value is of no use. If the wait does not fit, its later hits are lost. */
static void open_wait(struct emitter *emitter, struct label done)
{
    struct assembly *code = emitter->code;
    struct label opened = new_label(code);

    put_map_insert(code, MAP_SPANS, WORK(span_key), CELL(R_RECORD, 0, WORD_BYTES), opened);
    put_map_call(code, BPF_FUNC_map_lookup_elem, MAP_SPANS, WORK(span_key));
    put_jump_if(code, R0, BPF_JNE, 0, opened);
    emit_count(code, CONTROL_COUNTER(lost));
    emit_count(code, CONTROL_COUNTER(lost_shown));
    put_jump(code, done);
    put_label(code, opened);
}

void emit_wait_step(struct emitter *emitter, const struct wait_probe *wait, struct label done)
{
    struct span_request span = {.kind = (unsigned)SPAN_OF_WAIT,
                                .words = {wait->subject},
                                .owner = wait->is_of_goroutine ? OWNER_PROCESS : OWNER_NONE};

    if (!wait->has_span)
        return;
    emit_span_key(emitter, &span, done);
    if (wait->step == WAIT_BEGINS || wait->step == WAIT_BORN)
        return open_wait(emitter, done);
    if (wait->step == WAIT_WOKEN)
        return emit_span_find(emitter->code, done);
    emit_span_close(emitter->code);
    put_jump_if(emitter->code, R0, BPF_JNE, 0, done);
}

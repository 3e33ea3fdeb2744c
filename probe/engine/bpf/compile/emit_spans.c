#include "emit_spans.h"

void emit_span_key(struct emitter *emitter, const struct span_request *span, struct label fail)
{
    struct assembly *code = emitter->code;

    for (size_t i = 0; i < G_N_ELEMENTS(span->words); i++) {
        emit_value(emitter, span->words[i] ?: &(struct expr){.op = EXPR_CONSTANT}, fail);
        put_store(code, WORK(span_key.words[i]), R0);
    }
    if (span->owner == OWNER_NONE)
        put_constant(code, R0, 0);
    else
        put_call(code, BPF_FUNC_get_current_pid_tgid);
    if (span->owner == OWNER_PROCESS)
        put_operation_with(code, BPF_RSH, R0, PROCESS_ID_SHIFT);
    put_store(code, WORK(span_key.owner), R0);
    put_store_constant(code, WORK(span_key.kind), (int32_t)span->kind);
}

void emit_span_find(struct assembly *code, struct label absent)
{
    put_map_lookup(code, MAP_SPANS, WORK(span_key), absent);
}

void emit_span_close(struct assembly *code)
{
    put_map_call(code, BPF_FUNC_map_delete_elem, MAP_SPANS, WORK(span_key));
}

void emit_span_abandon(struct emitter *emitter, const struct span_request *span, struct label next)
{
    emit_span_close(emitter->code);
    if (!span->counts_abandoned)
        return put_jump(emitter->code, next);
    put_jump_if(emitter->code, R0, BPF_JNE, 0, next);
    emit_hit_count(emitter, HIT_COUNT(unwound), next);
}

void emit_span_open(struct emitter *emitter, const struct span_request *span, struct cell value,
                    struct label table_full)
{
    struct assembly *code = emitter->code;
    struct label retry = new_label(code), opened = new_label(code);

    put_map_insert(code, MAP_SPANS, WORK(span_key), value, opened);
    emit_span_abandon(emitter, span, retry);
    put_label(code, retry);
    put_map_insert(code, MAP_SPANS, WORK(span_key), value, opened);
    emit_hit_count(emitter, span->is_required ? HIT_COUNT(dropped) : HIT_COUNT(unsaved),
                   table_full);
    put_label(code, opened);
}

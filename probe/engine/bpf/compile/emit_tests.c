/* Emits a probe's condition, and counts the hits that it rejects or cannot decide. */
#include "emitter.h"

void emit_counted_test(struct emitter *emitter, const struct expr *test, struct label done)
{
    struct assembly *code = emitter->code;
    struct label undecided = new_label(code), rejected = new_label(code), holds = new_label(code);

    emit_value(emitter, test, undecided);
    put_jump_if(code, R0, BPF_JEQ, 0, rejected);
    put_jump(code, holds);
    put_label(code, undecided);
    if (emitter->notes_faults) {
        put_load(code, R0, WORK(has_faulted));
        put_jump_if(code, R0, BPF_JNE, false, holds);
    }
    emit_hit_count(emitter, HIT_COUNT(undecided), done);
    put_label(code, rejected);
    emit_hit_count(emitter, HIT_COUNT(rejected), done);
    put_label(code, holds);
}

/* A condition that failed at the entry was counted there. */
void emit_test(struct emitter *emitter, const struct record_layout *layout, struct label done)
{
    if (!layout->is_tested_at_entry)
        return emit_counted_test(emitter, layout->test, done);
    emit_value(emitter, layout->test, done);
    put_jump_if(emitter->code, R0, BPF_JEQ, 0, done);
}

#include "emit_objects.h"

#include "emit_spans.h"

/* Makes the key for the address in R0. A user address lasts until its process calls exec. */
static void emit_key(struct emitter *emitter, struct label unknown)
{
    struct assembly *code = emitter->code;
    struct label known = new_label(code);

    put_zeros(code, WORK(span_key.words[0]), sizeof(struct span_key));
    put_store(code, WORK(span_key.words[0]), R0);
    put_store_constant(code, WORK(span_key.kind), SPAN_OF_OBJECT);
    put_jump_if(code, R0, BPF_JSLT, 0, known);
    emit_exec_count(emitter, unknown);
    put_store(code, WORK(span_key.words[1]), R0);
    put_call(code, BPF_FUNC_get_current_pid_tgid);
    put_operation_with(code, BPF_RSH, R0, PROCESS_ID_SHIFT);
    put_store(code, WORK(span_key.owner), R0);
    put_label(code, known);
}

/* Neither a null pointer nor an error code is an object. */
static void emit_key_of_object(struct emitter *emitter, const struct expr *address,
                               struct label unread, struct label no_object)
{
    struct assembly *code = emitter->code;

    emit_value(emitter, address, unread);
    put_jump_if(code, R0, BPF_JEQ, 0, no_object);
    put_jump_if(code, R0, BPF_JGE, -MOST_ERRNO, no_object);
    put_store(code, WORK(object.address), R0);
    emit_key(emitter, unread);
}

static void find_identity(struct assembly *code, struct cell identity, struct label absent)
{
    emit_span_find(code, absent);
    put_load(code, R0, CELL(R0, 0, WORD_BYTES));
    put_store(code, identity, R0);
}

/* The time and the CPU make an identity. If another CPU has just opened the span, its identity
 * counts. */
static void open_span(struct emitter *emitter, struct label done)
{
    enum { CPU_BITS = 12 };
    struct assembly *code = emitter->code;
    struct label opened = new_label(code), is_full = new_label(code);

    emitter->needs_time = true;
    put_load(code, R0, HEADER(time));
    put_operation_with(code, BPF_LSH, R0, CPU_BITS);
    put_load(code, R1, HEADER(cpu));
    put_operation(code, BPF_XOR, R0, R1);
    put_store(code, WORK(object.identity), R0);
    put_map_insert(code, MAP_SPANS, WORK(span_key), WORK(object.identity), opened);
    find_identity(code, WORK(object.identity), is_full);
    put_jump(code, opened);
    put_label(code, is_full);
    emit_hit_count(emitter, HIT_COUNT(spans.dropped), done);
    put_label(code, opened);
}

/* An object that is being followed is shown at its starting point whatever the condition says. */
static void emit_choice(struct emitter *emitter, const struct probe *probe, struct label done)
{
    struct assembly *code = emitter->code;
    const struct record_layout *layout = probe->layout;
    struct label unread = new_label(code), is_new = new_label(code), chosen = new_label(code);

    emit_key_of_object(emitter, layout->pairing.key_words[OBJECT_FIELD_ADDRESS], unread, done);
    find_identity(code, WORK(object.identity), is_new);
    put_jump(code, chosen);
    put_label(code, unread);
    emit_hit_count(emitter, HIT_COUNT(spans.keyless), done);
    put_label(code, is_new);
    if (layout->test)
        emit_test(emitter, layout, done);
    open_span(emitter, done);
    put_label(code, chosen);
}

/* A span that is still open at the copy's address is that of an object whose end went unseen. */
static void emit_copy(struct emitter *emitter, const struct expr *const *pointers,
                      struct label done)
{
    if (!pointers[OBJECT_FIELD_OTHER])
        return put_jump(emitter->code, done);
    emit_key_of_object(emitter, pointers[OBJECT_FIELD_OTHER], done, done);
    find_identity(emitter->code, WORK(object.identity_of_original), done);
    emit_key_of_object(emitter, pointers[OBJECT_FIELD_ADDRESS], done, done);
    emit_span_close(emitter->code);
    open_span(emitter, done);
}

/* A call that has the object in two parameters is shown for the first. */
static void skip_repeated_parameter(struct emitter *emitter, const struct expr *previous,
                                    struct label done)
{
    struct assembly *code = emitter->code;
    struct label differs = new_label(code);

    emit_value(emitter, previous, differs);
    put_load(code, R1, WORK(object.address));
    put_jump_comparing(code, R0, BPF_JEQ, R1, done);
    put_label(code, differs);
}

/* If two hits end an object at once, the one that deletes its span has ended it. */
static void emit_end(struct emitter *emitter, const struct expr *test)
{
    struct assembly *code = emitter->code;
    struct label goes_on = new_label(code);

    if (test) {
        emit_value(emitter, test, goes_on);
        put_jump_if(code, R0, BPF_JEQ, 0, goes_on);
    }
    emit_span_close(code);
    put_jump_if(code, R0, BPF_JNE, 0, goes_on);
    put_store_constant(code, WORK(object.has_ended), true);
    put_label(code, goes_on);
}

void emit_object_step(struct emitter *emitter, const struct probe *probe, struct label done)
{
    const struct expr *const *pointers = probe->layout->pairing.key_words;
    enum object_step step = probe->watch.object->step;

    put_store_constant(emitter->code, WORK(object.identity_of_original), 0);
    put_store_constant(emitter->code, WORK(object.has_ended), false);
    if (!pointers[OBJECT_FIELD_ADDRESS])
        return put_jump(emitter->code, done);
    if (step == OBJECT_CHOSEN)
        return emit_choice(emitter, probe, done);
    if (step == OBJECT_COPIED)
        return emit_copy(emitter, pointers, done);
    emit_key_of_object(emitter, pointers[OBJECT_FIELD_ADDRESS], done, done);
    find_identity(emitter->code, WORK(object.identity), done);
    if (step != OBJECT_PASSED)
        emit_end(emitter, probe->layout->test);
    else if (pointers[OBJECT_FIELD_OTHER])
        skip_repeated_parameter(emitter, pointers[OBJECT_FIELD_OTHER], done);
}

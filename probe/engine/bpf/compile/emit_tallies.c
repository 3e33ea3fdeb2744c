/* Emits code that counts a hit in the kernel, in the row for its keys and its amount's bucket. */
#include "emitter.h"

#include "base/buckets.h"

#include <errno.h>

enum { MOST_EXCHANGES = 3 };

#define KEY_MEMBER(member)                                                                         \
    CELL(R_RECORD, WORK_OFFSET(subject) + (int)offsetof(struct tally_key, member),                 \
         sizeof(((struct tally_key *)0)->member))
#define KEY_START KEY_MEMBER(probe)

static unsigned count_texts(const GPtrArray *shapes, unsigned count)
{
    unsigned texts = 0;
    for (unsigned i = 0; i < count; i++)
        texts += ((const struct shape *)shapes->pdata[i])->kind == SHAPE_TEXT;
    return texts;
}

/* One extra byte shows whether the string was truncated, and another holds its terminating zero. */
unsigned tally_text_bytes(const GPtrArray *shapes, unsigned count)
{
    unsigned longest = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct shape *shape = shapes->pdata[i];
        if (shape->kind == SHAPE_TEXT)
            longest = MAX(longest, MIN(shape->extent.most_bytes, MOST_KEY_TEXT_BYTES) + 2);
    }
    return (longest + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
}

unsigned tally_key_bytes(const GPtrArray *shapes, unsigned count)
{
    size_t texts = count_texts(shapes, count), numbers = count - texts;
    for (unsigned i = 0; i < count; i++) {
        const struct shape *shape = shapes->pdata[i];
        if (shape->kind != SHAPE_TEXT && (shape->kind != SHAPE_NUMBER || shape->part_count))
            return 0;
    }
    return sizeof(struct tally_key) + (count + numbers) * WORD_BYTES +
           texts * tally_text_bytes(shapes, count);
}

/* The word before a string holds its length plus one, or 0 if it was not read. */
static void put_text_key(struct emitter *emitter, const struct shape *text, int offset,
                         unsigned text_bytes, struct label unread)
{
    struct assembly *code = emitter->code;
    struct text_source source = {.space = SPACE_KERNEL, .address = take_temporary(emitter)};

    put_store(code, source.address, R_RECORD);
    emit_value(emitter, text->expr, unread);
    put_load(code, R1, source.address);
    put_operation(code, BPF_ADD, R0, R1);
    put_store(code, source.address, R0);
    if (text->length) {
        emit_value(emitter, text->length, unread);
        source.length = keep_result(emitter);
    }
    put_constant(code, R8,
                 MIN(text_bytes - 1,
                     MIN(text->extent.most_bytes + !text->extent.is_all, MOST_KEY_TEXT_BYTES + 1)));
    put_address(code, R9, R_RECORD, offset + WORD_BYTES);
    emit_read_text(emitter, &source, unread);
    put_operation_with(code, BPF_ADD, R0, 1);
    put_store(code, CELL(R_RECORD, offset, WORD_BYTES), R0);
}

void emit_key_value(struct emitter *emitter, const struct shape *shape, int offset,
                    unsigned text_bytes)
{
    struct assembly *code = emitter->code;
    struct label unread = new_label(code);
    g_autoptr(Arena) trees = arena_new();

    if (shape->kind == SHAPE_TEXT) {
        put_text_key(emitter, shape, offset, text_bytes, unread);
    } else {
        emit_value(emitter, shape_extended_number(trees, shape), unread);
        put_store(code, CELL(R_RECORD, offset + WORD_BYTES, WORD_BYTES), R0);
        put_store_constant(code, CELL(R_RECORD, offset, WORD_BYTES), 1);
    }
    put_label(code, unread);
}

static void put_keys(struct emitter *emitter, const struct tally_request *request)
{
    const GPtrArray *shapes = request->layout->shapes;
    unsigned text_bytes = tally_text_bytes(shapes, request->key_count);
    int offset = WORK_OFFSET(subject) + (int)sizeof(struct tally_key);

    for (unsigned i = 0; i < request->key_count; i++) {
        const struct shape *shape = shapes->pdata[i];
        emit_key_value(emitter, shape, offset, text_bytes);
        offset += WORD_BYTES + (shape->kind == SHAPE_TEXT ? (int)text_bytes : WORD_BYTES);
    }
}

/*
 * Computes bucket_of() for the amount in R0. A negative amount gets the negated bucket of its
 * magnitude.
 */
static void put_bucket(struct assembly *code, const struct shape *amount)
{
    put_constant(code, R3, 0);
    if (amount->form.kind == FORM_SIGNED) {
        put_move(code, R3, R0);
        put_operation_with(code, BPF_ARSH, R3, 63);
        put_operation(code, BPF_XOR, R0, R3);
        put_operation(code, BPF_SUB, R0, R3);
    }
    put_constant(code, R2, 0);
    for (int shift = 32; shift; shift /= 2) {
        struct label stays = new_label(code);
        put_move(code, R1, R0);
        put_operation_with(code, BPF_RSH, R1, shift);
        put_jump_if(code, R1, BPF_JLT, 1 << BUCKET_BITS, stays);
        put_move(code, R0, R1);
        put_operation_with(code, BPF_ADD, R2, shift << BUCKET_BITS);
        put_label(code, stays);
    }
    put_operation(code, BPF_ADD, R0, R2);
    put_operation(code, BPF_XOR, R0, R3);
    put_operation(code, BPF_SUB, R0, R3);
    put_store(code, KEY_MEMBER(bucket), R0);
}

/*
 * Updates a minimum or a maximum. R9 points at the row, and R8 holds the amount. The old value
 * stays if the comparison `stays` holds.
 */
static void put_extreme(struct emitter *emitter, struct cell extreme, unsigned stays)
{
    struct assembly *code = emitter->code;
    struct label done = new_label(code);

    for (int i = 0; i < MOST_EXCHANGES; i++) {
        put_load(code, R0, extreme);
        put_jump_comparing(code, R0, stays, R8, done);
        if (emitter->host->support.is_modern)
            put_atomic(code, BPF_CMPXCHG, extreme, R8);
        else
            put_store(code, extreme, R8);
    }
    put_label(code, done);
}

static void add_to_tally(struct emitter *emitter, const struct shape *amount)
{
    struct assembly *code = emitter->code;
    put_move(code, R9, R0);
    put_constant(code, R1, 1);
    put_atomic(code, BPF_ADD, MEMBER_CELL(R9, struct tally_value, count), R1);
    if (!amount)
        return;
    bool is_signed = amount->form.kind == FORM_SIGNED;
    struct label is_small = new_label(code);
    put_load(code, R8, WORK(first_tally.least));
    put_atomic(code, BPF_ADD, MEMBER_CELL(R9, struct tally_value, sum), R8);
    put_move(code, R1, R8);
    put_operation_with(code, is_signed ? BPF_ARSH : BPF_RSH, R1, TALLY_LOW_BITS);
    put_jump_if(code, R1, BPF_JEQ, 0, is_small);
    put_atomic(code, BPF_ADD, MEMBER_CELL(R9, struct tally_value, sum_high), R1);
    put_label(code, is_small);
    put_extreme(emitter, MEMBER_CELL(R9, struct tally_value, least),
                is_signed ? BPF_JSLE : BPF_JLE);
    put_extreme(emitter, MEMBER_CELL(R9, struct tally_value, most), is_signed ? BPF_JSGE : BPF_JGE);
}

void emit_tally(struct emitter *emitter, const struct tally_request *request)
{
    struct assembly *code = emitter->code;
    const GPtrArray *shapes = request->layout->shapes;
    const struct shape *amount =
        shapes->len > request->key_count ? shapes->pdata[request->key_count] : NULL;
    struct label no_amount = new_label(code), found = new_label(code), done = new_label(code);
    struct label tried = new_label(code), is_full = new_label(code);
    g_autoptr(Arena) trees = arena_new();

    put_zeros(code, KEY_START, emitter->host->tally_key_bytes);
    emit_probe_number(emitter);
    put_store(code, KEY_MEMBER(probe), R0);
    put_keys(emitter, request);
    put_store_constant(code, KEY_MEMBER(bucket), NO_BUCKET);
    put_store_constant(code, WORK(first_tally.least), 0);
    if (amount) {
        emit_value(emitter, shape_extended_number(trees, amount), no_amount);
        put_store(code, WORK(first_tally.least), R0);
        put_store(code, WORK(first_tally.most), R0);
        put_bucket(code, amount);
    }
    put_label(code, no_amount);
    put_control(code, R1);
    put_load(code, R0, MEMBER_CELL(R1, struct control, period));
    put_store(code, KEY_MEMBER(period), R0);

    put_map_call(code, BPF_FUNC_map_lookup_elem, MAP_TALLIES, KEY_START);
    put_jump_if(code, R0, BPF_JNE, 0, found);
    /* If another CPU has inserted the row first, the second lookup still finds it. */
    put_map_insert(code, MAP_TALLIES, KEY_START, WORK(first_tally), tried);
    put_label(code, tried);
    put_move(code, R9, R0);
    emit_count(code, CONTROL_COUNTER(tally_rows));
    put_map_call(code, BPF_FUNC_map_lookup_elem, MAP_TALLIES, KEY_START);
    put_jump_if(code, R0, BPF_JNE, 0, found);
    /* While interrupts are off, the kernel can allocate only the few rows that it has in stock. */
    put_operation_with(code, BPF_AND, R9, UINT8_MAX);
    put_jump_if(code, R9, BPF_JEQ, (uint8_t)-E2BIG, is_full);
    emit_count(code, CONTROL_COUNTER(missed));
    put_jump(code, done);
    put_label(code, is_full);
    emit_count(code, CONTROL_COUNTER(untallied));
    put_jump(code, done);
    put_label(code, found);
    add_to_tally(emitter, amount);
    put_label(code, done);
}

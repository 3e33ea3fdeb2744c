/*
 * Compiles a walk. Its step is a callback of bpf_loop(), which the verifier checks once however
 * many steps there are. A callback cannot jump to its caller, so it leaves its outcome in a cell.
 */
#include "emitter.h"

#include "value/walk.h"

enum outcome { OUTCOME_GAVE_UP, OUTCOME_ENDED, OUTCOME_FOUND, OUTCOME_FAILED };
/* Newer verifiers check a callback until its state stops changing. */
enum { CALLBACK_PASSES = 3 };

struct walker {
    struct emitter *emitter;
    value_emitter *emit_value;
    const struct walk *walk;
    const struct input *input; /* where a listing goes; NULL if its addresses are not kept */
    struct cell outcome, digest;
};

/* Where the rules' actions lead. */
struct exits {
    struct label skip, end, fail, give_up;
};

struct cell walk_variable_cell(const struct emitter *emitter, unsigned variable)
{
    return CELL(R_RECORD, emitter->walk_variables.offset + variable * WORD_BYTES, WORD_BYTES);
}

static struct exits new_exits(struct assembly *code)
{
    struct exits exits = {.skip = new_label(code)};

    exits.end = new_label(code);
    exits.fail = new_label(code);
    exits.give_up = new_label(code);
    return exits;
}

static void emit_rule(const struct walker *walker, const struct walk_rule *rule, struct exits exits)
{
    struct emitter *emitter = walker->emitter;
    const struct label destinations[] = {
        [WALK_SKIP] = exits.skip, [WALK_END] = exits.end, [WALK_FAIL] = exits.fail};
    struct assembly *code = emitter->code;
    struct label done = new_label(code);

    if (rule->when) {
        walker->emit_value(emitter, rule->when, exits.fail);
        put_jump_if(code, R0, BPF_JEQ, 0, done);
    }
    if (rule->action == WALK_SET) {
        walker->emit_value(emitter, rule->value, exits.fail);
        put_store(code, walk_variable_cell(emitter, rule->variable), R0);
    } else {
        put_jump(code, destinations[rule->action]);
    }
    put_label(code, done);
}

static struct cell item_cell(const struct walker *walker, enum bpf_register base, unsigned word)
{
    return CELL(base, walker->input->data + (LISTED_FIRST_ITEM + word) * WORD_BYTES, WORD_BYTES);
}

/* R1 holds the count. An address that is listed already means that the links form a cycle. */
static void store_item(const struct walker *walker, struct label in_cycle)
{
    struct assembly *code = walker->emitter->code;
    unsigned words = walk_item_words(walker->walk);

    put_load(code, R0, walk_variable_cell(walker->emitter, WALK_ITEM));
    for (unsigned i = 0; i < walker->walk->most_items; i++) {
        put_load(code, R2, item_cell(walker, R_RECORD, i * words));
        put_jump_comparing(code, R2, BPF_JEQ, R0, in_cycle);
    }
    put_operation_with(code, BPF_MUL, R1, (int32_t)words * WORD_BYTES);
    put_operation(code, BPF_ADD, R1, R_RECORD);
    for (unsigned i = 0; i < words; i++) {
        put_load(code, R0, walk_variable_cell(walker->emitter, WALK_ITEM + i));
        put_store(code, item_cell(walker, R1, i), R0);
    }
}

static void list_item(const struct walker *walker, struct exits exits)
{
    struct emitter *emitter = walker->emitter;
    struct assembly *code = emitter->code;

    put_load(code, R1, walk_variable_cell(emitter, WALK_COUNT));
    put_jump_if(code, R1, BPF_JGE, (int32_t)walker->walk->most_items, exits.give_up);
    if (walker->input) {
        store_item(walker, exits.fail);
    } else {
        /* The second walk covers as many elements as the first one listed. */
        put_load(code, R0, walk_variable_cell(emitter, WALK_KEY));
        put_jump_comparing(code, R1, BPF_JGE, R0, exits.give_up);
    }
    put_load(code, R0, walker->digest);
    put_operation_with(code, BPF_MUL, R0, DIGEST_MULTIPLIER);
    put_load(code, R1, walk_variable_cell(emitter, WALK_ITEM));
    put_operation(code, BPF_ADD, R0, R1);
    put_store(code, walker->digest, R0);
}

static void stop_with(const struct walker *walker, struct label label, enum outcome outcome)
{
    put_label(walker->emitter->code, label);
    put_store_constant(walker->emitter->code, walker->outcome, outcome);
    put_exit(walker->emitter->code, LOOP_STOPS);
}

static void emit_step(const struct walker *walker)
{
    struct emitter *emitter = walker->emitter;
    struct assembly *code = emitter->code;
    const struct walk *walk = walker->walk;
    struct cell count = walk_variable_cell(emitter, WALK_COUNT);
    struct exits exits = new_exits(code);
    struct label complete = exits.end, found = new_label(code);

    put_load(code, R_RECORD, CELL(R2, 0, WORD_BYTES));
    if (walk->has_length) {
        put_load(code, R0, count);
        put_load(code, R1, walk_variable_cell(emitter, WALK_LENGTH));
        put_jump_comparing(code, R0, BPF_JEQ, R1, complete);
        exits.end = exits.fail;
    }
    for (unsigned i = walk->first_step; i < walk->rules->len; i++)
        emit_rule(walker, &g_array_index(walk->rules, struct walk_rule, i), exits);
    if (walk->wanted) {
        walker->emit_value(emitter, walk->wanted, exits.fail);
        put_jump_if(code, R0, BPF_JNE, 0, found);
    } else {
        list_item(walker, exits);
    }
    put_load(code, R0, count);
    put_operation_with(code, BPF_ADD, R0, 1);
    put_store(code, count, R0);
    put_label(code, exits.skip);
    put_exit(code, LOOP_GOES_ON);
    stop_with(walker, complete, OUTCOME_ENDED);
    stop_with(walker, found, OUTCOME_FOUND);
    stop_with(walker, exits.fail, OUTCOME_FAILED);
    stop_with(walker, exits.give_up, OUTCOME_GAVE_UP);
}

static void emit_loop(const struct walker *walker)
{
    struct assembly *code = walker->emitter->code;
    struct label step = new_label(code);
    unsigned lines = code->lines->len, repeated = code->repeated;

    put_callback_start(code, step);
    emit_step(walker);
    put_callback_end(code);
    code->repeated += CALLBACK_PASSES * (code->lines->len - lines + code->repeated - repeated);
    emit_callback_loop(code, step, MOST_WALK_STEPS, walker->digest);
}

/* The operands may have walks of their own, so they come before this walk's variables. */
static void take_variables(const struct walker *walker, const struct expr *expr, struct label fail)
{
    struct emitter *emitter = walker->emitter;

    walker->emit_value(emitter, expr->a, fail);
    struct cell root = keep_result(emitter);

    if (expr->b)
        walker->emit_value(emitter, expr->b, fail);
    emitter->walk_variables = take_temporary(emitter);
    for (unsigned i = 1; i < WALK_VARIABLE_COUNT; i++)
        take_temporary(emitter);
    put_zeros(emitter->code, emitter->walk_variables, WALK_VARIABLE_COUNT * WORD_BYTES);
    put_store(emitter->code, walk_variable_cell(emitter, WALK_KEY), R0);
    put_load(emitter->code, R0, root);
    put_store(emitter->code, walk_variable_cell(emitter, WALK_ROOT), R0);
}

/* Leaves the outcome in R0. */
static struct walker run_walk(struct emitter *emitter, value_emitter *emit_part,
                              const struct expr *expr, const struct input *input, struct label fail)
{
    struct assembly *code = emitter->code;
    struct walker walker = {
        .emitter = emitter, .emit_value = emit_part, .walk = expr->walk, .input = input};
    struct exits exits = {.end = new_label(code), .fail = fail};

    take_variables(&walker, expr, fail);
    walker.outcome = take_temporary(emitter);
    walker.digest = take_temporary(emitter);
    put_store_constant(code, walker.outcome, OUTCOME_ENDED);
    put_store_constant(code, walker.digest, 0);
    for (unsigned i = 0; i < walker.walk->first_step; i++)
        emit_rule(&walker, &g_array_index(walker.walk->rules, struct walk_rule, i), exits);
    put_store_constant(code, walker.outcome, OUTCOME_GAVE_UP);
    emit_loop(&walker);
    put_label(code, exits.end);
    put_load(code, R0, walker.outcome);
    return walker;
}

void emit_listing(struct emitter *emitter, value_emitter *emit_part, const struct input *input,
                  struct label unread)
{
    struct assembly *code = emitter->code;
    struct label done = new_label(code);

    put_zeros(code, CELL(R_RECORD, input->data, WORD_BYTES), input->size);
    struct walker walker = run_walk(emitter, emit_part, input->expr, input, unread);

    /* A plain list is shown as far as it goes. A container that contradicts itself is not. */
    if (walker.walk->has_length)
        put_jump_if(code, R0, BPF_JEQ, OUTCOME_FAILED, unread);
    put_load(code, R1, walk_variable_cell(emitter, WALK_COUNT));
    put_store(code, CELL(R_RECORD, input->data + LISTED_COUNT * WORD_BYTES, WORD_BYTES), R1);
    put_load(code, R1, walker.digest);
    put_store(code, CELL(R_RECORD, input->data + LISTED_DIGEST * WORD_BYTES, WORD_BYTES), R1);
    put_store_constant(code, HEAD(input, state), INPUT_WHOLE);
    put_jump_if(code, R0, BPF_JEQ, OUTCOME_ENDED, done);
    put_store_constant(code, HEAD(input, state), INPUT_CUT);
    put_label(code, done);
}

void emit_walk(struct emitter *emitter, value_emitter *emit_part, const struct expr *expr,
               struct label fail)
{
    if (!emitter->host->support.is_modern)
        return put_jump(emitter->code, fail);
    struct walker walker = run_walk(emitter, emit_part, expr, NULL, fail);

    if (expr->op == EXPR_DIGEST)
        return put_load(emitter->code, R0, walker.digest);
    struct label done = new_label(emitter->code);

    put_move(emitter->code, R1, R0);
    put_constant(emitter->code, R0, 0);
    if (expr->width == FOUND_OR_ZERO)
        put_jump_if(emitter->code, R1, BPF_JEQ, OUTCOME_ENDED, done);
    put_jump_if(emitter->code, R1, BPF_JNE, OUTCOME_FOUND, fail);
    put_load(emitter->code, R0,
             walk_variable_cell(emitter, walker.walk->has_values ? WALK_VALUE : WALK_ITEM));
    put_label(emitter->code, done);
}

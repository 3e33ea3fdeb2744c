/* Compiles expression trees into instructions that compute exactly what expr_evaluate() does. */
#include "emit_fentry.h"
#include "emit_system_calls.h"
#include "emitter.h"
#include "interrupt_level.h"

enum { WORD_BITS = 64 };

/* Such a constant is too far below zero to be an offset. */
static bool has_kernel_address(const struct expr *expr)
{
    enum { LOWEST_OFFSET = -(1 << 20) };

    return expr && ((expr->op == EXPR_CONSTANT && (int64_t)expr->value < LOWEST_OFFSET) ||
                    has_kernel_address(expr->a) || has_kernel_address(expr->b) ||
                    has_kernel_address(expr->c));
}

enum address_space space_of_address(const struct emitter *emitter, enum address_space space,
                                    const struct expr *address)
{
    bool is_of_system_call = emitter->phase != PHASE_NONE && !has_kernel_address(address);
    bool is_user_only = space == SPACE_OWN && (emitter->is_user || is_of_system_call) &&
                        !expr_uses_context(address, CONTEXT_TASK);
    return is_user_only ? SPACE_USER : space;
}

static void emit_register(struct emitter *emitter, unsigned number, struct label fail)
{
    emitter->registers |= REGISTER_BIT(number);
    if (emitter->phase != PHASE_NONE)
        emit_system_call_register(emitter, number, fail);
    else if (emitter->fentry)
        emit_fentry_register(emitter, number, fail);
    else if (emitter->is_raw_tracepoint)
        put_load(emitter->code, R0, CELL(R_CONTEXT, number * WORD_BYTES, WORD_BYTES));
    else
        put_load(emitter->code, R0, saved_register(emitter->host->arch, number));
}

static void add_constant(struct emitter *emitter, uint64_t constant)
{
    put_constant(emitter->code, R1, constant);
    put_operation(emitter->code, BPF_ADD, R0, R1);
}

static void emit_address(struct emitter *emitter, uint64_t address, struct label fail)
{
    if (!emitter->is_user) {
        uint64_t running = host_address(emitter->host, emitter->target, address);
        return running ? put_constant(emitter->code, R0, running) : put_jump(emitter->code, fail);
    }
    if (!binary_is_position_independent(emitter->target->image->binary))
        return put_constant(emitter->code, R0, address);
    /* At a return the program counter is the caller's. */
    emitter->needs_function |= emitter->is_return;
    if (emitter->is_return)
        put_load(emitter->code, R0, WORK(function));
    else
        emit_register(emitter, emitter->host->arch->program_counter, fail);
    add_constant(emitter, address - emitter->address);
}

/* The verifier allows arithmetic on a pointer only after a store and a load. */
static void emit_as_number(struct emitter *emitter, enum bpf_register pointer)
{
    struct cell cell = take_temporary(emitter);
    put_store(emitter->code, cell, pointer);
    put_load(emitter->code, R0, cell);
}

static void emit_opening_address(struct emitter *emitter)
{
    emit_as_number(emitter, R_RECORD);
    put_load(emitter->code, R1, PAIRING_HEAD(R_RECORD, opening_offset));
    put_operation(emitter->code, BPF_ADD, R0, R1);
    put_operation_with(emitter->code, BPF_ADD, R0, CARRIED_BLOCK_OFFSET);
}

static void emit_in_interrupt(struct emitter *emitter, struct label fail)
{
    struct assembly *code = emitter->code;
    struct label in_interrupt = new_label(code), done = new_label(code);

    emit_jump_if_off_task_stack(emitter, in_interrupt, fail);
    put_constant(code, R0, false);
    put_jump(code, done);
    put_label(code, in_interrupt);
    put_constant(code, R0, true);
    put_label(code, done);
}

static void emit_context(struct emitter *emitter, enum context context, struct label fail)
{
    struct assembly *code = emitter->code;
    switch (context) {
    case CONTEXT_PID:
        return put_load(code, R0, HEADER(pid));
    case CONTEXT_TID:
        return put_load(code, R0, HEADER(tid));
    case CONTEXT_CPU:
        return put_load(code, R0, HEADER(cpu));
    case CONTEXT_TIME:
        emitter->needs_time = true;
        return put_load(code, R0, HEADER(time));
    case CONTEXT_COMM:
        put_address(code, R1, R_RECORD, WORK_OFFSET(comm));
        put_constant(code, R2, WORK(comm).size);
        put_call(code, BPF_FUNC_get_current_comm);
        put_address(code, R0, R_RECORD, WORK_OFFSET(comm));
        return emit_as_number(emitter, R0);
    case CONTEXT_EVENT:
        return emit_as_number(emitter, R_CONTEXT);
    case CONTEXT_OPENING:
        return emit_opening_address(emitter);
    case CONTEXT_OBJECT:
        put_address(code, R0, R_RECORD, WORK_OFFSET(object));
        return emit_as_number(emitter, R0);
    case CONTEXT_SYSTEM_CALL:
        return put_load(code, R0, WORK(system_call));
    case CONTEXT_FUNCTION_NAME:
        return put_jump(code, fail);
    case CONTEXT_SYSTEM_CALL_NAME:
        return emit_system_call_name(emitter);
    case CONTEXT_IN_INTERRUPT:
        return emit_in_interrupt(emitter, fail);
    case CONTEXT_INTERRUPT_LEVEL:
        if (!emitter->host->preempt_count.is_known)
            return put_jump(code, fail);
        return emit_interrupt_level(code, emitter->host, emitter->probe, take_temporary(emitter));
    case CONTEXT_USER_REGISTERS:
        put_user_registers(code);
        return emit_as_number(emitter, R0);
    case CONTEXT_COOKIE:
        put_move(code, R1, R_CONTEXT);
        return put_call(code, BPF_FUNC_get_attach_cookie);
    case CONTEXT_CALL:
        if (emitter->fentry)
            return emit_as_number(emitter, R_CONTEXT);
        put_move(code, R1, R_CONTEXT);
        put_kfunc_call(code, emitter->host->session_cookie);
        return emit_as_number(emitter, R0);
    case CONTEXT_THREAD_POINTER:
        if (host_offset(emitter->host, TASK_THREAD_POINTER) < 0)
            return put_jump(code, fail);
        put_call(code, BPF_FUNC_get_current_task);
        return emit_read_word(emitter, SPACE_KERNEL,
                              host_offset(emitter->host, TASK_THREAD_POINTER), sizeof(uint64_t),
                              fail);
    default:
        return put_call(code, BPF_FUNC_get_current_task);
    }
}

static void keep_low_bits(struct assembly *code, unsigned width, unsigned shift_back)
{
    if (width >= WORD_BITS)
        return;
    put_operation_with(code, BPF_LSH, R0, (int32_t)(WORD_BITS - width));
    put_operation_with(code, shift_back, R0, (int32_t)(WORD_BITS - width));
}

static void emit_load(struct emitter *emitter, const struct expr *load, struct label fail)
{
    unsigned size = load->value;
    bool is_whole = !(size & (size - 1));
    int64_t offset;
    const struct expr *base = expr_base(load->a, &offset);

    if (load->space == SPACE_RECORD) {
        put_load(emitter->code, R0,
                 CELL(R_RECORD, load->a->value, is_whole ? size : sizeof(uint64_t)));
        return keep_low_bits(emitter->code, is_whole ? WORD_BITS : size * 8, BPF_RSH);
    }
    bool is_field = base->op == EXPR_CONTEXT && base->value == CONTEXT_EVENT;
    if (is_field && is_whole && offset >= (int64_t)sizeof(uint64_t) && offset < PAGE_BYTES / 2 &&
        offset % size == 0)
        return put_load(emitter->code, R0, CELL(R_CONTEXT, offset, size));
    emit_value(emitter, load->a, fail);
    emit_read_word(emitter, space_of_address(emitter, load->space, load->a), 0, size, fail);
}

static void emit_choice(struct emitter *emitter, const struct expr *choice, struct label fail)
{
    struct assembly *code = emitter->code;
    struct label otherwise = new_label(code), done = new_label(code);

    emit_value(emitter, choice->a, fail);
    put_jump_if(code, R0, BPF_JEQ, 0, choice->c->op == EXPR_UNKNOWN ? fail : otherwise);
    emit_value(emitter, choice->b, fail);
    if (choice->c->op == EXPR_UNKNOWN)
        return;
    put_jump(code, done);
    put_label(code, otherwise);
    emit_value(emitter, choice->c, fail);
    put_label(code, done);
}

/*
 * Jumps to `decided` if this operand alone decides the result. If the operand has no value, this
 * sets the cell.
 */
static void emit_side(struct emitter *emitter, const struct expr *logic, const struct expr *side,
                      struct cell is_unknown, struct label decided)
{
    struct assembly *code = emitter->code;
    struct label unknown = new_label(code), done = new_label(code);

    emit_value(emitter, side, unknown);
    put_jump_if(code, R0, logic->op == EXPR_BOTH ? BPF_JEQ : BPF_JNE, 0, decided);
    put_jump(code, done);
    put_label(code, unknown);
    put_store_constant(code, is_unknown, true);
    put_label(code, done);
}

static void emit_logic(struct emitter *emitter, const struct expr *logic, struct label fail)
{
    struct assembly *code = emitter->code;
    struct label decided = new_label(code), done = new_label(code);
    struct cell is_unknown = take_temporary(emitter);

    put_store_constant(code, is_unknown, false);
    emit_side(emitter, logic, logic->a, is_unknown, decided);
    emit_side(emitter, logic, logic->b, is_unknown, decided);
    put_load(code, R0, is_unknown);
    put_jump_if(code, R0, BPF_JNE, 0, fail);
    put_constant(code, R0, logic->op == EXPR_BOTH);
    put_jump(code, done);
    put_label(code, decided);
    put_constant(code, R0, logic->op != EXPR_BOTH);
    put_label(code, done);
}

/* Negates the register if `sign` is all ones, and leaves it if that is 0. */
static void apply_sign(struct assembly *code, enum bpf_register number, enum bpf_register sign)
{
    put_operation(code, BPF_XOR, number, sign);
    put_operation(code, BPF_SUB, number, sign);
}

/* Older kernels have only unsigned division. */
static void emit_signed_division(struct assembly *code, unsigned op)
{
    put_move(code, R2, R0);
    put_operation_with(code, BPF_ARSH, R2, WORD_BITS - 1);
    put_move(code, R3, R1);
    put_operation_with(code, BPF_ARSH, R3, WORD_BITS - 1);
    apply_sign(code, R0, R2);
    apply_sign(code, R1, R3);
    put_operation(code, op, R0, R1);
    if (op == BPF_DIV)
        put_operation(code, BPF_XOR, R2, R3);
    apply_sign(code, R0, R2);
}

static void emit_shift(struct assembly *code, unsigned op)
{
    struct label fits = new_label(code);
    put_jump_if(code, R1, BPF_JLT, WORD_BITS, fits);
    if (op != BPF_ARSH)
        put_constant(code, R0, 0);
    put_constant(code, R1, WORD_BITS - 1);
    put_label(code, fits);
    put_operation(code, op, R0, R1);
}

static void emit_comparison(struct assembly *code, unsigned test)
{
    struct label holds = new_label(code);
    put_move(code, R2, R0);
    put_constant(code, R0, 1);
    put_jump_comparing(code, R2, test, R1, holds);
    put_constant(code, R0, 0);
    put_label(code, holds);
}

/* R0 and R1 hold the operands. */
static void emit_operation(struct assembly *code, enum expr_op op, struct label fail)
{
    static const uint8_t codes[] = {[EXPR_ADD] = BPF_ADD,
                                    [EXPR_SUBTRACT] = BPF_SUB,
                                    [EXPR_MULTIPLY] = BPF_MUL,
                                    [EXPR_DIVIDE] = BPF_DIV,
                                    [EXPR_DIVIDE_UNSIGNED] = BPF_DIV,
                                    [EXPR_MODULO] = BPF_MOD,
                                    [EXPR_MODULO_UNSIGNED] = BPF_MOD,
                                    [EXPR_AND] = BPF_AND,
                                    [EXPR_OR] = BPF_OR,
                                    [EXPR_XOR] = BPF_XOR,
                                    [EXPR_SHIFT_LEFT] = BPF_LSH,
                                    [EXPR_SHIFT_RIGHT] = BPF_RSH,
                                    [EXPR_SHIFT_RIGHT_SIGNED] = BPF_ARSH,
                                    [EXPR_EQUAL] = BPF_JEQ,
                                    [EXPR_LESS] = BPF_JSLT,
                                    [EXPR_LESS_UNSIGNED] = BPF_JLT};

    switch (op) {
    case EXPR_DIVIDE:
    case EXPR_MODULO:
        put_jump_if(code, R1, BPF_JEQ, 0, fail);
        return emit_signed_division(code, codes[op]);
    case EXPR_DIVIDE_UNSIGNED:
    case EXPR_MODULO_UNSIGNED:
        put_jump_if(code, R1, BPF_JEQ, 0, fail);
        return put_operation(code, codes[op], R0, R1);
    case EXPR_SHIFT_LEFT:
    case EXPR_SHIFT_RIGHT:
    case EXPR_SHIFT_RIGHT_SIGNED:
        return emit_shift(code, codes[op]);
    case EXPR_EQUAL:
    case EXPR_LESS:
    case EXPR_LESS_UNSIGNED:
        return emit_comparison(code, codes[op]);
    default:
        return put_operation(code, codes[op], R0, R1);
    }
}

static struct cell emit_kept(struct emitter *emitter, const struct expr *expr, struct label fail)
{
    if (!expr)
        return (struct cell){0};
    emit_value(emitter, expr, fail);
    return keep_result(emitter);
}

static void emit_binary(struct emitter *emitter, const struct expr *expr, struct label fail)
{
    if (expr->b->op == EXPR_CONSTANT) {
        emit_value(emitter, expr->a, fail);
        put_constant(emitter->code, R1, expr->b->value);
    } else {
        struct cell first = emit_kept(emitter, expr->a, fail);
        emit_value(emitter, expr->b, fail);
        put_move(emitter->code, R1, R0);
        put_load(emitter->code, R0, first);
    }
    emit_operation(emitter->code, expr->op, fail);
}

static void emit_text_operation(struct emitter *emitter, const struct expr *expr, struct label fail)
{
    struct cell first = emit_kept(emitter, expr->a, fail);
    struct cell second = emit_kept(emitter, expr->b, fail);

    if (expr->op == EXPR_PATH)
        return emit_path(emitter, expr->offsets, first, second, fail);
    struct text_source source = {.address = first,
                                 .length = second,
                                 .space = space_of_address(emitter, expr->space, expr->a),
                                 .extent = expr->test->extent};
    emit_match(emitter, &source, expr->test, fail);
}

static void emit_node(struct emitter *emitter, const struct expr *expr, struct label fail)
{
    switch (expr->op) {
    case EXPR_CONSTANT:
        return put_constant(emitter->code, R0, expr->value);
    case EXPR_REGISTER:
        return emit_register(emitter, expr->value, fail);
    case EXPR_ADDRESS:
        return emit_address(emitter, expr->value, fail);
    case EXPR_CONTEXT:
        return emit_context(emitter, expr->value, fail);
    case EXPR_LOAD:
        return emit_load(emitter, expr, fail);
    case EXPR_BITS:
        emit_value(emitter, expr->a, fail);
        if (expr->value)
            put_operation_with(emitter->code, BPF_RSH, R0, (int32_t)expr->value);
        return keep_low_bits(emitter->code, expr->width, BPF_RSH);
    case EXPR_SIGNED:
        emit_value(emitter, expr->a, fail);
        return keep_low_bits(emitter->code, MAX(expr->width, 1), BPF_ARSH);
    case EXPR_CHOOSE:
        return emit_choice(emitter, expr, fail);
    case EXPR_BOTH:
    case EXPR_EITHER:
        return emit_logic(emitter, expr, fail);
    case EXPR_MATCH:
    case EXPR_PATH:
        return emit_text_operation(emitter, expr, fail);
    case EXPR_FOUND:
    case EXPR_DIGEST:
        return emit_walk(emitter, emit_value, expr, fail);
    case EXPR_WALK_VARIABLE:
        return put_load(emitter->code, R0, walk_variable_cell(emitter, expr->value));
    case EXPR_VECTOR:
    case EXPR_LISTED:
    case EXPR_UNKNOWN:
    case EXPR_FIELD:
    case EXPR_SAVED:
    case EXPR_PASSED:
        return put_jump(emitter->code, fail);
    default:
        return emit_binary(emitter, expr, fail);
    }
}

void emit_value(struct emitter *emitter, const struct expr *expr, struct label fail)
{
    unsigned temporaries = emitter->temporaries;
    emitter->is_too_complex |= expr->size == UINT16_MAX;
    if (!emitter->is_too_complex)
        emit_node(emitter, expr, fail);
    emitter->temporaries = temporaries;
}

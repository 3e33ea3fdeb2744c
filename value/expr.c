#include "value/expr.h"

#include "value/text_match.h"

/* The fake address at which a machine_state holds the task's name. */
#define COMM_ADDRESS (UINT64_C(1) << 62)

static uint64_t low_mask(unsigned width)
{
    return width >= 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

static uint64_t sign_extend(uint64_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (CLAMP(width, 1, 64) - 1);
    return ((value & low_mask(width)) ^ sign) - sign;
}

const struct expr *expr_of(struct arena *trees, struct expr node)
{
    unsigned size =
        1 + (node.a ? node.a->size : 0) + (node.b ? node.b->size : 0) + (node.c ? node.c->size : 0);

    node.size = MIN(size, UINT16_MAX);
    return arena_share(trees, &node, sizeof(node));
}

const struct expr *expr_constant(struct arena *trees, uint64_t value)
{
    return expr_of(trees, (struct expr){.op = EXPR_CONSTANT, .value = value});
}

const struct expr *expr_register(struct arena *trees, unsigned number)
{
    return expr_of(trees, (struct expr){.op = EXPR_REGISTER, .value = number});
}

const struct expr *expr_vector(struct arena *trees, unsigned number, unsigned word)
{
    return expr_of(trees, (struct expr){.op = EXPR_VECTOR, .value = number, .width = word});
}

const struct expr *expr_address(struct arena *trees, uint64_t link_address)
{
    return expr_of(trees, (struct expr){.op = EXPR_ADDRESS, .value = link_address});
}

const struct expr *expr_load(struct arena *trees, const struct expr *address, unsigned size)
{
    return expr_of(trees, (struct expr){.op = EXPR_LOAD, .value = size, .a = address});
}

const struct expr *expr_load_in(struct arena *trees, enum address_space space,
                                const struct expr *address, unsigned size)
{
    return expr_of(trees,
                   (struct expr){.op = EXPR_LOAD, .space = space, .value = size, .a = address});
}

const struct expr *expr_context(struct arena *trees, enum context context)
{
    return expr_of(trees, (struct expr){.op = EXPR_CONTEXT, .value = context});
}

const struct expr *expr_field(struct arena *trees, const char *name)
{
    return expr_of(trees, (struct expr){.op = EXPR_FIELD, .name = g_intern_string(name)});
}

const struct expr *expr_unknown(struct arena *trees)
{
    return expr_of(trees, (struct expr){.op = EXPR_UNKNOWN});
}

const struct expr *expr_not(struct arena *trees, const struct expr *a)
{
    return expr_binary(trees, EXPR_EQUAL, a, expr_constant(trees, 0));
}

const struct expr *expr_low_bits(const struct expr *expr, unsigned width)
{
    for (;;) {
        bool extends = expr->op == EXPR_SIGNED || (expr->op == EXPR_BITS && !expr->value);
        if (!extends || expr->width < width)
            return expr;
        expr = expr->a;
    }
}

const struct expr *expr_bits(struct arena *trees, const struct expr *a, unsigned from,
                             unsigned width)
{
    if (from >= 64 || !width)
        return expr_constant(trees, 0);
    width = MIN(width, 64 - from);
    a = expr_low_bits(a, from + width);
    if (a->op == EXPR_CONSTANT)
        return expr_constant(trees, a->value >> from & low_mask(width));
    if (width == 64)
        return a;
    if (a->op == EXPR_BITS)
        return expr_bits(trees, a->a, a->value + from,
                         a->width > from ? MIN(width, a->width - from) : 0);
    if (a->op == EXPR_LOAD && !from && width >= a->value * 8)
        return a;
    if (a->op == EXPR_LOAD && from % 8 == 0 && (width == 8 || width == 16 || width == 32) &&
        from + width <= a->value * 8)
        return expr_of(trees, (struct expr){.op = EXPR_LOAD,
                                            .space = a->space,
                                            .value = width / 8,
                                            .a = expr_offset(trees, a->a, from / 8)});
    return expr_of(trees, (struct expr){.op = EXPR_BITS, .width = width, .value = from, .a = a});
}

const struct expr *expr_signed(struct arena *trees, const struct expr *a, unsigned width)
{
    if (width >= 64)
        return a;
    a = expr_low_bits(a, width);
    if (a->op == EXPR_CONSTANT)
        return expr_constant(trees, sign_extend(a->value, width));
    return expr_of(trees, (struct expr){.op = EXPR_SIGNED, .width = width, .a = a});
}

const struct expr *expr_base(const struct expr *expr, int64_t *offset)
{
    bool adds_constant = expr->op == EXPR_ADD && expr->b->op == EXPR_CONSTANT;
    *offset = adds_constant ? (int64_t)expr->b->value : 0;
    return adds_constant ? expr->a : expr;
}

const struct expr *expr_offset(struct arena *trees, const struct expr *a, uint64_t offset)
{
    int64_t earlier;
    if (!offset)
        return a;
    if (a->op == EXPR_CONSTANT || a->op == EXPR_ADDRESS)
        return expr_of(trees, (struct expr){.op = a->op, .value = a->value + offset});
    a = expr_base(a, &earlier);
    offset += earlier;
    if (!offset)
        return a;
    return expr_of(trees, (struct expr){.op = EXPR_ADD, .a = a, .b = expr_constant(trees, offset)});
}

static bool divide(enum expr_op op, uint64_t a, uint64_t b, uint64_t *result)
{
    if (!b)
        return false;
    if (op == EXPR_DIVIDE_UNSIGNED || op == EXPR_MODULO_UNSIGNED)
        *result = op == EXPR_DIVIDE_UNSIGNED ? a / b : a % b;
    else if (b == UINT64_MAX) /* INT64_MIN / -1 would trap */
        *result = op == EXPR_DIVIDE ? -a : 0;
    else
        *result = op == EXPR_DIVIDE ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b;
    return true;
}

static bool apply(enum expr_op op, uint64_t a, uint64_t b, uint64_t *result)
{
    switch (op) {
    case EXPR_ADD:
        return *result = a + b, true;
    case EXPR_SUBTRACT:
        return *result = a - b, true;
    case EXPR_MULTIPLY:
        return *result = a * b, true;
    case EXPR_AND:
        return *result = a & b, true;
    case EXPR_OR:
        return *result = a | b, true;
    case EXPR_XOR:
        return *result = a ^ b, true;
    case EXPR_SHIFT_LEFT:
        return *result = b < 64 ? a << b : 0, true;
    case EXPR_SHIFT_RIGHT:
        return *result = b < 64 ? a >> b : 0, true;
    case EXPR_SHIFT_RIGHT_SIGNED:
        return *result = (int64_t)a >> MIN(b, 63), true;
    case EXPR_EQUAL:
        return *result = a == b, true;
    case EXPR_LESS:
        return *result = (int64_t)a < (int64_t)b, true;
    case EXPR_LESS_UNSIGNED:
        return *result = a < b, true;
    case EXPR_BOTH:
        return *result = a && b, true;
    case EXPR_EITHER:
        return *result = a || b, true;
    default:
        return divide(op, a, b, result);
    }
}

const struct expr *expr_binary(struct arena *trees, enum expr_op op, const struct expr *a,
                               const struct expr *b)
{
    uint64_t result;
    if (a->op == EXPR_CONSTANT && b->op == EXPR_CONSTANT && apply(op, a->value, b->value, &result))
        return expr_constant(trees, result);
    if (a->op == EXPR_CONSTANT && (op == EXPR_ADD || op == EXPR_AND))
        return expr_binary(trees, op, b, a);
    if (b->op == EXPR_CONSTANT) {
        if (op == EXPR_ADD || op == EXPR_SUBTRACT)
            return expr_offset(trees, a, op == EXPR_ADD ? b->value : -b->value);
        if (op == EXPR_AND && !(b->value & (b->value + 1)))
            return expr_bits(trees, a, 0, __builtin_popcountll(b->value));
        if (op == EXPR_SHIFT_RIGHT && b->value < 64)
            return expr_bits(trees, a, b->value, 64);
        /* gcc writes a sign extension as a pair of shifts. */
        if (op == EXPR_SHIFT_RIGHT_SIGNED && b->value < 64 && a->op == EXPR_SHIFT_LEFT &&
            expr_equal(a->b, b))
            return expr_signed(trees, a->a, 64 - b->value);
    }
    return expr_of(trees, (struct expr){.op = op, .a = a, .b = b});
}

const struct expr *expr_choose(struct arena *trees, const struct expr *condition,
                               const struct expr *then, const struct expr *otherwise)
{
    if (condition->op == EXPR_CONSTANT)
        return condition->value ? then : otherwise;
    return expr_of(trees,
                   (struct expr){.op = EXPR_CHOOSE, .a = condition, .b = then, .c = otherwise});
}

const struct expr *expr_rebuild(struct arena *trees, const struct expr *model, const struct expr *a,
                                const struct expr *b, const struct expr *c)
{
    struct expr node = *model;
    if (a == model->a && b == model->b && c == model->c)
        return model;
    node.a = a;
    node.b = b;
    node.c = c;
    return expr_of(trees, node);
}

const struct expr *expr_in_user_space(struct arena *trees, const struct expr *expr)
{
    if (!expr_contains(expr, EXPR_LOAD))
        return expr;
    if (expr->op != EXPR_LOAD)
        return expr_rebuild(trees, expr, expr_in_user_space(trees, expr->a),
                            expr_in_user_space(trees, expr->b), expr_in_user_space(trees, expr->c));
    struct expr load = *expr;
    load.space = SPACE_USER;
    return expr_of(trees, load);
}

bool expr_equal(const struct expr *a, const struct expr *b)
{
    if (a == b || !a || !b)
        return a == b;
    return a->op == b->op && a->space == b->space && a->value == b->value && a->width == b->width &&
           expr_equal(a->a, b->a) && expr_equal(a->b, b->b) && expr_equal(a->c, b->c);
}

bool expr_contains(const struct expr *expr, enum expr_op op)
{
    return expr && (expr->op == op || expr_contains(expr->a, op) || expr_contains(expr->b, op) ||
                    expr_contains(expr->c, op));
}

bool expr_is_never_known(const struct expr *expr)
{
    if (!expr || expr->op == EXPR_UNKNOWN)
        return expr;
    if (expr_is_never_known(expr->a))
        return true;
    return expr->op == EXPR_CHOOSE ? expr_is_never_known(expr->b) && expr_is_never_known(expr->c)
                                   : expr_is_never_known(expr->b) || expr_is_never_known(expr->c);
}

bool expr_has_walk(const struct expr *expr)
{
    return expr_contains(expr, EXPR_LISTED) || expr_contains(expr, EXPR_FOUND);
}

bool expr_uses_context(const struct expr *expr, enum context context)
{
    return expr && ((expr->op == EXPR_CONTEXT && expr->value == context) ||
                    expr_uses_context(expr->a, context) || expr_uses_context(expr->b, context) ||
                    expr_uses_context(expr->c, context));
}

uint64_t expr_registers(const struct expr *expr)
{
    if (!expr || expr->op == EXPR_SAVED)
        return 0;
    if (expr->op == EXPR_REGISTER)
        return REGISTER_BIT(expr->value);
    if (expr->op == EXPR_VECTOR)
        return VECTOR_REGISTERS_BIT;
    return expr_registers(expr->a) | expr_registers(expr->b) | expr_registers(expr->c);
}

struct bytes machine_memory_at(const struct machine_state *state, uint64_t address)
{
    uint64_t offset = address - state->memory_address;
    if (offset < state->memory_size)
        return bytes_at(state->memory + offset, state->memory_size - offset);
    if (state->comm && address == COMM_ADDRESS)
        return bytes_at(state->comm, strlen(state->comm) + 1);
    return state->read_elsewhere ? state->read_elsewhere(state->event, address) : (struct bytes){0};
}

static bool evaluate_logic(const struct expr *expr, const struct machine_state *state,
                           uint64_t *result)
{
    bool decisive = expr->op == EXPR_EITHER;
    uint64_t a = 0, b = 0;
    bool has_a = expr_evaluate(expr->a, state, &a), has_b = expr_evaluate(expr->b, state, &b);
    bool is_decided = (has_a && (bool)a == decisive) || (has_b && (bool)b == decisive);

    *result = is_decided ? decisive : !decisive;
    return is_decided || (has_a && has_b);
}

static bool evaluate_match(const struct expr *expr, const struct machine_state *state,
                           uint64_t address, uint64_t *result)
{
    struct bytes text = machine_memory_at(state, address);
    uint64_t length = expr->test->extent.most_bytes;
    if (!text.data || (expr->b && !expr_evaluate(expr->b, state, &length)))
        return false;
    text.size = MIN(text.size, length);
    if (expr->test->extent.ends_at_zero)
        text.size = strnlen((const char *)text.data, text.size);
    bool is_cut = expr->b ? text.size < length && !expr->test->extent.ends_at_zero
                          : text.size == length && !expr->test->extent.is_all;
    return text_match(expr->test, (struct text_subject){.bytes = text, .is_cut = is_cut}, result);
}

static bool evaluate_field(const struct expr *expr, const struct machine_state *state,
                           uint64_t *result)
{
    bool is_match = expr->op == EXPR_MATCH;
    struct field_content content;

    if (!state->read_field ||
        !state->read_field(state->event, is_match ? expr->a->name : expr->name, &content))
        return false;
    *result = content.number;
    return !is_match || text_match(expr->test, content.text, result);
}

static bool evaluate_context(enum context context, const struct machine_state *state,
                             uint64_t *result)
{
    if (!state->contexts || context == CONTEXT_TASK || context == CONTEXT_THREAD_POINTER ||
        (context == CONTEXT_CPU && state->contexts[context] == UNKNOWN_CPU))
        return false;
    if (context == CONTEXT_COMM)
        *result = COMM_ADDRESS;
    else
        *result = context == CONTEXT_EVENT ? state->memory_address : state->contexts[context];
    return true;
}

bool expr_evaluate(const struct expr *expr, const struct machine_state *state, uint64_t *result)
{
    uint64_t a = 0, b;
    struct bytes memory;

    /* A register plus an offset is the commonest tree by far. */
    if (expr->op == EXPR_ADD && expr->a->op == EXPR_REGISTER && expr->b->op == EXPR_CONSTANT &&
        state->known_registers & REGISTER_BIT(expr->a->value))
        return *result = state->registers[expr->a->value] + expr->b->value, true;
    if (expr->op == EXPR_BOTH || expr->op == EXPR_EITHER)
        return evaluate_logic(expr, state, result);
    if (expr->op == EXPR_FIELD || (expr->op == EXPR_MATCH && expr->space == SPACE_RECORD))
        return evaluate_field(expr, state, result);
    if (expr->a && !expr_evaluate(expr->a, state, &a))
        return false;
    switch (expr->op) {
    case EXPR_CONSTANT:
        return *result = expr->value, true;
    case EXPR_ADDRESS:
        return *result = expr->value + state->bias, true;
    case EXPR_REGISTER:
        if (!(state->known_registers & REGISTER_BIT(expr->value)))
            return false;
        return *result = state->registers[expr->value], true;
    case EXPR_LOAD:
        memory = machine_memory_at(state, a);
        *result = bytes_number(memory, 0, expr->value);
        return expr->value <= memory.size;
    case EXPR_BITS:
        return *result = a >> expr->value & low_mask(expr->width), true;
    case EXPR_SIGNED:
        return *result = sign_extend(a, expr->width), true;
    case EXPR_CHOOSE:
        return expr_evaluate(a ? expr->b : expr->c, state, result);
    case EXPR_CONTEXT:
        return evaluate_context(expr->value, state, result);
    case EXPR_MATCH:
        return evaluate_match(expr, state, a, result);
    case EXPR_UNKNOWN:
    case EXPR_VECTOR:
    case EXPR_SAVED:
    case EXPR_PASSED:
    case EXPR_PATH:
    case EXPR_LISTED:
    case EXPR_FOUND:
    case EXPR_DIGEST:
    case EXPR_WALK_VARIABLE:
        return false;
    default:
        return expr_evaluate(expr->b, state, &b) && apply(expr->op, a, b, result);
    }
}

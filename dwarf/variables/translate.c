/* Runs a DWARF expression symbolically, on a stack of expression trees. */
#include "translate.h"

#include "../files/compile_units.h"
#include "binary/arch.h"
#include "binary/thread_storage.h"
#include "untyped_arithmetic.h"

enum { MOST_STACK = 32, MOST_BRANCHES = 10, MOST_NODES = 2000, MOST_PIECES = 256 };

static const char malformed[] = "has a malformed location expression";

/* A value on the expression stack, extended to 64 bits. A width of 0 is DWARF's generic type. */
struct operand {
    const struct expr *expr;
    uint8_t width;
    bool is_unsigned, is_float;
    bool is_unextended; /* it is an untyped 32-bit load, or a sum or product with one */
};

struct run {
    const struct translation *context;
    struct debug_info *info;
    const Dwarf_Op *end;
    struct operand stack[MOST_STACK];
    unsigned depth, branches;
    unsigned result_width; /* in bits */
    struct piece result;   /* MEMORY until an operation says otherwise; MISSING once failed */
};

static void fail(struct run *run, const char *why)
{
    if (run->result.kind != PIECE_MISSING)
        run->result = (struct piece){.why_missing = why};
}

static void push_typed(struct run *run, struct operand type, const struct expr *expr)
{
    if (run->depth == MOST_STACK || expr->size > MOST_NODES) {
        fail(run, "has too complex a location expression");
        return;
    }
    if (type.width)
        expr = type.is_unsigned ? expr_bits(run->info->trees, expr, 0, type.width)
                                : expr_signed(run->info->trees, expr, type.width);
    type.expr = expr;
    run->stack[run->depth++] = type;
}

static void push(struct run *run, const struct expr *expr)
{
    push_typed(run, (struct operand){0}, expr);
}

static struct operand peek(struct run *run, uint64_t index)
{
    if (index < run->depth)
        return run->stack[run->depth - 1 - index];
    fail(run, malformed);
    return (struct operand){.expr = expr_constant(run->info->trees, 0)};
}

static struct operand pop(struct run *run)
{
    struct operand top = peek(run, 0);
    run->depth -= run->depth > 0;
    return top;
}

static struct operand pop_integer(struct run *run)
{
    struct operand top = pop(run);
    if (top.is_float)
        fail(run, "is computed in floating point");
    return top;
}

static void push_again(struct run *run, struct operand operand)
{
    push_typed(run, operand, operand.expr);
}

static const struct expr *read_register(struct run *run, uint64_t number)
{
    if (number < run->info->arch->register_count)
        return expr_register(run->info->trees, number);
    /* The decoder does not track vector registers, so nothing else could be checked against the
     * code. */
    const struct place *place = run->context->place;
    if (binary_allows_vectors(run->info->binary) && place && place->instance &&
        place->instance->function->entry == place->address &&
        !instance_prototype(place->instance->function)->lacks_prototype &&
        run->context->address == place->address &&
        number - run->info->arch->first_vector < run->info->arch->vector_count)
        return expr_vector(run->info->trees, number - run->info->arch->first_vector, 0);
    fail(run, "is in a floating-point or vector register, which probes cannot read");
    return expr_constant(run->info->trees, 0);
}

static struct operand type_of(struct run *run, const Dwarf_Op *op)
{
    Dwarf_Die type;
    if (!run->context->attribute ||
        dwarf_getlocation_die(run->context->attribute, op, &type) != 0) {
        fail(run, malformed);
        return (struct operand){0};
    }
    int size = dwarf_bytesize(&type);
    uint64_t encoding = die_number(&type, DW_AT_encoding, 0);
    if (size < 1 || size > 8)
        fail(run, "is computed with more than 64 bits");
    /* clang converts a bool through a base type of one bit. */
    bool is_one_bit = g_str_has_suffix(dwarf_diename(&type) ?: "", "signed_1");
    return (struct operand){
        .width = is_one_bit ? 1 : CLAMP(size, 1, 8) * 8,
        .is_unsigned = encoding != DW_ATE_signed && encoding != DW_ATE_signed_char,
        .is_float = encoding == DW_ATE_float,
    };
}

const struct expr *entry_frame(struct debug_info *info)
{
    return expr_offset(info->trees, expr_register(info->trees, info->arch->stack_pointer),
                       info->arch->entry_frame_offset);
}

static const struct expr *frame_address(struct run *run)
{
    const struct translation *context = run->context;
    const struct expr *frame = context->frame;
    if (!frame && context->frame_at)
        frame = context->frame_at(run->info, context->address);
    if (!frame && context->at_entry)
        frame = entry_frame(run->info);
    if (!frame)
        fail(run, "is in a stack frame that has no unwinding information");
    return frame ?: expr_constant(run->info->trees, 0);
}

static const struct expr *frame_base(struct run *run)
{
    struct translation context = *run->context;
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!context.function || !location_attribute(context.function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation_addr(&attribute, context.address, &ops, &count, 1) != 1) {
        fail(run, "is in a stack frame whose base is not described");
        return expr_constant(run->info->trees, 0);
    }
    context.attribute = &attribute;
    context.function = NULL;
    const struct piece *base = translate(&context, ops, count).pieces;
    if (!base->expr)
        fail(run, base->why_missing ?: malformed);
    else if (base->expr->op == EXPR_REGISTER &&
             base->expr->value == run->info->arch->frame_pointer && context.frame_at &&
             expr_equal(context.frame_at(run->info, context.address), entry_frame(run->info)))
        fail(run, "is in a stack frame that does not exist at this address");
    return base->expr ?: expr_constant(run->info->trees, 0);
}

static void push_entry_value(struct run *run, const Dwarf_Op *op)
{
    struct translation context = *run->context;
    Dwarf_Attribute inner;
    Dwarf_Op *ops;
    size_t count;

    if ((!context.at_entry && !context.place) || !context.attribute ||
        dwarf_getlocation_attr(context.attribute, op, &inner) != 0 ||
        dwarf_getlocation(&inner, &ops, &count) != 0) {
        fail(run, "is optimized out: it was known only at the function's entry");
        return;
    }
    context.attribute = &inner;
    const struct piece *value = translate(&context, ops, count).pieces;
    if (value->expr && context.at_entry)
        push(run, value->expr);
    else if (value->expr && value->kind == PIECE_VALUE && value->expr->op == EXPR_REGISTER)
        push(run, expr_of(run->info->trees, (struct expr){.op = EXPR_SAVED, .a = value->expr}));
    else if (value->expr)
        fail(run, "is optimized out: it was known only at the function's entry");
    else
        fail(run, value->why_missing ?: malformed);
}

static void push_thread_local(struct run *run)
{
    const struct expr *block = thread_storage_block(run->info->binary, run->info->trees);
    const struct expr *offset = pop_integer(run).expr;
    if (block)
        push(run, expr_offset(run->info->trees, block, offset->value));
    if (!block || (offset->op != EXPR_CONSTANT && offset->op != EXPR_ADDRESS))
        fail(run, "is thread-local, in a library whose TLS block cannot be located");
}

/* An operand that lives outside the expression: in .debug_addr, or in a block. */
static void push_outside_operand(struct run *run, const Dwarf_Op *op)
{
    Dwarf_Attribute operand;
    Dwarf_Block block;
    uint64_t value = 0;

    if (!run->context->attribute ||
        dwarf_getlocation_attr(run->context->attribute, op, &operand) != 0) {
        fail(run, malformed);
    } else if (dwarf_formaddr(&operand, &value) == 0) {
        push(run, expr_address(run->info->trees, value));
    } else if (dwarf_formblock(&operand, &block) != 0) {
        dwarf_formudata(&operand, &value);
        push(run, expr_constant(run->info->trees, value));
    } else if (op->atom == DW_OP_implicit_value) {
        run->result =
            (struct piece){.kind = PIECE_BYTES, .bytes = block.data, .bits = block.length * 8};
    } else {
        memcpy(&value, block.data, MIN(block.length, sizeof(value)));
        push_typed(run, type_of(run, op), expr_constant(run->info->trees, value));
    }
}

struct variable_pointee {
    struct pointee pointee;
    struct place place;
    struct variable variable;
};

static struct location locate_pointee(const struct pointee *pointee)
{
    const struct variable_pointee *own = (const struct variable_pointee *)pointee;
    return variable_location(&own->place, &own->variable);
}

static void set_implicit_pointer(struct run *run, const Dwarf_Op *op)
{
    const struct translation *context = run->context;
    Dwarf_Die die;

    if (!context->attribute || dwarf_getlocation_die(context->attribute, op, &die) != 0) {
        fail(run, malformed);
    } else if (!context->place) {
        fail(run, OPTIMIZED_OUT);
    } else {
        struct variable_pointee own = {
            .pointee = {.locate = locate_pointee, .offset = (int64_t)op->number2},
            .place = *context->place,
            .variable = {.name = "", .kind = VARIABLE_LOCAL, .entry = entry_of_die(die)}};
        run->result = (struct piece){.kind = PIECE_POINTER,
                                     .pointee = arena_copy(run->info->trees, &own, sizeof(own))};
    }
}

static void push_load(struct run *run, struct operand type, uint64_t size)
{
    const struct expr *address = pop_integer(run).expr;
    if (size < 1 || size > 8)
        fail(run, malformed);
    else
        push_typed(run, type, expr_load(run->info->trees, address, size));
}

static bool run_comparison(struct run *run, uint8_t atom)
{
    if (atom < DW_OP_eq || atom > DW_OP_ne)
        return false;
    struct operand b = pop_integer(run), a = pop_integer(run);
    enum expr_op op = atom == DW_OP_eq || atom == DW_OP_ne ? EXPR_EQUAL
                      : a.is_unsigned                      ? EXPR_LESS_UNSIGNED
                                                           : EXPR_LESS;
    bool swapped = atom == DW_OP_gt || atom == DW_OP_le;
    const struct expr *result =
        expr_binary(run->info->trees, op, swapped ? b.expr : a.expr, swapped ? a.expr : b.expr);
    if (atom == DW_OP_ne || atom == DW_OP_ge || atom == DW_OP_le)
        result =
            expr_binary(run->info->trees, EXPR_XOR, result, expr_constant(run->info->trees, 1));
    push(run, result);
    return true;
}

static void push_untyped_result(struct run *run, const Dwarf_Op *op, struct operand a,
                                struct operand b)
{
    const Dwarf_Attribute *attribute = run->context->attribute;
    bool is_from_gcc =
        attribute && g_str_has_prefix(unit_producer(run->info, attribute->cu), "GNU");
    struct untyped_operation operation = {
        .op = op,
        .end = run->end,
        .a = a.expr,
        .b = b.expr,
        .result_width = run->result_width,
        /* gcc always extends a load explicitly before it uses it in a wider operation. */
        .has_32_bit_operand = is_from_gcc && a.is_unextended,
        .is_from_gcc = is_from_gcc,
    };
    const struct expr *result = untyped_result(run->info->trees, &operation);
    if (result)
        push(run, result);
    else
        fail(run, "is computed by an operation whose width or signedness is not described");
}

static bool run_binary(struct run *run, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    static const uint8_t ops[] = {
        [DW_OP_plus] = EXPR_ADD,
        [DW_OP_minus] = EXPR_SUBTRACT,
        [DW_OP_mul] = EXPR_MULTIPLY,
        [DW_OP_div] = EXPR_DIVIDE,
        [DW_OP_mod] = EXPR_MODULO,
        [DW_OP_and] = EXPR_AND,
        [DW_OP_or] = EXPR_OR,
        [DW_OP_xor] = EXPR_XOR,
        [DW_OP_shl] = EXPR_SHIFT_LEFT,
        [DW_OP_shr] = EXPR_SHIFT_RIGHT,
        [DW_OP_shra] = EXPR_SHIFT_RIGHT_SIGNED,
    };
    if (atom >= G_N_ELEMENTS(ops) || !ops[atom])
        return false;
    struct operand b = pop_integer(run), a = pop_integer(run);
    enum expr_op op = ops[atom];

    if (!a.width && depends_on_width(atom)) {
        push_untyped_result(run, operation, a, b);
        return true;
    }
    a.is_unextended = (a.is_unextended || b.is_unextended) &&
                      (op == EXPR_ADD || op == EXPR_SUBTRACT || op == EXPR_MULTIPLY);
    if (op == EXPR_DIVIDE && a.is_unsigned)
        op = EXPR_DIVIDE_UNSIGNED;
    else if (op == EXPR_MODULO && a.is_unsigned)
        op = EXPR_MODULO_UNSIGNED;
    else if (op == EXPR_SHIFT_RIGHT)
        a.expr = expr_bits(run->info->trees, a.expr, 0, a.width);
    else if (op == EXPR_SHIFT_RIGHT_SIGNED)
        a.expr = expr_signed(run->info->trees, a.expr, a.width);
    push_typed(run, a, expr_binary(run->info->trees, op, a.expr, b.expr));
    return true;
}

static bool run_unary(struct run *run, const Dwarf_Op *op)
{
    if (op->atom != DW_OP_plus_uconst && op->atom != DW_OP_neg && op->atom != DW_OP_not &&
        op->atom != DW_OP_abs)
        return false;
    struct debug_info *info = run->info;
    struct operand a = pop_integer(run);
    const struct expr *zero = expr_constant(info->trees, 0);
    const struct expr *result = expr_binary(info->trees, EXPR_SUBTRACT, zero, a.expr);

    if (op->atom == DW_OP_plus_uconst)
        result = expr_offset(info->trees, a.expr, op->number);
    else if (op->atom == DW_OP_not)
        result = expr_offset(info->trees, result, -1);
    else if (op->atom == DW_OP_abs)
        result = expr_choose(info->trees, expr_binary(info->trees, EXPR_LESS, a.expr, zero), result,
                             a.expr);
    push_typed(run, a, result);
    return true;
}

static bool run_shuffle(struct run *run, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        push_again(run, peek(run, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
        return true;
    case DW_OP_drop:
        pop(run);
        return true;
    case DW_OP_swap:
    case DW_OP_rot: {
        struct operand top = pop(run), second = pop(run);
        struct operand third = op->atom == DW_OP_rot ? pop(run) : (struct operand){0};
        push_again(run, top);
        if (third.expr)
            push_again(run, third);
        push_again(run, second);
        return true;
    }
    default:
        return op->atom == DW_OP_nop;
    }
}

static bool run_typed(struct run *run, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        push_typed(run, type_of(run, op), read_register(run, op->number));
        return true;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        push_load(run, type_of(run, op), op->number);
        return true;
    case DW_OP_convert:
    case DW_OP_GNU_convert: {
        struct operand type = op->number ? type_of(run, op) : (struct operand){0};
        if (type.is_float)
            fail(run, "is computed in floating point");
        push_typed(run, type, pop_integer(run).expr);
        return true;
    }
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        push_typed(run, op->number ? type_of(run, op) : (struct operand){0}, pop(run).expr);
        return true;
    default:
        return false;
    }
}

static void run_operation(struct run *run, const Dwarf_Op *op)
{
    struct debug_info *info = run->info;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(run, expr_constant(info->trees, op->atom - DW_OP_lit0));
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(run, expr_constant(info->trees, op->number));
        break;
    case DW_OP_addr:
        push(run, expr_address(info->trees, op->number));
        break;
    case DW_OP_addrx:
    case DW_OP_constx:
    case DW_OP_GNU_addr_index:
    case DW_OP_GNU_const_index:
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
    case DW_OP_implicit_value:
        push_outside_operand(run, op);
        break;
    case DW_OP_reg0 ... DW_OP_reg31:
    case DW_OP_regx:
        run->result.kind = PIECE_VALUE;
        push(run, read_register(run, op->atom == DW_OP_regx ? op->number
                                                            : op->atom - (uint64_t)DW_OP_reg0));
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push(run, expr_offset(info->trees, read_register(run, op->atom - DW_OP_breg0), op->number));
        break;
    case DW_OP_bregx:
        push(run, expr_offset(info->trees, read_register(run, op->number), op->number2));
        break;
    case DW_OP_fbreg:
        push(run, expr_offset(info->trees, frame_base(run), op->number));
        break;
    case DW_OP_call_frame_cfa:
        push(run, frame_address(run));
        break;
    case DW_OP_deref:
    case DW_OP_deref_size:
        push_load(
            run, (struct operand){.is_unextended = op->atom == DW_OP_deref_size && op->number == 4},
            op->atom == DW_OP_deref ? 8 : op->number);
        break;
    case DW_OP_stack_value:
        run->result.kind = PIECE_VALUE;
        break;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        push_entry_value(run, op);
        break;
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
        set_implicit_pointer(run, op);
        break;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push_thread_local(run);
        break;
    case DW_OP_GNU_parameter_ref:
        fail(run, "is optimized out: only the caller had it");
        break;
    default:
        if (!run_binary(run, op) && !run_comparison(run, op->atom) && !run_unary(run, op) &&
            !run_shuffle(run, op) && !run_typed(run, op))
            fail(run, "has a location that uses an unsupported DWARF operation");
    }
}

/* Loops are refused: only forward jumps can be unrolled into a tree. */
static const Dwarf_Op *jump_target(struct run *run, const Dwarf_Op *op)
{
    uint64_t offset = op->offset + 3 + (int16_t)op->number;
    if ((int16_t)op->number < 0)
        fail(run, "is computed by a loop");
    do
        op++;
    while (op < run->end && op->offset < offset);
    return op;
}

static struct piece run_from(struct run *run, const Dwarf_Op *op)
{
    while (op < run->end && run->result.kind != PIECE_MISSING) {
        if (op->atom == DW_OP_skip) {
            op = jump_target(run, op);
        } else if (op->atom != DW_OP_bra) {
            run_operation(run, op++);
        } else {
            const struct expr *condition = pop_integer(run).expr;
            if (++run->branches > MOST_BRANCHES)
                fail(run, "has too complex a location expression");
            struct run fork = *run;
            struct piece taken = run_from(&fork, jump_target(&fork, op));
            struct piece passed = run_from(run, op + 1);
            if (!taken.expr || !passed.expr || taken.kind != passed.kind)
                return (struct piece){.why_missing = taken.why_missing ?: passed.why_missing};
            taken.expr = expr_choose(run->info->trees, condition, taken.expr, passed.expr);
            return taken;
        }
    }
    if (run->result.kind == PIECE_MEMORY || run->result.kind == PIECE_VALUE) {
        const struct expr *top = pop(run).expr;
        run->result.expr = run->result.kind == PIECE_MISSING ? NULL : top;
    }
    return run->result;
}

static struct piece translate_piece(const struct translation *context, const Dwarf_Op *begin,
                                    const Dwarf_Op *end, uint64_t bits)
{
    struct run run = {
        .context = context, .info = context->info, .end = end, .result.kind = PIECE_MEMORY};
    if (begin == end)
        return (struct piece){0};
    run.result_width = bits && end[-1].atom == DW_OP_stack_value ? MIN(bits, 64) : 64;
    if (context->pushed)
        push(&run, context->pushed);
    return run_from(&run, begin);
}

static bool ends_piece(const Dwarf_Op *op)
{
    return op->atom == DW_OP_piece || op->atom == DW_OP_bit_piece;
}

struct location translate(const struct translation *context, const Dwarf_Op *ops, size_t count)
{
    unsigned piece_count = 0;
    for (size_t i = 0; i < count; i++)
        piece_count += ends_piece(&ops[i]);
    if (!piece_count)
        return location_of_piece(context->info->trees,
                                 translate_piece(context, ops, ops + count, context->size * 8));
    if (piece_count > MOST_PIECES)
        return location_missing(context->info->trees, "is in too many pieces");

    struct piece *pieces = arena_allocate(context->info->arena, piece_count * sizeof(*pieces));
    struct piece *piece = pieces;
    for (const Dwarf_Op *begin = ops, *op = ops; op < ops + count; op++) {
        if (!ends_piece(op))
            continue;
        uint64_t bits = MIN(op->number, UINT32_MAX) * (op->atom == DW_OP_piece ? 8 : 1);
        uint64_t skipped = op->atom == DW_OP_bit_piece ? op->number2 : 0;
        *piece = translate_piece(context, begin, op, skipped + bits);
        if (skipped && piece->kind == PIECE_VALUE)
            piece->expr = expr_bits(context->info->trees, piece->expr, MIN(skipped, 64), 64);
        else if (skipped || (piece->kind == PIECE_BYTES && bits > piece->bits))
            *piece = (struct piece){.why_missing = malformed};
        piece++->bits = bits;
        begin = op + 1;
    }
    return (struct location){.pieces = pieces, .count = piece_count};
}

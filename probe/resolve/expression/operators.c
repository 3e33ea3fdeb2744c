#include "operators.h"

#include "class_casts.h"
#include "spec/literal.h"

enum { INT_BYTES = 4, LONG_BYTES = 8 };

static const struct type *int_type(void)
{
    return type_of_integer(TYPE_SIGNED, INT_BYTES);
}

/* Applies C's integer promotions: a type narrower than int becomes int. */
static const struct type *promoted(const struct value *value)
{
    uint64_t bits = value->bit_size ?: type_size(value->type) * 8;
    if (bits < (uint64_t)INT_BYTES * 8)
        return int_type();
    return type_of_integer(type_kind(value->type),
                           bits > (uint64_t)INT_BYTES * 8 ? LONG_BYTES : INT_BYTES);
}

bool scalar_of_operand(const struct evaluation *evaluation, const struct operand *operand,
                       const char *use, struct scalar *scalar, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct container container = container_of_value(&evaluation->origin, operand->value);
    bool wraps_number = container.kind == CONTAINER_WRAPPER &&
                        type_is_record(operand->value.type) && type_is_scalar(container.inner.type);
    struct value value =
        container.kind == CONTAINER_OWNER || wraps_number ? container.inner : operand->value;
    g_autoptr(GString) text = operand->literal ? literal_bytes(operand->literal, error) : NULL;

    if (operand->literal && !text)
        return false;
    *scalar = (struct scalar){.type = value.type};
    /* A one-character literal such as 'a' is a number wherever a number is needed. */
    if (text && text->len == 1) {
        *scalar = (struct scalar){.type = int_type(), .expr = expr_constant(trees, *text->str)};
    } else if (operand->literal || operand->shape) {
        return FAIL(error, ERROR_FAILED, "A string or a list cannot be %s.", use);
    } else if (type_kind(value.type) == TYPE_ARRAY) {
        scalar->type = type_pointer_to(trees, type_target(value.type));
        scalar->expr = value_address(trees, &value, &scalar->why);
    } else if (type_is_integer(value.type) || type_is_address(value.type)) {
        scalar->type = type_is_address(value.type) ? value.type : promoted(&value);
        scalar->expr = value_read(trees, &value, &scalar->why);
    } else if (type_is_results(value.type)) {
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Choose one, as in $retval.0 for the first.",
                              "The function has several results, and together they cannot be %s.",
                              use);
    } else {
        g_autofree char *name = type_name(value.type);
        return FAIL(error, ERROR_FAILED, "A value of the type %s cannot be %s%s.", name, use,
                    type_kind(value.type) == TYPE_FLOAT ? ", as probes have no floating point"
                                                        : "");
    }
    return true;
}

struct operand operand_of_scalar(struct arena *trees, struct scalar scalar)
{
    return (struct operand){.value = value_computed(trees, scalar.type, scalar.expr, scalar.why)};
}

struct operand operand_of_constant(struct arena *trees, const struct type *type, uint64_t value)
{
    return operand_of_scalar(trees,
                             (struct scalar){.type = type, .expr = expr_constant(trees, value)});
}

struct operand operand_of_truth(struct arena *trees, const struct expr *expr, const char *why)
{
    return operand_of_scalar(trees, (struct scalar){.type = int_type(), .expr = expr, .why = why});
}

static struct scalar converted(struct arena *trees, struct scalar scalar, const struct type *type)
{
    unsigned width = type_size(type) * 8;
    scalar.type = type;
    if (scalar.expr)
        scalar.expr = type_kind(type) == TYPE_SIGNED ? expr_signed(trees, scalar.expr, width)
                                                     : expr_bits(trees, scalar.expr, 0, width);
    return scalar;
}

/* Applies C's usual arithmetic conversions. A pointer counts as an unsigned long. */
static const struct type *common_type(const struct type *a, const struct type *b)
{
    uint64_t size = MAX(type_size(a), type_size(b));
    bool is_unsigned = (type_size(a) == size && type_kind(a) != TYPE_SIGNED) ||
                       (type_size(b) == size && type_kind(b) != TYPE_SIGNED);
    return type_of_integer(is_unsigned ? TYPE_UNSIGNED : TYPE_SIGNED, size);
}

static struct scalar combined(struct arena *trees, enum expr_op op, struct scalar a,
                              struct scalar b)
{
    a.why = a.expr ? b.why : a.why;
    a.expr = a.expr && b.expr ? expr_binary(trees, op, a.expr, b.expr) : NULL;
    return a;
}

static struct scalar constant(struct arena *trees, uint64_t value)
{
    return (struct scalar){.type = int_type(), .expr = expr_constant(trees, value)};
}

static struct scalar negated(struct arena *trees, struct scalar truth)
{
    truth = combined(trees, EXPR_EQUAL, truth, constant(trees, 0));
    truth.type = int_type();
    return truth;
}

static bool fail_on_pointer(const char *symbol, const struct type *type, GError **error)
{
    g_autofree char *name = type_name(type);
    return FAIL_WITH_HINT(error, ERROR_FAILED, "Cast it to long.", "'%s' does not apply to %s.",
                          symbol, name);
}

bool apply_unary(const struct evaluation *evaluation, const char *symbol, struct operand *operand,
                 GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar a;

    if (!scalar_of_operand(evaluation, operand, "used in arithmetic", &a, error))
        return false;
    if (*symbol != '!' && type_is_address(a.type))
        return fail_on_pointer(symbol, a.type, error);
    if (*symbol == '!')
        a = negated(trees, a);
    else if (*symbol == '~')
        a = combined(trees, EXPR_XOR, a, constant(trees, UINT64_MAX));
    else if (*symbol == '-')
        a = converted(trees, combined(trees, EXPR_SUBTRACT, constant(trees, 0), a), a.type);
    *operand = operand_of_scalar(trees, a);
    return true;
}

static const struct arithmetic {
    const char *symbol;
    enum expr_op signed_op, unsigned_op;
    bool compares, swaps, negates;
} arithmetics[] = {
    {.symbol = "+", .signed_op = EXPR_ADD, .unsigned_op = EXPR_ADD},
    {.symbol = "-", .signed_op = EXPR_SUBTRACT, .unsigned_op = EXPR_SUBTRACT},
    {.symbol = "*", .signed_op = EXPR_MULTIPLY, .unsigned_op = EXPR_MULTIPLY},
    {.symbol = "/", .signed_op = EXPR_DIVIDE, .unsigned_op = EXPR_DIVIDE_UNSIGNED},
    {.symbol = "%", .signed_op = EXPR_MODULO, .unsigned_op = EXPR_MODULO_UNSIGNED},
    {.symbol = "&", .signed_op = EXPR_AND, .unsigned_op = EXPR_AND},
    {.symbol = "|", .signed_op = EXPR_OR, .unsigned_op = EXPR_OR},
    {.symbol = "^", .signed_op = EXPR_XOR, .unsigned_op = EXPR_XOR},
    {.symbol = "<<", .signed_op = EXPR_SHIFT_LEFT, .unsigned_op = EXPR_SHIFT_LEFT},
    {.symbol = ">>", .signed_op = EXPR_SHIFT_RIGHT_SIGNED, .unsigned_op = EXPR_SHIFT_RIGHT},
    {.symbol = "==", .signed_op = EXPR_EQUAL, .unsigned_op = EXPR_EQUAL, .compares = true},
    {.symbol = "!=",
     .signed_op = EXPR_EQUAL,
     .unsigned_op = EXPR_EQUAL,
     .compares = true,
     .negates = true},
    {.symbol = "<", .signed_op = EXPR_LESS, .unsigned_op = EXPR_LESS_UNSIGNED, .compares = true},
    {.symbol = ">",
     .signed_op = EXPR_LESS,
     .unsigned_op = EXPR_LESS_UNSIGNED,
     .compares = true,
     .swaps = true},
    {.symbol = ">=",
     .signed_op = EXPR_LESS,
     .unsigned_op = EXPR_LESS_UNSIGNED,
     .compares = true,
     .negates = true},
    {.symbol = "<=",
     .signed_op = EXPR_LESS,
     .unsigned_op = EXPR_LESS_UNSIGNED,
     .compares = true,
     .swaps = true,
     .negates = true},
};

static struct scalar compute(struct arena *trees, const struct arithmetic *arithmetic,
                             struct scalar a, struct scalar b)
{
    bool shifts =
        arithmetic->unsigned_op == EXPR_SHIFT_LEFT || arithmetic->unsigned_op == EXPR_SHIFT_RIGHT;
    const struct type *type = shifts ? a.type : common_type(a.type, b.type);
    enum expr_op op =
        type_kind(type) == TYPE_SIGNED ? arithmetic->signed_op : arithmetic->unsigned_op;

    a = converted(trees, a, type);
    b = shifts ? b : converted(trees, b, type);
    struct scalar result =
        arithmetic->swaps ? combined(trees, op, b, a) : combined(trees, op, a, b);
    result.type = arithmetic->compares ? int_type() : type;
    return arithmetic->negates ? negated(trees, result) : result;
}

/* Gets the stride for pointer arithmetic. As in GNU C, void has a size of one byte. */
static bool stride_of(struct arena *trees, const struct type *pointer, struct scalar *stride,
                      GError **error)
{
    const struct type *target = type_target(pointer);
    uint64_t size = type_kind(target) == TYPE_VOID ? 1 : type_size(target);
    g_autofree char *name = size ? NULL : type_name(pointer);

    *stride = constant(trees, size);
    return size || FAIL(error, ERROR_FAILED, "The size of what %s points to is not known.", name);
}

static bool compute_with_pointer(struct arena *trees, const char *symbol, struct scalar *a,
                                 struct scalar b, GError **error)
{
    bool adds = strcmp(symbol, "+") == 0, subtracts = strcmp(symbol, "-") == 0;
    struct scalar stride;

    if (adds && !type_is_address(a->type)) {
        struct scalar number = *a;
        *a = b;
        b = number;
    }
    if (!type_is_address(a->type) || !(subtracts || (adds && !type_is_address(b.type))))
        return fail_on_pointer(symbol, type_is_address(a->type) ? a->type : b.type, error);
    if (!stride_of(trees, a->type, &stride, error))
        return false;
    if (type_is_address(b.type)) {
        *a = combined(trees, EXPR_DIVIDE, combined(trees, EXPR_SUBTRACT, *a, b), stride);
        a->type = type_of_integer(TYPE_SIGNED, LONG_BYTES);
    } else {
        *a = combined(trees, adds ? EXPR_ADD : EXPR_SUBTRACT, *a,
                      combined(trees, EXPR_MULTIPLY, b, stride));
    }
    return true;
}

/* Builds && or ||. One operand may decide the result even if the other is unavailable. */
static struct scalar compute_logic(struct arena *trees, enum expr_op op, struct scalar a,
                                   struct scalar b)
{
    if (a.expr || b.expr) {
        a.expr = a.expr ?: expr_unknown(trees);
        b.expr = b.expr ?: expr_unknown(trees);
    }
    a.type = int_type();
    return combined(trees, op, a, b);
}

static void warn_of_negative_pointer(const struct evaluation *evaluation, const char *symbol,
                                     struct scalar a, struct scalar b)
{
    bool is_zero = b.expr && b.expr->op == EXPR_CONSTANT && !b.expr->value;
    if (evaluation->diagnostics && type_is_address(a.type) && is_zero &&
        (strcmp(symbol, "<") == 0 || strcmp(symbol, ">=") == 0))
        diagnostics_add_once(
            evaluation->diagnostics,
            (struct diagnostic){.severity = SEVERITY_WARNING,
                                .code = WARNING_MISSED_HITS,
                                .message = "a pointer is never below 0.",
                                .hint =
                                    "To test p for an error, write IS_ERR(p), or p == -ENOENT."});
}

bool apply_binary(const struct evaluation *evaluation, const char *symbol, struct operand *left,
                  const struct operand *right, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct arithmetic *arithmetic = arithmetics,
                            *end = arithmetics + G_N_ELEMENTS(arithmetics);
    struct scalar a, b;

    while (arithmetic < end && strcmp(arithmetic->symbol, symbol) != 0)
        arithmetic++;
    const char *use =
        arithmetic < end && arithmetic->compares ? "used in this comparison" : "used in arithmetic";
    if (!scalar_of_operand(evaluation, left, use, &a, error) ||
        !scalar_of_operand(evaluation, right, use, &b, error))
        return false;
    warn_of_negative_pointer(evaluation, symbol, a, b);

    /* '&' is allowed on a pointer, because the kernel's event filters allow it. */
    bool takes_numbers =
        arithmetic < end && (arithmetic->compares || arithmetic->unsigned_op == EXPR_AND);
    if (arithmetic == end)
        a = compute_logic(trees, *symbol == '&' ? EXPR_BOTH : EXPR_EITHER, a, b);
    else if (takes_numbers || (!type_is_address(a.type) && !type_is_address(b.type)))
        a = compute(trees, arithmetic, a, b);
    else if (!compute_with_pointer(trees, symbol, &a, b, error))
        return false;
    *left = operand_of_scalar(trees, a);
    return true;
}

bool apply_choice(const struct evaluation *evaluation, struct operand operands[static 3],
                  GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar test, then, otherwise;

    if (!scalar_of_operand(evaluation, &operands[0], "the condition of '?:'", &test, error) ||
        !scalar_of_operand(evaluation, &operands[1], "a branch of '?:'", &then, error) ||
        !scalar_of_operand(evaluation, &operands[2], "a branch of '?:'", &otherwise, error))
        return false;
    const struct type *type = type_is_address(then.type) ? then.type
                              : type_is_address(otherwise.type)
                                  ? otherwise.type
                                  : common_type(then.type, otherwise.type);
    if (test.expr)
        test.expr =
            expr_choose(trees, test.expr, converted(trees, then, type).expr ?: expr_unknown(trees),
                        converted(trees, otherwise, type).expr ?: expr_unknown(trees));
    test.type = type;
    operands[0] = operand_of_scalar(trees, test);
    return true;
}

bool apply_cast(const struct evaluation *evaluation, const struct type *type, enum pointer_use use,
                struct operand *operand, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar a;

    if ((!type_is_integer(type) && !type_is_address(type)) || type_size(type) > LONG_BYTES) {
        g_autofree char *name = type_name(type);
        return FAIL_WITH_HINT(error, ERROR_FAILED,
                              type_is_record(type) ? "Cast a pointer to it, as in *(TYPE *)p."
                                                   : NULL,
                              "Nothing can be cast to %s.", name);
    }
    if (!scalar_of_operand(evaluation, operand, "cast", &a, error))
        return false;
    if (type_is_boolean(type))
        a = negated(trees, negated(trees, a));
    struct scalar moved = a;
    if (!move_within_object(trees, &moved, type, error))
        return false;
    if (use == POINTER_IS_KEPT && moved.expr && !expr_equal(moved.expr, a.expr))
        moved.expr = expr_choose(trees, a.expr, moved.expr, expr_constant(trees, 0));
    moved.type = type;
    *operand = operand_of_scalar(trees, moved);
    return true;
}

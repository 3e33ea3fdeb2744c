#include "print_arguments.h"

static uint64_t truncate_to(uint64_t number, unsigned size)
{
    return size >= sizeof(number) ? number : number & ((UINT64_C(1) << size * 8) - 1);
}

static bool parse_constant(const char *text, uint64_t *result)
{
    char *end = NULL;
    *result = text ? g_ascii_strtoull(text, &end, 0) : 0;
    return end && end != text && !end[strspn(end, "uUlL")];
}

/* Other casts change nothing: a kernel typedef such as gfp_t is the type of the field itself. */
static uint64_t cast_to(const char *type, uint64_t number)
{
    if (strcmp(type, "int") == 0 || strcmp(type, "s32") == 0)
        return (uint64_t)(int32_t)number;
    if (strcmp(type, "unsigned int") == 0 || strcmp(type, "unsigned") == 0 ||
        strcmp(type, "u32") == 0)
        return (uint32_t)number;
    if (strcmp(type, "unsigned short") == 0 || strcmp(type, "u16") == 0)
        return (uint16_t)number;
    return strcmp(type, "unsigned char") == 0 || strcmp(type, "u8") == 0 ? (uint8_t)number : number;
}

static bool compare(const char *symbol, int order, uint64_t *result)
{
    *result = strchr(symbol, order < 0 ? '<' : order > 0 ? '>' : '=') != NULL;
    if (strcmp(symbol, "!=") == 0)
        *result = order != 0;
    return g_strv_contains((const char *[]){"==", "!=", "<", "<=", ">", ">=", NULL}, symbol);
}

static bool compute(const char *symbol, uint64_t a, uint64_t b, uint64_t *result)
{
    const struct {
        const char *symbol;
        uint64_t result;
    } operations[] = {
        {.symbol = "+", .result = a + b},        {.symbol = "-", .result = a - b},
        {.symbol = "*", .result = a * b},        {.symbol = "&", .result = a & b},
        {.symbol = "|", .result = a | b},        {.symbol = "^", .result = a ^ b},
        {.symbol = "~", .result = ~b},           {.symbol = "!", .result = !b},
        {.symbol = "&&", .result = a && b},      {.symbol = "||", .result = a || b},
        {.symbol = "<<", .result = a << b % 64}, {.symbol = ">>", .result = a >> b % 64}};

    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (strcmp(operations[i].symbol, symbol) == 0) {
            *result = operations[i].result;
            return true;
        }
    }
    return false;
}

/*
 * Returns the branch that "a ? b : c" takes, or NULL if it is unknown or the operator is not '?'.
 */
static const struct tep_print_arg *branch_of(const struct tep_print_arg_op *choice,
                                             struct field_value value)
{
    const struct tep_print_arg *branches = choice->right;
    uint64_t test;

    if (strcmp(choice->op, "?") != 0 || !branches || branches->type != TEP_PRINT_OP ||
        !print_argument_number(choice->left, value, &test))
        return NULL;
    return test ? branches->op.left : branches->op.right;
}

/* A unary operator has an empty left side. */
static bool evaluate_operation(const struct tep_print_arg_op *operation, struct field_value value,
                               uint64_t *result)
{
    bool is_unary = !operation->left || operation->left->type == TEP_PRINT_NULL;
    uint64_t a = 0, b;

    if (strcmp(operation->op, "?") == 0)
        return print_argument_number(branch_of(operation, value), value, result);
    if (is_unary ? !strchr("+-~!", *operation->op)
                 : !print_argument_number(operation->left, value, &a))
        return false;
    if (!print_argument_number(operation->right, value, &b))
        return false;
    int order = value.field->is_signed ? COMPARE((int64_t)a, (int64_t)b) : COMPARE(a, b);
    return compute(operation->op, a, b, result) || compare(operation->op, order, result);
}

bool print_argument_number(const struct tep_print_arg *argument, struct field_value value,
                           uint64_t *result)
{
    switch (argument ? argument->type : TEP_PRINT_NULL) {
    case TEP_PRINT_ATOM:
        return parse_constant(argument->atom.atom, result);
    case TEP_PRINT_FIELD:
        *result = value.number;
        return true;
    case TEP_PRINT_TYPE:
        if (!print_argument_number(argument->typecast.item, value, result))
            return false;
        *result = cast_to(argument->typecast.type, *result);
        return true;
    case TEP_PRINT_OP:
        return evaluate_operation(&argument->op, value, result);
    default:
        return false;
    }
}

/* Returns false if the kernel left the value as an enumerator's name instead of a number. */
static bool value_of_entry(const struct tep_print_flag_sym *entry, unsigned size, uint64_t *result)
{
    bool is_known = entry->str && parse_constant(entry->value, result);
    *result = is_known ? truncate_to(*result, size) : 0;
    return is_known;
}

static bool append_symbol(GString *text, const struct tep_print_arg_symbol *list,
                          struct field_value value)
{
    uint64_t number, listed;
    if (!print_argument_number(list->field, value, &number))
        return false;
    for (const struct tep_print_flag_sym *entry = list->symbols; entry; entry = entry->next) {
        if (value_of_entry(entry, value.field->size, &listed) &&
            listed == truncate_to(number, value.field->size))
            return g_string_append(text, entry->str);
    }
    return false;
}

/*
 * Like the kernel, this goes through the list in order, and prints each mask whose bits are all
 * set.
 */
static bool append_flags(GString *text, const struct tep_print_arg_flags *list,
                         struct field_value value)
{
    const char *separator = "";
    uint64_t number, listed;

    if (!print_argument_number(list->field, value, &number))
        return false;
    number = truncate_to(number, value.field->size);
    for (const struct tep_print_flag_sym *entry = list->flags; entry; entry = entry->next) {
        if (!value_of_entry(entry, value.field->size, &listed) || !listed ||
            (number & listed) != listed)
            continue;
        g_string_append_printf(text, "%s%s", separator, entry->str);
        separator = list->delim ?: "";
        number &= ~listed;
    }
    if (number)
        g_string_append_printf(text, "%s%#" PRIx64, separator, number);
    return true;
}

bool print_argument_append(GString *text, const struct tep_print_arg *argument,
                           struct field_value value)
{
    switch (argument ? argument->type : TEP_PRINT_NULL) {
    case TEP_PRINT_ATOM:
        return g_string_append(text, argument->atom.atom);
    case TEP_PRINT_SYMBOL:
        return append_symbol(text, &argument->symbol, value);
    case TEP_PRINT_FLAGS:
        return append_flags(text, &argument->flags, value);
    case TEP_PRINT_OP:
        return print_argument_append(text, branch_of(&argument->op, value), value);
    default:
        return false;
    }
}

/* Walks an expression's syntax tree, checks its types, and builds the tree that computes it. */
#include "resolve/evaluation.h"

#include "../capture/filter_words.h"
#include "binary/symbols.h"
#include "builtins.h"
#include "dynamic_operands.h"
#include "lists.h"
#include "operand_names.h"
#include "operators.h"
#include "resolve/nearest.h"
#include "selectors.h"
#include "texts.h"
#include "type_names.h"
#include "value/value_shapes.h"

static bool evaluate_for(const struct evaluation *evaluation, const struct syntax *syntax,
                         enum pointer_use use, struct operand *result, GError **error);

struct evaluation evaluation_at_site(const struct site *site, struct diagnostics *diagnostics)
{
    struct image *image = site->target->image;
    enum language language = instance_language(site->place.instance);
    return (struct evaluation){
        .origin = {.trees = image->trees,
                   .language = language,
                   .home = target_is_program(site->target) ? TYPE_OF_PROGRAM : TYPE_OF_KERNEL,
                   .source = image->source,
                   .go_types = language == LANGUAGE_GO
                                   ? symbol_address(image->binary, "runtime.types")
                                   : 0},
        .targets = site->target->set,
        .site = site,
        .diagnostics = diagnostics};
}

/*
 * As in C, a literal has the first type that can hold it. Without a U suffix, a decimal literal is
 * unsigned only if it does not fit in a long.
 */
static const struct type *type_of_number(const struct syntax *number)
{
    const char *suffix = number->word + strcspn(number->word, "uUlL");
    bool is_unsigned = strpbrk(suffix, "uU"), may_be_unsigned = is_unsigned || *number->word == '0';
    bool is_long =
        strpbrk(suffix, "lL") || number->number > (may_be_unsigned ? UINT32_MAX : INT32_MAX);

    is_unsigned |= number->number > (is_long ? INT64_MAX : INT32_MAX);
    return type_of_integer(is_unsigned ? TYPE_UNSIGNED : TYPE_SIGNED,
                           is_long ? sizeof(long) : sizeof(int));
}

/*
 * Resolves "NAME" or "TYPE::NAME" as an enumerator of the other operand's type. TYPE may be any
 * name of that type. Returns false if there is no such enumerator.
 */
static bool is_enumerator_of(const struct evaluation *evaluation, const struct syntax *syntax,
                             const struct operand *other, struct operand *result)
{
    const struct type *type = other->value.type;
    uint64_t value;

    if (syntax->kind != SYNTAX_NAME || !type_is_enumeration(type))
        return false;
    const char *colons = g_strrstr(syntax->word, "::");
    g_autofree char *qualifier = colons ? g_strndup(syntax->word, colons - syntax->word) : NULL;
    if ((qualifier && !type_goes_by(type, qualifier)) ||
        !enumerator_value(type, colons ? colons + strlen("::") : syntax->word, &value))
        return false;
    *result = operand_of_constant(evaluation->origin.trees, type, value);
    return true;
}

/*
 * A name on the right is first looked up among the enumerators of the left operand's type. A name
 * on the left is looked up among the right's enumerators only if it is not a variable.
 */
static bool evaluate_sides(const struct evaluation *evaluation, const struct syntax *binary,
                           struct operand *left, struct operand *right, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (evaluate(evaluation, binary->parts[0], left, &cause))
        return is_enumerator_of(evaluation, binary->parts[1], left, right) ||
               evaluate(evaluation, binary->parts[1], right, error);
    return (binary->parts[0]->kind == SYNTAX_NAME && error_is(cause, ERROR_NO_VARIABLE) &&
            evaluate(evaluation, binary->parts[1], right, NULL) &&
            is_enumerator_of(evaluation, binary->parts[0], right, left)) ||
           error_pass(error, &cause);
}

static bool is_comparison(const char *symbol)
{
    return g_strv_contains((const char *[]){"==", "!=", "<", "<=", ">", ">=", "~", NULL}, symbol);
}

/* A Go interface or slice is nil if its first word is zero. */
static void reduce_to_first_word(const struct evaluation *evaluation, struct operand *operand)
{
    if (type_is_record(operand->value.type) && evaluation->origin.language == LANGUAGE_GO)
        operand->value.type = type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t));
}

/*
 * Detects the ftrace filter syntax "ADDRESS.function" on the left side, and evaluates the address.
 */
static bool is_test_of_function(const struct evaluation *evaluation, const struct syntax *binary,
                                struct operand *address)
{
    const struct syntax *left = binary->parts[0];
    return syntax_is(left, SYNTAX_MEMBER, "function") &&
           evaluate(evaluation, left->parts[0], address, NULL) &&
           is_filter_suffix(left, "function", address);
}

static bool evaluate_binary(const struct evaluation *evaluation, const struct syntax *syntax,
                            struct operand *left, GError **error)
{
    struct operand right;

    if (is_test_of_function(evaluation, syntax, left))
        return compare_with_function(evaluation, syntax, left, error);
    if (syntax->parts[1]->kind == SYNTAX_CPUS)
        return evaluate(evaluation, syntax->parts[0], left, error) &&
               compare_with_cpus(evaluation, syntax, left, error);
    if (!evaluate_sides(evaluation, syntax, left, &right, error))
        return false;
    if (!is_comparison(syntax->word))
        return apply_binary(evaluation, syntax->word, left, &right, error);

    if (left->literal && text_of_operand(evaluation, &right) && *syntax->word != '~') {
        const char *literal = left->literal;
        *left = right;
        return compare_text(evaluation, syntax->word, left, literal, error);
    }
    if (right.literal && (*syntax->word == '~' || !type_is_integer(left->value.type)))
        return compare_text(evaluation, syntax->word, left, right.literal, error);
    if (*syntax->word == '~')
        return FAIL(error, ERROR_FAILED, "'~' takes a glob in quotes.");
    if (syntax_is(syntax->parts[1], SYNTAX_NAME, "nil"))
        reduce_to_first_word(evaluation, left);
    return apply_binary(evaluation, syntax->word, left, &right, error);
}

static bool evaluate_address(const struct evaluation *evaluation, const struct syntax *object,
                             struct operand *result, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool is_found = evaluate(evaluation, object, result, &cause) ||
                    (object->kind == SYNTAX_NAME && error_is(cause, ERROR_NO_VARIABLE) &&
                     operand_of_untyped_global(evaluation, object->word, result));

    return is_found ? take_address(evaluation, result, error) : error_pass(error, &cause);
}

static bool evaluate_unary(const struct evaluation *evaluation, const struct syntax *syntax,
                           struct operand *result, GError **error)
{
    if (*syntax->word == '*')
        return evaluate_for(evaluation, syntax->parts[0], POINTER_IS_FOLLOWED, result, error) &&
               select_target(evaluation, result, error);
    if (*syntax->word == '&')
        return evaluate_address(evaluation, syntax->parts[0], result, error);
    return evaluate(evaluation, syntax->parts[0], result, error) &&
           apply_unary(evaluation, syntax->word, result, error);
}

/* In Go, "pkg.name" may be the name of a global variable instead of a member access. */
static bool evaluate_member(const struct evaluation *evaluation, const struct syntax *syntax,
                            struct operand *result, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (evaluate_for(evaluation, syntax->parts[0], POINTER_IS_FOLLOWED, result, &cause))
        return is_filter_suffix(syntax, "ustring", result)
                   ? apply_ustring(evaluation, result, error)
                   : select_member(evaluation, syntax, result, error);

    bool may_be_package = evaluation->origin.language == LANGUAGE_GO &&
                          syntax->parts[0]->kind == SYNTAX_NAME &&
                          error_is(cause, ERROR_NO_VARIABLE);
    g_autofree char *name =
        may_be_package ? g_strconcat(syntax->parts[0]->word, ".", syntax->word, NULL) : NULL;
    return (name && operand_of_name(evaluation, name, result, NULL)) || error_pass(error, &cause);
}

static bool evaluate_sizeof(const struct evaluation *evaluation, const struct syntax *syntax,
                            struct operand *result, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const struct type *type = NULL;

    if (syntax->kind == SYNTAX_TYPE) {
        type_of_syntax(evaluation, syntax, &type, &cause);
    } else if (evaluate(evaluation, syntax, result, &cause)) {
        type = result->value.type;
    } else if (syntax->kind == SYNTAX_NAME && type_of_syntax(evaluation, syntax, &type, NULL)) {
        g_clear_error(&cause);
    }
    if (cause)
        return error_pass(error, &cause);
    *result = operand_of_constant(evaluation->origin.trees,
                                  type_of_integer(TYPE_UNSIGNED, sizeof(long)), type_size(type));
    g_autofree char *name = type_name(type);
    return type_size(type) || FAIL(error, ERROR_FAILED, "The size of %s is not known.", name);
}

static bool evaluate_at_moment(const struct evaluation *evaluation, const struct syntax *call,
                               struct operand *result, GError **error)
{
    struct evaluation then = *evaluation;
    then.moment = strcmp(call->word, "at_entry") == 0 ? MOMENT_ENTRY : MOMENT_RETURN;
    if (!evaluation->site || !evaluation->site->is_return)
        return FAIL(error, ERROR_FAILED, "%s() needs a %%return probe.", call->word);
    if (evaluation->moment == MOMENT_ENTRY && then.moment == MOMENT_RETURN)
        return FAIL(error, ERROR_FAILED, "at_return() cannot be used inside at_entry().");
    return evaluate(&then, call->parts[0], result, error);
}

static bool evaluate_parts(const struct evaluation *evaluation, const struct syntax *syntax,
                           struct operand *operands, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->parts) && syntax->parts[i]; i++) {
        if (!evaluate(evaluation, syntax->parts[i], &operands[i], error))
            return false;
    }
    return true;
}

static bool evaluate_call(const struct evaluation *evaluation, const struct syntax *call,
                          struct operand *operands, GError **error)
{
    const struct type *type;
    if (strcmp(call->word, "sizeof") == 0)
        return evaluate_sizeof(evaluation, call->parts[0], operands, error);
    if (g_str_has_prefix(call->word, "at_"))
        return evaluate_at_moment(evaluation, call, operands, error);
    if (strcmp(call->word, "container_of") == 0)
        return evaluate(evaluation, call->parts[0], operands, error) &&
               type_of_syntax(evaluation, call->parts[1], &type, error) &&
               apply_container_of(evaluation, operands, type, call->parts[2], error);
    return evaluate_parts(evaluation, call, operands, error) &&
           apply_function(evaluation, call->word, operands, error);
}

/* `operands` has space for three, and the result is stored in the first. */
static bool evaluate_node(const struct evaluation *evaluation, const struct syntax *syntax,
                          enum pointer_use use, struct operand *operands, GError **error)
{
    const struct type *type;

    if (start_of_list(syntax))
        return evaluate(evaluation, start_of_list(syntax), operands, error) &&
               apply_list(evaluation, syntax, operands, error);
    switch (syntax->kind) {
    case SYNTAX_NUMBER:
        operands[0] =
            operand_of_constant(evaluation->origin.trees, type_of_number(syntax), syntax->number);
        return true;
    case SYNTAX_DURATION:
        operands[0] = operand_of_constant(
            evaluation->origin.trees, type_of_integer(TYPE_SIGNED, sizeof(long)), syntax->number);
        return true;
    case SYNTAX_CPUS:
        return FAIL(error, ERROR_FAILED, CPUS_USAGE);
    case SYNTAX_TEXT:
        operands[0].literal = syntax->word;
        return true;
    case SYNTAX_MEMBER:
    case SYNTAX_ARROW:
        return evaluate_member(evaluation, syntax, operands, error);
    case SYNTAX_INDEX:
        return evaluate_parts(evaluation, syntax, operands, error) &&
               select_element(evaluation, &operands[0], &operands[1], error);
    case SYNTAX_UNARY:
        return evaluate_unary(evaluation, syntax, operands, error);
    case SYNTAX_BINARY:
        return evaluate_binary(evaluation, syntax, operands, error);
    case SYNTAX_CHOICE:
        return evaluate_parts(evaluation, syntax, operands, error) &&
               apply_choice(evaluation, operands, error);
    case SYNTAX_CAST:
        return type_of_syntax(evaluation, syntax->parts[0], &type, error) &&
               evaluate_for(evaluation, syntax->parts[1], use, operands, error) &&
               apply_cast(evaluation, type, use, operands, error);
    case SYNTAX_ASSERTION:
        return evaluate(evaluation, syntax->parts[0], operands, error) &&
               apply_assertion(evaluation, syntax->word, operands, error);
    case SYNTAX_CALL:
        return evaluate_call(evaluation, syntax, operands, error);
    default:
        return operand_of_name(evaluation, syntax->word, operands, error);
    }
}

static bool evaluate_for(const struct evaluation *evaluation, const struct syntax *syntax,
                         enum pointer_use use, struct operand *result, GError **error)
{
    struct operand operands[G_N_ELEMENTS(syntax->parts)] = {0};
    g_autoptr(GError) cause = NULL;

    if (evaluate_node(evaluation, syntax, use, operands, &cause)) {
        *result = operands[0];
        return true;
    }
    if (evaluation->source && !error_span(cause).text)
        error_set_span(&cause, (struct span){.text = evaluation->source, .offset = syntax->offset});
    return error_pass(error, &cause);
}

bool evaluate(const struct evaluation *evaluation, const struct syntax *syntax,
              struct operand *result, GError **error)
{
    return evaluate_for(evaluation, syntax, POINTER_IS_KEPT, result, error);
}

const struct expr *evaluate_test(const struct evaluation *evaluation, const struct syntax *syntax,
                                 const char **why, GError **error)
{
    struct operand operand;
    struct scalar truth;

    if (!evaluate(evaluation, syntax, &operand, error) ||
        !scalar_of_operand(evaluation, &operand, "true or false", &truth, error))
        return NULL;
    *why = truth.expr ? NULL : truth.why;
    return truth.expr ?: expr_unknown(evaluation->origin.trees);
}

char *missing_name_of(const GError *error)
{
    struct span span = error_span(error);
    const char *name = span.text ? span.text + span.offset : "?";
    size_t length = 1;

    while (g_ascii_isalnum(name[length]) || name[length] == '_' ||
           (name[length] == ':' && (name[length + 1] == ':' || name[length - 1] == ':')))
        length++;
    return g_strndup(name, length);
}

/* An unnamed $retval is known by its label, and not as argN. */
static const char *shown_name_of(const struct site *site, const struct field *field)
{
    const struct capture *capture = site ? site_capture_named(site, field->name) : NULL;
    return capture && capture->label ? capture->label : field->name;
}

GError *error_of_unknown_name(const struct site *site, const GArray *fields, const GError *cause,
                              const char *asker)
{
    g_autofree char *name = missing_name_of(cause);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) variables =
        variables_at(site ? &site->place : &(struct place){0}, SCOPE_FUNCTION);
    GError *error = NULL;

    FOR_EACH (struct field, field, fields)
        g_ptr_array_add(names, (void *)shown_name_of(site, field));
    FOR_EACH (struct variable, variable, variables) {
        if (!has_string(names, variable->name))
            g_ptr_array_add(names, (void *)variable->name);
    }
    g_autofree char *nearest = nearest_among(name, names);
    g_autofree char *hint = g_strstrip(g_strjoin(" ", cause->message, nearest, NULL));
    (void)FAIL_WITH_HINT(&error, ERROR_NO_VARIABLE, *hint ? hint : NULL,
                         "%s names '%s', which no event has.",
                         strcmp(asker, name) == 0 ? "The table" : asker, name);
    error_set_span(&error, error_span(cause));
    return error;
}

struct operand operand_of_shape(struct arena *trees, const struct shape *shape)
{
    if (shape->kind != SHAPE_NUMBER || shape->form.kind == FORM_FLOAT)
        return (struct operand){.shape = shape};
    const struct type *type = type_of_integer(
        shape->form.kind == FORM_SIGNED ? TYPE_SIGNED : TYPE_UNSIGNED, shape->form.size);
    return (struct operand){.value = value_computed(trees, type, shape->expr, NULL)};
}

#include "dynamic_operands.h"

#include "binary/arch.h"
#include "operators.h"
#include "value/dynamic_values.h"
#include "value/value_shapes.h"

static struct operand shaped_operand(const struct evaluation *evaluation, const struct shape *shape,
                                     const char *why)
{
    return shape ? (struct operand){.shape = shape}
                 : operand_of_truth(evaluation->origin.trees, NULL, why);
}

bool apply_dynamic(const struct evaluation *evaluation, struct operand *operand, GError **error)
{
    struct type_origin origin = evaluation->origin;
    struct value object = operand->value;
    struct container container = container_of_value(&origin, object);
    const char *why;

    origin.shows_dynamic_types = true;
    if (container_of_value(&origin, object).is_dynamic) {
        const struct shape *shape = shape_of_value(&origin, object, &why);
        *operand = shaped_operand(evaluation, shape, why);
        return true;
    }
    if (container.kind == CONTAINER_OWNER)
        object = container.inner;
    if (type_is_address(object.type))
        value_first_element(origin.trees, &object, NULL);
    container = origin.language == LANGUAGE_CPP ? cpp_dynamic_object(&origin, object)
                                                : (struct container){0};
    if (!container.kind) {
        g_autofree char *name = type_name(operand->value.type);
        return FAIL(error, ERROR_FAILED,
                    "dynamic() takes a C++ object with virtual functions, a Go interface or a Rust "
                    "trait object, not %s.",
                    name);
    }
    const struct shape *shape = shape_of_choice(&origin, &container, &why);
    *operand = shaped_operand(evaluation, shape, why);
    return true;
}

bool apply_assertion(const struct evaluation *evaluation, const char *type, struct operand *operand,
                     GError **error)
{
    if (!is_go_interface(operand->value.type)) {
        g_autofree char *name = type_name(operand->value.type);
        return FAIL(error, ERROR_FAILED, "'.(%s)' needs a Go interface, not %s.", type, name);
    }
    const struct dynamic_type *asserted = go_type_named(&evaluation->origin, type, error);
    if (!asserted)
        return false;
    if (is_go_interface(asserted->type))
        return FAIL(error, ERROR_FAILED,
                    "%s is an interface. Name the type of the value that it holds.", type);
    operand->value = go_assert_type(&evaluation->origin, operand->value, asserted);
    return true;
}

/* __cxa_throw(object, type, destructor) needs no debug information, as the ABI fixes its arguments.
 */
bool operand_of_exception(const struct evaluation *evaluation, struct operand *result,
                          GError **error)
{
    const struct site *site = evaluation->site;
    struct arena *trees = evaluation->origin.trees;
    const char *why;

    if (!site || site->is_return || g_strcmp0(site->function, "__cxa_throw") != 0 || !site->entry ||
        site->place.is_past_prologue)
        return FAIL(error, ERROR_NO_VARIABLE, "Only the entry of __cxa_throw has it.");
    const struct arch *arch = binary_arch(site->target->image->binary);
    struct container exception =
        cpp_exception(&evaluation->origin, expr_register(trees, arch->argument_order[0]),
                      expr_register(trees, arch->argument_order[1]));
    const struct shape *shape = shape_of_choice(&evaluation->origin, &exception, &why);

    *result = shaped_operand(evaluation, shape, why);
    return true;
}

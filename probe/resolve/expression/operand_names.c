#include "operand_names.h"

#include "../capture/filter_words.h"
#include "../target/kernel_images.h"
#include "../tracepoints/tracepoint_scope.h"
#include "call_values.h"
#include "dynamic_operands.h"
#include "operators.h"
#include "outside_globals.h"
#include "program_errno.h"
#include "resolve/kernel_types.h"
#include "value/moments.h"

enum { WORD_BITS = 64, MOST_SAVED_WORDS = 32, COMM_BYTES = 15 };

/* Returns NULL if the event has no field of that name. */
static const struct field *field_named(const struct evaluation *evaluation, const char *name)
{
    if (!evaluation->fields)
        return NULL;
    FOR_EACH (struct field, field, evaluation->fields) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

static const struct expr *saved(struct arena *trees, const struct expr *expr)
{
    if (!expr || expr_contains(expr, EXPR_SAVED))
        return expr ? expr_unknown(trees) : NULL;
    return expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = expr});
}

/*
 * For at_return(): the parameter itself is saved at the entry, but the memory that it points to is
 * read at the return.
 */
static struct value saved_parameter(struct arena *trees, struct value value)
{
    uint64_t bits = type_size(value.type) * 8;
    unsigned count = MIN((bits + WORD_BITS - 1) / WORD_BITS, MOST_SAVED_WORDS);
    const char *why = NULL;

    if (value.is_behind_pointer) {
        const struct expr *address = value_address(trees, &value, &why);
        value.location = value_in_memory(trees, NULL, saved(trees, address), why).location;
        value.bit &= 7;
        return value;
    }
    struct piece *pieces = arena_allocate(trees, (count + 1) * sizeof(*pieces));
    for (unsigned i = 0; i < count; i++) {
        unsigned width = MIN(WORD_BITS, bits - (uint64_t)i * WORD_BITS);
        const struct expr *word =
            location_read(trees, value.location, value.bit + (int64_t)i * WORD_BITS, width, &why);
        pieces[i] = (struct piece){.kind = word ? PIECE_VALUE : PIECE_MISSING,
                                   .bits = width,
                                   .expr = saved(trees, word),
                                   .why_missing = why};
    }
    return (struct value){.type = value.type,
                          .location = {.pieces = pieces, .count = MAX(count, 1)}};
}

static bool is_static(const struct value *value)
{
    const struct expr *where = value->location.pieces->expr;
    return where && (where->op == EXPR_ADDRESS || expr_uses_context(where, CONTEXT_THREAD_POINTER));
}

static bool is_exec(const struct site *site)
{
    return site->tracepoint && site->tracepoint->replaces_memory;
}

struct value value_at_moment(const struct evaluation *evaluation, struct named_value found)
{
    struct arena *trees = evaluation->origin.trees;
    struct value value = found.value;
    bool is_parameter = found.kind == VARIABLE_PARAMETER;

    if (!evaluation->site || !evaluation->site->is_return)
        return value;
    if (found.kind == VARIABLE_LOCAL && !is_static(&value))
        value.location = location_missing(
            trees, "is a local variable, which is gone when the function has returned");
    else if (is_parameter && evaluation->moment == MOMENT_RETURN && is_exec(evaluation->site))
        value.location = location_missing(trees, "is in memory that the exec replaces");
    else if (is_parameter && evaluation->moment == MOMENT_RETURN)
        value = saved_parameter(trees, value);
    else if (is_parameter || evaluation->moment == MOMENT_ENTRY)
        value.location = location_as_passed_in(trees, value.location);
    return value;
}

static struct operand at_moment(const struct evaluation *evaluation, struct value value)
{
    return (struct operand){
        .value = value_at_moment(evaluation,
                                 (struct named_value){.value = value, .kind = VARIABLE_GLOBAL})};
}

static struct operand operand_of_context(const struct evaluation *evaluation,
                                         const struct type *type, enum context context)
{
    struct arena *trees = evaluation->origin.trees;
    return at_moment(evaluation, value_computed(trees, type, expr_context(trees, context), NULL));
}

static struct operand operand_of_comm(const struct evaluation *evaluation)
{
    struct arena *trees = evaluation->origin.trees;
    struct shape text = shape_of_text(
        expr_context(trees, CONTEXT_COMM), SPACE_KERNEL,
        (struct text_extent){.most_bytes = COMM_BYTES, .ends_at_zero = true, .is_all = true});
    return (struct operand){.shape = arena_copy(trees, &text, sizeof(text))};
}

static bool operand_of_return(const struct evaluation *evaluation, const char *name,
                              struct operand *result, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct site *site = evaluation->site;
    const struct expr *now = expr_context(trees, CONTEXT_TIME);

    if (!site || !site->is_return)
        return FAIL(error, ERROR_NO_VARIABLE, "Only a %%return probe has it.");
    if (evaluation->moment == MOMENT_ENTRY)
        return FAIL(error, ERROR_FAILED, "There is no %s yet at the entry.", name);
    if (strcmp(name, "$retval") == 0 && !site->place.instance)
        return FAIL(error, ERROR_NO_VARIABLE,
                    "With no debug information its type is not known; record "
                    "it as a field, as in ret=$retval:s32.");
    if (strcmp(name, "$retval") == 0) {
        result->value = site->tracepoint ? system_call_result(site) : value_of_result(site);
        return true;
    }
    note_if_call_only_starts_work(site, evaluation->diagnostics);
    result->value = value_computed(trees, type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t)),
                                   expr_binary(trees, EXPR_SUBTRACT, now, saved(trees, now)), NULL);
    return true;
}

static bool operand_of_system_call(const struct evaluation *evaluation, struct operand *result,
                                   GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct site *site = evaluation->site;
    const struct expr *name = expr_context(trees, CONTEXT_SYSTEM_CALL_NAME);

    if (!site || !site->tracepoint || !site->tracepoint->is_system_call)
        return FAIL(error, ERROR_NO_VARIABLE, "Only a syscall: spec has it.");
    if (site->is_return && site->tracepoint->changes_number)
        name = saved(trees, name);
    struct shape text = shape_of_text(name, SPACE_KERNEL,
                                      (struct text_extent){.most_bytes = SYSTEM_CALL_NAME_BYTES - 1,
                                                           .ends_at_zero = true,
                                                           .is_all = true});
    *result = (struct operand){.shape = arena_copy(trees, &text, sizeof(text))};
    return true;
}

/* The recorder fills the name in, so all the sites of a glob can share their code. */
static bool operand_of_function(const struct evaluation *evaluation, struct operand *result,
                                GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct shape text =
        shape_of_text(expr_context(trees, CONTEXT_FUNCTION_NAME), SPACE_KERNEL,
                      (struct text_extent){.most_bytes = 1, .ends_at_zero = true, .is_all = true});

    if (!evaluation->site || evaluation->site->tracepoint)
        return FAIL(error, ERROR_NO_VARIABLE, "Only a spec in a function has it.");
    *result = (struct operand){.shape = arena_copy(trees, &text, sizeof(text))};
    return true;
}

static bool operand_of_errno(const struct evaluation *evaluation, struct operand *result,
                             GError **error)
{
    if (!evaluation->site || evaluation->origin.home == TYPE_OF_KERNEL)
        return FAIL(error, ERROR_NO_VARIABLE, "Only a program has it.");
    *result = at_moment(evaluation, value_in_memory(evaluation->origin.trees, type_of_errno(),
                                                    errno_address(evaluation->site->target),
                                                    "is kept by a C library other than glibc"));
    return true;
}

static bool operand_of_current(const struct evaluation *evaluation, struct operand *result,
                               GError **error)
{
    const struct type *task = kernel_struct(evaluation->targets, "task_struct");
    if (!task)
        return FAIL(error, ERROR_FAILED, "$current needs the kernel's BTF or DWARF.");
    *result = operand_of_context(evaluation, type_pointer_to(evaluation->origin.trees, task),
                                 CONTEXT_TASK);
    return true;
}

static bool operand_of_dollar_name(const struct evaluation *evaluation, const char *name,
                                   struct operand *result, GError **error)
{
    const struct type *integer = type_of_integer(TYPE_SIGNED, sizeof(int));

    if (strcmp(name, "$retval") == 0 || strcmp(name, "$duration") == 0)
        return operand_of_return(evaluation, name, result, error);
    if (g_strv_contains((const char *[]){"$old", "$new", "$address", NULL}, name))
        return FAIL(error, ERROR_NO_VARIABLE, "Only a write of 'cprobe watch' has it.");
    if (strcmp(name, "$object") == 0)
        return FAIL(error, ERROR_NO_VARIABLE, "Only a saved recording of 'cprobe follow' has it.");
    if (strcmp(name, "$exception") == 0)
        return operand_of_exception(evaluation, result, error);
    if (strcmp(name, "$errno") == 0)
        return operand_of_errno(evaluation, result, error);
    if (strcmp(name, "$function") == 0)
        return operand_of_function(evaluation, result, error);
    if (strcmp(name, "$syscall") == 0)
        return operand_of_system_call(evaluation, result, error);
    if (strcmp(name, "$current") == 0)
        return operand_of_current(evaluation, result, error);
    if (strcmp(name, "$comm") == 0)
        *result = operand_of_comm(evaluation);
    else if (strcmp(name, "$time") == 0)
        *result = operand_of_context(evaluation, type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t)),
                                     CONTEXT_TIME);
    else if (strcmp(name, "$cpu") == 0)
        *result = operand_of_context(evaluation, integer, CONTEXT_CPU);
    else
        *result =
            operand_of_context(evaluation, integer, name[1] == 'p' ? CONTEXT_PID : CONTEXT_TID);
    return true;
}

/* Maps a name that the kernel's filters accept for every event to cprobe's name for it, or NULL. */
static const char *dollar_name_of(const char *name)
{
    if (strcmp(name, "comm") == 0 || strcmp(name, "COMM") == 0)
        return "$comm";
    if (strcmp(name, "cpu") == 0 || strcmp(name, "CPU") == 0)
        return "$cpu";
    return strcmp(name, "common_pid") == 0 ? "$tid" : NULL;
}

bool is_filters_own_name(const char *name)
{
    return dollar_name_of(name) || is_header_field(name);
}

static bool look_up(const struct site *site, const char *name, struct named_value *found,
                    GError **error)
{
    if (!site)
        return FAIL(error, ERROR_NO_VARIABLE, "%s", "");
    struct image *image = site->target->image;
    if (site->place.instance)
        return place_look_up(&site->place, name, found, error);
    return image_load_source(image, error) &&
           FAIL(error, ERROR_NO_VARIABLE, "%s",
                why_undescribed(image->source, site->address) ?: "It has no debug information.");
}

/*
 * Resolves NULL, true, errno names and kernel enumerators. They are macros, or enumerators that the
 * compilation unit does not use, so no scope has them.
 */
static bool find_constant(const struct evaluation *evaluation, const char *name,
                          struct operand *result)
{
    static const char *const zeros[] = {"NULL", "nullptr", "nil", "false", NULL};
    struct arena *trees = evaluation->origin.trees;
    const struct type *type = type_of_integer(TYPE_SIGNED, sizeof(int));
    uint64_t value = strcmp(name, "true") == 0 ? 1 : errno_named(name);
    bool may_be_enumerator = evaluation->targets && evaluation->origin.home == TYPE_OF_KERNEL &&
                             g_ascii_isupper(name[strspn(name, "_")]);

    if (!value && !g_strv_contains(zeros, name)) {
        struct btf_types *btf = may_be_enumerator ? kernel_btf(evaluation->targets, NULL) : NULL;
        if (!btf || !btf_enumerator_named(btf, name, &type, &value))
            return false;
    }
    *result = operand_of_constant(trees, type, value);
    return true;
}

/*
 * Text output labels an unnamed result "retval", so that name is accepted for $retval. A parameter
 * or a global of that name takes precedence.
 */
static bool is_label_of_result(const struct evaluation *evaluation, const char *name)
{
    const struct site *site = evaluation->site;
    struct named_value found;
    return strcmp(name, "retval") == 0 && evaluation->fields && site && site->is_return &&
           (!look_up(site, name, &found, NULL) || found.kind == VARIABLE_LOCAL);
}

/* As in the kernel's filters, a tracepoint's own `comm` or `cpu` hides the current task's. */
static const char *filter_name_of(const struct evaluation *evaluation, const char *name)
{
    const struct site *site = evaluation->site;
    struct variable own;
    bool is_hidden = site && site->tracepoint && variable_find(&site->place, name, &own);
    return evaluation->fields && !is_hidden ? dollar_name_of(name) : NULL;
}

/* `lack` says why the probe's own scope does not have the name. Any advice is added to that. */
static bool operand_of_outside_global(const struct evaluation *evaluation, const char *name,
                                      const GError *lack, struct operand *result, GError **error)
{
    g_autoptr(GError) advice = NULL;
    struct value value;

    if (find_outside_global(evaluation, name, &value, &advice)) {
        *result = at_moment(evaluation, value);
        return true;
    }
    if (!*advice->message) {
        g_propagate_error(error, g_error_copy(lack));
        return false;
    }
    /* A qualified name was not meant for the probe's own scope. */
    if (strstr(name, "::"))
        return error_pass(error, &advice);
    return FAIL(error, lack->code, "%s%s%s", lack->message, *lack->message ? " " : "",
                advice->message);
}

/* No operator takes a list such as strv(argv), so its field must not hide the variable argv. */
static bool is_list_of_variable(const struct evaluation *evaluation, const struct field *field)
{
    const struct shape *shape = field->operand.shape;
    struct variable variable;
    return shape && shape->kind == SHAPE_LIST && shape->length && evaluation->site &&
           variable_find(&evaluation->site->place, field->name, &variable);
}

bool operand_of_name(const struct evaluation *evaluation, const char *name, struct operand *result,
                     GError **error)
{
    const struct field *field = field_named(evaluation, name);
    const char *dollar_name = *name == '$' ? name : filter_name_of(evaluation, name);
    g_autoptr(GError) cause = NULL;
    struct named_value found;

    *result = (struct operand){0};
    if (field && evaluation->moment == MOMENT_UNSAID && !is_list_of_variable(evaluation, field)) {
        *result = field->operand;
        return true;
    }
    if (is_label_of_result(evaluation, name))
        return operand_of_name(evaluation, "$retval", result, error);
    if (dollar_name)
        return operand_of_dollar_name(evaluation, dollar_name, result, error);
    if (evaluation->fields && is_header_field(name))
        return operand_of_header_field(evaluation, name, result, error);
    if (look_up(evaluation->site, name, &found, &cause)) {
        if (found.is_only_declared && found.value.location.pieces->kind == PIECE_MISSING)
            locate_declared_global(evaluation, name, &found.value);
        result->value = value_at_moment(evaluation, found);
        return true;
    }
    if (!error_is(cause, ERROR_NO_VARIABLE) && !error_is(cause, ERROR_NO_DEBUG_INFO))
        return error_pass(error, &cause);
    return find_constant(evaluation, name, result) ||
           operand_of_outside_global(evaluation, name, cause, result, error);
}

bool operand_of_untyped_global(const struct evaluation *evaluation, const char *name,
                               struct operand *result)
{
    struct value value;

    if (!find_untyped_global(evaluation, name, &value))
        return false;
    *result = at_moment(evaluation, value);
    return true;
}

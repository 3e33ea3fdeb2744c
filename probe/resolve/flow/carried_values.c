#include "resolve/carried_values.h"

#include "base/units.h"
#include "resolve/evaluation.h"

#define DURATION_NAME "$duration"

/* The ends that an expression's names need, as a set of bits. */
enum { NEEDS_OPENING = 1, NEEDS_CLOSING = 2 };

struct splitter {
    const struct carry_request *request;
    struct carried_values *carried;
    const struct argument *whole; /* the argument that is being split */
};

static bool records_field(const GPtrArray *plans, const char *name)
{
    FOR_EACH_POINTER (const struct plan, plan, plans) {
        FOR_EACH (struct site, site, plan->sites) {
            if (site_capture_named(site, name))
                return true;
        }
    }
    return false;
}

static bool knows_name(struct evaluation evaluation, const char *name)
{
    g_autoptr(GArray) no_fields = ARRAY_OF(struct field);
    g_autoptr(Diagnostics) ignored = diagnostics_new();
    g_autoptr(GError) cause = NULL;
    struct syntax syntax = {.kind = SYNTAX_NAME, .word = (char *)name};
    struct operand operand;

    evaluation.fields = no_fields;
    evaluation.diagnostics = ignored;
    return evaluate(&evaluation, &syntax, &operand, &cause) ||
           !(error_is(cause, ERROR_NO_VARIABLE) || error_is(cause, ERROR_NO_DEBUG_INFO));
}

static bool has_in_scope(const GPtrArray *plans, const char *name)
{
    FOR_EACH_POINTER (const struct plan, plan, plans) {
        FOR_EACH (struct site, site, plan->sites) {
            if (knows_name(evaluation_at_site(site, NULL), name))
                return true;
        }
    }
    return false;
}

/* NULL and the errno names mean the same at both ends. */
static bool is_constant(const char *name)
{
    return g_strv_contains((const char *[]){"NULL", "nullptr", "nil", "true", "false", NULL},
                           name) ||
           errno_named(name);
}

/* Fields hide variables, and the closing end's names hide those of the opening end. */
static unsigned needs_of_name(const struct carry_request *request, const char *name)
{
    if (strcmp(name, DURATION_NAME) == 0 || records_field(request->closing_drafts, name))
        return NEEDS_CLOSING;
    if (records_field(request->opening_drafts, name))
        return NEEDS_OPENING;
    if (is_constant(name))
        return 0;
    if (has_in_scope(request->closing_drafts, name))
        return NEEDS_CLOSING;
    return has_in_scope(request->opening_drafts, name) ? NEEDS_OPENING : 0;
}

static unsigned needs_of(const struct carry_request *request, const struct syntax *syntax)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    unsigned needs = 0;

    syntax_list_names(syntax, names);
    FOR_EACH_POINTER (const char, name, names)
        needs |= needs_of_name(request, name);
    return needs;
}

static struct syntax *new_node(struct arena *arena, struct syntax node)
{
    return arena_copy(arena, &node, sizeof(node));
}

/* Adds the argument to the opening end, and returns the name that stands for it. */
static struct syntax *carry(const struct splitter *splitter, struct argument argument)
{
    struct arena *arena = splitter->request->arena;
    struct carried_values *carried = splitter->carried;
    char *name =
        arena_adopt(arena, g_strdup_printf("cprobe_opening%u", carried->values->len), g_free);
    struct carried_value value = {.name = name,
                                  .is_whole = argument.syntax == splitter->whole->syntax};

    g_array_append_val(carried->values, value);
    g_ptr_array_add(carried->opening_extras, arena_copy(arena, &argument, sizeof(argument)));
    return new_node(
        arena,
        (struct syntax){.kind = SYNTAX_NAME, .word = name, .offset = argument.syntax->offset});
}

/* Returns a copy of the tree, with a name in place of each largest part that is carried. */
static struct syntax *split(const struct splitter *splitter, struct syntax *syntax)
{
    struct arena *arena = splitter->request->arena;
    unsigned needs = syntax ? needs_of(splitter->request, syntax) : 0;

    if (!(needs & NEEDS_OPENING))
        return syntax;
    if (needs == NEEDS_OPENING)
        return carry(splitter,
                     (struct argument){.kind = ARGUMENT_EXPRESSION,
                                       .text = arena_adopt(arena, syntax_print(syntax), g_free),
                                       .syntax = syntax,
                                       .source = splitter->whole->source});
    struct syntax *copy = new_node(arena, *syntax);
    size_t count = syntax_value_parts(syntax);
    for (size_t i = 0; i < count; i++)
        copy->parts[i] = split(splitter, syntax->parts[i]);
    return copy;
}

static void add_closing_extra(const struct carry_request *request, struct carried_values *carried,
                              const struct argument *whole)
{
    struct splitter splitter = {.request = request, .carried = carried, .whole = whole};
    struct argument *own = arena_copy(request->arena, whole, sizeof(*whole));

    if (whole->syntax && needs_of(request, whole->syntax) == NEEDS_OPENING)
        *own = (struct argument){.kind = ARGUMENT_EXPRESSION,
                                 .text = whole->text,
                                 .syntax = carry(&splitter, *whole),
                                 .source = whole->source,
                                 .is_summed = whole->is_summed};
    else
        own->syntax = split(&splitter, whole->syntax);
    g_ptr_array_add(carried->closing_extras, own);
}

static struct syntax *negation_of(struct arena *arena, struct syntax *syntax)
{
    return new_node(arena, (struct syntax){.kind = SYNTAX_UNARY, .word = "!", .parts = {syntax}});
}

struct carried_values *carried_values_new(const struct carry_request *request)
{
    struct arena *arena = request->arena;
    const struct condition *condition = request->condition;
    struct carried_values carried = {.values = arena_array(arena, sizeof(struct carried_value)),
                                     .has_condition = condition,
                                     .opening_extras = arena_pointer_array(arena),
                                     .closing_extras = arena_pointer_array(arena),
                                     .closing_fields = arena_array(arena, sizeof(struct field))};

    add_closing_extra(
        request, &carried,
        &(struct argument){.kind = ARGUMENT_EXPRESSION,
                           .text = DURATION_NAME,
                           .syntax = new_node(arena, (struct syntax){.kind = SYNTAX_NAME,
                                                                     .word = DURATION_NAME})});
    if (condition)
        add_closing_extra(
            request, &carried,
            &(struct argument){.kind = ARGUMENT_EXPRESSION,
                               .text = "--where",
                               .syntax = negation_of(arena, negation_of(arena, condition->syntax)),
                               .source = condition->text});
    FOR_EACH_POINTER (const struct argument, argument, request->table)
        add_closing_extra(request, &carried, argument);
    return arena_copy(arena, &carried, sizeof(carried));
}

static bool is_function_name(const struct shape *shape)
{
    return expr_uses_context(shape->expr, CONTEXT_FUNCTION_NAME);
}

/* Returns the shape that the value has at all the opening sites that can read it. */
static bool find_common_shape(const struct carried_values *carried, unsigned index,
                              const GPtrArray *plans, struct shape *common, GError **error)
{
    const char *text = ((const struct argument *)carried->opening_extras->pdata[index])->text;
    bool is_first = true;

    FOR_EACH_POINTER (const struct plan, plan, plans) {
        FOR_EACH (struct site, site, plan->sites) {
            const struct capture *capture = site_extra(site, index);
            const struct shape *shape = capture_shape(site, capture);

            if (!capture->expr && !capture->shape && !capture->verbatim)
                continue;
            if (shape->kind != SHAPE_TEXT && !capture_is_integer(capture))
                return FAIL_WITH_HINT(error, ERROR_FAILED, "Name a member or an element of it.",
                                      "'%s' is from the opening hit, so it must be an integer, a "
                                      "pointer or a string.",
                                      text);
            if (!is_first && shape->kind != common->kind)
                return FAIL(error, ERROR_FAILED,
                            "'%s' is a string at one opening site, and a number at another.", text);
            if (!is_first && is_function_name(shape) != is_function_name(common))
                return FAIL(error, ERROR_FAILED, "'%s' is $function at only some opening sites.",
                            text);
            if (is_first)
                *common = *shape;
            else if (!form_equal(shape->form, common->form))
                *common = shape_of_number(form_of_number(FORM_SIGNED, WORD_BYTES), NULL);
            is_first = false;
        }
    }
    return true;
}

static const struct expr *address_in_block(struct arena *trees, unsigned offset)
{
    return expr_offset(trees, expr_context(trees, CONTEXT_OPENING), offset);
}

static const struct expr *word_in_block(struct arena *trees, unsigned offset)
{
    return expr_load_in(trees, SPACE_KERNEL, address_in_block(trees, offset), WORD_BYTES);
}

/* `model` is the value's shape at the opening end. */
static struct operand operand_of_carried(struct arena *trees, const struct carried_value *value,
                                         const struct shape *model)
{
    const struct expr *mark = word_in_block(trees, value->offset);
    const struct expr *content = value->is_text
                                     ? address_in_block(trees, value->offset + WORD_BYTES)
                                     : word_in_block(trees, value->offset + WORD_BYTES);
    const struct expr *if_read = expr_choose(trees, mark, content, expr_unknown(trees));
    unsigned most = model->extent.is_all ? MOST_KEY_TEXT_BYTES : model->extent.most_bytes;
    struct text_extent extent = {.most_bytes = MIN(most, MOST_KEY_TEXT_BYTES)};
    struct shape shape = value->is_text ? shape_of_text(if_read, SPACE_KERNEL, extent)
                                        : shape_of_number(model->form, if_read);

    shape.meaning = model->meaning;
    if (value->is_text)
        shape.length = expr_offset(trees, mark, -1);

    const struct shape *kept = arena_copy(trees, &shape, sizeof(shape));
    return value->is_whole ? (struct operand){.shape = kept} : operand_of_shape(trees, kept);
}

static struct field field_of_duration(struct arena *trees)
{
    const struct expr *duration = expr_binary(
        trees, EXPR_SUBTRACT, expr_context(trees, CONTEXT_TIME), word_in_block(trees, 0));
    const struct type *type = type_of_integer(TYPE_UNSIGNED, WORD_BYTES);

    return (struct field){.name = DURATION_NAME,
                          .operand = {.value = value_computed(trees, type, duration, NULL)}};
}

bool carried_values_settle(struct carried_values *carried, struct arena *arena,
                           const GPtrArray *opening_plans, GError **error)
{
    struct field duration = field_of_duration(arena);

    g_array_append_val(carried->closing_fields, duration);
    carried->block_bytes = FIRST_CARRIED_OFFSET;
    for (unsigned i = 0; i < carried->values->len; i++) {
        struct carried_value *value = &g_array_index(carried->values, struct carried_value, i);
        struct shape model = shape_of_number(form_of_number(FORM_SIGNED, WORD_BYTES), NULL);

        if (!find_common_shape(carried, i, opening_plans, &model, error))
            return false;
        value->is_text = model.kind == SHAPE_TEXT;
        value->is_function = is_function_name(&model);
        value->offset = carried->block_bytes;
        carried->block_bytes += WORD_BYTES + (value->is_text ? CARRIED_TEXT_BYTES : WORD_BYTES);

        struct field field = {.name = value->name,
                              .operand = operand_of_carried(arena, value, &model)};
        g_array_append_val(carried->closing_fields, field);
    }
    return true;
}

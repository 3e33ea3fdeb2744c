#include "engine/event_fields.h"

#include "kernel/cpus.h"
#include "resolve/recorded_fields.h"

enum { PLACE_BYTES = 2 };

struct meaning meaning_of_field(const struct format_field *field)
{
    static const enum meaning_kind kinds[] = {[PRINTED_PLAINLY] = MEANING_NONE,
                                              [PRINTED_BY_LABELER] = MEANING_FORMATTED,
                                              [PRINTED_AS_SYMBOL] = MEANING_SYMBOL,
                                              [PRINTED_AS_IPV4] = MEANING_IPV4,
                                              [PRINTED_AS_IPV6] = MEANING_IPV6};
    return (struct meaning){.kind = kinds[field->printed_as], .labeler = field->labeler};
}

static const struct expr *in_record(struct arena *trees, uint64_t offset)
{
    return expr_offset(trees, expr_context(trees, CONTEXT_EVENT), offset);
}

/* A dynamic field is two 16-bit numbers: where its data starts, and how long it is. */
static const struct expr *dynamic_offset(struct arena *trees, const struct format_field *field)
{
    return expr_offset(trees, expr_load(trees, in_record(trees, field->offset), PLACE_BYTES),
                       field->is_relative ? field->offset + field->size : 0);
}

static const struct expr *start_of(struct arena *trees, const struct format_field *field)
{
    if (!field->is_dynamic)
        return in_record(trees, field->offset);
    return expr_binary(trees, EXPR_ADD, in_record(trees, 0), dynamic_offset(trees, field));
}

/* A probe's string has no bytes if the kernel could not read it. See record_bytes(). */
static const struct expr *start_if_read(struct arena *trees, const struct format_field *field)
{
    const struct expr *has_bytes =
        field->next_dynamic
            ? expr_binary(trees, EXPR_LESS, dynamic_offset(trees, field),
                          expr_load(trees, in_record(trees, field->next_dynamic), PLACE_BYTES))
            : expr_load(trees, in_record(trees, field->offset + PLACE_BYTES), PLACE_BYTES);
    return expr_choose(trees, has_bytes, start_of(trees, field), expr_unknown(trees));
}

/* The kernel records at least a bit for each possible CPU, in whole words. */
static const struct type *type_of_cpumask(struct arena *trees)
{
    return type_array_of(trees, type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t)),
                         (possible_cpus() - 1) / (sizeof(uint64_t) * CHAR_BIT) + 1);
}

struct value value_of_field(struct arena *trees, const struct format_field *field)
{
    bool is_list = field->is_array || field->is_dynamic;
    const struct type *type = type_of_integer(field->is_signed ? TYPE_SIGNED : TYPE_UNSIGNED,
                                              is_list ? field->element_size : field->size);

    if (field->is_string)
        type = type_array_of(trees, type_of_character(TYPE_SIGNED),
                             field->is_dynamic ? 0 : field->size);
    else if (field->is_cpumask)
        type = type_of_cpumask(trees);
    else if (is_list)
        type =
            type_array_of(trees, type, field->is_dynamic ? 0 : field->size / field->element_size);
    else if (field->points_to_text)
        type = type_pointer_to(trees, type_of_character(TYPE_SIGNED));
    else if (field->is_hex && field->size == sizeof(uint64_t))
        type = type_pointer_to(trees, NULL);
    return value_in_memory(trees, type, start_of(trees, field), NULL);
}

static struct operand operand_of_field(struct arena *trees, const struct existing_event *event,
                                       const struct format_field *field)
{
    if (!field->is_string)
        return (struct operand){.value = value_of_field(trees, field)};

    bool is_fixed = !field->is_dynamic && field->size;
    struct shape text =
        shape_of_text(event->probes->len && field->is_dynamic ? start_if_read(trees, field)
                                                              : start_of(trees, field),
                      SPACE_KERNEL,
                      (struct text_extent){.most_bytes = is_fixed ? field->size : MOST_TEXT_BYTES,
                                           .ends_at_zero = true,
                                           .is_all = is_fixed});
    return (struct operand){.shape = arena_copy(trees, &text, sizeof(text))};
}

struct evaluation evaluation_of_event(const struct existing_event *event, struct targets *targets,
                                      struct arena *arena)
{
    GArray *fields = arena_adopt(arena, ARRAY_OF(struct field), (GDestroyNotify)g_array_unref);
    FOR_EACH (struct format_field, own, event->format->fields) {
        struct field field = {.name = own->name, .operand = operand_of_field(arena, event, own)};
        g_array_append_val(fields, field);
    }
    return (struct evaluation){
        .origin = {.trees = arena, .home = TYPE_OF_KERNEL}, .targets = targets, .fields = fields};
}

bool condition_reaches_past_event(const struct condition *condition,
                                  const struct existing_event *event, struct targets *targets)
{
    g_autoptr(Arena) arena = arena_new();
    struct evaluation evaluation = evaluation_of_event(event, targets, arena);
    const char *why;
    return expr_reaches_past_event(evaluate_test(&evaluation, condition->syntax, &why, NULL));
}

static struct filter_field filter_field_of(const struct existing_event *event,
                                           const struct format_field *field, struct arena *trees)
{
    struct filter_field own = {.name = field->name, .source = start_of(trees, field)};

    if (field->is_string) {
        own.kind = FILTER_TEXT;
        return own;
    }
    own.source = expr_load(trees, own.source, field->size);
    if (field->points_to_text)
        own.kind = g_str_has_prefix(event->name, "syscalls:") ? FILTER_USER_POINTER
                                                              : FILTER_KERNEL_POINTER;
    else if (field->is_system_call_argument)
        own.form = form_of_number(FORM_UNSIGNED, sizeof(long));
    else
        own.form = form_of_number(field->is_signed ? FORM_SIGNED : FORM_UNSIGNED, field->size);
    return own;
}

struct kernel_filter kernel_filter_of_event(const struct existing_event *event,
                                            const struct expr *test, struct arena *arena)
{
    g_autoptr(GArray) fields = ARRAY_OF(struct filter_field);
    FOR_EACH (struct format_field, field, event->format->fields) {
        if (!field->is_string && (field->is_array || field->is_dynamic))
            continue;
        struct filter_field own = filter_field_of(event, field, arena);
        g_array_append_val(fields, own);
    }
    return kernel_filter_of(test, fields, arena);
}

struct shape shape_of_record(const struct event_format *format, struct arena *trees)
{
    struct shape record = shape_of_text(in_record(trees, 0), SPACE_KERNEL,
                                        (struct text_extent){.most_bytes = MOST_TEXT_BYTES});
    const struct format_field *last_dynamic = NULL;
    uint64_t fixed_bytes = sizeof(uint64_t);

    FOR_EACH (struct format_field, field, format->fields) {
        if (field->is_hidden_from_programs)
            continue;
        fixed_bytes = MAX(fixed_bytes, field->offset + field->size);
        last_dynamic = field->is_dynamic ? field : last_dynamic;
    }
    /* The kernel lays out the dynamic fields' data in their order. */
    record.length =
        last_dynamic
            ? expr_binary(trees, EXPR_ADD, dynamic_offset(trees, last_dynamic),
                          expr_load(trees, in_record(trees, last_dynamic->offset + PLACE_BYTES),
                                    PLACE_BYTES))
            : expr_constant(trees, fixed_bytes);
    return record;
}

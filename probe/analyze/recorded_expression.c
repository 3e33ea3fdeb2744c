#include "recorded_expression.h"

#include "base/table.h"
#include "engine/captured_data.h"
#include "recorded_parts.h"
#include "resolve/recorded_fields.h"
#include "stream/event_conditions.h"

/*
 * C promotes a narrow bit-field to int, and a recording does not say which fields were bit-fields.
 * So an unsigned int is read in both ways, and an expression has a value only if they agree.
 */
enum unsigned_reading { AS_UNSIGNED, AS_BIT_FIELD, READING_COUNT };

/* An expression compiled for one combination of its parts' types. */
struct compiled {
    struct row row;
    struct capture captures[READING_COUNT];
    bool is_valid;
    bool lacks_name; /* If it is not valid for another cause, the event has what it names. */
};

struct recorded_expression {
    struct arena *arena;
    const struct argument *argument; /* NULL for a condition */
    const struct syntax *syntax;     /* NULL for a fetch in the kernel's syntax */
    const char *text, *source;
    const char *key_field; /* the name that a call has for it, if it was a key of the live run */
    struct recorded_parts *parts;
    struct table *compiled;
    GByteArray *signature;
    bool has_fitted;
    GError *trouble; /* why it did not fit some event; or NULL */
};

static void clear_trouble(void *expression)
{
    g_clear_error(&((struct recorded_expression *)expression)->trouble);
}

static struct recorded_expression *new_expression(struct recorded_expression model)
{
    struct arena *arena = model.arena;

    model.parts = recorded_parts_new(arena);
    model.compiled = ADOPT(arena, table_new(sizeof(struct compiled), NULL), table_free);
    model.signature = ADOPT(arena, g_byte_array_new(), g_byte_array_unref);
    return arena_adopt(arena, arena_copy(arena, &model, sizeof(model)), clear_trouble);
}

struct recorded_expression *recorded_condition_new(struct arena *arena, const char *text,
                                                   GError **error)
{
    const char *own = arena_keep_string(arena, text);
    struct syntax *syntax = syntax_parse(own, error);

    if (!syntax)
        return NULL;
    return new_expression((struct recorded_expression){
        .arena = arena, .syntax = ADOPT(arena, syntax, syntax_free), .text = own, .source = own});
}

struct recorded_expression *recorded_argument_new(struct arena *arena,
                                                  const struct argument *argument)
{
    return new_expression((struct recorded_expression){
        .arena = arena,
        .argument = argument,
        .syntax = argument->syntax,
        .text = argument->text,
        .key_field =
            arena_adopt(arena, g_strconcat(KEY_FIELD_PREFIX, argument->text, NULL), g_free),
        .source = argument->source});
}

static bool is_summed(const struct recorded_expression *expression)
{
    return expression->argument && expression->argument->is_summed;
}

static bool fail_not_recorded(const char *name, const struct event *event, GError **error)
{
    g_autoptr(GString) hint = g_string_new(NULL);

    for (unsigned i = 0; i < event->field_count; i++)
        g_string_append_printf(hint, "%s%s", i ? ", " : "", event->fields[i].name);
    g_autofree char *fields = g_strdup_printf("%s has %s%s.", event->site->name,
                                              hint->len ? "the fields " : "no fields", hint->str);
    return FAIL_WITH_HINT(error, ERROR_NO_VARIABLE, fields,
                          "'%s' is not in the recording, and a report has nothing else.", name);
}

/* A copy of the tree in which each part that the event has is a plain name. */
static struct syntax *with_parts_as_names(struct arena *arena, const struct syntax *syntax,
                                          const GArray *parts)
{
    struct syntax *copy = arena_copy(arena, syntax, sizeof(*syntax));

    FOR_EACH (const struct recorded_part, part, parts) {
        if (part->syntax != syntax)
            continue;
        *copy = (struct syntax){
            .kind = SYNTAX_NAME, .word = (char *)part->value.name, .offset = syntax->offset};
        return copy;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->parts) && syntax->parts[i]; i++)
        copy->parts[i] = with_parts_as_names(arena, syntax->parts[i], parts);
    return copy;
}

static bool may_be_bit_field(const struct datum *value)
{
    return (value->kind == DATUM_UNSIGNED || value->kind == DATUM_HEX) &&
           value->size == sizeof(int) && value->number <= INT_MAX;
}

static const struct type *type_of_value(const struct datum *value, enum unsigned_reading reading)
{
    bool is_signed =
        value->kind == DATUM_SIGNED || (reading == AS_BIT_FIELD && may_be_bit_field(value));

    if (value->kind == DATUM_NULL)
        return type_of_integer(TYPE_SIGNED, sizeof(long));
    if (value->meaning.kind == MEANING_ENUMERATOR)
        return value->meaning.enumeration;
    return type_of_integer(is_signed ? TYPE_SIGNED : TYPE_UNSIGNED, value->size);
}

static bool add_field(struct arena *trees, GArray *fields, const struct recorded_part *part,
                      enum unsigned_reading reading, GError **error)
{
    const struct datum *value = &part->value;
    bool is_text =
        value->kind == DATUM_STRING || (value->kind == DATUM_NULL && part->is_compared_with_text);

    if (!is_text && value->kind != DATUM_NULL && !datum_is_integer(value))
        return FAIL(error, ERROR_FAILED, "'%s' is neither an integer nor a text.", value->name);
    if (value->kind == DATUM_ADDRESS && part->is_added)
        return FAIL_WITH_HINT(
            error, ERROR_FAILED, "Cast it, as in (long)p or (int *)p.",
            "'%s' may be a pointer, and the size of its target is not in the recording.",
            value->name);

    struct field field = is_text
                             ? recorded_text(trees, value->name)
                             : recorded_number(trees, value->name, type_of_value(value, reading));
    g_array_append_val(fields, field);
    return true;
}

static bool compile(const struct recorded_expression *expression, const GArray *parts,
                    enum unsigned_reading reading, struct capture *capture, GError **error)
{
    struct arena *trees = expression->arena;
    g_autoptr(GArray) fields = ARRAY_OF(struct field);
    struct evaluation evaluation = {.origin = {.trees = trees},
                                    .fields = fields,
                                    .source = expression->source,
                                    .is_interpreted = true};
    const struct syntax *syntax = with_parts_as_names(trees, expression->syntax, parts);
    struct operand operand;
    const char *why;

    FOR_EACH (const struct recorded_part, part, parts) {
        if (!add_field(trees, fields, part, reading, error))
            return false;
    }
    if (!expression->argument) {
        *capture = capture_of_address("", evaluate_test(&evaluation, syntax, &why, error));
    } else if (!evaluate(&evaluation, syntax, &operand, error) ||
               !capture_operand(&evaluation, &operand,
                                (struct reading){.cast = expression->argument->cast}, capture,
                                error) ||
               (is_summed(expression) &&
                !capture_check_summable(capture, expression->text, error))) {
        return false;
    }
    if (*error)
        return false;
    return (capture->expr && form_is_number(capture->form) &&
            !expr_reaches_past_event(capture->expr)) ||
           FAIL(error, ERROR_FAILED, "'%s' needs more than the recorded fields.", expression->text);
}

static void note_trouble(struct recorded_expression *expression, const struct event *event,
                         GError *cause)
{
    g_autofree char *name = error_is(cause, ERROR_NO_VARIABLE) ? missing_name_of(cause) : NULL;

    /* A missing name says the least, since the expression may be meant for other events. */
    if (expression->trouble && (name || !error_is(expression->trouble, ERROR_NO_VARIABLE)))
        return;
    g_clear_error(&expression->trouble);
    if (name)
        fail_not_recorded(name, event, &expression->trouble);
    else
        expression->trouble = g_error_copy(cause);
}

static unsigned count_names(const struct syntax *syntax)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    syntax_list_names(syntax, names);
    return names->len;
}

/* A name beside an unread value may be an enumerator of that value's type. */
static bool may_name_enumerator(const GArray *parts)
{
    FOR_EACH (const struct recorded_part, part, parts) {
        if (part->value.kind == DATUM_NULL && part->use &&
            count_names(part->use) > count_names(part->syntax))
            return true;
    }
    return false;
}

static const struct compiled *compiled_for(struct recorded_expression *expression,
                                           const struct event *event, const GArray *parts)
{
    GByteArray *signature = g_byte_array_set_size(expression->signature, 0);
    bool has_unread = false;

    FOR_EACH (const struct recorded_part, part, parts) {
        const struct datum *value = &part->value;
        uint64_t words[] = {(uintptr_t)part->syntax,
                            (uintptr_t)value->name,
                            value->kind,
                            datum_is_integer(value) ? value->size : 0,
                            (uintptr_t)value->meaning.enumeration,
                            may_be_bit_field(value)};
        g_byte_array_append(signature, (const uint8_t *)words, sizeof(words));
        has_unread |= value->kind == DATUM_NULL;
    }
    struct compiled *compiled =
        table_row(expression->compiled, bytes_at(signature->data, signature->len));
    g_autoptr(GError) cause = NULL;

    if (compiled->row.count++)
        return compiled;
    compiled->is_valid =
        compile(expression, parts, AS_UNSIGNED, &compiled->captures[AS_UNSIGNED], &cause) &&
        compile(expression, parts, AS_BIT_FIELD, &compiled->captures[AS_BIT_FIELD], &cause);
    if (compiled->is_valid)
        return compiled;
    /* An unread value has no type, which may be all that is wrong. */
    compiled->lacks_name = error_is(cause, ERROR_NO_VARIABLE) && !may_name_enumerator(parts);
    if (!has_unread || !expression->trouble)
        note_trouble(expression, event, cause);
    return compiled;
}

/* A key that is just a recorded value is shown as that was, whatever its type. */
static bool is_plain_value(const struct recorded_expression *expression, const struct datum *value)
{
    struct form cast = expression->argument->cast;

    if (is_summed(expression) && value->kind != DATUM_NULL && !datum_is_integer(value))
        return false;
    return cast.kind == FORM_NONE || value->kind == DATUM_NULL ||
           (form_is_string(cast) && value->kind == DATUM_STRING);
}

static bool evaluate_parts(struct recorded_expression *expression, const struct event *event,
                           const GArray *parts, struct datum *value)
{
    const struct recorded_part *first = (const void *)parts->data;

    if (expression->argument && parts->len && first->syntax == expression->syntax &&
        is_plain_value(expression, &first->value)) {
        *value = is_summed(expression) ? first->value
                 : first->is_absent    ? datum_of_absent(first->value.name)
                                       : datum_text_or_value(first->value);
        expression->has_fitted = true;
        return true;
    }
    const struct compiled *compiled = compiled_for(expression, event, parts);
    if (!compiled->is_valid)
        return !compiled->lacks_name;

    g_autofree struct datum *fields = g_new(struct datum, parts->len);
    struct event operands = {.origin = event->origin, .fields = fields, .field_count = parts->len};
    struct datum readings[READING_COUNT] = {0};
    uint64_t bits;

    for (unsigned i = 0; i < parts->len; i++)
        fields[i] = first[i].value;
    for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
        if (event_evaluate(&operands, (struct bytes){0}, compiled->captures[i].expr, &bits))
            readings[i] = datum_of_capture(&compiled->captures[i], bits);
    }
    if (readings[AS_BIT_FIELD].kind != DATUM_NULL &&
        readings[AS_BIT_FIELD].number == readings[AS_UNSIGNED].number)
        *value = readings[AS_UNSIGNED];
    expression->has_fitted = true;
    return true;
}

bool recorded_expression_evaluate(struct recorded_expression *expression, const struct event *event,
                                  struct datum *value)
{
    /* The live run may have recorded this very key, for a table of its own. */
    const struct datum *key =
        expression->argument ? event_field(event, expression->key_field) : NULL;
    for (unsigned i = 0; expression->argument && i < event->site->extra_count; i++) {
        const struct datum *extra = &event->fields[event->field_count - 1 - i];
        key = strcmp(extra->name, expression->text) == 0 ? extra : key;
    }
    *value = key ? *key : (struct datum){.kind = DATUM_NULL};
    expression->has_fitted |= key != NULL;
    if (key)
        return true;

    const char *missing = expression->text;
    const GArray *parts =
        expression->syntax
            ? recorded_parts_find(expression->parts, expression->syntax, event, &missing)
            : NULL;
    if (!parts && !expression->trouble)
        fail_not_recorded(missing, event, &expression->trouble);
    return parts && evaluate_parts(expression, event, parts, value);
}

bool recorded_expression_try(struct recorded_expression *expression, const struct event *event,
                             struct datum *value)
{
    bool had_fitted = expression->has_fitted;
    bool fits = recorded_expression_evaluate(expression, event, value);

    expression->has_fitted = had_fitted || value->kind != DATUM_NULL;
    return fits;
}

bool recorded_expression_check(const struct recorded_expression *expression, GError **error)
{
    if (expression->has_fitted || !expression->trouble)
        return true;
    g_propagate_error(error, g_error_copy(expression->trouble));
    return false;
}

#include "value_text.h"

static void append_elements(GString *text, const struct datum *datum, const char *brackets,
                            const char *separator)
{
    bool is_map = datum_is_map(datum);

    g_string_append_c(text, brackets[0]);
    for (unsigned i = 0; i < datum->size; i++) {
        g_string_append(text, i ? separator : "");
        if (datum->kind == DATUM_RECORD) {
            append_safe(text, datum->elements[i].name);
            g_string_append_c(text, '=');
        }
        if (is_map) {
            append_datum(text, datum->elements[i].elements);
            g_string_append(text, ": ");
        }
        append_datum(text, is_map ? &datum->elements[i].elements[1] : &datum->elements[i]);
    }
    if (datum->is_cut)
        g_string_append_printf(text, "%s...", datum->size ? separator : "");
    g_string_append_c(text, brackets[1]);
}

/* Variants are written as in Rust: None, Some(3), Put{key=1}. */
static void append_variant(GString *text, const struct datum *variant)
{
    const struct datum *payload = variant->size ? variant->elements : NULL;
    append_safe(text, variant->label);
    if (payload && !payload->name && payload->meaning.kind == MEANING_NONE &&
        (payload->kind == DATUM_RECORD || payload->kind == DATUM_TUPLE))
        append_datum(text, payload);
    else if (payload)
        append_elements(text, variant, "()", "");
}

static void append_tuple(GString *text, const struct datum *tuple)
{
    if (tuple->meaning.kind != MEANING_WIDE_INTEGER)
        return append_elements(text, tuple, "()", ", ");
    g_autofree char *digits = spell_wide_integer(tuple);
    g_string_append(text, digits ?: "?");
}

void append_datum(GString *text, const struct datum *datum)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *label = label_of(datum);

    if (label && datum->meaning.kind == MEANING_BYTES)
        return append_datum(text, &(struct datum){.kind = DATUM_STRING,
                                                  .text = label,
                                                  .size = strlen(label),
                                                  .is_cut = datum->is_cut});
    if (label)
        return append_safe(text, label);
    if (datum->caption || datum->lacks_caption)
        return append_datum(text, datum->caption ?: &(struct datum){.kind = DATUM_NULL});
    switch (datum->kind) {
    case DATUM_NULL:
        g_string_append(text, datum->is_cut ? "..." : "?");
        break;
    case DATUM_SIGNED:
        append_signed(text, (int64_t)datum->number);
        break;
    case DATUM_UNSIGNED:
        append_decimal(text, datum->number, 0, 0);
        break;
    case DATUM_HEX:
    case DATUM_ADDRESS:
        append_hex(g_string_append(text, "0x"), datum->number, 0, 0);
        break;
    case DATUM_FLOAT:
        spell_real(datum, real);
        g_string_append(text, real);
        break;
    case DATUM_STRING:
        append_quoted(text, datum->text, datum->size);
        g_string_append(text, datum->is_cut ? "..." : "");
        break;
    case DATUM_ARRAY:
        return append_elements(text, datum, "{}", datum_is_map(datum) ? ", " : ",");
    case DATUM_RECORD:
        return append_elements(text, datum, "{}", ", ");
    case DATUM_TUPLE:
        return append_tuple(text, datum);
    case DATUM_VARIANT:
        return append_variant(text, datum);
    }
}

void append_blanks(GString *text, size_t count)
{
    size_t start = text->len;
    memset(g_string_set_size(text, start + count)->str + start, ' ', count);
}

void append_indentation(GString *line, unsigned depth, unsigned width)
{
    enum { MOST_INDENTED_LEVELS = 40 };
    append_blanks(line, (size_t)MIN(depth, MOST_INDENTED_LEVELS) * width);
    if (depth > MOST_INDENTED_LEVELS)
        g_string_append_printf(line, "[%u] ", depth);
}

void append_fields(GString *text, const struct datum *fields, unsigned count, const char *separator)
{
    for (unsigned i = 0; i < count; i++) {
        append_safe(g_string_append(text, i ? separator : ""), fields[i].name);
        append_datum(g_string_append_c(text, '='), &fields[i]);
    }
}

void append_stack(GString *text, const struct stack *stack)
{
    FOR_EACH (struct frame, frame, stack->frames) {
        const struct code_frame *code = frame->code;
        append_hex(g_string_append_c(text, '\t'), frame->address, 16, ' ');
        append_coloured(g_string_append_c(text, ' '), COLOUR_NAME, code->function ?: "[unknown]");
        if (code->file)
            append_safe(g_string_append_c(text, ' '), code->file);
        if (code->file && code->line)
            append_decimal(g_string_append_c(text, ':'), code->line, 0, 0);
        append_coloured(g_string_append(text, " ("), COLOUR_DIM, code->is_inlined ? "inlined" : frame->object ?: "unknown");
        g_string_append(text, ")\n");
    }
}

void json_put_return(json_object *object, uint64_t duration, const struct datum *value,
                     const char *ending)
{
    json_object *label = value ? json_label(value) : NULL;
    json_put(object, "duration", json_object_new_uint64(duration));
    json_put(object, "value", value ? json_datum(value) : NULL);
    if (label)
        json_put(object, "value_label", label);
    json_put(object, "ending", json_text(ending));
}

json_object *json_frame(const struct code_frame *frame, const char *object, uint64_t address)
{
    json_object *json = json_object_new_object();
    json_put(json, "function", json_text(frame->function));
    json_put(json, "file", json_text(frame->file));
    json_put(json, "line", frame->file && frame->line ? json_object_new_int64(frame->line) : NULL);
    json_put(json, "inlined", json_object_new_boolean(frame->is_inlined));
    json_put(json, "object", json_text(object));
    json_put(json, "address", json_address(address));
    return json;
}

json_object *json_stack(const struct stack *stack)
{
    json_object *array = json_object_new_array();
    FOR_EACH (struct frame, frame, stack->frames)
        json_object_array_add(array, json_frame(frame->code, frame->object, frame->address));
    return array;
}

json_object *json_wait_cause(const struct wait_cause *cause)
{
    const struct origin *task = &cause->task;
    json_object *object = json_object_new_object();

    json_put(object, "kind", json_text(cause_kind_name(cause->kind)));
    json_put(object, "comm",
             json_text(cause_has_task(cause) ? task->comm : cause_kind_name(cause->kind)));
    json_put(object, "pid", cause_has_task(cause) ? json_object_new_int(task->pid) : NULL);
    if (cause_has_task(cause) && !task->goroutine)
        json_put(object, "tid", json_object_new_int(task->tid));
    if (task->has_goroutine_number)
        json_put(object, "goroutine", json_object_new_uint64(task->goroutine));
    json_put(object, "stack", cause->stack ? json_stack(cause->stack) : json_object_new_array());
    return object;
}

json_object *json_event_head(const struct origin *origin, const char *name)
{
    json_object *object = json_object_new_object();
    json_put(object, "time", json_object_new_uint64(origin->time));
    json_put(object, "cpu", origin->cpu == UNKNOWN_CPU ? NULL : json_object_new_int64(origin->cpu));
    json_put(object, "pid", json_object_new_int(origin->pid));
    json_put(object, "tid", json_object_new_int(origin->tid));
    if (origin->has_goroutine_number)
        json_put(object, "goroutine", json_object_new_uint64(origin->goroutine));
    json_put(object, "comm", json_text(origin->comm));
    json_put(object, "event", json_text(name));
    return object;
}

void print_json_loss(const char *kind, uint64_t count)
{
    if (!count)
        return;
    json_object *object = json_object_new_object();
    json_put(object, "event", json_text("lost"));
    json_put(object, "count", json_object_new_uint64(count));
    json_put(object, "cause", json_text(kind));
    print_json(object);
}

char *spell_amount(amount value)
{
    GString *digits = g_string_new(NULL);
    for (amount rest = ABS(value); rest || !digits->len; rest /= 10)
        g_string_prepend_c(digits, (char)('0' + rest % 10));
    return g_string_free(g_string_prepend(digits, value < 0 ? "-" : ""), false);
}

bool exceeds_64_bits(amount value)
{
    return value < INT64_MIN || value > UINT64_MAX;
}

json_object *json_amount(amount value)
{
    g_autofree char *digits = exceeds_64_bits(value) ? spell_amount(value) : NULL;
    if (digits)
        return json_object_new_double_s((double)value, digits);
    return value < 0 ? json_object_new_int64((int64_t)value)
                     : json_object_new_uint64((uint64_t)value);
}

#include "show.h"

#include <math.h>

static void append_digits(GString *text, uint64_t number, unsigned base, unsigned width, char pad)
{
    char digits[32], *end = digits + sizeof(digits), *at = end;
    do
        *--at = "0123456789abcdef"[base == 10 ? number % 10 : number % 16];
    while ((number = base == 10 ? number / 10 : number / 16));
    while (end - at < width)
        *--at = pad;
    g_string_append_len(text, at, end - at);
}

void append_decimal(GString *text, uint64_t number, unsigned width, char pad)
{
    append_digits(text, number, 10, width, pad);
}

static double real_of(const struct datum *datum)
{
    float single;
    double real;
    memcpy(&single, &datum->number, sizeof(single));
    memcpy(&real, &datum->number, sizeof(real));
    return datum->size == sizeof(single) ? single : real;
}

/* The fewest digits that read back as the same number. */
static void spell_real(const struct datum *datum, char text[static G_ASCII_DTOSTR_BUF_SIZE])
{
    double real = real_of(datum);
    for (int digits = 6; digits <= 17; digits++) {
        g_snprintf(text, G_ASCII_DTOSTR_BUF_SIZE, "%.*g", digits, real);
        double again = g_ascii_strtod(text, NULL);
        if ((datum->size == sizeof(float) ? (float)again : again) == real)
            break;
    }
}

void append_datum(GString *text, const struct datum *datum)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    bool is_negative = datum->kind == DATUM_SIGNED && (int64_t)datum->number < 0;
    if (datum->label) {
        append_safe(text, datum->label);
        return;
    }
    switch (datum->kind) {
    case DATUM_NULL:
        g_string_append_c(text, '?');
        break;
    case DATUM_SIGNED:
    case DATUM_UNSIGNED:
        append_decimal(is_negative ? g_string_append_c(text, '-') : text,
                       is_negative ? -datum->number : datum->number, 0, 0);
        break;
    case DATUM_HEX:
    case DATUM_ADDRESS:
        append_digits(g_string_append(text, "0x"), datum->number, 16, 0, 0);
        break;
    case DATUM_FLOAT:
        spell_real(datum, real);
        g_string_append(text, real);
        break;
    case DATUM_STRING:
        append_quoted(text, datum->text, datum->size);
        break;
    case DATUM_ARRAY:
        g_string_append_c(text, '{');
        for (unsigned i = 0; i < datum->size; i++)
            append_datum(g_string_append(text, i ? "," : ""), &datum->elements[i]);
        g_string_append_c(text, '}');
    }
}

void append_stack(GString *text, const GArray *stack)
{
    FOR_EACH (struct frame, frame, stack) {
        const struct code_frame *code = frame->code;
        append_digits(g_string_append_c(text, '\t'), frame->address, 16, 16, ' ');
        append_coloured(g_string_append_c(text, ' '), COLOUR_NAME, code->function ?: "[unknown]");
        if (code->file)
            append_safe(g_string_append_c(text, ' '), code->file);
        if (code->file && code->line)
            append_decimal(g_string_append_c(text, ':'), code->line, 0, 0);
        append_coloured(g_string_append(text, " ("), COLOUR_DIM, code->is_inlined ? "inlined" : frame->object ?: "unknown");
        g_string_append(text, ")\n");
    }
}

void append_folded_name(GString *text, const char *name)
{
    size_t start = text->len ? g_string_append_c(text, ';')->len : 0;
    append_safe(text, name);
    g_strdelimit(text->str + start, ";", ':');
}

void append_folded_stack(GString *text, const GArray *stack)
{
    for (unsigned i = stack->len; i-- > 0;)
        append_folded_name(text,
                           g_array_index(stack, struct frame, i).code->function ?: "[unknown]");
}

json_object *json_datum(const struct datum *datum)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text = NULL;
    json_object *array;

    switch (datum->kind) {
    case DATUM_SIGNED:
        return json_object_new_int64((int64_t)datum->number);
    case DATUM_UNSIGNED:
    case DATUM_HEX:
        return json_object_new_uint64(datum->number);
    case DATUM_ADDRESS:
        return json_address(datum->number);
    case DATUM_FLOAT:
        spell_real(datum, real);
        return isfinite(real_of(datum)) ? json_object_new_double_s(real_of(datum), real)
                                        : json_text(real);
    case DATUM_STRING:
        text = g_strndup(datum->text, datum->size);
        return json_text(text);
    case DATUM_ARRAY:
        array = json_object_new_array();
        for (unsigned i = 0; i < datum->size; i++)
            json_object_array_add(array, json_datum(&datum->elements[i]));
        return array;
    default:
        return NULL;
    }
}

json_object *json_fields(const struct datum *fields, unsigned count)
{
    json_object *object = json_object_new_object();
    for (unsigned i = 0; i < count; i++) {
        /* A parameter's name comes from a file that nobody vouches for. */
        g_autofree char *mended = g_utf8_validate(fields[i].name, -1, NULL)
                                      ? NULL
                                      : g_utf8_make_valid(fields[i].name, -1);
        json_put(object, mended ? g_intern_string(mended) : fields[i].name, json_datum(&fields[i]));
    }
    return object;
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

json_object *json_stack(const GArray *stack)
{
    json_object *array = json_object_new_array();
    FOR_EACH (struct frame, frame, stack)
        json_object_array_add(array, json_frame(frame->code, frame->object, frame->address));
    return array;
}

json_object *json_event_head(const struct origin *origin, const char *name)
{
    json_object *object = json_object_new_object();
    json_put(object, "time", json_object_new_uint64(origin->time));
    json_put(object, "cpu", json_object_new_int64(origin->cpu));
    json_put(object, "pid", json_object_new_int(origin->pid));
    json_put(object, "tid", json_object_new_int(origin->tid));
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

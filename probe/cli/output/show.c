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

static void append_elements(GString *text, const struct datum *datum, const char *brackets,
                            const char *separator)
{
    g_string_append_c(text, brackets[0]);
    for (unsigned i = 0; i < datum->size; i++) {
        g_string_append(text, i ? separator : "");
        if (datum->kind == DATUM_RECORD) {
            append_safe(text, datum->elements[i].name);
            g_string_append_c(text, '=');
        }
        append_datum(text, &datum->elements[i]);
    }
    if (datum->is_cut)
        g_string_append_printf(text, "%s...", datum->size ? separator : "");
    g_string_append_c(text, brackets[1]);
}

/* As Rust has them: None, Some(3), Put{key=1}. */
static void append_variant(GString *text, const struct datum *variant)
{
    const struct datum *payload = variant->size ? variant->elements : NULL;
    append_safe(text, variant->label);
    if (payload && !payload->name &&
        (payload->kind == DATUM_RECORD || payload->kind == DATUM_TUPLE))
        append_datum(text, payload);
    else if (payload)
        append_elements(text, variant, "()", "");
}

/* In decimal, for the caller to free; NULL if a word of it could not be read. */
static char *spell_wide_integer(const struct datum *words)
{
    const struct datum *low = &words->elements[0], *high = &words->elements[1];
    if (words->size != 2 || !datum_is_integer(low) || !datum_is_integer(high))
        return NULL;

    unsigned __int128 number = (unsigned __int128)high->number << 64 | low->number;
    bool is_negative = high->kind == DATUM_SIGNED && (int64_t)high->number < 0;
    GString *text = g_string_new(NULL);
    for (number = is_negative ? -number : number; number || !text->len; number /= 10)
        g_string_prepend_c(text, (char)('0' + number % 10));
    return g_string_free(g_string_prepend(text, is_negative ? "-" : ""), false);
}

static void append_tuple(GString *text, const struct datum *tuple)
{
    if (tuple->meaning.kind != MEANING_WIDE_INTEGER)
        return append_elements(text, tuple, "()", ", ");
    g_autofree char *digits = spell_wide_integer(tuple);
    g_string_append(text, digits ?: "?");
}

/* For the caller to free; NULL if it has none. */
static char *label_of(const struct datum *datum)
{
    g_autoptr(GString) label = datum->meaning.kind != MEANING_NONE ? g_string_new(NULL) : NULL;
    return label && datum_append_label(label, datum) ? g_string_free(g_steal_pointer(&label), false)
                                                     : NULL;
}

void append_datum(GString *text, const struct datum *datum)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    bool is_negative = datum->kind == DATUM_SIGNED && (int64_t)datum->number < 0;
    g_autofree char *label = label_of(datum);

    if (label)
        return append_safe(text, label);
    if (datum->caption || datum->lacks_caption)
        return append_datum(text, datum->caption ?: &(struct datum){.kind = DATUM_NULL});
    switch (datum->kind) {
    case DATUM_NULL:
        g_string_append(text, datum->is_cut ? "..." : "?");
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
        g_string_append(text, datum->is_cut ? "..." : "");
        break;
    case DATUM_ARRAY:
        return append_elements(text, datum, "{}", ",");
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

const char *call_ending_name(enum call_ending ending)
{
    static const char *const names[] = {[ENDING_RETURNED] = "returned",
                                        [ENDING_TAIL_CALL] = "tail call",
                                        [ENDING_UNWOUND] = "unwound",
                                        [ENDING_UNFINISHED] = "unfinished"};
    return names[ending];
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

/* A name comes from a file that nobody vouches for. */
static void put_named(json_object *object, const char *name, json_object *value)
{
    g_autofree char *mended = g_utf8_validate(name, -1, NULL) ? NULL : g_utf8_make_valid(name, -1);
    json_put(object, mended ? g_intern_string(mended) : name, value);
}

static json_object *json_variant(const struct datum *variant, json_object *payload)
{
    json_object *object = json_object_new_object();
    put_named(object, variant->label, payload);
    return object;
}

static json_object *json_list(const struct datum *list, typeof(json_datum) *convert)
{
    json_object *array = json_object_new_array();
    for (unsigned i = 0; i < list->size; i++)
        json_object_array_add(array, convert(&list->elements[i]));
    return array;
}

/* json-c has no integer that wide, but it writes a number as it was spelt. */
static json_object *json_wide_integer(const struct datum *words)
{
    g_autofree char *digits = spell_wide_integer(words);
    return digits ? json_object_new_double_s(g_ascii_strtod(digits, NULL), digits) : NULL;
}

json_object *json_datum(const struct datum *datum)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *label = datum->meaning.is_outright ? label_of(datum) : NULL;

    if (label && datum->meaning.kind == MEANING_NETWORK_ORDER)
        return json_object_new_uint64(g_ascii_strtoull(label, NULL, 10));
    if (label || (datum->meaning.kind == MEANING_NIL && !datum->number))
        return json_text(label);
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
        return json_bytes(datum->text, datum->size);
    case DATUM_ARRAY:
    case DATUM_TUPLE:
        return datum->meaning.kind == MEANING_WIDE_INTEGER ? json_wide_integer(datum)
                                                           : json_list(datum, json_datum);
    case DATUM_RECORD:
        return json_fields(datum->elements, datum->size);
    case DATUM_VARIANT:
        return json_variant(datum,
                            datum->size ? json_datum(datum->elements) : json_object_new_object());
    default:
        return NULL;
    }
}

json_object *json_fields(const struct datum *fields, unsigned count)
{
    json_object *object = json_object_new_object();
    for (unsigned i = 0; i < count; i++)
        put_named(object, fields[i].name, json_datum(&fields[i]));
    return object;
}

static json_object *json_labels(const struct datum *fields, unsigned count)
{
    json_object *object = NULL;
    for (unsigned i = 0; i < count; i++) {
        json_object *label = json_label(&fields[i]);
        if (label)
            put_named(object = object ?: json_object_new_object(), fields[i].name, label);
    }
    return object;
}

static bool has_any_element(json_object *array)
{
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        if (json_object_array_get_idx(array, i))
            return true;
    }
    return false;
}

json_object *json_label(const struct datum *datum)
{
    g_autofree char *label = datum->meaning.is_outright ? NULL : label_of(datum);
    if (label || datum->caption)
        return label ? json_text(label) : json_datum(datum->caption);
    if (!datum_element_count(datum))
        return NULL;
    if (datum->kind == DATUM_RECORD)
        return json_labels(datum->elements, datum->size);

    json_object *inner =
        datum->kind == DATUM_VARIANT ? json_label(datum->elements) : json_list(datum, json_label);
    if (datum->kind == DATUM_VARIANT)
        return inner ? json_variant(datum, inner) : NULL;
    if (has_any_element(inner))
        return inner;
    json_object_put(inner);
    return NULL;
}

void json_put_fields(json_object *object, const char *key, const struct datum *fields,
                     unsigned count)
{
    json_object *labels = json_labels(fields, count), *cut = NULL;

    json_put(object, key, json_fields(fields, count));
    if (labels)
        json_put(object, "labels", labels);
    for (unsigned i = 0; i < count; i++) {
        if (datum_has_cut(&fields[i]))
            json_object_array_add(cut = cut ?: json_object_new_array(), json_text(fields[i].name));
    }
    if (cut)
        json_put(object, "cut", cut);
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

/*
 * A print format is a printf call on the record. Adjacent conversions whose arguments all depend on
 * the same single field form a run, such as "%d,%d" for a device number. The run's output becomes
 * that field's label.
 */
#include "print_formats.h"

#include "base/lazy.h"
#include "print_arguments.h"

struct conversion {
    const char *start, *letter, *end; /* in the format string */
    const struct tep_print_arg *argument;
    struct format_field *field; /* the only field that the argument reads; or NULL */
};

struct run {
    struct labeler labeler;
    const struct conversion *first;
    unsigned count;
};

enum printed_as kind_of_conversion(const char *conversion)
{
    if (g_str_has_prefix(conversion, "%pI"))
        return conversion[strlen("%pI")] == '4'   ? PRINTED_AS_IPV4
               : conversion[strlen("%pI")] == '6' ? PRINTED_AS_IPV6
                                                  : PRINTED_PLAINLY;
    return g_ascii_strncasecmp(conversion, "%ps", strlen("%ps")) == 0 ? PRINTED_AS_SYMBOL
                                                                      : PRINTED_PLAINLY;
}

/* Returns false if the argument reads a second field, or anything other than a field. */
static bool find_field_name(const struct tep_print_arg *argument, const char **name)
{
    switch (argument ? argument->type : TEP_PRINT_NULL) {
    case TEP_PRINT_NULL:
    case TEP_PRINT_ATOM:
        return true;
    case TEP_PRINT_FIELD:
        *name = *name ?: argument->field.name;
        return strcmp(*name, argument->field.name) == 0;
    case TEP_PRINT_TYPE:
        return find_field_name(argument->typecast.item, name);
    case TEP_PRINT_SYMBOL:
        return find_field_name(argument->symbol.field, name);
    case TEP_PRINT_FLAGS:
        return find_field_name(argument->flags.field, name);
    case TEP_PRINT_OP:
        return find_field_name(argument->op.left, name) &&
               find_field_name(argument->op.right, name);
    default:
        return false;
    }
}

static struct format_field *field_named(struct event_format *format, const char *name)
{
    FOR_EACH (struct format_field, field, format->fields) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

static GArray *conversions_of(struct event_format *format, const struct tep_print_fmt *print)
{
    GArray *conversions = ARRAY_OF(struct conversion);
    const struct tep_print_arg *argument = print->args;

    for (const char *at = print->format; argument && (at = strchr(at, '%')) && at[1];) {
        struct conversion own = {.start = at,
                                 .letter = at + 1 + strspn(at + 1, "#0123456789-+ .*hlLzt")};
        const char *name = NULL;

        at = own.end =
            own.letter + (*own.letter == 'p'
                              ? strspn(own.letter, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS)
                              : *own.letter != '\0');
        if (*own.letter == '%')
            continue;
        /* A '*' width consumes an argument. */
        for (const char *flag = own.start; flag < own.letter && argument; flag++)
            argument = *flag == '*' ? argument->next : argument;
        own.argument = argument;
        if (find_field_name(argument, &name) && name)
            own.field = field_named(format, name);
        g_array_append_val(conversions, own);
        argument = argument ? argument->next : NULL;
    }
    return conversions;
}

static bool append_conversion(GString *text, const struct conversion *conversion,
                              struct field_value value)
{
    const char *flags = conversion->start + 1, *letter = conversion->letter;
    int width = *flags == '0' ? (int)g_ascii_strtoull(flags, NULL, 10) : 0;
    bool is_long = strchr("lLzt", letter[-1]);
    uint64_t number;

    if (*letter == 's')
        return print_argument_append(text, conversion->argument, value);
    if (!print_argument_number(conversion->argument, value, &number))
        return false;
    if (*letter == 'd' || *letter == 'i')
        g_string_append_printf(text, "%0*" PRId64, width,
                               is_long ? (int64_t)number : (int32_t)number);
    else if (*letter == 'u')
        g_string_append_printf(text, "%0*" PRIu64, width, is_long ? number : (uint32_t)number);
    else if (*letter == 'x')
        g_string_append_printf(text, *flags == '#' ? "%#0*" PRIx64 : "%0*" PRIx64, width,
                               is_long ? number : (uint32_t)number);
    else
        return false;
    return true;
}

/* A label that is empty, or only a number, adds nothing to the field's value, and is dropped. */
static bool append_run(const struct labeler *labeler, GString *text, uint64_t number)
{
    const struct run *run = (const struct run *)labeler;
    struct field_value value = {.field = run->first->field, .number = number};
    size_t start = text->len;
    bool is_known = true;
    char *end;

    for (const struct conversion *own = run->first; own < run->first + run->count; own++) {
        if (own > run->first)
            g_string_append_len(text, own[-1].end, own->start - own[-1].end);
        is_known = is_known && append_conversion(text, own, value);
    }
    g_ascii_strtoull(text->str + start, &end, 0);
    if (!is_known || !*end)
        g_string_truncate(text, start);
    return text->len > start;
}

static bool is_whole_field(const struct tep_print_arg *argument)
{
    while (argument && argument->type == TEP_PRINT_TYPE)
        argument = argument->typecast.item;
    return argument && argument->type == TEP_PRINT_FIELD;
}

static bool lists_names_for_whole_field(const struct tep_print_arg *argument)
{
    switch (argument ? argument->type : TEP_PRINT_NULL) {
    case TEP_PRINT_SYMBOL:
        return is_whole_field(argument->symbol.field);
    case TEP_PRINT_FLAGS:
        return is_whole_field(argument->flags.field);
    case TEP_PRINT_OP:
        return lists_names_for_whole_field(argument->op.left) ||
               lists_names_for_whole_field(argument->op.right);
    default:
        return false;
    }
}

/* Returns whether the field's name comes just before the conversion, as in "state=%s". */
static bool follows_own_name(const char *format, const struct conversion *conversion)
{
    const char *end = conversion->start;
    size_t length = strlen(conversion->field->name);

    while (end > format && strchr("=: ", end[-1]))
        end--;
    const char *word = end;
    while (word > format && (g_ascii_isalnum(word[-1]) || word[-1] == '_'))
        word--;
    return word + length == end && strncmp(word, conversion->field->name, length) == 0;
}

/*
 * A single conversion under another name may show only one of the field's bits, so it becomes the
 * label only if it lists names for the whole field.
 */
static void describe_field(struct event_format *format, const char *print, struct run run)
{
    const struct conversion *first = run.first;
    struct format_field *field = first->field;
    bool is_named = follows_own_name(print, first);

    if (*first->letter == 'p' && is_whole_field(first->argument))
        field->printed_as = field->printed_as ?: kind_of_conversion(first->start);
    if (field->is_array || field->is_dynamic || (run.count == 1 && *first->letter != 's'))
        return;
    bool shows_field = run.count > 1 || lists_names_for_whole_field(first->argument);
    if (is_named || (shows_field && !field->printed_as)) {
        field->printed_as = PRINTED_BY_LABELER;
        field->labeler = arena_copy(format->labelers, &run, sizeof(run));
    }
}

static bool continues_run(const struct conversion *next)
{
    const struct conversion *last = next - 1;
    return next->field == last->field && last->end + strspn(last->end, ",:|./") == next->start;
}

void print_format_describe_fields(struct event_format *format, const char *group, const char *text)
{
    struct tep_handle *parser = TEP(tep_alloc)();
    struct tep_event *event = NULL;

    format->labelers = arena_new();
    arena_adopt(format->labelers, parser, (GDestroyNotify)TEP(tep_free));
    if (TEP(tep_set_loglevel))
        TEP(tep_set_loglevel)(TEP_LOG_NONE);
    TEP(tep_set_long_size)(parser, sizeof(long));
    TEP(tep_parse_format)(parser, &event, text, strlen(text), group);
    if (!event || (event->flags & TEP_EVENT_FL_FAILED) || !event->print_fmt.format)
        return;

    GArray *conversions = arena_adopt(format->labelers, conversions_of(format, &event->print_fmt),
                                      (GDestroyNotify)g_array_unref);
    for (unsigned i = 0; i < conversions->len;) {
        struct run run = {.labeler = {.append = append_run},
                          .first = &g_array_index(conversions, struct conversion, i),
                          .count = 1};
        while (i + run.count < conversions->len && continues_run(run.first + run.count))
            run.count++;
        if (run.first->field)
            describe_field(format, event->print_fmt.format, run);
        i += run.count;
    }
}

#include "print_formats.h"

#include "base/lazy.h"

#include <traceevent/event-parse.h>

static struct format_field *field_of(struct event_format *format,
                                     const struct tep_print_arg *argument)
{
    while (argument && argument->type == TEP_PRINT_TYPE)
        argument = argument->typecast.item;
    if (!argument || argument->type != TEP_PRINT_FIELD)
        return NULL;
    FOR_EACH (struct format_field, field, format->fields) {
        if (!strcmp(field->name, argument->field.name))
            return field;
    }
    return NULL;
}

/* A value that the kernel has left as an enumerator's name is not known. */
static void add_names(struct format_field *field, const struct tep_print_flag_sym *entry,
                      const char *separator)
{
    if (!field || field->names.list)
        return;
    field->printed_as = PRINTED_BY_NAMES;
    field->names = (struct value_names){.list = ARRAY_OF(struct value_name),
                                        .separator = g_intern_string(separator)};
    for (; entry; entry = entry->next) {
        char *end = NULL;
        struct value_name name = {.value =
                                      entry->value ? g_ascii_strtoull(entry->value, &end, 0) : 0,
                                  .name = g_intern_string(entry->str)};
        if (end && end != entry->value && !*end && name.name)
            g_array_append_val(field->names.list, name);
    }
}

static void visit(struct event_format *format, const struct tep_print_arg *argument)
{
    if (!argument)
        return;
    if (argument->type == TEP_PRINT_SYMBOL) {
        add_names(field_of(format, argument->symbol.field), argument->symbol.symbols, NULL);
    } else if (argument->type == TEP_PRINT_FLAGS) {
        add_names(field_of(format, argument->flags.field), argument->flags.flags,
                  argument->flags.delim ?: "");
    } else if (argument->type == TEP_PRINT_OP) {
        visit(format, argument->op.left);
        visit(format, argument->op.right);
    }
}

void print_format_add_names(struct event_format *format, const char *group, const char *text)
{
    if (!strstr(text, "__print_symbolic") && !strstr(text, "__print_flags"))
        return;
    struct tep_handle *parser = TEP(tep_alloc)();
    struct tep_event *event = NULL;

    if (TEP(tep_set_loglevel))
        TEP(tep_set_loglevel)(TEP_LOG_NONE);
    TEP(tep_set_long_size)(parser, sizeof(long));
    TEP(tep_parse_format)(parser, &event, text, strlen(text), group);
    if (event && !(event->flags & TEP_EVENT_FL_FAILED)) {
        for (const struct tep_print_arg *argument = event->print_fmt.args; argument;
             argument = argument->next)
            visit(format, argument);
    }
    TEP(tep_free)(parser);
}

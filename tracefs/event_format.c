#include "tracefs/event_format.h"

#include "base/lazy.h"
#include "print_formats.h"
#include "tracefs/undo.h"

#include <fnmatch.h>
#include <traceevent/event-parse.h>

static void clear_field(void *field)
{
    g_free(((struct format_field *)field)->name);
    g_free(((struct format_field *)field)->type);
}

void event_format_free(struct event_format *format)
{
    if (!format)
        return;
    g_array_unref(format->fields);
    g_clear_pointer(&format->labelers, arena_free);
    g_free(format);
}

/* Returns the text after "NAME=" in the print format, or "". */
static const char *conversion_of(const char *print_format, const char *name)
{
    g_autofree char *label = g_strconcat(name, "=", NULL);
    for (const char *at = print_format; (at = strstr(at, label)); at++) {
        if (strchr("\" ", at[-1]))
            return at + strlen(label);
    }
    return "";
}

/* Only the print format reveals that an unsigned long holds an address. */
static bool is_printed_in_hex(const char *conversion)
{
    return g_str_has_prefix(conversion, "0x%") || g_str_has_prefix(conversion, "%p") ||
           g_str_has_prefix(conversion, "{0x%");
}

/*
 * A probe's array is declared without its length, as "s32 name[]", so libtraceevent can only guess
 * the element size. It is taken from the type's name instead.
 */
static unsigned element_size_of(const struct tep_format_field *field)
{
    unsigned named = *field->type && strchr("su", *field->type)
                         ? g_ascii_strtoull(field->type + 1, NULL, 10) / 8
                         : 0;
    return CLAMP(named ?: field->elementsize, 1, 8);
}

static struct format_field convert_field(const struct tep_format_field *field,
                                         const char *print_format)
{
    /* libtraceevent has a flag for __rel_loc only from version 1.5 on. */
    bool is_relative = g_str_has_prefix(field->type, "__rel_loc");
    bool is_dynamic = (field->flags & TEP_FIELD_IS_DYNAMIC) || is_relative;
    bool is_text = (field->flags & TEP_FIELD_IS_STRING) && strstr(field->type, "char") &&
                   !strstr(field->type, "unsigned");
    return (struct format_field){
        .name = g_strdup(field->name),
        .type = g_strdup(field->type),
        .offset = field->offset,
        .size = field->size,
        .element_size = element_size_of(field),
        .is_signed = field->flags & TEP_FIELD_IS_SIGNED,
        .is_hex = (field->flags & TEP_FIELD_IS_POINTER) ||
                  is_printed_in_hex(conversion_of(print_format, field->name)),
        .is_string = is_text && !(field->flags & TEP_FIELD_IS_POINTER),
        .is_array = (field->flags & TEP_FIELD_IS_ARRAY) || field->size > 8,
        .points_to_text =
            strcmp(field->type, "char *") == 0 || strcmp(field->type, "const char *") == 0,
        .is_printed_as_text = g_str_has_prefix(conversion_of(print_format, field->name), "%s"),
        .is_cpumask = is_dynamic && strstr(field->type, "cpumask_t"),
        .is_dynamic = is_dynamic,
        .is_relative = is_relative,
        .printed_as = kind_of_conversion(conversion_of(print_format, field->name)),
    };
}

/* The format gives each argument the size and sign of a register, so correct them by its type. */
static void describe_system_call_argument(struct format_field *field, const char *type)
{
    static const struct {
        const char *names;
        unsigned size;
        bool is_signed;
    } types[] = {
        {.names = "int|(__)?s32|(__kernel_)?(pid|clockid|timer|mqd|key|key_serial|rwf)_t",
         .size = 4,
         .is_signed = true},
        {.names = "unsigned( int)?|(__)?u32|uint32_t|[ugq]id_t|enum \\w+", .size = 4},
        {.names = "umode_t|unsigned short", .size = 2},
        {.names = "long|(__)?s64|l?off_t|ssize_t", .size = 8, .is_signed = true},
    };

    /* They are compiled once, because a glob reads hundreds of formats. */
    static GRegex *patterns[G_N_ELEMENTS(types)];

    field->is_system_call_argument = true;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (!patterns[i]) {
            g_autofree char *pattern = g_strdup_printf("^(const )?(%s)$", types[i].names);
            patterns[i] = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
        }
        if (g_regex_match(patterns[i], type, 0, NULL)) {
            field->size = types[i].size;
            field->is_signed = types[i].is_signed;
        }
    }
}

static void describe_probe_fields(GArray *fields, const char *print_format)
{
    struct format_field *last_dynamic = NULL;
    FOR_EACH (struct format_field, field, fields) {
        const char *conversion = conversion_of(print_format, field->name);
        field->is_symbol =
            g_str_has_prefix(conversion, "%pS") || g_str_has_prefix(conversion, "{%pS");
        field->is_hex |= field->is_symbol;
        if (!field->is_dynamic)
            continue;
        if (last_dynamic)
            last_dynamic->next_dynamic = field->offset;
        last_dynamic = field;
    }
}

static int count_fields(const char *text)
{
    int count = 0;
    for (; (text = strstr(text, "\tfield:")); text++)
        count++;
    return count;
}

struct event_format *event_format_read(const struct tracefs *tracefs, const char *group,
                                       const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("events/%s/%s/format", group, name);
    g_autofree char *text =
        lazy_load(TRACEEVENT_SONAME, error) ? tracefs_read(tracefs, path, error) : NULL;
    if (!text)
        return NULL;
    /* libtraceevent rejects much of the C in print formats, so parse the fields without it. */
    const char *print_format = strstr(text, "\nprint fmt:") ?: text + strlen(text);
    g_autofree char *fields_only =
        g_strdup_printf("%.*s\nprint fmt: \"\"\n", (int)(print_format - text), text);
    /*
     * libtraceevent also misparses an array of strings, "char[][2]", so blank out the count. The
     * field's size still gives it.
     */
    for (char *list = fields_only; (list = strstr(list, "char[][")); list++)
        memset(list + strlen("char[]"), ' ', strcspn(list + strlen("char[]"), " "));
    struct tep_handle *parser = TEP(tep_alloc)();
    struct tep_event *event = NULL;
    struct event_format *format = NULL;

    TEP(tep_set_long_size)(parser, sizeof(long));
    if (TEP(tep_parse_format)(parser, &event, fields_only, strlen(fields_only), group) == 0 &&
        event->format.nr_common + event->format.nr_fields == count_fields(fields_only)) {
        format = g_new(struct event_format, 1);
        *format = (struct event_format){.id = event->id, .fields = ARRAY_OF(struct format_field)};
        g_array_set_clear_func(format->fields, clear_field);
        for (const struct tep_format_field *field = event->format.fields; field;
             field = field->next) {
            if (g_str_has_prefix(field->name, "__probe_"))
                continue;
            struct format_field converted = convert_field(field, print_format);
            if (strcmp(group, "syscalls") == 0 && g_str_has_prefix(name, "sys_enter_") &&
                converted.size == sizeof(long))
                describe_system_call_argument(&converted, field->type);
            converted.is_hidden_from_programs =
                converted.is_dynamic && strcmp(group, "syscalls") == 0;
            g_array_append_val(format->fields, converted);
        }
        if (strstr(fields_only, " __probe_"))
            describe_probe_fields(format->fields, print_format);
        else
            print_format_describe_fields(format, group, text);
    }
    TEP(tep_free)(parser);
    return format
               ?: FAIL_NULL(error, ERROR_FAILED, "Cannot understand the format of the event %s:%s.",
                            group, name);
}

struct event_format *event_format_read_id(const struct tracefs *tracefs, const char *group,
                                          const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("events/%s/%s/id", group, name);
    g_autofree char *text = tracefs_read(tracefs, path, error);
    if (!text)
        return NULL;
    struct event_format format = {.id = g_ascii_strtoull(text, NULL, 10),
                                  .fields = ARRAY_OF(struct format_field)};
    return g_memdup2(&format, sizeof(format));
}

const struct format_field *event_format_field(const struct event_format *format, const char *name)
{
    FOR_EACH (struct format_field, field, format->fields) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

/* A dynamic field holds two 16-bit numbers: the offset of its data, and the length. */
static unsigned stated_start(struct bytes record, size_t field_offset)
{
    return bytes_number(record, field_offset, sizeof(uint32_t)) & 0xffff;
}

unsigned record_stated_length(struct bytes record, const struct format_field *field)
{
    return bytes_number(record, field->offset, sizeof(uint32_t)) >> 16;
}

struct bytes record_bytes(struct bytes record, const struct format_field *field)
{
    size_t offset = field->offset, size = field->size;
    if (field->is_dynamic) {
        offset = stated_start(record, field->offset) + (field->is_relative ? offset + size : 0);
        size = record_stated_length(record, field);
    } else if (!size && offset < record.size) {
        size = record.size - offset;
    }
    if (field->next_dynamic)
        size = MAX(stated_start(record, field->next_dynamic), offset) - offset;
    return offset + size <= record.size ? (struct bytes){.data = record.data + offset, .size = size}
                                        : (struct bytes){0};
}

struct bytes record_listed_string(struct bytes record, const struct format_field *list,
                                  unsigned index)
{
    struct format_field string = {.offset = list->offset + index * sizeof(uint32_t),
                                  .is_dynamic = true};
    /* The kernel abandons the whole list if it cannot read one of the pointers. */
    bool is_abandoned = list->next_dynamic && !record_bytes(record, list).size;
    return is_abandoned ? (struct bytes){0} : record_bytes(record, &string);
}

GPtrArray *events_matching(const struct tracefs *tracefs, const char *glob)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    const char *colon = strchr(glob, ':');
    g_autofree char *group_glob = colon ? g_strndup(glob, colon - glob) : g_strdup("*");
    g_autoptr(GPtrArray) groups = tracefs_list(tracefs, "events");

    FOR_EACH_POINTER (char, group, groups) {
        if (fnmatch(group_glob, group, 0) != 0 || is_run_name(group) ||
            strcmp(group, "ftrace") == 0)
            continue;
        g_autofree char *folder = g_strconcat("events/", group, NULL);
        g_autoptr(GPtrArray) events = tracefs_list(tracefs, folder);
        FOR_EACH_POINTER (char, event, events) {
            if (fnmatch(colon ? colon + 1 : glob, event, 0) == 0 && strcmp(event, "enable") != 0 &&
                strcmp(event, "filter") != 0)
                g_ptr_array_add(names, g_strconcat(group, ":", event, NULL));
        }
    }
    return names;
}

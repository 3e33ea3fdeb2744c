#include "recorded_parts.h"

#include "recorded_maps.h"
#include "spec/spec.h"

/* A site has the expressions of its fields in the full form. Messages use the plain one. */
struct spelling {
    const char *full, *plain;
};

struct recorded_parts {
    struct arena *arena;
    GHashTable *spellings; /* struct spelling, by struct syntax */
    GArray *parts;
    const struct event *event;
};

struct recorded_parts *recorded_parts_new(struct arena *arena)
{
    struct recorded_parts finder = {
        .arena = arena,
        .spellings = ADOPT(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref),
        .parts = arena_array(arena, sizeof(struct recorded_part))};
    return arena_copy(arena, &finder, sizeof(finder));
}

static const struct spelling *spelling_of(const struct recorded_parts *finder,
                                          const struct syntax *syntax)
{
    struct spelling *spelling = g_hash_table_lookup(finder->spellings, syntax);

    if (!spelling) {
        spelling = arena_allocate(finder->arena, sizeof(*spelling));
        spelling->full = arena_adopt(finder->arena, syntax_print(syntax), g_free);
        spelling->plain = arena_adopt(finder->arena, syntax_print_plainly(syntax), g_free);
        g_hash_table_insert(finder->spellings, (void *)syntax, spelling);
    }
    return spelling;
}

static const struct datum *field_for(const struct event *event, const char *text)
{
    const struct event_site *site = event->site;
    const struct datum *field = event_field(event, text);

    for (unsigned i = 0; !field && i < site->source_count; i++) {
        if (strcmp(site->sources[i].expression, text) == 0)
            field = event_field(event, site->sources[i].field);
    }
    if (!field && site->labelled_field && g_strcmp0(site->label, text) == 0)
        field = event_field(event, site->labelled_field);
    return field ?: strcmp(text, "retval") == 0 ? field_for(event, "$retval") : NULL;
}

/* A system call's event is named after the call, unless its spec has given it another name. */
static bool find_system_call(const struct event *event, struct datum *value)
{
    const struct event_site *site = event->site;
    const struct datum *recorded = event_field(event, "syscall");
    g_autofree char *usual = g_strconcat(SYSTEM_CALL_SYSTEM ":", site->function, NULL);

    if (!site->function || !g_str_has_prefix(site->name, usual))
        return false;
    if (strcmp(site->function, OTHER_SYSTEM_CALLS) != 0)
        *value = datum_of_text("$syscall", site->function);
    else
        *value = recorded ? *recorded : (struct datum){.kind = DATUM_NULL};
    return true;
}

static bool find_in_origin(const struct event *event, const char *name, struct datum *value)
{
    const struct origin *origin = &event->origin;
    bool is_pid = strcmp(name, "$pid") == 0;
    bool is_tid = g_strv_contains((const char *[]){"$tid", "common_pid", NULL}, name);
    bool is_cpu = g_strv_contains((const char *[]){"$cpu", "cpu", "CPU", NULL}, name);

    if (strcmp(name, "$syscall") == 0)
        return find_system_call(event, value);
    if (g_strv_contains((const char *[]){"$comm", "comm", "COMM", NULL}, name))
        *value = datum_of_text(name, origin->comm);
    else if (strcmp(name, "$function") == 0 && event->site->function)
        *value = datum_of_text(name, event->site->function);
    else if (strcmp(name, "$function") == 0 && event->site->role == SITE_WATCH && event->stack)
        *value = stack_innermost_function(event->stack)
                     ? datum_of_text(name, stack_innermost_function(event->stack))
                     : (struct datum){.name = name};
    else if (strcmp(name, "$time") == 0)
        *value = datum_of_unsigned(name, origin->time);
    else if (is_cpu && origin->cpu == UNKNOWN_CPU)
        *value = (struct datum){.name = name};
    else if (is_pid || is_tid || is_cpu)
        *value =
            datum_of_bits(form_of_number(FORM_SIGNED, sizeof(int)), is_pid   ? origin->pid
                                                                    : is_tid ? origin->tid
                                                                             : (int)origin->cpu);
    else
        return false;
    return true;
}

static const struct datum unread = {.kind = DATUM_NULL};

/* Whatever is past the end of a list is unread. */
static bool select_element(uint64_t index, struct datum *value)
{
    if (value->kind != DATUM_ARRAY && value->kind != DATUM_TUPLE)
        return false;
    *value = index < datum_element_count(value) ? value->elements[index] : unread;
    return true;
}

static bool select_named(const char *name, struct datum *value)
{
    g_autofree char *numbered = g_strconcat("__", name, NULL);

    if (value->kind == DATUM_VARIANT) {
        *value = value->size && strcmp(value->label, name) == 0 ? *value->elements : unread;
        return true;
    }
    if (value->kind == DATUM_TUPLE && g_ascii_isdigit(*name))
        return select_element(g_ascii_strtoull(name, NULL, 10), value);
    for (unsigned i = 0; value->kind == DATUM_RECORD && i < datum_element_count(value); i++) {
        const char *member = value->elements[i].name;
        if (strcmp(member, name) == 0 || strcmp(member, numbered) == 0) {
            *value = value->elements[i];
            return true;
        }
    }
    return false;
}

/* Whatever is inside an unread value is unread too. A 128-bit integer only looks like a tuple. */
static bool select_inside(const struct syntax *syntax, struct datum *value)
{
    if (datum_is_absent(value))
        *value = unread;
    if (value->kind == DATUM_NULL || value->meaning.kind == MEANING_WIDE_INTEGER)
        return value->kind == DATUM_NULL;
    if (syntax->kind != SYNTAX_INDEX)
        return select_named(syntax->word, value);
    if (value->meaning.kind == MEANING_MAP || value->meaning.kind == MEANING_PAIRS)
        return recorded_map_look_up(syntax->parts[1], value);
    return value->meaning.kind != MEANING_SET && syntax->parts[1]->kind == SYNTAX_NUMBER &&
           select_element(syntax->parts[1]->number, value);
}

/* A text's or a list's length is not known if it was cut. */
static bool take_length(struct datum *value)
{
    if (datum_is_absent(value))
        *value = unread;
    if (value->kind != DATUM_STRING && value->kind != DATUM_ARRAY)
        return value->kind == DATUM_NULL;
    *value = value->is_cut ? unread : datum_of_unsigned(NULL, value->size);
    return true;
}

static bool take_existence(struct datum *value)
{
    if (value->kind != DATUM_NULL)
        *value = datum_of_bits(form_of_number(FORM_SIGNED, sizeof(int)), !datum_is_absent(value));
    return true;
}

static bool is_selection(const struct syntax *syntax)
{
    return syntax->kind == SYNTAX_MEMBER || syntax->kind == SYNTAX_ARROW ||
           syntax->kind == SYNTAX_INDEX;
}

static bool find_value(const struct recorded_parts *finder, const struct syntax *syntax,
                       struct datum *value)
{
    bool is_literal = syntax->kind == SYNTAX_NUMBER || syntax->kind == SYNTAX_TEXT;
    const struct datum *field =
        is_literal ? NULL : field_for(finder->event, spelling_of(finder, syntax)->full);

    if (field) {
        *value = *field;
        return true;
    }
    if (syntax_is(syntax, SYNTAX_CALL, "len"))
        return find_value(finder, syntax->parts[0], value) && take_length(value);
    if (syntax_is(syntax, SYNTAX_CALL, "exists"))
        return find_value(finder, syntax->parts[0], value) && take_existence(value);
    if (is_selection(syntax))
        return find_value(finder, syntax->parts[0], value) && select_inside(syntax, value);
    return syntax->kind == SYNTAX_NAME && find_in_origin(finder->event, syntax->word, value);
}

/* Any other name may be a constant, such as EINVAL or an enumerator, which the evaluator knows. */
static bool needs_live_run(const struct syntax *syntax)
{
    if (syntax->kind == SYNTAX_NAME)
        return *syntax->word == '$' || g_str_has_prefix(syntax->word, "common_");
    if (syntax->kind == SYNTAX_UNARY)
        return *syntax->word == '*' || *syntax->word == '&';
    return is_selection(syntax) || syntax->kind == SYNTAX_CPUS ||
           (syntax->kind == SYNTAX_CALL && strcmp(syntax->word, "sizeof") != 0 &&
            strcmp(syntax->word, "IS_ERR") != 0);
}

static bool has_text_operand(const struct syntax *syntax)
{
    return syntax && syntax->kind == SYNTAX_BINARY &&
           (syntax->parts[0]->kind == SYNTAX_TEXT || syntax->parts[1]->kind == SYNTAX_TEXT);
}

static bool is_test_for_nil(const struct syntax *syntax)
{
    return syntax && syntax->kind == SYNTAX_BINARY &&
           (syntax_is(syntax->parts[0], SYNTAX_NAME, "nil") ||
            syntax_is(syntax->parts[1], SYNTAX_NAME, "nil"));
}

/* Every number from `bound` up compares alike with a smaller constant. */
static bool is_decided_by_lower_bound(const struct syntax *use, uint64_t bound)
{
    static const char *const comparisons[] = {"<", "<=", ">", ">=", "==", "!=", NULL};

    if (!use || use->kind != SYNTAX_BINARY || !g_strv_contains(comparisons, use->word))
        return false;
    for (size_t i = 0; i < 2; i++) {
        const struct syntax *operand = use->parts[i];
        if (operand->kind == SYNTAX_NUMBER || operand->kind == SYNTAX_DURATION)
            return operand->number < bound;
    }
    return false;
}

/* One field may be used in two of these ways, so a value that depends on its use is named after
 * that. */
static struct recorded_part part_for_use(const struct recorded_parts *finder,
                                         const struct syntax *syntax, const struct syntax *use,
                                         struct datum value)
{
    struct recorded_part part = {.syntax = syntax,
                                 .use = use,
                                 .value = value,
                                 .is_absent = datum_is_absent(&value),
                                 .is_compared_with_text = has_text_operand(use),
                                 .is_added = use && (syntax_is(use, SYNTAX_BINARY, "+") ||
                                                     syntax_is(use, SYNTAX_BINARY, "-"))};

    if (datum_is_absent(&value))
        value = part.value = unread;
    /* A Go error is recorded as its message, unless it is nil. */
    if (part.is_compared_with_text && (value.caption || value.lacks_caption))
        part.value = datum_text_or_value(value);
    else if (is_test_for_nil(use) && value.kind == DATUM_STRING)
        part.value = datum_of_unsigned(NULL, true);
    else if (datum_is_integer(&value) && value.is_cut) /* It is only a lower bound. */
        part.value = is_decided_by_lower_bound(use, value.number) ? value : unread;
    else
        use = syntax;
    part.value.name = spelling_of(finder, use ?: syntax)->plain;
    return part;
}

/* Returns the first part that cannot be had, or NULL. */
static const struct syntax *collect(struct recorded_parts *finder, const struct syntax *syntax,
                                    const struct syntax *parent)
{
    struct datum value;

    if (find_value(finder, syntax, &value)) {
        struct recorded_part part = part_for_use(finder, syntax, parent, value);
        g_array_append_val(finder->parts, part);
        return NULL;
    }
    if (needs_live_run(syntax))
        return syntax;
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->parts) && syntax->parts[i]; i++) {
        const struct syntax *missing = collect(finder, syntax->parts[i], syntax);
        if (missing)
            return missing;
    }
    return NULL;
}

const GArray *recorded_parts_find(struct recorded_parts *finder, const struct syntax *syntax,
                                  const struct event *event, const char **missing)
{
    finder->event = event;
    g_array_set_size(finder->parts, 0);

    const struct syntax *lacking = collect(finder, syntax, NULL);
    if (lacking)
        *missing = spelling_of(finder, lacking)->plain;
    return lacking ? NULL : finder->parts;
}

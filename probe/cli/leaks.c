/* cprobe leaks */
#include "record/leaks.h"
#include "recording.h"
#include "show.h"

#include "resolve/nearest.h"

enum {
    ALLOC = FIRST_OWN_OPTION,
    FREE,
    KEY_FIELD,
    SIZE_FIELD,
    FORMAT,
    ALLOCATION_STACK_BYTES = 8192
};
enum format { TEXT, JSON_LINES, FOLDED };

static const struct option_entry own_options[] = {
    {"alloc", ALLOC, "WHAT", "a spec or existing event that allocates; repeatable"},
    {"free", FREE, "WHAT", "likewise, that frees"},
    {"key", KEY_FIELD, "FIELD", "the field that pairs them (default: ptr)"},
    {"size", SIZE_FIELD, "FIELD", "the field to sum (default: size)"},
    STACK_OPTIONS,
    {"format", FORMAT, "text|json|folded", "folded is for flame graphs"},
    {0},
};

struct source {
    bool allocates;
    struct target_request target;
    const char *text;
};

struct hunt {
    struct recording recording;
    GArray *sources;
    const char *key, *size; /* `size` is NULL if the allocations have none */
    bool is_size_given, has_uprobes;
    int format;
    struct leaks *leaks;
    uint64_t seen, unreadable;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    static const char *const formats[] = {"text", "json", "folded", NULL};
    struct hunt *hunt = state;
    if (id == OPTION_WORD)
        return FAIL(error, ERROR_USAGE,
                    "Error: unexpected '%s'. Quote each spec, and put -- before the command.",
                    value);
    if (id == ALLOC || id == FREE)
        g_array_append_val(hunt->sources,
                           ((struct source){id == ALLOC, hunt->recording.common.target, value}));
    hunt->key = id == KEY_FIELD ? value : hunt->key;
    hunt->size = id == SIZE_FIELD ? value : hunt->size;
    hunt->is_size_given |= id == SIZE_FIELD;
    return id != FORMAT || option_choice("--format", value, formats, &hunt->format, error);
}

static bool is_number(const struct datum *datum)
{
    return datum && datum->kind >= DATUM_SIGNED && datum->kind <= DATUM_ADDRESS;
}

static bool on_event(void *state, const struct event *event)
{
    struct hunt *hunt = state;
    const struct source *source = event->tag;
    const struct datum *key = event_field(event, hunt->key);
    const struct datum *size =
        source->allocates && hunt->size ? event_field(event, hunt->size) : NULL;

    hunt->unreadable += !is_number(key) || (source->allocates && hunt->size && !is_number(size));
    if (is_number(key) && source->allocates)
        leaks_note_allocation(hunt->leaks, event, key->number,
                              is_number(size) ? &size->number : NULL);
    else if (is_number(key))
        leaks_note_free(hunt->leaks, event, key->number);
    return ++hunt->seen != hunt->recording.count;
}

static void on_loss(void *state, uint64_t count)
{
    /* The report says so. */
}

static void on_task_ended(void *hunt, const struct origin *origin)
{
    leaks_settle(((struct hunt *)hunt)->leaks, origin);
}

static bool on_pause(void *hunt)
{
    return recording_pause(&((struct hunt *)hunt)->recording);
}

static void on_start(void *hunt)
{
    recording_announce(&((struct hunt *)hunt)->recording);
}

static bool check_fields(struct hunt *hunt, const struct source *source, GPtrArray *fields,
                         GError **error)
{
    bool lacks_key = !g_ptr_array_find_with_equal_func(fields, hunt->key, g_str_equal, NULL);
    bool lacks_size = source->allocates && hunt->size &&
                      !g_ptr_array_find_with_equal_func(fields, hunt->size, g_str_equal, NULL);
    g_autofree char *advice = nearest_among(lacks_key ? hunt->key : hunt->size ?: "", fields);

    if (lacks_key || (lacks_size && hunt->is_size_given))
        return FAIL(error, ERROR_FAILED,
                    "'%s' has no field '%s'; name one with %s, or add %s=EXPR to the spec.%s",
                    source->text, lacks_key ? hunt->key : hunt->size,
                    lacks_key ? "--key" : "--size", lacks_key ? hunt->key : hunt->size, advice);
    if (lacks_size) {
        say("Warning: '%s' has no field 'size', so only objects are counted; name one with "
            "--size.%s",
            source->text, advice);
        hunt->size = NULL;
    }
    return true;
}

/* Anything in the kernel may free what the command allocated. */
static struct subscription subscription_of(struct hunt *hunt, const struct source *source,
                                           enum probe_kind kind)
{
    hunt->has_uprobes |= kind == PROBE_USER;
    struct stack_request request = hunt->recording.stack;
    request.bytes = request.bytes ?: request.mode > STACK_NONE ? 0 : ALLOCATION_STACK_BYTES;
    request.mode = request.mode > STACK_NONE ? request.mode
                   : kind == PROBE_USER      ? STACK_DWARF
                                             : STACK_FRAME_POINTERS;
    struct subscription subscription =
        source->allocates ? subscription_for(request, request)
                          : (struct subscription){STACK_NONE, .is_everywhere = true};
    subscription.tag = source;
    return subscription;
}

static bool add_events(struct hunt *hunt, struct recorder *recorder, const struct source *source,
                       GPtrArray *names, GError **error)
{
    FOR_EACH_POINTER (char, name, names) {
        struct subscription subscription =
            subscription_of(hunt, source, recorder_event_kind(recorder, name));
        const struct event_format *format =
            recorder_add_event(recorder, name, &subscription, error);
        g_autoptr(GPtrArray) fields = g_ptr_array_new();
        if (!format)
            return false;
        FOR_EACH (struct format_field, field, format->fields)
            g_ptr_array_add(fields, field->name);
        if (!check_fields(hunt, source, fields, error))
            return false;
    }
    return true;
}

static bool add_plan(struct hunt *hunt, struct recorder *recorder, const struct source *source,
                     const struct plan *plan, GError **error)
{
    const struct plan_event *fullest = plan->events->pdata[0];
    GArray *known = g_array_index(fullest->sites, struct site, 0).fields;
    struct subscription subscription = subscription_of(hunt, source, plan->target->probe_kind);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    FOR_EACH (struct field, field, known)
        g_ptr_array_add(fields, (void *)field->name);
    return check_fields(hunt, source, fields, error) &&
           recorder_add_plan(recorder, plan, &subscription, error);
}

/* "group:name" is an event, where "function:12" and "ns::function" are specs. */
static bool looks_like_event(const struct tracefs *tracefs, const char *text)
{
    if (!g_regex_match_simple("^[\\w-]+:[A-Za-z_*?][\\w*?]*$", text, G_REGEX_RAW, 0))
        return false;
    g_autoptr(GPtrArray) names = events_matching(tracefs, text);
    return names->len || !g_str_has_prefix(text, "sdt_");
}

/* Of two probes at one address, as on realloc, the kernel runs the later one first. */
static int compare_sources(const void *a, const void *b)
{
    return ((const struct source *)b)->allocates - ((const struct source *)a)->allocates;
}

static bool subscribe(struct hunt *hunt, struct recorder *recorder, GPtrArray **plans,
                      GError **error)
{
    struct common_options *common = &hunt->recording.common;
    struct target_request last_target = common->target;
    g_autoptr(GPtrArray) planned = g_ptr_array_new();

    g_array_set_size(common->requests, 0);
    g_array_sort(hunt->sources, compare_sources);
    FOR_EACH (struct source, source, hunt->sources) {
        if (looks_like_event(hunt->recording.tracefs, source->text)) {
            g_autoptr(GPtrArray) names =
                existing_events(hunt->recording.tracefs, source->text, error);
            if (!names || !add_events(hunt, recorder, source, names, error))
                return false;
        } else {
            common->target = source->target;
            requests_add(common, source->text);
            g_ptr_array_add(planned, source);
        }
    }
    common->target = last_target;
    if (!requests_parse(common, error) || !(*plans = recording_plans(&hunt->recording, error)))
        return false;
    for (unsigned i = 0; i < planned->len; i++) {
        if (!add_plan(hunt, recorder, planned->pdata[i], (*plans)->pdata[i], error))
            return false;
    }
    if (hunt->has_uprobes)
        recorder_follow_shared_memory(recorder);
    return true;
}

static void append_amount(GString *text, const struct hunt *hunt, uint64_t bytes, uint64_t count)
{
    if (hunt->size)
        g_string_append_printf(text, "%" PRIu64 " bytes in ", bytes);
    g_string_append_printf(text, "%" PRIu64 " object%s", count, count == 1 ? "" : "s");
}

static void print_group(const struct hunt *hunt, const struct leak_group *group, bool is_unsure)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (hunt->format == JSON_LINES) {
        json_object *object = json_object_new_object();
        json_put(object, "count", json_object_new_uint64(group->count));
        json_put(object, "bytes", hunt->size ? json_object_new_uint64(group->bytes) : NULL);
        json_put(object, "stack", json_stack(group->stack));
        json_put(object, "unsure", json_object_new_boolean(is_unsure));
        print_json(object);
    } else if (hunt->format == FOLDED) {
        append_folded_stack(text, group->stack);
        g_string_append_printf(text, "%s %" PRIu64 "\n", text->len ? "" : "[unknown]",
                               hunt->size ? group->bytes : group->count);
    } else {
        append_amount(text, hunt, group->bytes, group->count);
        append_stack(g_string_append(text, " allocated at:\n"), group->stack);
        g_string_append_c(text, '\n');
    }
    print_built(text);
}

static void print_report(const struct hunt *hunt)
{
    const struct recording_result *result = &hunt->recording.result;
    uint64_t doubts = result->lost + result->lost_notes + result->missed + hunt->unreadable +
                      leaks_doubts(hunt->leaks);
    uint64_t bytes = 0, count = 0;
    g_autoptr(GPtrArray) groups = leaks_report(hunt->leaks);
    g_autoptr(GString) total = g_string_new(NULL);

    FOR_EACH_POINTER (struct leak_group, group, groups) {
        print_group(hunt, group, doubts);
        bytes += group->bytes;
        count += group->count;
    }
    append_amount(total, hunt, bytes, count);
    if (hunt->format == TEXT)
        print_line("%s never freed, from %u stack%s.", total->str, groups->len,
                   groups->len == 1 ? "" : "s");
    if (hunt->format == JSON_LINES) {
        print_json_loss("overflow", result->lost);
        print_json_loss("missed", result->missed);
    }
    if (doubts)
        (hunt->format == TEXT ? print_line
                              : say)("This report is unsure: %" PRIu64
                                     " events were lost, missed or unreadable, so it may list "
                                     "freed objects and lack leaked ones.",
                                     doubts);
}

static bool record(void *state, GError **error)
{
    struct hunt *hunt = state;
    struct recording *recording = &hunt->recording;
    unsigned allocators = 0;

    FOR_EACH (struct source, source, hunt->sources)
        allocators += source->allocates;
    if (!allocators || allocators == hunt->sources->len)
        return FAIL(error, ERROR_USAGE, "Error: leaks needs both --alloc and --free. See --help.");
    hunt->format = recording->common.json ? JSON_LINES : hunt->format;
    if (!recording_open(recording, error))
        return false;

    g_autoptr(GPtrArray) plans = NULL;
    g_autoptr(Recorder) recorder =
        recorder_new(recording->tracefs, recording->targets, NULL, recording->warnings);
    struct recorder_sink sink = {.event = on_event,
                                 .pause = on_pause,
                                 .lost = on_loss,
                                 .task_ended = on_task_ended,
                                 .started = on_start,
                                 .state = hunt};
    if (!subscribe(hunt, recorder, &plans, error) ||
        !recorder_run(recorder, &recording->workload, &sink, &recording->result, error))
        return false;
    print_report(hunt);
    return true;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GArray) sources = ARRAY_OF(struct source);
    g_autoptr(Leaks) leaks = leaks_new();
    struct hunt hunt = {.sources = sources, .key = "ptr", .size = "size", .leaks = leaks};
    return recording_run(command, count, words, &hunt.recording, take_option, record, &hunt);
}

const struct command leaks_command = {
    .name = "leaks",
    .usage = "cprobe leaks [OPTION]... --alloc WHAT --free WHAT [-- CMD]",
    .summary = "Pairs allocations with frees, and shows what was never freed, by call stack, "
               "largest first.",
    .example = "cprobe leaks -x ./prog --alloc 'node_new%return ptr=$retval size' --free "
               "'node_free ptr=node' -- ./prog",
    .tables = {own_options, recording_options, target_options, output_options},
    .run = run,
};

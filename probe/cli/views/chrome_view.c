/* Prints events in Chrome's trace format, which Perfetto shows as a timeline. */
#include "view_context.h"

#include "base/units.h"

/* A thread's name is printed again after this many others, which bounds the memory. */
enum { MOST_NAMED_THREADS = 65536 };

struct chrome_view {
    const struct view_context *context;
    bool has_begun;
    struct origin latest;
    uint64_t span_count;
    GHashTable *named_threads;
};

static json_object *json_microseconds(uint64_t nanoseconds)
{
    g_autofree char *text =
        g_strdup_printf("%" PRIu64 ".%03u", nanoseconds / NANOSECONDS_PER_MICROSECOND,
                        (unsigned)(nanoseconds % NANOSECONDS_PER_MICROSECOND));
    return json_object_new_double_s((double)nanoseconds / NANOSECONDS_PER_MICROSECOND, text);
}

static json_object *new_record(const char *phase, const char *name, const struct origin *origin,
                               json_object *arguments)
{
    json_object *record = json_object_new_object();

    json_put(record, "name", json_text(name));
    json_put(record, "ph", json_text(phase));
    json_put(record, "ts", json_microseconds(origin->time));
    json_put(record, "pid", json_object_new_int(origin->pid));
    json_put(record, "tid",
             json_object_new_int64(origin->goroutine ? (int64_t)origin->goroutine
                                                     : origin_thread(origin)));
    json_put(record, "args", arguments);
    return record;
}

static void print_record(struct chrome_view *view, json_object *record)
{
    GString *line = view->context->line;

    append_json(g_string_append(line, view->has_begun ? ",\n" : "{\"traceEvents\":[\n"), record);
    json_object_put(record);
    print_built(line);
    view->has_begun = true;
}

static json_object *one_argument(const char *name, json_object *value)
{
    json_object *arguments = json_object_new_object();
    json_put(arguments, name, value);
    return arguments;
}

/* Returns NULL unless the hit has recorded $duration. */
static const uint64_t *duration_of_hit(const struct event *hit)
{
    for (unsigned i = 0; i < hit->site->source_count; i++) {
        if (strcmp(hit->site->sources[i].expression, "$duration") == 0)
            return event_number(hit, hit->site->sources[i].field);
    }
    return hit->site->is_allocator ? event_number(hit, "duration") : NULL;
}

static json_object *arguments_of(const struct view_context *context, const struct event *event)
{
    unsigned count;
    const struct datum *fields = event_distinct_fields(event, context->fields, &count);
    json_object *arguments = json_fields(fields, count), *labels = json_labels(fields, count);

    if (labels)
        json_put(arguments, "$labels", labels);
    return arguments;
}

static json_object *record_of_return(const struct event *end)
{
    json_object *arguments =
        end->result ? one_argument("value", json_datum(end->result)) : json_object_new_object();

    if (end->ending != ENDING_RETURNED)
        json_put(arguments, "ending", json_text(call_ending_name(end->ending)));
    return new_record("E", end->site->function, &end->origin, arguments);
}

/* A hit with a duration is a slice that ends at the hit, and any other is an instant. */
static json_object *record_of_hit(const struct event *hit, json_object *arguments)
{
    const uint64_t *duration = duration_of_hit(hit);
    struct origin start = hit->origin;

    if (hit->stack)
        json_put(arguments, "$stack", json_stack(hit->stack));
    if (!duration || *duration > start.time)
        return new_record("i", hit->site->name, &start, arguments);
    start.time -= *duration;

    json_object *record = new_record("X", hit->site->name, &start, arguments);
    json_put(record, "dur", json_microseconds(*duration));
    return record;
}

/* A sample is an instant, and a wait is a slice inside its call. */
static json_object *record_of_stretch(const struct event *stretch)
{
    bool is_sample = stretch->state == STATE_RUNNING;
    json_object *arguments = json_object_new_object();

    if (stretch->stack)
        json_put(arguments, "$stack", json_stack(stretch->stack));
    if (stretch->cause)
        json_put(arguments, stretch->state == STATE_BLOCKED ? "waker" : "behind",
                 json_wait_cause(stretch->cause));

    json_object *record = new_record(is_sample ? "i" : "X", task_state_name(stretch->state),
                                     &stretch->origin, arguments);
    if (!is_sample)
        json_put(record, "dur", json_microseconds(stretch->duration));
    return record;
}

static json_object *record_of(const struct view_context *context, const struct event *event)
{
    const struct event_site *site = event->site;

    if (event->kind == EVENT_RETURN)
        return record_of_return(event);
    if (event->kind == EVENT_STRETCH)
        return record_of_stretch(event);

    json_object *fields = arguments_of(context, event);
    if (event->kind == EVENT_HIT)
        return record_of_hit(event, fields);
    if (event->kind == EVENT_CALL)
        return new_record("B", site->function, &event->origin, fields);
    if (event->is_timed && !event->is_running) {
        json_put(fields, "$duration", json_object_new_uint64(event->duration));
        json_put(fields, "$blocked", json_object_new_uint64(event->blocked));
    }
    g_autofree char *place =
        g_strdup_printf("%s%s:%u", event->is_ambiguous ? "~" : "", site->file, site->line);
    return new_record("i", place, &event->origin, fields);
}

/*
 * A thread's own slices must nest, and spans need not, so a span is an asynchronous slice. An open
 * span's slice begins at its hit, and a closed span's ends there.
 */
static void print_span(struct chrome_view *view, const struct event *span, uint64_t duration)
{
    const struct event_site *site = span->site;
    g_autofree char *name =
        g_strdup_printf("%s -> %s", site->opened_by, site->closed_by ?: "(open)");
    json_object *arguments = arguments_of(view->context, span);
    struct origin begin = span->origin, end = span->origin;

    if (span->stack)
        json_put(arguments, "$stack", json_stack(span->stack));
    if (site->closed_by)
        begin.time -= MIN(duration, begin.time);
    else
        end.time += duration;

    json_object *records[] = {new_record("b", name, &begin, arguments),
                              new_record("e", name, &end, json_object_new_object())};
    view->span_count++;
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
        json_put(records[i], "cat", json_text(SPAN_EVENT_NAME));
        json_put(records[i], "id", json_object_new_uint64(view->span_count));
        print_record(view, records[i]);
    }
}

static void print_event(struct chrome_view *view, const struct event *event)
{
    const uint64_t *duration =
        event->site->opened_by ? event_number(event, SPAN_DURATION_FIELD) : NULL;

    if (duration)
        print_span(view, event, *duration);
    else
        print_record(view, record_of(view->context, event));
}

static void name_thread(struct chrome_view *view, const struct origin *origin)
{
    if (g_hash_table_size(view->named_threads) == MOST_NAMED_THREADS)
        g_hash_table_remove_all(view->named_threads);
    if (g_hash_table_add(view->named_threads, KEY(origin_thread_key(origin))))
        print_record(view, new_record("M", "thread_name", origin,
                                      one_argument("name", json_text(origin->comm))));
}

static bool take_event(void *state, const struct event *event)
{
    struct chrome_view *view = state;
    unsigned levels = view->context->options->depth;

    if (event->site && !event->is_rejected && (!levels || event->site->inline_depth < levels)) {
        name_thread(view, &event->origin);
        print_event(view, event);
        view->latest = event->origin;
    } else if (event->kind == EVENT_LOST) {
        print_record(view, new_record("i", "lost events", &view->latest,
                                      one_argument("count", json_object_new_uint64(event->count))));
    } else if (event->kind == EVENT_END) {
        if (event->outcome->is_truncated)
            print_record(view, new_record("i", "the recording is incomplete", &view->latest,
                                          json_object_new_object()));
        print_built(g_string_append(view->context->line,
                                    view->has_begun ? "\n]}\n" : "{\"traceEvents\":[]}\n"));
    }
    return true;
}

struct event_sink *chrome_view_new(const struct view_context *context)
{
    struct arena *arena = context->arena;
    struct chrome_view view = {.context = context,
                               .named_threads =
                                   ADOPT(arena, g_hash_table_new(NULL, NULL), g_hash_table_unref)};

    return sink_new(arena, take_event, arena_copy(arena, &view, sizeof(view)));
}

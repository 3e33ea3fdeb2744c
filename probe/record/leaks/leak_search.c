#include "record/leak_search.h"

#include "allocator_events.h"
#include "resolve/allocators.h"
#include "resolve/nearest.h"

enum { ALLOCATION_STACK_BYTES = 8192 };

/* Allocators and reference counts produce thousands of stacks faster than they can be unwound. */
enum { BURST_BUFFER_BYTES = 256 << 20 };

struct search {
    struct recording *recording;
    struct recorder *recorder;
    struct leak_options options; /* `size_field` becomes NULL if the allocations have none. */
    bool has_uprobes;
    bool has_process_keys;         /* No source is in the kernel, apart from system calls. */
    struct allocator_watch *watch; /* NULL if sources were given */
    unsigned cut_stacks;           /* the stacks that are too deep only with their inlined frames */
};

/* If two probes share an address, as on realloc, the kernel runs the later one first. */
static int compare_sources(const void *a, const void *b)
{
    return COMPARE(((const struct leak_source *)a)->role == SITE_FREE,
                   ((const struct leak_source *)b)->role == SITE_FREE);
}

void leak_sources_sort(GArray *sources)
{
    g_array_sort(sources, compare_sources);
}

/* An allocator's hit has its site in the stream as its tag. */
static bool take_allocator_event(void *state, const struct event *event)
{
    struct event_sink *sink = ((struct search *)state)->recording->sink;
    if (event->kind != EVENT_HIT)
        return sink_take(sink, event);

    struct event hit = *event;
    hit.site = tag_of_hit(event);
    return hit.site->role == SITE_ALLOCATION ? allocator_send_return(hit, sink)
                                             : sink_take(sink, &hit);
}

static void on_task_changed(void *state, const struct task_note *note)
{
    struct search *search = state;
    struct code_mapping mapping = {.pid = note->pid,
                                   .start = note->start,
                                   .end = note->start + note->length,
                                   .path = note->text,
                                   .build_id = note->build_id};
    if (search->watch && note->change == TASK_MAPPED)
        allocator_watch_note(search->watch, &mapping);
}

static bool fail_no_field(const struct leak_source *source, const char *field, const char *option,
                          const GPtrArray *fields, GError **error)
{
    g_autofree char *hint = nearest_among(field, fields);
    return FAIL_WITH_HINT(error, ERROR_FAILED, hint,
                          "'%s' has no field '%s'; name one with %s, or add %s=EXPR to the spec.",
                          source->text, field, option, field);
}

static bool check_fields(struct search *search, const struct leak_source *source,
                         const GPtrArray *fields, GError **error)
{
    struct leak_options *options = &search->options;
    if (!has_string(fields, options->key_field))
        return fail_no_field(source, options->key_field, "--key", fields, error);
    if (source->role == SITE_FREE || !options->size_field ||
        has_string(fields, options->size_field))
        return true;
    if (options->is_size_required)
        return fail_no_field(source, options->size_field, "--size", fields, error);

    g_autofree char *hint = nearest_among(options->size_field, fields);
    diagnostics_warn(search->recording->diagnostics, WARNING_OMITTED_VALUE, hint,
                     "'%s' has no field '%s', so only objects are counted; name one with --size.",
                     source->text, options->size_field);
    options->size_field = NULL;
    return true;
}

/* Only the key and the size have to be integers. */
static bool check_capture(const struct search *search, const struct leak_source *source,
                          const struct capture *capture, GError **error)
{
    if (strcmp(capture->name, search->options.key_field) == 0 && !capture_is_integer(capture))
        return FAIL(error, ERROR_FAILED,
                    "The key '%s' of '%s' is neither an address nor an integer of at most 64 bits.",
                    capture->name, source->text);
    return source->role == SITE_FREE || g_strcmp0(capture->name, search->options.size_field) != 0 ||
           capture_check_summable(capture, capture->name, error);
}

static struct event_site site_model(const struct search *search, enum site_role role)
{
    return (struct event_site){.role = role,
                               .key_field = search->options.key_field,
                               .size_field = search->options.size_field};
}

/* Any hit but a free has a stack. `usual` is its mode if the user has not chosen one. */
static struct subscription subscription_of(const struct search *search,
                                           const struct event_site *model, enum stack_mode usual)
{
    /* Anything in the kernel may free what the command allocated. */
    if (model->role == SITE_FREE)
        return (struct subscription){.is_everywhere = !search->has_process_keys,
                                     .has_process_keys = search->has_process_keys,
                                     .ignores_inside = true,
                                     .site = model};

    struct stack_request request = search->options.stack;
    if (!stack_is_wanted(request.mode)) {
        request.mode = usual;
        request.bytes = request.bytes ?: ALLOCATION_STACK_BYTES;
    }
    struct subscription subscription = subscription_for(request, request);
    subscription.site = model;
    subscription.rejects_outside = search->options.counts_references;
    subscription.has_process_keys = search->has_process_keys;
    /* All tasks change a kernel object's count. A hit does not say which cgroup its task is in. */
    subscription.is_everywhere = subscription.rejects_other_tasks =
        search->options.counts_references && !search->has_process_keys &&
        !search->recording->workload.cgroup;
    return subscription;
}

static bool add_existing(struct search *search, const struct leak_source *source, GError **error)
{
    FOR_EACH_POINTER (const struct existing_event, event, source->existing) {
        if (!check_fields(search, source, event->field_names, error))
            return false;
        struct event_site model = site_model(search, source->role);
        struct subscription subscription =
            subscription_of(search, &model, event->is_uprobe ? STACK_DWARF : STACK_FRAME_POINTERS);
        FOR_EACH (struct format_field, field, event->format->fields) {
            bool is_list = field->is_string || field->is_array || field->is_dynamic;
            struct capture capture = {.name = field->name, .form = {.count = is_list}};
            if (!check_capture(search, source, &capture, error))
                return false;
        }
        search->has_uprobes |= event->is_uprobe;
        if (!recorder_add_existing(search->recorder, event, &subscription, error))
            return false;
    }
    return true;
}

/* A system call's descriptors and addresses belong to its process, as a program's values do. */
static bool is_in_process(const struct leak_source *source)
{
    const struct plan *plan = source->planned ? source->planned->plan : NULL;
    return plan && (target_is_program(plan->target) || point_is_system_call(&plan->spec->point));
}

static bool add_planned(struct search *search, const struct leak_source *source, GError **error)
{
    const struct event_set *set = source->planned;
    const GArray *fullest = event_captures(set->events->pdata[0]);
    g_autoptr(GPtrArray) fields = g_ptr_array_new();

    FOR_EACH (struct capture, capture, fullest)
        g_ptr_array_add(fields, (void *)capture->name);
    FOR_EACH (struct site, site, set->plan->sites) {
        FOR_EACH (struct capture, capture, site->captures) {
            if (!check_capture(search, source, capture, error))
                return false;
        }
    }
    if (!check_fields(search, source, fields, error))
        return false;
    struct event_site model = site_model(search, source->role);
    struct subscription subscription =
        subscription_of(search, &model, is_in_process(source) ? STACK_DWARF : STACK_FRAME_POINTERS);

    search->has_uprobes |= target_is_program(set->plan->target);
    recorder_add_events(search->recorder, set, &subscription);
    return true;
}

static struct subscription allocators_subscription(const struct search *search)
{
    struct stack_request request = search->options.stack;

    request.mode = stack_is_wanted(request.mode) ? request.mode : STACK_DWARF;
    request.bytes = request.bytes ?: MOST_STACK_BYTES;
    struct subscription subscription = subscription_for(request, request);
    subscription.defers_names = !search->recording->wants_all_details && !search->options.period;
    subscription.skips_repair = true;
    return subscription;
}

static void add_allocator_site(const struct search *search, const struct site *site)
{
    struct event_site listed = site_model(search, site->is_return ? SITE_ALLOCATION : SITE_FREE);
    struct subscription subscription = site->is_return
                                           ? allocators_subscription(search)
                                           : (struct subscription){.ignores_inside = true};

    listed.name = listed.function = site->function;
    listed.is_allocator = true;
    subscription.tag = event_stream_add_site(search->recording->stream, listed);
    recorder_add_site(search->recorder, site, &subscription);
}

static bool add_allocators(struct search *search, GError **error)
{
    struct recording *recording = search->recording;
    struct allocator_request request = {.targets = recording->targets,
                                        .more_files = search->options.more_files,
                                        .inside_functions = recording->inside_functions,
                                        .options = &search->options.plan,
                                        .capabilities = &recording->engine->capabilities};

    GArray *sites = allocator_sites_find(&request, error);
    if (!sites)
        return false;
    struct arena *arena = recording->stream->arena;
    ADOPT(arena, sites, g_array_unref);
    search->watch =
        ADOPT(arena, allocator_watch_new(recording->targets, sites, recording->diagnostics),
              allocator_watch_free);
    FOR_EACH (const struct site, site, sites)
        add_allocator_site(search, site);
    search->has_uprobes = true;
    return true;
}

static bool subscribe(struct search *search, const GArray *sources, GError **error)
{
    search->has_process_keys = true;
    FOR_EACH (struct leak_source, source, sources)
        search->has_process_keys &= is_in_process(source);
    if (!sources->len && !add_allocators(search, error))
        return false;
    FOR_EACH (struct leak_source, source, sources) {
        if (source->existing && !add_existing(search, source, error))
            return false;
    }
    FOR_EACH (struct leak_source, source, sources) {
        if (source->planned && !add_planned(search, source, error))
            return false;
    }
    if (search->has_uprobes)
        recorder_follow_shared_memory(search->recorder);
    if (!sources->len || (search->has_uprobes && search->options.counts_references))
        search->recording->workload.buffer_size.usual =
            (size_t)1 << g_bit_storage(BURST_BUFFER_BYTES / sysconf(_SC_NPROCESSORS_ONLN) - 1);
    return true;
}

static GArray *name_frames(void *state, const GArray *frames)
{
    struct search *search = state;
    unsigned depth = allocators_subscription(search).stack_depth;
    GArray *named = frames_with_names(frames, depth + 1);

    search->cut_stacks += named->len > depth && frames->len < depth;
    return g_array_set_size(named, MIN(named->len, depth));
}

/* Only the stacks that a view still holds are named, which are those of the leaked objects. */
static void name_stacks(struct search *search)
{
    stack_table_rewrite(search->recording->stream->stacks, name_frames, search);
    if (search->cut_stacks && !search->options.stack.depth)
        diagnostics_warn(search->recording->diagnostics, WARNING_OMITTED_VALUE,
                         "Show more with --max-stack.",
                         "%u stacks have more than %u frames, inlined ones counted, and are cut.",
                         search->cut_stacks, allocators_subscription(search).stack_depth);
}

bool record_leaks(struct recording *recording, const GArray *sources,
                  const struct leak_options *options, GError **error)
{
    struct search search = {
        .recording = recording, .recorder = recorder_new(recording, NULL), .options = *options};
    struct event_sink allocator_sink = {.take = take_allocator_event, .state = &search};
    struct run_options run = {.period = options->period,
                              .reports_tasks = true,
                              .task_changed = on_task_changed,
                              .state = &search};

    if (!subscribe(&search, sources, error))
        return false;
    bool has_run = recorder_run(search.recorder, search.watch ? &allocator_sink : recording->sink,
                                &run, error);
    if (search.watch && allocators_subscription(&search).defers_names)
        name_stacks(&search);
    recording->result.lacks_allocator = search.watch && allocator_watch_has_warned(search.watch);
    return has_run;
}

#include "record/leak_search.h"

#include "allocator_events.h"
#include "resolve/allocators.h"
#include "resolve/nearest.h"

enum { ALLOCATION_STACK_BYTES = 8192 };

/* An interpreter's start brings thousands of deep stacks faster than they can be unwound. */
enum { ALLOCATORS_BUFFER_BYTES = 256 << 20 };

struct search {
    struct recording *recording;
    struct recorder *recorder;
    struct leak_options options; /* `size_field` becomes NULL if the allocations have none */
    struct leaks *leaks;
    bool has_uprobes, has_kernel_objects;
    GArray *allocators;            /* struct site, if no source was given; else NULL */
    struct allocator_watch *watch; /* likewise */
    uint64_t seen, unreadable;
};

/* Of two probes at one address, as on realloc, the kernel runs the later one first. */
static int compare_sources(const void *a, const void *b)
{
    return COMPARE(((const struct leak_source *)a)->role == LEAK_FREES,
                   ((const struct leak_source *)b)->role == LEAK_FREES);
}

void leak_sources_sort(GArray *sources)
{
    g_array_sort(sources, compare_sources);
}

/* False if a value that matters was not read. */
static bool note_chosen_event(struct search *search, const struct event *event)
{
    bool allocates = ((const struct leak_source *)event->tag)->role == LEAK_ALLOCATES;
    bool needs_size = allocates && search->options.size_field;
    const uint64_t *key = number_in_event(event, search->options.key_field);
    const uint64_t *size = needs_size ? number_in_event(event, search->options.size_field) : NULL;

    search->has_kernel_objects |= allocates && !event->space;
    if (key && allocates)
        leaks_note_allocation(search->leaks, event, *key, size);
    else if (key)
        leaks_note_free(search->leaks, event, *key);
    return key && (size || !needs_size);
}

static bool on_event(void *state, const struct event *event)
{
    struct search *search = state;

    if (!search->allocators)
        search->unreadable += !note_chosen_event(search, event);
    else if (((const struct leak_source *)event->tag)->role == LEAK_ALLOCATES)
        search->unreadable += !allocator_note_return(search->leaks, event);
    else
        search->unreadable += !allocator_note_entry(search->leaks, event);
    return ++search->seen != search->options.most_events;
}

static void on_code_mapped(void *state, const struct task_note *note)
{
    struct search *search = state;
    struct code_mapping mapping = {.pid = note->pid,
                                   .start = note->start,
                                   .end = note->start + note->length,
                                   .path = note->text,
                                   .build_id = note->build_id};
    if (search->watch)
        allocator_watch_note(search->watch, &mapping);
}

static void on_task_ended(void *search, const struct origin *origin)
{
    leaks_note_task_end(((struct search *)search)->leaks, origin);
}

static void on_space_replaced(void *search, unsigned space)
{
    leaks_replace_space(((struct search *)search)->leaks, space);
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
    if (source->role == LEAK_FREES || !options->size_field ||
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
    return source->role == LEAK_FREES ||
           g_strcmp0(capture->name, search->options.size_field) != 0 ||
           capture_check_summable(capture, capture->name, error);
}

/* An allocation always has a stack: the user's kind, or else `usual`. */
static struct subscription subscription_of(const struct search *search,
                                           const struct leak_source *source, enum stack_mode usual)
{
    /* Anything in the kernel may free what the command allocated. */
    if (source->role == LEAK_FREES)
        return (struct subscription){.is_everywhere = true, .tag = source};

    struct stack_request request = search->options.stack;
    if (!stack_is_wanted(request.mode)) {
        request.mode = usual;
        request.bytes = request.bytes ?: ALLOCATION_STACK_BYTES;
    }
    struct subscription subscription = subscription_for(request, request);
    subscription.tag = source;
    return subscription;
}

static bool add_existing(struct search *search, const struct leak_source *source, GError **error)
{
    FOR_EACH_POINTER (const struct existing_event, event, source->existing) {
        struct subscription subscription =
            subscription_of(search, source, event->is_uprobe ? STACK_DWARF : STACK_FRAME_POINTERS);
        if (!check_fields(search, source, event->field_names, error))
            return false;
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

static bool add_planned(struct search *search, const struct leak_source *source, GError **error)
{
    const struct event_set *set = source->planned;
    bool is_program = target_is_program(set->plan->target);
    struct subscription subscription =
        subscription_of(search, source, is_program ? STACK_DWARF : STACK_FRAME_POINTERS);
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
    search->has_uprobes |= is_program;
    recorder_add_events(search->recorder, set, &subscription);
    return check_fields(search, source, fields, error);
}

static struct subscription allocators_subscription(const struct search *search)
{
    static const struct leak_source allocation = {.role = LEAK_ALLOCATES};
    struct stack_request request = search->options.stack;

    request.mode = stack_is_wanted(request.mode) ? request.mode : STACK_DWARF;
    request.bytes = request.bytes ?: MOST_STACK_BYTES;
    struct subscription subscription = subscription_for(request, request);
    subscription.defers_names = subscription.skips_mending = true;
    subscription.tag = &allocation;
    return subscription;
}

static bool add_allocators(struct search *search, GError **error)
{
    static const struct leak_source release = {.role = LEAK_FREES};
    struct recording *recording = search->recording;
    struct subscription allocations = allocators_subscription(search), frees = {.tag = &release};
    struct allocator_request request = {.targets = recording->targets,
                                        .more_files = search->options.more_files,
                                        .options = &search->options.plan,
                                        .capabilities = &recording->engine->capabilities};

    search->allocators = allocator_sites_find(&request, error);
    if (!search->allocators)
        return false;
    search->watch =
        allocator_watch_new(recording->targets, search->allocators, recording->diagnostics);
    FOR_EACH (struct site, site, search->allocators)
        recorder_add_site(search->recorder, site, site->is_return ? &allocations : &frees);
    search->has_uprobes = true;
    recording->workload.buffer_size.usual =
        (size_t)1 << g_bit_storage(ALLOCATORS_BUFFER_BYTES / sysconf(_SC_NPROCESSORS_ONLN) - 1);
    return true;
}

static bool subscribe(struct search *search, const GArray *sources, GError **error)
{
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
    return true;
}

static void name_stacks(const struct search *search)
{
    unsigned depth = allocators_subscription(search).stack_depth;
    unsigned cut = leaks_name_stacks(search->leaks, depth);

    if (cut && !search->options.stack.depth)
        diagnostics_warn(
            search->recording->diagnostics, WARNING_OMITTED_VALUE, "Show more with --max-stack.",
            "%u stacks have more than %u frames, inlined ones counted, and are cut.", cut, depth);
}

bool leak_search(struct recording *recording, const GArray *sources,
                 const struct leak_options *options,
                 void (*show)(void *state, const struct leak_report *report), void *state,
                 GError **error)
{
    g_autoptr(Recorder) recorder = recorder_new(recording, NULL);
    g_autoptr(Leaks) leaks = leaks_new();
    struct search search = {
        .recording = recording, .recorder = recorder, .options = *options, .leaks = leaks};
    struct event_sink sink = {.event = on_event,
                              .task_ended = on_task_ended,
                              .space_replaced = on_space_replaced,
                              .code_mapped = on_code_mapped,
                              .state = &search};

    bool is_done = subscribe(&search, sources, error) && recorder_run(recorder, &sink, error);
    g_autoptr(GArray) allocators = search.allocators;
    g_autoptr(AllocatorWatch) watch = search.watch;
    if (!is_done)
        return false;
    if (allocators)
        name_stacks(&search);

    const struct recording_result *result = &recording->result;
    g_autoptr(GPtrArray) groups = leaks_report(leaks);
    g_autoptr(GPtrArray) replaced = leaks_replaced(leaks);
    struct leak_report report = {.groups = groups,
                                 .replaced = replaced,
                                 .has_kernel_objects = search.has_kernel_objects,
                                 .lacks_allocator = watch && allocator_watch_has_warned(watch),
                                 .has_sizes = search.options.size_field,
                                 .ended_by_exec = leaks_ended_by_exec(leaks),
                                 .doubts = result->lost + result->lost_notes + result->missed +
                                           search.unreadable + leaks_doubts(leaks)};
    /* These allocators never give out a live address, so each such object's free was missed. */
    while (allocators && replaced->len)
        report.doubts +=
            ((const struct leak_group *)g_ptr_array_steal_index(replaced, replaced->len - 1))
                ->replaced;
    show(state, &report);
    return true;
}

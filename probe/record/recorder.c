/* What a recorder is to record. */
#include "recorder_private.h"

#include "dwarf/frames.h"
#include "engine/tracefs_engine.h"

#include <sched.h>

struct recorder *recorder_new(struct recording *recording, const struct condition *condition)
{
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){.recording = recording,
                                  .arena = arena_new(),
                                  .condition = condition,
                                  .field_names = g_ptr_array_new()};
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    g_ptr_array_unref(recorder->field_names);
    arena_free(recorder->arena);
    g_free(recorder);
}

/* Keeps a copy of the binding, and says how the engine is to take its hits. */
static struct watch keep_binding(struct recorder *recorder, const struct binding *model)
{
    const struct binding *binding = arena_copy(recorder->arena, model, sizeof(*model));
    const struct subscription *subscription = &binding->subscription;
    bool has_stack = stack_is_wanted(subscription->stack_mode);

    recorder->has_stacks |= has_stack;
    recorder->names_kernel_code |= has_stack && !binding->is_uprobe;
    return (struct watch){
        .name = binding->name,
        .owner = binding,
        .stack_mode = has_stack ? subscription->stack_mode : STACK_NONE,
        .stack_bytes = subscription->stack_bytes,
        .is_everywhere = subscription->is_everywhere,
        .is_hidden = binding->role != ROLE_EVENT,
        .condition = binding->condition,
    };
}

static bool add_site(struct recorder *recorder, const struct site *site, const struct watch *watch,
                     GError **error)
{
    struct engine *engine = recorder->recording->engine;
    image_pin(site->target->image);
    FOR_EACH (struct capture, capture, site->captures)
        recorder->names_kernel_code |= capture->form.kind == FORM_SYMBOL;
    return engine->operations->add_site(engine, site, watch, error);
}

static void note_field_name(struct recorder *recorder, const char *name)
{
    if (recorder->condition && !recorder->has_fitted_condition &&
        !has_string(recorder->field_names, name))
        g_ptr_array_add(recorder->field_names, (void *)name);
}

static void warn_of_unfit_condition(struct recorder *recorder, const char *name)
{
    g_autofree char *message =
        g_strdup_printf("%s lacks a field that --where names, so it is not filtered.", name);
    diagnostics_add_once(recorder->recording->diagnostics,
                         (struct diagnostic){.severity = SEVERITY_WARNING,
                                             .code = WARNING_EXTRA_HITS,
                                             .message = message});
}

static void append_frame(GArray *captures, const struct expr *frame)
{
    struct capture capture = capture_of_address("cprobe_frame", frame);
    g_array_append_val(captures, capture);
}

/* A probe that saves the parameters of a return. Sets the return's `entry`. */
static bool add_entry(struct recorder *recorder, const struct site *site, struct binding *of_return,
                      GError **error)
{
    struct debug_info *info = site->target->image->info;
    const struct expr *frame = site->place.address == site->address
                                   ? frame_address_at_entry(info)
                                   : frame_address_at(info, site->place.address);
    if (!frame)
        return FAIL(
            error, ERROR_FAILED,
            "The parameters of %s cannot be joined to its return: it has no unwinding information.",
            of_return->name);

    g_autoptr(GArray) captures = ARRAY_OF(struct capture);
    FOR_EACH (struct capture, capture, site->captures) {
        struct capture own = *capture;
        own.is_from_entry = false;
        if (capture->is_from_entry)
            g_array_append_val(captures, own);
    }
    append_frame(captures, frame);

    struct site entry = {.target = site->target,
                         .address = site->place.address,
                         .place = site->place,
                         .captures = captures};
    struct binding binding = {
        .role = ROLE_PARAMETERS,
        .name = of_return->name,
        .subscription = {.is_everywhere = of_return->subscription.is_everywhere},
        .condition = site->condition_use == CONDITION_AT_ENTRY ? site->condition : NULL,
        .is_uprobe = of_return->is_uprobe,
        .is_kprobe = of_return->is_kprobe};
    struct watch watch = keep_binding(recorder, &binding);
    /* If a call never returned, its parameters would stay in its frame for an entry that was
     * dropped. */
    watch.keeps_failing_hits = binding.condition && binding.condition->clause;
    of_return->entry = watch.owner;
    return add_site(recorder, &entry, &watch, error);
}

static bool add_return_with_entry(struct recorder *recorder, const struct site *site,
                                  struct binding binding, GError **error)
{
    struct image *image = site->target->image;
    if (!add_entry(recorder, site, &binding, error))
        return false;

    struct site with_frame = *site;
    g_autoptr(GArray) captures = with_frame.captures = g_array_copy(site->captures);
    append_frame(captures, expr_register(image->trees, binary_arch(image->binary)->stack_pointer));
    binding.captures = site->captures;
    struct watch watch = keep_binding(recorder, &binding);
    return add_site(recorder, &with_frame, &watch, error);
}

static bool add_planned_site(struct recorder *recorder, const struct site *site,
                             struct binding binding, GError **error)
{
    bool needs_entry = false;
    FOR_EACH (struct capture, capture, site->captures) {
        needs_entry |= capture->is_from_entry;
        note_field_name(recorder, capture->name);
    }
    recorder->has_fitted_condition |= site->condition != NULL;
    if (site->condition_use == CONDITION_UNMET)
        return true;
    if (site->condition_use == CONDITION_UNFIT)
        warn_of_unfit_condition(recorder, binding.name);
    if (site->condition_use == CONDITION_AT_SITE)
        binding.condition = site->condition;
    if (needs_entry)
        return add_return_with_entry(recorder, site, binding, error);
    struct watch watch = keep_binding(recorder, &binding);
    return add_site(recorder, site, &watch, error);
}

bool recorder_add_events(struct recorder *recorder, const struct event_set *set,
                         const struct subscription *subscription, GError **error)
{
    const struct target *target = set->plan->target;
    if (!probes_are_supported_in(recorder->recording->tracefs, binary_kind(target->image->binary),
                                 error))
        return false;
    FOR_EACH_POINTER (struct probe_event, event, set->events) {
        g_autofree char *name = event_full_name(event);
        struct binding binding = {.role = ROLE_EVENT,
                                  .name = arena_keep_string(recorder->arena, name),
                                  .function = event->function,
                                  .subscription = *subscription,
                                  .is_uprobe = target_is_program(target),
                                  .is_kprobe = !target_is_program(target),
                                  .is_return = set->plan->spec->point.detail == ON_RETURN};
        FOR_EACH_POINTER (const struct site, site, event->sites) {
            if (!add_planned_site(recorder, site, binding, error))
                return false;
        }
    }
    return true;
}

bool recorder_add_one_of_many(struct recorder *recorder, const struct site *site, const void *tag,
                              GError **error)
{
    struct binding binding = {.role = ROLE_EVENT,
                              .name = site->target->path,
                              .subscription = {.tag = tag},
                              .is_uprobe = true};
    struct watch watch = keep_binding(recorder, &binding);
    watch.is_one_of_many = true;
    return add_site(recorder, site, &watch, error);
}

/* NULL if there is none for this event. */
static const struct condition *condition_for(struct recorder *recorder,
                                             const struct existing_event *event)
{
    if (!recorder->condition)
        return NULL;
    FOR_EACH_POINTER (const char, name, event->field_names)
        note_field_name(recorder, name);
    if (!condition_fits(recorder->condition, event->field_names)) {
        warn_of_unfit_condition(recorder, event->name);
        return NULL;
    }
    recorder->has_fitted_condition = true;
    return recorder->condition;
}

void recorder_add_existing(struct recorder *recorder, const struct existing_event *event,
                           const struct subscription *subscription)
{
    struct engine *engine = recorder->recording->engine;
    struct binding binding = {.role = ROLE_EVENT,
                              .name = event->name,
                              .function = event->function,
                              .subscription = *subscription,
                              .condition = condition_for(recorder, event),
                              .is_uprobe = event->is_uprobe,
                              .is_kprobe = event->is_kprobe,
                              .is_return = event->is_return,
                              .outlives_task =
                                  strcmp(event->name, "sched:sched_process_exit") == 0 &&
                                  !subscription->is_everywhere};

    binding.subscription.is_everywhere |= binding.outlives_task;
    recorder->names_kernel_code |= event->has_symbols;
    struct watch watch = keep_binding(recorder, &binding);
    engine->operations->add_event(engine, event, &watch);
}

void recorder_follow_shared_memory(struct recorder *recorder)
{
    struct engine *engine = recorder->recording->engine;
    const struct existing_event *event =
        existing_event_named(recorder->recording->existing, "task:task_newtask", NULL);
    if (!event)
        return;
    g_autofree char *text = g_strdup_printf("clone_flags & %d", CLONE_VM);
    struct binding binding = {.role = ROLE_SHARED_MEMORY,
                              .name = event->name,
                              .condition = arena_adopt(recorder->arena, condition_parse(text),
                                                       (GDestroyNotify)condition_free)};
    struct watch watch = keep_binding(recorder, &binding);
    engine->operations->add_event(engine, event, &watch);
}

/* Turns the traps of a watchpoint into the events of `watch`. */
#include "resolve/watch_plan.h"
#include "shown_values.h"

struct watcher {
    const struct object_recording *request;
    const struct event_site *write, *access;
    GArray *fields; /* struct datum */
};

/* The CPU does not say whether a trap was a read or a write, so only a change proves a write. */
static bool is_write(const struct watched_object *watched, const struct event *trap)
{
    const struct datum *old = &trap->fields[TRAP_FIELD_OLD], *new = &trap->fields[TRAP_FIELD_NEW];

    return !watched->includes_reads ||
           (old->kind != DATUM_NULL && new->kind != DATUM_NULL && !datum_equal(old, new));
}

/* A probe that reads the object sets off the watchpoint too, which is no access of the program's.
 */
static bool is_in_probe(const struct stack *stack)
{
    FOR_EACH (const struct frame, frame, stack->frames) {
        if (frame_is_in_kernel(frame) && frame->code->function &&
            g_str_has_prefix(frame->code->function, "bpf_probe_read"))
            return true;
    }
    return false;
}

static bool take_event(void *state, const struct event *event)
{
    struct watcher *watcher = state;
    struct event_sink *sink = watcher->request->recording->sink;

    if (event->kind != EVENT_HIT)
        return sink_take(sink, event);
    const struct object_probe *probe = tag_of_hit(event);
    GArray *fields = g_array_set_size(watcher->fields, 0);
    struct event shown = *event;

    G_STATIC_ASSERT((int)TRAP_FIELD_COUNT == (int)WATCH_HIT_FIELDS);
    append_shown_values(watcher->request, event, 0, stack_innermost_function(event->stack), fields);
    shown.site = is_write(probe->watched, event) ? watcher->write : watcher->access;
    if (shown.site == watcher->access && event->stack && is_in_probe(event->stack))
        return true;
    /* A table has a row for each stack, so it gets them only on request. */
    if (watcher->request->extras->len && watcher->request->stack.mode == STACK_UNSET)
        shown.stack = NULL;
    shown.fields = (const void *)fields->data;
    shown.field_count = fields->len;
    return sink_take(sink, &shown);
}

static const struct event_site *add_site(const struct object_recording *request, const char *name)
{
    const struct object_probe *probe = (const void *)request->probes->data;

    return event_stream_add_site(request->recording->stream,
                                 (struct event_site){.role = SITE_WATCH,
                                                     .name = name,
                                                     .text = probe->watched->text,
                                                     .extra_count = request->extras->len});
}

/* The kernel may free an object in any task. A trap's own perf event decides in which tasks it
 * comes. */
static struct subscription subscription_of(const struct object_recording *request,
                                           const struct object_probe *probe)
{
    struct stack_request stack = request->stack;

    stack.mode = stack.mode == STACK_UNSET ? STACK_DWARF : stack.mode;
    struct subscription subscription =
        probe->step == WATCH_TRAPS
            ? subscription_for((struct stack_request){0}, stack)
            : (struct subscription){.only_serves = true, .ignores_inside = true};
    subscription.is_everywhere =
        probe->step == WATCH_TRAPS ||
        (probe->step != WATCH_BEGINS && !target_is_program(probe->site.target) &&
         !target_is_program(probe->watched->target));
    subscription.tag = subscription.object = probe;
    return subscription;
}

bool record_watch(const struct object_recording *request, GError **error)
{
    struct recorder *recorder = recorder_new(request->recording, NULL);
    g_autoptr(GArray) fields = ARRAY_OF(struct datum);
    struct watcher watcher = {
        .request = request, .write = add_site(request, "write"), .fields = fields};
    struct event_sink events = {.take = take_event, .state = &watcher};

    watcher.access = add_site(request, "access");
    FOR_EACH (const struct object_probe, probe, request->probes) {
        struct subscription subscription = subscription_of(request, probe);
        recorder_add_site(recorder, &probe->site, &subscription);
    }
    return recorder_run(recorder, &events, &(struct run_options){.period = request->period}, error);
}

/* Numbers the objects of `follow`, and turns their hits into its events. */
#include "receiver_hooks.h"
#include "resolve/follow_plan.h"
#include "shown_values.h"

struct follower {
    const struct object_recording *request;
    GHashTable *numbers; /* of the objects that have not ended, by their identities */
    GHashTable *sites;   /* struct event_site, by the name of its function */
    uint64_t last_number, movable_count;
    GArray *fields; /* struct datum */
};

static uint64_t number_of(struct follower *follower, uint64_t identity)
{
    if (identity && !g_hash_table_contains(follower->numbers, KEY(identity)))
        g_hash_table_insert(follower->numbers, KEY(identity), KEY(++follower->last_number));
    return GPOINTER_TO_SIZE(g_hash_table_lookup(follower->numbers, KEY(identity)));
}

static const struct event_site *site_of(const struct follower *follower, const char *function)
{
    const struct event_site *site = g_hash_table_lookup(follower->sites, function);
    if (site)
        return site;
    site =
        event_stream_add_site(follower->request->recording->stream,
                              (struct event_site){.role = SITE_FOLLOW,
                                                  .name = "follow",
                                                  .function = g_intern_string(function),
                                                  .extra_count = follower->request->extras->len});
    g_hash_table_insert(follower->sites, (void *)site->function, (void *)site);
    return site;
}

static void show_hit(struct follower *follower, const struct object_probe *probe,
                     const struct event *hit)
{
    uint64_t original = number_of(follower, hit->fields[FOLLOW_FIELD_ORIGINAL].number);
    struct datum own[FOLLOW_HIT_FIELDS] = {
        [FOLLOW_HIT_OBJECT] = datum_of_unsigned(
            "$object", number_of(follower, hit->fields[FOLLOW_FIELD_IDENTITY].number)),
        [FOLLOW_HIT_ADDRESS] =
            datum_of_address("$address", hit->fields[OBJECT_FIELD_ADDRESS].number),
        [FOLLOW_HIT_ORIGINAL] = datum_of_unsigned("$copy_of", original),
        [FOLLOW_HIT_ENDED] =
            datum_of_unsigned("$ended", hit->fields[FOLLOW_FIELD_HAS_ENDED].number)};
    GArray *fields =
        g_array_append_vals(g_array_set_size(follower->fields, 0), own, FOLLOW_HIT_FIELDS);
    struct event shown = *hit;

    if (*hit->fields[OBJECT_FIELD_REASON].name)
        g_array_append_val(fields, hit->fields[OBJECT_FIELD_REASON]);
    append_shown_values(follower->request, hit, FOLLOW_FIELD_COUNT, probe->site.function, fields);
    shown.site = site_of(follower, probe->site.function);
    shown.fields = (const void *)fields->data;
    shown.field_count = fields->len;
    sink_take(follower->request->recording->sink, &shown);
}

static bool take_event(void *state, const struct event *event)
{
    struct follower *follower = state;
    struct event_sink *sink = follower->request->recording->sink;

    if (event->kind != EVENT_HIT)
        return sink_take(sink, event);
    const struct object_probe *probe = receiver_of_hit(follower->request, event);

    if (probe->step == OBJECT_CHOSEN && event->fields[OBJECT_FIELD_IS_MOVABLE].number)
        follower->movable_count++;
    if (probe->step != OBJECT_REUSED)
        show_hit(follower, probe, event);
    if (event->fields[FOLLOW_FIELD_HAS_ENDED].number)
        g_hash_table_remove(follower->numbers, KEY(event->fields[FOLLOW_FIELD_IDENTITY].number));
    return !sink->is_closed;
}

/* The options that choose tasks choose the objects, which are then followed into any task. */
static struct subscription subscription_of(const struct object_recording *request,
                                           const struct object_probe *probe)
{
    struct subscription subscription = subscription_for((struct stack_request){0}, request->stack);
    bool is_start = probe->step == OBJECT_CHOSEN;

    subscription.is_everywhere = !is_start && !target_is_program(probe->site.target);
    subscription.ignores_inside = subscription.only_serves = !is_start;
    subscription.tag = subscription.object = probe;
    return subscription;
}

bool record_follow(const struct object_recording *request, GError **error)
{
    struct recorder *recorder = recorder_new(request->recording, NULL);
    struct receiver_hooks *hooks = receiver_hooks_new(request, recorder);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sites = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) fields = ARRAY_OF(struct datum);
    struct follower follower = {
        .request = request, .numbers = numbers, .sites = sites, .fields = fields};
    struct event_sink events = {.take = take_event, .state = &follower};

    FOR_EACH (const struct object_probe, probe, request->probes) {
        struct subscription subscription = subscription_of(request, probe);

        if (probe->step != OBJECT_PASSED)
            recorder_add_site(recorder, &probe->site, &subscription);
        else if (target_is_program(probe->site.target))
            recorder_add_one_of_many(recorder, &probe->site, &subscription);
        else
            receiver_hooks_add(hooks, probe, &subscription);
    }
    receiver_hooks_finish(hooks);
    bool succeeded =
        recorder_run(recorder, &events, &(struct run_options){.period = request->period}, error);

    if (follower.movable_count)
        diagnostics_warn(
            request->recording->diagnostics, WARNING_MISSED_HITS, NULL,
            "%" PRIu64 " of the chosen objects were on a goroutine's stack. Such an object is lost "
            "when the stack grows, and its address is reused once its function returns.",
            follower.movable_count);
    return succeeded;
}

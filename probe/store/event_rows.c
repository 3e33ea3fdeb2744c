/* The rows of the stream itself. */
#include "rows.h"

#include "stream/datum_json.h"

static void transfer_datum(struct codec *codec, void *item);

static const struct datum *transfer_data(struct codec *codec, const struct datum *data,
                                         unsigned *count)
{
    return codec_list(codec, data, count, sizeof(*data), transfer_datum);
}

/* The datum may be NULL. */
static const struct datum *transfer_one_datum(struct codec *codec, const struct datum *datum)
{
    unsigned count = datum != NULL;

    datum = transfer_data(codec, datum, &count);
    CODEC_REQUIRE(codec, count <= 1);
    return datum;
}

static bool all_have_names(const struct datum *data, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (!data[i].name)
            return false;
    }
    return true;
}

/* A tracepoint's print format is not stored, so the label that it gave is. */
static void transfer_meaning(struct codec *codec, struct datum *datum)
{
    struct meaning *meaning = &datum->meaning;
    g_autofree char *formatted = meaning->kind == MEANING_FORMATTED ? label_of(datum) : NULL;

    if (meaning->kind == MEANING_FORMATTED && !formatted)
        meaning->kind = MEANING_NONE;
    meaning->kind =
        CODEC_CHOICE(codec, meaning->kind, MEANING_NONE, MEANING_ENUMERATOR, MEANING_FORMATTED,
                     MEANING_ERRNO, MEANING_ERROR, MEANING_NETWORK_ORDER, MEANING_IPV4,
                     MEANING_IPV6, MEANING_OCTAL, MEANING_SYMBOL, MEANING_NIL, MEANING_WIDE_INTEGER,
                     MEANING_MAP, MEANING_ABSENT, MEANING_DURATION, MEANING_GO_TIME,
                     MEANING_GO_ADDRESS, MEANING_BYTES, MEANING_PAIRS, MEANING_SET);
    if (meaning->kind == MEANING_ENUMERATOR)
        meaning->enumeration = codec_reference(codec, TABLE_ENUMERATIONS, meaning->enumeration);

    const char *label = codec_name(codec, formatted ?: datum->label);
    if (codec_is_reading(codec))
        datum->label = label;
    CODEC_REQUIRE(codec, meaning->kind != MEANING_ENUMERATOR || meaning->enumeration);
    CODEC_REQUIRE(codec,
                  label || (meaning->kind != MEANING_FORMATTED && datum->kind != DATUM_VARIANT));
}

static void transfer_datum(struct codec *codec, void *item)
{
    struct datum *datum = item;

    datum->name = codec_name(codec, datum->name);
    datum->kind = CODEC_CHOICE(codec, datum->kind, DATUM_NULL, DATUM_SIGNED, DATUM_UNSIGNED,
                               DATUM_HEX, DATUM_ADDRESS, DATUM_FLOAT, DATUM_STRING, DATUM_ARRAY,
                               DATUM_RECORD, DATUM_TUPLE, DATUM_VARIANT);
    CODEC_FLAGS(codec, &datum->is_cut, &datum->lacks_caption, &datum->meaning.is_outright);
    transfer_meaning(codec, datum);
    if (datum->kind == DATUM_STRING) {
        struct bytes text = codec_bytes(codec, bytes_at(datum->text, datum->size));
        datum->text = (const char *)text.data;
        datum->size = text.size;
    } else if (datum->kind == DATUM_FLOAT || datum_is_integer(datum)) {
        datum->size = codec_number(codec, datum->size, sizeof(datum->number));
        datum->number = codec_number(codec, datum->number, UINT64_MAX);
        datum->caption = transfer_one_datum(codec, datum->caption);
    } else if (datum->kind != DATUM_NULL) {
        datum->size = datum_element_count(datum);
        datum->elements = transfer_data(codec, datum->elements, &datum->size);
        CODEC_REQUIRE(codec,
                      datum->kind != DATUM_RECORD || all_have_names(datum->elements, datum->size));
    }
}

static void transfer_change(struct codec *codec, void *item)
{
    struct value_change *change = item;

    change->value = transfer_one_datum(codec, change->value);
    change->field = codec_number(codec, change->field, UINT_MAX);
    CODEC_FLAGS(codec, &change->is_earlier);
    change->between.from = codec_number(codec, change->between.from, UINT_MAX);
    change->between.to = codec_number(codec, change->between.to, UINT_MAX);
    CODEC_REQUIRE(codec, change->value && change->value->name);
}

static void transfer_origin(struct codec *codec, struct origin *origin)
{
    const struct origin *task = codec_reference(codec, TABLE_TASKS, origin);

    CODEC_REQUIRE(codec, task);
    if (task && codec_is_reading(codec))
        *origin = *task;
    origin->time = codec_number(codec, origin->time, INT64_MAX);
    origin->cpu = codec_number(codec, origin->cpu, INT_MAX);
    origin->probe_cost = codec_number(codec, origin->probe_cost, INT64_MAX);
    origin->goroutine = codec_number(codec, origin->goroutine, UINT64_MAX);
    CODEC_FLAGS(codec, &origin->has_goroutine_number);
}

static bool fits_its_site(const struct event *event)
{
    enum site_role role = event->site->role;

    if (event->kind == EVENT_LINE)
        return role == SITE_LINE;
    if (event->kind != EVENT_HIT)
        return role == SITE_FUNCTION;
    for (unsigned i = 0; i < event->change_count; i++) {
        if (event->changes[i].field >= event->field_count)
            return false;
    }
    if (role == SITE_ALLOCATION || role == SITE_GET || role == SITE_PUT || role == SITE_FAILURE ||
        role == SITE_DEEPEST_STACK)
        return event->stack;
    if (role == SITE_WATCH || role == SITE_FOLLOW)
        return !event->change_count &&
               event->site->extra_count +
                       (uint64_t)(role == SITE_WATCH ? WATCH_HIT_FIELDS : FOLLOW_HIT_FIELDS) <=
                   event->field_count;
    return (role == SITE_PROBE || role == SITE_SPAN || role == SITE_OPEN_SPAN ||
            role == SITE_FREE || role == SITE_VERDICT) &&
           event->site->extra_count <= event->field_count;
}

static void transfer_cause(struct codec *codec, void *item)
{
    struct wait_cause *cause = item;

    cause->kind = CODEC_CHOICE(codec, cause->kind, CAUSE_TASK, CAUSE_SOFTIRQ, CAUSE_TIMER,
                               CAUSE_INTERRUPT, CAUSE_POLLER, CAUSE_OUTSIDER, CAUSE_SIGNAL);
    if (cause_has_task(cause))
        transfer_origin(codec, &cause->task);
    cause->stack = codec_reference(codec, TABLE_STACKS, cause->stack);
}

static void transfer_stretch(struct codec *codec, struct event *event)
{
    unsigned cause_count = event->cause != NULL;

    event->state = CODEC_CHOICE(codec, event->state, STATE_RUNNING, STATE_BLOCKED, STATE_RUNNABLE);
    event->duration = codec_number(codec, event->duration, INT64_MAX);
    event->cause =
        codec_list(codec, event->cause, &cause_count, sizeof(*event->cause), transfer_cause);
    CODEC_REQUIRE(codec, cause_count <= 1);
}

static void transfer_times(struct codec *codec, struct event *event)
{
    if (event->kind != EVENT_RETURN)
        event->duration = codec_number(codec, event->duration, INT64_MAX);
    event->blocked = codec_number(codec, event->blocked, INT64_MAX);
    event->runnable = codec_number(codec, event->runnable, INT64_MAX);
}

static void transfer_event_at_site(struct codec *codec, struct event *event)
{
    transfer_origin(codec, &event->origin);
    event->site = codec_reference(codec, TABLE_SITES, event->site);
    event->stack = codec_reference(codec, TABLE_STACKS, event->stack);
    event->fields = transfer_data(codec, event->fields, &event->field_count);
    event->changes = codec_list(codec, event->changes, &event->change_count,
                                sizeof(*event->changes), transfer_change);
    if (event->kind == EVENT_HIT) {
        event->space = codec_number(codec, event->space, UINT_MAX);
        if (codec->version >= 2 && event->site && site_tracks_objects(event->site))
            CODEC_FLAGS(codec, &event->is_rejected);
    } else {
        event->depth = codec_number(codec, event->depth, INT_MAX);
        CODEC_FLAGS(codec, &event->missed_entry, &event->is_ambiguous, &event->spans_gap,
                    &event->is_timed, &event->is_running, &event->is_continued);
    }
    if (event->kind == EVENT_CALL)
        event->skipped_time = codec_number(codec, event->skipped_time, INT64_MAX);
    if (event->kind == EVENT_RETURN) {
        event->ending = CODEC_CHOICE(codec, event->ending, ENDING_RETURNED, ENDING_TAIL_CALL,
                                     ENDING_UNWOUND, ENDING_UNFINISHED);
        event->result = transfer_one_datum(codec, event->result);
        event->duration = codec_number(codec, event->duration, UINT64_MAX);
        event->overhead = codec_number(codec, event->overhead, UINT64_MAX);
    }
    if (event->kind == EVENT_STRETCH)
        transfer_stretch(codec, event);
    if (event->is_timed)
        transfer_times(codec, event);
    CODEC_REQUIRE(codec, event->site && fits_its_site(event) &&
                             all_have_names(event->fields, event->field_count));
}

static void transfer_counts(struct codec *codec, uint64_t *const *counts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *counts[i] = codec_number(codec, *counts[i], UINT64_MAX);
}

static void transfer_throttling(struct codec *codec, void *item)
{
    struct throttling *throttling = item;
    uint64_t *times[] = {&throttling->pause_start, &throttling->pause_end};

    throttling->names = codec_names(codec, throttling->names);
    throttling->share = codec_real(codec, throttling->share);
    throttling->limit = codec_real(codec, throttling->limit);
    CODEC_FLAGS(codec, &throttling->leaves_none);
    transfer_counts(codec, times, G_N_ELEMENTS(times));
}

static void transfer_account(struct codec *codec, void *item)
{
    struct event_account *account = item;
    struct hit_counts *hits = &account->counts;
    uint64_t *counts[] = {&account->events, &hits->rejected, &hits->undecided, &hits->unwound,
                          &hits->open,      &hits->unsaved,  &hits->dropped};
    uint64_t *of_spans[] = {&hits->spans.open, &hits->spans.unopened, &hits->spans.reopened,
                            &hits->spans.dropped, &hits->spans.keyless};

    account->name = codec_name(codec, account->name);
    transfer_counts(codec, counts, G_N_ELEMENTS(counts));
    if (codec->version >= 2)
        transfer_counts(codec, of_spans, G_N_ELEMENTS(of_spans));
    CODEC_FLAGS(codec, &account->is_in_kernel, &account->has_tail_calls,
                &account->is_filtered_unseen, &account->was_hit);
}

static void transfer_killed_process(struct codec *codec, void *item)
{
    struct killed_process *process = item;

    process->pid = codec_int(codec, process->pid);
    process->signal = codec_int(codec, process->signal);
}

static void transfer_result(struct codec *codec, void *item)
{
    struct recording_result *result = item;
    uint64_t *counts[] = {&result->lost,          &result->missed,       &result->lost_notes,
                          &result->resumed_calls, &result->early_births, &result->skipped,
                          &result->probe_time,    &result->task_time,    &result->rejected_calls,
                          &result->unheld_lines};

    result->status = codec_int(codec, result->status);
    transfer_counts(codec, counts, G_N_ELEMENTS(counts));
    result->accounts =
        codec_array(codec, result->accounts, sizeof(struct event_account), transfer_account);
    result->killed =
        codec_array(codec, result->killed, sizeof(struct killed_process), transfer_killed_process);
    CODEC_FLAGS(codec, &result->shows_events_apart, &result->is_narrowed, &result->is_cut_short,
                &result->lacks_allocator, &result->has_condition, &result->has_optimized_code);
}

static const void *transfer_one(struct codec *codec, const void *item, size_t size,
                                item_codec *transfer)
{
    unsigned count = 1;

    item = codec_list(codec, item, &count, size, transfer);
    CODEC_REQUIRE(codec, count == 1);
    return item;
}

void transfer_event(struct codec *codec, struct event *event)
{
    event->kind =
        CODEC_CHOICE(codec, event->kind, EVENT_HIT, EVENT_CALL, EVENT_LINE, EVENT_RETURN,
                     EVENT_TASK_ENDED, EVENT_SPACE_REPLACED, EVENT_GAP, EVENT_LOST, EVENT_THROTTLED,
                     EVENT_TICK, EVENT_PERIOD, EVENT_RERUN, EVENT_END, EVENT_STRETCH);
    if (event->kind == EVENT_TASK_ENDED || event->kind == EVENT_SPACE_REPLACED) {
        transfer_origin(codec, &event->origin);
        event->space = codec_number(codec, event->space, UINT_MAX);
        return;
    }
    if (!event_is_about_recording(event))
        return transfer_event_at_site(codec, event);
    event->origin.time = codec_number(codec, event->origin.time, INT64_MAX);
    if (event->kind == EVENT_LOST)
        event->count = codec_number(codec, event->count, UINT64_MAX);
    if (event->kind == EVENT_THROTTLED)
        event->throttling =
            transfer_one(codec, event->throttling, sizeof(*event->throttling), transfer_throttling);
    if (event->kind == EVENT_PERIOD || event->kind == EVENT_END)
        event->local_time = (int64_t)codec_number(codec, event->local_time, UINT64_MAX);
    if (event->kind == EVENT_END)
        event->outcome =
            transfer_one(codec, event->outcome, sizeof(*event->outcome), transfer_result);
}

#include "line_log.h"

#include "resolve/ambiguity.h"
#include "stream/probe_clock.h"

enum { USUAL_HELD_ENTRIES = 65536, MOST_HELD_ENTRIES = 500000 };
/* An entry's size includes its array of values, and one changed value. */
enum { HELD_ENTRY_BYTES = 320, FEWEST_HELD_ENTRIES = 1000 };
enum { LONGEST_HOLD_MICROSECONDS = 2000000 };

struct held_entry {
    struct event event; /* a copy, which still lacks its depth, fields and changes */
    GArray *values;     /* struct change */
    uint64_t call;      /* the number of the call that it belongs to */
};

/* A moment in a thread's run, or the difference of two. All are in nanoseconds. */
struct reading_of_clocks {
    uint64_t time, overhead, blocked;
};

/* The entries of a thread's outermost call, and of those inside it. */
struct batch {
    GArray *entries; /* struct held_entry */
    size_t shown;    /* the number of earlier entries, which have been sent */
    unsigned depth;  /* the number of calls that have been sent and have not ended */
    int64_t held_since;
    struct probe_clock clock;
    uint64_t blocked;
    uint64_t known_until; /* The thread has been in the call until then, though it made no hit. */
};

/* The function's own code, or that of a callee which is inlined in it. */
struct scope {
    struct watched *watched;
    const struct line_probe *last; /* the last probe that fired in it; or NULL */
    GPtrArray *passed;             /* the probes that have fired since the current line began */
    struct ambiguity ambiguity;
    bool is_ambiguous; /* as of its latest hit */
    size_t last_entry; /* the current line's index, counting the entries already sent */
    /* The current line is being timed, from this reading of its call's clocks on. */
    bool is_timing;
    struct event line;
    struct reading_of_clocks start;
};

struct logged_call {
    struct event start;
    uint64_t number, latest_time;
    uint64_t earlier_overhead; /* the batch's overhead when the call began */
    struct logged_call *outer; /* or NULL */
    /* The batch's clocks when it began, and the time in the calls inside it that are shown. */
    struct reading_of_clocks began, in_inner_calls;
    struct batch *batch;
    size_t first_entry;
    bool is_outermost, is_dropped;
    GArray *parameters; /* struct change */
    GArray *scopes;     /* struct scope, by depth */
};

struct line_log {
    struct recording *recording;
    enum verdict_time verdict_time;
    GHashTable *sites;
    bool is_timed;
    GPtrArray *batches;
    size_t held, most_held; /* entries, in all the batches */
    uint64_t begun, finished;
    bool is_in_gap;
};

struct line_log *line_log_new(struct recording *recording, struct line_log_options options,
                              GError **error)
{
    struct memory_request request = {.what = "queues of pending events",
                                     .unit_bytes = HELD_ENTRY_BYTES,
                                     .wanted = MOST_HELD_ENTRIES,
                                     .least = FEWEST_HELD_ENTRIES};
    size_t most_held = memory_budget_fit(recording_budget(recording), request, error);
    if (!most_held)
        return NULL;

    struct line_log *log = g_new(struct line_log, 1);
    *log = (struct line_log){.recording = recording,
                             .verdict_time = options.verdict_time,
                             .sites = options.sites,
                             .is_timed = options.is_timed,
                             .batches = g_ptr_array_new(),
                             .most_held = most_held};
    return log;
}

void line_log_free(struct line_log *log)
{
    g_ptr_array_unref(log->batches);
    g_free(log);
}

uint64_t line_log_finished_calls(const struct line_log *log)
{
    return log->finished;
}

static void release(struct line_log *log, struct held_entry *held)
{
    log->held--;
    g_array_unref(held->values);
    event_clear(&held->event);
}

static void show_batch(struct line_log *log, struct batch *batch)
{
    g_autoptr(GArray) values = ARRAY_OF(struct datum);
    g_autoptr(GArray) late_changes = ARRAY_OF(struct value_change);

    FOR_EACH (struct held_entry, held, batch->entries) {
        struct event event = held->event;
        g_array_set_size(values, 0);
        g_array_set_size(late_changes, 0);
        FOR_EACH (struct change, change, held->values) {
            struct value_change late = {.value = change->value, .between = change->between};
            if (late.between.from)
                g_array_append_val(late_changes, late);
            else
                g_array_append_val(values, *change->value);
        }
        batch->depth += event.kind == EVENT_CALL;
        event.depth = batch->depth - 1;
        batch->depth -= event.kind == EVENT_RETURN;
        event.fields = (const void *)values->data;
        event.field_count = values->len;
        event.changes = (const void *)late_changes->data;
        event.change_count = late_changes->len;
        sink_take(log->recording->sink, &event);
        release(log, held);
    }
    batch->shown += batch->entries->len;
    g_array_set_size(batch->entries, 0);
    batch->held_since = g_get_monotonic_time();
}

/* Returns the entry's values. A call and its return share the parameters. */
static GArray *hold(struct line_log *log, struct logged_call *call, const struct event *event)
{
    struct held_entry held = {.event = event_copy(event),
                              .values = event->kind == EVENT_LINE ? changes_new()
                                                                  : g_array_ref(call->parameters),
                              .call = call->number};

    g_array_append_val(call->batch->entries, held);
    log->held++;
    return held.values;
}

static struct reading_of_clocks read_clocks(const struct batch *batch)
{
    return (struct reading_of_clocks){.time = MAX(batch->clock.last_time, batch->known_until),
                                      .overhead = batch->clock.total,
                                      .blocked = batch->blocked};
}

static struct reading_of_clocks difference(struct reading_of_clocks a, struct reading_of_clocks b)
{
    return (struct reading_of_clocks){.time = a.time - b.time,
                                      .overhead = a.overhead - b.overhead,
                                      .blocked = a.blocked - b.blocked};
}

/* These stand still during a recursive call, whose own lines have that time. */
static struct reading_of_clocks read_clocks_of_call(const struct logged_call *call)
{
    return difference(read_clocks(call->batch), call->in_inner_calls);
}

/* If the line has been sent already, a second event has its times. */
static void end_line(struct line_log *log, struct logged_call *call, struct scope *scope)
{
    const struct batch *batch = call->batch;
    struct reading_of_clocks spent = difference(read_clocks_of_call(call), scope->start);
    size_t index = scope->last_entry - batch->shown;

    if (!scope->is_timing)
        return;
    /* A call cannot be sent twice, and is sent early only if recursion has filled its batch. */
    if (scope->last_entry < batch->shown && !scope->line.site) {
        scope->is_timing = false;
        return;
    }
    if (scope->last_entry < batch->shown) {
        index = batch->entries->len;
        scope->line.is_continued = true;
        hold(log, call, &scope->line);
    }
    struct event *line = &g_array_index(batch->entries, struct held_entry, index).event;

    line->is_running = scope->is_timing = false;
    line->blocked = MIN(spent.blocked, spent.time);
    line->duration = spent.time - MIN(spent.overhead, spent.time - line->blocked);
}

/* Ends the current lines from this depth of inlining inward. */
static void end_lines(struct line_log *log, struct logged_call *call, unsigned depth)
{
    for (unsigned i = call->scopes->len; log->is_timed && i-- > depth;)
        end_line(log, call, &g_array_index(call->scopes, struct scope, i));
}

void line_log_note_time(struct logged_call *call, uint64_t time)
{
    call->batch->known_until = MAX(call->batch->known_until, time);
}

void line_log_forget_times(struct logged_call *call)
{
    FOR_EACH (struct scope, scope, call->scopes)
        scope->is_timing = false;
}

void line_log_add_wait(struct logged_call *call, const struct event *stretch)
{
    call->batch->blocked += stretch->state == STATE_BLOCKED ? stretch->duration : 0;
    line_log_note_time(call, stretch->origin.time + stretch->duration);
}

static void clear_scope(void *data)
{
    struct scope *scope = data;
    g_clear_pointer(&scope->watched, watched_free);
    g_clear_pointer(&scope->passed, g_ptr_array_unref);
}

/* Whatever was inlined more deeply has ended. */
static struct scope *scope_at(struct logged_call *call, unsigned depth)
{
    struct scope *scope =
        &g_array_index(g_array_set_size(call->scopes, depth + 1), struct scope, depth);
    scope->watched = scope->watched ?: watched_new();
    scope->passed = scope->passed ?: g_ptr_array_new();
    return scope;
}

static struct batch *new_batch(struct line_log *log)
{
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){.entries = ARRAY_OF(struct held_entry),
                            .held_since = g_get_monotonic_time()};
    g_ptr_array_add(log->batches, batch);
    return batch;
}

struct logged_call *line_log_begin_call(struct line_log *log, struct logged_call *outer,
                                        const struct line_hit *hit)
{
    struct logged_call *call = g_new(struct logged_call, 1);
    bool missed_entry = hit->probe->kind != PROBE_OF_CALL;

    log->is_in_gap = false;
    *call = (struct logged_call){
        .start = {.kind = EVENT_CALL,
                  .site = g_hash_table_lookup(log->sites, hit->probe->copy),
                  .origin = hit->origin,
                  .is_timed = log->is_timed,
                  .is_running = log->is_timed,
                  .missed_entry = missed_entry},
        .outer = outer,
        .number = ++log->begun,
        .latest_time = hit->origin.time,
        .batch = outer ? outer->batch : new_batch(log),
        .is_outermost = !outer,
        .is_dropped = log->verdict_time == VERDICT_AT_CALL && !hit->meets_condition,
        .parameters = changes_new(),
        .scopes = ARRAY_OF(struct scope)};
    g_array_set_clear_func(call->scopes, clear_scope);
    call->earlier_overhead = probe_clock_advance(&call->batch->clock, &hit->origin);
    call->began = read_clocks(call->batch);
    call->first_entry = call->batch->entries->len;
    if (call->is_dropped)
        return call;
    for (unsigned i = 0; !missed_entry && i < hit->value_count; i++)
        g_array_append_val(call->parameters,
                           (struct change){.value = data_copy(&hit->values[i], 1)});
    /* The call itself has the time until its first line, since the opening line has no probes. */
    scope_at(call, 0)->is_timing = log->is_timed;
    scope_at(call, 0)->start = call->began;
    scope_at(call, 0)->last_entry = call->batch->shown + call->first_entry;
    hold(log, call, &call->start);
    if (!missed_entry)
        watched_begin(scope_at(call, 0)->watched, hit);
    return call;
}

/*
 * A line that jumps back into itself is a loop, and each iteration counts. The probes are sorted by
 * address. But code with statement markers is optimized, and may jump backward without a loop.
 */
static bool begins_line(const struct scope *scope, const struct line_probe *probe)
{
    if (!scope->last || scope->last->site.place.line != probe->site.place.line)
        return true;
    if (probe->evidence == LINE_BY_MARKER)
        return g_ptr_array_find(scope->passed, probe, NULL);
    return (probe->evidence == LINE_BY_ROW || scope->last->evidence == LINE_BY_ROW) &&
           probe <= scope->last;
}

static void hold_line(struct line_log *log, struct logged_call *call, struct scope *scope,
                      const struct line_hit *hit)
{
    const struct batch *batch = call->batch;
    struct event event = {.kind = EVENT_LINE,
                          .site = g_hash_table_lookup(log->sites, hit->probe),
                          .origin = hit->origin,
                          .is_ambiguous = scope->is_ambiguous,
                          .is_timed = log->is_timed,
                          .is_running = log->is_timed};

    scope->is_timing = log->is_timed;
    scope->line = event;
    scope->start = read_clocks_of_call(call);
    g_ptr_array_set_size(scope->passed, 0);
    scope->last_entry = batch->shown + batch->entries->len;
    watched_begin_line(scope->watched, hit->probe, hold(log, call, &event));
}

void line_log_add_line(struct line_log *log, struct logged_call *call, const struct line_hit *hit)
{
    struct batch *batch = call->batch;
    const struct line_probe *probe = hit->probe;

    probe_clock_advance(&batch->clock, &hit->origin);
    if (call->is_dropped)
        return;
    if (log->held >= log->most_held && log->verdict_time == VERDICT_AT_RETURN) {
        log->recording->result.unheld_lines++;
        return end_lines(log, call, 0);
    }
    end_lines(log, call, probe->depth + 1);
    struct scope *scope = scope_at(call, probe->depth);
    if (probe->depth && scope->last &&
        scope->last->site.place.instance != probe->site.place.instance) {
        end_lines(log, call, probe->depth);
        g_array_set_size(call->scopes, probe->depth);
        scope = scope_at(call, probe->depth);
    }
    scope->is_ambiguous =
        ambiguity_take(&scope->ambiguity, probe) || (probe->depth && scope[-1].is_ambiguous);
    /* If the previous line has already been sent, its changes go with the next line's. */
    if (!scope->last || scope->last_entry >= batch->shown)
        watched_update(scope->watched, hit, scope->is_ambiguous ? HIT_AMBIGUOUS : HIT_CERTAIN);

    if (begins_line(scope, probe)) {
        end_line(log, call, scope);
        if ((batch->entries->len >= USUAL_HELD_ENTRIES || log->held >= log->most_held) &&
            log->verdict_time != VERDICT_AT_RETURN)
            show_batch(log, batch);
        hold_line(log, call, scope, hit);
    }
    scope->last = probe;
    if (probe->evidence == LINE_BY_MARKER)
        g_ptr_array_add(scope->passed, (void *)probe);
    call->latest_time = hit->origin.time;
}

/* The entries of the calls inside this one stay, since --where judges each call separately. */
static void drop_entries(struct line_log *log, const struct logged_call *call)
{
    GArray *entries = call->batch->entries;
    size_t kept = call->first_entry;

    for (size_t i = kept; i < entries->len; i++) {
        struct held_entry held = g_array_index(entries, struct held_entry, i);
        if (held.call == call->number)
            release(log, &held);
        else
            g_array_index(entries, struct held_entry, kept++) = held;
    }
    g_array_set_size(entries, kept);
}

static void hold_return(struct line_log *log, struct logged_call *call, const struct line_hit *hit,
                        enum call_ending ending)
{
    struct event event = call->start;
    bool has_value = hit && ending == ENDING_RETURNED && hit->probe->copy->has_result;

    event.kind = EVENT_RETURN;
    event.is_timed = event.is_running = false;
    event.ending = ending;
    event.spans_gap = !hit && log->is_in_gap;
    if (hit)
        event.origin = hit->origin;
    else
        event.origin.time = call->latest_time;
    event.duration = event.origin.time - call->start.origin.time;
    event.overhead = MIN(call->batch->clock.total - call->earlier_overhead, event.duration);
    event.result = has_value ? hit->values : NULL;
    hold(log, call, &event);
    log->finished++;
}

void line_log_end_call(struct line_log *log, struct logged_call *call, const struct line_hit *hit,
                       enum call_ending ending)
{
    bool is_rejected = log->verdict_time == VERDICT_AT_RETURN && !(hit && hit->meets_condition);

    if (hit)
        probe_clock_advance(&call->batch->clock, &hit->origin);
    end_lines(log, call, 0);
    if (call->outer && !is_rejected && !call->is_dropped)
        call->outer->in_inner_calls = difference(
            read_clocks(call->batch), difference(call->began, call->outer->in_inner_calls));
    log->recording->result.rejected_calls += is_rejected || call->is_dropped;
    if (is_rejected)
        drop_entries(log, call);
    else if (!call->is_dropped)
        hold_return(log, call, hit, ending);
    if (call->is_outermost) {
        show_batch(log, call->batch);
        g_ptr_array_remove_fast(log->batches, call->batch);
        g_array_unref(call->batch->entries);
        g_free(call->batch);
    }
    g_array_unref(call->parameters);
    g_array_unref(call->scopes);
    g_free(call);
}

static bool has_running_opening(const struct batch *batch)
{
    FOR_EACH (const struct held_entry, held, batch->entries) {
        if (held->event.kind == EVENT_CALL && held->event.is_running)
            return true;
    }
    return false;
}

/* A long-running call is sent as far as it has run. */
static void show_old_batches(struct line_log *log)
{
    FOR_EACH_POINTER (struct batch, batch, log->batches) {
        if (!has_running_opening(batch) &&
            g_get_monotonic_time() - batch->held_since > LONGEST_HOLD_MICROSECONDS)
            show_batch(log, batch);
    }
}

void line_log_pass_on(struct line_log *log, const struct event *event)
{
    if (event->kind == EVENT_GAP || event->kind == EVENT_LOST)
        log->is_in_gap = event->kind == EVENT_GAP;
    if (event->kind == EVENT_TICK && log->verdict_time != VERDICT_AT_RETURN)
        show_old_batches(log);
    sink_take(log->recording->sink, event);
}

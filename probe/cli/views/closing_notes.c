#include "closing_notes.h"

#include "base/units.h"
#include "span_notes.h"

enum { MOST_EVENTS_TOLD_APART = 8, PERCENT = 100 };
/* A smaller cost is not worth a note, whatever share it is of a very short run. */
enum { LEAST_NOTED_MILLISECONDS = 50, LEAST_NOTED_PERCENT = 5 };

static void say_unreturned(const char *name, const struct event_account *account)
{
    uint64_t unwound = account->counts.unwound, open = account->counts.open;
    g_autoptr(GString) fates = g_string_new(NULL);

    if (unwound)
        g_string_append_printf(fates, " %" PRIu64 " ended without one (unwound%s).", unwound,
                               account->has_tail_calls ? ", or left by a tail call" : "");
    if (open)
        g_string_append_printf(fates, " %" PRIu64 " had not returned when the recording ended.",
                               open);
    if (fates->len)
        say("Note: no return was seen for %" PRIu64 " call%s of %s.%s", unwound + open,
            plural(unwound + open), name, fates->str);
}

static void say_all_unreturned(const struct view_context *context,
                               const struct recording_result *result)
{
    struct event_account rest = {0};
    unsigned told = 0;

    FOR_EACH (struct event_account, account, result->accounts) {
        /* A return whose probe was off, or which the kernel missed, has been reported as that. */
        if (!(account->counts.unwound + account->counts.open) || result->missed ||
            result->is_cut_short || is_incomplete(context, account->name))
            continue;
        if (told++ < MOST_EVENTS_TOLD_APART || output_is_verbose()) {
            say_unreturned(account->name, account);
        } else {
            hit_counts_add(&rest.counts, &account->counts);
            rest.has_tail_calls |= account->has_tail_calls;
        }
    }
    say_unreturned("other events (-v lists them)", &rest);
}

static const char *condition_options(const struct view_context *context)
{
    enum command_kind command = context->stream->header.command;

    return command == COMMAND_SPAN || command == COMMAND_WATCH ? "--where or --if" : "--where";
}

static void show_accounts(const struct view_context *context, const struct recording_result *result,
                          enum format format)
{
    struct hit_counts total = result_total_counts(result);

    print_loss(format, "full", result_dropped_events(result));
    output_flush();
    if (total.dropped)
        say("Warning: %" PRIu64 " call%s lost, because the table of open calls was full.",
            total.dropped, total.dropped == 1 ? " was" : "s were");
    if (total.unsaved)
        say("Warning: the table of open calls had no room for %" PRIu64
            " call%s, so values from the entry are ? there.",
            total.unsaved, plural(total.unsaved));
    if (total.undecided)
        say("Warning: %s could not be evaluated for %" PRIu64 " hit%s, which %s left out: a "
            "value was unreadable or cut, or a divisor was 0.",
            condition_options(context), total.undecided, plural(total.undecided),
            total.undecided == 1 ? "is" : "are");
    say_all_unreturned(context, result);
    say_unpaired_hits(context, result);
}

static bool hit_counts_are_zero(const struct hit_counts *counts)
{
    static const struct hit_counts none;
    return !memcmp(counts, &none, sizeof(none));
}

static bool has_no_hits(const struct event_account *account)
{
    return account->name && !account->events && hit_counts_are_zero(&account->counts);
}

/* The kernel counts a uprobe's traps whatever its filter says, but not one task's other hits. */
static bool may_hide_hits(const struct event_account *account)
{
    return account->is_filtered_unseen && (account->is_in_kernel || account->was_hit);
}

static void explain_empty_result(const struct view_context *context,
                                 const struct recording_result *result)
{
    struct hit_counts total = result_total_counts(result);
    bool is_filtered_unseen = false;
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH (struct event_account, account, result->accounts) {
        is_filtered_unseen |= may_hide_hits(account);
        if (account->name)
            g_ptr_array_add(names, (void *)account->name);
    }
    g_autofree char *list = list_of_names(names);
    if (is_filtered_unseen)
        say("Note: there are no events, because no hit met --where. The kernel does not count the "
            "hits that it rejects.");
    else if (total.rejected)
        say("Note: there are no events, because %s rejected %" PRIu64 " hit%s.",
            condition_options(context), total.rejected, plural(total.rejected));
    else if (names->len && hit_counts_are_zero(&total))
        say("Note: there are no events, because there were no hits of %s%s.", list,
            stream_header_has_inside(&context->stream->header) ? " during the calls of --inside"
                                                               : "");
}

static void hint_at_other_tasks(const struct recording_result *result)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH (struct event_account, account, result->accounts) {
        if (result->is_narrowed && account->is_in_kernel && has_no_hits(account))
            g_ptr_array_add(names, (void *)account->name);
    }
    g_autofree char *list = list_of_names(names);
    if (names->len)
        say("Note: the recorded tasks had no event of %s. Such hits may be in other tasks, such as "
            "the kernel's workers, or in interrupts: -a records all tasks.",
            list);
}

static void explain_missing_events(const struct view_context *context,
                                   const struct recording_result *result)
{
    uint64_t events = 0;

    /* Each of these has a message of its own, and leaves the number of hits unknown. */
    if (result->lost || is_incomplete(context, NULL) || result->is_cut_short)
        return;
    FOR_EACH (struct event_account, account, result->accounts)
        events += account->events;
    if (!events && !context->has_open_spans)
        explain_empty_result(context, result);
    if ((!events || result->shows_events_apart) &&
        !stream_header_has_inside(&context->stream->header))
        hint_at_other_tasks(result);
}

static void print_json_throttling(const struct throttling *throttling)
{
    FOR_EACH_POINTER (const char, name, throttling->names) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("throttled"));
        json_put(object, "probe", json_text(name));
        print_json(object);
    }
    if (!throttling->pause_end)
        return;
    json_object *pause = json_object_new_object();
    json_put(pause, "event", json_text("paused"));
    json_put(pause, "time", json_object_new_uint64(throttling->pause_start));
    json_put(pause, "duration",
             json_object_new_uint64(throttling->pause_end - throttling->pause_start));
    print_json(pause);
}

void show_throttling(const struct throttling *throttling, enum format format)
{
    g_autofree char *names = list_of_names(throttling->names);
    g_autofree char *pause =
        throttling->pause_end
            ? g_strdup_printf(" The other probes were off for %" PRIu64 " ms too.",
                              (throttling->pause_end - throttling->pause_start) /
                                  NANOSECONDS_PER_MILLISECOND)
            : NULL;

    if (format == FORMAT_JSON)
        print_json_throttling(throttling);
    else if (format == FORMAT_TEXT)
        print_line("... throttled, so the results are incomplete: %s ...", names);
    output_flush();
    say("Warning: the probes took %.0f%% of their tasks' CPU time, over the limit of %g%%. %s: "
        "%s.%s Results that depend on them are incomplete. Probe less, or change the limit with "
        "--max-overhead PERCENT|off.",
        throttling->share * PERCENT, throttling->limit * PERCENT,
        throttling->leaves_none ? "They all came off" : "The costliest came off", names,
        pause ?: "");
}

static void say_overhead(const struct recording_result *result)
{
    uint64_t whole = MAX(result->task_time, result->probe_time);
    uint64_t milliseconds = result->probe_time / NANOSECONDS_PER_MILLISECOND;

    if (milliseconds >= LEAST_NOTED_MILLISECONDS &&
        result->probe_time * PERCENT > whole * LEAST_NOTED_PERCENT)
        say("Note: the probes cost about %" PRIu64 " ms of CPU time, %" PRIu64
            "%% of what their tasks used.",
            milliseconds, result->probe_time * PERCENT / whole);
}

char *overhead_remark(uint64_t overhead, uint64_t duration, uint64_t least_time)
{
    enum { SHARE_OF_DURATION = 10 };
    uint64_t noticeable = (uint64_t)LEAST_NOTED_MILLISECONDS * NANOSECONDS_PER_MILLISECOND;

    /* In a damaged recording, a sum of durations may have wrapped around to 0. */
    if (!duration || overhead < MIN(noticeable, least_time ?: noticeable) ||
        overhead < duration / SHARE_OF_DURATION)
        return NULL;
    return g_strdup_printf("about %" PRIu64 "%% probe cost", overhead * PERCENT / duration);
}

static void show_killed_processes(const GArray *killed, enum format format)
{
    FOR_EACH (struct killed_process, process, killed) {
        const char *abbreviation = sigabbrev_np(process->signal);
        g_autofree char *name = abbreviation ? g_strconcat("SIG", abbreviation, NULL)
                                             : g_strdup_printf("SIG%d", process->signal);
        if (format == FORMAT_JSON) {
            json_object *object = json_object_new_object();
            json_put(object, "event", json_text("killed"));
            json_put(object, "pid", json_object_new_int(process->pid));
            json_put(object, "signal", json_text(name));
            print_json(object);
            output_flush();
        }
        say("Note: process %d was killed by %s (%s).", process->pid, name,
            g_strsignal(process->signal));
    }
}

static void say_losses(const struct view_context *context, const struct recording_result *result)
{
    if (result->lost)
        say("Warning: %" PRIu64
            " events were lost. Record less, write to a file, or raise --buffer-size.",
            result->lost);
    if (result->lost_notes)
        say("Warning: %" PRIu64 " notes of tasks' names and mappings were lost, so some names and "
            "frames are unknown.",
            result->lost_notes);
    /* After a loss, a call may only seem to be the one that was unwound. */
    if (result->resumed_calls && !result->lost && !is_incomplete(context, NULL))
        say("Warning: %" PRIu64
            " of the calls that are shown as unwound returned later. The program "
            "switches stacks, as for coroutines, which a tree cannot show. 'cprobe trace' pairs "
            "such calls correctly.",
            result->resumed_calls);
    if (result->early_births)
        say("Warning: %" PRIu64 " tasks were started by others that were themselves brand new. "
            "Before Linux 6.12 either can then lose its probes, so events may be missing. -a is "
            "free of this.",
            result->early_births);
    if (result->missed)
        say("Warning: the kernel missed %" PRIu64
            " hits of the probes, which were nested, too deep or too many at once.",
            result->missed);
}

static void show_skipped(uint64_t count, enum format format)
{
    if (format == FORMAT_JSON) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("skipped"));
        json_put(object, "count", json_object_new_uint64(count));
        print_json(object);
        output_flush();
    }
    say("Note: --last left out %" PRIu64 " earlier event%s.", count, plural(count));
}

static void show_truncation(enum format format)
{
    if (format == FORMAT_JSON) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("incomplete"));
        print_json(object);
    } else if (format == FORMAT_TEXT) {
        print_line("... the recording is incomplete ...");
    }
    output_flush();
    say("Warning: the recording is incomplete. Its run was killed, or could not write to the file. "
        "Later events are missing, and so are the run's counts of what it left out.");
}

void show_closing_notes(const struct view_context *context, const struct recording_result *result,
                        enum format format)
{
    if (result->accounts) {
        show_accounts(context, result, format);
        explain_missing_events(context, result);
    }
    if (result->skipped)
        show_skipped(result->skipped, format);
    if (result->killed)
        show_killed_processes(result->killed, format);
    say_losses(context, result);
    say_overhead(result);
    if (result->is_truncated)
        show_truncation(format);
}

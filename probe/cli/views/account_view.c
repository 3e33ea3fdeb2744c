#include "account_view.h"

#include "../output/output.h"
#include "../output/show.h"

enum { MOST_EVENTS_TOLD_APART = 8 };

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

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

static void say_all_unreturned(const struct recording_result *result)
{
    struct event_account rest = {0};
    unsigned told = 0;

    FOR_EACH (struct event_account, account, result->accounts) {
        /* A return whose probe was off, or which the kernel missed, has been reported as that. */
        if (!(account->counts.unwound + account->counts.open) || result->missed ||
            result->is_cut_short || recording_is_incomplete(result, account->name))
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

static void say_missed_children(const struct recording_result *result)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (struct event_account, account, result->accounts) {
        if (account->may_miss_children)
            g_ptr_array_add(names, (void *)account->name);
    }
    g_autofree char *list = list_of_names(names);
    if (names->len)
        say("Note: a thread forked before a return by way of a tail call: %s. If it did so during "
            "that call, the child's return has no event. --engine tracefs shows it.",
            list);
}

static struct hit_counts total_of(const struct recording_result *result)
{
    struct hit_counts total = {0};
    FOR_EACH (struct event_account, account, result->accounts)
        hit_counts_add(&total, &account->counts);
    return total;
}

void show_accounts(const struct recording_result *result, enum remark_format format)
{
    if (!result->accounts)
        return;
    struct hit_counts total = total_of(result);

    if (format == REMARKS_AS_JSON)
        print_json_loss("full", total.dropped);
    else if (format == REMARKS_AS_TEXT && total.dropped)
        print_line("... %" PRIu64 " events lost ...", total.dropped);
    output_flush();
    if (total.dropped)
        say("Warning: %" PRIu64 " call%s lost, because the table of open calls was full.",
            total.dropped, total.dropped == 1 ? " was" : "s were");
    if (total.unsaved)
        say("Warning: the table of open calls had no room for %" PRIu64
            " call%s, so values from the entry are ? there.",
            total.unsaved, plural(total.unsaved));
    if (total.undecided)
        say("Warning: --where could not be evaluated for %" PRIu64 " hit%s, which %s left out: a "
            "value was unreadable or cut, or a divisor was 0.",
            total.undecided, plural(total.undecided), total.undecided == 1 ? "is" : "are");
    say_all_unreturned(result);
    if (result->shows_events_apart)
        say_missed_children(result);
}

static bool has_no_hits(const struct event_account *account)
{
    static const struct hit_counts none;
    return account->name && !account->events && !memcmp(&account->counts, &none, sizeof(none));
}

/* The kernel counts a uprobe's traps whatever its filter says, but not one task's other hits. */
static bool may_hide_hits(const struct event_account *account)
{
    return account->is_filtered_unseen && (account->is_in_kernel || account->was_hit);
}

static void explain_empty_result(const struct recording_result *result)
{
    struct hit_counts total = total_of(result);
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
        say("Note: there are no events, because --where rejected %" PRIu64 " hit%s.",
            total.rejected, plural(total.rejected));
    else if (names->len && !total.undecided && !total.unwound && !total.open && !total.dropped)
        say("Note: there are no events, because there were no hits of %s.", list);
}

static void hint_at_other_tasks(const struct recording *recording)
{
    const struct workload_options *workload = &recording->workload;
    bool is_narrowed = workload->comm || workload->cgroup ||
                       (!workload->whole_system && (workload->command || workload->pid));
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    FOR_EACH (struct event_account, account, recording->result.accounts) {
        if (is_narrowed && account->is_in_kernel && has_no_hits(account))
            g_ptr_array_add(names, (void *)account->name);
    }
    g_autofree char *list = list_of_names(names);
    if (names->len)
        say("Note: the recorded tasks had no event of %s. Such hits may be in other tasks, such as "
            "the kernel's workers, or in interrupts: -a records all tasks.",
            list);
}

void explain_missing_events(const struct recording *recording)
{
    const struct recording_result *result = &recording->result;
    uint64_t events = 0;

    /* Each of these has a message of its own, and leaves the number of hits unknown. */
    if (!result->accounts || result->lost || result->throttled || result->is_cut_short)
        return;
    FOR_EACH (struct event_account, account, result->accounts)
        events += account->events;
    if (!events)
        explain_empty_result(result);
    if (!events || result->shows_events_apart)
        hint_at_other_tasks(recording);
}

#include "analyze/failure_groups.h"

#include <errno.h>

enum { RANK_ROUTINE, RANK_SEARCH, RANK_SINGLE_OPEN, RANK_MISSING_FILE, RANK_UNEXPECTED };

unsigned failure_rank(const char *syscall, unsigned error, uint64_t repeats)
{
    /* The loader and the C library search by these, and a search fails many times over. */
    static const char *const searching[] = {"open", "openat", "access", "faccessat", NULL};

    switch (error) {
    case ENOENT:
        if (!g_strv_contains(searching, syscall))
            return RANK_MISSING_FILE;
        return repeats == 1 && g_str_has_prefix(syscall, "open") ? RANK_SINGLE_OPEN : RANK_SEARCH;
    case ENOTTY:
    case ESPIPE:
    case EAGAIN:
    case EINTR:
    case ECHILD:
    case EINPROGRESS:
        return RANK_ROUTINE;
    default:
        return RANK_UNEXPECTED;
    }
}

static void clear_group(void *data)
{
    struct failure_group *group = data;
    failure_clear(&group->failure);
    stack_unref(group->stack);
}

struct table *failure_groups_new(struct arena *arena)
{
    return ADOPT(arena, table_new(sizeof(struct failure_group), clear_group), table_free);
}

bool failure_groups_take(void *groups, const struct event *event)
{
    if (event->kind != EVENT_HIT || event->site->role != SITE_FAILURE)
        return true;
    g_auto(Failure) failure = failure_of_event(event);
    g_autoptr(GString) key = g_string_new(NULL);

    g_string_printf(key, "%s %u", failure_subject(&failure), failure.error);
    FOR_EACH (const struct frame, frame, event->stack->frames)
        g_string_append_len(key, (const char *)&frame->address, sizeof(frame->address));
    FOR_EACH (const struct candidate, candidate, failure.candidates) {
        if (candidate->name != failure.function)
            g_string_append_printf(key, " %s", candidate->name);
    }
    struct failure_group *group = table_row(groups, bytes_at(key->str, key->len));
    if (!group->row.count++) {
        group->failure = failure;
        group->origin = event->origin;
        group->stack = stack_ref(event->stack);
        failure.candidates = NULL;
    }
    group->latest_time = event->origin.time;
    return true;
}

static int by_latest_time(const struct row *a, const struct row *b)
{
    return COMPARE(((const struct failure_group *)a)->latest_time,
                   ((const struct failure_group *)b)->latest_time);
}

GPtrArray *failure_groups_list(const struct table *groups)
{
    return table_rows(groups, by_latest_time);
}

struct culprit failure_groups_culprit(const struct table *groups)
{
    g_autoptr(GPtrArray) list = failure_groups_list(groups);
    struct culprit culprit = {0};
    unsigned highest = 0;

    FOR_EACH_POINTER (const struct failure_group, group, list) {
        const struct failure *failure = &group->failure;
        unsigned rank = failure_rank(failure_subject(failure), failure->error, group->row.count);

        culprit.is_last = failure->function && rank >= highest;
        if (culprit.is_last) {
            highest = rank;
            culprit.failure = failure;
        }
    }
    return culprit;
}

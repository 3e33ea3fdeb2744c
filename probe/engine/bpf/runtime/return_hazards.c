#include "return_hazards.h"

enum { MOST_NAMES_LISTED = 4 };

static const struct expr *at_entry(struct arena *trees, const struct expr *expr)
{
    return expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = expr});
}

static const struct expr *kernel_member(struct arena *trees, const struct expr *object,
                                        int32_t offset, unsigned size)
{
    return expr_load_in(trees, SPACE_KERNEL, expr_offset(trees, object, offset), size);
}

/* Each fork advances a counter in the parent's mm_struct, as it write-protects the parent's pages.
 */
static const struct expr *has_not_forked(struct host *host, struct arena *trees)
{
    int32_t memory = host_offset(host, TASK_MEMORY),
            counter = host_offset(host, MEMORY_FORK_COUNTER);
    if (memory < 0 || counter < 0)
        return NULL;
    const struct expr *mm =
        kernel_member(trees, expr_context(trees, CONTEXT_TASK), memory, sizeof(uint64_t));
    const struct expr *forks = kernel_member(trees, mm, counter, sizeof(uint32_t));
    return expr_binary(trees, EXPR_EQUAL, at_entry(trees, forks), forks);
}

const struct expr *return_hazard_test(struct host *host, struct arena *trees,
                                      const struct site *site, enum return_hazard hazard)
{
    if (!site->link.is_direct_call)
        return NULL;
    return hazard == HAZARD_FORK ? has_not_forked(host, trees)
                                 : at_entry(trees, site->link.is_direct_call);
}

/* Returns the number of calls at risk, and appends the names of their events. */
static uint64_t count_calls(const struct maps *maps, const GPtrArray *probes,
                            enum return_hazard hazard, GString *names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    uint64_t total = 0;

    for (unsigned number = 0; number < probes->len; number++) {
        const char *name = ((const struct probe *)probes->pdata[number])->watch.name;
        uint64_t count = maps->counters[number].hazards[hazard];

        total += count;
        if (count && g_hash_table_add(seen, (void *)name) &&
            g_hash_table_size(seen) <= MOST_NAMES_LISTED)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    }
    if (g_hash_table_size(seen) > MOST_NAMES_LISTED)
        g_string_append_printf(names, " and %u more", g_hash_table_size(seen) - MOST_NAMES_LISTED);
    return total;
}

static void report(const struct maps *maps, const GPtrArray *probes, enum return_hazard hazard,
                   struct diagnostics *diagnostics)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) message = g_string_new(NULL);
    uint64_t count = count_calls(maps, probes, hazard, names);
    const char *plural = count == 1 ? "" : "s";
    struct diagnostic note = {.severity = SEVERITY_NOTE};

    if (!count)
        return;
    if (hazard == HAZARD_FORK) {
        g_string_printf(message,
                        "the process forked during %" PRIu64 " call%s of %s. If the child left the "
                        "function by a tail call, the child's return has no event.",
                        count, plural, names->str);
        note.code = WARNING_MISSED_HITS;
        note.hint = "--engine tracefs shows it.";
    } else {
        g_string_printf(message,
                        "%" PRIu64 " return%s of %s may belong to another call, if an exception or "
                        "longjmp unwound the function. It was called indirectly and ends in a tail "
                        "call, so a later call of the tail call's target looks the same.",
                        count, plural, names->str);
        note.code = WARNING_EXTRA_HITS;
    }
    note.message = message->str;
    diagnostics_add(diagnostics, note);
}

void return_hazards_report(const struct maps *maps, const GPtrArray *probes,
                           struct diagnostics *diagnostics)
{
    report(maps, probes, HAZARD_FORK, diagnostics);
    report(maps, probes, HAZARD_STALE_SPAN, diagnostics);
}

/* Runs the kernel's stack tracer, and parses the deepest stack that it has seen. */
#include "tracefs/tracers.h"

#include "tracefs_private.h"

bool stack_tracer_start(const struct tracefs *tracefs, struct undo *undo, GError **error)
{
    return undo_remember(undo, "stack_max_size", error) &&
           tracefs_set(tracefs, "stack_max_size", "0", error) &&
           (!tracefs_has(tracefs, "stack_trace_filter") ||
            undo_set(undo, "stack_trace_filter", "", error)) &&
           undo_set(undo, STACK_TRACER_SWITCH, "1", error);
}

static void clear_entry(void *data)
{
    struct stack_entry *entry = data;
    g_free(entry->symbol);
    g_free(entry->module);
}

static uint64_t number_in(const GMatchInfo *match, int group, unsigned base)
{
    g_autofree char *text = g_match_info_fetch(match, group);
    return text ? g_ascii_strtoull(text, NULL, base) : 0;
}

GArray *stack_tracer_finish(const struct tracefs *tracefs, unsigned *most_bytes, GError **error)
{
    g_autofree char *most = tracefs_set(tracefs, STACK_TRACER_SWITCH, "0", error)
                                ? tracefs_read(tracefs, "stack_max_size", error)
                                : NULL;
    g_autofree char *table = most ? tracefs_read(tracefs, "stack_trace", error) : NULL;
    if (!table)
        return NULL;
    /* A row looks like "  3)     2904      48   symbol+0x1f/0x60 [module]". */
    g_autoptr(GRegex) row =
        g_regex_new("^ *\\d+\\) +(\\d+) +(\\d+) +([^+\\s]+)(?:\\+0x(\\w+)/\\w+)?(?: \\[([^] ]+))?",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GArray *entries = ARRAY_OF(struct stack_entry);

    *most_bytes = g_ascii_strtoull(most, NULL, 10);
    g_array_set_clear_func(entries, clear_entry);
    /* If the maximum is still 0, the table is left over from an earlier run, and is ignored. */
    for (g_regex_match(row, table, 0, &match); *most_bytes && g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        struct stack_entry entry = {
            .depth = number_in(match, 1, 10),
            .size = number_in(match, 2, 10),
            .symbol = g_match_info_fetch(match, 3),
            .module = g_match_info_get_match_count(match) > 5 ? g_match_info_fetch(match, 5) : NULL,
            .offset = number_in(match, 4, 16)};
        g_array_append_val(entries, entry);
    }
    return entries;
}

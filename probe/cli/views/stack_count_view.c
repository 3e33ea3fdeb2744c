/* Counts hits by their task's name and their stack, for a flame graph. --hist gives the weights. */
#include "profile.h"

#include "analyze/counts.h"

struct counted_stack {
    struct row row;
    char comm[COMM_SIZE];
    const struct stack *stack;
    amount sum;
};

struct stack_count_view {
    const struct view_context *context;
    struct table *stacks;
    uint64_t unsummed; /* the hits whose amount could not be read */
};

static void clear_stack(void *counted)
{
    stack_unref(((struct counted_stack *)counted)->stack);
}

static void count_hit(struct stack_count_view *view, const struct event *hit)
{
    const struct view_options *options = view->context->options;
    const GArray *frames = hit->stack ? hit->stack->frames : NULL;
    GString *key = view->context->line;
    amount value = 0;

    if (options->amount && !amount_of_datum(&hit->fields[hit->field_count - 1], &value)) {
        view->unsummed++;
        return;
    }
    append_folded_stack(key, &(struct profile_sample){.root = hit->origin.comm, .frames = frames});
    for (unsigned i = 0; options->format == FORMAT_PPROF && frames && i < frames->len; i++) {
        const struct code_frame *code = g_array_index(frames, struct frame, i).code;
        append_decimal(g_string_append(g_string_append_c(key, '\n'), code->file ?: ""), code->line,
                       0, 0);
    }
    struct counted_stack *counted = table_row(view->stacks, bytes_at(key->str, key->len));
    if (!counted->row.count++) {
        memcpy(counted->comm, hit->origin.comm, sizeof(counted->comm));
        counted->stack = stack_ref(hit->stack);
    }
    counted->sum += value;
    g_string_truncate(key, 0);
}

static struct profile_units units_of(const struct argument *summed)
{
    bool is_time = summed && summed->syntax && syntax_is(summed->syntax, SYNTAX_NAME, "$duration");

    return (struct profile_units){.counted = "events",
                                  .summed = summed ? summed->text : NULL,
                                  .sum_unit = is_time ? "nanoseconds" : "count"};
}

static void print_stacks(const struct stack_count_view *view)
{
    struct profile *profile = profile_new(view->context, units_of(view->context->options->amount));
    g_autoptr(GPtrArray) rows = table_rows(view->stacks, rows_by_key);

    FOR_EACH_POINTER (const struct counted_stack, counted, rows)
        profile_add(profile, &(struct profile_sample){
                                 .root = counted->comm,
                                 .frames = counted->stack ? counted->stack->frames : NULL,
                                 .count = counted->row.count,
                                 .sum = counted->sum});
    profile_finish(profile);
    if (view->unsummed)
        say("Warning: %" PRIu64 " event%s had no whole number to sum, and %s left out.",
            view->unsummed, plural(view->unsummed), view->unsummed == 1 ? "is" : "are");
}

static bool take_event(void *view, const struct event *event)
{
    if (event->kind == EVENT_HIT)
        count_hit(view, event);
    else if (event->kind == EVENT_END)
        print_stacks(view);
    return true;
}

struct event_sink *stack_count_view_new(const struct view_context *context)
{
    struct arena *arena = context->arena;
    struct stack_count_view view = {
        .context = context,
        .stacks = ADOPT(arena, table_new(sizeof(struct counted_stack), clear_stack), table_free)};

    return sink_new(arena, take_event, arena_copy(arena, &view, sizeof(view)));
}

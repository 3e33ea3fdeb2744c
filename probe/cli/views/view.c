#include "view.h"

#include "closing_notes.h"

struct view {
    struct view_context context;
    struct diagnostics *pending;
    view_maker *maker;      /* NULL if nothing is printed */
    struct event_sink *own; /* It is made at the first event, when the stream has its sites. */
};

static view_maker *maker_for(enum command_kind command, const struct view_options *options)
{
    static view_maker *const usual[] = {[COMMAND_TRACE] = event_view_new,
                                        [COMMAND_SPAN] = event_view_new,
                                        [COMMAND_WATCH] = event_view_new,
                                        [COMMAND_FOLLOW] = event_view_new,
                                        [COMMAND_CALLS] = tree_view_new,
                                        [COMMAND_GRAPH] = tree_view_new,
                                        [COMMAND_LINES] = line_view_new,
                                        [COMMAND_LEAKS] = leak_view_new,
                                        [COMMAND_SLOW] = time_view_new,
                                        [COMMAND_WHY] = failure_view_new,
                                        [COMMAND_STACK_USAGE] = stack_usage_view_new};

    if (options->format == FORMAT_NONE)
        return NULL;
    if (is_profile_format(options->format) && (command_shows_hits(command) || counts_hits(options)))
        return stack_count_view_new;
    if (counts_hits(options))
        return table_view_new;
    if (options->format == FORMAT_CHROME && usual[command] != tree_view_new)
        return chrome_view_new;
    return usual[command];
}

/* The format in which the results can carry a remark between their lines. */
static enum format remark_format(const struct view *view)
{
    enum format format = view->context.options->format;
    return format == FORMAT_TEXT && view->maker == leak_view_new ? FORMAT_NONE : format;
}

static void note_throttling(struct view_context *context, const struct throttling *throttling)
{
    FOR_EACH_POINTER (const char, name, throttling->names)
        g_hash_table_add(context->throttled, (void *)arena_keep_string(context->arena, name));
    context->was_paused |= throttling->pause_start && !throttling->leaves_none;
}

/* A table or a profile is of the spans that closed. Open ones are listed before a table. */
static void take_open_span(struct view *view, const struct event *event)
{
    view->context.has_open_spans = true;
    if (view->maker == table_view_new)
        print_hit(&view->context, event);
    else if (view->own && view->maker != stack_count_view_new)
        sink_take(view->own, event);
}

static bool take_event(void *state, const struct event *event)
{
    struct view *view = state;

    if (event->kind == EVENT_LOST)
        view->context.lost += event->count;
    if (event->kind == EVENT_THROTTLED)
        note_throttling(&view->context, event->throttling);
    if (event->kind == EVENT_END)
        view->context.outcome = event->outcome;
    if (view->maker && !view->own)
        view->own = view->maker(&view->context);
    if (event_is_open_span(event))
        take_open_span(view, event);
    else if (view->own)
        sink_take(view->own, event);
    if (event->kind == EVENT_THROTTLED)
        show_throttling(event->throttling, remark_format(view));
    if (event->kind == EVENT_END) {
        output_flush();
        say_diagnostics(view->pending);
        show_closing_notes(&view->context, event->outcome, remark_format(view));
    }
    return !output_has_failed();
}

struct event_sink *view_new(const struct event_stream *stream, const struct view_options *options,
                            struct diagnostics *pending)
{
    struct arena *arena = stream->arena;
    struct view view = {
        .context = {.stream = stream,
                    .options = options,
                    .arena = arena,
                    .line = arena_text(arena),
                    .fields = arena_array(arena, sizeof(struct datum)),
                    .throttled = ADOPT(arena, g_hash_table_new(g_str_hash, g_str_equal),
                                       g_hash_table_unref)},
        .pending = pending,
        .maker = maker_for(stream->header.command, options)};

    return sink_new(arena, take_event, arena_copy(arena, &view, sizeof(view)));
}

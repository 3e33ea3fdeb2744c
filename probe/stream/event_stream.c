#include "stream/event_stream.h"

struct event_stream *event_stream_new(void)
{
    struct event_stream *stream = g_new(struct event_stream, 1);
    struct arena *arena = arena_new();

    /* The arena frees the table last, after whatever has held its stacks. */
    *stream = (struct event_stream){.arena = arena,
                                    .stacks = ADOPT(arena, stack_table_new(), stack_table_free)};
    stream->sites = arena_pointer_array(arena);
    stream->messages = ADOPT(arena, diagnostics_new(), diagnostics_free);
    stream->header.workload = arena_pointer_array(arena);
    stream->header.view_options = arena_pointer_array(arena);
    return stream;
}

void event_stream_free(struct event_stream *stream)
{
    arena_free(stream->arena);
    g_free(stream);
}

static const struct field_source *copy_sources(struct arena *arena, const struct event_site *site)
{
    struct field_source *sources = arena_allocate(arena, site->source_count * sizeof(*sources));

    for (unsigned i = 0; i < site->source_count; i++) {
        sources[i].field = arena_keep_string(arena, site->sources[i].field);
        sources[i].expression = arena_keep_string(arena, site->sources[i].expression);
    }
    return sources;
}

const struct event_site *event_stream_add_site(struct event_stream *stream, struct event_site site)
{
    const char **texts[] = {&site.name,           &site.function, &site.file,      &site.text,
                            &site.labelled_field, &site.label,    &site.key_field, &site.size_field,
                            &site.opened_by,      &site.closed_by};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = arena_keep_string(stream->arena, *texts[i]);
    site.sources = copy_sources(stream->arena, &site);
    site.number = stream->sites->len + 1;

    struct event_site *kept = arena_copy(stream->arena, &site, sizeof(site));
    g_ptr_array_add(stream->sites, kept);
    return kept;
}

void event_stream_keep_messages(struct event_stream *stream, const struct diagnostics *diagnostics)
{
    FOR_EACH (struct diagnostic, diagnostic, diagnostics->list) {
        struct diagnostic message = *diagnostic;
        message.span = (struct span){0};
        diagnostics_add_once(stream->messages, message);
    }
}

const char *command_kind_name(enum command_kind command)
{
    static const char *const names[] = {[COMMAND_TRACE] = "trace",
                                        [COMMAND_SPAN] = "span",
                                        [COMMAND_WATCH] = "watch",
                                        [COMMAND_FOLLOW] = "follow",
                                        [COMMAND_CALLS] = "calls",
                                        [COMMAND_GRAPH] = "graph",
                                        [COMMAND_LINES] = "lines",
                                        [COMMAND_LEAKS] = "leaks",
                                        [COMMAND_SLOW] = "slow",
                                        [COMMAND_WHY] = "why",
                                        [COMMAND_STACK_USAGE] = "stack-usage"};
    return names[command];
}

bool stream_header_has_inside(const struct stream_header *header)
{
    FOR_EACH_POINTER (const char, word, header->workload) {
        if (strcmp(word, "--") == 0)
            break;
        if (strcmp(word, "--inside") == 0)
            return true;
    }
    return false;
}

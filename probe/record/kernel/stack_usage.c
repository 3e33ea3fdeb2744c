/* Records the deepest kernel stack with ftrace's stack tracer. */
#include "record/flows.h"

#include "../session/startup.h"
#include "../stacks/symbolizer.h"

enum { LEVEL_FIELDS = 3 };

static struct frame frame_of_entry(struct symbolizer *symbolizer, const struct stack_entry *entry)
{
    /* The entry is a return address, so its call is one byte back. */
    const struct located_code *code = symbolizer_named_code(
        symbolizer, entry->module, entry->symbol, entry->offset - (entry->offset > 0));
    const GArray *levels = located_code_levels(code);

    return (struct frame){.code = &g_array_index(levels, struct code_frame, levels->len - 1),
                          .object = code->object};
}

static struct datum datum_of_entry(struct arena *arena, const struct stack_entry *entry)
{
    g_autofree char *location =
        g_strdup_printf("%s+%#" PRIx64 "%s%s%s", entry->symbol, entry->offset,
                        entry->module ? " [" : "", entry->module ?: "", entry->module ? "]" : "");
    struct datum fields[LEVEL_FIELDS] = {
        datum_of_unsigned("depth", entry->depth), datum_of_unsigned("size", entry->size),
        datum_of_text("location", arena_keep_string(arena, location))};

    return (struct datum){.kind = DATUM_RECORD,
                          .size = LEVEL_FIELDS,
                          .elements = arena_copy(arena, fields, sizeof(fields))};
}

static void send_stack(const struct recording *recording, const GArray *entries,
                       unsigned most_bytes)
{
    struct event_stream *stream = recording->stream;
    struct symbolizer *symbolizer =
        ADOPT(stream->arena, symbolizer_new(recording->targets), symbolizer_free);
    g_autoptr(GArray) frames = ARRAY_OF(struct frame);
    g_autoptr(GArray) levels = ARRAY_OF(struct datum);

    FOR_EACH (const struct stack_entry, entry, entries) {
        struct frame frame = frame_of_entry(symbolizer, entry);
        struct datum level = datum_of_entry(stream->arena, entry);
        g_array_append_val(frames, frame);
        g_array_append_val(levels, level);
    }
    struct datum fields[] = {datum_of_unsigned("max", most_bytes),
                             {.name = "levels",
                              .kind = DATUM_ARRAY,
                              .size = levels->len,
                              .elements = (const void *)levels->data}};
    struct event hit = event_at_present(EVENT_HIT);

    hit.site = event_stream_add_site(
        stream, (struct event_site){.role = SITE_DEEPEST_STACK, .name = "stack"});
    hit.stack = stack_table_add(stream->stacks, frames);
    hit.fields = fields;
    hit.field_count = G_N_ELEMENTS(fields);
    sink_take(recording->sink, &hit);
}

bool record_stack_usage(struct recording *recording, GError **error)
{
    const struct tracefs *tracefs = recording->tracefs;
    AUTO_CLOSE int claim =
        stack_tracer_supported(tracefs, error) ? tracers_claim(tracefs, error) : -1;
    g_autoptr(Undo) undo = claim >= 0 ? undo_begin(tracefs, claim, error) : NULL;
    g_autoptr(Workload) workload = undo ? workload_new(&recording->workload, error) : NULL;
    struct startup startup = {.recording = recording, .undo = undo};
    struct step step = {.phase = "Starting the tracer"};
    unsigned most_bytes;

    if (!workload || !checkpoint_pass(startup_checkpoint(&startup), step, error) ||
        !stack_tracer_start(tracefs, undo, error) || !workload_may_begin(error))
        return false;
    recording->progress.started(recording->progress.state);
    if (!workload_release(workload, NULL, NULL, error))
        return false;
    while (workload_continues(workload, -1) && recording_tick(recording))
        continue;
    g_autoptr(GArray) entries = stack_tracer_finish(tracefs, &most_bytes, error);
    recording->result.status = workload_finish(workload);
    if (!entries || !undo_revert(undo, error))
        return false;
    send_stack(recording, entries, most_bytes);
    return true;
}

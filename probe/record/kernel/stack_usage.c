/* The deepest kernel stack during a run. */
#include "record/flows.h"

#include "../session/startup.h"
#include "../stacks/symbolizer.h"

bool record_stack_usage(struct recording *recording,
                        void (*show)(const GArray *levels, unsigned most_bytes), GError **error)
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
    while (workload_continues(workload, -1))
        ;
    g_autoptr(GArray) entries = stack_tracer_finish(tracefs, &most_bytes, error);
    recording->result.status = workload_finish(workload);
    if (!entries || !undo_revert(undo, error))
        return false;

    g_autoptr(Symbolizer) symbolizer = symbolizer_new(recording->targets);
    g_autoptr(GArray) levels = ARRAY_OF(struct stack_level);
    FOR_EACH (struct stack_entry, entry, entries) {
        /* Each is a return address, so its call is one byte back. */
        const struct located_code *code = symbolizer_named_code(
            symbolizer, entry->module, entry->symbol, entry->offset - (entry->offset > 0));
        g_array_append_val(levels, ((struct stack_level){.entry = entry,
                                                         .frames = located_code_levels(code),
                                                         .object = code->object}));
    }
    show(levels, most_bytes);
    return true;
}

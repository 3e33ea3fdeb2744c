/* Adds the probes that stay in the kernel after cprobe exits. */
#include "base/interrupts.h"
#include "probe_definitions.h"
#include "tracefs_engine_private.h"

bool probes_are_supported_in(const struct tracefs *tracefs, enum binary_kind kind, GError **error)
{
    return probes_supported(tracefs, kind == BINARY_PROGRAM ? PROBE_USER : PROBE_KERNEL, error);
}

static bool add_event(const struct engine *engine, enum probe_kind kind,
                      const struct probe_event *event, struct undo *undo, GError **error)
{
    if (!probe_note_event(undo, kind, event->group, event->name, error))
        return false;
    FOR_EACH_POINTER (const struct site, site, event->sites) {
        g_autofree char *definition = site_definition(engine, event, site);
        if (!probe_define(tracefs_engine_of(engine)->options.tracefs, kind, definition, error))
            return false;
        if (interrupt_signal())
            return FAIL(error, ERROR_FAILED, "Interrupted; nothing was added.");
    }
    return true;
}

static bool add_sets(const struct engine *engine, GPtrArray *sets, struct undo *undo,
                     GError **error)
{
    unsigned kprobes = 0;
    FOR_EACH_POINTER (struct event_set, set, sets) {
        enum probe_kind kind = probe_kind_of(set->plan->target);
        kprobes += kind == PROBE_KERNEL ? set->plan->sites->len : 0;
        if (kprobes > MOST_QUICK_KPROBES)
            undo_expect_slow_revert(undo);
        FOR_EACH_POINTER (struct probe_event, event, set->events) {
            if (!add_event(engine, kind, event, undo, error))
                return false;
        }
    }
    return true;
}

/* The janitor inherits the lock, so that another --add waits until a partial one is undone. */
static bool add_all(const struct engine *engine, GPtrArray *sets, int lock, GError **error)
{
    g_autoptr(Undo) undo = undo_begin(tracefs_engine_of(engine)->options.tracefs, lock, error);
    if (!undo)
        return false;
    interrupts_defer(STDOUT_FILENO);
    if (add_sets(engine, sets, undo, error)) {
        undo_commit(undo);
        return true;
    }
    undo_hand_over(undo);
    undo_revert(undo, NULL);
    if (undo_is_left_to_janitor(undo))
        error_set_hint(error,
                       "The process probe-janitor is still removing the probes that were added.");
    return false;
}

bool event_sets_add(const struct engine *engine, GPtrArray *sets, enum name_clash clash,
                    GError **error)
{
    const struct tracefs_engine_options *options = &tracefs_engine_of(engine)->options;
    AUTO_CLOSE int lock = options->is_dry_run ? -1 : probes_lock(options->tracefs);

    return event_sets_settle_names(sets, options->tracefs, clash, error) &&
           (options->is_dry_run || add_all(engine, sets, lock, error));
}

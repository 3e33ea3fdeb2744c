/* Adding probes that outlast the run. */
#include "definitions.h"
#include "tracefs_engine_private.h"

#include <signal.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* Held back from here on, so that a half-made add is undone before the process ends. */
static void block_stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaddset(&set, stop_signals[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool is_stop_pending(void)
{
    sigset_t set;
    sigpending(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        if (sigismember(&set, stop_signals[i]))
            return true;
    }
    return false;
}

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
        if (is_stop_pending())
            return FAIL(error, ERROR_FAILED, "Interrupted; nothing was added.");
    }
    return true;
}

static bool add_all(const struct engine *engine, GPtrArray *sets, GError **error)
{
    g_autoptr(Undo) undo = undo_begin(tracefs_engine_of(engine)->options.tracefs, -1, error);
    if (!undo)
        return false;
    FOR_EACH_POINTER (struct event_set, set, sets) {
        FOR_EACH_POINTER (struct probe_event, event, set->events) {
            if (!add_event(engine, probe_kind_of(set->plan->target), event, undo, error))
                return false;
        }
    }
    undo_commit(undo);
    return true;
}

bool event_sets_add(const struct engine *engine, GPtrArray *sets, enum name_clash clash,
                    GError **error)
{
    const struct tracefs_engine_options *options = &tracefs_engine_of(engine)->options;
    AUTO_CLOSE int lock = options->is_dry_run ? -1 : probes_lock(options->tracefs);

    block_stop_signals();
    return event_sets_settle_names(sets, options->tracefs, clash, error) &&
           (options->is_dry_run || add_all(engine, sets, error));
}

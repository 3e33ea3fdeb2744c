#include "record/recording.h"

#include "base/open_files.h"
#include "base/units.h"
#include "engine/in_process_engine.h"
#include "engine/tracefs_engine.h"
#include "kernel/processes.h"
#include "resolve/inquiry.h"

bool recording_open_tracefs(struct recording *recording, GError **error)
{
    if (!open_files_have_spare(MANY_SPARE_FILES, error))
        return false;
    recording->tracefs = tracefs_open(error);
    if (recording->tracefs)
        recording->existing = existing_events_new(recording->tracefs);
    return recording->tracefs;
}

/* Takes ownership of `why_not_bpf`. */
static void use_tracefs(struct recording *recording, char *why_not_bpf)
{
    struct tracefs_engine_options options = {
        .tracefs = recording->tracefs, .is_recording = true, .why_no_programs = why_not_bpf};
    engine_free(recording->engine);
    g_free(recording->why_not_bpf);
    recording->why_not_bpf = why_not_bpf;
    recording->engine = tracefs_engine_new(&options);
}

static struct engine *new_bpf_engine(const struct recording *recording)
{
    return bpf_engine_new(
        &(struct bpf_engine_options){.tracefs = recording->tracefs,
                                     .targets = recording->targets,
                                     .support = recording->bpf,
                                     .shows_verifier_log = recording->is_verbose});
}

static void use_bpf(struct recording *recording)
{
    engine_free(recording->engine);
    recording->engine = new_bpf_engine(recording);
    g_clear_pointer(&recording->why_not_bpf, g_free);
}

static bool open_only_bpf(struct recording *recording, GError **error)
{
    if (recording->engine_choice == ENGINE_TRACEFS)
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Leave out --engine tracefs.",
                              "%s needs the BPF engine.", recording->what_needs_bpf);
    recording->engine_choice = ENGINE_BPF;
    recording->bpf = bpf_support_find();
    if (recording->bpf.why_none)
        return FAIL(error, ERROR_FAILED, "%s needs the BPF engine. %s", recording->what_needs_bpf,
                    recording->bpf.why_none);
    use_bpf(recording);
    return true;
}

static bool plan_inside(struct recording *recording, GError **error)
{
    struct inside_request request = {.values = recording->call_values,
                                     .targets = recording->targets,
                                     .functions = recording->inside_functions,
                                     .capabilities = &recording->engine->capabilities,
                                     .diagnostics = recording->diagnostics,
                                     .arena = recording->stream->arena};

    recording->inside = request.functions ? inside_plan_new(&request, error) : NULL;
    return recording->inside || !request.functions;
}

static bool check_in_process(const struct recording *recording, GError **error)
{
    enum { NO_LIMIT = 100 };
    const struct workload_options *workload = &recording->workload;
    const char *hint = "Leave out --engine in-process.";

    if (recording->what_needs_bpf)
        return FAIL_WITH_HINT(error, ERROR_FAILED, hint, "%s needs the BPF engine.",
                              recording->what_needs_bpf);
    if (!workload->command || workload->pid || workload->whole_system)
        return FAIL_WITH_HINT(error, ERROR_FAILED, hint,
                              "The in-process engine records only a command that cprobe starts.");
    if (workload->most_overhead != OVERHEAD_BY_DEFAULT && workload->most_overhead < NO_LIMIT)
        return FAIL_WITH_HINT(error, ERROR_FAILED, hint,
                              "The in-process engine cannot take probes off for --max-overhead.");
    const char *why = in_process_why_unsupported();
    return !why || FAIL(error, ERROR_FAILED, "Cannot use the in-process engine. %s", why);
}

/* `denial` says why there is no tracefs, and is otherwise NULL. */
static void use_in_process(struct recording *recording, const GError *denial)
{
    recording->engine_choice = ENGINE_IN_PROCESS;
    recording->workload.lets_helper_trace = true;
    targets_allow_vectors(recording->targets);
    recording->bpf =
        denial ? (struct bpf_support){.why_none = geteuid() ? "That needs root." : denial->message}
               : bpf_support_find();
    recording->why_not_bpf = g_strdup(recording->bpf.why_none);
    recording->bpf.why_none = recording->why_not_bpf;
    if (recording->why_not_bpf) {
        g_clear_pointer(&recording->existing, existing_events_free);
        g_clear_pointer(&recording->tracefs, tracefs_close);
    }
    recording->engine = in_process_engine_new(
        &(struct in_process_options){.bpf = recording->tracefs ? new_bpf_engine(recording) : NULL,
                                     .why_no_uprobes = recording->why_not_bpf});
}

bool recording_has_traps(const struct recording *recording)
{
    return recording->engine_choice != ENGINE_IN_PROCESS || recording->placement.trapped;
}

bool recording_open(struct recording *recording, GError **error)
{
    const struct bpf_support *bpf = &recording->bpf;
    bool is_in_process = recording->engine_choice == ENGINE_IN_PROCESS;
    g_autoptr(GError) denial = NULL;

    if (is_in_process && !check_in_process(recording, error))
        return false;
    if (!recording_open_tracefs(recording, &denial) && recording->engine_choice == ENGINE_ANY)
        is_in_process = recording->needs_no_kernel && check_in_process(recording, NULL);
    if (is_in_process) {
        use_in_process(recording, denial);
        return true;
    }
    if (denial && geteuid())
        error_extend_hint(&denial, "So do calls, lines, leaks and trace -x on a command after --, "
                                   "unless they are given --inside or --times.");
    if (denial)
        return error_pass(error, &denial);
    if (recording->what_needs_bpf)
        return open_only_bpf(recording, error) && plan_inside(recording, error);
    if (recording->engine_choice == ENGINE_TRACEFS) {
        use_tracefs(recording, g_strdup("Leave out --engine tracefs."));
        return true;
    }
    recording->bpf = bpf_support_find();
    if (bpf->why_none && recording->engine_choice == ENGINE_BPF)
        return FAIL(error, ERROR_FAILED, "Cannot use the BPF engine. %s", bpf->why_none);
    if (bpf->why_none)
        use_tracefs(recording, g_strdup(bpf->why_none));
    else if (bpf->shortfall && recording->engine_choice == ENGINE_ANY)
        use_tracefs(recording,
                    g_strdup_printf("--engine bpf chooses it, though it %s.", bpf->shortfall));
    else
        use_bpf(recording);
    return true;
}

/* Returns a recorded process that the engine could deadlock, or 0. */
static int endangered_process(const struct recording *recording)
{
    if (!recording->engine->may_wait_for_pages || !recording->workload.pid)
        return 0;
    FOR_EACH (int, pid, recording->workload.pids) {
        if (process_uses_userfaultfd(*pid))
            return *pid;
    }
    return 0;
}

/*
 * Without sleepable programs, BPF cannot read pages that are not resident. On such a kernel, it is
 * preferred only if tracefs is known to risk a deadlock.
 */
static bool is_safer_with_bpf(const struct recording *recording)
{
    return recording->bpf.is_modern ? recording->engine->may_wait_for_pages
                                    : endangered_process(recording);
}

bool recording_check_engine(const struct recording *recording, GError **error)
{
    int pid = endangered_process(recording);
    return !pid || FAIL_WITH_HINT(
                       error, ERROR_FAILED, recording->why_not_bpf,
                       "Process %d uses userfaultfd, and the tracefs engine could deadlock it by "
                       "following a pointer. That takes the BPF engine.",
                       pid);
}

bool recording_change_engine(struct recording *recording, const GError *cause)
{
    const struct engine *engine = recording->engine;
    if (recording->engine_choice != ENGINE_ANY || recording->has_changed_engine ||
        recording->bpf.why_none)
        return false;

    const char *why = engine->operations->why_unsuitable(engine, cause);
    if (!why && !is_safer_with_bpf(recording))
        return false;
    if (recording->why_not_bpf)
        use_bpf(recording);
    else
        use_tracefs(recording, g_strconcat("That is not used, because ", why, NULL));
    targets_forget_notes(recording->targets);
    return recording->has_changed_engine = true;
}

struct memory_budget *recording_budget(struct recording *recording)
{
    if (!recording->budget)
        recording->budget = memory_budget_new(spare_memory_find(""));
    return recording->budget;
}

struct event_account *recording_account(struct recording_result *result, unsigned group)
{
    if (!result->accounts)
        result->accounts = g_array_new(false, true, sizeof(struct event_account));
    if (group >= result->accounts->len)
        g_array_set_size(result->accounts, group + 1);
    return &g_array_index(result->accounts, struct event_account, group);
}

int64_t local_clock_offset(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    return (g_get_real_time() + g_date_time_get_utc_offset(now) - g_get_monotonic_time()) * 1000;
}

struct event event_at_present(enum event_kind kind)
{
    int64_t now = g_get_monotonic_time() * 1000;
    struct event event = {.kind = kind, .origin = {.time = now}};

    if (kind != EVENT_TICK)
        event.local_time = (now + local_clock_offset()) / NANOSECONDS_PER_SECOND;
    return event;
}

void recording_close(struct recording *recording)
{
    g_clear_pointer(&recording->result.accounts, g_array_unref);
    g_clear_pointer(&recording->budget, memory_budget_free);
    g_clear_pointer(&recording->engine, engine_free);
    g_clear_pointer(&recording->why_not_bpf, g_free);
    g_clear_pointer(&recording->existing, existing_events_free);
    g_clear_pointer(&recording->tracefs, tracefs_close);
}

bool recording_tick(const struct recording *recording)
{
    struct event tick = event_at_present(EVENT_TICK);
    return sink_take(recording->sink, &tick);
}

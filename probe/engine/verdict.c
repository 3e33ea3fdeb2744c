#include "engine/verdict.h"

#include "dwarf/source_files.h"
#include "engine/bpf_engine.h"
#include "engine/tracefs_engine.h"
#include "engine/tracepoint_catalog.h"

static void note_line(struct image *image, const struct place *place, struct verdict *verdict)
{
    const struct source_file *file =
        place->line ? instance_declaration(place->instance).file : NULL;
    const struct source_text *source = file ? source_text_of(image->info, file, NULL) : NULL;
    verdict->file = file ? file->name : NULL;
    verdict->line = place->line;
    if (source && place->line <= source->line_count) {
        g_autofree char *text = g_strstrip(g_strdup(source->lines[place->line - 1]));
        verdict->text = arena_keep_string(image->arena, text);
    }
}

struct verdict verdict_of_failure(const GError *error)
{
    return (struct verdict){.failure = error ? error_text(error) : NULL,
                            .omissions = ARRAY_OF(struct omission),
                            .diagnostics = diagnostics_new()};
}

/* This function frees the engine. */
static struct event_set *try_plan(struct engine *own, struct targets *targets,
                                  const struct verdict_request *request, const struct spec *spec,
                                  const struct verdict *verdict, GError **error)
{
    g_autoptr(Engine) engine = own;
    struct plan_request wanted = {.target = request->target,
                                  .spec = spec,
                                  .options = request->options,
                                  .diagnostics = verdict->diagnostics};
    return engine_plan(engine, targets, wanted, error);
}

static void start_again(struct verdict *verdict, GError **error)
{
    g_clear_error(error);
    diagnostics_truncate(verdict->diagnostics, 0);
    verdict->needs_trace = true;
}

/* Only the running kernel's tracefs describes a tracepoint. */
static struct event_set *try_plan_of_tracepoint(struct targets *targets,
                                                const struct verdict_request *request,
                                                const struct spec *spec, struct verdict *verdict,
                                                GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    const struct tracepoint_catalog *catalog = tracepoint_catalog_open(arena, error);
    if (!catalog)
        return NULL;
    struct engine *engine = bpf_engine_new(&(struct bpf_engine_options){.targets = targets});

    engine->capabilities.tracepoints = catalog;
    verdict->needs_trace = true;
    return try_plan(engine, targets, request, spec, verdict, error);
}

/* Plans the spec for --add or, if that fails, for a recording. */
static struct event_set *plan_either_way(struct targets *targets,
                                         const struct verdict_request *request,
                                         const struct spec *spec, struct verdict *verdict,
                                         GError **error)
{
    struct event_set *set = NULL;
    if (spec->point.kind == POINT_TRACEPOINT)
        return try_plan_of_tracepoint(targets, request, spec, verdict, error);
    if (!verdict->needs_trace)
        set = try_plan(tracefs_engine_new(&(struct tracefs_engine_options){0}), targets, request,
                       spec, verdict, error);
    if (verdict->needs_trace || error_is(*error, ERROR_NEEDS_TRACE)) {
        start_again(verdict, error);
        set = try_plan(bpf_engine_new(&(struct bpf_engine_options){.targets = targets}), targets,
                       request, spec, verdict, error);
    }
    if (error_is(*error, ERROR_NEEDS_TRACEFS)) {
        start_again(verdict, error);
        set = try_plan(tracefs_engine_new(&(struct tracefs_engine_options){.is_recording = true}),
                       targets, request, spec, verdict, error);
    }
    return set;
}

/* If every site was skipped, the last one's reason is given for all. */
static char *describe_failure(const GError *error, const GArray *diagnostics)
{
    g_autofree char *text = error_text(error);
    g_autofree char *reason =
        error_is(error, ERROR_REFUSED) && diagnostics->len
            ? diagnostic_text(&g_array_index(diagnostics, struct diagnostic, diagnostics->len - 1))
            : NULL;
    return g_strjoin(" ", text, reason, NULL);
}

struct verdict verdict_for(struct targets *targets, const struct verdict_request *request)
{
    struct verdict verdict = verdict_of_failure(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_parse(request->spec_text, &error);

    verdict.needs_trace = request->needs_trace;
    g_autoptr(EventSet) set =
        spec ? plan_either_way(targets, request, spec, &verdict, &error) : NULL;
    if (!set) {
        verdict.failure = describe_failure(error, verdict.diagnostics->list);
        return verdict;
    }
    const struct plan *plan = set->plan;
    const struct probe_event *first_event = set->events->pdata[0];
    const struct site *first_site = first_event->sites->pdata[0];
    verdict.sites = plan->sites->len;
    g_array_append_vals(verdict.omissions, plan->omissions->data, plan->omissions->len);
    note_line(first_site->target->image, &first_site->place, &verdict);
    return verdict;
}

void verdict_clear(struct verdict *verdict)
{
    g_free(verdict->failure);
    g_array_unref(verdict->omissions);
    diagnostics_free(verdict->diagnostics);
}

#include "resolve/verdict.h"

#include "dwarf/source.h"

static void note_line(struct image *image, const struct place *place, struct verdict *verdict)
{
    const struct source_file *file =
        place->line ? instance_declaration(image, &place->instance).file : NULL;
    const struct source_text *source = file ? source_text_of(image, file, NULL) : NULL;
    verdict->file = file ? file->name : NULL;
    verdict->line = place->line;
    if (source && place->line <= source->line_count) {
        g_autofree char *text = g_strstrip(g_strdup(source->lines[place->line - 1]));
        verdict->text = image_keep_string(image, text);
    }
}

struct verdict verdict_of_failure(const GError *error)
{
    return (struct verdict){.failure = error ? g_strdup(error->message) : NULL,
                            .gaps = ARRAY_OF(struct gap),
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
}

struct trial {
    const struct spec *spec;
    const struct plan_options *options;
    struct verdict *verdict;
};

/* Plans it for --add, or failing that for a recording. */
static void *try_plan(const struct target *target, void *data, GError **error)
{
    struct trial *trial = data;
    struct verdict *verdict = trial->verdict;
    g_autoptr(GError) cause = NULL;
    struct plan *plan = plan_new(target, trial->spec, trial->options, verdict->warnings, &cause);

    if (error_is(cause, ERROR_NEEDS_TRACE)) {
        struct plan_options recorded = *trial->options;
        recorded.is_recorded = verdict->needs_trace = true;
        g_ptr_array_set_size(verdict->warnings, 0);
        return plan_new(target, trial->spec, &recorded, verdict->warnings, error);
    }
    if (!plan)
        error_pass(error, &cause);
    return plan;
}

struct verdict verdict_for(struct targets *targets, struct target_request request,
                           const char *spec_text, const struct plan_options *options)
{
    struct verdict verdict = verdict_of_failure(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_parse(spec_text, &error);
    struct trial trial = {.spec = spec, .options = options, .verdict = &verdict};
    g_autoptr(Plan) plan =
        spec ? targets_ask(targets, request, spec->point.name, try_plan, &trial, &error) : NULL;

    verdict.needs_trace |= options->is_recorded;
    if (!plan) {
        const char *reason = error_is(error, ERROR_ALL_SKIPPED)
                                 ? verdict.warnings->pdata[verdict.warnings->len - 1]
                                 : NULL;
        verdict.failure = g_strjoin(" ", error->message, reason, NULL);
        return verdict;
    }
    const struct plan_event *first = plan->events->pdata[0];
    verdict.sites = plan->site_count;
    g_array_append_vals(verdict.gaps, plan->gaps->data, plan->gaps->len);
    note_line(plan->target->image, &g_array_index(first->sites, struct site, 0).place, &verdict);
    return verdict;
}

void verdict_clear(struct verdict *verdict)
{
    g_free(verdict->failure);
    g_array_unref(verdict->gaps);
    g_ptr_array_unref(verdict->warnings);
}

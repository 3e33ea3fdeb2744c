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

struct verdict verdict_for(const struct target *target, const char *spec_text,
                           const struct plan_options *options)
{
    struct verdict verdict = verdict_of_failure(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_parse(spec_text, &error);
    g_autoptr(Plan) plan = spec ? plan_new(target, spec, options, verdict.warnings, &error) : NULL;

    if (error_is(error, ERROR_NEEDS_TRACE)) {
        struct plan_options recorded = *options;
        recorded.is_recorded = verdict.needs_trace = true;
        g_clear_error(&error);
        g_ptr_array_set_size(verdict.warnings, 0);
        plan = plan_new(target, spec, &recorded, verdict.warnings, &error);
    }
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
    note_line(target->image, &g_array_index(first->sites, struct site, 0).place, &verdict);
    return verdict;
}

void verdict_clear(struct verdict *verdict)
{
    g_free(verdict->failure);
    g_array_unref(verdict->gaps);
    g_ptr_array_unref(verdict->warnings);
}

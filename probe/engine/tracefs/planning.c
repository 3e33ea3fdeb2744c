#include "planning.h"

#include "probe_definitions.h"
#include "tracefs_engine_private.h"

/* With this many captures or fewer, only a huge path could make a definition too long. */
enum { FEW_CAPTURES = 16 };

static const struct tracefs_engine *owner_of(const struct capabilities *capabilities)
{
    return (const struct tracefs_engine *)capabilities;
}

/* Returns why only a BPF program can read the capture, completing "it ..."; or NULL. */
static const char *need_of_program(const struct capture *capture)
{
    const struct expr *expr = capture->expr;
    if (capture->shape && capture->shape->kind == SHAPE_RECORD)
        return "is a structure; name a member of it";
    if (capture->shape)
        return capture->shape->kind == SHAPE_LIST ? "is an array; name an element of it"
                                                  : "needs several reads";
    if (expr_contains(expr, EXPR_SAVED))
        return "needs what was saved when the function was entered";
    if (expr_uses_context(expr, CONTEXT_THREAD_POINTER))
        return "is thread-local";
    if (expr_uses_context(expr, CONTEXT_CPU) && expr_contains(expr, EXPR_LOAD))
        return "is per-CPU";
    if (expr_contains(expr, EXPR_CONTEXT))
        return "depends on the task or the time";
    return expr_contains(expr, EXPR_MATCH) || expr_contains(expr, EXPR_UNKNOWN)
               ? "has to be tested as it is read"
               : NULL;
}

static bool fail_without_program(const struct capabilities *capabilities, const char *need,
                                 GError **error)
{
    if (!capabilities->is_recording)
        return FAIL_WITH_HINT(error, ERROR_NEEDS_TRACE, "'cprobe trace' can show it.", "%s", need);
    g_autofree char *hint =
        g_strjoin(" ", "That takes the BPF engine.", capabilities->why_no_programs, NULL);
    return FAIL_WITH_HINT(error, ERROR_NEEDS_BPF, hint, "%s", need);
}

static bool follows_pointer(const struct capture *capture)
{
    return capture->is_behind_pointer || form_is_sequence(capture->form) ||
           (capture->verbatim && strchr(capture->verbatim, '('));
}

bool tracefs_can_capture(const struct capabilities *capabilities, const struct site *site,
                         const struct capture *capture, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (capabilities->is_recording && capture_known_value(capture) != KNOWN_NOT)
        return true;
    if (need_of_program(capture))
        return fail_without_program(capabilities, need_of_program(capture), error);
    g_free(capture_fetch(&owner_of(capabilities)->features, site, capture, &cause));

    if (error_is(cause, ERROR_NEEDS_BPF))
        return fail_without_program(capabilities, cause->message, error);
    if (cause && !error_is(cause, ERROR_NEEDS_TRACE))
        return error_pass(error, &cause);
    ((struct engine *)capabilities)->may_wait_for_pages |=
        target_is_program(site->target) && follows_pointer(capture);
    if (capabilities->is_recording)
        return true;
    if (capture->is_from_entry)
        return FAIL(error, ERROR_NEEDS_TRACE, "has to be saved when the function is entered");
    if (capture->meaning.is_outright)
        return FAIL(error, ERROR_NEEDS_TRACE, "is to be shown as a type that tracefs lacks");
    return !cause || error_pass(error, &cause);
}

bool tracefs_merges(const struct capabilities *capabilities, const struct site *a,
                    const struct site *b)
{
    g_autofree char *first = site_arguments_text(&owner_of(capabilities)->features, a);
    g_autofree char *second = site_arguments_text(&owner_of(capabilities)->features, b);
    return strcmp(first, second) == 0;
}

/*
 * The file offset factor is rarely needed and slow to detect, so it is first assumed, and tested
 * only if a plan uses it.
 */
bool tracefs_reconsider(struct engine *engine, const struct plan *plan)
{
    struct tracefs_engine *own = tracefs_engine_of(engine);
    if (!own->options.tracefs || own->options.is_dry_run || own->has_tried_file_offsets ||
        !plan_uses_file_offsets(plan))
        return false;
    own->has_tried_file_offsets = true;
    own->features.file_offset_factor = tracefs_try_file_offsets(own->options.tracefs);
    return true;
}

/*
 * A recording decodes each site separately. For a persistent probe, the kernel requires the
 * fetches' types to agree.
 */
static char *layout_of(const struct site *site, const void *engine)
{
    const struct tracefs_engine *own = engine;
    GString *layout = g_string_new(NULL);

    FOR_EACH (struct capture, capture, site->captures) {
        g_autofree char *text = own->options.is_recording
                                    ? form_name(capture->form)
                                    : capture_fetch(&own->features, site, capture, NULL);
        const char *type = own->options.is_recording ? text : strrchr(text, ':');
        g_string_append_printf(layout, " %s=%s", capture->name, type ?: "");
    }
    return g_string_free(layout, false);
}

static bool check_length(const struct engine *engine, const struct probe_event *event,
                         GError **error)
{
    if (event_captures(event)->len <= FEW_CAPTURES)
        return true;
    g_autofree char *line = site_definition(engine, event, event->sites->pdata[0]);
    return strlen(line) <= MOST_DEFINITION_BYTES ||
           FAIL(error, ERROR_FAILED,
                "The definition of %s is longer than the kernel's limit of %d bytes: ask for fewer "
                "arguments.",
                event->name, MOST_DEFINITION_BYTES);
}

struct event_set *tracefs_group(const struct engine *engine, struct plan *plan, GError **error)
{
    g_autoptr(EventSet) set = event_set_new(plan, layout_of, engine);
    FOR_EACH_POINTER (const struct probe_event, event, set->events) {
        if (!check_length(engine, event, error))
            return NULL;
    }
    return g_steal_pointer(&set);
}

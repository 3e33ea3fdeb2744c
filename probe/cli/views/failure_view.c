/* Prints the failed calls of `why`, and what a second run has shown of their origin. */
#include "view_context.h"

#include "analyze/failure_groups.h"

struct failure_view {
    const struct view_context *context;
    bool is_json;
    struct table *groups;
    /* These are for the second run. The view of its lines needs sites that come after its start. */
    bool has_rerun;
    struct event_sink *lines;
    struct failure verdict; /* It has no candidates until it has come. */
};

/* Returns the origin, and then each other candidate once. The array is the caller's. */
static GPtrArray *possible_origins(const struct failure *failure)
{
    GPtrArray *names = g_ptr_array_new();

    g_ptr_array_add(names, (void *)failure->function);
    FOR_EACH (struct candidate, candidate, failure->candidates) {
        if (!g_ptr_array_find(names, candidate->name, NULL))
            g_ptr_array_add(names, (void *)candidate->name);
    }
    return names;
}

static void put_subject(json_object *object, const struct failure *failure)
{
    json_put(object, "syscall", json_text(failure->syscall));
    if (failure->returned_by)
        json_put(object, "returned_by", json_text(failure->returned_by));
}

static void put_certainty(json_object *object, const GPtrArray *origins)
{
    bool is_certain = origins->len == 1 && origins->pdata[0];

    json_put(object, "certain", json_object_new_boolean(is_certain));
    if (is_certain)
        return;
    json_object *candidates = json_object_new_array();
    for (unsigned i = 1; i < origins->len; i++)
        json_object_array_add(candidates, json_text(origins->pdata[i]));
    json_put(object, "candidates", candidates);
}

static void append_certainty(GString *text, const GPtrArray *origins)
{
    if (origins->len <= 1)
        return;
    g_string_append_printf(text, " (inferred; other candidate%s: ", origins->len > 2 ? "s" : "");
    for (unsigned i = 1; i < origins->len; i++) {
        append_safe(text, origins->pdata[i]);
        g_string_append(text, i + 1 < origins->len ? ", " : ")");
    }
}

static void print_group(const struct failure_view *view, const struct failure_group *group)
{
    const struct failure *failure = &group->failure;
    g_autofree char *error = spell_errno(failure->error);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) origins = possible_origins(failure);

    if (view->is_json) {
        json_object *object = json_event_head(&group->origin, "error");
        put_subject(object, failure);
        json_put(object, "errno", json_text(error));
        json_put(object, "function", json_text(failure->function));
        put_certainty(object, origins);
        json_put(object, "stack", json_stack(group->stack));
        json_put(object, "count", json_object_new_uint64(group->row.count));
        return print_json(object);
    }
    append_safe(text, group->origin.comm);
    g_string_append_printf(text, " %d: ", group->origin.tid);
    append_safe(text, failure_subject(failure));
    g_string_append(text, " = ");
    append_coloured(g_string_append_c(text, '-'), COLOUR_BAD, error);
    g_string_append(text, failure->function ? " from " : ", origin unknown");
    if (failure->function)
        append_coloured(text, COLOUR_NAME, failure->function);
    if (group->row.count > 1)
        g_string_append_printf(text, ", %" PRIu64 " times", group->row.count);
    append_certainty(text, origins);
    append_stack(g_string_append_c(text, '\n'), group->stack);
    print_built(g_string_append_c(text, '\n'));
}

/* With --function, the site of the failures has the names that the user gave. */
static void say_nothing_failed(const struct event_stream *stream)
{
    unsigned only_error = stream->header.only_error;
    g_autofree char *error = spell_errno(only_error);
    g_autofree char *with = only_error ? g_strconcat(" with ", error, NULL) : g_strdup("");

    FOR_EACH_POINTER (const struct event_site, site, stream->sites) {
        if (site->role == SITE_FAILURE && site->function)
            return say("No call of %s failed%s.", site->function, with);
    }
    say("No system call failed%s.", with);
}

static void print_failures(const struct failure_view *view)
{
    g_autoptr(GPtrArray) groups = failure_groups_list(view->groups);

    FOR_EACH_POINTER (const struct failure_group, group, groups)
        print_group(view, group);
    if (view->is_json)
        print_json_loss("overflow", view->context->lost);
    if (!groups->len)
        say_nothing_failed(view->context->stream);
}

static void append_shell_word(GString *line, const char *word)
{
    bool is_plain =
        *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./=:,+")];
    g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);
    g_string_append(g_string_append_c(line, ' '), quoted);
}

/* JSON output holds only objects, so there a remark goes to stderr. */
static void print_remark(const struct failure_view *view, const char *text)
{
    if (view->is_json)
        say("%s", text);
    else
        print_line("%s", text);
}

static void suggest_lines(const struct failure_view *view, struct culprit culprit)
{
    const struct failure *failure = culprit.failure;
    g_autofree char *condition = failure_condition(failure), *error = spell_errno(failure->error);
    g_autoptr(GString) line = g_string_new("For the line that failed last");

    if (!culprit.is_last)
        g_string_printf(line, "For the line where %s failed with %s", failure_subject(failure),
                        error);
    g_string_append(line, ": cprobe lines");
    if (failure->module)
        append_shell_word(g_string_append(line, " -m"), failure->module);
    append_shell_word(line, failure->function);
    append_shell_word(g_string_append(line, " --where"), condition);
    FOR_EACH_POINTER (const char, word, view->context->stream->header.workload)
        append_shell_word(line, word);
    print_remark(view, line->str);
}

static void print_verdict(const struct failure_view *view, const struct failure *culprit)
{
    const struct failure *verdict = &view->verdict;
    g_autoptr(GPtrArray) origins = possible_origins(verdict);
    g_autofree char *error = spell_errno(verdict->error);
    g_autoptr(GString) text = g_string_new(NULL);

    if (view->is_json) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("origin"));
        put_subject(object, verdict);
        json_put(object, "errno", json_text(error));
        json_put(object, "function", json_text(verdict->function));
        put_certainty(object, origins);
        print_json(object);
    }
    if (!verdict->function) {
        g_string_printf(text, "Not confirmed: %s did not return -%s this time.", culprit->function,
                        error);
    } else {
        const char *word = verdict->function == culprit->function ? "Confirmed" : "Corrected";
        g_string_printf(text, "%s: %s = -%s from %s", origins->len > 1 ? "Not settled" : word,
                        failure_subject(verdict), error, verdict->function);
        append_certainty(text, origins);
    }
    print_remark(view, text->str);
}

static void take_from_rerun(struct failure_view *view, const struct event *event)
{
    if (event->kind == EVENT_HIT && event->site->role == SITE_VERDICT) {
        failure_clear(&view->verdict);
        view->verdict = failure_of_event(event);
        return;
    }
    view->lines = view->lines ?: line_view_new(view->context);
    sink_take(view->lines, event);
}

static bool take_event(void *state, const struct event *event)
{
    struct failure_view *view = state;

    if (view->has_rerun)
        take_from_rerun(view, event);
    else if (event->kind == EVENT_RERUN || event->kind == EVENT_END)
        print_failures(view);
    else
        failure_groups_take(view->groups, event);
    view->has_rerun |= event->kind == EVENT_RERUN;
    if (event->kind != EVENT_END)
        return true;

    struct culprit culprit = failure_groups_culprit(view->groups);
    if (culprit.failure && view->verdict.candidates &&
        failure_subject(&view->verdict) == failure_subject(culprit.failure))
        print_verdict(view, culprit.failure);
    else if (culprit.failure && !view->has_rerun)
        suggest_lines(view, culprit);
    return true;
}

struct event_sink *failure_view_new(const struct view_context *context)
{
    struct failure_view *view = arena_allocate(context->arena, sizeof(*view));

    view->context = context;
    view->is_json = context->options->format == FORMAT_JSON;
    view->groups = failure_groups_new(context->arena);
    ADOPT(context->arena, &view->verdict, failure_clear);
    return sink_new(context->arena, take_event, view);
}

#include "hit_requests.h"

#include "resolve/extra_uses.h"

const struct option_entry hit_format_option[] = {
    {.name = "format",
     .id = VIEW_FORMAT,
     .value = "FORMAT",
     .help = "text, json, folded (for flame graphs), pprof or chrome (for Perfetto)"},
    {.name = "deref",
     .id = OPTION_DEREF,
     .value = "N",
     .help = "show what pointers point to, N levels deep"},
    {0},
};

GPtrArray *table_arguments_of(const struct recording_command *run)
{
    const struct view_options *view = &run->view.options;
    GPtrArray *arguments = arena_pointer_array(run->recording.stream->arena);

    g_ptr_array_extend(arguments, view->keys, NULL, NULL);
    if (view->amount)
        g_ptr_array_add(arguments, (void *)view->amount);
    return arguments;
}

struct extra_use *extra_uses_new(const struct recording_command *run, const GPtrArray *extras)
{
    GArray *uses = arena_array(run->recording.stream->arena, sizeof(struct extra_use));

    g_array_set_clear_func(uses, extra_use_clear);
    return (void *)g_array_set_size(uses, extras->len)->data;
}

bool extra_uses_check(const struct plan_options *options, struct diagnostics *diagnostics,
                      GError **error)
{
    for (unsigned i = 0; options->extra_uses && i < options->extras->len; i++) {
        const struct argument *extra = options->extras->pdata[i];
        if (!extra_use_check(&options->extra_uses[i], extra->text, diagnostics, error))
            return false;
    }
    return true;
}

/* The kernel may count the hits itself, unless something here needs each of them. */
struct subscription subscription_of_hits(const struct recording_command *run,
                                         struct stack_request own)
{
    static const struct event_site model = {.role = SITE_PROBE};
    const struct run_settings *settings = &run->settings;
    const struct view_options *view = &run->view.options;
    struct stack_request stack = settings->stack;

    if (is_profile_format(view->format) && stack.mode == STACK_UNSET)
        stack.mode = STACK_DWARF;

    struct subscription subscription = subscription_for(own, stack);
    bool needs_each_hit = settings->count || settings->last || settings->save_to ||
                          is_profile_format(view->format) ||
                          stack_is_wanted(subscription.stack_mode);

    subscription.is_tallied = counts_hits(view) && !needs_each_hit;
    subscription.has_amount = view->amount;
    subscription.site = &model;
    return subscription;
}

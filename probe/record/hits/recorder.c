/* Collects the sites that a recorder will probe, and passes them to the engine. */
#include "recorder_private.h"

#include "../session/overhead.h"
#include "binary/arch.h"
#include "engine/tracefs_engine.h"
#include "event_sites.h"
#include "resolve/cheap_addresses.h"
#include "resolve/counterparts.h"
#include "resolve/goroutines.h"
#include "resolve/refusals.h"

static void free_recorder(void *data)
{
    struct recorder *recorder = data;

    g_array_unref(recorder->sites);
    g_ptr_array_unref(recorder->group_names);
    g_hash_table_unref(recorder->groups);
    g_array_unref(recorder->group_needs);
    symbolizer_free(recorder->symbolizer);
    arena_free(recorder->arena);
    g_free(recorder);
}

struct recorder *recorder_new(struct recording *recording, const struct plan_options *options)
{
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){.recording = recording,
                                  .sites = ARRAY_OF(struct waiting_site),
                                  .symbolizer = symbolizer_new(recording->targets),
                                  .arena = arena_new(),
                                  .condition = options ? options->condition : NULL,
                                  .extras = options ? options->extras : NULL,
                                  .extra_uses = options ? options->extra_uses : NULL,
                                  .group_names = g_ptr_array_new(),
                                  .group_needs = ARRAY_OF(struct group_need),
                                  .groups = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(recorder->group_names, NULL);
    g_clear_pointer(&recording->result.accounts, g_array_unref);
    g_array_set_clear_func(recorder->sites, site_clear);
    return arena_adopt(recording->stream->arena, recorder, free_recorder);
}

static unsigned group_named(struct recorder *recorder, const char *text)
{
    const char *name = g_intern_string(text);
    if (!g_hash_table_contains(recorder->groups, name)) {
        g_hash_table_insert(recorder->groups, (void *)name, KEY(recorder->group_names->len));
        g_ptr_array_add(recorder->group_names, (void *)name);
    }
    return GPOINTER_TO_SIZE(g_hash_table_lookup(recorder->groups, name));
}

void recorder_note_need(struct recorder *recorder, const char *function, const char *needed)
{
    struct group_need need = {.group = group_named(recorder, function),
                              .needed = group_named(recorder, needed)};
    g_array_append_val(recorder->group_needs, need);
}

static void open_account(struct recorder *recorder, const struct binding *binding)
{
    struct event_account *account = recording_account(&recorder->recording->result, binding->group);
    if (binding->subscription.edge || binding->subscription.only_serves)
        return;
    account->name = recorder->group_names->pdata[binding->group];
    account->is_in_kernel |=
        !binding->is_uprobe && !binding->is_system_call && !binding->subscription.object;
    /* An existing event sets this itself, and neither end of a call is filtered in the kernel. */
    account->is_filtered_unseen |=
        binding->test && binding->role == ROLE_EVENT && !binding->entry && !binding->shapes;
}

struct watch recorder_keep_binding(struct recorder *recorder, const struct binding *model)
{
    struct binding *binding = arena_copy(recorder->arena, model, sizeof(*model));
    const struct subscription *subscription = &binding->subscription;
    bool has_stack = stack_is_wanted(subscription->stack_mode);
    bool is_restricted = binding->role == ROLE_EVENT && !subscription->ignores_inside;

    /* Group 0 has the helper probes that all other groups share. */
    binding->group = binding->role == ROLE_SHARED_MEMORY
                         ? 0
                         : group_named(recorder, binding->group_name ?: binding->name);
    open_account(recorder, binding);
    binding->site = event_site_of_binding(recorder, binding);
    recorder->restricts_kernel_probes |= is_restricted && !binding->is_uprobe;
    recorder->has_stacks |= has_stack;
    recorder->names_other_tasks |=
        has_stack && (subscription->wait || (subscription->object && subscription->is_everywhere));
    recorder->repairs_stacks |= has_stack && !subscription->skips_repair;
    recorder->names_kernel_code |= (has_stack || binding->has_symbols) && !binding->is_uprobe;
    recorder->names_user_code |= binding->has_symbols && binding->is_uprobe;
    return (struct watch){
        .name = binding->name,
        .owner = binding,
        .group = binding->group,
        .stack_mode = has_stack ? subscription->stack_mode : STACK_NONE,
        .stack_bytes = subscription->stack_bytes,
        .is_everywhere = subscription->is_everywhere,
        .inside = is_restricted || subscription->edge ? recorder->recording->inside : NULL,
        .edge = subscription->edge,
        .reports_edge = subscription->edge && binding->role == ROLE_EVENT,
        .wait = subscription->wait,
        .object = subscription->object,
        .marks_outside = subscription->rejects_outside,
        .is_hidden = binding->role != ROLE_EVENT,
        .is_tallied = subscription->is_tallied,
        .has_amount = subscription->has_amount,
        .includes_kernels_work = subscription->includes_kernels_work,
        .span = binding->role == ROLE_EVENT ? subscription->span : NULL,
        .key_count = subscription->is_tallied && recorder->extras
                         ? recorder->extras->len - subscription->has_amount
                         : 0,
    };
}

static bool shows_symbols(const GArray *captures)
{
    FOR_EACH (struct capture, capture, captures) {
        if (capture->form.kind == FORM_SYMBOL || capture->meaning.kind == MEANING_SYMBOL ||
            (capture->shape && shape_has_meaning(capture->shape, MEANING_SYMBOL)))
            return true;
    }
    return false;
}

void recorder_keep_site(struct recorder *recorder, const struct site *site,
                        const struct watch *watch)
{
    struct capture goroutine = watch->is_tallied ? (struct capture){0} : capture_of_goroutine(site);
    struct waiting_site waiting = {.site = *site, .watch = *watch};

    waiting.site.captures = goroutine.expr
                                ? g_array_append_val(g_array_copy(site->captures), goroutine)
                                : g_array_ref(site->captures);
    ((struct binding *)watch->owner)->has_goroutine = goroutine.expr;
    recording_account(&recorder->recording->result, watch->group)->has_tail_calls |=
        site->link.tracks_calls && !site->tracepoint;
    image_pin(site->target->image);
    g_array_append_val(recorder->sites, waiting);
}

static bool check_support(const struct recorder *recorder, GError **error)
{
    const struct target *checked = NULL;
    FOR_EACH (struct waiting_site, waiting, recorder->sites) {
        const struct target *target = waiting->site.target;
        if (recorder->recording->tracefs && target != checked && !waiting->site.tracepoint &&
            !probes_are_supported_in(recorder->recording->tracefs,
                                     binary_kind(target->image->binary), error))
            return false;
        checked = target;
    }
    return true;
}

/*
 * Every planner skips addresses inside an instruction. This check guards against a planner's bug.
 */
static bool check_boundaries(const struct site *site, GError **error)
{
    return address_is_boundary(site->target, site->address, error) &&
           (!site->link.address || address_is_boundary(site_home(site), site->link.address, error));
}

/* Each event takes the kernel tens of milliseconds to close, so many groups have to share them. */
static bool keeps_groups_apart(const struct recorder *recorder, const struct run_options *options)
{
    enum { MOST_GROUPS_APART = 8 };
    return options->can_do_without_some && overhead_limit_of(&recorder->recording->workload) > 0 &&
           g_hash_table_size(recorder->groups) <= MOST_GROUPS_APART;
}

/* A function or an event that lacks one of its sites would mislead, so it is left out whole. */
static bool leave_out_groups(struct recorder *recorder, const struct run_options *options,
                             GError **error)
{
    const struct site_placement *placement = &recorder->recording->placement;
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    groups_spread_removal(recorder->group_needs, placement->is_left_out);
    for (unsigned group = 1; group < recorder->group_names->len; group++) {
        if (placement->is_left_out[group])
            g_ptr_array_add(names, recorder->group_names->pdata[group]);
    }
    if (!names->len)
        return true;
    g_autofree char *list = names_in_brief(names, MOST_NAMES_IN_MESSAGE);
    if (!options->can_do_without_some || names->len == recorder->group_names->len - 1)
        return FAIL(error, ERROR_FAILED,
                    "%s cannot be patched: some site has no room for a jump, or is in Go. It takes "
                    "uprobes. %s",
                    list, placement->why_left_out);
    diagnostics_warn(recorder->recording->diagnostics, WARNING_MISSED_HITS, placement->why_left_out,
                     "these cannot be patched, and are left out for lack of uprobes: %s.", list);
    return true;
}

static bool place_sites(struct recorder *recorder, const struct run_options *options,
                        GError **error)
{
    struct recording *recording = recorder->recording;
    struct site_placement *placement = &recording->placement;

    *placement = (struct site_placement){
        .is_left_out = arena_allocate(recorder->arena, recorder->group_names->len * sizeof(bool))};
    if (!recording->engine->operations->place(recording->engine, placement, error) ||
        !leave_out_groups(recorder, options, error))
        return false;
    if (placement->lacks_pointed_values)
        diagnostics_add(recording->diagnostics,
                        (struct diagnostic){.severity = SEVERITY_NOTE,
                                            .code = WARNING_OMITTED_VALUE,
                                            .message = "what is behind a pointer is shown only if "
                                                       "it is a constant. The rest takes uprobes.",
                                            .hint = placement->why_left_out});
    return true;
}

bool recorder_hand_over_sites(struct recorder *recorder, const struct run_options *options,
                              GError **error)
{
    struct engine *engine = recorder->recording->engine;
    g_autoptr(CheapAddresses) addresses = cheap_addresses_new();

    recorder->recording->result.shows_events_apart = options->can_do_without_some;
    if (!check_support(recorder, error))
        return false;
    FOR_EACH (struct waiting_site, waiting, recorder->sites) {
        /* A patch costs the same at any instruction. */
        if (!engine->operations->place)
            cheap_addresses_add(addresses, &waiting->site,
                                stack_is_wanted(waiting->watch.stack_mode) ? WITH_STACK
                                                                           : WITHOUT_STACK);
    }
    FOR_EACH (struct waiting_site, waiting, recorder->sites) {
        struct site *site = &waiting->site;
        uint64_t planned = site->address;

        cheap_addresses_move(addresses, site);
        waiting->watch.is_apart = keeps_groups_apart(recorder, options);
        if (!site_has_return_probe(site))
            ((struct binding *)waiting->watch.owner)->moved_by = site->address - planned;
        if (recorder->recording->wants_probe_costs)
            ((struct binding *)waiting->watch.owner)->trap =
                load_of_watched_site(site, &waiting->watch);
        if (!target_runs_here(site->target, error) || !check_boundaries(site, error) ||
            !engine->operations->add_site(engine, site, &waiting->watch, error))
            return false;
    }
    return !engine->operations->place || place_sites(recorder, options, error);
}

void recorder_warn_of_unfit_condition(struct recorder *recorder, const char *name)
{
    g_autofree char *message =
        g_strdup_printf("%s lacks a field that --where names, so it is not filtered.", name);
    diagnostics_add_once(recorder->recording->diagnostics,
                         (struct diagnostic){.severity = SEVERITY_WARNING,
                                             .code = WARNING_EXTRA_HITS,
                                             .message = message});
}

static void append_frame(GArray *captures, const struct expr *frame)
{
    struct capture capture = capture_of_address("cprobe_frame", frame);
    g_array_append_val(captures, capture);
}

static bool is_tested_at_entry(const struct site *site)
{
    return site->test && site->test->op == EXPR_SAVED;
}

/* Adds the entry probe that saves a return's parameters, and sets the return's `entry`. */
static void add_entry(struct recorder *recorder, const struct site *site, struct binding *of_return)
{
    g_autoptr(GArray) captures = ARRAY_OF(struct capture);
    FOR_EACH (struct capture, capture, site->captures) {
        struct capture own = *capture;
        own.is_from_entry = false;
        if (capture->is_from_entry)
            g_array_append_val(captures, own);
    }
    append_frame(captures, site->link.frame_there);

    struct site entry = {.target = site_home(site),
                         .address = site->link.address,
                         .place = site->place,
                         .captures = captures};
    struct binding binding = {
        .role = ROLE_PARAMETERS,
        .name = of_return->name,
        .subscription = {.is_everywhere = of_return->subscription.is_everywhere},
        .test = is_tested_at_entry(site) ? site->test->a : NULL,
        .is_exit = of_return->is_exit,
        .loops_to_entry = !site->link.counts_calls,
        .is_needed = site->link.tracks_calls || is_tested_at_entry(site),
        .is_uprobe = of_return->is_uprobe,
        .is_kprobe = of_return->is_kprobe};
    struct watch watch = recorder_keep_binding(recorder, &binding);
    of_return->entry = watch.owner;
    recorder_keep_site(recorder, &entry, &watch);
}

static void add_return_with_entry(struct recorder *recorder, const struct site *site,
                                  struct binding binding)
{
    bool follows_sibling = binding.is_exit && recorder->last_exit &&
                           site_home(recorder->last_exit) == site_home(site) &&
                           recorder->last_exit->link.address == site->link.address &&
                           recorder->last_entry->name == binding.name;

    /* The exits of one function share its entry. */
    binding.entry = follows_sibling ? recorder->last_entry : NULL;
    if (!binding.entry)
        add_entry(recorder, site, &binding);
    recorder->last_exit = binding.is_exit ? site : NULL;
    recorder->last_entry = binding.entry;

    struct site with_frame = *site;
    g_autoptr(GArray) captures = with_frame.captures = g_array_copy(site->captures);
    append_frame(captures, site->link.frame_here);
    /* The kernel must not filter out either end of a call, or the other would be mispaired. */
    with_frame.test = NULL;
    binding.test = is_tested_at_entry(site) ? NULL : site->test;
    binding.needs_entry = site->link.is_required;
    binding.captures = site->captures;
    struct watch watch = recorder_keep_binding(recorder, &binding);
    recorder_keep_site(recorder, &with_frame, &watch);
}

static void add_planned_site(struct recorder *recorder, const struct site *site,
                             struct binding binding)
{
    const struct capabilities *capabilities = &recorder->recording->engine->capabilities;
    bool needs_entry = site->link.tracks_calls;

    FOR_EACH (struct capture, capture, site->captures) {
        needs_entry |= capture->is_from_entry || capture_known_value(capture) == KNOWN_DURATION;
        if (!capabilities->supplies_known_values && capture_known_value(capture) != KNOWN_NOT)
            binding.captures = site->captures;
        if (capture_known_value(capture) == KNOWN_FUNCTION)
            binding.named_site = site;
        binding.counterpart_count += capture->argument == COUNTERPART_OF_FIELD;
    }
    binding.is_uprobe = target_is_program(site->target);
    binding.compared = binding.counterpart_count ? site->captures : NULL;
    binding.is_kprobe = !binding.is_uprobe && !site->tracepoint;
    enum sampler_kind sampler = site->tracepoint ? site->tracepoint->sampler : SAMPLER_NONE;
    binding.follows_access = sampler == SAMPLER_WATCHPOINT && !arch_of_host()->traps_before_access;
    binding.is_sample = sampler && !binding.follows_access;
    binding.is_system_call = site->tracepoint && site->tracepoint->is_system_call;
    binding.place.file = site->matched_file ? site->matched_file->name : NULL;
    binding.place.line = site->matched_file ? site->place.line : 0;
    binding.is_return = site_has_return_probe(site);
    binding.is_exit = site->exit != EXIT_NONE && !site->tracepoint;
    binding.has_symbols = shows_symbols(site->captures);
    recorder->has_fitted_condition |= site->test != NULL;
    if (site->condition_use == CONDITION_UNMET)
        return;
    if (site->condition_use == CONDITION_UNFIT)
        recorder_warn_of_unfit_condition(recorder, binding.name);
    if (needs_entry && !capabilities->pairs_calls)
        return add_return_with_entry(recorder, site, binding);
    /* An exit that is also its function's entry has the parameters itself. */
    if (!capabilities->evaluates_conditions)
        binding.test = is_tested_at_entry(site) ? site->test->a : site->test;
    struct watch watch = recorder_keep_binding(recorder, &binding);
    recorder_keep_site(recorder, site, &watch);
}

void recorder_add_events(struct recorder *recorder, const struct event_set *set,
                         const struct subscription *subscription)
{
    recorder->condition_trouble = recorder->condition_trouble ?: set->plan->condition_trouble;
    FOR_EACH_POINTER (struct probe_event, event, set->events) {
        g_autofree char *name = event_full_name(event);
        struct binding binding = {.role = ROLE_EVENT,
                                  .name = arena_keep_string(recorder->arena, name),
                                  .place = describe_fields(set->plan, event, recorder->arena),
                                  .subscription = *subscription};
        FOR_EACH_POINTER (const struct site, site, event->sites)
            add_planned_site(recorder, site, binding);
    }
}

void recorder_add_site(struct recorder *recorder, const struct site *site,
                       const struct subscription *subscription)
{
    add_planned_site(recorder, site,
                     (struct binding){.role = ROLE_EVENT,
                                      .name = site->function,
                                      .place = {.function = site->function},
                                      .subscription = *subscription});
}

void recorder_add_function_set(struct recorder *recorder, const struct site *model,
                               const struct function_set *functions,
                               const struct subscription *subscription)
{
    struct binding binding = {.role = ROLE_EVENT,
                              .name = KERNEL_FUNCTIONS_NAME,
                              .subscription = *subscription,
                              .has_symbols = shows_symbols(model->captures),
                              .is_kprobe = true};
    struct watch watch = recorder_keep_binding(recorder, &binding);
    watch.functions = functions;
    recorder_keep_site(recorder, model, &watch);
}

void recorder_add_one_of_many(struct recorder *recorder, const struct site *site,
                              const struct subscription *subscription)
{
    struct binding binding = {.role = ROLE_EVENT,
                              .name = site->target->path ?: site->function,
                              .group_name = site->function,
                              .subscription = *subscription,
                              .has_symbols = shows_symbols(site->captures),
                              .is_uprobe = target_is_program(site->target),
                              .is_kprobe = !target_is_program(site->target)};
    struct watch watch = recorder_keep_binding(recorder, &binding);
    watch.is_one_of_many = true;
    recorder_keep_site(recorder, site, &watch);
}

/* Turning sites into probes that last for one run. */
#include "recorder_private.h"

#include "dwarf/frames.h"
#include "where.h"

/* Adding a site to an event takes the kernel time in proportion to the sites that it has. */
enum { MOST_SITES_PER_CHANNEL = 4096, PACKED_WORDS_STEP = 5 };

struct layout {
    const struct fetch_site *site;
    bool is_packed;
    GPtrArray *names, *fetches; /* the first is the binding's number */
    GArray *fallible;           /* the slots (int) whose reads can fail */
};

static int add_slot(struct layout *layout, const char *name, char *fetch)
{
    unsigned slot = layout->names->len;
    g_ptr_array_add(layout->names, name ? g_strdup(name) : g_strdup_printf("cprobe_%u", slot));
    g_ptr_array_add(layout->fetches, fetch);
    return (int)slot;
}

static int add_input(struct layout *layout, const char *input)
{
    /* The recipe masks what it needs. Packed inputs are on the stack, so reading on is harmless. */
    g_autofree char *fetch =
        layout->is_packed ? g_strdup_printf("%.*s:x64", (int)(strrchr(input, ':') - input), input)
                          : g_strdup(input);
    unsigned slot;
    if (g_ptr_array_find_with_equal_func(layout->fetches, fetch, g_str_equal, &slot) && slot)
        return (int)slot;
    return add_slot(layout, NULL, g_steal_pointer(&fetch));
}

static void note_fallible_slots(struct layout *layout, const struct bound_field *bound)
{
    if (!bound->field.is_behind_pointer && !bound->field.raw)
        return;
    if (bound->slot != NO_SLOT)
        g_array_append_val(layout->fallible, bound->slot);
    g_array_append_vals(layout->fallible, bound->inputs, bound->input_count);
}

/* In a uprobe, following a number as if it were a pointer could page in the program's memory. */
static enum guard_method guard_method_for(struct recorder *recorder, const struct layout *layout,
                                          enum probe_kind kind)
{
    if (kind == PROBE_USER || !layout->fallible->len || !layout->site->features->has_user_access)
        return GUARD_BY_STRING;
    if (!recorder->has_tried_chains)
        recorder->marks_broken_chains = tracefs_try_broken_chain(recorder->tracefs);
    recorder->has_tried_chains = true;
    return recorder->marks_broken_chains ? GUARD_BY_CHAIN : GUARD_BY_STRING;
}

static bool add_guards(struct recorder *recorder, struct binding *binding, struct layout *layout,
                       enum probe_kind kind, GError **error)
{
    int too_long;
    binding->guards = guards_add(guard_method_for(recorder, layout, kind), layout->fetches,
                                 layout->fallible, &too_long);
    if (!binding->guards)
        return FAIL(error, ERROR_FAILED,
                    "%s cannot record %s: checking that it was read takes a longer fetch than the "
                    "kernel's %d characters.",
                    binding->name, (char *)layout->fetches->pdata[too_long], MOST_ARGUMENT_TEXT);
    while (layout->names->len < layout->fetches->len)
        g_ptr_array_add(layout->names, g_strdup_printf("cprobe_%u", layout->names->len));
    return true;
}

static bool bind_field(struct recorder *recorder, struct layout *layout, struct bound_field *bound,
                       GError **error)
{
    const struct field *field = &bound->field;
    if (!field->expr && !field->raw)
        return true;
    char *fetch = layout->is_packed ? NULL : field_fetch(field, layout->site, NULL);
    struct recipe recipe;

    if (fetch) {
        bound->slot = add_slot(layout, field->name, fetch);
        recorder->has_symbols |= field->type && g_str_has_prefix(field->type, "symbol");
    } else if (recorder->where && filter_plan_names(recorder->where, field->name)) {
        return FAIL(error, ERROR_FAILED,
                    "--where cannot use '%s': cprobe computes it after the kernel has filtered.",
                    field->name);
    } else if (field_recipe(field, layout->site, &recipe, NULL)) {
        g_autoptr(GPtrArray) inputs = recipe.inputs;
        bound->recipe = recipe.expr;
        recorder->needs_slide |= expr_contains(recipe.expr, EXPR_ADDRESS);
        FOR_EACH_POINTER (char, input, inputs)
            bound->inputs[bound->input_count++] = add_input(layout, input);
    }
    note_fallible_slots(layout, bound);
    return true;
}

static void add_definition(struct recorder *recorder, const struct binding *binding,
                           const struct layout *layout, enum probe_kind kind, const char *place,
                           const char *filter)
{
    g_autoptr(GString) key = g_string_new(NULL);
    GString *definition = g_string_new(place);
    const struct subscription *subscription = &binding->subscription;
    const char *file = kind == PROBE_USER ? recorder_file_of_place(recorder, place) : NULL;

    g_string_printf(key, "%d %d %d %d %u %d %s %s", kind, binding->role == ROLE_EVENT,
                    binding->is_return, subscription->stack_mode, subscription->stack_bytes,
                    subscription->is_everywhere, file ?: "", filter ?: "");
    for (unsigned i = 0; i < layout->names->len; i++) {
        const char *name = layout->names->pdata[i], *fetch = layout->fetches->pdata[i];
        g_string_append_printf(key, " %s%s", name, strrchr(fetch, ':') ?: fetch);
        g_string_append_printf(definition, " %s=%s", name, fetch);
    }
    struct channel *channel = g_hash_table_lookup(recorder->open_channels, key->str);
    if (!channel || channel->definitions->len == MOST_SITES_PER_CHANNEL) {
        channel = recorder_new_channel(recorder, key->str, binding, kind, filter);
        channel->file = file;
        channel->definitions = g_ptr_array_new_with_free_func(g_free);
    }
    g_ptr_array_add(channel->definitions, g_string_free(definition, false));
}

struct placement {
    struct fetch_site site;
    const char *place;
    const char *filter;
    bool is_packed;
};

static bool place_binding(struct recorder *recorder, struct binding *binding,
                          const struct placement *placement, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) fetches = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) fallible = ARRAY_OF(int);
    struct layout layout = {&placement->site, placement->is_packed, names, fetches, fallible};
    const struct target *target = placement->site.target;
    enum probe_kind kind = target ? target->probe_kind : PROBE_USER;

    if (target)
        image_pin(target->image);
    add_slot(&layout, NULL, g_strdup_printf("\\%u:u32", binding->number));
    FOR_EACH (struct bound_field, bound, binding->fields) {
        if (!bound->field.is_from_entry && !bind_field(recorder, &layout, bound, error))
            return false;
    }
    while (placement->is_packed && names->len % PACKED_WORDS_STEP)
        add_slot(&layout, NULL, g_strdup("\\0:x64"));
    if (!add_guards(recorder, binding, &layout, kind, error))
        return false;
    if (names->len > MOST_ARGUMENTS)
        return FAIL(error, ERROR_FAILED,
                    "%s needs more than the kernel's %d fetches: ask for fewer arguments.",
                    binding->name, MOST_ARGUMENTS);
    binding->is_filtered = placement->filter;
    binding->condition = placement->filter ? condition_parse(placement->filter) : NULL;
    /*
     * An entry that the kernel dropped would leave an earlier call's parameters in its frame, if
     * that call never returned. So the kernel only checks this filter's wording, and cprobe applies
     * it.
     */
    g_autofree char *filter = binding->role == ROLE_PARAMETERS && binding->condition
                                  ? g_strdup_printf("(%s) || common_pid >= 0", placement->filter)
                                  : g_strdup(placement->filter);
    add_definition(recorder, binding, &layout, kind, placement->place, filter);
    return true;
}

static void append_field(struct binding *binding, struct field field)
{
    g_array_append_val(binding->fields, ((struct bound_field){.field = field, .slot = NO_SLOT}));
}

static void append_frame(struct binding *binding, struct field frame)
{
    frame.name = "cprobe_frame";
    append_field(binding, frame);
    binding->has_frame = true;
}

static struct binding *new_binding(struct recorder *recorder, struct binding model)
{
    model.fields = ARRAY_OF(struct bound_field);
    model.subscription.stack_mode = model.subscription.stack_mode ?: STACK_NONE;
    return recorder_new_binding(recorder, model);
}

bool recorder_watch_return_address(struct recorder *recorder, const char *place, GError **error)
{
    const struct arch *arch = arch_of_host();
    g_autofree char *link = arch->link_register < 0
                                ? g_strdup("$stack0")
                                : g_strconcat("%", arch->register_names[arch->link_register], NULL);
    struct binding *binding =
        new_binding(recorder, (struct binding){ROLE_RETURN_ADDRESS, "a return address"});
    append_field(binding,
                 (struct field){.name = "address",
                                .form = FIELD_HEX,
                                .size = 8,
                                .type = "x64",
                                .raw = g_string_chunk_insert_const(recorder->strings, link)});
    append_frame(binding,
                 (struct field){.form = FIELD_HEX, .size = 8, .type = "x64", .raw = "$stack"});
    return place_binding(recorder, binding, &(struct placement){.place = place}, error);
}

static bool filter_fits(struct recorder *recorder, const struct site *site, bool at_entry)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (struct field, field, site->fields) {
        if (field->is_from_entry == at_entry)
            g_ptr_array_add(names, (void *)field->name);
    }
    return recorder->where && filter_plan_fits(recorder->where, names);
}

/* The entry and the return of one call are matched by their frame's address. */
static bool add_entry_half(struct recorder *recorder, const struct plan *plan,
                           const struct site *site, const struct binding *model, const char *filter,
                           const struct binding **entry, GError **error)
{
    struct image *image = plan->target->image;
    bool is_at_start = site->place.address == site->address;
    const struct expr *frame =
        is_at_start ? frame_address_at_entry(image) : frame_address_at(image, site->place.address);
    g_autofree char *place = site_place(plan->target, site->place.address, 0);
    struct binding *binding = new_binding(
        recorder,
        (struct binding){.role = ROLE_PARAMETERS,
                         .name = model->name,
                         .subscription = {.is_everywhere = model->subscription.is_everywhere}});

    if (!frame)
        return FAIL(
            error, ERROR_FAILED,
            "The parameters of %s cannot be joined to its return: it has no unwinding information.",
            model->name);
    FOR_EACH (struct field, field, site->fields) {
        struct field own = *field;
        own.is_from_entry = false;
        if (field->is_from_entry)
            append_field(binding, own);
    }
    append_frame(binding, field_of_address(frame));
    *entry = binding;
    return place_binding(
        recorder, binding,
        &(struct placement){
            {plan->target, &plan->options.features, site->place.address}, place, filter},
        error);
}

static bool add_site(struct recorder *recorder, const struct plan *plan, const struct site *site,
                     struct binding model, GError **error)
{
    g_autofree char *where =
        recorder->where ? filter_plan_text_for(recorder->where, site->fields) : NULL;
    struct image *image = plan->target->image;
    g_autofree char *place = site_place(plan->target, site->address, site->semaphore);
    bool is_filtered = filter_fits(recorder, site, false), has_entry = false;

    FOR_EACH (struct field, field, site->fields)
        has_entry |= field->is_from_entry;
    bool is_entry_filtered = has_entry && !is_filtered && filter_fits(recorder, site, true);
    if (where && !is_filtered && !is_entry_filtered) {
        /* The filter is meant for this spec, and a site that lacks its variable cannot pass it. */
        FOR_EACH (struct gap, gap, plan->gaps) {
            if (filter_plan_names(recorder->where, gap->name))
                return true;
        }
        recorder_note_unfiltered(recorder, model.name);
    }
    if (has_entry && !add_entry_half(recorder, plan, site, &model, is_entry_filtered ? where : NULL,
                                     &model.entry, error))
        return false;
    if (model.is_return && !model.is_kprobe)
        g_hash_table_add(recorder->return_places, g_strdup(place));

    struct binding *binding = new_binding(recorder, model);
    FOR_EACH (struct field, field, site->fields)
        append_field(binding, *field);
    if (has_entry)
        append_frame(binding,
                     field_of_address(expr_register(image, image_arch(image)->stack_pointer)));
    return place_binding(
        recorder, binding,
        &(struct placement){{plan->target, &plan->options.features, site->address, model.is_return},
                            place,
                            is_filtered ? where : NULL},
        error);
}

bool recorder_add_plan(struct recorder *recorder, const struct plan *plan,
                       const struct subscription *subscription, GError **error)
{
    if (!probes_supported(recorder->tracefs, plan->target->probe_kind, error))
        return false;
    FOR_EACH_POINTER (struct plan_event, event, plan->events) {
        g_autofree char *name = g_strconcat(event->group, ":", event->name, NULL);
        struct binding model = {.role = ROLE_EVENT,
                                .name = g_string_chunk_insert_const(recorder->strings, name),
                                .function = event->function,
                                .subscription = *subscription,
                                .is_return = plan->spec->point.detail == ON_RETURN,
                                .is_kprobe = plan->target->probe_kind == PROBE_KERNEL};
        FOR_EACH (struct site, site, event->sites) {
            if (!add_site(recorder, plan, site, model, error))
                return false;
        }
    }
    return true;
}

bool recorder_add_packed(struct recorder *recorder, const struct fetch_site *site,
                         const GArray *fields, const void *tag, GError **error)
{
    g_autofree char *place = site_place(site->target, site->address, 0);
    struct binding *binding = new_binding(recorder, (struct binding){.role = ROLE_EVENT,
                                                                     .name = site->target->path,
                                                                     .subscription = {.tag = tag}});
    FOR_EACH (struct field, field, fields)
        append_field(binding, *field);
    return place_binding(recorder, binding, &(struct placement){*site, place, .is_packed = true},
                         error);
}

/* What a recorder is to record. */
#include "recorder_private.h"

#include "where.h"

#include <sched.h>

enum { DWARF_STACK_BYTES = 32768, FRAME_POINTER_STACK_BYTES = 1024 };

static void free_binding(void *data)
{
    struct binding *binding = data;
    g_clear_pointer(&binding->fields, g_array_unref);
    g_clear_pointer(&binding->guards, guards_free);
    condition_free(binding->condition);
    g_free(binding);
}

static void free_channel(void *data)
{
    struct channel *channel = data;
    g_clear_pointer(&channel->definitions, g_ptr_array_unref);
    event_format_free(channel->format);
    g_free(channel->name);
    g_free(channel->filter);
    g_free(channel);
}

struct recorder *recorder_new(const struct tracefs *tracefs, struct targets *targets,
                              const char *where, GPtrArray *warnings)
{
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){
        .tracefs = tracefs,
        .symbolizer = symbolizer_new(targets),
        .where = where ? filter_plan_new(where) : NULL,
        .warnings = warnings,
        .bindings = g_ptr_array_new_with_free_func(free_binding),
        .channels = g_ptr_array_new_with_free_func(free_channel),
        .open_channels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .return_places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .unfiltered = g_hash_table_new(g_str_hash, g_str_equal),
        .strings = g_string_chunk_new(4096),
    };
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    g_clear_pointer(&recorder->where, filter_plan_free);
    g_clear_pointer(&recorder->probe_sites, g_ptr_array_unref);
    g_ptr_array_unref(recorder->bindings);
    g_ptr_array_unref(recorder->channels);
    g_hash_table_unref(recorder->open_channels);
    g_hash_table_unref(recorder->return_places);
    g_hash_table_unref(recorder->unfiltered);
    g_string_chunk_free(recorder->strings);
    symbolizer_free(recorder->symbolizer);
    g_free(recorder);
}

struct binding *recorder_new_binding(struct recorder *recorder, struct binding model)
{
    struct subscription *subscription = &model.subscription;
    if (subscription->stack_mode == STACK_FRAME_POINTERS)
        subscription->stack_bytes = FRAME_POINTER_STACK_BYTES;
    else if (subscription->stack_mode == STACK_DWARF && !subscription->stack_bytes)
        subscription->stack_bytes =
            subscription->stack_depth > DEFAULT_STACK_DEPTH ? MOST_STACK_BYTES : DWARF_STACK_BYTES;
    recorder->has_stacks |= subscription->stack_mode > STACK_NONE;
    model.number = recorder->bindings->len;
    g_ptr_array_add(recorder->bindings, g_memdup2(&model, sizeof(model)));
    return recorder->bindings->pdata[model.number];
}

struct channel *recorder_new_channel(struct recorder *recorder, const char *key,
                                     const struct binding *binding, enum probe_kind kind,
                                     const char *filter)
{
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){
        .sampled = {.name = binding->name,
                    .stack_mode = binding->subscription.stack_mode,
                    .stack_bytes = binding->subscription.stack_bytes,
                    .is_user = kind == PROBE_USER,
                    .is_everywhere = binding->subscription.is_everywhere && kind == PROBE_KERNEL,
                    .is_hidden = binding->role != ROLE_EVENT,
                    .owner = channel},
        .filter = g_strdup(filter),
        .kind = kind,
        .is_return = binding->is_return,
    };
    g_ptr_array_add(recorder->channels, channel);
    g_hash_table_insert(recorder->open_channels, g_strdup(key), channel);
    return channel;
}

const char *recorder_file_of_place(struct recorder *recorder, const char *place)
{
    g_autofree char *path = g_strndup(place, strrchr(place, ':') - place);
    return g_string_chunk_insert_const(recorder->strings, path);
}

void recorder_note_unfiltered(struct recorder *recorder, const char *name)
{
    if (g_hash_table_add(recorder->unfiltered, (void *)name))
        g_ptr_array_add(
            recorder->warnings,
            g_strdup_printf("Warning: %s lacks a field that --where names, so it is not filtered.",
                            name));
}

/* The sites (struct probe_site *) of an existing "GROUP:NAME". A tracepoint has none. */
static GPtrArray *sites_of_event(struct recorder *recorder, const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, ":", 2);
    GPtrArray *sites = g_ptr_array_new();
    if (!recorder->probe_sites)
        recorder->probe_sites = probe_sites_read(recorder->tracefs, NULL) ?: probe_sites_new();
    FOR_EACH_POINTER (struct probe_site, site, recorder->probe_sites) {
        if (strcmp(site->group, parts[0]) == 0 && strcmp(site->name, parts[1]) == 0)
            g_ptr_array_add(sites, site);
    }
    return sites;
}

enum probe_kind recorder_event_kind(struct recorder *recorder, const char *name)
{
    g_autoptr(GPtrArray) sites = sites_of_event(recorder, name);
    return sites->len ? ((struct probe_site *)sites->pdata[0])->kind : PROBE_KERNEL;
}

static void learn_from_site(struct recorder *recorder, const struct probe_site *site,
                            struct channel *channel)
{
    size_t suffix = g_str_has_suffix(site->name, "__return") ? strlen("__return") : 0;
    channel->only->function = g_string_chunk_insert_len(recorder->strings, site->name,
                                                        (gssize)(strlen(site->name) - suffix));
    channel->only->is_kprobe = site->kind == PROBE_KERNEL;
    channel->only->is_return = channel->is_return = site->is_return;
    if (site->kind != PROBE_USER || *site->place != '/' ||
        g_str_has_prefix(site->place, "/proc/self/") ||
        !g_file_test(site->base, G_FILE_TEST_IS_REGULAR))
        return;
    channel->file = site->base;
    if (site->is_return)
        g_hash_table_add(recorder->return_places, g_strdup(site->place));
}

static const char *filter_for(struct recorder *recorder, const struct event_format *format,
                              const char *name)
{
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    if (!recorder->where)
        return NULL;
    FOR_EACH (struct format_field, field, format->fields)
        g_ptr_array_add(fields, field->name);
    if (filter_plan_fits(recorder->where, fields))
        return filter_plan_text(recorder->where);
    recorder_note_unfiltered(recorder, name);
    return NULL;
}

static struct channel *add_existing_event(struct recorder *recorder, struct binding model,
                                          struct event_format *format, const char *filter)
{
    g_autoptr(GPtrArray) sites = sites_of_event(recorder, model.name);
    g_autofree char *key = g_strdup_printf("%d %s", model.role, model.name);
    struct binding *binding = recorder_new_binding(recorder, model);

    g_ptr_array_remove(recorder->channels, g_hash_table_lookup(recorder->open_channels, key));
    struct channel *channel = recorder_new_channel(
        recorder, key, binding, recorder_event_kind(recorder, model.name), filter);
    channel->only = binding;
    channel->name = g_strdup(strchr(model.name, ':') + 1);
    channel->format = format;
    channel->sampled.is_tracepoint = !sites->len;
    FOR_EACH_POINTER (struct probe_site, site, sites)
        learn_from_site(recorder, site, channel);
    FOR_EACH (struct format_field, field, format->fields)
        recorder->has_symbols |= field->is_symbol;
    return channel;
}

const struct event_format *recorder_add_event(struct recorder *recorder, const char *name,
                                              const struct subscription *subscription,
                                              GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, ":", 2);
    struct binding model = {.role = ROLE_EVENT,
                            .name = g_string_chunk_insert_const(recorder->strings, name),
                            .subscription = *subscription};
    struct event_format *format = event_format_read(recorder->tracefs, parts[0], parts[1], error);
    if (!format)
        return NULL;

    const char *filter = filter_for(recorder, format, model.name);
    model.is_filtered = filter;
    model.condition = filter ? condition_parse(filter) : NULL;
    model.outlives_task =
        strcmp(name, "sched:sched_process_exit") == 0 && !subscription->is_everywhere;
    model.subscription.is_everywhere |= model.outlives_task;
    return add_existing_event(recorder, model, format, filter)->format;
}

void recorder_follow_shared_memory(struct recorder *recorder)
{
    struct event_format *format =
        event_format_read(recorder->tracefs, "task", "task_newtask", NULL);
    struct binding model = {.role = ROLE_SHARED_MEMORY,
                            .name = "task:task_newtask",
                            .subscription = {.stack_mode = STACK_NONE}};
    g_autofree char *filter = g_strdup_printf("clone_flags & %d", CLONE_VM);
    if (format)
        add_existing_event(recorder, model, format, filter);
}

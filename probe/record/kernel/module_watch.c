#include "module_watch.h"

#include "base/ranges.h"
#include "kernel/sampler.h"
#include "tracefs/event_format.h"

enum { RING_BYTES = 32 << 10 };
enum change_kind { MODULE_LOADED, MODULE_REMOVED, INIT_STARTED, CHANGE_KINDS };

static const struct {
    const char *group, *name, *field;
} tracepoints[] = {
    [MODULE_LOADED] = {.group = "module", .name = "module_load", .field = "name"},
    [MODULE_REMOVED] = {.group = "module", .name = "module_free", .field = "name"},
    [INIT_STARTED] = {.group = "initcall", .name = "initcall_start", .field = "func"}};

struct change {
    uint64_t time; /* first, for searching */
    const char *module;
    enum change_kind kind;
    int tid;
    uint64_t init_function; /* of a module that was loaded; or 0 */
};

struct module_watch {
    struct event_format *formats[CHANGE_KINDS];
    struct sampled_event events[CHANGE_KINDS];
    struct sampler *sampler; /* or NULL */
    GArray *changes;         /* struct change, by time */
};

struct module_watch *module_watch_start(const struct tracefs *tracefs)
{
    struct module_watch *watch = g_new0(struct module_watch, 1);
    g_autoptr(GPtrArray) events = g_ptr_array_new();

    watch->changes = ARRAY_OF(struct change);
    for (unsigned kind = 0; kind < CHANGE_KINDS; kind++) {
        watch->formats[kind] =
            event_format_read(tracefs, tracepoints[kind].group, tracepoints[kind].name, NULL);
        if (!watch->formats[kind] ||
            !event_format_field(watch->formats[kind], tracepoints[kind].field))
            return watch;
        watch->events[kind] = (struct sampled_event){
            .name = tracepoints[kind].name, .id = watch->formats[kind]->id, .is_tracepoint = true};
        g_ptr_array_add(events, &watch->events[kind]);
    }
    watch->sampler =
        sampler_open(&(struct sampler_options){.ring_size.usual = RING_BYTES}, events, NULL);
    return watch;
}

void module_watch_free(struct module_watch *watch)
{
    sampler_free(watch->sampler);
    for (unsigned kind = 0; kind < CHANGE_KINDS; kind++)
        event_format_free(watch->formats[kind]);
    g_array_unref(watch->changes);
    g_free(watch);
}

/* The task that loads a module goes on to call its init function. */
static void note_init_function(struct module_watch *watch, int tid, uint64_t address)
{
    for (unsigned i = watch->changes->len; i-- > 0;) {
        struct change *change = &g_array_index(watch->changes, struct change, i);
        if (change->tid == tid && change->kind == MODULE_LOADED) {
            change->init_function = address;
            return;
        }
    }
}

static void take_change(void *state, const struct sample *sample)
{
    struct module_watch *watch = state;
    enum change_kind kind = sample->event - watch->events;
    const struct format_field *field =
        event_format_field(watch->formats[kind], tracepoints[kind].field);

    if (kind == INIT_STARTED)
        return note_init_function(watch, sample->tid,
                                  bytes_number(sample->record, field->offset, sizeof(uint64_t)));
    struct bytes text = record_bytes(sample->record, field);
    g_autofree char *name = g_strndup((const char *)text.data, text.size);
    struct change change = {.time = sample->time,
                            .module = g_intern_string(name ?: "?"),
                            .kind = kind,
                            .tid = sample->tid};

    g_array_insert_val(watch->changes, count_elements_up_to(watch->changes, change.time), change);
}

void module_watch_update(struct module_watch *watch)
{
    if (watch->sampler)
        sampler_catch_up(watch->sampler, (g_get_monotonic_time() + 1) * 1000,
                         &(struct sample_sink){.sample = take_change, .state = watch});
}

GPtrArray *module_watch_newcomers(struct module_watch *watch)
{
    GPtrArray *modules = g_ptr_array_new();

    module_watch_update(watch);
    FOR_EACH (struct change, change, watch->changes) {
        if (change->kind == MODULE_LOADED && !g_ptr_array_find(modules, change->module, NULL))
            g_ptr_array_add(modules, (void *)change->module);
    }
    return modules;
}

GPtrArray *module_watch_newcomers_at(struct module_watch *watch, uint64_t time)
{
    GPtrArray *modules = g_ptr_array_new();

    module_watch_update(watch);
    FOR_EACH (struct change, change, watch->changes) {
        if (change->time > time)
            break;
        g_ptr_array_remove(modules, (void *)change->module);
        if (change->kind == MODULE_LOADED)
            g_ptr_array_add(modules, (void *)change->module);
    }
    return modules;
}

unsigned module_watch_changes_before(const struct module_watch *watch, uint64_t time)
{
    return count_elements_up_to(watch->changes, time);
}

bool module_watch_saw_change(struct module_watch *watch, const char *module, uint64_t start,
                             uint64_t end)
{
    module_watch_update(watch);
    FOR_EACH (struct change, change, watch->changes) {
        if (change->time >= start && change->time <= end && strcmp(change->module, module) == 0)
            return true;
    }
    return false;
}

uint64_t module_watch_init_function(const struct module_watch *watch, const char *module,
                                    uint64_t time)
{
    uint64_t address = 0;
    FOR_EACH (struct change, change, watch->changes) {
        if (change->time <= time && change->module == module)
            address = change->init_function;
    }
    return address;
}

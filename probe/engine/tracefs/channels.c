#include "channels.h"

#include "kernel/memory_costs.h"
#include "kernel/running_kernel.h"

/* The time that the kernel needs to add a site grows with the number of sites in the event. */
enum { MOST_UPROBES_PER_CHANNEL = 4096 };
/* The kernel's default maxactive misses returns as soon as a few tasks sleep in the function. */
enum { USUAL_OPEN_RETURNS = 1024, FEWEST_OPEN_RETURNS = 16 };

/* Copying a stack to a ring takes about this long for each byte. */
static const double NANOSECONDS_PER_STACK_BYTE = 0.125;

static void clear_site(void *site)
{
    g_array_unref(((struct channel_site *)site)->groups);
}

static void free_channel(void *data)
{
    struct channel *channel = data;
    g_array_unref(channel->sites);
    g_clear_pointer(&channel->definitions, g_ptr_array_unref);
    event_format_free(channel->own_format);
    g_free(channel->kernel_condition);
    g_free(channel->file);
    g_free(channel->name);
    g_free(channel);
}

struct channels *channels_new(const struct tracefs *tracefs)
{
    struct channels *channels = g_new(struct channels, 1);
    *channels = (struct channels){
        .tracefs = tracefs,
        .all = g_ptr_array_new_with_free_func(free_channel),
        .layouts = g_ptr_array_new_with_free_func((GDestroyNotify)layout_free),
        .open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .user_returns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .links = ARRAY_OF(struct leased_link),
    };
    return channels;
}

void channels_free(struct channels *channels)
{
    g_ptr_array_unref(channels->all);
    g_ptr_array_unref(channels->layouts);
    g_hash_table_unref(channels->open);
    g_hash_table_unref(channels->user_returns);
    g_array_unref(channels->links);
    g_free(channels->name_prefix);
    g_free(channels);
}

static struct channel *new_channel(struct channels *channels, const char *key, enum probe_kind kind,
                                   const struct watch *watch)
{
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){
        .sampled = {.name = watch->name,
                    .stack_mode = watch->stack_mode,
                    .stack_bytes = watch->stack_bytes,
                    .is_user = kind == PROBE_USER,
                    .is_everywhere = watch->is_everywhere && kind == PROBE_KERNEL,
                    .is_hidden = watch->is_hidden,
                    .owner = channel},
        .kind = kind,
        .kernel_condition = g_strdup(watch->filter),
        .sites = ARRAY_OF(struct channel_site),
    };
    g_array_set_clear_func(channel->sites, clear_site);
    g_ptr_array_add(channels->all, channel);
    g_hash_table_insert(channels->open, g_strdup(key), channel);
    return channel;
}

/* Returns the path in a uprobe's "PATH:OFFSET"; NULL for a kprobe. */
static char *file_of(const struct probe_address *address)
{
    if (address->kind == PROBE_KERNEL)
        return NULL;
    return g_strndup(address->text, strrchr(address->text, ':') - address->text);
}

/* The key has everything in which the sites of one kernel event must agree. */
static char *channel_key(const struct probe_address *address, const struct layout *layout,
                         const struct watch *watch)
{
    g_autofree char *file = file_of(address);
    GString *key = g_string_new(NULL);

    g_string_printf(key, "%d %d %d %d %u %d %u %s %s", address->kind, address->is_return,
                    watch->is_hidden, watch->stack_mode, watch->stack_bytes, watch->is_everywhere,
                    watch->is_apart ? watch->group : 0, file ?: "", watch->filter ?: "");
    for (unsigned i = 0; i < layout->names->len; i++) {
        const char *fetch = layout->fetches->pdata[i];
        g_string_append_printf(key, " %s%s", (char *)layout->names->pdata[i],
                               strrchr(fetch, ':') ?: fetch);
    }
    return g_string_free(key, false);
}

/* One system call arms all the probes of an event, so events of kprobes are kept small. */
static bool is_full(const struct channel *channel)
{
    return channel->definitions->len ==
           (channel->kind == PROBE_USER ? MOST_UPROBES_PER_CHANNEL : MOST_QUICK_KPROBES);
}

/* The channel takes ownership of the definition. */
static void add_definition(struct channels *channels, struct channel *channel, char *definition)
{
    g_ptr_array_add(channel->definitions, definition);
    channels->site_count++;
    channels->kprobe_count += channel->kind == PROBE_KERNEL;
}

/* perf's handler takes about as long as one of ftrace's hooks. */
static void add_measured_site(struct channel *channel, const struct watch *watch, struct load trap)
{
    struct channel_site site = {.groups = ARRAY_OF(unsigned), .hit = trap};

    g_array_append_val(site.groups, watch->group);
    load_add(&site.hit, load_of_function_hook(), 1);
    if (stack_is_wanted(watch->stack_mode))
        site.hit.nanoseconds += watch->stack_bytes * NANOSECONDS_PER_STACK_BYTE;
    if (stack_is_wanted(watch->stack_mode) && channel->kind != PROBE_USER)
        load_add(&site.hit, load_of_kernel_stack(), 1);
    g_array_append_val(channel->sites, site);
}

static void add_program_site(struct channel *channel, GArray *groups)
{
    struct channel_site site = {.groups = g_array_ref(groups)};
    g_array_append_val(channel->sites, site);
}

void channels_add_site(struct channels *channels, const struct probe_address *address,
                       struct layout *layout, const struct watch *watch)
{
    g_autofree char *key = channel_key(address, layout, watch);
    struct channel *channel = g_hash_table_lookup(channels->open, key);
    GString *definition = g_string_new(address->text);

    if (!channel || is_full(channel)) {
        channel = new_channel(channels, key, address->kind, watch);
        channel->is_return = address->is_return;
        channel->file = file_of(address);
        channel->definitions = g_ptr_array_new_with_free_func(g_free);
    }
    for (unsigned i = 0; i < layout->names->len; i++)
        g_string_append_printf(definition, " %s=%s", (char *)layout->names->pdata[i],
                               (char *)layout->fetches->pdata[i]);
    add_definition(channels, channel, g_string_free(definition, false));
    add_measured_site(channel, watch, address->trap);
    g_ptr_array_add(channels->layouts, layout);
    if (address->kind == PROBE_USER && address->is_return)
        g_hash_table_add(channels->user_returns, g_strdup(address->text));
}

void channels_add_event(struct channels *channels, const struct existing_event *event,
                        const struct watch *watch)
{
    g_autofree char *key = g_strdup_printf("%d %s", watch->is_hidden, event->name);
    g_ptr_array_remove(channels->all, g_hash_table_lookup(channels->open, key));

    struct channel *channel =
        new_channel(channels, key, event->is_uprobe ? PROBE_USER : PROBE_KERNEL, watch);
    channel->existing = event;
    channel->owner = watch->owner;
    channel->name = g_strdup(strchr(event->name, ':') + 1);
    channel->format = event->format;
    channel->is_return = event->is_return;
    channel->sampled.is_tracepoint = !event->probes->len;
    add_measured_site(channel, watch,
                      event->is_uprobe ? (struct load){.stepped = 1} : load_of_function_hook());
    FOR_EACH_POINTER (const struct listed_probe, probe, event->probes) {
        if (!listed_probe_is_in_known_file(probe))
            continue;
        g_free(channel->file);
        channel->file = g_strdup(probe->base);
        if (probe->is_return)
            g_hash_table_add(channels->user_returns, g_strdup(probe->address_text));
    }
}

static struct channel *new_program_channel(struct channels *channels,
                                           const struct program_probes *probes)
{
    g_autofree char *key = g_strdup_printf("program %d", probes->program);
    struct probe_address first = {.kind = probes->is_user ? PROBE_USER : PROBE_KERNEL};
    struct channel *channel =
        new_channel(channels, key, first.kind, &(struct watch){.name = probes->name});

    channel->sampled.program = probes->program;
    channel->sampled.is_tracepoint = probes->tracepoint;
    channel->existing = probes->tracepoint;
    if (probes->tracepoint) {
        channel->format = probes->tracepoint->format;
        return channel;
    }
    first.text = probes->addresses->pdata[0];
    channel->is_return = probes->is_return;
    channel->file = file_of(&first);
    channel->definitions = g_ptr_array_new_with_free_func(g_free);
    return channel;
}

/* A tracepoint is one site, which stays for as long as any of its program's groups does. */
static void add_tracepoint_site(struct channel *channel, const GPtrArray *groups_of_points)
{
    g_autoptr(GArray) all = ARRAY_OF(unsigned);
    FOR_EACH_POINTER (const GArray, groups, groups_of_points)
        g_array_append_vals(all, groups->data, groups->len);
    add_program_site(channel, all);
}

void channels_add_program(struct channels *channels, const struct program_probes *probes)
{
    struct channel *channel = new_program_channel(channels, probes);
    if (probes->tracepoint)
        return add_tracepoint_site(channel, probes->groups);
    for (unsigned i = 0; i < probes->addresses->len; i++) {
        if (is_full(channel))
            channel = new_program_channel(channels, probes);
        add_definition(channels, channel, g_strdup(probes->addresses->pdata[i]));
        add_program_site(channel, probes->groups->pdata[i]);
    }
}

void channels_add_fprobes(struct channels *channels, const struct fprobes *fprobes)
{
    struct channel *channel = new_channel(channels, "fprobes", PROBE_FUNCTIONS,
                                          &(struct watch){.name = fprobes->watch->name});

    add_measured_site(channel, fprobes->watch, load_of_function_hook());
    channel->owner = fprobes->owner;
    channel->kernel_condition = g_strdup(fprobes->filter);
    channel->is_return = fprobes->is_return;
    channel->definitions = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_POINTER (const char, glob, fprobes->globs)
        add_definition(
            channels, channel,
            g_strconcat(glob, fprobes->is_return ? "%return " : " ", fprobes->fetches, NULL));
}

/* Returns the start of a definition: the kind of probe, and its maxactive. */
static GString *definition_start(const struct channels *channels, const struct channel *channel)
{
    bool is_fprobe = channel->kind == PROBE_FUNCTIONS;
    GString *start = g_string_new(is_fprobe ? "f" : channel->is_return ? "r" : "p");

    if (channel->is_return && channel->kind != PROBE_USER)
        g_string_append_printf(start, "%u", is_fprobe ? FPROBE_OPEN_CALLS : channels->open_returns);
    return start;
}

static bool define_site(struct channels *channels, struct channel *channel,
                        const struct attachment *attachment, GError **error)
{
    struct step step = {.phase = "Placing probes",
                        .done = channels->defined_count++,
                        .total = channels->site_count};
    g_autoptr(GString) line = definition_start(channels, channel);
    const char *definition = channel->definitions->pdata[channel->defined_count];

    channel->defined_count++;
    g_string_append_printf(line, ":%s/%s %s", undo_run_name(attachment->undo), channel->name,
                           definition);
    return checkpoint_pass(attachment->scope.checkpoint, step, error) &&
           probe_define(channels->tracefs, channel->kind, line->str, error);
}

static bool define_other_sites(struct channels *channels, struct channel *channel,
                               const struct attachment *attachment, GError **error)
{
    while (!channel->existing && channel->defined_count < channel->definitions->len) {
        if (!define_site(channels, channel, attachment, error))
            return false;
    }
    return true;
}

static bool define_first_site(struct channels *channels, struct channel *channel,
                              const struct attachment *attachment, GError **error)
{
    /* kprobe_profile lists events without their groups. */
    g_free(channel->name);
    channel->name = g_strdup_printf("%s%u", channels->name_prefix, channels->name_count);
    channels->name_count++;
    channel->defined_count = 0;
    return probe_note_event(attachment->undo, channel->kind, undo_run_name(attachment->undo),
                            channel->name, error) &&
           define_site(channels, channel, attachment, error);
}

/*
 * The kernel finds a site's event by a linear search of all sites, so the first uprobe of every
 * event is defined first. Kprobes keep their order, which decides the order of the hits at one
 * address.
 */
static bool define_probes(struct channels *channels, const struct attachment *attachment,
                          GError **error)
{
    const char *group = undo_run_name(attachment->undo);

    if (channels->kprobe_count > MOST_QUICK_KPROBES)
        undo_expect_slow_revert(attachment->undo);
    channels->name_prefix = g_strconcat(group, "_", NULL);
    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        if (channel->existing)
            continue;
        if (channel->kind == PROBE_FUNCTIONS)
            undo_expect_slow_revert(attachment->undo);
        if (!define_first_site(channels, channel, attachment, error) ||
            (channel->kind == PROBE_KERNEL &&
             !define_other_sites(channels, channel, attachment, error)))
            return false;
        channel->format = channel->own_format =
            (channel->sampled.program ? event_format_read_id : event_format_read)(
                channels->tracefs, group, channel->name, error);
        if (!channel->format)
            return false;
    }
    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        if (!define_other_sites(channels, channel, attachment, error))
            return false;
    }
    return true;
}

static uint64_t misses_of(const struct channels *channels, const struct channel *channel)
{
    bool is_kprobe = channel->kind == PROBE_KERNEL && !channel->sampled.is_tracepoint;
    return is_kprobe ? probe_misses(channels->tracefs, channel->name) : 0;
}

/* An interrupt does other tasks' work, even if cprobe is the task that it interrupted. */
static void filter_out_own_hits(struct channel *channel)
{
    g_autofree char *condition = g_steal_pointer(&channel->kernel_condition);
    g_autofree char *is_foreign =
        g_strdup_printf("(common_pid != %d || common_flags & %d)", getpid(), INTERRUPT_FLAGS);

    channel->kernel_condition =
        condition ? g_strdup_printf("(%s) && %s", condition, is_foreign) : g_strdup(is_foreign);
}

/* A kretprobe with a smaller pool misses more hits, but the kernel counts those. */
static bool take_memory(struct channels *channels, struct memory_budget *budget, GError **error)
{
    size_t bytes = (size_t)channels->site_count * PROBE_BYTES, returns = 0;

    FOR_EACH_POINTER (const struct channel, channel, channels->all) {
        if (channel->existing)
            continue;
        bytes += TRACE_EVENT_BYTES;
        if (channel->is_return && channel->kind == PROBE_KERNEL)
            returns += channel->definitions->len;
    }
    if (!memory_budget_take(budget, "probes", bytes, error))
        return false;
    if (!returns)
        return true;

    struct return_pool_cost pool = return_pool_cost();
    struct memory_request request = {.what = "kretprobe instances",
                                     .unit_bytes = returns * pool.instance_bytes,
                                     .wanted = USUAL_OPEN_RETURNS,
                                     .least = FEWEST_OPEN_RETURNS};
    if (memory_budget_take(budget, request.what, returns * pool.fixed_bytes, error))
        channels->open_returns = memory_budget_fit(budget, request, error);
    return channels->open_returns;
}

bool channels_define(struct channels *channels, const struct attachment *attachment, GError **error)
{
    /*
     * The filter uses the initial namespace's ids. In another namespace, the recorder drops
     * cprobe's own hits.
     */
    bool can_filter_own_hits = !attachment->scope.pid && running_kernel_shares_pids();

    if (!take_memory(channels, attachment->scope.budget, error) ||
        !define_probes(channels, attachment, error))
        return false;
    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        if (can_filter_own_hits && !channel->sampled.is_everywhere)
            filter_out_own_hits(channel);
        channel->earlier_misses = channel->existing ? misses_of(channels, channel) : 0;
        channel->sampled.id = channel->format->id;
        channel->sampled.condition = channel->kernel_condition;
    }
    return true;
}

/* The fields do not change, so the old format still decodes the records. */
bool channel_redefine(struct channels *channels, struct channel *channel,
                      const struct attachment *attachment, GError **error)
{
    if (!define_first_site(channels, channel, attachment, error) ||
        !define_other_sites(channels, channel, attachment, error))
        return false;
    struct event_format *format = event_format_read_id(
        channels->tracefs, undo_run_name(attachment->undo), channel->name, error);
    if (!format)
        return false;
    channel->sampled.id = format->id;
    event_format_free(format);
    FOR_EACH (struct channel_site, site, channel->sites)
        site->counted = 0;
    return true;
}

uint64_t channels_misses(const struct channels *channels)
{
    g_autofree char *own_names = g_strconcat(channels->name_prefix, "*", NULL);
    uint64_t misses = channels->kprobe_count ? probe_misses(channels->tracefs, own_names) : 0;

    FOR_EACH_POINTER (struct channel, channel, channels->all) {
        if (channel->existing)
            misses += misses_of(channels, channel) - channel->earlier_misses;
    }
    return misses;
}

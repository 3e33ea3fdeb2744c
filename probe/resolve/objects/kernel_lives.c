#include "kernel_lives.h"

#include "binary/symbols.h"

/* Kernels differ, so a row that cannot be planned is passed over. */
struct life_event {
    const char *type; /* NULL for every type */
    enum object_step step;
    const char *point;
    const char *arguments; /* the object, and then an original or a reason */
    /* The same as typed arguments, or NULL. The kernel skips fewer of the probes on those. */
    const char *raw_arguments;
    const char *condition; /* or NULL */
};

static const struct life_event life_events[] = {
    {.step = OBJECT_ENDS, .point = "kmem:kfree", .arguments = "ptr", .raw_arguments = "arg2"},
    {.step = OBJECT_ENDS,
     .point = "kmem:kmem_cache_free",
     .arguments = "ptr",
     .raw_arguments = "arg2"},
    /* The slab allocator has no tracepoint for objects that are freed in bulk, as by kfree_rcu().
     */
    {.step = OBJECT_REUSED, .point = "kmem:kmalloc", .arguments = "ptr", .raw_arguments = "arg2"},
    {.step = OBJECT_REUSED,
     .point = "kmem:kmem_cache_alloc",
     .arguments = "ptr",
     .raw_arguments = "arg2"},

    /* These types have caches of their own, which the slab allocator does not see. */
    {.type = "sk_buff",
     .step = OBJECT_ENDS,
     .point = "skb:kfree_skb",
     .arguments = "skbaddr reason"},
    {.type = "sk_buff", .step = OBJECT_ENDS, .point = "skb:consume_skb", .arguments = "skbaddr"},
    {.type = "sk_buff", .step = OBJECT_ENDS, .point = "__kfree_skb", .arguments = "skb"},
    {.type = "sk_buff", .step = OBJECT_ENDS, .point = "kfree_skb_partial", .arguments = "skb"},
    {.type = "sk_buff",
     .step = OBJECT_ENDS,
     .point = "napi_skb_free_stolen_head",
     .arguments = "skb"},
    {.type = "sk_buff",
     .step = OBJECT_COPIED,
     .point = "skb_clone%return",
     .arguments = "$retval skb"},
    {.type = "sk_buff",
     .step = OBJECT_COPIED,
     .point = "skb_copy%return",
     .arguments = "$retval skb"},
    {.type = "sk_buff",
     .step = OBJECT_COPIED,
     .point = "skb_copy_expand%return",
     .arguments = "$retval skb"},
    {.type = "sk_buff",
     .step = OBJECT_COPIED,
     .point = "__pskb_copy_fclone%return",
     .arguments = "$retval skb"},
    {.type = "bio",
     .step = OBJECT_ENDS,
     .point = "bio_put",
     .arguments = "bio",
     .condition = "!(bio->bi_flags & 1 << BIO_REFFED) || bio->__bi_cnt.counter == 1"},
    {.type = "bio", .step = OBJECT_ENDS, .point = "bio_uninit", .arguments = "bio"},
    {.type = "bio", .step = OBJECT_REUSED, .point = "bio_init", .arguments = "bio"},
    {.type = "request", .step = OBJECT_ENDS, .point = "blk_mq_free_request", .arguments = "rq"},
    {.type = "request", .step = OBJECT_ENDS, .point = "block:block_io_done", .arguments = "rq"},
    {.type = "page", .step = OBJECT_ENDS, .point = "kmem:mm_page_free", .arguments = "page"},
    {.type = "folio", .step = OBJECT_ENDS, .point = "kmem:mm_page_free", .arguments = "page"},
    /* An inode is inside a struct of its file system, so the address that is freed is another. */
    {.type = "inode", .step = OBJECT_ENDS, .point = "__destroy_inode", .arguments = "inode"},
};

/* Searching for a function that does not exist would also ask the modules and the workload. */
static bool may_exist(const struct object_request *request, const struct life_event *event)
{
    if (strchr(event->point, ':'))
        return true;
    const struct target *kernel = targets_get(request->targets, request->target, NULL);
    g_autofree char *name = g_strndup(event->point, strcspn(event->point, "%"));
    return kernel && symbol_named(kernel->image->binary, name, NULL);
}

static const struct plan *plan_event(const struct object_request *outer,
                                     const struct life_event *event, const char *arguments)
{
    g_autoptr(Diagnostics) ignored = diagnostics_new();
    g_autofree char *text = g_strdup_printf("%s %s", event->point, arguments);
    struct object_request request = *outer;
    struct condition *condition =
        event->condition ? ADOPT(outer->arena, condition_parse(event->condition), condition_free)
                         : NULL;

    request.target = (struct target_request){.kind = BINARY_KERNEL};
    request.options = (struct plan_options){.no_inlines = event->step == OBJECT_COPIED};
    request.diagnostics = ignored;
    return may_exist(&request, event) ? object_plan_spec(&request, text, condition, NULL) : NULL;
}

static void add_event(const struct object_planner *planner, const struct life_event *event)
{
    bool is_copy = event->step == OBJECT_COPIED;
    if (is_copy && planner->watched)
        return;
    const struct plan *raw =
        event->raw_arguments ? plan_event(planner->request, event, event->raw_arguments) : NULL;
    const struct plan *plan = raw ?: plan_event(planner->request, event, event->arguments);

    for (unsigned i = 0; plan && i < plan->sites->len; i++) {
        const struct site *site = &g_array_index(plan->sites, struct site, i);
        const struct capture *own[OBJECT_FIELD_COUNT] = {[OBJECT_FIELD_ADDRESS] =
                                                             capture_of_argument(site, 0)};

        own[is_copy ? OBJECT_FIELD_OTHER : OBJECT_FIELD_REASON] = capture_of_argument(site, 1);
        if (own[OBJECT_FIELD_ADDRESS])
            object_add_probe(planner, planner->watched ? WATCH_ENDS : event->step, site, own);
    }
}

void kernel_lives_add_unloading(const struct object_planner *planner, const char *module)
{
    g_autofree char *name = g_strescape(module, NULL);
    struct life_event event = {
        .point = "module:module_free",
        .condition =
            arena_adopt(planner->request->arena, g_strdup_printf("name == \"%s\"", name), g_free)};
    const struct plan *plan = plan_event(planner->request, &event, "");

    for (unsigned i = 0; plan && i < plan->sites->len; i++)
        object_add_probe(planner, WATCH_ENDS_ALL, &g_array_index(plan->sites, struct site, i),
                         (const struct capture *[OBJECT_FIELD_COUNT]){0});
}

static bool is_for_type(const struct life_event *event, const struct type *pointer)
{
    return event->type && type_goes_by(type_target(pointer), event->type);
}

void kernel_lives_add(const struct object_planner *planner, const struct type *pointer,
                      const struct spec *start)
{
    const struct life_event *end = life_events + G_N_ELEMENTS(life_events);
    bool has_own_events = false;

    for (const struct life_event *event = life_events; event < end; event++)
        has_own_events |= is_for_type(event, pointer);
    for (const struct life_event *event = life_events; event < end; event++) {
        /* Allocations are frequent, so they are probed only if nothing better is known. */
        bool applies = event->type ? is_for_type(event, pointer)
                                   : event->step == OBJECT_ENDS || !has_own_events;
        bool undoes_start =
            event->step == OBJECT_REUSED && start && strcmp(event->point, start->point_text) == 0;

        if (applies && !undoes_start)
            add_event(planner, event);
    }
}

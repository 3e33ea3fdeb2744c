/* Turns sites and tracepoints into the probes that the compiler takes. */
#include "bpf_engine_private.h"

#include "engine/event_fields.h"
#include "resolve/counterparts.h"
#include "runtime/return_hazards.h"

enum { MOST_NODES = 4000 };

struct capture_check {
    struct bpf_engine *own;
    const struct site *site;
    const char *limitation;
    bool is_too_complex, has_walk;
};

static const struct expr *find_address(const struct expr *expr)
{
    if (!expr || expr->op == EXPR_ADDRESS)
        return expr;
    return find_address(expr->a) ?: find_address(expr->b) ?: find_address(expr->c);
}

static void check_expr(const struct expr *expr, void *data)
{
    struct capture_check *check = data;
    struct host *host = &check->own->host;
    const struct site *site = check->site;
    const struct expr *address = expr->size <= MOST_NODES ? find_address(expr) : NULL;

    check->is_too_complex |= expr->size > MOST_NODES;
    check->has_walk |= expr->size <= MOST_NODES && expr_has_walk(expr);
    if (!address || !check->own->options.tracefs)
        return;
    if (!target_is_program(site->target) && !host_address(host, site->target, address->value))
        check->limitation = "is data whose address is hidden, or in a module that is not loaded";
    if (target_is_program(site->target) && site_has_return_probe(site) &&
        !host_can_identify_uprobes(host))
        check->limitation = "is a global in a return probe, on a kernel without BTF";
}

bool bpf_can_capture(const struct capabilities *capabilities, const struct site *site,
                     const struct capture *capture, GError **error)
{
    struct capture_check check = {.own = bpf_engine_of((const struct engine *)capabilities),
                                  .site = site};
    const struct shape *shape = capture_shape(site, capture);

    if (shape)
        shape_each_expr(shape, check_expr, &check);
    else
        check.limitation = "is a fetch or a type that only tracefs has";
    if (check.is_too_complex)
        return FAIL(error, ERROR_UNAVAILABLE, "needs an expression that is too large");
    if (check.has_walk && !capabilities->runs_walks)
        return FAIL(error, ERROR_UNAVAILABLE, "needs a loop, and so Linux 6.0 or later");
    if (!check.limitation)
        return true;
    g_autofree char *limitation = g_strdup_printf("'%s' %s.", capture->name, check.limitation);
    check.own->limitation =
        check.own->limitation ?: arena_keep_string(check.own->arena, limitation);
    return FAIL_WITH_HINT(error, ERROR_NEEDS_TRACEFS, "That needs --engine tracefs.", "%s",
                          check.limitation);
}

/* Sites are grouped into events exactly as the tracefs engine would group them. */
static char *layout_of(const struct site *site, const void *unused)
{
    GString *layout = g_string_new(NULL);
    FOR_EACH (struct capture, capture, site->captures) {
        if (capture->argument == COUNTERPART_OF_FIELD)
            continue;
        g_autofree char *type = form_name(capture->form);
        g_string_append_printf(layout, " %s=%s", capture->name, type);
    }
    return g_string_free(layout, false);
}

struct event_set *bpf_group(const struct engine *engine, struct plan *plan, GError **error)
{
    return event_set_new(plan, layout_of, NULL);
}

static void add_probe(struct bpf_engine *own, struct probe probe)
{
    if (probe.system_call)
        bpf_add_system_call(own, probe);
    else
        bpf_keep_probe(own, probe);
}

/*
 * Adds the probe that saves a site's values at the entry, and returns the kind of its spans. Sites
 * that need the same values from one entry share that probe.
 */
static unsigned add_save(struct bpf_engine *own, const struct probe *consumer)
{
    struct probe save = *consumer;
    g_autoptr(Assembly) code = assembly_new();

    save.target = consumer->link.home ?: consumer->target;
    save.address = consumer->link.address;
    save.is_save = true;
    save.is_return = false;
    save.marker = (struct sdt_marker){0};
    /* With a stack, the recorder counts the miss when it saves the return address. */
    save.counts_depth = consumer->is_return && probe_is_user(consumer) &&
                        !stack_is_wanted(consumer->watch.stack_mode);
    bpf_place_save(own, &save);
    emit_probe(&(struct emitter){.code = code, .host = &own->host}, &save, 0);

    struct bytes bytes = assembly_bytes(code);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA1, bytes.data, bytes.size);
    /* A return closes the span, so it can share only with the other exits of its own event. */
    g_autofree char *key = g_strdup_printf("%p %" PRIx64 " %d %u %s %s", (void *)save.target,
                                           save.address, save.watch.is_everywhere, save.watch.group,
                                           consumer->ends_call ? consumer->watch.name : "", digest);
    unsigned earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(own->saves, key));
    if (earlier && probe_is_in_code(&save))
        return earlier;
    save.span_kind =
        save.system_call ? bpf_kind_of_system_call(own, save.address, digest) : ++own->span_kinds;
    g_hash_table_insert(own->saves, g_steal_pointer(&key), KEY(save.span_kind));
    add_probe(own, save);
    return save.span_kind;
}

/*
 * A tallied probe reads only its keys and its amount. This also clears `is_tallied` if the kernel
 * cannot do the counting.
 */
static void keep_tallied_fields(GPtrArray *shapes, struct watch *watch)
{
    unsigned count = watch->key_count + watch->has_amount;
    g_autoptr(GPtrArray) last = g_ptr_array_new();

    for (unsigned i = shapes->len - MIN(count, shapes->len); watch->is_tallied && i < shapes->len;
         i++)
        g_ptr_array_add(last, shapes->pdata[i]);
    unsigned bytes = watch->is_tallied ? tally_key_bytes(last, watch->key_count) : 0;
    watch->is_tallied =
        bytes && bytes <= MOST_TALLY_KEY_BYTES && !stack_is_wanted(watch->stack_mode);
    if (watch->is_tallied)
        g_ptr_array_remove_range(shapes, 0, shapes->len - count);
}

/* A closing record also has the bytes that align its copy of the opening record. */
static struct pairing_trees pairing_of(const struct bpf_engine *own, const struct site *site,
                                       const struct watch *watch)
{
    const struct span_end *span = watch->span;
    struct pairing_trees trees = {0};

    for (unsigned i = 0; watch->object && !watch->object->watched && i <= OBJECT_FIELD_OTHER; i++) {
        const struct capture *pointer = &g_array_index(site->captures, struct capture, i);
        trees.key_words[i] = pointer->expr ? site_number_of(site, pointer) : NULL;
    }
    for (unsigned i = 0; span && i < MOST_SPAN_KEYS; i++)
        trees.key_words[i] = span_key_word(span->pairing, site, i);
    if (span && span->role == SPAN_CLOSES) {
        trees.condition = span_condition(span->pairing, site);
        trees.opening_bytes = own->opening_bytes + WORD_BYTES;
    }
    return trees;
}

static void note_opening_site(struct bpf_engine *own, const struct site *site, struct probe *probe)
{
    const struct capture *first = site_extra(site, 0);

    probe->first_carried = first ? first - (const struct capture *)site->captures->data : 0;
    probe->function = site->function;
    own->opening_bytes = MAX(own->opening_bytes, probe->layout->most_bytes);
}

bool bpf_add_site(struct engine *engine, const struct site *site, const struct watch *watch,
                  GError **error)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();
    struct probe probe = {.target = site->target,
                          .address = site->address,
                          .marker = site->marker,
                          .is_return = site_has_return_probe(site),
                          .ends_call = site->is_return,
                          .is_tested_by_entry = expr_contains(site->test, EXPR_SAVED),
                          .watch = *watch,
                          .link = site->link};

    FOR_EACH (struct capture, capture, site->captures) {
        struct shape shape = *capture_shape(site, capture);
        shape.name = capture->name;
        probe.has_raw_fetch |= capture->verbatim != NULL;
        if (capture->is_withheld)
            shape.when = expr_constant(own->arena, false);
        g_ptr_array_add(shapes, arena_copy(own->arena, &shape, sizeof(shape)));
    }
    if (watch->functions)
        probe.captures =
            arena_adopt(own->arena, g_array_ref(site->captures), (GDestroyNotify)g_array_unref);
    keep_tallied_fields(shapes, &probe.watch);
    struct lowering_request request = {.arena = own->arena,
                                       .shapes = shapes,
                                       .test = site->test,
                                       .pairing = pairing_of(own, site, watch),
                                       .watch = watch,
                                       .is_user = probe_is_user(&probe),
                                       .needs_entry = site->link.tracks_calls,
                                       .saves_addresses = site->link.home != NULL};
    if (site->tracepoint)
        bpf_prepare_tracepoint(own, site, &probe, shapes, &request);
    for (unsigned i = 0; i < HAZARD_COUNT && !site->tracepoint; i++)
        request.hazard_tests[i] = return_hazard_test(&own->host, own->arena, site, i);
    probe.layout = record_layout_new(&request);
    probe.span_condition = request.pairing.condition;
    if (probe_opens_spans(&probe))
        note_opening_site(own, site, &probe);
    if (probe.link.address && probe.layout->entry.inputs->len)
        probe.span_kind = add_save(own, &probe);
    add_probe(own, probe);
    return true;
}

/* If there is nothing to compute, perf delivers the event unchanged. */
void bpf_add_event(struct engine *engine, const struct existing_event *event,
                   const struct watch *watch)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    struct probe probe = {.tracepoint = event, .watch = *watch};
    struct shape record = shape_of_record(event->format, own->arena);
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();

    if (!watch->shapes)
        return own->tracefs_engine->operations->add_event(own->tracefs_engine, event, watch);
    for (unsigned i = own->probes->len; i-- > 0;) {
        if (((const struct probe *)own->probes->pdata[i])->tracepoint == event)
            g_ptr_array_remove_index(own->probes, i);
    }
    g_ptr_array_add(shapes, &record);
    g_ptr_array_extend(shapes, (GPtrArray *)watch->shapes, NULL, NULL);
    keep_tallied_fields(shapes, &probe.watch);
    probe.layout = record_layout_new(&(struct lowering_request){
        .arena = own->arena, .shapes = shapes, .test = watch->test, .watch = watch});
    add_probe(own, probe);
}

static bool add_return_address(struct engine *engine, const struct probe *of_return,
                               const struct watch *watch, GError **error)
{
    struct arena *trees = of_return->target->image->trees;
    const struct arch *arch = bpf_engine_of(engine)->host.arch;
    const struct expr *top = expr_register(trees, arch->stack_pointer);
    struct capture fields[] = {
        capture_of_address("address", arch->link_register >= 0
                                          ? expr_register(trees, arch->link_register)
                                          : expr_load(trees, top, sizeof(uint64_t))),
        capture_of_address("cprobe_frame", top)};
    g_autoptr(GArray) captures =
        g_array_append_vals(ARRAY_OF(struct capture), fields, G_N_ELEMENTS(fields));
    struct site site = {
        .target = of_return->target, .address = of_return->address, .captures = captures};

    struct watch own = *watch;

    own.group = of_return->watch.group;
    own.is_apart = of_return->watch.is_apart;
    return bpf_add_site(engine, &site, &own, error);
}

bool bpf_add_return_addresses(struct engine *engine, const struct watch *watch, GError **error)
{
    struct bpf_engine *own = bpf_engine_of(engine);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0, count = own->probes->len; i < count; i++) {
        const struct probe *probe = own->probes->pdata[i];
        if (probe->is_return && probe_is_user(probe) &&
            g_hash_table_add(
                seen, g_strdup_printf("%p %" PRIx64, (void *)probe->target, probe->address)) &&
            !add_return_address(engine, probe, watch, error))
            return false;
    }
    return own->tracefs_engine->operations->add_return_addresses(own->tracefs_engine, watch, error);
}

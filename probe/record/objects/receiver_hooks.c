#include "receiver_hooks.h"

#include "../hits/recorder_private.h"
#include "binary/symbols.h"
#include "kernel/bpf_links.h"
#include "resolve/follow_plan.h"
#include "resolve/kernel_functions.h"

/* The functions that have the pointer in the same register. */
struct hook {
    const struct object_probe *first;
    struct subscription subscription;
    struct function_set set;
};

struct receiver_hooks {
    const struct object_recording *request;
    struct recorder *recorder;
    struct arena *arena;
    bool can_hook;
    /* struct kernel_function by name, or NULL for a name that several have. It is read on demand.
     */
    GHashTable *by_name;
    GPtrArray *hooks;    /* struct hook */
    GPtrArray *left_out; /* const char * */
};

/* A hook has too few registers to unwind a stack from. */
struct receiver_hooks *receiver_hooks_new(const struct object_recording *request,
                                          struct recorder *recorder)
{
    struct arena *arena = request->recording->stream->arena;
    struct receiver_hooks hooks = {
        .request = request,
        .recorder = recorder,
        .arena = arena,
        .can_hook = !stack_is_wanted(
            subscription_for((struct stack_request){0}, request->stack).stack_mode),
        .hooks = arena_pointer_array(arena),
        .left_out = arena_pointer_array(arena)};

    return arena_copy(arena, &hooks, sizeof(hooks));
}

static void list_functions(struct receiver_hooks *hooks)
{
    struct symbolizer *symbolizer = hooks->recorder->symbolizer;

    hooks->by_name =
        ADOPT(hooks->arena, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_unref);
    hooks->can_hook =
        hooks->can_hook && bpf_can_link_functions() && symbolizer_sees_kernel(symbolizer);
    if (!hooks->can_hook)
        return;
    GArray *functions =
        ADOPT(hooks->arena, kernel_functions_list(symbolizer_kallsyms(symbolizer)), g_array_unref);
    FOR_EACH (struct kernel_function, function, functions)
        g_hash_table_insert(hooks->by_name, (void *)function->name,
                            g_hash_table_contains(hooks->by_name, function->name) ? NULL
                                                                                  : function);
}

static bool has_same_registers(const struct object_probe *a, const struct object_probe *b)
{
    for (unsigned i = OBJECT_FIELD_ADDRESS; i <= OBJECT_FIELD_OTHER; i++) {
        if (!expr_equal(g_array_index(a->site.captures, struct capture, i).expr,
                        g_array_index(b->site.captures, struct capture, i).expr))
            return false;
    }
    return true;
}

static struct hook *hook_for(struct receiver_hooks *hooks, const struct object_probe *probe,
                             const struct subscription *subscription)
{
    FOR_EACH_POINTER (struct hook, hook, hooks->hooks) {
        if (has_same_registers(hook->first, probe))
            return hook;
    }
    struct hook hook = {.first = probe,
                        .subscription = *subscription,
                        .set = {.addresses = arena_array(hooks->arena, sizeof(uint64_t)),
                                .cookies = arena_array(hooks->arena, sizeof(uint64_t))}};

    g_ptr_array_add(hooks->hooks, arena_copy(hooks->arena, &hook, sizeof(hook)));
    return hooks->hooks->pdata[hooks->hooks->len - 1];
}

void receiver_hooks_add(struct receiver_hooks *hooks, const struct object_probe *probe,
                        const struct subscription *subscription)
{
    if (!hooks->by_name)
        list_functions(hooks);
    const struct symbol *symbol = symbol_at(probe->site.target->image->binary, probe->site.entry);
    const struct kernel_function *function =
        symbol ? g_hash_table_lookup(hooks->by_name, symbol->name) : NULL;
    struct object_probe moved = *probe;

    if (function && function->takes_hook && follow_probe_fits_hook(probe)) {
        struct hook *hook = hook_for(hooks, probe, subscription);
        uint64_t index = probe - (const struct object_probe *)hooks->request->probes->data;

        g_array_append_val(hook->set.addresses, function->address);
        g_array_append_val(hook->set.cookies, index);
    } else if (follow_probe_fit_kprobe(&moved)) {
        recorder_add_one_of_many(hooks->recorder, &moved.site, subscription);
    } else if (!has_string(hooks->left_out, probe->site.function)) {
        g_ptr_array_add(hooks->left_out, (void *)probe->site.function);
    }
}

/* A hook's cookie is the index of its function's probe. It is the last field of a hit. */
void receiver_hooks_finish(struct receiver_hooks *hooks)
{
    FOR_EACH_POINTER (const struct hook, hook, hooks->hooks) {
        const struct site *first = &hook->first->site;
        struct capture cookie =
            capture_of_address("", expr_context(first->target->image->trees, CONTEXT_COOKIE));
        g_autoptr(GArray) captures = g_array_append_val(g_array_copy(first->captures), cookie);

        recorder_add_function_set(hooks->recorder,
                                  &(struct site){.target = first->target, .captures = captures},
                                  &hook->set, &hook->subscription);
    }
    g_autofree char *list = names_in_brief(hooks->left_out, MOST_NAMES_IN_MESSAGE);
    if (hooks->left_out->len)
        diagnostics_warn(
            hooks->request->recording->diagnostics, WARNING_MISSED_HITS, NULL,
            "these functions are not shown, because the kernel allows no probe in them: %s.", list);
}

const struct object_probe *receiver_of_hit(const struct object_recording *request,
                                           const struct event *hit)
{
    const struct object_probe *tagged = tag_of_hit(hit);

    return hit->field_count == tagged->site.captures->len
               ? tagged
               : &g_array_index(request->probes, struct object_probe,
                                hit->fields[hit->field_count - 1].number);
}

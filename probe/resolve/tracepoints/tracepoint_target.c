#include "tracepoint_target.h"

#include "../target/kernel_images.h"
#include "kernel/running_kernel.h"

static struct btf_types *types_of(struct targets *targets, const char *module)
{
    struct btf_types *kernel = kernel_btf(targets, NULL);
    if (!module || !kernel)
        return kernel;
    g_autoptr(GBytes) raw = running_kernel_btf(module);
    struct btf_types *own = raw ? btf_types_new(bytes_of(raw), kernel, module, NULL) : NULL;
    return own ? ADOPT(targets->arena, own, btf_types_free) : NULL;
}

bool tracepoint_target_check(struct targets *targets, GError **error)
{
    if (!targets->options.vmlinux)
        return true;
    if (!targets->options.must_be_running)
        return FAIL(error, ERROR_FAILED,
                    "Only the running kernel describes its tracepoints, so leave out -k.");
    return targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, error);
}

const struct tracepoint_target *tracepoint_target_get(struct targets *targets, const char *module)
{
    const char *name = g_intern_string(module ?: "the running kernel");
    if (!targets->tracepoint_targets)
        targets->tracepoint_targets =
            ADOPT(targets->arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    struct tracepoint_target *own = g_hash_table_lookup(targets->tracepoint_targets, name);
    if (own)
        return own;

    struct btf_types *types = types_of(targets, module);
    struct image *image =
        ADOPT(targets->arena, image_from_symbol_list(name, "", arch_of_host()), image_free);
    if (types)
        image_use_btf(image, types, btf_types_compiler(kernel_btf(targets, NULL)));
    own = arena_allocate(targets->arena, sizeof(*own));
    *own = (struct tracepoint_target){
        .target = {.set = targets, .image = image, .is_running = true, .descriptor = -1},
        .types = types};
    g_hash_table_insert(targets->tracepoint_targets, (void *)name, own);
    return own;
}

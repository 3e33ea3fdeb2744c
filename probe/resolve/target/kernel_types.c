#include "resolve/kernel_types.h"

#include "kernel_images.h"

const struct type *kernel_struct(struct targets *targets, const char *name)
{
    struct type_query query = {.keyword = "struct", .name = name};
    struct btf_types *btf = kernel_btf(targets, NULL);
    const struct target *kernel =
        btf ? NULL : targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, NULL);
    g_autoptr(GPtrArray) found = btf      ? btf_types_named(btf, &query)
                                 : kernel ? types_named(kernel->image->source, &query, NULL)
                                          : NULL;
    return found && found->len ? found->pdata[0] : NULL;
}

int64_t kernel_offset_of(struct targets *targets, const char *name, const char *path)
{
    return type_offset_of(targets->arena, kernel_struct(targets, name), path);
}

uint32_t kernel_variable_id(struct targets *targets, const char *name)
{
    struct btf_types *btf = kernel_btf(targets, NULL);
    return btf ? btf_variable_id(btf, name) : 0;
}

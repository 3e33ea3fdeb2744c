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

uint32_t kernel_kfunc_id(struct targets *targets, const char *name)
{
    struct btf_types *btf = kernel_btf(targets, NULL);
    return btf ? btf_function_id_named(btf, name) : 0;
}

static struct debug_source *btf_source_of(struct targets *targets, struct image *kernel)
{
    if (kernel->uses_btf)
        return kernel->source;
    struct btf_types *btf = kernel_btf(targets, NULL);

    if (btf && !kernel->prototypes)
        kernel->prototypes =
            btf_source_new(btf, &(struct btf_source_options){.binary = kernel->binary,
                                                             .trees = kernel->trees,
                                                             .compiler = btf_types_compiler(btf),
                                                             .how_to_get_dwarf = ""});
    return kernel->prototypes;
}

uint32_t kernel_function_id(struct targets *targets, const struct target *target, uint64_t address,
                            const struct prototype **prototype)
{
    const struct symbol *symbol = target->module ? NULL : symbol_at(target->image->binary, address);
    struct debug_source *source =
        symbol && symbol->address == address ? btf_source_of(targets, target->image) : NULL;

    return source ? btf_function_id(source, symbol, prototype) : 0;
}

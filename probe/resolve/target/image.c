#include "resolve/image.h"

static struct image *image_of(struct binary *binary, const struct debug_search *search)
{
    struct image *image = g_new(struct image, 1);
    *image = (struct image){.binary = binary, .trees = arena_new(), .arena = arena_new()};
    image->info = debug_info_new(binary, image->trees, search);
    image->source = debug_info_source(image->info);
    return image;
}

struct image *image_open(const char *path, const struct debug_search *search, GError **error)
{
    struct binary *binary = binary_open(path, &libdwfl_module_layout, error);
    return binary ? image_of(binary, search) : NULL;
}

struct image *image_from_symbol_list(const char *name, const char *list, const struct arch *arch)
{
    struct image *image = image_of(binary_from_symbol_list(name, list, arch), NULL);
    debug_info_rule_out(image->info, "A list of symbols has no debug information.");
    return image;
}

void image_use_btf(struct image *image, struct btf_types *types, enum compiler compiler)
{
    struct btf_source_options options = {.binary = image->binary,
                                         .trees = image->trees,
                                         .compiler = compiler,
                                         .how_to_get_dwarf = image->how_to_get_dwarf};
    image->source = btf_source_new(types, &options);
    image->uses_btf = true;
}

bool image_load_source(struct image *image, GError **error)
{
    return image->uses_btf || debug_info_load(image->info, error);
}

void image_free(struct image *image)
{
    if (!image)
        return;
    arena_free(image->arena);
    arena_free(image->trees);
    debug_info_free(image->info);
    binary_free(image->binary);
    g_free(image);
}

void image_pin(struct image *image)
{
    debug_info_pin(image->info);
}

bool image_has_changed(const struct image *image)
{
    return debug_info_has_changed(image->info);
}

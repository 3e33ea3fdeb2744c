/* The parts of planning patches that every architecture shares. */
#include "patches.h"

struct range patch_sites_in(const GArray *sites, uint64_t first, uint64_t last)
{
    return (struct range){.start = count_elements_up_to(sites, first - 1),
                          .end = count_elements_up_to(sites, last)};
}

struct range patch_sites_at(const GArray *sites, uint64_t address)
{
    return patch_sites_in(sites, address, address);
}

size_t recipe_bytes(const struct raw_layout *layout)
{
    return sizeof(layout->recipe) + layout->range_count * sizeof(*layout->ranges);
}

void recipes_append(struct patched_file *file, const GArray *sites, struct range indexes)
{
    for (size_t i = indexes.start; i < indexes.end; i++) {
        const struct raw_layout *layout = g_array_index(sites, struct patch_site, i).layout;

        g_byte_array_append(file->trampolines, (const void *)&layout->recipe,
                            sizeof(layout->recipe));
        g_byte_array_append(file->trampolines, (const void *)layout->ranges,
                            layout->range_count * sizeof(*layout->ranges));
    }
}

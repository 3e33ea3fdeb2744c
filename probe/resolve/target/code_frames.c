#include "resolve/code_frames.h"

#include "binary/symbols.h"
#include "dwarf/instances.h"

GArray *code_frames_at(struct image *image, uint64_t address)
{
    g_autoptr(GArray) chain = source_frames_at(image->info, address);
    GArray *frames = ARRAY_OF(struct code_frame);

    FOR_EACH (struct source_frame, level, chain) {
        struct code_frame frame = {.function = instance_qualified_name(level->instance),
                                   .file = level->position.file ? level->position.file->name : NULL,
                                   .line = level->position.line,
                                   .is_inlined = instance_is_inlined(level->instance)};
        g_array_append_val(frames, frame);
    }
    if (!frames->len) {
        const struct symbol *symbol = symbol_at(image->binary, address);
        g_autofree char *name = symbol ? symbol_display_name(symbol) : NULL;
        struct position position = source_position_at(image->info, address);
        struct code_frame frame = {.function = arena_keep_string(image->arena, name),
                                   .file = position.file ? position.file->name : NULL,
                                   .line = position.line};
        g_array_append_val(frames, frame);
    }
    return frames;
}

char *address_label(struct image *image, uint64_t address)
{
    const struct symbol *symbol = symbol_at(image->binary, address);
    if (!symbol)
        return g_strdup_printf("%#" PRIx64, address);
    g_autofree char *name = symbol_display_name(symbol);
    return g_strdup_printf("%s+%" PRIu64, name, address - symbol->address);
}

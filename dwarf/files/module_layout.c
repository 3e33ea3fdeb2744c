/* libdwfl lays out a module, and relocates its debug sections along with the rest. */
#include "../debug_info_private.h"

struct laid_out {
    Dwfl *dwfl;
    Dwfl_Module *module;
};

static int never_find_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                                const char *file, const char *link, GElf_Word crc, char **found)
{
    return -1;
}

static bool apply(struct elf_file *file, GError **error)
{
    static const Dwfl_Callbacks callbacks = {
        .find_debuginfo = never_find_debuginfo,
        .section_address = dwfl_offline_section_address,
    };
    struct laid_out *state = file->layout_state = g_new0(struct laid_out, 1);
    GElf_Addr bias;

    elf_end(g_steal_pointer(&file->elf));
    state->dwfl = dwfl_begin(&callbacks);
    state->module = dwfl_report_offline(state->dwfl, file->path, file->path, file->fd);
    if (state->module)
        file->fd = -1; /* libdwfl now owns it */
    dwfl_report_end(state->dwfl, NULL, NULL);
    if (state->module)
        file->elf = dwfl_module_getelf(state->module, &bias);
    return file->elf ||
           FAIL(error, ERROR_FAILED, "Cannot read the module %s: %s.", file->path, dwfl_errmsg(-1));
}

static void release(struct elf_file *file)
{
    dwfl_end(((struct laid_out *)file->layout_state)->dwfl);
    g_free(file->layout_state);
}

const struct module_layout libdwfl_module_layout = {.apply = apply, .release = release};

Dwfl_Module *laid_out_module(const struct elf_file *file)
{
    return ((const struct laid_out *)file->layout_state)->module;
}

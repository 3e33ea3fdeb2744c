#include "loaded_modules.h"

#include "binary/symbols.h"
#include "kernel/running_kernel.h"
#include "spec/filter.h"
#include "targets_private.h"

struct module {
    const char *name;
    struct elf_file file; /* has symbols and perhaps DWARF; `elf` is NULL if not found */
    GPtrArray *listed; /* const char *: its functions in /proc/kallsyms, once that has been read */
};

struct loaded_modules {
    GPtrArray *names;
    GArray *modules; /* struct module */
    bool has_files;
    struct image *symbols;
    GStringChunk *texts;
};

static void free_modules(void *data)
{
    struct loaded_modules *loaded = data;
    FOR_EACH (struct module, module, loaded->modules) {
        elf_file_close(&module->file);
        g_ptr_array_unref(module->listed);
    }
    g_array_unref(loaded->modules);
    g_ptr_array_unref(loaded->names);
    g_string_chunk_free(loaded->texts);
    image_free(loaded->symbols);
    g_free(loaded);
}

static struct loaded_modules *loaded_of(struct targets *targets)
{
    if (targets->loaded_modules)
        return targets->loaded_modules;
    struct loaded_modules *loaded = g_new(struct loaded_modules, 1);
    *loaded = (struct loaded_modules){.names = running_kernel_modules(),
                                      .modules = ARRAY_OF(struct module),
                                      .texts = g_string_chunk_new(4096)};
    g_ptr_array_sort(loaded->names, compare_strings);
    FOR_EACH_POINTER (const char, name, loaded->names) {
        struct module module = {.name = name, .listed = g_ptr_array_new()};
        g_array_append_val(loaded->modules, module);
    }
    targets->loaded_modules = arena_adopt(targets->arena, loaded, free_modules);
    return loaded;
}

const GPtrArray *loaded_module_names(struct targets *targets)
{
    return loaded_of(targets)->names;
}

static struct module *module_named(const struct loaded_modules *loaded, const char *name)
{
    const char **found = bsearch((const void *)&name, loaded->names->pdata, loaded->names->len,
                                 sizeof(name), compare_strings);
    return found ? &g_array_index(loaded->modules, struct module,
                                  found - (const char **)loaded->names->pdata)
                 : NULL;
}

/*
 * Opens a module's uncompressed file, if there is one. Reading a compressed file would be slower
 * than using kallsyms. `relative` is a path from modules.dep, such as "kernel/fs/xfs/xfs.ko.xz".
 */
static void open_uncompressed_file(struct module *module, const char *root, const char *release,
                                   const char *relative)
{
    static const char *const places[][2] = {
        {"/usr/lib/debug", ".ko"}, {"/usr/lib/debug", ".ko.debug"}, {"", ".ko"}};
    int stem = (int)(strstr(relative, ".ko") - relative);
    g_autofree char *id = running_kernel_build_id(module->name);

    for (size_t i = 0; i < G_N_ELEMENTS(places) && !module->file.elf; i++) {
        g_autofree char *path = g_strdup_printf("%s%s/lib/modules/%s/%.*s%s", root, places[i][0],
                                                release, stem, relative, places[i][1]);
        if (elf_file_open(&module->file, path, NULL, NULL) &&
            g_strcmp0(module->file.build_id, id) != 0)
            elf_file_close(&module->file);
    }
}

static void open_uncompressed_files(const struct targets *targets, struct loaded_modules *loaded)
{
    g_autofree char *release = running_kernel_release();
    g_autofree char *path = g_strdup_printf("/lib/modules/%s/modules.dep", release);
    g_autofree char *text = NULL;

    loaded->has_files = true;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *relative = strsep(&line, ":");
        g_autofree char *name = strstr(relative, ".ko") ? module_name_of_file(relative) : NULL;
        struct module *module = name ? module_named(loaded, name) : NULL;
        if (module && targets->options.search.root)
            open_uncompressed_file(module, targets->options.search.root, release, relative);
        if (module)
            open_uncompressed_file(module, "", release, relative);
    }
}

/*
 * A module's line in /proc/kallsyms is "ADDRESS t NAME\t[MODULE]". BPF programs and trampolines are
 * listed in the same way, and are skipped.
 */
struct image *loaded_module_symbols(struct targets *targets)
{
    struct loaded_modules *loaded = loaded_of(targets);
    if (loaded->symbols)
        return loaded->symbols;
    const char *text = loaded->names->len ? targets_kallsyms(targets) : "";
    g_autoptr(GString) lines = g_string_new(NULL);

    for (const char *tag = kallsyms_module_lines(text); (tag = strstr(tag, "\t[")); tag++) {
        const char *newline = memrchr(text, '\n', tag - text), *line = newline ? newline + 1 : text;
        g_autofree char *owner = g_strndup(tag + strlen("\t["), strcspn(tag + strlen("\t["), "]"));
        struct module *module = module_named(loaded, owner);
        const char *type = strchr(line, ' ') + 1, *name = type + strlen("t ");
        if (!module)
            continue;
        g_string_append_c(g_string_append_len(lines, line, tag - line), '\n');
        if (strchr("tTwW", *type))
            g_ptr_array_add(module->listed,
                            g_string_chunk_insert_len(loaded->texts, name, tag - name));
    }
    loaded->symbols = image_from_symbol_list("/proc/kallsyms", lines->str, arch_of_host());
    return loaded->symbols;
}

static bool symbol_matches(const struct sought *sought, const char *symbol)
{
    if (!sought->is_glob && *symbol != *sought->name)
        return false;
    g_autofree char *stem = g_strndup(symbol, symbol_stem_length(symbol));
    return sought->is_glob ? glob_matches(sought->name, stem)
                           : strcmp(sought->name, stem) == 0 || strcmp(sought->name, symbol) == 0;
}

static bool file_has_symbol(const struct elf_file *file, const struct sought *sought)
{
    struct bytes symbols = elf_file_section_bytes(file, ".symtab"),
                 names = elf_file_section_bytes(file, ".strtab");
    if (!names.size || names.data[names.size - 1])
        return false;
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.data + at, sizeof(symbol));
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_name < names.size &&
            symbol_matches(sought, (const char *)names.data + symbol.st_name))
            return true;
    }
    return false;
}

static bool has_symbol(struct targets *targets, const struct module *module,
                       const struct sought *sought)
{
    if (module->file.elf)
        return file_has_symbol(&module->file, sought);
    loaded_module_symbols(targets);
    FOR_EACH_POINTER (const char, name, module->listed) {
        if (symbol_matches(sought, name))
            return true;
    }
    return false;
}

/* The linker may store a string as the suffix of a longer one, so only its end can be matched. */
static bool has_string_in(const struct elf_file *file, const char *section, const char *text)
{
    struct bytes bytes = elf_file_section_bytes(file, section);
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text) + 1);
}

static bool has_debug_name(const struct elf_file *file, const struct sought *sought)
{
    if (sought->kind != SOUGHT_FILE)
        return !sought->is_glob && has_string_in(file, ".debug_str", sought->name);
    g_autofree char *name = g_path_get_basename(sought->name);
    return has_string_in(file, ".debug_line_str", name) || has_string_in(file, ".debug_line", name);
}

GPtrArray *loaded_modules_with(struct targets *targets, const struct sought *sought,
                               enum module_search search)
{
    struct loaded_modules *loaded = loaded_of(targets);
    bool has_symbols = sought->kind == SOUGHT_FUNCTION || sought->kind == SOUGHT_SYMBOL;
    GPtrArray *names = g_ptr_array_new();

    if (loaded->names->len && !loaded->has_files)
        open_uncompressed_files(targets, loaded);
    FOR_EACH (struct module, module, loaded->modules) {
        if ((has_symbols && has_symbol(targets, module, sought)) ||
            (search == BY_DEBUG_NAMES && has_debug_name(&module->file, sought)))
            g_ptr_array_add(names, (void *)module->name);
    }
    return names;
}

#include "kernel_images.h"

#include "kernel/running_kernel.h"

const char *targets_kallsyms(struct targets *targets)
{
    if (!targets->kallsyms)
        targets->kallsyms =
            arena_adopt(targets->arena, running_kernel_symbols() ?: g_strdup(""), g_free);
    return targets->kallsyms;
}

bool check_build(struct image *image, const char *running_id, const char *what, GError **error)
{
    const char *id = binary_build_id(image->binary);
    return !running_id || g_strcmp0(id, running_id) == 0 ||
           FAIL(error, ERROR_FAILED,
                "%s does not match the running %s: its build id is %s, not %s.",
                binary_path(image->binary), what, id ?: "missing", running_id);
}

struct image *open_of_kind(const char *path, enum binary_kind kind,
                           const struct debug_search *search, GError **error)
{
    g_autoptr(Image) image = image_open(path, search, error);
    if (image && binary_kind(image->binary) != kind)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s is not a %s. Give a program or library with -x, a vmlinux with -k, "
                         "and a module with -m.",
                         path, kind == BINARY_KERNEL ? "vmlinux" : "kernel module");
    return g_steal_pointer(&image);
}

static char *lines_of_module(const char *kallsyms, const char *module)
{
    g_autofree char *tag = g_strdup_printf("\t[%s]\n", module);
    GString *own = g_string_new(NULL);

    for (const char *line = kallsyms_module_lines(kallsyms), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        const char *tab = memchr(line, '\t', end - line);
        if (tab && strncmp(tab, tag, strlen(tag)) == 0)
            g_string_append_len(own, line, end + 1 - line);
    }
    return g_string_free(own, false);
}

struct image *open_kallsyms(struct targets *targets, const char *module)
{
    const char *kallsyms = targets_kallsyms(targets);
    g_autofree char *own = module ? lines_of_module(kallsyms, module)
                                  : g_strndup(kallsyms, kallsyms_module_lines(kallsyms) - kallsyms);
    return *own ? image_from_symbol_list(module ?: "/proc/kallsyms", own, arch_of_host()) : NULL;
}

struct debug_search kernel_debug_search(struct targets *targets)
{
    struct debug_search search = targets->options.search;
    if (!targets->downloads_kernel_dwarf && debug_files_can_be_downloaded())
        search.local_only |= kernel_btf(targets, NULL) != NULL;
    return search;
}

/* `path` is a vmlinux or a raw BTF file. */
static GBytes *btf_in_file(const char *path, GError **error)
{
    char *text;
    size_t size;
    if (is_raw_btf_file(path) && g_file_get_contents(path, &text, &size, NULL))
        return g_bytes_new_take(text, size);

    struct elf_file file;
    if (!elf_file_open(&file, path, NULL, error))
        return NULL;
    struct bytes section = elf_file_section_bytes(&file, ".BTF");
    GBytes *own = section.size ? g_bytes_new(section.data, section.size) : NULL;
    elf_file_close(&file);
    return own
               ?: FAIL_NULL(error, ERROR_NO_DEBUG_INFO,
                            "%s has no BTF: that needs CONFIG_DEBUG_INFO_BTF=y.", path);
}

static struct btf_types *load_kernel_btf(const struct targets *targets, GError **error)
{
    const char *path = targets->options.vmlinux;
    g_autoptr(GBytes) raw = path ? btf_in_file(path, error) : running_kernel_btf(NULL);
    if (!raw && !path)
        return FAIL_NULL(error, ERROR_NO_DEBUG_INFO,
                         "The running kernel has no BTF: that needs CONFIG_DEBUG_INFO_BTF=y.");
    return raw ? btf_types_new(bytes_of(raw), NULL, path ?: "the running kernel", error) : NULL;
}

static bool has_tried_btf(const struct targets *targets)
{
    return targets->kernel_btf || targets->kernel_btf_error;
}

static void keep_btf(struct targets *targets, struct btf_types *types)
{
    targets->kernel_btf = arena_adopt(targets->arena, types, (GDestroyNotify)btf_types_free);
}

static void *load_indexed_btf(void *data)
{
    struct targets *targets = data;
    struct btf_types *types = load_kernel_btf(targets, &targets->kernel_btf_error);

    if (types) {
        btf_types_compiler(types);
        btf_types_index_functions(types);
    }
    return types;
}

/* The kernel takes longer to print its symbols than cprobe takes over everything in its BTF. */
struct image *open_kallsyms_beside_btf(struct targets *targets)
{
    GThread *loader =
        has_tried_btf(targets) ? NULL : g_thread_try_new("btf", load_indexed_btf, targets, NULL);
    struct image *image = open_kallsyms(targets, NULL);

    if (loader)
        keep_btf(targets, g_thread_join(loader));
    return image;
}

struct btf_types *kernel_btf(struct targets *targets, GError **error)
{
    if (!has_tried_btf(targets))
        keep_btf(targets, load_kernel_btf(targets, &targets->kernel_btf_error));
    if (targets->kernel_btf_error)
        g_propagate_error(error, g_error_copy(targets->kernel_btf_error));
    return targets->kernel_btf;
}

void note_lack_of_dwarf(const struct targets *targets, struct image *image, const char *lead,
                        const char *release, const char *trouble)
{
    g_autofree char *package = release && *release
                                   ? g_strdup_printf(" (on Debian, linux-image-%s-dbg)", release)
                                   : g_strdup("");
    g_autofree char *how = targets->options.forces_btf
                               ? g_strdup("Leave out --btf.")
                               : g_strdup_printf("Install the debug package%s, give a vmlinux with "
                                                 "-k, or set DEBUGINFOD_URLS.%s%s",
                                                 package, trouble ? " " : "", trouble ?: "");
    g_autofree char *why = g_strdup_printf(
        "%s: this needs DWARF. %s", targets->options.forces_btf ? "BTF has no lines" : lead, how);

    image->how_to_get_dwarf = arena_keep_string(image->arena, how);
    debug_info_rule_out(image->info, why);
}

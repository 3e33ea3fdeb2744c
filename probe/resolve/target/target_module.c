/*
 * Finds a module's files, and checks that they match the loaded module. Without them, it falls back
 * on /proc/kallsyms and BTF.
 */
#include "kernel_images.h"

#include "binary/kernel_tables.h"
#include "binary/symbols.h"
#include "kernel/running_kernel.h"

enum { MOST_FOLDER_DEPTH = 16 };

char *module_name_of_file(const char *path)
{
    char *name = g_path_get_basename(path);
    name[strcspn(name, ".")] = '\0';
    return g_strdelimit(name, "-", '_');
}

static char *find_module_below(const char *folder, const char *module, unsigned depth)
{
    g_autoptr(GDir) entries = depth < MOST_FOLDER_DEPTH ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, entry, NULL);
        g_autofree char *name = module_name_of_file(entry);
        bool is_module = strstr(entry, ".ko");
        if (is_module && strcmp(name, module) == 0)
            return g_steal_pointer(&path);
        /* Symbolic links are skipped, because "build" and "source" lead to whole source trees. */
        char *found = is_module || g_file_test(path, G_FILE_TEST_IS_SYMLINK)
                          ? NULL
                          : find_module_below(path, module, depth + 1);
        if (found)
            return found;
    }
    return NULL;
}

static char *find_in_root(const char *root, const char *tree, const char *release,
                          const char *module)
{
    g_autofree char *folder = g_strconcat(root, tree, "/lib/modules/", release, NULL);
    g_autofree char *updates = g_build_filename(folder, "updates", NULL);
    return find_module_below(updates, module, 0) ?: find_module_below(folder, module, 0);
}

/* Returns the directory into which the file's kernel package was unpacked, or NULL. */
static char *package_root_of(const char *path)
{
    g_autofree char *real = path ? realpath(path, NULL) : NULL;
    const char *mark =
        real ? strstr(real, "/usr/lib/debug/") ?: strstr(real, "/lib/modules/") : NULL;
    return mark ? g_strndup(real, mark - real) : NULL;
}

/* `tree` is "" for the module itself, or "/usr/lib/debug" for its debug file. */
static char *find_module(struct targets *targets, const char *near, const char *tree,
                         const char *release, const char *module)
{
    g_autofree char *beside = package_root_of(near);
    const char *roots[] = {targets->options.search.root, beside, ""};
    char *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(roots) && release && !found; i++)
        found = roots[i] ? find_in_root(roots[i], tree, release, module) : NULL;
    return found;
}

static bool is_module_path(const char *name)
{
    return strchr(name, '/') || strstr(name, ".ko");
}

char *release_in_module_path(const char *name)
{
    g_autofree char *real = is_module_path(name) ? realpath(name, NULL) : NULL;
    const char *tree = real ? strstr(real, "/lib/modules/") : NULL;
    if (!tree)
        return NULL;
    tree += strlen("/lib/modules/");
    return g_strndup(tree, strcspn(tree, "/"));
}

/* Returns NULL without an error if there is no file. */
static struct image *open_module_file(struct targets *targets, const char *name, const char *module,
                                      const char *release, GError **error)
{
    bool is_path = is_module_path(name);
    const char *near = is_path ? name : targets->options.vmlinux;
    g_autofree char *debug_file = find_module(targets, near, "/usr/lib/debug", release, module);
    g_autofree char *path =
        is_path ? g_strdup(name) : find_module(targets, near, "", release, module);
    struct debug_search search = kernel_debug_search(targets);

    search.debug_file = debug_file;
    return path || debug_file ? open_of_kind(path ?: debug_file, BINARY_MODULE, &search, error)
                              : NULL;
}

static bool check_is_loaded_build(struct image *image, const char *module, GError **error)
{
    g_autofree char *id = binary_has_code(image->binary) ? running_kernel_build_id(module) : NULL;
    return check_build(image, id, "module", error);
}

/*
 * A module's BTF extends that of the kernel that it was built with. On another base, its string
 * offsets are wrong, so no prototype is found. A module with a .BTF.base section needs a newer
 * libbpf.
 */
static GBytes *module_btf(const struct targets *targets, const struct target *target)
{
    struct binary *binary = target->image->binary;
    bool is_of_running_kernel = !targets->options.vmlinux || target->is_running;
    bool is_as_loaded = target->is_loaded || !binary_file(binary)->elf;
    struct bytes own = elf_file_section_bytes(binary_file(binary), ".BTF");

    if (is_of_running_kernel && is_as_loaded)
        return running_kernel_btf(target->module);
    if (!own.size || elf_file_section_bytes(binary_file(binary), ".BTF.base").size)
        return NULL;
    return g_bytes_new(own.data, own.size);
}

static bool fall_back_on_btf(struct targets *targets, const struct target *target, GError **error)
{
    struct image *image = target->image;
    GError **if_forced = targets->options.forces_btf ? error : NULL;
    g_autoptr(GBytes) raw = module_btf(targets, target);
    struct btf_types *base = raw ? kernel_btf(targets, if_forced) : NULL;
    struct btf_types *types =
        base ? btf_types_new(bytes_of(raw), base, target->module, if_forced) : NULL;

    if (!raw)
        g_set_error(if_forced, CPROBE_ERROR, ERROR_NO_DEBUG_INFO,
                    "The module %s has no BTF that can be used.", target->module);
    if (types)
        image_use_btf(image, arena_adopt(image->arena, types, (GDestroyNotify)btf_types_free),
                      btf_types_compiler(base));
    return types || !targets->options.forces_btf;
}

static bool choose_debug_source(struct targets *targets, const struct target *target,
                                const char *release, const GError *file_error, GError **error)
{
    struct image *image = target->image;
    bool has_file = binary_file(image->binary)->elf;
    if (has_file && !targets->options.forces_btf && debug_info_is_at_hand(image->info))
        return true;

    g_autofree char *lead =
        has_file
            ? g_strdup_printf("The %s file has no debug information", binary_path(image->binary))
            : g_strdup_printf("Failed to find the path for the module %s", target->module);
    note_lack_of_dwarf(targets, image, lead, release,
                       file_error ? file_error->message : debug_info_trouble(image->info));
    return fall_back_on_btf(targets, target, error);
}

static bool fail_no_file(const char *name, const char *release, GError **error)
{
    return FAIL(error, ERROR_FAILED,
                "Failed to find the path for the module %s under /lib/modules/%s. Give its file "
                "with -m PATH; "
                "if it is built into the kernel, leave out -m.",
                name, release);
}

bool open_module(struct targets *targets, struct target_request request, const char *release,
                 struct target *target, GError **error)
{
    g_autoptr(GError) file_error = NULL;

    target->is_running = targets->options.must_be_running || request.is_loaded;
    target->module = module_name_of_file(request.name);
    target->image = open_module_file(targets, request.name, target->module, release, &file_error);
    char *own_name = target->image ? kernel_module_name(target->image->binary) : NULL;
    if (own_name) {
        g_free(target->module);
        target->module = own_name;
    }
    target->is_loaded = target->is_running && running_kernel_has_module(target->module);
    if (target->image && target->is_loaded &&
        !check_is_loaded_build(target->image, target->module, &file_error))
        g_clear_pointer(&target->image, image_free);

    /*
     * If the user did not name this module, a mismatch is not an error: its file may have been
     * upgraded since it was loaded.
     */
    if (file_error && !request.is_loaded)
        return error_pass(error, &file_error);
    if (!target->image && (!targets->options.vmlinux || target->is_running))
        target->image = open_kallsyms(targets, target->module);
    if (!target->image)
        return fail_no_file(request.name, release, error);
    if (!symbol_name_is_plain(target->module))
        return FAIL(error, ERROR_FAILED, "%s has a module name that tracefs does not accept.",
                    request.name);
    return choose_debug_source(targets, target, release, file_error, error);
}

/* Finding the files of a kernel and its modules, and holding them to the running build. */
#include "targets_private.h"

#include "binary/kernel_tables.h"
#include "binary/symbols.h"
#include "kernel/running_kernel.h"

enum { MOST_FOLDER_DEPTH = 16 };

const char *targets_kallsyms(struct targets *targets)
{
    if (!targets->kallsyms)
        targets->kallsyms = running_kernel_symbols() ?: g_strdup("");
    return targets->kallsyms;
}

static bool check_build(struct image *image, const char *running_id, const char *what,
                        GError **error)
{
    const char *id = binary_build_id(image->binary);
    return !running_id || g_strcmp0(id, running_id) == 0 ||
           FAIL(error, ERROR_FAILED,
                "%s does not match the running %s: its build id is %s, not %s.",
                binary_path(image->binary), what, id ?: "missing", running_id);
}

static struct image *open_of_kind(const char *path, enum binary_kind kind,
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

/* The lines of one module, or with NULL of the kernel proper. */
static struct image *open_kallsyms(struct targets *targets, const char *module, const char *why,
                                   GError **error)
{
    g_autofree char *text = g_strdup(targets_kallsyms(targets));
    g_autofree char *tag = module ? g_strdup_printf("\t[%s]", module) : NULL;
    g_autoptr(GString) own = g_string_new(NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line && g_strcmp0(strchr(line, '\t'), tag) == 0)
            g_string_append_c(g_string_append(own, line), '\n');
    }
    if (!own->len)
        return FAIL_NULL(error, ERROR_NO_DEBUG_INFO, "%s", why);
    return image_from_symbol_list(module ?: "/proc/kallsyms", own->str, why);
}

static GPtrArray *vmlinux_candidates(const char *root, const char *release, const char *id)
{
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},       {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/usr/lib/debug/boot/vmlinux-", ".debug"}, {"/boot/vmlinux-", ""},
        {"/lib/modules/", "/build/vmlinux"},        {"/lib/modules/", "/vmlinux"},
    };
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *roots[] = {root, ""};
    for (size_t r = !root; r < G_N_ELEMENTS(roots); r++) {
        for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
            g_ptr_array_add(paths,
                            g_strconcat(roots[r], places[i][0], release, places[i][1], NULL));
        g_ptr_array_add(paths, g_strconcat(roots[r], "/boot/vmlinux", NULL));
        if (id)
            g_ptr_array_add(paths, g_strdup_printf("%s/usr/lib/debug/.build-id/%.2s/%s.debug",
                                                   roots[r], id, id + 2));
    }
    /* A file in the current folder is believed only on the word of a build id. */
    if (id)
        g_ptr_array_add(paths, g_strdup("vmlinux"));
    return paths;
}

static struct image *find_running_kernel(struct targets *targets, const char *id, GError **error)
{
    const struct debug_search *search = &targets->options.search;
    g_autofree char *release = running_kernel_release();
    g_autoptr(GPtrArray) paths = vmlinux_candidates(search->root, release, id);
    g_autoptr(GError) complaint = NULL;

    for (unsigned i = 0; i <= paths->len; i++) {
        GError **first = complaint ? NULL : &complaint;
        g_autofree char *path =
            i < paths->len ? g_strdup(paths->pdata[i]) : debug_file_download(search, id, first);
        if (!path || !g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        g_autoptr(Image) image = open_of_kind(path, BINARY_KERNEL, search, first);
        if (image && check_build(image, id, "kernel", first))
            return g_steal_pointer(&image);
    }
    g_autofree char *why = g_strdup_printf(
        "Failed to find the path for the kernel: this needs its debug information. Install it "
        "(on Debian, linux-image-%s-dbg), give a vmlinux with -k, or set DEBUGINFOD_URLS.%s%s",
        release, complaint ? " " : "", complaint ? complaint->message : "");
    return open_kallsyms(targets, NULL, why, error);
}

bool open_kernel(struct targets *targets, const char *name, struct target *target, GError **error)
{
    target->is_running = !name || targets->options.must_be_running;
    g_autofree char *id = target->is_running ? running_kernel_build_id(NULL) : NULL;
    target->image = name ? open_of_kind(name, BINARY_KERNEL, &targets->options.search, error)
                         : find_running_kernel(targets, id, error);
    return target->image && (!name || check_build(target->image, id, "kernel", error));
}

/* "dm-crypt.ko.xz" is the module dm_crypt. */
static char *module_name_of_file(const char *path)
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
        /* "build" and "source" are links to whole source trees. */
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

/* The root of the unpacked packages that a file lies in, or NULL. */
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

static struct image *open_module_file(struct targets *targets, const char *name, const char *module,
                                      const char *release, GError **error)
{
    bool is_path = is_module_path(name);
    const char *near = is_path ? name : targets->options.vmlinux;
    g_autofree char *debug_file = find_module(targets, near, "/usr/lib/debug", release, module);
    g_autofree char *path =
        is_path ? g_strdup(name) : find_module(targets, near, "", release, module);
    struct debug_search search = targets->options.search;

    search.debug_file = debug_file;
    if (path || debug_file)
        return open_of_kind(path ?: debug_file, BINARY_MODULE, &search, error);
    g_autofree char *why = g_strdup_printf("Failed to find the path for the module %s under "
                                           "/lib/modules/%s. Give its file with -m PATH; "
                                           "if it is built into the kernel, leave out -m.",
                                           name, release);
    if (targets->options.vmlinux && !targets->options.must_be_running)
        return FAIL_NULL(error, ERROR_FAILED, "%s", why);
    return open_kallsyms(targets, module, why, error);
}

bool open_module(struct targets *targets, const char *name, const char *release,
                 struct target *target, GError **error)
{
    g_autofree char *guess = module_name_of_file(name);
    target->image = open_module_file(targets, name, guess, release, error);
    if (!target->image)
        return false;
    target->module = kernel_module_name(target->image->binary) ?: g_steal_pointer(&guess);
    if (!symbol_name_is_plain(target->module))
        return FAIL(error, ERROR_FAILED, "%s has a module name that tracefs cannot take.", name);
    target->is_running = targets->options.must_be_running;
    target->is_loaded = target->is_running && running_kernel_has_module(target->module);
    g_autofree char *id = target->is_loaded && binary_has_code(target->image->binary)
                              ? running_kernel_build_id(target->module)
                              : NULL;
    return check_build(target->image, id, "module", error);
}

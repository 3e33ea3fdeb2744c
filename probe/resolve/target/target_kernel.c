/*
 * Finds the kernel's vmlinux, and checks that it matches the running build. Without one, it falls
 * back on /proc/kallsyms and BTF.
 */
#include "kernel_images.h"

#include "binary/kernel_tables.h"
#include "kernel/running_kernel.h"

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
    /* A file in the current directory is trusted only if its build ID can be checked. */
    if (id)
        g_ptr_array_add(paths, g_strdup("vmlinux"));
    return paths;
}

/* `first_error` keeps the reason why the first file that existed was rejected. */
static struct image *open_if_running(const char *path, const char *id,
                                     const struct debug_search *search, GError **first_error)
{
    GError **first = *first_error ? NULL : first_error;
    if (!path || !g_file_test(path, G_FILE_TEST_EXISTS))
        return NULL;
    g_autoptr(Image) image = open_of_kind(path, BINARY_KERNEL, search, first);
    return image && check_build(image, id, "kernel", first) ? g_steal_pointer(&image) : NULL;
}

static struct image *find_vmlinux(struct targets *targets, const char *release,
                                  GError **first_error)
{
    struct debug_search search = kernel_debug_search(targets);
    g_autofree char *id = running_kernel_build_id(NULL);
    g_autoptr(GPtrArray) paths = vmlinux_candidates(search.root, release, id);

    FOR_EACH_POINTER (const char, path, paths) {
        struct image *image = open_if_running(path, id, &search, first_error);
        if (image)
            return image;
    }
    g_autofree char *download = debug_file_download(&search, id, *first_error ? NULL : first_error);
    return open_if_running(download, id, &search, first_error);
}

/* Symbol names and offsets still work without BTF, so its absence is an error only with --btf. */
static bool fall_back_on_btf(struct targets *targets, struct image *image, GError **error)
{
    struct btf_types *types = kernel_btf(targets, targets->options.forces_btf ? error : NULL);
    if (types)
        image_use_btf(image, types, btf_types_compiler(types));
    return types || !targets->options.forces_btf;
}

static bool choose_debug_source(struct targets *targets, struct image *image, GError **error)
{
    if (!targets->options.forces_btf && debug_info_is_at_hand(image->info))
        return true;
    g_autofree char *release = kernel_release(image->binary);
    g_autofree char *lead =
        g_strdup_printf("The %s file has no debug information", binary_path(image->binary));
    note_lack_of_dwarf(targets, image, lead, release, debug_info_trouble(image->info));
    return fall_back_on_btf(targets, image, error);
}

static bool open_running_kernel(struct targets *targets, struct target *target, GError **error)
{
    g_autofree char *release = running_kernel_release();
    g_autoptr(GError) first_error = NULL;

    target->image =
        targets->options.forces_btf ? NULL : find_vmlinux(targets, release, &first_error);
    if (target->image)
        return choose_debug_source(targets, target->image, error);
    target->image = open_kallsyms_beside_btf(targets);
    if (!target->image)
        return FAIL(error, ERROR_NO_DEBUG_INFO,
                    "Failed to find the path for the kernel, and /proc/kallsyms cannot be read. "
                    "Give a vmlinux with -k.");
    note_lack_of_dwarf(targets, target->image, "Failed to find the path for the kernel", release,
                       first_error ? first_error->message : NULL);
    return fall_back_on_btf(targets, target->image, error);
}

/*
 * BTF has no build ID, so the contents are compared. A kernel without BTF offers nothing to compare
 * with. That is just when a file is needed, so the file is then trusted.
 */
static bool is_of_running_kernel(const struct target *target, const char *path)
{
    g_autoptr(GBytes) running = running_kernel_btf(NULL);
    g_autofree char *given = NULL;
    size_t size = 0;

    if (!running)
        return target->is_running;
    g_file_get_contents(path, &given, &size, NULL);
    return size == g_bytes_get_size(running) &&
           memcmp(given, g_bytes_get_data(running, NULL), size) == 0;
}

static bool open_raw_btf(struct targets *targets, const char *path, struct target *target,
                         GError **error)
{
    struct btf_types *types = kernel_btf(targets, error);
    if (!types)
        return false;
    bool is_running = is_of_running_kernel(target, path);
    if (target->is_running && !is_running)
        return FAIL(error, ERROR_FAILED,
                    "%s does not match the running kernel, whose own BTF differs.", path);
    if (!btf_types_arch(types))
        return FAIL(error, ERROR_FAILED, "%s is not the BTF of an x86-64 or arm64 kernel.", path);

    target->image = is_running ? open_kallsyms(targets, NULL) : NULL;
    if (!target->image) {
        g_autofree char *list = btf_types_symbol_list(types);
        target->image = image_from_symbol_list(path, list, btf_types_arch(types));
        target->image->has_only_btf = true;
    }
    g_autofree char *lead = g_strdup_printf("%s is only BTF", path);
    note_lack_of_dwarf(targets, target->image, lead, NULL, NULL);
    return fall_back_on_btf(targets, target->image, error);
}

bool open_kernel(struct targets *targets, const char *name, struct target *target, GError **error)
{
    target->is_running = !name || targets->options.must_be_running;
    if (!name)
        return open_running_kernel(targets, target, error);
    if (is_raw_btf_file(name))
        return open_raw_btf(targets, name, target, error);

    struct debug_search search = kernel_debug_search(targets);
    g_autofree char *id = target->is_running ? running_kernel_build_id(NULL) : NULL;
    target->image = open_of_kind(name, BINARY_KERNEL, &search, error);
    return target->image && check_build(target->image, id, "kernel", error) &&
           choose_debug_source(targets, target->image, error);
}

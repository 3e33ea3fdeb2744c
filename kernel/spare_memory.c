#include "kernel/spare_memory.h"

/* The names of the files, and of the memory.stat keys, in one version of the memory controller. */
struct controller {
    const char *file_system;
    const char *name; /* in /proc/self/cgroup and the mount's options; empty in version 2 */
    const char *limits[2], *usage, *file_pages[2];
};

static const struct controller controllers[] = {
    {.file_system = "cgroup2",
     .name = "",
     .limits = {"memory.max", "memory.high"},
     .usage = "memory.current",
     .file_pages = {"active_file ", "inactive_file "}},
    {.file_system = "cgroup",
     .name = "memory",
     .limits = {"memory.limit_in_bytes"},
     .usage = "memory.usage_in_bytes",
     .file_pages = {"total_active_file ", "total_inactive_file "}},
};

/* The list is empty if the file cannot be read. */
static char **lines_of(const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit(text ?: "", "\n", -1);
}

/*
 * Returns the number after `label`, on the first line that starts with it. Returns `fallback` if
 * there is no such line, or if it has no number, as in "max".
 */
static size_t number_in(const char *folder, const char *name, const char *label, size_t fallback)
{
    g_auto(GStrv) lines = lines_of(folder, name);
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, label))
            continue;
        char *start = *line + strlen(label), *end;
        size_t number = g_ascii_strtoull(start, &end, 10);
        return end == start ? fallback : number;
    }
    return fallback;
}

static bool list_has(const char *list, const char *name)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    return g_strv_contains((const char *const *)items, name);
}

/* A line of /proc/self/cgroup is "NUMBER:CONTROLLERS:PATH". */
static char *own_cgroup(const char *root, const struct controller *controller)
{
    g_auto(GStrv) lines = lines_of(root, "proc/self/cgroup");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 3);
        if (g_strv_length(parts) == 3 &&
            (*controller->name ? list_has(parts[1], controller->name) : !*parts[1]))
            return g_strdup(parts[2]);
    }
    return NULL;
}

/* The page cache can be reclaimed, so it counts as free here, as it does in MemAvailable. */
static size_t headroom_in(const char *folder, const struct controller *controller)
{
    size_t limit = SIZE_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(controller->limits) && controller->limits[i]; i++)
        limit = MIN(limit, number_in(folder, controller->limits[i], "", SIZE_MAX));
    if (limit == SIZE_MAX)
        return limit;

    size_t used = number_in(folder, controller->usage, "", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(controller->file_pages); i++) {
        size_t cached = number_in(folder, "memory.stat", controller->file_pages[i], 0);
        used -= MIN(used, cached);
    }
    return limit - MIN(limit, used);
}

/*
 * Lowers `spare` to the headroom of a cgroup and of each ancestor. `path` is relative to the mount.
 */
static void apply_ancestor_limits(struct spare_memory *spare, const struct controller *controller,
                                  const char *mount_point, const char *path)
{
    g_autofree char *folder = g_strconcat(mount_point, strcmp(path, "/") == 0 ? "" : path, NULL);

    for (char *end = strchr(folder, '\0'); end && end >= folder + strlen(mount_point);
         end = strrchr(folder, '/')) {
        *end = '\0';
        size_t headroom = headroom_in(folder, controller);
        if (headroom >= spare->bytes)
            continue;
        g_free(spare->cgroup);
        *spare = (struct spare_memory){.bytes = headroom, .cgroup = g_strdup(folder)};
    }
}

/* Returns the part of `path` below `top`, or NULL if `path` is outside `top`. */
static const char *path_below(const char *top, const char *path)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    bool is_below = strncmp(path, top, length) == 0 && (path[length] == '/' || !path[length]);
    return is_below ? path + length : NULL;
}

/*
 * A line of /proc/self/mountinfo is "ID PARENT DEVICE TOP MOUNT-POINT ... - TYPE SOURCE OPTIONS".
 */
static void apply_controller_limits(struct spare_memory *spare, const char *root,
                                    const struct controller *controller)
{
    enum { TOP = 3, MOUNT_POINT = 4, TYPE = 0, OPTIONS = 2 };
    g_autofree char *cgroup = own_cgroup(root, controller);
    g_auto(GStrv) mounts = lines_of(root, "proc/self/mountinfo");

    for (char **mount = mounts; cgroup && *mount; mount++) {
        const char *dash = strstr(*mount, " - ");
        g_auto(GStrv) place = g_strsplit(*mount, " ", -1);
        g_auto(GStrv) kind = g_strsplit(dash ? dash + strlen(" - ") : "", " ", -1);
        if (g_strv_length(place) <= MOUNT_POINT || g_strv_length(kind) <= OPTIONS ||
            strcmp(kind[TYPE], controller->file_system) != 0 ||
            (*controller->name && !list_has(kind[OPTIONS], controller->name)))
            continue;
        g_autofree char *top = g_strcompress(place[TOP]);
        g_autofree char *unescaped = g_strcompress(place[MOUNT_POINT]);
        g_autofree char *mount_point = g_strconcat(root, unescaped, NULL);
        const char *path = path_below(top, cgroup);
        if (path)
            apply_ancestor_limits(spare, controller, mount_point, path);
    }
}

struct spare_memory spare_memory_find(const char *root)
{
    size_t free_kibibytes = sysconf(_SC_AVPHYS_PAGES) * (sysconf(_SC_PAGESIZE) >> 10);
    struct spare_memory spare = {
        .bytes = number_in(root, "proc/meminfo", "MemAvailable:", free_kibibytes) << 10};

    for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++)
        apply_controller_limits(&spare, root, &controllers[i]);
    return spare;
}

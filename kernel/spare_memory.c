#include "kernel/spare_memory.h"

/* What one version of the memory controller calls its files, and the counts in memory.stat. */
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

/* There are none if the file cannot be read. */
static char **lines_of(const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit(text ?: "", "\n", -1);
}

/* The number after the label, on the first line that starts with it. "max" is no number. */
static size_t number_in(const char *folder, const char *name, const char *label, size_t otherwise)
{
    g_auto(GStrv) lines = lines_of(folder, name);
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, label))
            continue;
        char *start = *line + strlen(label), *end;
        size_t number = g_ascii_strtoull(start, &end, 10);
        return end == start ? otherwise : number;
    }
    return otherwise;
}

static bool list_has(const char *list, const char *name)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    return g_strv_contains((const char *const *)items, name);
}

/* A line is "NUMBER:CONTROLLERS:PATH". */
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

/* The page cache counts as room, as it does in MemAvailable. */
static size_t room_in(const char *folder, const struct controller *controller)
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

/* `path` leads from the mount point to the cgroup. */
static void heed_ancestors(struct spare_memory *spare, const struct controller *controller,
                           const char *mount_point, const char *path)
{
    g_autofree char *folder = g_strconcat(mount_point, strcmp(path, "/") == 0 ? "" : path, NULL);

    for (char *end = strchr(folder, '\0'); end && end >= folder + strlen(mount_point);
         end = strrchr(folder, '/')) {
        *end = '\0';
        size_t room = room_in(folder, controller);
        if (room >= spare->bytes)
            continue;
        g_free(spare->cgroup);
        *spare = (struct spare_memory){.bytes = room, .cgroup = g_strdup(folder)};
    }
}

/* The rest of a path that is `top` or lies below it; or NULL. */
static const char *path_below(const char *top, const char *path)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    bool is_below = strncmp(path, top, length) == 0 && (path[length] == '/' || !path[length]);
    return is_below ? path + length : NULL;
}

/* A line is "ID PARENT DEVICE TOP MOUNT-POINT ... - TYPE SOURCE OPTIONS". */
static void heed_controller(struct spare_memory *spare, const char *root,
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
            heed_ancestors(spare, controller, mount_point, path);
    }
}

struct spare_memory spare_memory_find(const char *root)
{
    size_t free_kibibytes = sysconf(_SC_AVPHYS_PAGES) * (sysconf(_SC_PAGESIZE) >> 10);
    struct spare_memory spare = {
        .bytes = number_in(root, "proc/meminfo", "MemAvailable:", free_kibibytes) << 10};

    for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++)
        heed_controller(&spare, root, &controllers[i]);
    return spare;
}

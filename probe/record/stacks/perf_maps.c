#include "perf_maps.h"

#include "kernel/processes.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

/* The traced process writes the file, so it is not trusted. These limits bound its cost. */
enum { MOST_FILE_BYTES = 256 << 20, MOST_LINE_BYTES = 4096, MOST_INDEXED = 1 << 22 };
enum { MOST_CODE_BYTES = 1 << 28, REGION_BITS = 16, MOST_PROCESSES = 64, TAIL_BYTES = 256 };

struct line {
    uint64_t start, size;
    const char *name;
};

struct perf_map {
    int pid;
    unsigned space;   /* 0 until one of its tasks is seen */
    int folder;       /* the process's /tmp, or -1 */
    const char *path; /* the map's path, as the process sees it */
    uid_t owner;
    time_t start_time; /* An older file belongs to an earlier process with this id. */

    off_t offset;          /* of the first line that has not been read */
    char tail[TAIL_BYTES]; /* the bytes before `offset`, to detect a rewritten file */
    uint64_t read_at;
    GStringChunk *names;
    GArray *lines;
    unsigned first_new;  /* the first of the lines from the latest read */
    GHashTable *regions; /* by the high bits of an address: the indices (unsigned) of its lines */
    unsigned indexed;
};

struct perf_maps {
    GPtrArray *all; /* struct perf_map, the most recently used last */
    time_t started;
};

static void free_map(void *data)
{
    struct perf_map *map = data;
    close_descriptor(&map->folder);
    g_string_chunk_free(map->names);
    g_array_unref(map->lines);
    g_hash_table_unref(map->regions);
    g_free(map);
}

static char *read_proc_file(int pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

/* Returns the last number on a line of /proc/PID/status: the innermost id, or the fsuid. */
static int64_t last_number_of(const char *status, const char *key)
{
    const char *line = status ? strstr(status, key) : NULL;
    const char *end = line ? strchrnul(line + 1, '\n') : NULL;
    const char *last = line ? memrchr(line, '\t', end - line) : NULL;
    return last ? g_ascii_strtoll(last, NULL, 10) : -1;
}

/*
 * Returns the start time less one second, since file times and ticks are coarse; or 0 if unknown.
 */
static time_t start_time_of(int pid)
{
    enum { START_FIELD = 20 }; /* counted from the end of the name */
    g_autofree char *text = read_proc_file(pid, "stat");
    const char *fields = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) words = g_strsplit(fields ?: "", " ", START_FIELD + 2);
    struct timespec uptime;

    if (g_strv_length(words) <= START_FIELD || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return 0;
    return time(NULL) - uptime.tv_sec - 1 +
           g_ascii_strtoll(words[START_FIELD], NULL, 10) / sysconf(_SC_CLK_TCK);
}

/* No symbolic link may lead out of the process's root. */
static int open_tmp_in(const char *root)
{
    AUTO_CLOSE int folder = open(root, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return folder < 0 ? -1 : (int)syscall(SYS_openat2, folder, "tmp", &how, sizeof(how));
}

/*
 * For a process that has ended, the file must be root's or this user's, and written during the run.
 */
static struct perf_map *new_map(const struct perf_maps *maps, int pid)
{
    struct perf_map *map = g_new(struct perf_map, 1);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", live_thread_of(pid));
    g_autofree char *status = read_proc_file(pid, "status");
    int folder = status ? open_tmp_in(root) : -1;
    int64_t inner_pid = folder >= 0 ? last_number_of(status, "\nNStgid:") : -1;
    g_autofree char *path =
        g_strdup_printf("/tmp/perf-%" PRId64 ".map", inner_pid > 0 ? inner_pid : pid);

    *map = (struct perf_map){
        .pid = pid,
        .folder = folder >= 0 ? folder : open_tmp_in("/"),
        .path = g_intern_string(path),
        .owner = folder >= 0 ? (uid_t)last_number_of(status, "\nUid:") : geteuid(),
        .start_time = (folder >= 0 ? start_time_of(pid) : 0) ?: maps->started,
        .names = g_string_chunk_new(MOST_LINE_BYTES),
        .lines = ARRAY_OF(struct line),
        .regions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return map;
}

struct perf_maps *perf_maps_new(const GArray *pids)
{
    struct perf_maps *maps = g_new(struct perf_maps, 1);
    *maps = (struct perf_maps){.all = g_ptr_array_new_with_free_func(free_map),
                               .started = time(NULL) - 1};
    for (unsigned i = 0; pids && i < MIN(pids->len, MOST_PROCESSES); i++)
        g_ptr_array_add(maps->all, new_map(maps, g_array_index(pids, int, i)));
    return maps;
}

void perf_maps_free(struct perf_maps *maps)
{
    g_ptr_array_unref(maps->all);
    g_free(maps);
}

static struct perf_map *map_of(struct perf_maps *maps, const struct task *task)
{
    struct perf_map *map = NULL;

    for (unsigned i = maps->all->len; !map && i-- > 0;) {
        const struct perf_map *known = maps->all->pdata[i];
        if (known->pid == task->pid && (known->space == task->space || !known->space))
            map = g_ptr_array_steal_index(maps->all, i);
    }
    if (maps->all->len == MOST_PROCESSES)
        g_ptr_array_remove_index(maps->all, 0);
    map = map ?: new_map(maps, task->pid);
    map->space = task->space;
    g_ptr_array_add(maps->all, map);
    return map;
}

static void index_line(struct perf_map *map, struct line line)
{
    uint64_t last = (line.start + line.size - 1) >> REGION_BITS;

    for (uint64_t region = line.start >> REGION_BITS; region <= last; region++) {
        GArray *indices = g_hash_table_lookup(map->regions, KEY(region));
        if (!indices)
            g_hash_table_insert(map->regions, KEY(region), indices = ARRAY_OF(unsigned));
        g_array_append_val(indices, map->lines->len);
        map->indexed++;
    }
    g_array_append_val(map->lines, line);
}

static void add_line(struct perf_map *map, char *text)
{
    char *size, *name;
    struct line line = {.start = g_ascii_strtoull(text, &size, 16)};

    line.size = g_ascii_strtoull(size, &name, 16);
    if (size == text || *size != ' ' || *name != ' ' || !*g_strstrip(name) || !line.size ||
        line.size > MOST_CODE_BYTES)
        return;
    line.name = g_string_chunk_insert(map->names, name);
    index_line(map, line);
}

/* Opening a device or a FIFO can block or have side effects, so the file type is checked first. */
static int open_map(const struct perf_map *map)
{
    AUTO_CLOSE int handle =
        openat(map->folder, strrchr(map->path, '/') + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);
    struct stat status;

    if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mtime < map->start_time || (status.st_uid && status.st_uid != map->owner))
        return -1;
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Bytes that are missing from the file are set to zero. */
static void read_tail(int fd, off_t end, char tail[static TAIL_BYTES])
{
    size_t size = MIN(end, TAIL_BYTES);
    ssize_t length = pread(fd, tail, size, end - (off_t)size);
    memset(tail + MAX(length, 0), 0, TAIL_BYTES - MAX(length, 0));
}

/* An unfinished line is left for the next read, and an overlong line is truncated. */
static void read_new_lines(struct perf_map *map)
{
    AUTO_CLOSE int fd = open_map(map);
    g_autoptr(GString) line = g_string_new(NULL);
    char block[1 << 15];
    ssize_t size;

    map->read_at = g_get_monotonic_time() * 1000;
    map->first_new = map->lines->len;
    if (fd < 0)
        return;
    read_tail(fd, map->offset, block);
    if (memcmp(block, map->tail, TAIL_BYTES) != 0)
        map->offset = 0;
    for (off_t at = map->offset; at < MOST_FILE_BYTES && map->indexed < MOST_INDEXED &&
                                 (size = pread(fd, block, sizeof(block), at)) > 0;
         at += size) {
        for (ssize_t i = 0; i < size && map->indexed < MOST_INDEXED; i++) {
            if (block[i] == '\n') {
                add_line(map, line->str);
                g_string_truncate(line, 0);
                map->offset = at + i + 1;
            } else if (line->len < MOST_LINE_BYTES) {
                g_string_append_c(line, block[i]);
            }
        }
    }
    read_tail(fd, map->offset, map->tail);
}

/*
 * Code may be replaced, and the lines have no timestamps. Among the lines from before the latest
 * read, the last one applies. A newer line may have been written before or after the event, so a
 * conflicting one makes the name unknown.
 */
static const char *name_at(const struct perf_map *map, uint64_t address)
{
    const GArray *indices = g_hash_table_lookup(map->regions, KEY(address >> REGION_BITS));
    const char *name = NULL;

    for (unsigned i = indices ? indices->len : 0; i-- > 0;) {
        unsigned index = g_array_index(indices, unsigned, i);
        const struct line *line = &g_array_index(map->lines, struct line, index);
        if (address - line->start >= line->size)
            continue;
        if (name && strcmp(name, line->name) != 0)
            return NULL;
        name = line->name;
        if (index < map->first_new)
            break;
    }
    return name;
}

bool perf_maps_find(struct perf_maps *maps, const struct task *task, uint64_t address,
                    uint64_t time, struct generated_code *code)
{
    struct perf_map *map = map_of(maps, task);
    if (time > map->read_at)
        read_new_lines(map);
    *code =
        (struct generated_code){.name = g_intern_string(name_at(map, address)), .map = map->path};
    return code->name;
}

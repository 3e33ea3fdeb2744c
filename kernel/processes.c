#include "kernel/processes.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

GArray *threads_of(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GArray *threads = ARRAY_OF(int);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_array_append_val(threads, (int){(int)g_ascii_strtoll(name, NULL, 10)});
    return threads;
}

GArray *threads_of_all(const GArray *pids)
{
    GArray *all = ARRAY_OF(int);
    for (unsigned i = 0; pids && i < pids->len; i++) {
        g_autoptr(GArray) threads = threads_of(g_array_index(pids, int, i));
        g_array_append_vals(all, threads->data, threads->len);
    }
    return all;
}

/* These are field numbers of /proc/PID/stat, as in proc(5). */
enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_EXIT_STATUS = 52 };

/*
 * Returns the fields of /proc/PID/stat from the state onwards, or NULL. The command name before
 * them may contain spaces and parentheses.
 */
static char **read_stat(int pid, unsigned last_needed)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = name_end ? g_strsplit(name_end + strlen(") "), " ", -1) : NULL;
    return fields && g_strv_length(fields) > last_needed - STAT_STATE ? g_steal_pointer(&fields)
                                                                      : NULL;
}

static int stat_number(char **fields, unsigned field)
{
    return (int)g_ascii_strtoll(fields[field - STAT_STATE], NULL, 10);
}

bool zombie_status(int pid, int *status)
{
    g_auto(GStrv) fields = read_stat(pid, STAT_EXIT_STATUS);
    if (!fields || !strchr("ZX", **fields))
        return false;
    *status = stat_number(fields, STAT_EXIT_STATUS);
    return true;
}

/* Returns NULL if the file cannot be read. */
static char **split_proc_file(int tid, const char *name, const char *separator)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL)
               ? g_strsplit(g_strstrip(text), separator, -1)
               : NULL;
}

char *thread_status_field(int tid, const char *name)
{
    g_auto(GStrv) lines = split_proc_file(tid, "status", "\n");
    g_autofree char *label = g_strconcat(name, ":\t", NULL);

    for (char **line = lines; line && *line; line++) {
        if (g_str_has_prefix(*line, label))
            return g_strcompress(*line + strlen(label));
    }
    return NULL;
}

bool thread_has_own_filter(int tid)
{
    g_autofree char *mode = thread_status_field(tid, "Seccomp");
    if (g_strcmp0(mode, "0") == 0)
        return false;
    g_autofree char *theirs = thread_status_field(tid, "Seccomp_filters");
    g_autofree char *ours = thread_status_field(getpid(), "Seccomp_filters");

    return g_strcmp0(mode, "1") == 0 || g_strcmp0(theirs, ours) != 0;
}

/* The `syscall` file ends with the two registers, unless the thread is running by now. */
static void read_user_stack(int tid, size_t stack_bytes, struct thread_status *status)
{
    g_auto(GStrv) words = split_proc_file(tid, "syscall", " ");
    unsigned count = words ? g_strv_length(words) : 0;

    if (count < 3)
        return;
    status->stack_pointer = g_ascii_strtoull(words[count - 2], NULL, 16);
    status->program_counter = g_ascii_strtoull(words[count - 1], NULL, 16);
    status->stack = g_malloc(stack_bytes);

    struct iovec here = {.iov_base = status->stack, .iov_len = stack_bytes};
    struct iovec there = {.iov_base = KEY(status->stack_pointer), .iov_len = stack_bytes};
    ssize_t copied = process_vm_readv(tid, &here, 1, &there, 1, 0);

    status->stack_size = MAX(copied, 0);
    status->stack = g_realloc(status->stack, status->stack_size);
}

bool thread_status_read(int tid, size_t stack_bytes, struct thread_status *status)
{
    g_auto(GStrv) fields = read_stat(tid, STAT_STATE);

    *status = (struct thread_status){0};
    if (!fields || strchr("ZX", **fields))
        return false;
    status->is_blocked = **fields != 'R';
    if (!status->is_blocked)
        return true;
    status->kernel_frames = split_proc_file(tid, "stack", "[<0>] ");
    read_user_stack(tid, stack_bytes, status);
    return true;
}

void thread_status_clear(struct thread_status *status)
{
    g_strfreev(status->kernel_frames);
    g_free(status->stack);
}

static GHashTable *set_of_pids(const GArray *pids)
{
    GHashTable *set = g_hash_table_new(NULL, NULL);
    FOR_EACH (int, pid, pids)
        g_hash_table_add(set, GINT_TO_POINTER(*pid));
    return set;
}

/*
 * Maps each process id to an array of its children. It scans all of /proc, because not every kernel
 * has the `children` file.
 */
static GHashTable *read_children(void)
{
    GHashTable *children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        int pid = (int)g_ascii_strtoll(name, NULL, 10);
        g_auto(GStrv) fields = pid ? read_stat(pid, STAT_PARENT) : NULL;
        if (!fields || (**fields == 'Z' && task_has_ended(pid)))
            continue;
        void *parent = GINT_TO_POINTER(stat_number(fields, STAT_PARENT));
        if (!g_hash_table_contains(children, parent))
            g_hash_table_insert(children, parent, ARRAY_OF(int));
        g_array_append_val(g_hash_table_lookup(children, parent), pid);
    }
    return children;
}

GArray *descendants_of(const GArray *pids)
{
    g_autoptr(GHashTable) children = read_children();
    g_autoptr(GHashTable) seen = set_of_pids(pids);
    GArray *all = g_array_append_vals(ARRAY_OF(int), pids->data, pids->len);

    for (unsigned i = 0; i < all->len; i++) {
        GArray *own = g_hash_table_lookup(children, GINT_TO_POINTER(g_array_index(all, int, i)));
        for (unsigned j = 0; own && j < own->len; j++) {
            int child = g_array_index(own, int, j);
            if (g_hash_table_add(seen, GINT_TO_POINTER(child)))
                g_array_append_val(all, child);
        }
    }
    return g_array_remove_range(all, 0, pids->len);
}

int live_thread_of(int pid)
{
    g_autoptr(GArray) threads = threads_of(pid);
    FOR_EACH (int, thread, threads) {
        g_autofree char *program = g_strdup_printf("/proc/%d/exe", *thread);
        if (g_file_test(program, G_FILE_TEST_EXISTS))
            return *thread;
    }
    return pid;
}

/* kill() still succeeds on a zombie, so a process is tested by whether its pidfd is readable. */
bool task_has_ended(int id)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, id, 0);
    if (process >= 0)
        return poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, 0) > 0;
    return kill(id, 0) != 0 && errno == ESRCH;
}

static void clear_code(void *code)
{
    g_free(((struct mapped_code *)code)->path);
}

/* A line of /proc/PID/maps is "START-END r-xp OFFSET DEVICE INODE PATH". */
uint64_t process_mapping_start(int tid, uint64_t address)
{
    g_auto(GStrv) lines = split_proc_file(tid, "maps", "\n");

    for (char **line = lines; line && *line; line++) {
        char *dash;
        uint64_t start = g_ascii_strtoull(*line, &dash, 16);
        if (start <= address && address < g_ascii_strtoull(dash + 1, NULL, 16))
            return start;
    }
    return UINT64_MAX;
}

GArray *process_code(int pid)
{
    enum { RANGE, PERMISSIONS, OFFSET, DEVICE, INODE, PATH, WORDS };
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", live_thread_of(pid));
    g_autofree char *text = NULL;
    GArray *mappings = ARRAY_OF(struct mapped_code);

    g_array_set_clear_func(mappings, clear_code);
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) words = g_strsplit(line, " ", WORDS);
        if (g_strv_length(words) < PATH || !strchr(words[PERMISSIONS], 'x'))
            continue;
        char *dash;
        struct mapped_code code = {.start = g_ascii_strtoull(words[RANGE], &dash, 16),
                                   .file_offset = g_ascii_strtoull(words[OFFSET], NULL, 16),
                                   .inode = g_ascii_strtoull(words[INODE], NULL, 10),
                                   .path = g_strchug(g_strdup(words[PATH] ?: ""))};
        code.end = g_ascii_strtoull(dash + 1, NULL, 16);
        g_array_append_val(mappings, code);
    }
    return mappings;
}

char *process_file_link(int pid, uint64_t start, uint64_t end)
{
    return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, live_thread_of(pid), start,
                           end);
}

bool others_run_file(uint64_t inode, const GArray *pids)
{
    g_autoptr(GHashTable) own = set_of_pids(pids);
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        int other = (int)g_ascii_strtoll(name, NULL, 10);
        if (!other || g_hash_table_contains(own, GINT_TO_POINTER(other)))
            continue;
        g_autoptr(GArray) mappings = process_code(other);
        FOR_EACH (struct mapped_code, code, mappings) {
            if (code->inode == inode)
                return true;
        }
    }
    return !processes;
}

bool process_uses_userfaultfd(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/smaps", live_thread_of(pid));
    g_autofree char *text = NULL;

    /* The flags "um" and "ui" mark memory that is registered for missing and for minor faults. */
    return g_file_get_contents(path, &text, NULL, NULL) &&
           g_regex_match_simple("^VmFlags:.* u[mi] ", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

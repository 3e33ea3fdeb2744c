#include "kernel/processes.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

GArray *threads_of(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GArray *threads = ARRAY_OF(int);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_array_append_val(threads, (int){(int)g_ascii_strtoll(name, NULL, 10)});
    return threads;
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

/* A process that nobody has waited for can still be signalled, but its pidfd is readable. */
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

/* "START-END r-xp OFFSET DEVICE INODE PATH" */
GArray *process_code(int pid)
{
    enum { RANGE, RIGHTS, OFFSET, DEVICE, INODE, PATH, WORDS };
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", live_thread_of(pid));
    g_autofree char *text = NULL;
    GArray *mappings = ARRAY_OF(struct mapped_code);

    g_array_set_clear_func(mappings, clear_code);
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) words = g_strsplit(line, " ", WORDS);
        if (g_strv_length(words) < PATH || !strchr(words[RIGHTS], 'x'))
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

bool others_run_file(uint64_t inode, int pid)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        int other = (int)g_ascii_strtoll(name, NULL, 10);
        if (!other || other == pid)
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

    /* The flags of missing and of minor faults. */
    return g_file_get_contents(path, &text, NULL, NULL) &&
           g_regex_match_simple("^VmFlags:.* u[mi] ", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

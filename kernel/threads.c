/* A process's threads, as /proc lists them. */
#include "kernel/sampler.h"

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

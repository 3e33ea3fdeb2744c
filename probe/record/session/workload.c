#include "record/workload.h"

#include "base/open_files.h"
#include "kernel/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <sys/wait.h>

enum { PAUSE_MILLISECONDS = 25, GRACE_MILLISECONDS = 2000 };

/* A failed write must not kill cprobe, and waitpid() must be able to get the command's status. */
static void set_other_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

static G_NORETURN void run_when_released(const char *path, char **command, int gate)
{
    char go;
    interrupts_uncatch();
    open_files_restore_limit();
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
        execvp(path, command);
        int cause = errno;
        send(gate, &cause, sizeof(cause), MSG_NOSIGNAL);
    }
    _exit(127);
}

/* With Yama, only an ancestor may trace a process, unless the process names another. */
static void allow_helper(int gate)
{
    prctl(PR_SET_PTRACER, getppid());
    send(gate, "", 1, MSG_NOSIGNAL);
}

/* The child has a special name from the start, so probes can distinguish it from the command. */
static pid_t fork_waiting_command(void)
{
    char own_name[16] = "";
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, WAITING_COMMAND_NAME);
    pid_t child = fork();
    if (child != 0)
        prctl(PR_SET_NAME, own_name);
    return child;
}

static bool fork_command(struct workload *workload, GError **error)
{
    char **command = workload->options.command;
    /* Searching PATH here keeps the failed exec calls of execvp() out of the recording. */
    g_autofree char *path =
        strchr(*command, '/') ? g_strdup(*command) : g_find_program_in_path(*command);
    int ends[2];

    if (!path || access(path, X_OK) != 0)
        return FAIL(error, ERROR_FAILED, "Cannot run %s: %s.", *command,
                    path ? g_strerror(errno) : "command not found");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, ERROR_FAILED, "Cannot run %s: %s.", *command, g_strerror(errno));
    AUTO_CLOSE int childs_end = ends[1];
    workload->gate = ends[0];
    pid_t child = fork_waiting_command();
    if (child == 0) {
        close(workload->gate);
        if (workload->options.lets_helper_trace)
            allow_helper(childs_end);
        run_when_released(path, command, childs_end);
    }
    workload->child = MAX(child, 0);
    if (child > 0 && workload->options.lets_helper_trace)
        TEMP_FAILURE_RETRY(recv(workload->gate, &(char){0}, 1, 0));
    return child > 0 ||
           FAIL(error, ERROR_FAILED, "Cannot run %s: %s.", *command, g_strerror(errno));
}

static int open_cgroup(const char *root, const char *path)
{
    g_autofree char *whole = g_strconcat(root, path, NULL);
    AUTO_CLOSE int folder = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    bool is_cgroup = fstatfs(folder, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
    return is_cgroup ? fcntl(folder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
}

bool workload_choose_cgroup(struct workload_options *options, const char *path, GError **error)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};
    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
        int folder = open_cgroup(roots[i], path);
        if (folder < 0)
            continue;
        options->cgroup = folder;
        options->whole_system = true;
        return true;
    }
    return FAIL(error, ERROR_FAILED, "%s is no cgroup (version 2), here or below /sys/fs/cgroup.",
                path);
}

bool workload_takes_comm(const struct workload_options *options, const char *comm)
{
    enum { MOST_COMM_BYTES = 15 };
    return !options->comm || strncmp(options->comm, comm, MOST_COMM_BYTES) == 0;
}

GArray *workload_descendants(const GArray *pids)
{
    GArray *all = descendants_of(pids);
    /* Each search reads all of /proc, and most processes have no children. */
    if (!all->len)
        return all;
    g_autoptr(GArray) self = g_array_append_vals(ARRAY_OF(int), &(int){getpid()}, 1);
    g_autoptr(GArray) own = g_array_append_vals(descendants_of(self), self->data, self->len);

    for (unsigned i = all->len; i-- > 0;) {
        FOR_EACH (int, pid, own) {
            if (*pid != g_array_index(all, int, i))
                continue;
            g_array_remove_index(all, i);
            break;
        }
    }
    return all;
}

static bool watch_exit(struct workload *workload, int pid, GError **error)
{
    return exit_watch_add(workload->exits, pid) ||
           FAIL(error, ERROR_FAILED, "Cannot watch process %d: %s.", pid,
                errno == EINVAL || errno == ENOENT ? "that is a thread's id" : g_strerror(errno));
}

static bool choose_processes(struct workload *workload, GError **error)
{
    const struct workload_options *options = &workload->options;
    g_autoptr(GArray) pids = ARRAY_OF(int);

    for (unsigned i = 0; options->pid && i < options->pids->len; i++) {
        int pid = g_array_index(options->pids, int, i);
        /* A child may have ended since it was listed. */
        if (i && options->has_children && task_has_ended(pid))
            continue;
        if (!watch_exit(workload, pid, error))
            return false;
        g_array_append_val(pids, pid);
    }
    if (workload->child && !watch_exit(workload, workload->child, error))
        return false;
    if (workload->child && !pids->len)
        g_array_append_val(pids, workload->child);
    if (pids->len && !options->whole_system) {
        workload->watched = g_array_index(pids, int, 0);
        workload->watched_pids = g_steal_pointer(&pids);
    }
    return true;
}

struct workload *workload_new(const struct workload_options *options, GError **error)
{
    g_autoptr(Workload) workload = g_new(struct workload, 1);
    *workload =
        (struct workload){.options = *options, .exits = exit_watch_new(), .gate = -1, .end_fd = -1};
    if (options->command && !fork_command(workload, error))
        return NULL;
    if (!choose_processes(workload, error))
        return NULL;
    if ((workload->end_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot start recording: %s.", g_strerror(errno));
    set_other_signals();
    return g_steal_pointer(&workload);
}

bool workload_may_begin(GError **error)
{
    return !interrupt_signal() ||
           FAIL(error, ERROR_FAILED, "Interrupted before the recording began.");
}

static void end_command(struct workload *workload)
{
    int status;
    if (!workload->child)
        return;
    shutdown(workload->gate, SHUT_RDWR);
    /* Ctrl-C has reached the command too, which may be cleaning up. */
    bool ended_by_itself =
        exit_watch_await(workload->exits, workload->child,
                         interrupt_signal() == SIGINT ? GRACE_MILLISECONDS / 4 : 0);
    if (!ended_by_itself) {
        kill(workload->child, SIGTERM);
        exit_watch_await(workload->exits, workload->child, GRACE_MILLISECONDS);
    }
    /* A command that has ended may still be waiting for its tracer to collect it. */
    if (waitpid(workload->child, &status,
                ended_by_itself && workload->options.lets_helper_trace ? 0 : WNOHANG) > 0 &&
        ended_by_itself && !interrupt_signal())
        workload->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    workload->child = 0;
}

static int milliseconds_left(const struct workload *workload)
{
    int64_t left = (workload->deadline - g_get_monotonic_time() + 999) / 1000;
    return workload->deadline ? (int)CLAMP(left, 0, INT_MAX) : -1;
}

/* The recording ends with the command or, if there is none, with the last recorded process. */
static bool await_end(struct workload *workload)
{
    struct pollfd watched[] = {{.fd = exit_watch_descriptor(workload->exits), .events = POLLIN},
                               {.fd = workload->options.output_fd, .events = 0},
                               {.fd = workload->end_fd, .events = POLLIN},
                               {.fd = interrupt_descriptor(), .events = POLLIN}};

    poll(watched, G_N_ELEMENTS(watched), milliseconds_left(workload));
    /* Ctrl-C kills the command too, and that is not worth reporting. */
    if (interrupt_signal())
        return true;
    exit_watch_update(workload->exits, workload->options.killed);
    workload->has_exited = exit_watch_has_ended(workload->exits, workload->child);
    for (size_t i = 1; i < G_N_ELEMENTS(watched); i++) {
        if (watched[i].revents)
            return true;
    }
    return !milliseconds_left(workload) || workload->has_exited;
}

static void *watch(void *data)
{
    struct workload *workload = data;

    while (!await_end(workload))
        ;
    eventfd_write(workload->end_fd, 1);
    if (workload->take_off)
        workload->take_off(workload->state);
    end_command(workload);
    return NULL;
}

bool workload_release(struct workload *workload, void (*take_off)(void *state), void *state,
                      GError **error)
{
    int cause;
    interrupts_defer(workload->options.output_fd);
    if (!workload_may_begin(error))
        return false;
    if (workload->options.seconds > 0)
        workload->deadline =
            g_get_monotonic_time() + (int64_t)(workload->options.seconds * G_USEC_PER_SEC);
    if (workload->child) {
        send(workload->gate, "", 1, MSG_NOSIGNAL);
        if (read(workload->gate, &cause, sizeof(cause)) == sizeof(cause))
            return FAIL(error, ERROR_FAILED, "Cannot run %s: %s.", *workload->options.command,
                        g_strerror(cause));
    }
    workload->take_off = take_off;
    workload->state = state;
    workload->watcher = g_thread_new("cprobe", watch, workload);
    return true;
}

bool workload_continues(struct workload *workload, int fd)
{
    struct pollfd watched[] = {{.fd = workload->end_fd, .events = POLLIN},
                               {.fd = fd, .events = POLLIN}};
    poll(watched, G_N_ELEMENTS(watched), PAUSE_MILLISECONDS);
    return !watched[0].revents && !interrupt_signal();
}

int workload_finish(struct workload *workload)
{
    eventfd_write(workload->end_fd, 1);
    if (workload->watcher)
        g_thread_join(g_steal_pointer(&workload->watcher));
    end_command(workload);
    interrupts_resume();
    return workload->status;
}

void workload_free(struct workload *workload)
{
    if (!workload)
        return;
    workload_finish(workload);
    close_descriptor(&workload->gate);
    exit_watch_free(workload->exits);
    g_clear_pointer(&workload->watched_pids, g_array_unref);
    close_descriptor(&workload->end_fd);
    g_free(workload);
}

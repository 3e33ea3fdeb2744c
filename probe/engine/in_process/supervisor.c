#include "supervisor.h"

#include "kernel/janitor.h"
#include "traced_tasks.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define SUPERVISOR_NAME "probe-patcher"

/* The kernel detaches the tasks when this process ends, and keeps their uncollected signals. */
static void serve(const struct supervision *supervision)
{
    enum { IDLE_MILLISECONDS = 1000, MOST_STOPS_AT_ONCE = 256 };
    g_autoptr(TracedTasks) tasks = traced_tasks_new(supervision);
    struct signalfd_siginfo ignored;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    struct pollfd waits[] = {{.fd = supervision->socket, .events = POLLIN},
                             {.fd = signalfd(-1, &children, SFD_NONBLOCK), .events = POLLIN}};
    for (int stops = 0; !waits[0].revents;) {
        bool has_more = stops == MOST_STOPS_AT_ONCE;
        int tid, status;

        if (!poll(waits, G_N_ELEMENTS(waits), has_more ? 0 : IDLE_MILLISECONDS) && !has_more)
            traced_tasks_release_held(tasks);
        (void)!read(waits[1].fd, &ignored, sizeof(ignored));
        for (stops = 0;
             stops < MOST_STOPS_AT_ONCE && (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;
             stops++)
            traced_tasks_take(tasks, tid, status);
    }
}

static G_NORETURN void supervise(const struct supervision *supervision)
{
    become_helper(SUPERVISOR_NAME);
    /* An open pipe or probe would outlive cprobe here. */
    if (supervision->socket > 0)
        close_range(0, supervision->socket - 1, 0);
    close_range(supervision->socket + 1, UINT_MAX, 0);

    int cause = ptrace(PTRACE_SEIZE, supervision->command, NULL, TRACE_OPTIONS) == 0 ? 0 : errno;
    if (send(supervision->socket, &cause, sizeof(cause), MSG_NOSIGNAL) > 0 && !cause)
        serve(supervision);
    _exit(0);
}

bool supervisor_start(struct supervisor *supervisor, struct supervision supervision, GError **error)
{
    int ends[2], cause = ESRCH;

    supervision.reports = mmap(NULL, sizeof(struct report_queue), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (supervision.reports == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, ERROR_FAILED, "Cannot start recording: %s.", g_strerror(errno));
    supervision.socket = ends[1];
    *supervisor =
        (struct supervisor){.pid = fork(), .socket = ends[0], .reports = supervision.reports};
    if (supervisor->pid == 0)
        supervise(&supervision);
    if (supervisor->pid < 0)
        cause = errno;
    close(supervision.socket);
    TEMP_FAILURE_RETRY(recv(supervisor->socket, &cause, sizeof(cause), 0));
    return !cause ||
           FAIL(error, ERROR_FAILED,
                "The in-process engine cannot follow the command with ptrace: %s. A debugger may "
                "be tracing cprobe, or kernel.yama.ptrace_scope may forbid it.",
                g_strerror(cause));
}

void supervisor_stop(struct supervisor *supervisor)
{
    if (supervisor->pid <= 0)
        return;
    shutdown(supervisor->socket, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(supervisor->pid, NULL, 0));
    supervisor->pid = 0;
}

void supervisor_clear(struct supervisor *supervisor)
{
    if (!supervisor->reports)
        return;
    supervisor_stop(supervisor);
    close(supervisor->socket);
    munmap(supervisor->reports, sizeof(*supervisor->reports));
    *supervisor = (struct supervisor){0};
}

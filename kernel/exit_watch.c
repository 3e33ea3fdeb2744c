#include "kernel/exit_watch.h"

#include "kernel/processes.h"

#include <arpa/inet.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/*
 * The kernel wakes a pidfd's readers just before it notifies the connector, so allow for a delay.
 */
enum { CONNECTOR_DELAY_MILLISECONDS = 250, SIGNAL_BITS = 0x7f };

/* The kernel's struct pidfd_info, which the headers of older systems lack. */
struct process_information {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_PROCESS_INFORMATION _IOWR(0xff, 11, struct process_information)
enum { INFORMATION_HAS_STATUS = 1 << 3 };

struct process {
    int pid, descriptor;
    int signal; /* as reported by the connector; or 0 */
    bool has_ended;
};

struct exit_watch {
    GArray *processes;
    int epoll, connector;
};

static void clear_process(void *process)
{
    close_descriptor(&((struct process *)process)->descriptor);
}

struct exit_watch *exit_watch_new(void)
{
    struct exit_watch *watch = g_new(struct exit_watch, 1);
    *watch = (struct exit_watch){.processes = ARRAY_OF(struct process),
                                 .epoll = epoll_create1(EPOLL_CLOEXEC),
                                 .connector = -1};
    g_array_set_clear_func(watch->processes, clear_process);
    return watch;
}

enum { EVENT_OFFSET = NLMSG_HDRLEN + sizeof(struct cn_msg) };

static bool send_to_connector(int connector, enum proc_cn_mcast_op operation)
{
    uint8_t message[EVENT_OFFSET + sizeof(operation)];
    struct nlmsghdr header = {.nlmsg_len = sizeof(message), .nlmsg_type = NLMSG_DONE};
    struct cn_msg request = {.id = {.idx = CN_IDX_PROC, .val = CN_VAL_PROC},
                             .len = sizeof(operation)};

    memcpy(message, &header, sizeof(header));
    memcpy(message + NLMSG_HDRLEN, &request, sizeof(request));
    memcpy(message + EVENT_OFFSET, &operation, sizeof(operation));
    return send(connector, message, sizeof(message), 0) > 0;
}

void exit_watch_free(struct exit_watch *watch)
{
    if (watch->connector >= 0)
        send_to_connector(watch->connector, PROC_CN_MCAST_IGNORE);
    close_descriptor(&watch->connector);
    close_descriptor(&watch->epoll);
    g_array_unref(watch->processes);
    g_free(watch);
}

/*
 * The connector reports every fork, exec and exit, so a socket filter drops the rest. Classic BPF
 * loads words in network byte order, hence htonl().
 */
static bool keep_only_deaths_by_signal(int connector)
{
    struct sock_filter instructions[] = {
        {.code = BPF_LD | BPF_W | BPF_ABS, .k = EVENT_OFFSET + offsetof(struct proc_event, what)},
        {.code = BPF_JMP | BPF_JEQ | BPF_K, .k = htonl(PROC_EVENT_EXIT), .jf = 3},
        {.code = BPF_LD | BPF_W | BPF_ABS,
         .k = EVENT_OFFSET + offsetof(struct proc_event, event_data.exit.exit_code)},
        {.code = BPF_JMP | BPF_JSET | BPF_K, .k = htonl(SIGNAL_BITS), .jf = 1},
        {.code = BPF_RET | BPF_K, .k = UINT32_MAX},
        {.code = BPF_RET | BPF_K, .k = 0}};
    struct sock_fprog filter = {.len = G_N_ELEMENTS(instructions), .filter = instructions};
    return setsockopt(connector, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0;
}

static bool add_to_epoll(const struct exit_watch *watch, int descriptor)
{
    return epoll_ctl(watch->epoll, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static void open_connector(struct exit_watch *watch)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC};
    AUTO_CLOSE int connector =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR);

    if (connector >= 0 && keep_only_deaths_by_signal(connector) &&
        bind(connector, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        add_to_epoll(watch, connector) && send_to_connector(connector, PROC_CN_MCAST_LISTEN))
        watch->connector = g_steal_fd(&connector);
}

static bool is_own_child(int pid)
{
    siginfo_t unused;
    return waitid(P_PID, pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool exit_watch_add(struct exit_watch *watch, int pid)
{
    AUTO_CLOSE int descriptor = (int)syscall(SYS_pidfd_open, pid, 0);
    if (descriptor < 0 || watch->epoll < 0 || !add_to_epoll(watch, descriptor))
        return false;
    if (watch->connector < 0 && !is_own_child(pid) &&
        ioctl(descriptor, GET_PROCESS_INFORMATION, &(struct process_information){0}) != 0)
        open_connector(watch);
    struct process process = {.pid = pid, .descriptor = g_steal_fd(&descriptor)};
    g_array_append_val(watch->processes, process);
    return true;
}

int exit_watch_descriptor(const struct exit_watch *watch)
{
    return watch->epoll;
}

static bool is_readable(int descriptor, int milliseconds)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds) > 0;
}

static void read_connector(const struct exit_watch *watch)
{
    uint8_t message[EVENT_OFFSET + sizeof(struct proc_event)];
    struct proc_event event;

    while (watch->connector >= 0 && recv(watch->connector, message, sizeof(message), 0) > 0) {
        memcpy(&event, message + EVENT_OFFSET, sizeof(event));
        FOR_EACH (struct process, process, watch->processes) {
            if (process->pid == event.event_data.exit.process_tgid)
                process->signal = (int)event.event_data.exit.exit_code & SIGNAL_BITS;
        }
    }
}

/* Returns 0 if the process exited normally, or if its status is not available. */
static int fatal_signal_of(const struct exit_watch *watch, const struct process *process)
{
    struct process_information information = {.mask = INFORMATION_HAS_STATUS};
    int status;

    if (zombie_status(process->pid, &status))
        return status & SIGNAL_BITS;
    if (ioctl(process->descriptor, GET_PROCESS_INFORMATION, &information) == 0 &&
        (information.mask & INFORMATION_HAS_STATUS))
        return information.status & SIGNAL_BITS;
    if (!process->signal && watch->connector >= 0 &&
        is_readable(watch->connector, CONNECTOR_DELAY_MILLISECONDS))
        read_connector(watch);
    return process->signal;
}

void exit_watch_update(struct exit_watch *watch, GArray *killed)
{
    read_connector(watch);
    FOR_EACH (struct process, process, watch->processes) {
        if (process->has_ended || !is_readable(process->descriptor, 0))
            continue;
        process->has_ended = true;
        epoll_ctl(watch->epoll, EPOLL_CTL_DEL, process->descriptor, NULL);
        struct killed_process death = {.pid = process->pid,
                                       .signal = fatal_signal_of(watch, process)};
        if (death.signal)
            g_array_append_val(killed, death);
    }
}

bool exit_watch_has_ended(const struct exit_watch *watch, int pid)
{
    FOR_EACH (struct process, process, watch->processes) {
        if ((!pid || process->pid == pid) && !process->has_ended)
            return false;
    }
    return watch->processes->len;
}

bool exit_watch_await(const struct exit_watch *watch, int pid, int milliseconds)
{
    FOR_EACH (struct process, process, watch->processes) {
        if (process->pid == pid)
            return is_readable(process->descriptor, milliseconds);
    }
    return false;
}

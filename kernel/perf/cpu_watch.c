#include "cpu_watch.h"

#include "base/base.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#define CPU_ONLINE "online@/devices/system/cpu/cpu"

enum { KERNEL_UEVENT_GROUP = 1 };

int cpu_watch_open(void)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENT_GROUP};
    int watch =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);

    if (watch < 0 || bind(watch, (struct sockaddr *)&address, sizeof(address)) == 0)
        return watch;
    close(watch);
    return -1;
}

int cpu_watch_next(int watch)
{
    /* Only the start of a uevent, "ACTION@PATH", is needed. */
    char heading[64] = "";
    while (recv(watch, heading, sizeof(heading) - 1, 0) > 0) {
        if (g_str_has_prefix(heading, CPU_ONLINE))
            return (int)g_ascii_strtoll(heading + strlen(CPU_ONLINE), NULL, 10);
    }
    return -1;
}

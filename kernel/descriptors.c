#include "kernel/descriptors.h"

#include <sys/socket.h>

/* The kernel's SCM_MAX_FD. */
enum { MOST_PER_MESSAGE = 253 };

/* Descriptors can travel only along with some data. */
struct envelope {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_PER_MESSAGE * sizeof(int))];
    char byte;
    struct iovec data;
};

static struct msghdr message_in(struct envelope *envelope, unsigned count)
{
    *envelope = (struct envelope){.data = {.iov_base = &envelope->byte, .iov_len = 1}};
    return (struct msghdr){.msg_iov = &envelope->data,
                           .msg_iovlen = 1,
                           .msg_control = envelope->control,
                           .msg_controllen = CMSG_SPACE(count * sizeof(int))};
}

static void send_some(int socket, const int *descriptors, unsigned count)
{
    struct envelope envelope;
    struct msghdr message = message_in(&envelope, count);
    struct cmsghdr *rights = (void *)envelope.control;

    rights->cmsg_len = CMSG_LEN(count * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), descriptors, count * sizeof(int));
    sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void descriptors_send(int socket, const int *descriptors, unsigned count)
{
    for (unsigned first = 0; first < count; first += MOST_PER_MESSAGE)
        send_some(socket, descriptors + first, MIN(count - first, MOST_PER_MESSAGE));
}

int descriptor_receive(int socket)
{
    struct envelope envelope;
    struct msghdr message = message_in(&envelope, 1);
    int descriptor = -1;

    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&message))
        memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(descriptor));
    return descriptor;
}

GArray *probe_descriptors(void)
{
    static const char *const kinds[] = {"anon_inode:[perf_event]", "anon_inode:bpf_link",
                                        "anon_inode:bpf-link", NULL};
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    GArray *descriptors = ARRAY_OF(int);

    for (const char *number; folder && (number = g_dir_read_name(folder));) {
        g_autofree char *link = g_strconcat("/proc/self/fd/", number, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (target && g_strv_contains(kinds, target))
            g_array_append_val(descriptors, (int){(int)g_ascii_strtoll(number, NULL, 10)});
    }
    return descriptors;
}

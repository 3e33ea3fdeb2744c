#include "kernel/descriptors.h"

#include <sys/socket.h>

/* This is the kernel's SCM_MAX_FD. */
enum { MOST_PER_MESSAGE = 253 };

/* A message that carries descriptors must also carry at least one byte of data. */
struct message_storage {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_PER_MESSAGE * sizeof(int))];
    char byte;
    struct iovec data;
};

static struct msghdr prepare_message(struct message_storage *storage, unsigned count)
{
    *storage = (struct message_storage){.data = {.iov_base = &storage->byte, .iov_len = 1}};
    return (struct msghdr){.msg_iov = &storage->data,
                           .msg_iovlen = 1,
                           .msg_control = storage->control,
                           .msg_controllen = CMSG_SPACE(count * sizeof(int))};
}

static bool send_batch(int socket, const int *descriptors, unsigned count)
{
    struct message_storage storage;
    struct msghdr message = prepare_message(&storage, count);
    struct cmsghdr *rights = (void *)storage.control;

    rights->cmsg_len = CMSG_LEN(count * sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), descriptors, count * sizeof(int));
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool descriptors_send(int socket, const int *descriptors, unsigned count)
{
    for (unsigned first = 0; first < count; first += MOST_PER_MESSAGE) {
        if (!send_batch(socket, descriptors + first, MIN(count - first, MOST_PER_MESSAGE)))
            return false;
    }
    return true;
}

int descriptor_receive(int socket)
{
    struct message_storage storage;
    struct msghdr message = prepare_message(&storage, 1);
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

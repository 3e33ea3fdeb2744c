#include "kernel/bpf_links.h"

#include <errno.h>
#include <sys/syscall.h>

enum { ON_RETURN = 1, LINK_ENDED = -1 };

/* The kernel's attributes, which libbpf 1.1 does not know in full. None has any padding. */
struct link_head {
    uint32_t program, target, attach_type, flags;
};

struct uprobes_attributes {
    struct link_head head;
    const char *path;
    const void *offsets, *semaphores, *cookies;
    uint32_t count, flags, pid, unused;
};

struct functions_attributes {
    struct link_head head;
    uint32_t flags, count;
    const void *names, *addresses, *cookies;
};

static int make_link(void *attributes, size_t size)
{
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, attributes, size);
}

static int link_uprobes(const struct bpf_link_request *request)
{
    struct uprobes_attributes attributes = {
        .head = {.program = request->program, .attach_type = BPF_ATTACH_MANY_UPROBES},
        .path = request->path,
        .offsets = request->addresses->data,
        .cookies = request->cookies->data,
        .count = request->addresses->len,
        .flags = request->is_return ? ON_RETURN : 0};
    return make_link(&attributes, sizeof(attributes));
}

static int link_functions(const struct bpf_link_request *request)
{
    struct functions_attributes attributes = {
        .head = {.program = request->program, .attach_type = BPF_ATTACH_MANY_KPROBES},
        .flags = request->is_return ? ON_RETURN : 0,
        .count = request->addresses->len,
        .addresses = request->addresses->data,
        .cookies = request->cookies->data};
    return make_link(&attributes, sizeof(attributes));
}

int bpf_link_many(const struct bpf_link_request *request, GError **error)
{
    int link = request->path ? link_uprobes(request) : link_functions(request);
    if (link < 0)
        g_set_error(error, CPROBE_ERROR, ERROR_FAILED, "Cannot put %u probes in %s: %s.",
                    request->addresses->len, request->path ?: "the kernel", g_strerror(errno));
    return link;
}

static int load_idle_program(unsigned attach_type)
{
    static const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    g_autoptr(GArray) instructions =
        g_array_append_vals(ARRAY_OF(struct bpf_insn), code, G_N_ELEMENTS(code));
    return bpf_load_program(&(struct bpf_program_request){.type = BPF_PROG_TYPE_KPROBE,
                                                          .attach_type = attach_type,
                                                          .instructions = instructions},
                            NULL);
}

/* A kernel that has these links gets as far as finding that the file is a folder. */
bool bpf_can_link_uprobes(void)
{
    AUTO_CLOSE int program = load_idle_program(BPF_ATTACH_MANY_UPROBES);
    g_autoptr(GArray) zero = g_array_set_size(ARRAY_OF(uint64_t), 1);
    struct bpf_link_request request = {
        .program = program, .path = "/", .addresses = zero, .cookies = zero};
    return program >= 0 && link_uprobes(&request) < 0 && errno == EBADF;
}

/* And here, as far as failing to read the list of addresses. */
bool bpf_can_link_functions(void)
{
    AUTO_CLOSE int program = load_idle_program(BPF_ATTACH_MANY_KPROBES);
    struct functions_attributes attributes = {
        .head = {.program = program, .attach_type = BPF_ATTACH_MANY_KPROBES},
        .count = 1,
        .addresses = KEY(1)};
    return program >= 0 && make_link(&attributes, sizeof(attributes)) < 0 && errno == EFAULT;
}

/* The state is otherwise the descriptor plus one. */
void shared_link_set(struct shared_link *link, int descriptor)
{
    if (!g_atomic_int_compare_and_exchange(&link->state, 0, descriptor + 1))
        close(descriptor);
}

void shared_link_end(struct shared_link *link)
{
    int state = __atomic_exchange_n(&link->state, LINK_ENDED, __ATOMIC_SEQ_CST);
    if (state > 0)
        close(state - 1);
}

#include "kernel/bpf_links.h"

#include "kernel/descriptors.h"
#include "kernel/janitor.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { ON_RETURN = 1, LINK_ENDED = -1, CHECKPOINT_MILLISECONDS = 100 };

/* The BPF_LINK_CREATE attributes, which libbpf 1.1 has only in part. No struct has any padding. */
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
        .head = {.program = request->program,
                 .attach_type =
                     request->is_session ? BPF_ATTACH_KPROBE_SESSION : BPF_ATTACH_MANY_KPROBES},
        .flags = request->is_return ? ON_RETURN : 0,
        .count = request->addresses->len,
        .addresses = request->addresses->data,
        .cookies = request->cookies->data};
    return make_link(&attributes, sizeof(attributes));
}

static int fail_to_link(const struct bpf_link_request *request, int cause, GError **error)
{
    g_set_error(error, CPROBE_ERROR, ERROR_FAILED, "Cannot put %u probes in %s: %s.",
                request->addresses->len, request->path ?: "the kernel", g_strerror(cause));
    return -1;
}

/*
 * Runs in the child, and exits with an errno as its status. The child closes all other descriptors,
 * so that a process which reads cprobe's output does not have to wait for it.
 */
static G_NORETURN void link_for_parent(const struct bpf_link_request *request, int socket)
{
    unsigned low = MIN(request->program, socket), high = MAX(request->program, socket);

    become_janitor();
    syscall(SYS_close_range, 0, MAX(low, 1) - 1, 0);
    syscall(SYS_close_range, low + 1, high - 1, 0);
    syscall(SYS_close_range, high + 1, UINT_MAX, 0);
    int link = link_functions(request);
    if (link < 0)
        _exit(errno);
    descriptors_send(socket, &link, 1);
    _exit(0);
}

static bool await_link(const struct bpf_link_request *request, int socket, GError **error)
{
    struct step step = {.phase = request->is_return ? "Hooking the returns of kernel functions"
                                                    : "Hooking the entries of kernel functions"};
    while (checkpoint_pass(request->checkpoint, step, error)) {
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, CHECKPOINT_MILLISECONDS) > 0)
            return true;
    }
    error_set_hint(error, "The process " JANITOR_NAME " will remove the hooks that the kernel is "
                          "still placing, and then exit.");
    return false;
}

/*
 * The kernel patches all the functions in one system call, which no signal interrupts. Several
 * smaller links would slow each hit, because ftrace then searches all of them. So a child makes the
 * call. If this process stops waiting, the link is closed when that child exits.
 */
static int link_functions_in_child(const struct bpf_link_request *request, GError **error)
{
    int ends[2], status = 0;

    if (!checkpoint_pass(request->checkpoint, (struct step){.phase = "Hooking kernel functions"},
                         error))
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_to_link(request, errno, error);
    AUTO_CLOSE int socket = ends[0];
    pid_t child = fork();
    int cause = errno;
    if (child == 0)
        link_for_parent(request, ends[1]);
    close(ends[1]);
    if (child < 0)
        return fail_to_link(request, cause, error);
    if (!await_link(request, socket, error))
        return -1;
    int link = descriptor_receive(socket);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return link >= 0 ? link : fail_to_link(request, WEXITSTATUS(status) ?: ECANCELED, error);
}

int bpf_link_many(const struct bpf_link_request *request, GError **error)
{
    if (!request->path)
        return link_functions_in_child(request, error);
    int link = link_uprobes(request);
    return link >= 0 ? link : fail_to_link(request, errno, error);
}

static int load_empty(struct bpf_program_request request)
{
    static const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    g_autoptr(GArray) instructions =
        g_array_append_vals(ARRAY_OF(struct bpf_insn), code, G_N_ELEMENTS(code));
    request.instructions = instructions;
    return bpf_load_program(&request, NULL);
}

static int load_empty_program(unsigned attach_type)
{
    return load_empty(
        (struct bpf_program_request){.type = BPF_PROG_TYPE_KPROBE, .attach_type = attach_type});
}

int bpf_link_function(int program, const char *name, GError **error)
{
    int link = bpf_link_tracepoint(NULL, program, NULL);
    if (link < 0)
        g_set_error(error, CPROBE_ERROR, ERROR_FAILED, "Cannot attach the probe of %s: %s.", name,
                    g_strerror(errno));
    return link;
}

bool bpf_can_link_function(unsigned attach_type, uint32_t function_id)
{
    AUTO_CLOSE int program = load_empty((struct bpf_program_request){
        .type = BPF_PROG_TYPE_TRACING, .attach_type = attach_type, .function_id = function_id});
    AUTO_CLOSE int link = program < 0 ? -1 : bpf_link_function(program, "", NULL);

    return link >= 0;
}

/* A kernel with multi-uprobe links gets as far as rejecting "/" as a directory, with EBADF. */
bool bpf_can_link_uprobes(void)
{
    AUTO_CLOSE int program = load_empty_program(BPF_ATTACH_MANY_UPROBES);
    g_autoptr(GArray) zero = g_array_set_size(ARRAY_OF(uint64_t), 1);
    struct bpf_link_request request = {
        .program = program, .path = "/", .addresses = zero, .cookies = zero};
    return program >= 0 && link_uprobes(&request) < 0 && errno == EBADF;
}

/* A kernel with multi-kprobe links gets as far as reading the invalid address list, with EFAULT. */
bool bpf_can_link_functions(void)
{
    AUTO_CLOSE int program = load_empty_program(BPF_ATTACH_MANY_KPROBES);
    struct functions_attributes attributes = {
        .head = {.program = program, .attach_type = BPF_ATTACH_MANY_KPROBES},
        .count = 1,
        .addresses = KEY(1)};
    return program >= 0 && make_link(&attributes, sizeof(attributes)) < 0 && errno == EFAULT;
}

bool bpf_can_link_these(const GArray *functions, unsigned attach_type, struct checkpoint checkpoint)
{
    AUTO_CLOSE int program = bpf_can_link_functions() ? load_empty_program(attach_type) : -1;
    struct bpf_link_request request = {.program = program,
                                       .addresses = functions,
                                       .cookies = functions,
                                       .is_session = attach_type == BPF_ATTACH_KPROBE_SESSION,
                                       .checkpoint = checkpoint};
    AUTO_CLOSE int link = program < 0 ? -1 : bpf_link_many(&request, NULL);

    return link >= 0;
}

/* The state is 0 when there is no link, LINK_ENDED, or else the descriptor plus one. */
void shared_link_set(struct shared_link *link, int descriptor)
{
    if (!g_atomic_int_compare_and_exchange(&link->state, 0, descriptor + 1))
        close(descriptor);
}

void shared_link_suspend(struct shared_link *link)
{
    int state = g_atomic_int_get(&link->state);
    if (state > 0 && g_atomic_int_compare_and_exchange(&link->state, state, 0))
        close(state - 1);
}

void shared_link_end(struct shared_link *link)
{
    int state = __atomic_exchange_n(&link->state, LINK_ENDED, __ATOMIC_SEQ_CST);
    if (state > 0)
        close(state - 1);
}

bool shared_link_has_ended(const struct shared_link *link)
{
    return __atomic_load_n(&link->state, __ATOMIC_SEQ_CST) == LINK_ENDED;
}

uint64_t function_link_misses(const struct shared_link *link)
{
    struct {
        uint32_t type, id, program, unused;
        uint64_t addresses;
        uint32_t count, flags;
        uint64_t missed;
    } info = {0};
    struct {
        uint32_t descriptor, size;
        void *info;
    } attributes = {
        .descriptor = g_atomic_int_get(&link->state) - 1, .size = sizeof(info), .info = &info};

    syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attributes, sizeof(attributes));
    return info.missed;
}

/*
 * Multi-uprobe and multi-kprobe links, which attach one BPF program to many addresses at once, and
 * the links of fentry and fexit programs.
 */
#pragma once

#include "base/interrupts.h"
#include "kernel/bpf.h"

/* Values for bpf_program_request.attach_type. Debian 12's headers define only the first. */
enum { BPF_ATTACH_MANY_KPROBES = 42, BPF_ATTACH_MANY_UPROBES = 48, BPF_ATTACH_KPROBE_SESSION = 56 };

/* These detect kernel support by trying to create a link. */
bool bpf_can_link_uprobes(void);
bool bpf_can_link_functions(void);
/* A link fails as a whole if ftrace lacks one of the functions (uint64_t). */
bool bpf_can_link_these(const GArray *functions, unsigned attach_type,
                        struct checkpoint checkpoint);
/* Tries BPF_TRACE_FENTRY or BPF_TRACE_FEXIT on the function with this id in the kernel's BTF. */
bool bpf_can_link_function(unsigned attach_type, uint32_t function_id);
/* Attaches an fentry or fexit program to the function that it was loaded for. */
int bpf_link_function(int program, const char *name, GError **error);

struct bpf_link_request {
    int program;
    const char *path;        /* the file for uprobes, in all processes; NULL for the kernel */
    const GArray *addresses; /* uint64_t: file offsets, or kernel function addresses */
    const GArray *cookies;   /* uint64_t: one BPF cookie for each address */
    bool is_return;
    bool is_session;              /* The program runs at both the entries and the returns. */
    struct checkpoint checkpoint; /* polled while the kernel patches its functions */
};

/* Returns the link's file descriptor, or -1. */
int bpf_link_many(const struct bpf_link_request *request, GError **error);

/*
 * A link that either of two threads may end, even before it has been created. A zeroed struct is a
 * link that has not been created yet.
 */
struct shared_link {
    int state;
};

/* Takes ownership of the descriptor, and closes it at once if the link has already ended. */
void shared_link_set(struct shared_link *link, int descriptor);
/* Closes the descriptor. The link can then be set again, unless it is ended first. */
void shared_link_suspend(struct shared_link *link);
void shared_link_end(struct shared_link *link);
bool shared_link_has_ended(const struct shared_link *link);
/* Returns how many hits a multi-kprobe link has skipped. Older kernels do not count them. */
uint64_t function_link_misses(const struct shared_link *link);

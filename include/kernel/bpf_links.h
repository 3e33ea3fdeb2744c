/* Links that put one program on very many uprobes or kernel functions at once. */
#pragma once

#include "base/interrupts.h"
#include "kernel/bpf.h"

/* For a program's request. Debian 12's headers know only the first. */
enum { BPF_ATTACH_MANY_KPROBES = 42, BPF_ATTACH_MANY_UPROBES = 48 };

/* Each finds out by trying. */
bool bpf_can_link_uprobes(void);
bool bpf_can_link_functions(void);

struct bpf_link_request {
    int program;
    const char *path;        /* of the uprobes' file, in every process; NULL for the kernel */
    const GArray *addresses; /* uint64_t: offsets in that file, or where functions start */
    const GArray *cookies;   /* uint64_t: one for each, which the program can ask for */
    bool is_return;
    struct checkpoint checkpoint; /* passed while the kernel hooks its functions */
};

/* The descriptor, or -1. */
int bpf_link_many(const struct bpf_link_request *request, GError **error);

/* A link that either of two threads may end, even before it is made. Zero is one not yet made. */
struct shared_link {
    int state;
};

/* It takes the descriptor. */
void shared_link_set(struct shared_link *link, int descriptor);
/* Closes it, so that it can be set again unless it is ended meanwhile. */
void shared_link_suspend(struct shared_link *link);
void shared_link_end(struct shared_link *link);
bool shared_link_has_ended(const struct shared_link *link);

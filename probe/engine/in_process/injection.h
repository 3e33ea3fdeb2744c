/* Changes a process, through one of its threads that is stopped at the end of a system call. */
#pragma once

#include "kernel/processes.h"
#include "patches.h"
#include "tracee.h"

/* Where the things that the stub and an injection need are in a vDSO, as offsets. */
struct vdso_layout {
    uint64_t clock_gettime, getcpu, system_call;
};

bool vdso_layout_find(struct vdso_layout *layout);

typedef struct injection {
    struct stopped_thread thread; /* The registers that it gets back at the end. */
    const struct vdso_layout *layout;
    uint64_t vdso;
    int memory;
    uint64_t signal_mask;
    bool was_stopped; /* SIGSTOP came meanwhile. */
} Injection;

/* The caller sets the first three members. No signal handler runs until the end. */
bool injection_begin(struct injection *injection, GError **error);
void injection_end(struct injection *injection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Injection, injection_end)

/* Maps new shared memory into the process. Returns a descriptor of it, or -1. */
int injection_add_shared_memory(struct injection *injection, size_t size, uint64_t *address,
                                GError **error);
/* Maps a page that is all zeros in a fork. Returns its address, or 0. */
uint64_t injection_add_uninherited_page(struct injection *injection, GError **error);

struct placed_trampolines {
    const struct patched_file *file;
    uint64_t bias, address;
};

/* What the process has already. */
struct patch_context {
    uint64_t area, salt; /* addresses */
    GArray *trampolines; /* struct placed_trampolines. It gains any new ones. */
};

/* Applies the patches that are in a private mapping of the file, whose code has not run yet. */
bool injection_patch(struct injection *injection, const struct patched_file *file,
                     const struct mapped_code *mapping, const struct patch_context *context,
                     GError **error);

/*
 * BPF maps, programs and ring buffers. Each object is held by a file descriptor, so the kernel
 * frees it when this process exits.
 */
#pragma once

#include "base/bytes.h"

#include <linux/bpf.h>

/* Loads libbpf. Call this before any other function here. */
bool bpf_open_library(GError **error);

struct bpf_map_request {
    enum bpf_map_type type;
    const char *name;
    unsigned key_bytes, value_bytes, entries, flags;
};

/*
 * Returns a file descriptor, or -1 on failure. So do bpf_load_program() and bpf_link_tracepoint().
 */
int bpf_make_map(const struct bpf_map_request *request, GError **error);

/* A subprogram, whose instructions come after those of the main function. */
struct bpf_function {
    unsigned start; /* the index of its first instruction */
    bool is_global; /* if so, it takes two integers and the verifier checks it separately */
};

struct bpf_program_request {
    enum bpf_prog_type type;
    unsigned attach_type, flags;
    uint32_t function_id;       /* in the kernel's BTF, for a BPF_PROG_TYPE_TRACING */
    const GArray *instructions; /* struct bpf_insn */
    const GArray *functions;    /* struct bpf_function; or NULL */
};

/* If the verifier rejects the program, the error's hint holds the end of the verifier's log. */
int bpf_load_program(const struct bpf_program_request *request, GError **error);
/* Attaches the program to a raw tracepoint, which passes it the tracepoint's own arguments. */
int bpf_link_tracepoint(const char *name, int program, GError **error);
/*
 * Returns how often the kernel skipped the program because another program was running. Older
 * kernels do not count this, and give 0.
 */
uint64_t bpf_program_misses(int program);

void bpf_map_drop(int map, const void *key);
bool bpf_map_get(int map, const void *key, void *value);
bool bpf_map_put(int map, const void *key, const void *value);
/* Calls `visit` on each entry of a hash map, and deletes the entry if `visit` returns true. */
void bpf_map_sweep(int map, size_t key_bytes, size_t value_bytes,
                   bool (*visit)(const void *key, const void *value, void *data), void *data);

/* The consumer's side of a BPF ring buffer. Positions are byte counts that never wrap. */
struct bpf_ring {
    size_t size;
    uint64_t *tail;
    const uint64_t *head;
    const uint8_t *data; /* mapped twice in a row, so that no record wraps */
};

bool bpf_ring_map(struct bpf_ring *ring, int map, size_t size, GError **error);
void bpf_ring_unmap(struct bpf_ring *ring);
/*
 * Returns the record at `position`, and advances `position` past it. The result is empty if that
 * record has not been committed yet.
 */
struct bytes bpf_ring_read(const struct bpf_ring *ring, uint64_t *position);
/* Lets the producers reuse the space before `position`. */
void bpf_ring_release(struct bpf_ring *ring, uint64_t position);

/* The kernel's BPF objects. Each is a descriptor, which ends with this process. */
#pragma once

#include "base/bytes.h"

#include <linux/bpf.h>

/* Loads libbpf, which all the rest needs. */
bool bpf_open_library(GError **error);

struct bpf_map_request {
    enum bpf_map_type type;
    const char *name;
    unsigned key_bytes, value_bytes, entries, flags;
};

/* -1 on failure, as for the two below. */
int bpf_make_map(const struct bpf_map_request *request, GError **error);

/* One that follows a program's main function. */
struct bpf_function {
    unsigned start; /* the number of its first instruction */
    bool is_global; /* it takes two numbers, and the verifier checks it apart from its callers */
};

struct bpf_program_request {
    enum bpf_prog_type type;
    unsigned attach_type, flags;
    const GArray *instructions; /* struct bpf_insn */
    const GArray *functions;    /* struct bpf_function; or NULL */
};

/* If the verifier rejects it, the error's hint is the end of its log. */
int bpf_load_program(const struct bpf_program_request *request, GError **error);
/* Runs the program at a tracepoint, with the tracepoint's own arguments. */
int bpf_link_tracepoint(const char *name, int program, GError **error);
/* How often it was not run because another program was; 0 on kernels that do not count that. */
uint64_t bpf_program_misses(int program);

void bpf_map_drop(int map, const void *key);
bool bpf_map_put(int map, const void *key, const void *value);
/* Visits each entry of a hash map, which it deletes if `visit` returns true. */
void bpf_map_sweep(int map, size_t key_bytes, size_t value_bytes,
                   bool (*visit)(const void *key, const void *value, void *data), void *data);

/* A ring buffer, from the reader's side. Positions only ever grow. */
struct bpf_ring {
    size_t size;
    uint64_t *tail;
    const uint64_t *head;
    const uint8_t *data; /* mapped twice in a row, so that no record wraps */
};

bool bpf_ring_map(struct bpf_ring *ring, int map, size_t size, GError **error);
void bpf_ring_unmap(struct bpf_ring *ring);
/* The record at a position, which is moved past it. None if it has not been written yet. */
struct bytes bpf_ring_read(const struct bpf_ring *ring, uint64_t *position);
/* Gives the writers all before the position. */
void bpf_ring_release(struct bpf_ring *ring, uint64_t position);

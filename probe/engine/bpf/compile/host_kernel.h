/*
 * What the compiler needs to know about the running kernel and the maps. Each fact about the kernel
 * is looked up when it is first needed.
 */
#pragma once

#include "binary/arch.h"
#include "engine/bpf_engine.h"

enum kernel_member {
    TASK_UPROBE_STATE,
    TASK_THREAD_POINTER,
    TASK_STACK,
    TASK_MEMORY,
    TASK_COMPAT_FLAGS,
    TASK_EXEC_COUNT,
    TASK_FLAGS,
    TASK_THREAD_ID,
    MEMORY_STACK_START,
    MEMORY_FORK_COUNTER,
    UPROBE_STATE_DEPTH,
    /* While a uprobe handler runs, this points to the struct that has the next two members. */
    UPROBE_STATE_DISPATCH,
    DISPATCH_PROBE,
    DISPATCH_ADDRESS,
    PROBE_FILE_OFFSET,
    MEMORY_PROGRAM_FILE,
    MAPPING_MEMORY,
    MAPPING_FLAGS,
    MAPPING_FILE,
    MAPPING_USERFAULTFD,
    FILE_INODE,
    INODE_FILE_SYSTEM,
    FILE_SYSTEM_MAGIC,
    KERNEL_MEMBER_COUNT
};

/* Where the kernel keeps its preempt count. See interrupt_level.h. */
struct preempt_count {
    bool is_known;
    uint32_t variable; /* The BTF id of its per-CPU variable, or 0 if the count is in the task. */
    int32_t offset;    /* Within that variable or the task. */
    unsigned hardirq_shift;
};

struct host {
    struct targets *targets;
    const struct arch *arch;
    struct bpf_support support;
    unsigned cpus; /* The number of possible CPUs. */
    size_t ring_bytes, backlog_bytes;
    unsigned tally_key_bytes, tally_rows;
    unsigned span_capacity; /* How many spans can be open at once. */
    GByteArray *constants;  /* The constant data that follows the struct control. */
    int32_t
        system_call_names; /* The offset of their table in MAP_CONTROL, or 0 until it is added. */

    /* Each is the offset plus one, -1 if it is unknown, or 0 until it is looked up. */
    int64_t offsets[KERNEL_MEMBER_COUNT];
    uint64_t text_address;
    bool has_text_address;
    struct preempt_count preempt_count;
    /* The BTF ids of bpf_session_is_return() and bpf_session_cookie(), if any probe needs them. */
    uint32_t session_is_return, session_cookie;
};

/* Returns the member's offset from BTF, or -1 if it is unknown. */
int32_t host_offset(struct host *host, enum kernel_member member);
/* Whether a BPF program can find out which uprobe has fired, and at what address. */
bool host_can_identify_uprobes(struct host *host);
/*
 * Returns the run-time address for a link address in the kernel or a module, or 0 if it is unknown.
 */
uint64_t host_address(struct host *host, const struct target *target, uint64_t address);
/* Adds constant data to MAP_CONTROL, and returns its offset there. */
int32_t host_add_constant(struct host *host, struct bytes bytes);

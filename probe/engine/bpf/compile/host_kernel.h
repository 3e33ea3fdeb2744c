/* What programs have to know of the kernel that they will run in. Each fact is found when first
 * needed. */
#pragma once

#include "binary/arch.h"
#include "engine/bpf_engine.h"

enum kernel_member {
    TASK_UPROBE_STATE,
    TASK_THREAD_POINTER,
    TASK_STACK,
    TASK_MEMORY,
    MEMORY_STACK_START,
    MEMORY_FORK_COUNTER,
    UPROBE_STATE_DEPTH,
    UPROBE_STATE_DISPATCH, /* while a handler runs, it leads to the next two */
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

struct host {
    struct targets *targets;
    const struct arch *arch;
    struct bpf_support support;
    unsigned cpus; /* that could ever be online */
    size_t ring_bytes;
    unsigned tally_key_bytes, tally_rows;
    unsigned span_capacity; /* the open calls whose entries can be remembered */
    GByteArray *constants;  /* what follows the struct control */

    int64_t offsets[KERNEL_MEMBER_COUNT]; /* each plus one; 0 until it is asked for */
    uint64_t text_address;
    bool has_text_address;
};

/* -1 if it is not known. */
int32_t host_offset(struct host *host, enum kernel_member member);
/* Whether a program can tell which uprobe has fired, and where. */
bool host_tells_uprobes_apart(struct host *host);
/* Where the running kernel has an address of itself or a module; 0 if that is not known. */
uint64_t host_address(struct host *host, const struct target *target, uint64_t address);
/* Where in the control's memory a copy of the bytes will be. */
int32_t host_add_constant(struct host *host, struct bytes bytes);

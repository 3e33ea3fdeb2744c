#include "emit_paging.h"

#include "map_layouts.h"
#include "value/shape.h"

#include <errno.h>
#include <linux/magic.h>

enum { READ_STEPS = 24, MOST_PAGES = MOST_OBJECT_BYTES / PAGE_BYTES + 2, LOCK_TRIES = 3 };
/*
 * These are the kernel's VM_PFNMAP and VM_IO. Reading such a mapping can have side effects on a
 * device.
 */
enum { DEVICE_MAPPING = 0x400 | 0x4000 };

#define STACK_WORD CELL(R_FRAME, -(int)sizeof(uint64_t), sizeof(uint64_t))

void emit_paging_read(struct assembly *code)
{
    put_subprogram_call(code, SUBPROGRAM_READ_USER);
    code->repeated += READ_STEPS;
}

/* The verifier checks this function again at each call, so it is kept short. */
static void emit_read_user(struct assembly *code)
{
    struct label done = new_label(code);

    put_subprogram_start(code, SUBPROGRAM_READ_USER);
    put_move(code, R6, R1);
    put_move(code, R7, R2);
    put_move(code, R8, R3);
    put_call(code, BPF_FUNC_probe_read_user);
    put_jump_if(code, R0, BPF_JEQ, 0, done);
    put_move(code, R1, R8);
    put_move(code, R2, R7);
    put_subprogram_call(code, SUBPROGRAM_PAGE_IN);
    put_move(code, R1, R6);
    put_move(code, R2, R7);
    put_move(code, R3, R8);
    put_call(code, BPF_FUNC_probe_read_user);
    put_label(code, done);
    put_return(code);
}

/*
 * Reads the byte at R3 by remote access, as a debugger would. A userfaultfd fails such a read
 * instead of blocking.
 */
static void touch_byte(struct assembly *code)
{
    put_address(code, R1, R_FRAME, STACK_WORD.offset);
    put_constant(code, R2, 1);
    put_move(code, R4, R9);
    put_constant(code, R5, 0);
    put_call(code, BPF_FUNC_copy_from_user_task);
}

/* Jumps to `unsafe` unless the page at R6 can safely be faulted in. R9 holds the task. */
static void check_page(struct assembly *code, struct label unsafe)
{
    struct label checked = new_label(code);

    for (int i = 0; i < LOCK_TRIES; i++) {
        put_store_constant(code, STACK_WORD, false);
        put_move(code, R1, R9);
        put_move(code, R2, R6);
        put_subprogram_address(code, R3, SUBPROGRAM_CHECK_MAPPING);
        put_address(code, R4, R_FRAME, STACK_WORD.offset);
        put_constant(code, R5, 0);
        put_call(code, BPF_FUNC_find_vma);
        put_jump_if(code, R0, BPF_JNE, -EBUSY, checked);
        /*
         * Another thread holds the mmap lock. A read of address 0 waits for the lock, and then
         * fails harmlessly.
         */
        put_constant(code, R3, 0);
        touch_byte(code);
    }
    put_jump(code, unsafe);
    put_label(code, checked);
    put_load(code, R0, STACK_WORD);
    put_jump_if(code, R0, BPF_JEQ, false, unsafe);
}

/*
 * Faults in the pages of the R2 bytes at R1. This is a global function, which the verifier checks
 * only once.
 */
static void emit_page_in(struct assembly *code)
{
    struct label again = new_label(code), next = new_label(code), done = new_label(code);

    put_subprogram_start(code, SUBPROGRAM_PAGE_IN);
    put_move(code, R6, R1);
    put_move(code, R7, R1);
    put_operation(code, BPF_ADD, R7, R2);
    put_constant(code, R8, 0);
    put_call(code, BPF_FUNC_get_current_task_btf);
    put_move(code, R9, R0);
    put_label(code, again);
    /* A resident page needs no check. */
    put_address(code, R1, R_FRAME, STACK_WORD.offset);
    put_constant(code, R2, 1);
    put_move(code, R3, R6);
    put_call(code, BPF_FUNC_probe_read_user);
    put_jump_if(code, R0, BPF_JEQ, 0, next);
    check_page(code, done);
    put_move(code, R3, R6);
    touch_byte(code);
    put_label(code, next);
    put_operation_with(code, BPF_OR, R6, PAGE_BYTES - 1);
    put_operation_with(code, BPF_ADD, R6, 1);
    put_jump_comparing(code, R6, BPF_JGE, R7, done);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_jump_if(code, R8, BPF_JLT, MOST_PAGES, again);
    put_label(code, done);
    put_exit(code, 0);
}

struct mapping_check {
    struct assembly *code;
    struct host *host;
    struct label unsafe;
};

/* Loads R0 with a member of the struct whose address is in `base`. */
static void read_member(const struct mapping_check *check, enum bpf_register base,
                        enum kernel_member member)
{
    struct assembly *code = check->code;
    if (host_offset(check->host, member) < 0)
        return put_jump(code, check->unsafe);
    put_probe_read(code, BPF_FUNC_probe_read_kernel, base, host_offset(check->host, member),
                   STACK_WORD, check->unsafe);
}

/* Loads R0 with the super block of the struct file in R0. */
static void read_file_system(const struct mapping_check *check)
{
    read_member(check, R0, FILE_INODE);
    read_member(check, R0, INODE_FILE_SYSTEM);
}

/*
 * This is bpf_find_vma()'s callback. R2 is the mapping, and R3 points at a word to set if the
 * mapping is safe.
 */
static void emit_check_mapping(struct assembly *code, struct host *host)
{
    struct mapping_check check = {.code = code, .host = host, .unsafe = new_label(code)};
    struct label safe = new_label(code);

    put_subprogram_start(code, SUBPROGRAM_CHECK_MAPPING);
    put_move(code, R6, R2);
    put_move(code, R7, R3);
    read_member(&check, R6, MAPPING_FLAGS);
    put_jump_if(code, R0, BPF_JSET, DEVICE_MAPPING, check.unsafe);
    if (host_offset(host, MAPPING_USERFAULTFD) >= 0) {
        read_member(&check, R6, MAPPING_USERFAULTFD);
        put_jump_if(code, R0, BPF_JNE, 0, check.unsafe);
    }
    read_member(&check, R6, MAPPING_FILE);
    put_jump_if(code, R0, BPF_JEQ, 0, safe);
    read_file_system(&check);
    put_move(code, R8, R0);
    read_member(&check, R8, FILE_SYSTEM_MAGIC);
    put_jump_if(code, R0, BPF_JNE, FUSE_SUPER_MAGIC, safe);
    /* A process cannot be the server of the FUSE file system that it was started from. */
    read_member(&check, R6, MAPPING_MEMORY);
    read_member(&check, R0, MEMORY_PROGRAM_FILE);
    read_file_system(&check);
    put_jump_comparing(code, R0, BPF_JNE, R8, check.unsafe);
    put_label(code, safe);
    put_store_constant(code, CELL(R7, 0, STACK_WORD.size), true);
    put_label(code, check.unsafe);
    put_exit(code, 0);
}

void emit_paging_subprograms(struct assembly *code, struct host *host)
{
    emit_read_user(code);
    emit_page_in(code);
    emit_check_mapping(code, host);
}

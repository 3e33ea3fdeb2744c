/* Detects the kernel's BPF features by loading small test programs. */
#include "engine/bpf_engine.h"

#include "../compile/assembler.h"
#include "kernel/running_kernel.h"

/*
 * Calls a helper that reads into the last word of the stack. The program is only loaded, and never
 * runs.
 */
static void put_read(struct assembly *code, enum bpf_func_id helper)
{
    put_address(code, R1, R_FRAME, -(int32_t)sizeof(uint64_t));
    put_constant(code, R2, sizeof(uint64_t));
    put_constant(code, R3, 0);
    put_call(code, helper);
}

static void put_basics(struct assembly *code)
{
    put_read(code, BPF_FUNC_probe_read_kernel);
    put_map(code, R1, MAP_RING);
    put_constant(code, R2, BPF_RB_AVAIL_DATA);
    put_call(code, BPF_FUNC_ringbuf_query);
}

static void put_modern_features(struct assembly *code)
{
    put_call(code, BPF_FUNC_get_current_task_btf);
    put_move(code, R4, R0);
    put_constant(code, R5, 0);
    put_read(code, BPF_FUNC_copy_from_user_task);
    put_constant(code, R1, 0);
    put_atomic(code, BPF_XCHG, CELL(R_FRAME, -(int)sizeof(uint64_t), sizeof(uint64_t)), R1);
    put_user_registers(code);
    put_constant(code, R1, 0);
    put_call(code, BPF_FUNC_get_current_ancestor_cgroup_id);
}

static bool can_load(int ring, unsigned flags)
{
    g_autoptr(Assembly) code = assembly_new();
    int maps[MAP_COUNT] = {[MAP_RING] = ring};

    put_basics(code);
    if (flags & BPF_F_SLEEPABLE)
        put_modern_features(code);
    put_exit(code, 0);
    g_autoptr(GArray) instructions = assembly_finish(code, maps);
    struct bpf_program_request request = {
        .type = BPF_PROG_TYPE_KPROBE, .flags = flags, .instructions = instructions};
    AUTO_CLOSE int program = bpf_load_program(&request, NULL);
    return program >= 0;
}

static const char *shortfall_of(struct bpf_support support)
{
    if (!support.is_modern)
        return "cannot bring in a program's pages, or see a user stack from the kernel, before "
               "Linux 6.0";
    if (!support.shares_pids)
        return "cannot get the ids of tasks in an inner PID namespace";
    if (!g_file_test("/sys/kernel/btf/vmlinux", G_FILE_TEST_EXISTS))
        return "needs a program for each uprobe, and cannot report the returns that a forked "
               "child loses, on a kernel without BTF";
    return NULL;
}

struct bpf_support bpf_support_find(void)
{
    struct bpf_support support = {.shares_pids = running_kernel_shares_pids()};
    struct bpf_map_request request = {
        .type = BPF_MAP_TYPE_RINGBUF, .name = "cprobe_ring", .entries = sysconf(_SC_PAGESIZE)};

    if (!bpf_open_library(NULL))
        return (struct bpf_support){.why_none = "libbpf is not installed."};
    AUTO_CLOSE int ring = bpf_make_map(&request, NULL);
    if (ring < 0)
        return (struct bpf_support){
            .why_none = "This kernel has no BPF ring buffers (Linux 5.8, with "
                        "CONFIG_BPF_SYSCALL), or does not allow them to this user."};
    support.is_modern = can_load(ring, BPF_F_SLEEPABLE);
    if (!support.is_modern && !can_load(ring, 0))
        return (struct bpf_support){.why_none =
                                        "This kernel does not let BPF read its memory: it lacks "
                                        "CONFIG_BPF_EVENTS, or is locked down."};
    support.shortfall = shortfall_of(support);
    return support;
}

/*
 * A small BPF interpreter with made-up memory, maps and helpers, to run compiled programs without a
 * kernel. Like the verifier, it fails on an access out of bounds or a read of an unset register.
 */
#pragma once

#include "../../probe/engine/bpf/compile/assembler.h"

#include <errno.h>

enum { STACK_BYTES = 512, STEP_LIMIT = 1000000, UNWRITTEN_BYTE = 0xa5 };
#define KERNEL_START UINT64_C(0xffff800000000000)

struct region {
    uint64_t address;
    size_t size;
    uint8_t *data;
};

/* An array map is a hash map that has all its keys from the start. */
struct fake_map {
    GHashTable *values; /* Maps each key's bytes to the address of its value. */
    unsigned key_bytes, value_bytes, capacity;
};

struct machine {
    GArray *regions;
    struct fake_map maps[MAP_COUNT];
    GPtrArray *ring; /* GBytes */
    uint64_t stack, control, task, user_registers, cookie, time;
    uint32_t pid, tid;
    uint64_t registers[R_FRAME + 1];
    unsigned set_registers;
};

static void clear_region(void *region)
{
    g_free(((struct region *)region)->data);
}

static void *memory_at(const struct machine *machine, uint64_t address, size_t size)
{
    FOR_EACH (struct region, region, machine->regions) {
        uint64_t offset = address - region->address;
        if (offset <= region->size && size <= region->size - offset)
            return region->data + offset;
    }
    return NULL;
}

static void *valid_memory(const struct machine *machine, uint64_t address, size_t size)
{
    void *memory = memory_at(machine, address, size);
    g_assert_nonnull(memory);
    return memory;
}

/* Each region is far from the others. `base` is 0 or KERNEL_START, and NULL `data` gives zeros. */
static uint64_t add_memory(struct machine *machine, uint64_t base, const void *data, size_t size)
{
    struct region region = {.address = base + ((machine->regions->len + UINT64_C(1)) << 24),
                            .size = size,
                            .data = data ? g_memdup2(data, size) : g_malloc0(size)};
    g_array_append_val(machine->regions, region);
    return region.address;
}

static uint64_t map_find(const struct fake_map *map, const void *key)
{
    g_autoptr(GBytes) bytes = g_bytes_new(key, map->key_bytes);
    return GPOINTER_TO_SIZE(g_hash_table_lookup(map->values, bytes));
}

static int map_insert(struct machine *machine, struct fake_map *map, const void *key,
                      const void *value)
{
    if (map_find(map, key))
        return -EEXIST;
    if (g_hash_table_size(map->values) == map->capacity)
        return -E2BIG;
    g_hash_table_insert(map->values, g_bytes_new(key, map->key_bytes),
                        KEY(add_memory(machine, KERNEL_START, value, map->value_bytes)));
    return 0;
}

static uint64_t call_map_helper(struct machine *machine, int helper, const uint64_t *r)
{
    struct fake_map *map = &machine->maps[r[R1]];
    const void *key = valid_memory(machine, r[R2], map->key_bytes);
    g_autoptr(GBytes) bytes = g_bytes_new(key, map->key_bytes);

    if (helper == BPF_FUNC_map_lookup_elem)
        return map_find(map, key);
    if (helper == BPF_FUNC_map_delete_elem)
        return g_hash_table_remove(map->values, bytes) ? 0 : -ENOENT;
    g_assert_cmpuint(r[R4], ==, BPF_NOEXIST);
    return map_insert(machine, map, key, valid_memory(machine, r[R3], map->value_bytes));
}

static uint64_t call_read_helper(const struct machine *machine, int helper, const uint64_t *r)
{
    bool is_text =
        helper == BPF_FUNC_probe_read_user_str || helper == BPF_FUNC_probe_read_kernel_str;
    bool is_user = helper == BPF_FUNC_probe_read_user_str || helper == BPF_FUNC_probe_read_user;
    char *to = valid_memory(machine, r[R1], r[R2]);

    for (uint64_t i = 0; i < r[R2]; i++) {
        const char *from = memory_at(machine, r[R3] + i, 1);
        if (!from || is_user != (r[R3] < KERNEL_START)) {
            memset(to, 0, r[R2]);
            return -EFAULT;
        }
        to[i] = *from;
        if (is_text && (!*from || i + 1 == r[R2])) {
            to[i] = '\0';
            return i + 1;
        }
    }
    return 0;
}

static uint64_t call_helper(struct machine *machine, int helper, const uint64_t *r)
{
    switch (helper) {
    case BPF_FUNC_map_lookup_elem:
    case BPF_FUNC_map_update_elem:
    case BPF_FUNC_map_delete_elem:
        return call_map_helper(machine, helper, r);
    case BPF_FUNC_probe_read_user:
    case BPF_FUNC_probe_read_user_str:
    case BPF_FUNC_probe_read_kernel:
    case BPF_FUNC_probe_read_kernel_str:
        return call_read_helper(machine, helper, r);
    case BPF_FUNC_ringbuf_output:
        g_ptr_array_add(machine->ring, g_bytes_new(valid_memory(machine, r[R2], r[R3]), r[R3]));
        return 0;
    case BPF_FUNC_get_current_pid_tgid:
        return (uint64_t)machine->pid << 32 | machine->tid;
    case BPF_FUNC_get_current_task:
    case BPF_FUNC_get_current_task_btf:
        return machine->task;
    case BPF_FUNC_task_pt_regs:
        return machine->user_registers;
    case BPF_FUNC_get_attach_cookie:
        return machine->cookie;
    case BPF_FUNC_ktime_get_ns:
        return machine->time;
    default:
        g_assert_cmpint(helper, ==, BPF_FUNC_get_smp_processor_id);
        return 0;
    }
}

static uint64_t get_register(const struct machine *machine, unsigned number)
{
    g_assert_true(machine->set_registers >> number & 1);
    return machine->registers[number];
}

static void set_register(struct machine *machine, unsigned number, uint64_t value)
{
    machine->registers[number] = value;
    machine->set_registers |= 1U << number;
}

static uint64_t compute(unsigned op, uint64_t a, uint64_t b)
{
    switch (op) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_MOD:
        return b ? a % b : a;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 64;
    case BPF_RSH:
        return a >> b % 64;
    default:
        g_assert_cmpuint(op, ==, BPF_ARSH);
        return (int64_t)a >> b % 64;
    }
}

static bool is_jump_taken(unsigned test, uint64_t a, uint64_t b)
{
    int64_t x = (int64_t)a, y = (int64_t)b;
    const bool outcomes[] = {
        [BPF_JEQ] = a == b,  [BPF_JNE] = a != b,   [BPF_JSET] = a & b, [BPF_JLT] = (a < b),
        [BPF_JLE] = a <= b,  [BPF_JGT] = (a > b),  [BPF_JGE] = a >= b, [BPF_JSLT] = (x < y),
        [BPF_JSLE] = x <= y, [BPF_JSGT] = (x > y), [BPF_JSGE] = x >= y};
    return outcomes[test];
}

static void access_memory(struct machine *machine, const struct bpf_insn *at)
{
    static const uint8_t sizes[] = {[BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8};
    unsigned size = sizes[BPF_SIZE(at->code)], class = BPF_CLASS(at->code);
    uint64_t address =
        get_register(machine, class == BPF_LDX ? at->src_reg : at->dst_reg) + at->off;
    void *memory = valid_memory(machine, address, size);
    uint64_t old = bytes_number(bytes_at(memory, size), 0, size);

    g_assert_cmphex(address, >=, KERNEL_START);
    if (class == BPF_LDX)
        return set_register(machine, at->dst_reg, old);
    uint64_t value = class == BPF_ST ? (uint64_t)at->imm : get_register(machine, at->src_reg);
    if (BPF_MODE(at->code) == BPF_ATOMIC && at->imm == BPF_CMPXCHG) {
        value = old == get_register(machine, R0) ? value : old;
        set_register(machine, R0, old);
    } else if (BPF_MODE(at->code) == BPF_ATOMIC) {
        g_assert_cmpint(at->imm, ==, BPF_ADD);
        value += old;
    }
    memcpy(memory, &value, size);
}

/* Runs one instruction, and returns how many of the following ones to skip. */
static int step(struct machine *machine, const struct bpf_insn *at)
{
    unsigned class = BPF_CLASS(at->code), op = BPF_OP(at->code);

    if (class == BPF_LD) {
        uint64_t value = (uint32_t)at[0].imm | (uint64_t)at[1].imm << 32;
        set_register(machine, at->dst_reg,
                     at->src_reg == BPF_PSEUDO_MAP_VALUE ? machine->control : value);
        return 1;
    }
    if (class != BPF_ALU64 && class != BPF_JMP) {
        access_memory(machine, at);
        return 0;
    }
    if (class == BPF_JMP && op == BPF_CALL) {
        set_register(machine, R0, call_helper(machine, at->imm, machine->registers));
        for (unsigned number = R1; number <= R5; number++) {
            machine->registers[number] = UINT64_MAX;
            machine->set_registers &= ~(1U << number);
        }
        return 0;
    }
    uint64_t operand =
        BPF_SRC(at->code) == BPF_X ? get_register(machine, at->src_reg) : (uint64_t)at->imm;
    if (class == BPF_JMP)
        return op == BPF_JA || is_jump_taken(op, get_register(machine, at->dst_reg), operand)
                   ? at->off
                   : 0;
    set_register(machine, at->dst_reg,
                 op == BPF_MOV ? operand
                               : compute(op, get_register(machine, at->dst_reg), operand));
    return 0;
}

static void machine_run(struct machine *machine, const struct assembly *code, uint64_t context)
{
    int descriptors[MAP_COUNT], at = 0;
    for (int i = 0; i < MAP_COUNT; i++)
        descriptors[i] = i;
    g_autoptr(GArray) program = assembly_finish(code, descriptors);
    const struct bpf_insn *instructions = (const void *)program->data;

    machine->set_registers = 0;
    set_register(machine, R1, context);
    set_register(machine, R_FRAME, machine->stack + STACK_BYTES);
    memset(valid_memory(machine, machine->stack, STACK_BYTES), UNWRITTEN_BYTE, STACK_BYTES);
    for (int steps = 0; instructions[at].code != (BPF_JMP | BPF_EXIT); steps++) {
        at += 1 + step(machine, &instructions[at]);
        g_assert_true(at >= 0 && at < (int)program->len && steps < STEP_LIMIT);
    }
}

/* The program's maps are empty until the caller gives them their sizes. */
static struct machine machine_new(void)
{
    struct machine machine = {.regions = ARRAY_OF(struct region),
                              .ring =
                                  g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};

    g_array_set_clear_func(machine.regions, clear_region);
    for (int i = 0; i < MAP_COUNT; i++)
        machine.maps[i].values =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    machine.stack = add_memory(&machine, KERNEL_START, NULL, STACK_BYTES);
    return machine;
}

static void machine_clear(struct machine *machine)
{
    for (int i = 0; i < MAP_COUNT; i++)
        g_hash_table_unref(machine->maps[i].values);
    g_ptr_array_unref(machine->ring);
    g_array_unref(machine->regions);
}

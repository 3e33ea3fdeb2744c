/*
 * Walks the paths of a function, and applies one of several register analyses to each instruction.
 */
#include "binary/register_flow.h"

#include "../arch/arch_private.h"
#include "binary/symbols.h"

enum { MOST_STEPS = 20000, MOST_CALL_DEPTH = 3, MOST_SLOTS = 2 };

/* A point on some path, with what an analysis knows there. It has no padding, as it is compared
 * whole. */
struct path {
    uint64_t address, depth;
    uint64_t registers, touched, loaded_bytes;
    uint64_t slots[MOST_SLOTS];
};

struct walk {
    struct binary *binary;
    enum reach reach;
    /* Applies an instruction to a path. Returns false to stop following the path. */
    bool (*step)(struct walk *walk, struct path *path, const struct instruction *at);
    void *findings;
    const struct arch *arch;
    GPtrArray *pending; /* struct path, borrowed from `seen` */
    GHashTable *seen;
    bool is_incomplete;
};

static unsigned hash_path(const void *key)
{
    const struct path *path = key;
    return (path->address * 31 + path->registers) * 31 + path->touched;
}

static int equal_paths(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct path)) == 0;
}

static void go_to(struct walk *walk, struct path path, uint64_t address)
{
    path.address = address;
    if (g_hash_table_contains(walk->seen, &path))
        return;
    struct path *copy = g_memdup2(&path, sizeof(path));
    g_hash_table_add(walk->seen, copy);
    g_ptr_array_add(walk->pending, copy);
}

static bool is_in_same_function(const struct walk *walk, const struct instruction *at,
                                uint64_t address)
{
    return symbol_at(walk->binary, at->address) == symbol_at(walk->binary, address);
}

static bool is_tail_call(const struct walk *walk, const struct instruction *at)
{
    return at->target && at->flow != FLOW_CALL && !is_in_same_function(walk, at, at->target);
}

static void follow(struct walk *walk, struct path path, const struct instruction *at)
{
    uint64_t next = at->address + at->size;

    if (at->flow == FLOW_CALL && walk->reach == ALL_CALLS) {
        struct path inner = path;
        if (at->target && inner.depth++ < MOST_CALL_DEPTH)
            go_to(walk, inner, at->target);
        else
            walk->is_incomplete = true;
    }
    if (!walk->step(walk, &path, at) || at->is_trap)
        return;
    if (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH) {
        if (at->target && (walk->reach != OWN_CODE || !is_tail_call(walk, at)))
            go_to(walk, path, at->target);
        else
            walk->is_incomplete = true;
    }
    /* A call that never returns may be its function's last instruction. */
    if (instruction_may_go_on(at) && (at->flow != FLOW_CALL || is_in_same_function(walk, at, next)))
        go_to(walk, path, next);
}

/* False if some path could not be followed to its end. */
static bool walk_from(struct walk walk, struct path start)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(hash_path, equal_paths, g_free, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();

    if (!lazy_load(CAPSTONE_SONAME, NULL))
        return false;
    walk.seen = seen;
    walk.pending = pending;
    walk.arch = binary_arch(walk.binary);
    go_to(&walk, start, start.address);
    for (unsigned steps = 0; pending->len && steps < MOST_STEPS; steps++) {
        const struct path *path = g_ptr_array_steal_index(pending, pending->len - 1);
        struct instruction at;
        if (code_decode(walk.binary, path->address, &at))
            follow(&walk, *path, &at);
        else
            walk.is_incomplete = true;
    }
    return !walk.is_incomplete && !pending->len;
}

static uint64_t result_registers(const struct arch *arch)
{
    return REGISTER_BIT(arch->return_value) | REGISTER_BIT(arch->second_return_value);
}

/*
 * A call counts as writing only the result registers, because gcc keeps values in any other
 * register that it knows the callee preserves.
 */
static uint64_t written_by(const struct arch *arch, const struct instruction *at)
{
    return at->flow == FLOW_CALL ? result_registers(arch) : at->writes;
}

/* A push does not count as a read, because it may only save a register or align the stack. */
static uint64_t definitely_read_by(const struct arch *arch, const struct instruction *at)
{
    bool is_push = at->flow == FLOW_NEXT && (at->writes & REGISTER_BIT(arch->stack_pointer));
    /* On arm64, capstone reports that a move of a constant reads its destination. */
    uint64_t doubtful = arch->machine == EM_AARCH64 ? at->writes : 0;
    return at->reads == UINT64_MAX || is_push ? 0 : at->reads & ~doubtful;
}

/* Here `path->registers` are those that still hold their initial values. */
static bool note_reads(struct walk *walk, struct path *path, const struct instruction *at)
{
    struct result_fate *fate = walk->findings;

    fate->read |= path->registers & definitely_read_by(walk->arch, at);
    if (at->flow == FLOW_RETURN && (path->registers & REGISTER_BIT(walk->arch->return_value)))
        fate->returned |= path->registers;
    path->registers &= ~written_by(walk->arch, at);
    return path->registers;
}

uint64_t registers_read_on_entry(struct binary *binary, uint64_t entry, enum reach reach)
{
    struct result_fate fate = {0};
    walk_from(
        (struct walk){.binary = binary, .reach = reach, .step = note_reads, .findings = &fate},
        (struct path){.address = entry, .registers = binary_arch(binary)->argument_registers});
    return fate.read;
}

uint64_t registers_read_in_first_block(struct binary *binary, uint64_t entry)
{
    const struct arch *arch = binary_arch(binary);
    g_autoptr(Code) code = code_around(binary, entry, NULL);
    uint64_t intact = arch->argument_registers, read = 0;

    for (const struct instruction *at = code ? code_at(code, entry) : NULL; at;
         at = code_next_in_block(code, at)) {
        read |= at->is_simple || at->only_moves ? intact & definitely_read_by(arch, at) : 0;
        intact &= ~written_by(arch, at);
    }
    return read;
}

static bool note_any_read(struct walk *walk, struct path *path, const struct instruction *at)
{
    bool *is_read = walk->findings;
    *is_read |= (at->reads & path->registers) != 0;
    return !*is_read && !(at->writes & path->registers);
}

bool register_is_ignored(struct binary *binary, uint64_t entry, unsigned number)
{
    bool is_read = false;
    struct walk walk = {
        .binary = binary, .reach = ALL_CALLS, .step = note_any_read, .findings = &is_read};
    return walk_from(walk, (struct path){.address = entry, .registers = REGISTER_BIT(number)}) &&
           !is_read;
}

struct result_fate result_fate_from(struct binary *binary, uint64_t return_address)
{
    struct result_fate fate = {0};
    walk_from(
        (struct walk){.binary = binary, .reach = OWN_CODE, .step = note_reads, .findings = &fate},
        (struct path){.address = return_address,
                      .registers = result_registers(binary_arch(binary))});
    return fate;
}

static bool note_writes(struct walk *walk, struct path *path, const struct instruction *at)
{
    uint64_t *written = walk->findings, results = result_registers(walk->arch);
    *written |= at->writes;
    return (*written & results) != results;
}

uint64_t registers_written_by(struct binary *binary, uint64_t entry)
{
    uint64_t written = 0, results = result_registers(binary_arch(binary));
    struct walk walk = {
        .binary = binary, .reach = ALL_CALLS, .step = note_writes, .findings = &written};
    bool is_complete = walk_from(walk, (struct path){.address = entry});
    return is_complete && (written & results) != results ? written : UINT64_MAX;
}

/*
 * This excludes side effects, such as those of a multiplication or a pop, and a local's address
 * that is computed for inline assembly.
 */
static bool may_set_result(const struct arch *arch, const struct instruction *at)
{
    uint64_t stack = REGISTER_BIT(arch->stack_pointer);
    bool is_load = at->uses_memory || at->slot_size > 1;
    bool takes_local_address =
        !is_load &&
        ((at->reads & stack) || (at->slot_size && at->slot_base == (int)arch->frame_pointer));

    return at->flow == FLOW_NEXT && !(at->writes & stack) && !takes_local_address &&
           (!(at->writes & (at->writes - 1)) || (!at->uses_memory && at->slot_size > 1));
}

/* Here `path->registers` are those that were set, and not read since. */
static bool note_making(struct walk *walk, struct path *path, const struct instruction *at)
{
    struct result_making *making = walk->findings;
    uint64_t written = written_by(walk->arch, at) & result_registers(walk->arch);

    if (at->flow == FLOW_RETURN) {
        making->prepared |= path->registers;
        making->touched |= path->touched;
        making->loaded_bytes = MAX(making->loaded_bytes, path->loaded_bytes);
    }
    path->registers &= is_tail_call(walk, at) ? 0 : ~(at->reads | written);
    path->registers |= may_set_result(walk->arch, at) ? written : 0;
    path->touched |= written;
    if (written & REGISTER_BIT(walk->arch->return_value))
        path->loaded_bytes = at->flow == FLOW_NEXT && at->uses_memory ? at->slot_size : 0;
    return true;
}

struct result_making result_making_of(struct binary *binary, uint64_t entry)
{
    struct result_making making = {0};
    struct walk walk = {
        .binary = binary, .reach = TAIL_CALLS, .step = note_making, .findings = &making};
    if (!walk_from(walk, (struct path){.address = entry}))
        making.touched = UINT64_MAX;
    return making;
}

/* Returns a nonzero key for the instruction's slot, made of its base register and offset. */
static uint64_t slot_of(const struct instruction *at)
{
    return (uint64_t)(at->slot_base + 1) << 32 | (uint32_t)at->slot_offset;
}

/* Follows the address into and out of the stack. True if the instruction loads it. */
static bool follow_spills(struct path *path, const struct instruction *at)
{
    bool saves = at->saved_register >= 0 && (path->registers & REGISTER_BIT(at->saved_register));
    bool loads = false;

    for (unsigned i = 0; at->slot_size == sizeof(uint64_t) && i < MOST_SLOTS; i++) {
        if (path->slots[i] == slot_of(at) && at->stores)
            path->slots[i] = 0;
        loads |= path->slots[i] == slot_of(at);
        if (saves && !path->slots[i]) {
            path->slots[i] = slot_of(at);
            saves = false;
        }
    }
    return loads && !(at->reads & at->writes & ~REGISTER_BIT(at->slot_base));
}

/* Here `path->registers` and `path->slots` are those that hold the address. */
static bool note_address_use(struct walk *walk, struct path *path, const struct instruction *at)
{
    struct address_use *use = walk->findings;
    const struct arch *arch = walk->arch;
    bool is_copied = follow_spills(path, at) || (at->copies && (at->reads & path->registers));

    use->is_written_to |=
        at->flow == FLOW_CALL || (at->flow == FLOW_JUMP && !at->target)
            ? path->registers & arch->argument_registers
            : at->stores && at->slot_size && (path->registers & REGISTER_BIT(at->slot_base));
    use->is_returned |=
        at->flow == FLOW_RETURN && (path->registers & REGISTER_BIT(arch->return_value));
    path->registers &= ~written_by(arch, at);
    path->registers |= is_copied ? at->writes : 0;
    return path->registers || path->slots[0] || path->slots[1];
}

struct address_use address_use_of(struct binary *binary, uint64_t entry, unsigned number)
{
    struct address_use use = {0};
    struct walk walk = {
        .binary = binary, .reach = TAIL_CALLS, .step = note_address_use, .findings = &use};
    walk_from(walk, (struct path){.address = entry, .registers = REGISTER_BIT(number)});
    return use;
}

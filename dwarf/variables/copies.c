/* Tracks copies of the arguments byte by byte, through moves, loads and stores. */
#include "copies.h"

#include "dwarf/frames.h"

enum { MOST_INSTRUCTIONS = 512 };

/*
 * Where the unwind tables do not locate the stack pointer, each of its values gets its own range of
 * positions, this far below the previous range.
 */
#define UNPLACED_DISTANCE (INT64_C(1) << 34)

struct word {
    struct copy bytes[RANKS_PER_WORD];
};

struct store {
    int64_t position;
    unsigned size;
    struct word word;
    bool is_after_escape;
};

struct copies {
    struct debug_info *info;
    const struct code *code;
    const struct instruction *next;
    unsigned steps;
    struct word registers[MOST_REGISTERS];
    int64_t positions[MOST_REGISTERS], last_unplaced;
    uint64_t placed;     /* the REGISTER_BITs that have a position */
    uint64_t from_stack; /* those that may point into the stack, with a position or without */
    const struct expr *frame;
    GArray *stores; /* struct store */
    bool has_taken_address;
    bool has_escaped; /* an untracked write may have changed the stack */
    bool has_read_unwritten;
};

static int only_register(uint64_t registers)
{
    int first = registers && !(registers & (registers - 1)) ? __builtin_ctzll(registers) : -1;
    return first < MOST_REGISTERS ? first : -1;
}

static struct word word_of_kind(enum copy_kind kind)
{
    struct word word;
    for (unsigned i = 0; i < RANKS_PER_WORD; i++)
        word.bytes[i] = (struct copy){.kind = kind};
    return word;
}

static void place_register(Copies *copies, unsigned number, int64_t position)
{
    copies->positions[number] = position;
    copies->placed |= REGISTER_BIT(number);
    copies->from_stack |= REGISTER_BIT(number);
}

static void unplace_stack_pointer(Copies *copies)
{
    copies->last_unplaced -= UNPLACED_DISTANCE;
    place_register(copies, copies->info->arch->stack_pointer, copies->last_unplaced);
}

/* The tables may lag behind a prologue, so a rule counts only at the address where it changes. */
static void apply_frame_rule(Copies *copies)
{
    const struct expr *frame = frame_address_at(copies->info, copies->next->address);
    if (!frame || (copies->frame && expr_equal(frame, copies->frame)))
        return;
    int64_t offset;
    const struct expr *base = expr_base(frame, &offset);
    copies->frame = frame;
    if (base && base->op == EXPR_REGISTER && base->value < MOST_REGISTERS)
        place_register(copies, base->value, -offset);
}

Copies *copies_new(struct debug_info *info, const struct code *code, uint64_t address)
{
    Copies *copies = g_new(Copies, 1);
    *copies = (Copies){.info = info,
                       .code = code,
                       .next = code_at(code, address),
                       .stores = ARRAY_OF(struct store)};

    for (unsigned i = 0; i < MOST_REGISTERS; i++)
        copies->registers[i] = word_of_kind(COPY_FOREIGN);
    for (unsigned rank = 0; rank < info->arch->argument_register_count * RANKS_PER_WORD; rank++) {
        struct word *word = &copies->registers[info->arch->argument_order[rank / RANKS_PER_WORD]];
        word->bytes[rank % RANKS_PER_WORD] = (struct copy){.kind = COPY_EXACT, .rank = rank};
    }
    unplace_stack_pointer(copies);
    if (copies->next)
        apply_frame_rule(copies);
    return copies;
}

void copies_free(Copies *copies)
{
    g_array_unref(copies->stores);
    g_free(copies);
}

struct copy copy_in_register(const Copies *copies, unsigned number, unsigned index)
{
    return number < MOST_REGISTERS && index < RANKS_PER_WORD
               ? copies->registers[number].bytes[index]
               : (struct copy){.kind = COPY_FOREIGN};
}

static bool covers(const struct store *store, int64_t position)
{
    return (uint64_t)(position - store->position) < store->size;
}

/* Only a vector register, or a pair of registers, is wider than a word. */
static struct copy copy_in_store(const struct store *store, int64_t position)
{
    return store->word.bytes[MIN(position - store->position, RANKS_PER_WORD - 1)];
}

static const struct store *last_store_to(const Copies *copies, int64_t position)
{
    for (unsigned i = copies->stores->len; i--;) {
        if (covers(&g_array_index(copies->stores, struct store, i), position))
            return &g_array_index(copies->stores, struct store, i);
    }
    return NULL;
}

static struct copy copy_left_by_caller(int64_t position)
{
    return position >= 0 && position <= INT32_MAX
               ? (struct copy){.kind = COPY_EXACT, .rank = FIRST_STACK_RANK + position}
               : (struct copy){.kind = COPY_ABSENT};
}

struct copy copy_on_stack(const Copies *copies, int64_t position)
{
    const struct store *store = last_store_to(copies, position);
    return store ? copy_in_store(store, position) : copy_left_by_caller(position);
}

struct copy copy_first_stored(const Copies *copies, int64_t position)
{
    FOR_EACH (struct store, store, copies->stores) {
        if (position < 0 && !store->is_after_escape && covers(store, position))
            return copy_in_store(store, position);
    }
    return copy_left_by_caller(position);
}

static bool find_slot(const Copies *copies, const struct instruction *at, int64_t *position)
{
    if (!at->slot_size || !(copies->placed & REGISTER_BIT(at->slot_base)))
        return false;
    *position = copies->positions[at->slot_base] + at->slot_offset;
    return true;
}

static struct word copied_from(const Copies *copies, unsigned source, const struct instruction *at)
{
    struct word word = word_of_kind(COPY_FOREIGN);
    for (unsigned i = 0; i < at->copied_bytes; i++)
        word.bytes[i] = copy_in_register(copies, source, at->first_copied + i);
    return word;
}

static void follow_store(Copies *copies, const struct instruction *at)
{
    struct store store = {.size = at->slot_size, .is_after_escape = copies->has_escaped};
    bool is_push = at->writes & REGISTER_BIT(copies->info->arch->stack_pointer);

    if (!find_slot(copies, at, &store.position)) {
        copies->has_escaped |= !is_push && (at->reads & copies->from_stack);
        return;
    }
    if (at->copied_bytes && at->saved_register >= 0)
        store.word = copied_from(copies, at->saved_register, at);
    else if (at->only_moves && !(at->reads & ~REGISTER_BIT(at->slot_base)))
        store.word = word_of_kind(COPY_ABSENT);
    else
        store.word = word_of_kind(COPY_FOREIGN);
    g_array_append_val(copies->stores, store);
}

/* Returns what an instruction other than a store puts in the one register that it writes. */
static struct word word_written(const Copies *copies, const struct instruction *at)
{
    struct word word = word_of_kind(COPY_FOREIGN);
    int source = only_register(at->reads);
    int64_t position;

    if (at->copied_bytes && find_slot(copies, at, &position)) {
        for (unsigned i = 0; i < at->copied_bytes; i++)
            word.bytes[i] = copy_on_stack(copies, position + i);
    } else if (at->copied_bytes && !at->slot_size && source >= 0) {
        word = copied_from(copies, source, at);
    } else if (source >= 0 && !at->uses_memory && !at->only_moves) {
        word = copies->registers[source];
        for (struct copy *byte = word.bytes; byte < word.bytes + RANKS_PER_WORD; byte++)
            byte->kind = byte->kind == COPY_EXACT ? COPY_CHANGED : byte->kind;
    }
    return word;
}

static bool find_written_position(const Copies *copies, const struct instruction *at,
                                  int64_t *position)
{
    int source = only_register(at->reads);

    if (instruction_takes_address(at))
        return find_slot(copies, at, position);
    if (at->copied_bytes != sizeof(uint64_t) || at->slot_size || source < 0 ||
        !(copies->placed & at->reads))
        return false;
    *position = copies->positions[source];
    return true;
}

static void forget_registers(Copies *copies, uint64_t registers)
{
    for (unsigned i = 0; i < MOST_REGISTERS; i++) {
        if (registers & REGISTER_BIT(i))
            copies->registers[i] = word_of_kind(COPY_FOREIGN);
    }
    copies->placed &= ~registers;
    copies->from_stack &= ~registers;
}

static void follow_writes(Copies *copies, const struct instruction *at)
{
    const struct arch *arch = copies->info->arch;
    int target = at->stores ? -1 : only_register(at->writes);
    struct word word = word_written(copies, at);
    int64_t position = 0;
    bool is_placed = target >= 0 && find_written_position(copies, at, &position);
    bool is_load = at->slot_size && !instruction_takes_address(at);
    uint64_t pointers = !is_load && (at->reads & copies->from_stack) ? at->writes : 0;

    forget_registers(copies, at->writes);
    copies->from_stack |= pointers;
    copies->has_taken_address |=
        (pointers & ~REGISTER_BIT(arch->stack_pointer) & ~REGISTER_BIT(arch->frame_pointer)) != 0;
    if (target >= 0)
        copies->registers[target] = word;
    if (is_placed)
        place_register(copies, target, position);
    else if (at->writes & REGISTER_BIT(arch->stack_pointer))
        unplace_stack_pointer(copies);
}

static void follow_instruction(Copies *copies, const struct instruction *at)
{
    const struct arch *arch = copies->info->arch;
    int64_t position;

    if (at->flow == FLOW_CALL) {
        copies->has_escaped |= copies->has_taken_address;
        forget_registers(copies, ~(arch->preserved_registers | REGISTER_BIT(arch->stack_pointer)));
        return;
    }
    if (at->stores)
        follow_store(copies, at);
    else if (!instruction_takes_address(at) && find_slot(copies, at, &position))
        copies->has_read_unwritten |= !last_store_to(copies, position);
    follow_writes(copies, at);
}

bool copies_advance(Copies *copies, uint64_t address)
{
    while (copies->next && copies->next->address < address) {
        const struct instruction *at = copies->next;
        if ((at->flow != FLOW_NEXT && at->flow != FLOW_CALL) || (copies->steps && at->is_target) ||
            copies->steps == MOST_INSTRUCTIONS)
            return false;
        follow_instruction(copies, at);
        copies->steps++;
        copies->next = code_next(copies->code, at);
        if (copies->next)
            apply_frame_rule(copies);
    }
    return copies->next && copies->next->address == address;
}

bool copies_find_position(const Copies *copies, const struct expr *address, int64_t *position)
{
    const struct expr *base = expr_base(address, position);

    if (!base || base->op != EXPR_REGISTER || base->value >= MOST_REGISTERS ||
        !(copies->placed & REGISTER_BIT(base->value)) || *position != (int32_t)*position)
        return false;
    *position += copies->positions[base->value];
    return true;
}

static bool is_exactly(struct copy copy, unsigned rank)
{
    return copy.kind == COPY_EXACT && copy.rank == rank;
}

static bool find_in_register(const Copies *copies, unsigned number, unsigned rank, unsigned count,
                             struct piece *holder)
{
    struct arena *trees = copies->info->trees;
    unsigned first = rank % RANKS_PER_WORD;

    for (unsigned i = 0; i < count; i++) {
        if (!is_exactly(copy_in_register(copies, number, first + i), rank + i))
            return false;
    }
    const struct expr *word = expr_register(trees, number);
    *holder = (struct piece){.kind = PIECE_VALUE,
                             .bits = count * UINT64_C(8),
                             .expr = first ? expr_bits(trees, word, first * 8, count * 8) : word};
    return true;
}

static bool find_on_stack(const Copies *copies, int64_t position, unsigned rank, unsigned count,
                          struct piece *holder)
{
    struct arena *trees = copies->info->trees;
    unsigned bases[] = {copies->info->arch->stack_pointer, copies->info->arch->frame_pointer};

    for (unsigned i = 0; i < count; i++) {
        if (copies->has_escaped || !is_exactly(copy_on_stack(copies, position + i), rank + i))
            return false;
    }
    for (const unsigned *base = bases; base < bases + G_N_ELEMENTS(bases); base++) {
        int64_t offset = position - copies->positions[*base];
        if (!(copies->placed & REGISTER_BIT(*base)) || offset != (int32_t)offset)
            continue;
        *holder = (struct piece){.kind = PIECE_MEMORY,
                                 .bits = count * UINT64_C(8),
                                 .expr = expr_offset(trees, expr_register(trees, *base), offset)};
        return true;
    }
    return false;
}

bool copies_find_holder(const Copies *copies, unsigned rank, unsigned count, struct piece *holder)
{
    const struct arch *arch = copies->info->arch;

    if (rank < FIRST_STACK_RANK
            ? find_in_register(copies, arch->argument_order[rank / RANKS_PER_WORD], rank, count,
                               holder)
            : find_on_stack(copies, rank - FIRST_STACK_RANK, rank, count, holder))
        return true;
    for (unsigned number = 0; number < MOST_REGISTERS; number++) {
        if (find_in_register(copies, number, rank, count, holder))
            return true;
    }
    FOR_EACH (struct store, store, copies->stores) {
        for (unsigned i = 0; i < RANKS_PER_WORD; i++) {
            if (is_exactly(store->word.bytes[i], rank) &&
                find_on_stack(copies, store->position + i, rank, count, holder))
                return true;
        }
    }
    return false;
}

bool copies_have_written(const Copies *copies, int64_t position)
{
    return last_store_to(copies, position) && !copies->has_read_unwritten;
}

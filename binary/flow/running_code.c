/*
 * Decodes instructions from memory on demand, and lists the calls and jumps that leave each
 * function.
 */
#include "binary/running_code.h"

#include "../arch/arch_private.h"

enum { INSTRUCTION_BYTES = 16, MOST_INSTRUCTIONS = 50000 };
/*
 * A function's call to ftrace is within this many bytes of its start. Its target may have no
 * symbol.
 */
enum { FTRACE_SITE_BYTES = 8 };

struct running_code {
    struct code_reader reader;
    GHashTable *instructions; /* struct instruction or NULL, by address */
    GHashTable *departures;   /* struct departures, by the function's start */
    bool can_read;
};

/* The ways by which control leaves one function for another. */
struct departures {
    GArray *transfers;    /* struct transfer */
    bool jumps_elsewhere; /* to code that is not watched, or not known */
    bool uses_pointer;    /* to call or to jump */
};

static void free_departures(void *data)
{
    struct departures *departures = data;
    g_array_unref(departures->transfers);
    g_free(departures);
}

struct running_code *running_code_new(struct code_reader reader)
{
    struct running_code *code = g_new(struct running_code, 1);
    *code = (struct running_code){.reader = reader,
                                  .instructions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  .departures =
                                      g_hash_table_new_full(NULL, NULL, NULL, free_departures),
                                  .can_read = lazy_load(CAPSTONE_SONAME, NULL)};
    return code;
}

void running_code_free(struct running_code *code)
{
    g_hash_table_unref(code->instructions);
    g_hash_table_unref(code->departures);
    g_free(code);
}

void running_code_freeze(struct running_code *code)
{
    code->can_read = false;
}

const struct arch *running_code_arch(const struct running_code *code)
{
    return code->reader.arch;
}

const struct instruction *running_code_at(struct running_code *code, uint64_t address)
{
    const struct code_reader *reader = &code->reader;
    uint8_t bytes[INSTRUCTION_BYTES];
    struct instruction instruction;
    void *kept = NULL;

    if (g_hash_table_lookup_extended(code->instructions, KEY(address), NULL, &kept))
        return kept;
    size_t size = code->can_read ? reader->read(reader->state, address, bytes, sizeof(bytes)) : 0;
    if (size && reader->arch->decode(bytes, size, address, &instruction))
        kept = g_memdup2(&instruction, sizeof(instruction));
    g_hash_table_insert(code->instructions, KEY(address), kept);
    return kept;
}

enum code_role running_code_role(const struct running_code *code, uint64_t target)
{
    return target ? code->reader.role_at(code->reader.state, target) : CODE_INDIRECT_THUNK;
}

/* After a trap, or a call that never returns, the next bytes may be another function's. */
uint64_t running_code_next(const struct running_code *code, const struct instruction *instruction)
{
    uint64_t next = instruction->address + instruction->size;
    if (!instruction_may_go_on(instruction) || running_code_role(code, next) != CODE_INSIDE)
        return 0;
    if (instruction->flow == FLOW_CALL &&
        running_code_role(code, instruction->target) == CODE_NORETURN)
        return 0;
    return next;
}

/* Returns the target if it lies inside the function, and else 0. */
static uint64_t note_target(const struct running_code *code, uint64_t function,
                            const struct instruction *instruction, struct departures *departures)
{
    enum code_role role = running_code_role(code, instruction->target);
    struct transfer transfer = {.callee = instruction->target,
                                .return_address = instruction->flow == FLOW_CALL
                                                      ? instruction->address + instruction->size
                                                      : 0};

    if (role == CODE_FUNCTION || role == CODE_WATCHED_FUNCTION)
        g_array_append_val(departures->transfers, transfer);
    departures->uses_pointer |= role == CODE_INDIRECT_THUNK;
    if (instruction->flow == FLOW_CALL) {
        /* The kernel makes some indirect thunks at run time, and those have no symbols. */
        departures->uses_pointer |=
            role == CODE_INSIDE && instruction->address - function > FTRACE_SITE_BYTES;
        return 0;
    }
    departures->jumps_elsewhere |= role == CODE_INDIRECT_THUNK || role == CODE_FUNCTION;
    return role == CODE_INSIDE ? instruction->target : 0;
}

static void add_if_new(GArray *addresses, GHashTable *seen, uint64_t address)
{
    if (address && g_hash_table_add(seen, KEY(address)))
        g_array_append_val(addresses, address);
}

static void find_departures(struct running_code *code, uint64_t function,
                            struct departures *departures)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) addresses = ARRAY_OF(uint64_t);

    add_if_new(addresses, seen, function);
    for (unsigned i = 0; i < addresses->len; i++) {
        const struct instruction *at = running_code_at(code, g_array_index(addresses, uint64_t, i));
        if (!at || i == MOST_INSTRUCTIONS) {
            departures->jumps_elsewhere = true;
            departures->uses_pointer = true;
            return;
        }
        if (at->flow == FLOW_CALL || at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP)
            add_if_new(addresses, seen, note_target(code, function, at, departures));
        add_if_new(addresses, seen, running_code_next(code, at));
    }
}

static const struct departures *departures_of(struct running_code *code, uint64_t function)
{
    struct departures *departures = g_hash_table_lookup(code->departures, KEY(function));
    if (departures)
        return departures;
    departures = g_new0(struct departures, 1);
    departures->transfers = ARRAY_OF(struct transfer);
    find_departures(code, function, departures);
    g_hash_table_insert(code->departures, KEY(function), departures);
    return departures;
}

const GArray *running_code_transfers(struct running_code *code, uint64_t function)
{
    return departures_of(code, function)->transfers;
}

bool running_code_may_tail_call(struct running_code *code, uint64_t function, uint64_t callee)
{
    const struct departures *departures = departures_of(code, function);

    FOR_EACH (struct transfer, transfer, departures->transfers) {
        if (transfer->callee == callee && !transfer->return_address)
            return true;
    }
    return departures->jumps_elsewhere;
}

bool running_code_calls_through_pointer(struct running_code *code, uint64_t function)
{
    return departures_of(code, function)->uses_pointer;
}

#include "resolve/cheap_addresses.h"

#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "moves.h"

enum { MOST_INSTRUCTIONS_PASSED = 8 };

/* All the probes at one address, which move together and so keep their order. */
struct stop {
    const struct target *target;
    uint64_t address;
    struct needs needs;
    bool is_fixed;
    uint64_t destination; /* 0 until it is known */
};

struct cheap_addresses {
    GHashTable *stops; /* a set, which owns them */
};

static unsigned hash_stop(const void *stop)
{
    return ((const struct stop *)stop)->address;
}

static int is_same_stop(const void *a, const void *b)
{
    const struct stop *first = a, *second = b;
    return first->target == second->target && first->address == second->address;
}

struct cheap_addresses *cheap_addresses_new(void)
{
    struct cheap_addresses *addresses = g_new(struct cheap_addresses, 1);
    addresses->stops = g_hash_table_new_full(hash_stop, is_same_stop, g_free, NULL);
    return addresses;
}

void cheap_addresses_free(struct cheap_addresses *addresses)
{
    g_hash_table_unref(addresses->stops);
    g_free(addresses);
}

static struct stop *stop_at(const struct cheap_addresses *addresses, const struct target *target,
                            uint64_t address)
{
    return g_hash_table_lookup(addresses->stops,
                               &(struct stop){.target = target, .address = address});
}

static void add_stop(struct cheap_addresses *addresses, struct stop more)
{
    struct stop *stop = stop_at(addresses, more.target, more.address);
    if (!stop) {
        g_hash_table_add(addresses->stops, g_memdup2(&more, sizeof(more)));
        return;
    }
    stop->needs.registers |= more.needs.registers;
    stop->needs.memory |= more.needs.memory;
    stop->is_fixed |= more.is_fixed;
}

/* Whether its values would tell that it has moved, however little. */
static bool sees_own_address(const struct site *site, const struct arch *arch)
{
    FOR_EACH (struct capture, capture, site->captures) {
        const char *fetch = capture->verbatim ?: "";
        if (strstr(fetch, "%ip") || strstr(fetch, "%flags") ||
            (capture->expr && expr_registers(capture->expr) & REGISTER_BIT(arch->program_counter)))
            return true;
    }
    return false;
}

/* Assembly may jump into another function, past an instruction that sets a register. */
static bool is_compiled(const struct site *site)
{
    return site->place.instance && instance_language(site->place.instance) != LANGUAGE_ASSEMBLY;
}

void cheap_addresses_add(struct cheap_addresses *addresses, const struct site *site,
                         enum stack_use stack)
{
    static const struct needs everything = {.registers = UINT64_MAX, .memory = true};
    const struct arch *arch = binary_arch(site->target->image->binary);
    if (!target_is_program(site->target))
        return;

    bool is_fixed = (site->is_pinned && !site->is_return) || sees_own_address(site, arch);
    struct needs needs =
        site_has_return_probe(site) || !is_compiled(site) ? everything : site_needs(site);
    if (stack == WITH_STACK)
        needs.registers |= REGISTER_BIT(arch->stack_pointer) | REGISTER_BIT(arch->frame_pointer);
    if (site->link.address) {
        needs.registers |= expr_registers(site->link.frame_here);
        add_stop(addresses, (struct stop){.target = site_home(site),
                                          .address = site->link.address,
                                          .needs = everything,
                                          .is_fixed = is_fixed});
    }
    add_stop(addresses, (struct stop){.target = site->target,
                                      .address = site->address,
                                      .needs = needs,
                                      .is_fixed = is_fixed || site->exit != EXIT_NONE});
}

/* A probe behind an instruction that crashes would miss the very call that matters. */
static bool is_sure_to_complete(struct image *image, const struct instruction *instruction)
{
    const struct arch *arch = binary_arch(image->binary);
    if (!instruction->is_simple || !instruction->uses_memory || instruction->reference)
        return instruction->is_simple && !(instruction->reference && instruction->stores);
    if (!instruction->slot_size)
        return false;
    if (instruction->slot_base == (int)arch->stack_pointer)
        return true;
    const struct expr *frame = frame_address_at(image->info, instruction->address);
    return frame && expr_registers(frame) == REGISTER_BIT(instruction->slot_base);
}

/* No jump table leads to where a function first saves a register. */
static bool is_opening_push(struct image *image, const struct instruction *start,
                            const struct instruction *instruction)
{
    const struct symbol *symbol = symbol_at(image->binary, start->address);
    return symbol && symbol->address == start->address && !symbol_is_fragment(symbol) &&
           instruction->flow == FLOW_NEXT &&
           instruction->writes & REGISTER_BIT(binary_arch(image->binary)->stack_pointer);
}

static uint64_t find_destination(const struct cheap_addresses *addresses, const struct stop *stop)
{
    struct image *image = stop->target->image;
    g_autoptr(Code) code = stop->is_fixed ? NULL : code_around(image->binary, stop->address, NULL);
    const struct instruction *start =
        code && code->is_complete ? code_at(code, stop->address) : NULL;
    const struct instruction *at = start;

    for (int i = 0; at && !at->is_emulated && i < MOST_INSTRUCTIONS_PASSED; i++) {
        if (!instruction_keeps(at, stop->needs) || !is_sure_to_complete(image, at))
            break;
        at = code_next(code, at);
        if (!at || at->is_target || stop_at(addresses, stop->target, at->address))
            break;
        if (at->is_emulated && (!code->has_indirect_jump || is_opening_push(image, start, at)))
            return at->address;
    }
    return stop->address;
}

static uint64_t destination_of(const struct cheap_addresses *addresses, const struct target *target,
                               uint64_t address)
{
    struct stop *stop = stop_at(addresses, target, address);
    if (!stop)
        return address;
    return stop->destination = stop->destination ?: find_destination(addresses, stop);
}

void cheap_addresses_move(struct cheap_addresses *addresses, struct site *site)
{
    site->address = destination_of(addresses, site->target, site->address);
    site->link.address = destination_of(addresses, site_home(site), site->link.address);
}

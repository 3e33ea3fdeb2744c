#include "resolve/cheap_addresses.h"

#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "moves.h"

enum { MOST_INSTRUCTIONS_PASSED = 8 };

/* All the probes at one address, which move together and so keep their order. */
struct probe_group {
    const struct target *target;
    uint64_t address;
    struct needs needs;
    bool is_fixed;
    uint64_t destination; /* 0 until it has been computed */
};

struct cheap_addresses {
    GHashTable *groups; /* a set that owns its struct probe_groups */
};

static unsigned hash_group(const void *group)
{
    return ((const struct probe_group *)group)->address;
}

static int is_same_group(const void *a, const void *b)
{
    const struct probe_group *first = a, *second = b;
    return first->target == second->target && first->address == second->address;
}

struct cheap_addresses *cheap_addresses_new(void)
{
    struct cheap_addresses *addresses = g_new(struct cheap_addresses, 1);
    addresses->groups = g_hash_table_new_full(hash_group, is_same_group, g_free, NULL);
    return addresses;
}

void cheap_addresses_free(struct cheap_addresses *addresses)
{
    g_hash_table_unref(addresses->groups);
    g_free(addresses);
}

static struct probe_group *group_at(const struct cheap_addresses *addresses,
                                    const struct target *target, uint64_t address)
{
    return g_hash_table_lookup(addresses->groups,
                               &(struct probe_group){.target = target, .address = address});
}

static void add_group(struct cheap_addresses *addresses, struct probe_group more)
{
    struct probe_group *group = group_at(addresses, more.target, more.address);
    if (!group) {
        g_hash_table_add(addresses->groups, g_memdup2(&more, sizeof(more)));
        return;
    }
    group->needs.registers |= more.needs.registers;
    group->needs.memory |= more.needs.memory;
    group->is_fixed |= more.is_fixed;
}

/* Returns whether the site reads the program counter or the flags, which any move may change. */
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
        add_group(addresses, (struct probe_group){.target = site_home(site),
                                                  .address = site->link.address,
                                                  .needs = everything,
                                                  .is_fixed = is_fixed});
    }
    add_group(addresses, (struct probe_group){.target = site->target,
                                              .address = site->address,
                                              .needs = needs,
                                              .is_fixed = is_fixed || site->exit != EXIT_NONE});
}

/* A probe placed after an instruction that faults would miss the call that crashes. */
static bool cannot_fault(struct image *image, const struct instruction *instruction)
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

/* Returns whether this is a register save in the prologue, which no jump table can lead to. */
static bool is_prologue_push(struct image *image, const struct instruction *start,
                             const struct instruction *instruction)
{
    const struct symbol *symbol = symbol_at(image->binary, start->address);
    return symbol && symbol->address == start->address && !symbol_is_fragment(symbol) &&
           instruction->flow == FLOW_NEXT &&
           instruction->writes & REGISTER_BIT(binary_arch(image->binary)->stack_pointer);
}

static uint64_t find_destination(const struct cheap_addresses *addresses,
                                 const struct probe_group *group)
{
    struct image *image = group->target->image;
    g_autoptr(Code) code =
        group->is_fixed ? NULL : code_around(image->binary, group->address, NULL);
    const struct instruction *start =
        code && code->is_complete ? code_at(code, group->address) : NULL;
    const struct instruction *at = start;

    for (int i = 0; at && !at->is_emulated && i < MOST_INSTRUCTIONS_PASSED; i++) {
        if (!instruction_keeps(at, group->needs) || !cannot_fault(image, at))
            break;
        at = code_next(code, at);
        if (!at || at->is_target || group_at(addresses, group->target, at->address))
            break;
        if (at->is_emulated && (!code->has_indirect_jump || is_prologue_push(image, start, at)))
            return at->address;
    }
    return group->address;
}

static uint64_t destination_of(const struct cheap_addresses *addresses, const struct target *target,
                               uint64_t address)
{
    struct probe_group *group = group_at(addresses, target, address);
    if (!group)
        return address;
    if (!group->destination)
        group->destination = find_destination(addresses, group);
    return group->destination;
}

void cheap_addresses_move(struct cheap_addresses *addresses, struct site *site)
{
    site->address = destination_of(addresses, site->target, site->address);
    site->link.address = destination_of(addresses, site_home(site), site->link.address);
}

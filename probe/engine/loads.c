#include "engine/loads.h"

#include "binary/code.h"
#include "binary/symbols.h"

/*
 * A breakpoint in the kernel needs no switch from user space, so it takes about half as long as a
 * uprobe. A tracepoint, or ftrace's call at the start of a function, needs no trap at all.
 */
static const struct load kernel_breakpoint = {.emulated = 1.0 / 2},
                         kernel_call = {.emulated = 1.0 / 8};

static struct load load_of_uprobe(struct binary *binary, uint64_t address)
{
    g_autoptr(Code) code = code_around(binary, address, NULL);
    const struct instruction *instruction = code ? code_at(code, address) : NULL;
    return instruction && instruction->is_emulated ? (struct load){.emulated = 1}
                                                   : (struct load){.stepped = 1};
}

struct load load_of_probe(const struct target *target, uint64_t address)
{
    if (!target)
        return kernel_call;
    if (target_is_program(target))
        return load_of_uprobe(target->image->binary, address);
    const struct symbol *function = symbol_at(target->image->binary, address);
    return function && function->address == address ? kernel_call : kernel_breakpoint;
}

struct load load_of_return_probe(const struct target *target, uint64_t address)
{
    struct load load = load_of_probe(target, address);
    load_add(&load, target_is_program(target) ? (struct load){.emulated = 1} : kernel_call, 1);
    return load;
}

struct load load_of_function_hook(void)
{
    return kernel_call;
}

/* A debug exception is the same trap that ends a stepped uprobe. */
struct load load_of_watchpoint(void)
{
    return (struct load){.stepped = 1};
}

/* The unwinder looks each of a dozen frames up in a table. */
struct load load_of_kernel_stack(void)
{
    return (struct load){.emulated = 2};
}

struct load load_of_handler(void)
{
    return (struct load){.emulated = 1.0 / 2};
}

void load_add(struct load *sum, struct load each, double count)
{
    sum->emulated += each.emulated * count;
    sum->stepped += each.stepped * count;
    sum->nanoseconds += each.nanoseconds * count;
}

double load_nanoseconds(struct load load, struct trap_costs costs)
{
    return load.emulated * (double)costs.emulated + load.stepped * (double)costs.stepped +
           load.nanoseconds;
}

void recent_processes_take(struct recent_processes *recent, GArray *pids)
{
    for (unsigned i = 0; i < RECENT_PROCESS_SLOTS; i++) {
        int pid = (int)__atomic_exchange_n(&recent->slots[i], 0, __ATOMIC_RELAXED) - 1;
        if (pid >= 0)
            g_array_append_val(pids, pid);
    }
}

bool any_group_is_on(const GArray *groups, const bool *is_off)
{
    FOR_EACH (unsigned, group, groups) {
        if (!is_off[*group])
            return true;
    }
    return false;
}

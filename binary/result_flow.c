#include "binary/result_flow.h"

#include "arch_private.h"

enum { MOST_STEPS = 1500, INSTRUCTION_BYTES = 16 };

/* A point on some path. It has no padding, as it is compared whole. */
struct path {
    uint64_t address;
    uint64_t derived, exact; /* the registers that depend on the result, and those that are it */
    uint64_t order;          /* of the comparison just made, if it was of the result; else 0 */
};

struct flow_search {
    const struct code_reader *reader;
    int32_t result;
    GArray *paths; /* struct path: all so far, in the order in which they are followed */
};

static void reach(struct flow_search *search, struct path path, uint64_t address)
{
    path.address = address;
    FOR_EACH (struct path, earlier, search->paths) {
        if (memcmp(earlier, &path, sizeof(path)) == 0)
            return;
    }
    if (path.derived)
        g_array_append_val(search->paths, path);
}

static unsigned order_of(int32_t a, int32_t b)
{
    if (a == b)
        return ORDER_EQUAL;
    return (a < b ? ORDER_LESS : ORDER_GREATER) |
           ((uint32_t)a < (uint32_t)b ? ORDER_BELOW : ORDER_ABOVE);
}

static struct path after(const struct flow_search *search, struct path path,
                         const struct instruction *instruction)
{
    bool reads_exact = instruction->reads & path.exact;

    if (instruction->reads & path.derived)
        path.derived |= instruction->writes;
    else if (!instruction->may_not_write)
        path.derived &= ~instruction->writes;
    path.exact &= ~instruction->writes;
    if (instruction->copies && reads_exact)
        path.exact |= instruction->writes;
    if (instruction->compares && reads_exact)
        path.order = order_of(search->result, instruction->compared_with);
    else if (!instruction->copies)
        path.order = 0;
    return path;
}

static void branch(struct flow_search *search, struct path path,
                   const struct instruction *instruction)
{
    bool is_decided = path.order && instruction->taken_if;
    bool is_taken = path.order & instruction->taken_if;

    if (!is_decided || is_taken)
        reach(search, path, instruction->target);
    if (!is_decided || !is_taken)
        reach(search, path, instruction->address + instruction->size);
}

/* True if the result gets out here, or there is no telling. */
static bool step(struct flow_search *search, struct path path)
{
    const struct code_reader *reader = search->reader;
    const struct arch *arch = reader->arch;
    uint8_t bytes[INSTRUCTION_BYTES];
    size_t size = reader->read(reader->state, path.address, bytes, sizeof(bytes));
    struct instruction instruction;

    if (!size || !arch->decode(bytes, size, path.address, &instruction))
        return true;
    switch (instruction.flow) {
    case FLOW_RETURN:
        return path.derived & REGISTER_BIT(arch->return_value);
    case FLOW_CALL:
        reach(search,
              (struct path){.derived = path.derived & arch->preserved_registers,
                            .exact = path.exact & arch->preserved_registers},
              path.address + instruction.size);
        return path.derived & arch->argument_registers;
    case FLOW_BRANCH:
        branch(search, path, &instruction);
        return !instruction.target;
    case FLOW_JUMP:
        reach(search, path, instruction.target);
        return !instruction.target;
    case FLOW_NEXT:
        path = after(search, path, &instruction);
        reach(search, path, path.address + instruction.size);
        return (instruction.stores && (instruction.reads & path.derived)) ||
               (path.derived & REGISTER_BIT(arch->stack_pointer));
    default:
        return true;
    }
}

bool result_may_be_passed_on(const struct code_reader *reader, uint64_t return_address,
                             int32_t result)
{
    g_autoptr(GArray) paths = ARRAY_OF(struct path);
    struct flow_search search = {.reader = reader, .result = result, .paths = paths};
    uint64_t in_register = REGISTER_BIT(reader->arch->return_value);

    if (!lazy_load(CAPSTONE_SONAME, NULL))
        return true;
    reach(&search, (struct path){.derived = in_register, .exact = in_register}, return_address);
    for (unsigned i = 0; i < paths->len; i++) {
        if (i == MOST_STEPS || step(&search, g_array_index(paths, struct path, i)))
            return true;
    }
    return false;
}

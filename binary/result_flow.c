#include "binary/result_flow.h"

#include "arch_private.h"

enum { MOST_STEPS = 1500, INSTRUCTION_BYTES = 16 };

/* A point on some path. It has no padding, as it is compared whole. */
struct path {
    uint64_t address;
    uint64_t derived, exact; /* the registers that depend on the result, and those that are it */
    uint64_t constant;       /* those that have been set to the same number */
    uint64_t order;          /* of the comparison just made, if it was of the result; else 0 */
};

struct flow_search {
    const struct code_reader *reader;
    int32_t result;
    bool can_recover; /* some path returns another value */
    GArray *paths;    /* struct path: all so far, in the order in which they are followed */
};

static void reach(struct flow_search *search, struct path path, uint64_t address)
{
    path.address = address;
    FOR_EACH (struct path, earlier, search->paths) {
        if (memcmp(earlier, &path, sizeof(path)) == 0)
            return;
    }
    if (path.derived || !search->can_recover)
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
    bool sets_constant = (int32_t)instruction->immediate == search->result ||
                         (instruction->copies && (instruction->reads & path.constant));
    path.constant =
        sets_constant ? path.constant | instruction->writes : path.constant & ~instruction->writes;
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

/* A call that would spoil the error just before it is returned, as on a smashed stack, never
 * returns. */
static void call(struct flow_search *search, struct path path,
                 const struct instruction *instruction)
{
    const struct arch *arch = search->reader->arch;
    uint64_t kept = arch->preserved_registers;

    if (!(path.constant & REGISTER_BIT(arch->return_value)))
        reach(search,
              (struct path){.derived = path.derived & kept,
                            .exact = path.exact & kept,
                            .constant = path.constant & kept},
              path.address + instruction->size);
}

static bool stores_result(const struct flow_search *search, struct path path,
                          const struct instruction *instruction)
{
    uint64_t stack_pointer = REGISTER_BIT(search->reader->arch->stack_pointer);
    if (instruction->reads & path.derived)
        return instruction->stores || (instruction->writes & stack_pointer);
    return instruction->stores && ((instruction->reads & path.constant) ||
                                   (int32_t)instruction->immediate == search->result);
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
        search->can_recover |= !(path.constant & REGISTER_BIT(arch->return_value));
        return path.derived & REGISTER_BIT(arch->return_value);
    case FLOW_CALL:
        call(search, path, &instruction);
        return path.derived & arch->argument_registers;
    case FLOW_BRANCH:
        branch(search, path, &instruction);
        return false;
    case FLOW_JUMP:
        if (instruction.target)
            reach(search, path, instruction.target);
        return !instruction.target && path.derived;
    case FLOW_NEXT:
        if (path.derived || !instruction.is_trap)
            reach(search, after(search, path, &instruction), path.address + instruction.size);
        return stores_result(search, path, &instruction);
    default:
        return path.derived;
    }
}

bool result_may_be_passed_on(const struct code_reader *reader, uint64_t return_address,
                             int32_t result)
{
    g_autoptr(GArray) paths = ARRAY_OF(struct path);
    struct flow_search search = {.reader = reader, .result = result, .paths = paths};
    uint64_t in_register = REGISTER_BIT(reader->arch->return_value);

    if (!reader->arch->tells_comparisons || !lazy_load(CAPSTONE_SONAME, NULL))
        return true;
    reach(&search, (struct path){.derived = in_register, .exact = in_register}, return_address);
    for (unsigned i = 0; i < paths->len; i++) {
        if (i == MOST_STEPS || step(&search, g_array_index(paths, struct path, i)))
            return true;
    }
    return !search.can_recover;
}

/*
 * Finds whether a function returns its result, and where. DWARF does not say, so this reads the
 * machine code.
 */
#include "binary/callers.h"
#include "binary/register_flow.h"
#include "conventions.h"

enum { MOST_CALLERS = 32, MOST_FORWARDING = 3 };

struct result_demand {
    uint64_t read;  /* the result registers that some caller uses */
    bool is_whole;  /* a caller whose own result is intact returns this one unchanged */
    bool is_called; /* the function has a direct call */
};

static bool keeps_result(enum signature signature)
{
    return signature == SIGNATURE_KEPT || signature == SIGNATURE_PRIVATE ||
           signature == SIGNATURE_SPECIALIZED;
}

/* LLVM does not change the signature of a function whose address is taken. */
static bool is_intact(const struct instance *function, struct result_demand demand)
{
    enum signature signature = instance_prototype(function)->signature;
    return keeps_result(signature) || demand.is_whole ||
           (signature == SIGNATURE_DOUBTFUL && !demand.is_called);
}

static struct result_demand demand_for(struct binary *binary, const struct instance *function,
                                       unsigned depth);

/*
 * Adds the demand of the function that contains `call`, which returns these registers as `callee`
 * left them.
 */
static void add_forwarded(struct binary *binary, const struct instance *callee,
                          const struct instruction *call, uint64_t registers, unsigned depth,
                          struct result_demand *demand)
{
    g_autoptr(GPtrArray) instances = instances_at(callee->source, call->address);
    if (!instances || !instances->len || depth == MOST_FORWARDING)
        return;
    const struct instance *caller = ((const struct instance *)instances->pdata[0])->function;
    const struct type *own = instance_prototype(callee)->result,
                      *callers = instance_prototype(caller)->result;
    const struct arch *arch = binary_arch(binary);

    if (!convention_result_is_word(callers) && type_size(own) != type_size(callers))
        return;
    struct result_demand outer = demand_for(binary, caller, depth + 1);
    demand->read |= outer.read & registers;
    if (!is_intact(caller, outer))
        return;
    if (convention_result_is_word(callers))
        demand->read |= REGISTER_BIT(arch->return_value);
    else
        demand->is_whole |= type_definition(own) == type_definition(callers) &&
                            (registers & REGISTER_BIT(arch->second_return_value));
}

static struct result_demand demand_for(struct binary *binary, const struct instance *function,
                                       unsigned depth)
{
    const struct arch *arch = binary_arch(binary);
    uint64_t both = REGISTER_BIT(arch->return_value) | REGISTER_BIT(arch->second_return_value);
    uint64_t enough = convention_result_is_word(instance_prototype(function)->result)
                          ? REGISTER_BIT(arch->return_value)
                          : both;
    g_autoptr(GArray) calls = calls_of_function(binary, function->entry, MOST_CALLERS >> depth);
    struct result_demand demand = {.is_called = calls->len};

    FOR_EACH (struct instruction, call, calls) {
        struct result_fate fate = call->flow == FLOW_CALL
                                      ? result_fate_from(binary, call->address + call->size)
                                      : (struct result_fate){.returned = both};
        demand.read |= fate.read;
        if ((demand.read & enough) == enough)
            break;
        if (fate.returned)
            add_forwarded(binary, function, call, fate.returned, depth, &demand);
    }
    return demand;
}

uint64_t result_registers_seen(const struct result_query *query)
{
    uint64_t entry = query->function->entry;
    uint64_t read = demand_for(query->binary, query->function, 0).read;

    /* A gcc caller may keep its own values in registers that it knows the callee does not write. */
    if (!instance_prototype(query->function)->is_from_llvm)
        read &= registers_written_by(query->binary, entry);
    return read;
}

bool result_is_intact(const struct result_query *query)
{
    return keeps_result(instance_prototype(query->function)->signature) ||
           is_intact(query->function, demand_for(query->binary, query->function, 0));
}

/* gcc drops all of a result or none. LLVM drops the unused half of a pair, and moves the other to
 * the first register. */
bool result_may_be_dropped(const struct result_query *query, uint64_t registers)
{
    uint64_t second = registers & REGISTER_BIT(binary_arch(query->binary)->second_return_value);
    if (result_is_intact(query))
        return false;

    uint64_t seen = result_registers_seen(query);
    if (instance_language(query->function) == LANGUAGE_RUST)
        seen |= result_making_of(query->binary, query->function->entry).prepared;
    return !(seen &
             (second && instance_prototype(query->function)->is_from_llvm ? second : registers));
}

struct parameter_registers parameter_registers_of(const struct instance *function)
{
    const struct prototype *prototype = instance_prototype(function);
    struct place entry = {.address = function->entry, .instance = function, .view = VIEW_LAST};
    struct parameter_registers found = {0};

    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        struct variable variable;
        struct location location = {0};
        if (type_kind(parameter->type) == TYPE_FLOAT || !type_size(parameter->type))
            continue;
        if (parameter->name && variable_find(&entry, parameter->name, &variable))
            location = variable_location(&entry, &variable);

        bool is_complete = location.count;
        for (unsigned j = 0; j < location.count; j++) {
            found.described |= expr_registers(location.pieces[j].expr);
            is_complete &= location.pieces[j].kind != PIECE_MISSING;
        }
        if (!is_complete)
            found.undescribed_words += convention_result_is_word(parameter->type) ? 1 : 2;
    }
    return found;
}

bool result_address_is_returned(const struct result_query *query, unsigned number)
{
    struct address_use use = address_use_of(query->binary, query->function->entry, number);
    return use.is_returned && use.is_written_to &&
           !(parameter_registers_of(query->function).described & REGISTER_BIT(number));
}

static bool is_read(const struct result_query *query, unsigned number)
{
    return registers_read_on_entry(query->binary, query->function->entry, ALL_CALLS) &
           REGISTER_BIT(number);
}

/*
 * On x86-64, a function may forward the result address to an indirect call without reading its
 * register.
 */
bool result_address_may_come_in(const struct result_query *query, unsigned number)
{
    const struct arch *arch = binary_arch(query->binary);
    bool may_be_forwarded = arch->returns_result_address && number == arch->result_address_register;

    return (is_read(query, number) ||
            (may_be_forwarded &&
             address_use_of(query->binary, query->function->entry, number).is_written_to)) &&
           !(parameter_registers_of(query->function).described & REGISTER_BIT(number));
}

static struct location behind(struct arena *trees, const struct expr *address)
{
    return location_of_piece(trees, (struct piece){.kind = PIECE_MEMORY, .expr = address});
}

struct location result_behind_returned_address(const struct result_query *query)
{
    struct arena *trees = query->trees;
    return behind(trees, expr_register(trees, binary_arch(query->binary)->return_value));
}

/*
 * Rust does not record a function's convention. A function follows Microsoft's if it writes through
 * Microsoft's first argument register, and ignores the first two of System V.
 */
static bool fills_microsofts_result(const struct result_query *query)
{
    const struct arch *arch = binary_arch(query->binary);
    const struct prototype *prototype = instance_prototype(query->function);
    uint64_t entry = query->function->entry;
    uint64_t usual = REGISTER_BIT(arch->argument_order[0]) | REGISTER_BIT(arch->argument_order[1]);

    if (!arch->returns_result_address || !prototype->is_from_llvm ||
        !result_address_may_come_in(query, MICROSOFT_FIRST_REGISTER) ||
        !address_use_of(query->binary, entry, MICROSOFT_FIRST_REGISTER).is_written_to)
        return false;
    if (instance_language(query->function) != LANGUAGE_RUST)
        return prototype->convention == CONVENTION_MICROSOFT;
    return !((registers_read_on_entry(query->binary, entry, ALL_CALLS) |
              parameter_registers_of(query->function).described) &
             usual) &&
           !address_use_of(query->binary, entry, arch->result_address_register).is_written_to;
}

static struct location behind_passed_address(const struct result_query *query, unsigned number)
{
    struct expr saved = {.op = EXPR_SAVED, .a = query->passed_register(query->place, number)};
    return saved.a ? behind(query->trees, expr_of(query->trees, saved))
                   : location_missing(query->trees, "is behind a register that has been reused");
}

struct location result_in_microsofts_memory(const struct result_query *query)
{
    enum signature signature = instance_prototype(query->function)->signature;
    if (signature == SIGNATURE_KEPT || signature == SIGNATURE_SPECIALIZED ||
        result_address_is_returned(query, MICROSOFT_FIRST_REGISTER))
        return result_behind_returned_address(query);
    return fills_microsofts_result(query) ? behind_passed_address(query, MICROSOFT_FIRST_REGISTER)
                                          : location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
}

/*
 * LLVM may turn a private function's result address into a plain parameter, which the function does
 * not return. A clone may have lost the address altogether.
 */
struct location result_in_memory(const struct result_query *query)
{
    const struct arch *arch = binary_arch(query->binary);
    enum signature signature = instance_prototype(query->function)->signature;
    bool has_usual_address = signature == SIGNATURE_KEPT || signature == SIGNATURE_SPECIALIZED;

    if (arch->returns_result_address &&
        (has_usual_address || result_address_is_returned(query, arch->result_address_register) ||
         result_address_is_returned(query, MICROSOFT_FIRST_REGISTER)))
        return result_behind_returned_address(query);
    if (fills_microsofts_result(query))
        return behind_passed_address(query, MICROSOFT_FIRST_REGISTER);
    if (!has_usual_address &&
        ((signature == SIGNATURE_CLONED && arch->returns_result_address) ||
         !result_address_may_come_in(query, arch->result_address_register) ||
         (arch->returns_result_address && !is_read(query, arch->result_address_register) &&
          result_address_may_come_in(query, MICROSOFT_FIRST_REGISTER))))
        return location_missing(query->trees, RESULT_MAY_BE_DROPPED);
    return behind_passed_address(query, arch->result_address_register);
}

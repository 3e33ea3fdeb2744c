/* Go's internal ABI: a value takes one register for each of its scalars if there are enough, and
 * else goes on the stack. */
#include "binary/go_convention.h"

#include "base/units.h"
#include "binary/go_code.h"
#include "conventions.h"
#include "go_arguments.h"

enum { MOST_SCALARS = 32 };

struct assignment {
    const struct arch *arch;
    unsigned integers, floats; /* the registers that are taken */
    uint64_t stack_bytes, spill_bytes;
};

static uint64_t aligned(uint64_t offset, uint64_t alignment)
{
    return (offset + alignment - 1) / alignment * alignment;
}

static uint64_t alignment_of(struct value value, unsigned depth)
{
    const struct type *definition = type_definition(value.type);
    uint64_t most = 1;

    if (depth > MOST_TYPE_DEPTH)
        return WORD_BYTES;
    if (type_kind(definition) == TYPE_ARRAY)
        return alignment_of((struct value){.type = type_target(definition)}, depth + 1);
    if (type_kind(definition) != TYPE_STRUCT)
        return CLAMP(type_size(definition) / (type_kind(definition) == TYPE_COMPLEX ? 2 : 1), 1,
                     WORD_BYTES);
    FOR_EACH (struct member, member, type_members(definition)->members) {
        uint64_t own = alignment_of(value_of_member(value, member), depth + 1);
        most = MAX(most, own);
    }
    return most;
}

uint64_t go_alignment_of(const struct type *type)
{
    return alignment_of((struct value){.type = type}, 0);
}

static bool list_scalars(struct value value, GArray *scalars, unsigned depth)
{
    const struct type *definition = type_definition(value.type);

    if (depth > MOST_TYPE_DEPTH || scalars->len > MOST_SCALARS)
        return false;
    if (type_kind(definition) == TYPE_ARRAY) {
        uint64_t count = type_array_layout(definition).count;
        value.type = type_target(definition);
        return !count || (count == 1 && list_scalars(value, scalars, depth + 1));
    }
    if (type_kind(definition) != TYPE_STRUCT) {
        g_array_append_val(scalars, value);
        return true;
    }
    FOR_EACH (struct member, member, type_members(definition)->members) {
        if (!list_scalars(value_of_member(value, member), scalars, depth + 1))
            return false;
    }
    return true;
}

bool go_list_scalars(struct value value, GArray *scalars)
{
    return list_scalars(value, scalars, 0);
}

static unsigned floats_in(const struct type *scalar)
{
    return type_kind(scalar) == TYPE_COMPLEX ? 2 : type_kind(scalar) == TYPE_FLOAT;
}

static bool fit_in_registers(struct assignment taken, const GArray *scalars)
{
    FOR_EACH (struct value, scalar, scalars) {
        taken.floats += floats_in(scalar->type);
        taken.integers += !floats_in(scalar->type);
    }
    return taken.integers <= taken.arch->go.register_count &&
           taken.floats <= taken.arch->go.float_register_count;
}

/* Assigns registers or stack to the next value, and appends its location to `whole`. */
static void assign(struct assignment *taken, struct arena *trees, struct value value,
                   struct assembled_location *whole)
{
    const struct arch *arch = taken->arch;
    g_autoptr(GArray) scalars = ARRAY_OF(struct value);
    uint64_t size = type_size(value.type);

    if (size && list_scalars(value, scalars, 0) && fit_in_registers(*taken, scalars)) {
        FOR_EACH (struct value, scalar, scalars) {
            taken->floats += floats_in(scalar->type);
            assemble_scalar(whole, trees, *scalar,
                            floats_in(scalar->type) ? -1 : arch->go.registers[taken->integers++]);
        }
        taken->spill_bytes = aligned(taken->spill_bytes, alignment_of(value, 0)) + size;
        return;
    }
    taken->stack_bytes = aligned(taken->stack_bytes, alignment_of(value, 0));
    /* One word lies below the stack arguments: the return address, or the space reserved for it. */
    const struct expr *address = expr_offset(trees, expr_register(trees, arch->stack_pointer),
                                             WORD_BYTES + taken->stack_bytes);
    if (size)
        assemble_piece(whole, value.bit,
                       (struct piece){.kind = PIECE_MEMORY, .bits = size * 8, .expr = address});
    taken->stack_bytes += size;
}

/* Assigns the first `count` parameters, and gives the location of the last. */
static struct location assign_parameters(struct assignment *taken, struct arena *trees,
                                         const struct prototype *prototype, unsigned count)
{
    struct location last = {0};
    for (unsigned i = 0; i < count; i++) {
        struct assembled_location whole = {0};
        assign(taken, trees, value_of_type(trees, prototype->parameters[i].type), &whole);
        last = assembled_finish(&whole, trees);
    }
    return last;
}

struct location go_parameter(const struct arch *arch, struct arena *trees,
                             const struct prototype *prototype, unsigned index)
{
    return assign_parameters(&(struct assignment){.arch = arch}, trees, prototype, index + 1);
}

static struct value assign_results(struct assignment *taken, struct arena *trees,
                                   const struct type *type)
{
    struct value results = value_of_type(trees, type);
    struct assembled_location whole = {0};

    if (type_is_results(type)) {
        FOR_EACH (struct member, member, type_members(type)->members)
            assign(taken, trees, value_of_member(results, member), &whole);
    } else {
        assign(taken, trees, results, &whole);
    }
    results.location = assembled_finish(&whole, trees);
    return results;
}

/* The sizes of the three parts of a call's frame of arguments. */
struct frame_sizes {
    int64_t parameters, results, spills;
};

static struct frame_sizes frame_sizes_of(const struct arch *arch, struct arena *trees,
                                         const struct prototype *prototype)
{
    struct assignment parameters = {.arch = arch}, results = {.arch = arch};

    assign_parameters(&parameters, trees, prototype, prototype->parameter_count);
    assign_results(&results, trees, prototype->result);
    return (struct frame_sizes){.parameters = (int64_t)aligned(parameters.stack_bytes, WORD_BYTES),
                                .results = (int64_t)aligned(results.stack_bytes, WORD_BYTES),
                                .spills = (int64_t)aligned(parameters.spill_bytes, WORD_BYTES)};
}

bool go_frame_fits(struct binary *binary, struct arena *trees, uint64_t entry,
                   const struct prototype *prototype)
{
    struct frame_sizes sizes = frame_sizes_of(binary_arch(binary), trees, prototype);
    return go_code_has_goroutine(binary, entry) &&
           sizes.parameters + sizes.results + sizes.spills == go_argument_bytes(binary, entry);
}

struct value go_results(const struct result_query *query)
{
    const struct prototype *prototype = instance_prototype(query->function);
    struct assignment taken = {.arch = binary_arch(query->binary)};
    struct frame_sizes sizes = frame_sizes_of(taken.arch, query->trees, prototype);
    uint64_t entry = query->function->entry;

    if (!go_code_has_goroutine(query->binary, entry))
        return value_computed(query->trees, prototype->result, NULL,
                              "is returned as in assembly or by Go before 1.18, which cprobe does "
                              "not read");
    int64_t offset = prototype->omits_parameters && sizes.results
                         ? go_results_offset(query->binary, entry, sizes.results)
                         : sizes.parameters;
    if (offset < 0)
        return value_computed(query->trees, prototype->result, NULL,
                              "is on the stack, after a parameter that Go does not describe");
    taken.stack_bytes = offset;
    return assign_results(&taken, query->trees, prototype->result);
}

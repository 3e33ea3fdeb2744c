/* Go's internal ABI: a value takes one register for each of its scalars if there are enough, and
 * else goes on the stack. */
#include "conventions.h"

enum { WORD_BYTES = 8, MOST_SCALARS = 32 };

struct assignment {
    const struct arch *arch;
    unsigned integers, floats; /* the registers that are taken */
    uint64_t stack_bytes;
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

/* Appends its scalars (struct value). False if it can never be in registers. */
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

/* Gives the next value its place, and appends that to `whole`. */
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
        return;
    }
    taken->stack_bytes = aligned(taken->stack_bytes, alignment_of(value, 0));
    /* One word lies below them: the return address, or the room for it. */
    const struct expr *address = expr_offset(trees, expr_register(trees, arch->stack_pointer),
                                             WORD_BYTES + taken->stack_bytes);
    if (size)
        assemble_piece(whole, value.bit,
                       (struct piece){.kind = PIECE_MEMORY, .bits = size * 8, .expr = address});
    taken->stack_bytes += size;
}

static uint64_t stack_bytes_of_parameters(const struct arch *arch, struct arena *trees,
                                          const struct prototype *prototype)
{
    struct assignment taken = {.arch = arch};
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        struct assembled_location unused = {0};
        assign(&taken, trees, value_of_type(trees, prototype->parameters[i].type), &unused);
        assembled_finish(&unused, trees);
    }
    return aligned(taken.stack_bytes, WORD_BYTES);
}

struct value go_results(const struct arch *arch, struct arena *trees,
                        const struct prototype *prototype)
{
    struct assignment taken = {.arch = arch,
                               .stack_bytes = stack_bytes_of_parameters(arch, trees, prototype)};
    struct value results = value_of_type(trees, prototype->result);
    struct assembled_location whole = {0};

    if (type_is_results(results.type)) {
        FOR_EACH (struct member, member, type_members(results.type)->members)
            assign(&taken, trees, value_of_member(results, member), &whole);
    } else {
        assign(&taken, trees, results, &whole);
    }
    results.location = assembled_finish(&whole, trees);
    return results;
}

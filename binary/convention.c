#include "conventions.h"

enum { WORD_BYTES = 8, MOST_WORDS = 2, MOST_BYTES_IN_REGISTERS = MOST_WORDS * WORD_BYTES };
enum { FLOAT_REGISTERS = 8, MOST_NESTING = 16, MOST_VECTOR_BYTES = 64 };

static const char in_float_register[] =
    "is in a floating-point or vector register, which probes cannot read";

/* What each of a value's first words holds. The last entry stands for all further words. */
struct contents {
    bool has_integer[MOST_WORDS + 1], has_float[MOST_WORDS + 1];
    bool is_overaligned;
    bool travels_by_address; /* then nothing else of it is known */
};

static bool add_part(struct contents *contents, struct value part, unsigned depth);

static bool add_members(struct contents *contents, struct value object, unsigned depth)
{
    const struct type *definition = type_definition(object.type);
    const struct member_list *list = definition ? type_members(definition) : NULL;
    if (!list || list->passing != PASSING_BY_VALUE) {
        contents->travels_by_address |= list && list->passing == PASSING_BY_ADDRESS;
        return false;
    }
    contents->is_overaligned |= list->is_overaligned;
    FOR_EACH (struct member, member, list->members) {
        if (member->kind != MEMBER_STATIC &&
            !add_part(contents, value_of_member(object, member), depth + 1))
            return false;
    }
    return true;
}

static bool add_elements(struct contents *contents, struct value array, unsigned depth)
{
    struct value element = array;
    element.type = type_target(array.type);
    uint64_t size = MIN(type_size(array.type), MOST_BYTES_IN_REGISTERS);
    uint64_t step = type_size(element.type) ?: MOST_BYTES_IN_REGISTERS, offset = 0;

    do {
        element.bit = array.bit + (int64_t)offset * 8;
        if (type_is_vector(array.type) || !add_part(contents, element, depth + 1))
            return false;
    } while ((offset += step) < size);
    return true;
}

/* False for whatever has rules of its own: vectors, complex numbers, packed members. */
static bool add_part(struct contents *contents, struct value part, unsigned depth)
{
    uint64_t offset = (uint64_t)part.bit / 8, size = type_size(part.type);
    if (depth > MOST_NESTING)
        return false;
    if (type_kind(part.type) == TYPE_STRUCT)
        return add_members(contents, part, depth);
    if (type_kind(part.type) == TYPE_ARRAY)
        return add_elements(contents, part, depth);
    if (!type_is_scalar(part.type) || !size || (!part.bit_size && offset % size))
        return false;

    bool *marks = type_kind(part.type) == TYPE_FLOAT ? contents->has_float : contents->has_integer;
    uint64_t last_byte = part.bit_size ? offset : offset + size - 1;
    marks[MIN(offset / WORD_BYTES, MOST_WORDS)] = true;
    marks[MIN(last_byte / WORD_BYTES, MOST_WORDS)] = true;
    /* A wide scalar is aligned as such, or is x87's. */
    contents->is_overaligned |= size > WORD_BYTES;
    return true;
}

static bool find_contents(struct arena *trees, const struct type *type, struct contents *contents)
{
    *contents = (struct contents){0};
    return type_size(type) && add_part(contents, value_of_type(trees, type), 0);
}

static bool has_any(const bool marks[MOST_WORDS + 1])
{
    return memchr(marks, true, MOST_WORDS + 1);
}

static struct piece word_in(struct arena *trees, unsigned number)
{
    return (struct piece){.kind = PIECE_VALUE, .bits = 64, .expr = expr_register(trees, number)};
}

static struct location behind(struct arena *trees, const struct expr *address)
{
    return location_of_piece(trees, (struct piece){.kind = PIECE_MEMORY, .expr = address});
}

static struct location behind_returned_address(const struct arch *arch, struct arena *trees)
{
    return arch->returns_result_address ? behind(trees, expr_register(trees, arch->return_value))
                                        : location_missing(trees, RETURNED_UNTOLD);
}

/* Optimized Rust does not always hand the address back, and unoptimized code soon reuses its
 * register. */
static struct location behind_passed_address(const struct arch *arch, struct arena *trees,
                                             const struct result_query *query)
{
    struct expr saved = {.op = EXPR_SAVED,
                         .a = expr_register(trees, arch->result_address_register)};
    return query->overwritten & REGISTER_BIT(arch->result_address_register)
               ? behind_returned_address(arch, trees)
               : behind(trees, expr_of(trees, saved));
}

static struct location aggregate_result(const struct arch *arch, struct arena *trees,
                                        const struct type *type)
{
    uint64_t size = type_size(type);
    struct contents contents;
    bool is_known = find_contents(trees, type, &contents);

    /* The widest vector register has 64 bytes. */
    if (contents.travels_by_address || size > MOST_VECTOR_BYTES ||
        (is_known && size > MOST_BYTES_IN_REGISTERS && !contents.is_overaligned))
        return behind_returned_address(arch, trees);
    if (!is_known || has_any(contents.has_float))
        return location_missing(trees, RETURNED_UNTOLD);
    if (size > MOST_BYTES_IN_REGISTERS)
        return behind_returned_address(arch, trees);

    struct piece pieces[] = {word_in(trees, arch->return_value),
                             word_in(trees, arch->second_return_value)};
    return (struct location){.pieces = arena_copy(trees, pieces, sizeof(pieces)),
                             .count = size > WORD_BYTES ? 2 : 1};
}

static struct location result_location(const struct arch *arch, struct arena *trees,
                                       const struct result_query *query, const struct type *type)
{
    struct location location;

    if (type_kind(type) == TYPE_FLOAT)
        return location_missing(trees, RETURNED_IN_FLOAT_REGISTER);
    if (!type_is_record(type) && type_kind(type) != TYPE_ARRAY)
        return location_of_piece(
            trees,
            (struct piece){.kind = PIECE_VALUE, .expr = expr_register(trees, arch->return_value)});
    if (instance_language(query->function) != LANGUAGE_RUST)
        return aggregate_result(arch, trees, type);
    return rust_aggregate_result(arch, trees, type, &location)
               ? location
               : behind_passed_address(arch, trees, query);
}

struct value convention_result(const struct arch *arch, struct arena *trees,
                               const struct result_query *query)
{
    const struct prototype *prototype = instance_prototype(query->function);
    if (instance_language(query->function) == LANGUAGE_GO && prototype->result)
        return go_results(arch, trees, prototype);
    return (struct value){.type = prototype->result,
                          .location = result_location(arch, trees, query, prototype->result)};
}

/* The registers that the parameters so far have taken. */
struct registers_taken {
    unsigned integers, floats;
};

/* Where the next parameter goes. It has no pieces if it is too large for registers. */
static bool place_next(const struct arch *arch, struct arena *trees, const struct type *type,
                       struct registers_taken *taken, struct location *location)
{
    uint64_t size = type_size(type);
    struct contents contents;
    struct piece pieces[MOST_WORDS];
    unsigned count = (size + WORD_BYTES - 1) / WORD_BYTES;

    *location = (struct location){0};
    if (!find_contents(trees, type, &contents))
        return false;
    bool is_struct = type_kind(type) == TYPE_STRUCT;
    /* Where a struct is not split by its words, one of floats alone has rules of its own. */
    if (is_struct && !arch->splits_structs && !has_any(contents.has_integer))
        return false;
    if (size > MOST_BYTES_IN_REGISTERS) {
        taken->integers += !arch->splits_structs; /* it goes by its address, or else on the stack */
        return true;
    }
    for (unsigned i = 0; i < count; i++) {
        if (contents.is_overaligned || (!contents.has_integer[i] && !contents.has_float[i]))
            return false;
        if (contents.has_integer[i] || (is_struct && !arch->splits_structs)) {
            if (taken->integers >= arch->argument_register_count)
                return false;
            pieces[i] = word_in(trees, arch->argument_order[taken->integers++]);
        } else if (taken->floats++ < FLOAT_REGISTERS) {
            pieces[i] = (struct piece){.bits = 64, .why_missing = in_float_register};
        } else {
            return false;
        }
    }
    *location = (struct location){.pieces = arena_copy(trees, pieces, count * sizeof(*pieces)),
                                  .count = count};
    return true;
}

bool convention_parameter(const struct arch *arch, struct arena *trees,
                          const struct prototype *prototype, unsigned index,
                          struct location *location)
{
    struct registers_taken taken = {0};
    struct contents result;

    if (prototype->is_of_unusual_convention || prototype->lacks_prototype ||
        index >= prototype->parameter_count)
        return false;
    /* The address of a result that goes through memory may be passed first. */
    if (type_is_record(prototype->result) && arch->returns_result_address) {
        if (!find_contents(trees, prototype->result, &result))
            return false;
        taken.integers += type_size(prototype->result) > MOST_BYTES_IN_REGISTERS;
    }
    for (unsigned i = 0; i <= index; i++) {
        if (!place_next(arch, trees, prototype->parameters[i].type, &taken, location))
            return false;
    }
    return location->count;
}

bool convention_is_word_for_word(const struct prototype *prototype, unsigned index)
{
    if (type_size(prototype->result) > MOST_BYTES_IN_REGISTERS)
        return false;
    for (unsigned i = 0; i <= index && i < prototype->parameter_count; i++) {
        const struct type *type = prototype->parameters[i].type;
        if (!type_size(type) || type_size(type) > WORD_BYTES || type_kind(type) == TYPE_FLOAT)
            return false;
    }
    return index < prototype->parameter_count || !prototype->is_variadic;
}

bool convention_stack_parameter(const struct arch *arch, struct arena *trees,
                                const struct prototype *prototype, unsigned index,
                                struct location *location)
{
    if (index < arch->argument_register_count || !convention_is_word_for_word(prototype, index))
        return false;
    uint64_t offset =
        arch->entry_frame_offset + (uint64_t)(index - arch->argument_register_count) * WORD_BYTES;
    const struct expr *address =
        expr_offset(trees, expr_register(trees, arch->stack_pointer), offset);
    *location = location_of_piece(trees, (struct piece){.kind = PIECE_MEMORY, .expr = address});
    return true;
}

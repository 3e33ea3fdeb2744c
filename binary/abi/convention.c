/* The System V conventions of x86-64 and arm64, and the choice of any other. */
#include "binary/register_flow.h"
#include "conventions.h"

enum { WORD_BYTES = 8, MOST_WORDS = 2, MOST_BYTES_IN_REGISTERS = MOST_WORDS * WORD_BYTES };
enum { FLOAT_REGISTERS = 8, MOST_NESTING = 16, MOST_VECTOR_BYTES = 64, MOST_UNIFORM_FLOATS = 4 };

/* What each of a value's first words holds. The last entry stands for all further words. */
struct contents {
    uint64_t size;
    bool has_integer[MOST_WORDS + 1], has_float[MOST_WORDS + 1];
    uint64_t float_sizes; /* the sizes of its floats, which are powers of two, ORed */
    bool is_overaligned, is_misaligned;
    bool travels_by_address; /* then nothing else of it is known */
};

static bool add_part(struct contents *contents, struct value part, unsigned depth);

static bool add_members(struct contents *contents, struct value object, unsigned depth)
{
    const struct type *definition = type_definition(object.type);
    const struct member_list *list = definition ? type_members(definition) : NULL;
    if (!list)
        return false;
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
        bool was_misaligned = contents->is_misaligned;
        element.bit = array.bit + (int64_t)offset * 8;
        /* Compilers disagree on an array in which only later elements are misaligned. */
        if (type_is_vector(array.type) || !add_part(contents, element, depth + 1) ||
            (offset && was_misaligned != contents->is_misaligned &&
             contents->size <= MOST_BYTES_IN_REGISTERS))
            return false;
    } while ((offset += step) < size);
    return true;
}

/* False for whatever has rules of its own, such as vectors and complex numbers. */
static bool add_part(struct contents *contents, struct value part, unsigned depth)
{
    uint64_t offset = (uint64_t)part.bit / 8, size = type_size(part.type);
    if (depth > MOST_NESTING)
        return false;
    if (type_kind(part.type) == TYPE_STRUCT)
        return add_members(contents, part, depth);
    if (type_kind(part.type) == TYPE_ARRAY)
        return add_elements(contents, part, depth);
    if (!type_is_scalar(part.type) || !size)
        return false;

    bool is_float = type_kind(part.type) == TYPE_FLOAT;
    bool *marks = is_float ? contents->has_float : contents->has_integer;
    uint64_t last_byte = ((uint64_t)part.bit + (part.bit_size ?: size * 8) - 1) / 8;
    marks[MIN(offset / WORD_BYTES, MOST_WORDS)] = true;
    marks[MIN(last_byte / WORD_BYTES, MOST_WORDS)] = true;
    contents->float_sizes |= is_float ? size : 0;
    contents->is_misaligned |=
        !part.bit_size && offset % (type_is_method_pointer(part.type) ? WORD_BYTES : size);
    contents->is_overaligned |= size > WORD_BYTES;
    return true;
}

static bool find_contents(struct arena *trees, const struct type *type, struct contents *contents)
{
    enum passing passing = passing_of_type(type);
    *contents = (struct contents){.size = type_size(type),
                                  .travels_by_address = passing == PASSING_BY_ADDRESS};
    return contents->travels_by_address ||
           (passing == PASSING_BY_VALUE && add_part(contents, value_of_type(trees, type), 0));
}

static bool has_any(const bool marks[MOST_WORDS + 1])
{
    return memchr(marks, true, MOST_WORDS + 1);
}

/* arm64 has a floating-point register for each of up to four floats of one size. */
static bool may_be_uniform_floats(const struct contents *contents)
{
    return !has_any(contents->has_integer) && contents->float_sizes &&
           contents->size <= MOST_UNIFORM_FLOATS * contents->float_sizes;
}

static bool is_for_memory(const struct arch *arch, const struct contents *contents)
{
    if (contents->travels_by_address)
        return true;
    return arch->splits_structs
               ? contents->size > MOST_BYTES_IN_REGISTERS || contents->is_misaligned
               : contents->size > MOST_BYTES_IN_REGISTERS && !may_be_uniform_floats(contents);
}

enum word_class { WORD_EMPTY, WORD_INTEGER, WORD_FLOAT };

struct words {
    enum word_class each[MOST_WORDS];
    unsigned count, integers, floats;
};

/* Of a value that is not for memory. False if its class cannot be told for sure. */
static bool classify_words(const struct arch *arch, const struct contents *contents,
                           struct words *words)
{
    *words = (struct words){.count = (contents->size + WORD_BYTES - 1) / WORD_BYTES};
    if (!arch->splits_structs && contents->size && !has_any(contents->has_integer))
        return false;
    for (unsigned i = 0; i < words->count; i++) {
        if (contents->has_integer[i] || !arch->splits_structs)
            words->each[i] = WORD_INTEGER;
        else if (contents->has_float[i])
            words->each[i] = WORD_FLOAT;
        /* A word without members may have an unnamed bitfield, unless it is only padding. */
        else if (contents->size > 1 && !(i && contents->is_overaligned))
            return false;
        words->integers += words->each[i] == WORD_INTEGER;
        words->floats += words->each[i] == WORD_FLOAT;
    }
    return contents->float_sizes < MOST_BYTES_IN_REGISTERS;
}

/* The integer words take `registers` in order. */
static struct location location_of_words(struct arena *trees, const struct words *words,
                                         const uint8_t *registers)
{
    struct piece pieces[MOST_WORDS];

    if (!words->integers)
        return location_missing(trees, words->floats ? IN_FLOAT_REGISTER : "is empty");
    for (unsigned i = 0; i < words->count; i++) {
        pieces[i] = (struct piece){.bits = 64, .why_missing = IN_FLOAT_REGISTER};
        if (words->each[i] == WORD_INTEGER)
            pieces[i] = (struct piece){
                .kind = PIECE_VALUE, .bits = 64, .expr = expr_register(trees, *registers++)};
    }
    return (struct location){.pieces = arena_copy(trees, pieces, words->count * sizeof(*pieces)),
                             .count = words->count};
}

/* gcc does not mark an ms_abi function, and one with few parameters shows it only by its code. */
static struct location unless_microsoft(const struct result_query *query, const struct type *type,
                                        struct location usual)
{
    const struct arch *arch = binary_arch(query->binary);
    uint64_t entry = query->function->entry, first = REGISTER_BIT(arch->argument_order[0]);
    uint64_t hidden = REGISTER_BIT(MICROSOFT_FIRST_REGISTER);

    if (!arch->returns_result_address || instance_prototype(query->function)->is_from_llvm ||
        binary_kind(query->binary) != BINARY_PROGRAM || !microsoft_takes_address(type) ||
        (parameter_registers_of(query->function).described & first))
        return usual;
    uint64_t read = registers_read_on_entry(query->binary, entry, ALL_CALLS);
    if (read & first)
        return usual;
    if (type_is_integer(type))
        return (result_registers_seen(query) | result_making_of(query->binary, entry).prepared) &
                       REGISTER_BIT(arch->second_return_value)
                   ? usual
                   : location_missing(query->trees, RETURNED_UNTOLD);
    if (!(read & hidden) || (parameter_registers_of(query->function).described & hidden))
        return usual;
    return result_address_is_returned(query, MICROSOFT_FIRST_REGISTER)
               ? result_behind_returned_address(query)
               : location_missing(query->trees, RETURNED_UNTOLD);
}

static struct location usual_result(const struct result_query *query, const struct type *type)
{
    const struct arch *arch = binary_arch(query->binary);
    struct contents contents;
    struct words words;
    bool is_known = find_contents(query->trees, type, &contents);

    /* Microsoft's convention has a small packed struct in a register. */
    if (is_known && contents.is_misaligned && arch->splits_structs &&
        !microsoft_takes_address(type) &&
        !result_address_is_returned(query, arch->result_address_register))
        return location_missing(query->trees, RETURNED_UNTOLD);
    /* The widest vector register has 64 bytes. */
    if (contents.size > MOST_VECTOR_BYTES || (is_known && is_for_memory(arch, &contents)))
        return result_in_memory(query);
    if (!is_known || !classify_words(arch, &contents, &words))
        return location_missing(query->trees, RETURNED_UNTOLD);
    uint8_t registers[] = {arch->return_value, arch->second_return_value};
    return unless_microsoft(query, type, location_of_words(query->trees, &words, registers));
}

static struct location declared_result(const struct result_query *query,
                                       const struct prototype *prototype)
{
    const struct type *type = prototype->result;
    const struct expr *first =
        expr_register(query->trees, binary_arch(query->binary)->return_value);

    if (type_kind(type) == TYPE_FLOAT)
        return location_missing(query->trees, RETURNED_IN_FLOAT_REGISTER);
    if (convention_result_is_word(type) || type_kind(type) == TYPE_VOID ||
        type_kind(type) == TYPE_UNKNOWN)
        return location_of_piece(query->trees, (struct piece){.kind = PIECE_VALUE, .expr = first});
    if (instance_language(query->function) == LANGUAGE_RUST)
        return rust_result(query, type);
    if (prototype->convention == CONVENTION_MICROSOFT)
        return microsoft_result(query, type);
    if (prototype->convention == CONVENTION_OTHER)
        return location_missing(query->trees, RETURNED_UNTOLD);
    return usual_result(query, type);
}

struct value convention_result(const struct result_query *query)
{
    const struct prototype *prototype = instance_prototype(query->function);
    if (instance_language(query->function) == LANGUAGE_GO && prototype->result)
        return go_results(query);

    struct value result = {.type = prototype->result,
                           .location = declared_result(query, prototype)};
    uint64_t registers = 0;
    for (unsigned i = 0; i < result.location.count; i++) {
        if (result.location.pieces[i].kind == PIECE_VALUE)
            registers |= expr_registers(result.location.pieces[i].expr);
    }
    if (registers && type_kind(result.type) != TYPE_VOID &&
        type_kind(result.type) != TYPE_UNKNOWN && result_may_be_dropped(query, registers))
        result.location = location_missing(query->trees, RESULT_MAY_BE_DROPPED);
    return result;
}

bool convention_passes_address(const struct arch *arch, struct arena *trees,
                               const struct prototype *prototype, const struct type *type)
{
    struct contents contents;
    if (prototype->convention == CONVENTION_MICROSOFT)
        return microsoft_takes_address(type);
    return find_contents(trees, type, &contents) &&
           (contents.travels_by_address ||
            (!arch->splits_structs && is_for_memory(arch, &contents)));
}

/* The registers that the parameters so far have taken. */
struct registers_taken {
    unsigned integers, floats;
};

static bool place_by_address(const struct arch *arch, struct arena *trees,
                             struct registers_taken *taken, struct location *location)
{
    if (taken->integers < arch->argument_register_count)
        *location = location_of_piece(
            trees,
            (struct piece){.kind = PIECE_MEMORY,
                           .expr = expr_register(trees, arch->argument_order[taken->integers++])});
    return true;
}

/* Where the next parameter goes. It has no pieces if it is on the stack. */
static bool place_next(const struct arch *arch, struct arena *trees, const struct type *type,
                       struct registers_taken *taken, struct location *location)
{
    struct contents contents;
    struct words words;

    *location = (struct location){0};
    if (!find_contents(trees, type, &contents))
        return false;
    if (is_for_memory(arch, &contents))
        return (arch->splits_structs && !contents.travels_by_address) ||
               place_by_address(arch, trees, taken, location);
    /* On arm64 floats never decide where an integer goes, and on x86-64 x87's are on the stack. */
    if (arch->splits_structs ? type_kind(type) == TYPE_FLOAT && type_goes_by(type, "long double")
                             : may_be_uniform_floats(&contents) &&
                                   !(contents.float_sizes & (contents.float_sizes - 1)) &&
                                   (type_is_scalar(type) || !contents.is_overaligned))
        return true;
    if (!classify_words(arch, &contents, &words) ||
        (contents.is_overaligned && !arch->splits_structs && taken->integers % 2))
        return false;
    if (taken->integers + words.integers > arch->argument_register_count ||
        taken->floats + words.floats > FLOAT_REGISTERS) {
        taken->integers = arch->splits_structs ? taken->integers : arch->argument_register_count;
        /* clang before 18 splits a 128-bit integer between the last register and the stack. */
        return !type_is_integer(type) || contents.size <= WORD_BYTES;
    }
    *location = location_of_words(trees, &words, arch->argument_order + taken->integers);
    taken->integers += words.integers;
    taken->floats += words.floats;
    return true;
}

bool convention_parameter(const struct arch *arch, struct arena *trees,
                          const struct prototype *prototype, unsigned index,
                          struct location *location)
{
    struct registers_taken taken = {0};
    struct contents result;

    if (prototype->convention == CONVENTION_OTHER || prototype->lacks_prototype ||
        index >= prototype->parameter_count)
        return false;
    if (prototype->convention == CONVENTION_MICROSOFT)
        return microsoft_parameter(arch, trees, prototype, index, location);
    /* The address of a result that goes through memory may be passed first. */
    if (type_is_record(prototype->result) && arch->returns_result_address) {
        if (!find_contents(trees, prototype->result, &result))
            return false;
        taken.integers += is_for_memory(arch, &result);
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

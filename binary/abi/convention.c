/* The System V calling conventions of x86-64 and arm64, and the dispatch to other conventions. */
#include "base/units.h"
#include "binary/register_flow.h"
#include "conventions.h"

enum { MOST_WORDS = 2, MOST_BYTES_IN_REGISTERS = MOST_WORDS * WORD_BYTES };
enum { MOST_NESTING = 16, MOST_VECTOR_BYTES = 64, MOST_HOMOGENEOUS_FLOATS = 4 };

/* What each of a value's first words holds. The last entry stands for all further words. */
struct contents {
    uint64_t size;
    bool has_integer[MOST_WORDS + 1], has_float[MOST_WORDS + 1];
    uint64_t float_sizes; /* the sizes of its floats, which are powers of two, ORed */
    bool is_overaligned, is_misaligned;
    bool has_own_alignment;    /* by an attribute, of any size */
    bool is_passed_by_address; /* if set, the fields that describe its parts are not filled in */
};

static bool add_part(struct contents *contents, struct value part, unsigned depth);

static bool add_members(struct contents *contents, struct value object, unsigned depth)
{
    const struct type *definition = type_definition(object.type);
    const struct member_list *list = definition ? type_members(definition) : NULL;
    if (!list)
        return false;
    contents->is_overaligned |= list->is_overaligned;
    contents->has_own_alignment |= list->is_overaligned;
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

/* Returns false for a type with special rules, such as a vector or a complex number. */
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
                                  .is_passed_by_address = passing == PASSING_BY_ADDRESS};
    return contents->is_passed_by_address ||
           (passing == PASSING_BY_VALUE && add_part(contents, value_of_type(trees, type), 0));
}

static bool has_any(const bool marks[MOST_WORDS + 1])
{
    return memchr(marks, true, MOST_WORDS + 1);
}

/* arm64 passes a homogeneous aggregate of up to four floats in floating-point registers. */
static bool may_be_homogeneous_floats(const struct contents *contents)
{
    return !has_any(contents->has_integer) && contents->float_sizes &&
           contents->size <= MOST_HOMOGENEOUS_FLOATS * contents->float_sizes;
}

static bool is_memory_class(const struct arch *arch, const struct contents *contents)
{
    if (contents->is_passed_by_address)
        return true;
    return arch->splits_structs
               ? contents->size > MOST_BYTES_IN_REGISTERS || contents->is_misaligned
               : contents->size > MOST_BYTES_IN_REGISTERS && !may_be_homogeneous_floats(contents);
}

enum word_class { WORD_EMPTY, WORD_INTEGER, WORD_FLOAT };

struct words {
    enum word_class each[MOST_WORDS];
    unsigned count, integers, floats;
    bool has_vectors; /* The floats can be read, from the first vector register on. */
};

/*
 * Classifies the words of a value that is not passed in memory. Returns false if the classes are
 * uncertain.
 */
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
    unsigned vectors = 0;

    if (!words->integers && !(words->floats && words->has_vectors))
        return location_missing(trees, words->floats ? IN_FLOAT_REGISTER : "is empty");
    for (unsigned i = 0; i < MIN(words->count, MOST_WORDS); i++) {
        pieces[i] = (struct piece){.bits = 64, .why_missing = IN_FLOAT_REGISTER};
        if (words->each[i] == WORD_INTEGER)
            pieces[i] = (struct piece){
                .kind = PIECE_VALUE, .bits = 64, .expr = expr_register(trees, *registers++)};
        if (words->each[i] == WORD_FLOAT && words->has_vectors)
            pieces[i] = (struct piece){
                .kind = PIECE_VALUE, .bits = 64, .expr = expr_vector(trees, vectors++, 0)};
    }
    return (struct location){.pieces = arena_copy(trees, pieces, words->count * sizeof(*pieces)),
                             .count = words->count};
}

/*
 * gcc does not mark an ms_abi function in DWARF. If the function has few parameters, only its code
 * reveals the convention.
 */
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
                   : location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
    if (!(read & hidden) || (parameter_registers_of(query->function).described & hidden))
        return usual;
    return result_address_is_returned(query, MICROSOFT_FIRST_REGISTER)
               ? result_behind_returned_address(query)
               : location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
}

/* The code is not searched for evidence of a float, so the result must be one that cannot be
 * dropped. */
static bool can_read_vector_result(const struct result_query *query)
{
    return binary_allows_vectors(query->binary) && result_is_intact(query);
}

static struct location usual_result(const struct result_query *query, const struct type *type)
{
    const struct arch *arch = binary_arch(query->binary);
    struct contents contents;
    struct words words;
    bool is_known = find_contents(query->trees, type, &contents);

    /* Microsoft's convention returns a small packed struct in a register. */
    if (is_known && contents.is_misaligned && arch->splits_structs &&
        !microsoft_takes_address(type) &&
        !result_address_is_returned(query, arch->result_address_register))
        return location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
    /* The widest vector register has 64 bytes. */
    if (contents.size > MOST_VECTOR_BYTES || (is_known && is_memory_class(arch, &contents)))
        return result_in_memory(query);
    if (!is_known || !classify_words(arch, &contents, &words))
        return location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
    uint8_t registers[] = {arch->return_value, arch->second_return_value};
    words.has_vectors = can_read_vector_result(query);
    return unless_microsoft(query, type, location_of_words(query->trees, &words, registers));
}

static struct location declared_result(const struct result_query *query,
                                       const struct prototype *prototype)
{
    const struct type *type = prototype->result;
    const struct expr *first =
        expr_register(query->trees, binary_arch(query->binary)->return_value);

    if (type_kind(type) == TYPE_FLOAT && type_size(type) <= WORD_BYTES &&
        prototype->convention != CONVENTION_OTHER && can_read_vector_result(query))
        return location_of_piece(
            query->trees,
            (struct piece){.kind = PIECE_VALUE, .expr = expr_vector(query->trees, 0, 0)});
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
        return location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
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
           (contents.is_passed_by_address ||
            (!arch->splits_structs && is_memory_class(arch, &contents)));
}

/* An argument that is being placed by the usual convention. */
struct argument {
    const struct arch *arch;
    struct arena *trees;
    const struct type *type;
    struct contents contents;
    struct argument_cursor cursor;
};

static uint32_t stack_rounded_up(uint64_t offset, uint64_t alignment)
{
    return MIN((offset + alignment - 1) & -alignment, STACK_UNKNOWN);
}

static struct placement in_slot(const struct argument *argument, uint32_t slot)
{
    struct placement placement = {.has_slot = true,
                                  .is_address = argument->contents.is_passed_by_address,
                                  .slot = slot,
                                  .next = argument->cursor};
    uint64_t size = placement.is_address ? WORD_BYTES : argument->contents.size;

    placement.next.stack = stack_rounded_up(slot + MIN(size, STACK_UNKNOWN), WORD_BYTES);
    placement.location = location_of_slot(argument->arch, argument->trees, &placement);
    return placement;
}

/* Only an alignment of two words or more leaves a whole word of padding between members or at the
 * end. */
static bool has_word_of_padding(const struct argument *argument)
{
    struct value object = value_of_type(argument->trees, argument->type);
    const struct type *definition =
        type_kind(object.type) == TYPE_STRUCT ? type_definition(object.type) : NULL;
    uint64_t end = 0;

    if (!definition)
        return false;
    FOR_EACH (struct member, member, type_members(definition)->members) {
        if (member->kind == MEMBER_STATIC)
            continue;
        struct value part = value_of_member(object, member);
        if ((uint64_t)part.bit >= end + 64)
            return true;
        end = MAX(end, (uint64_t)part.bit + (part.bit_size ?: type_size(part.type) * 8));
    }
    return argument->contents.size * 8 >= end + 64;
}

/*
 * DWARF does not say whether a struct is packed, so each alignment that its size allows is a
 * candidate.
 */
static unsigned place_on_stack(const struct argument *argument, struct placement *placements)
{
    const struct contents *contents = &argument->contents;
    unsigned widest = contents->has_own_alignment ? MOST_VECTOR_BYTES
                      : contents->is_overaligned  ? MOST_BYTES_IN_REGISTERS
                                                  : WORD_BYTES;
    bool is_aligned =
        type_is_scalar(argument->type) ||
        (contents->size % MOST_BYTES_IN_REGISTERS == 0 && has_word_of_padding(argument));
    unsigned narrowest = is_aligned ? MIN(widest, MOST_BYTES_IN_REGISTERS) : WORD_BYTES;
    unsigned count = 0;

    /* gcc passes nothing for a class without data, whatever its size. */
    if (!has_any(contents->has_integer) && !has_any(contents->has_float))
        return 0;
    for (unsigned alignment = narrowest;
         alignment <= widest && (!count || contents->size % alignment == 0); alignment *= 2)
        placements[count++] =
            in_slot(argument, stack_rounded_up(argument->cursor.stack, alignment));
    return count;
}

static struct placement by_address(struct argument argument)
{
    const struct arch *arch = argument.arch;
    struct placement placement = {.is_address = true, .next = argument.cursor};

    argument.contents.is_passed_by_address = true;
    if (argument.cursor.integers >= arch->argument_register_count)
        return in_slot(&argument, argument.cursor.stack);
    const struct expr *address =
        expr_register(argument.trees, arch->argument_order[placement.next.integers++]);
    placement.location =
        location_of_piece(argument.trees, (struct piece){.kind = PIECE_MEMORY, .expr = address});
    return placement;
}

static unsigned place_in_words(struct argument argument, struct placement *placements)
{
    const struct arch *arch = argument.arch;
    struct argument_cursor next = argument.cursor;
    struct words words;

    if (!classify_words(arch, &argument.contents, &words) ||
        (argument.contents.is_overaligned && !arch->splits_structs && next.integers % 2))
        return 0;
    next.integers += words.integers;
    next.floats += words.floats;
    if (next.integers <= arch->argument_register_count && next.floats <= FLOAT_ARGUMENT_REGISTERS) {
        const uint8_t *registers = arch->argument_order + argument.cursor.integers;
        *placements = (struct placement){
            .location = location_of_words(argument.trees, &words, registers), .next = next};
        return 1;
    }
    /* clang before 18 splits a 128-bit integer between the last register and the stack. */
    if (type_is_integer(argument.type) && argument.contents.size > WORD_BYTES)
        return 0;
    if (!arch->splits_structs)
        argument.cursor.integers = arch->argument_register_count;
    return place_on_stack(&argument, placements);
}

/* On arm64, float arguments never affect where an integer argument goes. */
static bool is_for_arm64_float_registers(const struct argument *argument)
{
    const struct contents *contents = &argument->contents;
    return !argument->arch->splits_structs && may_be_homogeneous_floats(contents) &&
           !(contents->float_sizes & (contents->float_sizes - 1)) &&
           (type_is_scalar(argument->type) || !contents->is_overaligned);
}

unsigned convention_placements(const struct arch *arch, struct arena *trees,
                               enum convention convention, const struct type *type,
                               struct argument_cursor cursor,
                               struct placement placements[MOST_PLACEMENTS])
{
    struct argument argument = {.arch = arch, .trees = trees, .type = type, .cursor = cursor};
    bool is_x87 =
        arch->splits_structs && type_kind(type) == TYPE_FLOAT && type_goes_by(type, "long double");

    if (convention == CONVENTION_MICROSOFT)
        return microsoft_placements(arch, trees, type, cursor, placements);
    if (!find_contents(trees, type, &argument.contents))
        return 0;
    bool is_in_memory = is_memory_class(arch, &argument.contents);
    if (argument.contents.is_passed_by_address || (is_in_memory && !arch->splits_structs)) {
        *placements = by_address(argument);
        return 1;
    }
    if (is_in_memory || is_x87)
        return place_on_stack(&argument, placements);
    if (!is_for_arm64_float_registers(&argument))
        return place_in_words(argument, placements);
    /* The argument goes on the stack if the floating-point registers have run out. */
    *placements = (struct placement){.has_slot = true, .slot = STACK_UNKNOWN, .next = cursor};
    return 1;
}

static enum hidden_address hidden_address_of(const struct arch *arch, struct arena *trees,
                                             const struct prototype *prototype)
{
    struct contents result;

    if (prototype->convention == CONVENTION_MICROSOFT)
        return microsoft_hidden_address(prototype->result);
    if (!type_is_record(prototype->result) || !arch->returns_result_address)
        return HIDDEN_ADDRESS_NONE;
    if (!find_contents(trees, prototype->result, &result))
        return HIDDEN_ADDRESS_UNKNOWN;
    return is_memory_class(arch, &result) ? HIDDEN_ADDRESS_PASSED : HIDDEN_ADDRESS_NONE;
}

unsigned convention_first_cursors(const struct arch *arch, struct arena *trees,
                                  const struct prototype *prototype,
                                  struct argument_cursor cursors[MOST_FIRST_CURSORS])
{
    enum hidden_address hidden = hidden_address_of(arch, trees, prototype);
    unsigned count = 0;

    /* A clone may have lost its result. */
    if (hidden != HIDDEN_ADDRESS_PASSED || prototype->signature == SIGNATURE_CLONED)
        cursors[count++] =
            (struct argument_cursor){.stack = arch->splits_structs ? 0 : STACK_UNKNOWN};
    if (hidden != HIDDEN_ADDRESS_NONE)
        cursors[count++] = (struct argument_cursor){
            .integers = 1, .stack = prototype->convention == CONVENTION_MICROSOFT ? WORD_BYTES : 0};
    return count;
}

uint64_t convention_registers(const struct arch *arch, enum convention convention, unsigned count)
{
    uint64_t registers = 0;

    if (convention == CONVENTION_MICROSOFT)
        return microsoft_registers(count);
    for (unsigned i = 0; i < MIN(count, arch->argument_register_count); i++)
        registers |= REGISTER_BIT(arch->argument_order[i]);
    return registers;
}

bool convention_parameter(const struct arch *arch, struct arena *trees,
                          const struct prototype *prototype, unsigned index,
                          struct location *location)
{
    struct argument_cursor cursors[MOST_FIRST_CURSORS];
    struct placement placements[MOST_PLACEMENTS];

    if (prototype->convention != CONVENTION_USUAL || prototype->lacks_prototype ||
        index >= prototype->parameter_count ||
        convention_first_cursors(arch, trees, prototype, cursors) != 1)
        return false;
    /* The placements of one argument differ only on the stack. */
    placements->next = *cursors;
    for (unsigned i = 0; i <= index; i++) {
        if (!convention_placements(arch, trees, CONVENTION_USUAL, prototype->parameters[i].type,
                                   placements->next, placements))
            return false;
    }
    *location = placements->location;
    return !placements->has_slot;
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
    struct placement placement = {.slot = (index - arch->argument_register_count) * WORD_BYTES};
    *location = location_of_slot(arch, trees, &placement);
    return true;
}

/* Searches the possible argument layouts depth first, with memoization. */
#include "argument_layouts.h"

#include "binary/convention.h"
#include "binary/register_flow.h"
#include "passing.h"
#include "prologue.h"
#include "translate.h"

enum { MOST_PARAMETERS = 128, MOST_STACK_BYTES = 4096, MOST_STATES = 50000 };
enum { NOT_LISTED = MOST_PARAMETERS + 1, LISTED_AS_REMOVED = MOST_PARAMETERS };

/* What DWARF says of one parameter at the entry. */
struct clue {
    uint64_t first_register; /* a REGISTER_BIT, or 0 */
    bool is_on_stack;
    bool is_address; /* the stack slot holds its address */
    uint32_t slot;
    /*
     * gcc first lists the parameters that a clone has kept, in their declared order. This is the
     * parameter's position in the ordered prefix of that list.
     */
    unsigned rank;
};

struct search {
    const struct instance *function;
    struct debug_info *info;
    struct prototype prototype; /* with the convention that is being tried */
    struct clue clues[MOST_PARAMETERS];
    unsigned fewest_kept, most_kept, kept;
    bool has_clue;
    uint64_t registers_read;
    uint32_t stack_read;   /* the end of the last slot that the code reads */
    uint32_t stack_known;  /* no evidence lies past this offset */
    bool is_not_microsoft; /* the code's reads rule out Microsoft's convention */
    GHashTable *outcomes;  /* state -> whether the rest of the parameters fit */
    int wanted;            /* the parameter whose places are collected, or -1 */
    GArray *places;
    bool is_too_complex;
};

/* A layout up to some parameter. */
struct state {
    unsigned index;
    struct argument_cursor cursor;
    bool is_in_pieces; /* that parameter takes any number of registers and slots */
};

static bool is_clone(const struct prototype *prototype)
{
    return prototype->signature == SIGNATURE_SPECIALIZED ||
           prototype->signature == SIGNATURE_CLONED;
}

/*
 * A gcc location of several registers may be valid only later, and an LLVM location on the stack is
 * unreliable. Both are ignored.
 */
static void read_clue(struct search *search, Dwarf_Die die, struct clue *clue)
{
    struct place entry = {.address = search->function->entry, .instance = search->function};
    struct location whole = parameter_die_as_described(&entry, die);
    struct piece piece = *whole.pieces;

    if (whole.count > 1 && !search->prototype.is_from_llvm)
        return;
    if (piece.kind == PIECE_VALUE && piece.expr->op == EXPR_REGISTER)
        clue->first_register = expr_registers(piece.expr) & search->info->arch->argument_registers;
    if (piece.kind != PIECE_MEMORY || search->prototype.is_from_llvm)
        return;
    clue->is_address = piece.expr->op == EXPR_LOAD;
    piece.expr = clue->is_address ? piece.expr->a : piece.expr;
    int64_t offset = offset_in_callers_frame(search->info, entry.address, &piece);
    clue->is_on_stack = offset >= 0;
    clue->slot = CLAMP(offset, 0, STACK_UNKNOWN - 1);
    search->stack_known = MAX(search->stack_known, clue->slot);
}

static bool is_same_parameter(const struct parameter *parameter, Dwarf_Die die)
{
    return parameter->name
               ? g_strcmp0(parameter->name, dwarf_diename(&die)) == 0
               : die_origin(die_of_entry(parameter->entry)).addr == die_origin(die).addr;
}

/* False if a clone has a parameter that its declaration lacks. */
static bool read_clues(struct search *search)
{
    const struct prototype *prototype = &search->prototype;
    Dwarf_Die function = *instance_die(search->function);
    unsigned next = 0;

    for (unsigned i = 0; i < prototype->parameter_count; i++)
        search->clues[i].rank = NOT_LISTED;
    FOR_EACH_CHILD (child, &function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        unsigned index = 0;
        while (index < prototype->parameter_count &&
               !is_same_parameter(&prototype->parameters[index], child))
            index++;
        if (index == prototype->parameter_count && is_clone(prototype))
            return false;
        next = index < next ? UINT_MAX : index + 1;
        if (index == prototype->parameter_count || search->clues[index].rank != NOT_LISTED)
            continue;

        struct clue *clue = &search->clues[index];
        clue->rank = next == UINT_MAX ? LISTED_AS_REMOVED : search->most_kept++;
        if (!is_empty_struct(prototype->parameters[index].type))
            read_clue(search, child, clue);
        if (clue->first_register || clue->is_on_stack) {
            search->has_clue = true;
            search->fewest_kept = MAX(search->fewest_kept, clue->rank + 1);
        }
    }
    return true;
}

static bool may_have_empty_word(struct debug_info *info, const struct type *type)
{
    struct placement placements[MOST_PLACEMENTS];

    if (!type_is_record(type))
        return false;
    return !convention_placements(info->arch, info->trees, CONVENTION_USUAL, type,
                                  (struct argument_cursor){0}, placements) ||
           placements->location.count > MAX(placements->next.integers + placements->next.floats, 1);
}

/*
 * No register carries a word that is only padding, but gcc may still copy such a word from a
 * register.
 */
static bool may_read_padding(const struct search *search)
{
    for (unsigned i = 0; i < search->prototype.parameter_count; i++) {
        if (may_have_empty_word(search->info, search->prototype.parameters[i].type))
            return true;
    }
    return may_have_empty_word(search->info, search->prototype.result);
}

/* Only the first basic block counts, since a later one may read a value that its path never uses.
 */
static void read_code(struct search *search)
{
    const struct arch *arch = search->info->arch;
    uint64_t entry = search->function->entry;
    g_autoptr(Code) code = code_around(search->info->binary, entry, NULL);
    bool has_stored = false;

    if (!may_read_padding(search))
        search->registers_read = registers_read_in_first_block(search->info->binary, entry);
    search->is_not_microsoft =
        registers_read_on_entry(search->info->binary, entry, OWN_CODE) &
        (REGISTER_BIT(arch->argument_order[0]) | REGISTER_BIT(arch->argument_order[1]));
    for (const struct instruction *at = code ? code_at(code, entry) : NULL; at;
         at = code_next_in_block(code, at)) {
        int64_t offset = at->slot_size ? offset_used_in_callers_frame(search->info, at) : -1;
        if (offset < 0 || offset >= MOST_STACK_BYTES)
            continue;
        has_stored |= at->stores || !at->uses_memory;
        if (at->stores || !at->uses_memory)
            continue;
        search->stack_read = MAX(search->stack_read, (uint32_t)offset + 1);
        search->is_not_microsoft |= offset < MICROSOFT_EMPTY_BYTES && !has_stored;
    }
    search->stack_known = MAX(search->stack_known, search->stack_read);
}

static bool explains_code(const struct search *search, struct argument_cursor end)
{
    const struct arch *arch = search->info->arch;
    enum convention convention = search->prototype.convention;
    uint64_t unused = convention_registers(arch, convention, UINT_MAX) &
                      ~convention_registers(arch, convention, end.integers);

    if (convention == CONVENTION_MICROSOFT)
        end.stack = MAX(end.stack, MICROSOFT_EMPTY_BYTES);
    return search->prototype.is_variadic ||
           (!(search->registers_read & unused) && search->stack_read <= end.stack);
}

static bool fits_clue(const struct search *search, const struct clue *clue,
                      const struct placement *placement)
{
    const struct location *location = &placement->location;

    if (clue->first_register)
        return location->count && expr_registers(location->pieces->expr) == clue->first_register;
    if (!clue->is_on_stack)
        return true;
    if (!search->info->arch->splits_structs)
        return placement->has_slot;
    return placement->has_slot && placement->slot == clue->slot &&
           placement->is_address == clue->is_address;
}

static void note_place(struct search *search, unsigned index, struct location location)
{
    if ((int)index != search->wanted)
        return;
    FOR_EACH (struct location, known, search->places) {
        if (location_equal(*known, location))
            return;
    }
    g_array_append_val(search->places, location);
}

static bool rest_fits(struct search *search, struct state state);

/* Once the wanted parameter is placed, one layout of the rest is enough. */
static bool any_fits(struct search *search, const struct state *states, unsigned count)
{
    bool fits = false;
    for (unsigned i = 0; i < count && !(fits && (int)states[i].index > search->wanted); i++)
        fits |= rest_fits(search, states[i]);
    return fits;
}

static bool pieces_fit(struct search *search, struct state state)
{
    struct state next[] = {{.index = state.index + 1, .cursor = state.cursor}, state, state, state};
    const struct argument_cursor *cursor = &state.cursor;
    unsigned count = 1;

    if (cursor->integers < search->info->arch->argument_register_count)
        next[count++].cursor.integers++;
    if (cursor->floats < FLOAT_ARGUMENT_REGISTERS)
        next[count++].cursor.floats++;
    if (cursor->stack != STACK_UNKNOWN)
        next[count++].cursor.stack =
            cursor->stack < search->stack_known ? cursor->stack + sizeof(uint64_t) : STACK_UNKNOWN;
    return any_fits(search, next, count);
}

static bool whole_fits(struct search *search, struct state state)
{
    struct placement placements[MOST_PLACEMENTS];
    unsigned count = convention_placements(
        search->info->arch, search->info->trees, search->prototype.convention,
        search->prototype.parameters[state.index].type, state.cursor, placements);
    bool fits = false;

    if (!count) {
        state.is_in_pieces = true;
        fits = rest_fits(search, state);
        if (fits)
            note_place(search, state.index, (struct location){0});
    }
    for (const struct placement *each = placements; each < placements + count; each++) {
        if (fits_clue(search, &search->clues[state.index], each) &&
            rest_fits(search, (struct state){.index = state.index + 1, .cursor = each->next})) {
            note_place(search, state.index, each->location);
            fits = true;
        }
    }
    return fits;
}

/* IPA-SRA passes the parts of an aggregate, or of what a pointer points to, in its place. */
static bool may_be_split(const struct search *search, unsigned index)
{
    const struct type *type = search->prototype.parameters[index].type;
    return search->clues[index].rank == NOT_LISTED ||
           (search->prototype.signature == SIGNATURE_CLONED && !is_empty_struct(type) &&
            (!type_is_scalar(type) || type_is_address(type)));
}

static bool parameter_fits(struct search *search, struct state state)
{
    unsigned index = state.index;

    if (!is_clone(&search->prototype) || search->clues[index].rank < search->kept)
        return whole_fits(search, state);
    state.is_in_pieces = may_be_split(search, index);
    state.index += !state.is_in_pieces;
    if (!rest_fits(search, state))
        return false;
    if ((int)index == search->wanted)
        note_place(search, index, location_missing(search->info->trees, OPTIMIZED_OUT));
    return true;
}

static bool rest_fits(struct search *search, struct state state)
{
    if (state.index == search->prototype.parameter_count)
        return explains_code(search, state.cursor);

    uint64_t key = (uint64_t)state.cursor.stack << 32 | state.index << 16 |
                   state.cursor.integers << 8 | state.cursor.floats << 1 | state.is_in_pieces;
    void *known;
    if (g_hash_table_lookup_extended(search->outcomes, KEY(key), NULL, &known))
        return known;
    search->is_too_complex |= g_hash_table_size(search->outcomes) >= MOST_STATES ||
                              (state.is_in_pieces && search->stack_known > MOST_STACK_BYTES);
    if (search->is_too_complex)
        return true;
    bool fits = state.is_in_pieces ? pieces_fit(search, state) : parameter_fits(search, state);
    g_hash_table_insert(search->outcomes, KEY(key), KEY(fits));
    return fits;
}

static bool convention_fits(struct search *search, enum convention convention)
{
    const struct arch *arch = search->info->arch;
    struct argument_cursor cursors[MOST_FIRST_CURSORS];
    struct state states[MOST_FIRST_CURSORS];
    bool fits = false;

    if (convention == CONVENTION_MICROSOFT && search->is_not_microsoft)
        return false;
    search->prototype.convention = convention;
    unsigned count =
        convention_first_cursors(arch, search->info->trees, &search->prototype, cursors);
    for (unsigned i = 0; i < count; i++)
        states[i] = (struct state){.cursor = cursors[i]};

    unsigned fewest = is_clone(&search->prototype) ? search->fewest_kept : search->most_kept;
    for (search->kept = fewest; search->kept <= search->most_kept; search->kept++) {
        g_autoptr(GHashTable) outcomes = g_hash_table_new(NULL, NULL);
        search->outcomes = outcomes;
        fits |= any_fits(search, states, count);
    }
    return fits;
}

/* A fragment such as "f.part.0" begins in the middle of a call, and is not searched. */
static bool start_search(struct search *search, const struct instance *function,
                         const struct prototype *prototype)
{
    *search = (struct search){
        .function = function, .info = info_of(function), .prototype = *prototype, .wanted = -1};
    if (prototype->convention == CONVENTION_OTHER || prototype->lacks_prototype ||
        prototype->omits_parameters || prototype->parameter_count > MOST_PARAMETERS ||
        prototype->signature == SIGNATURE_CHANGED || prototype->signature == SIGNATURE_DOUBTFUL)
        return false;
    if (is_clone(prototype) &&
        (prototype->is_from_llvm || !dwarf_hasattr(instance_die(function), DW_AT_abstract_origin) ||
         symbol_is_fragment(symbol_at(search->info->binary, function->entry))))
        return false;
    return read_clues(search);
}

static bool may_hide_convention(const struct instance *function, const struct prototype *prototype)
{
    return !prototype->is_from_llvm && prototype->convention == CONVENTION_USUAL &&
           info_of(function)->arch->machine == EM_X86_64;
}

/*
 * This runs for every prototype, so it reads the code only if DWARF's locations fit both
 * conventions.
 */
enum convention convention_of_layouts(const struct instance *function,
                                      const struct prototype *prototype)
{
    struct search search;

    if (!may_hide_convention(function, prototype) || !start_search(&search, function, prototype) ||
        !search.has_clue)
        return prototype->convention;
    if (!convention_fits(&search, CONVENTION_MICROSOFT))
        return is_clone(prototype) || convention_fits(&search, CONVENTION_USUAL) ? CONVENTION_USUAL
                                                                                 : CONVENTION_OTHER;
    if (!convention_fits(&search, CONVENTION_USUAL))
        return CONVENTION_MICROSOFT;
    read_code(&search);
    return !convention_fits(&search, CONVENTION_USUAL) &&
                   convention_fits(&search, CONVENTION_MICROSOFT)
               ? CONVENTION_MICROSOFT
               : CONVENTION_USUAL;
}

GArray *possible_places(const struct instance *function, unsigned index)
{
    const struct prototype *prototype = instance_prototype(function);
    g_autoptr(GArray) places = ARRAY_OF(struct location);
    struct search search;

    if (!start_search(&search, function, prototype))
        return NULL;
    /*
     * gcc gives a location to each word-sized scalar that a clone has kept. So the code is no
     * evidence for one that has none.
     */
    const struct type *type = prototype->parameters[index].type;
    if (is_clone(prototype) && search.clues[index].rank >= search.fewest_kept &&
        type_is_scalar(type) && type_size(type) <= sizeof(uint64_t))
        return NULL;
    search.wanted = (int)index;
    search.places = places;
    if (!prototype->is_from_llvm)
        read_code(&search);
    convention_fits(&search, prototype->convention);
    if (may_hide_convention(function, prototype))
        convention_fits(&search, CONVENTION_MICROSOFT);
    return search.is_too_complex ? NULL : g_steal_pointer(&places);
}

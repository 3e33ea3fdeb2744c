/* Where a function leaves its result. DWARF does not say, so this goes by the calling convention.
 */
#include "types.h"

#include "dwarf/arch.h"
#include "dwarf/code.h"
#include "dwarf/symbols.h"

enum { WORD_BYTES = 8, MOST_BYTES_IN_REGISTERS = 16 };

/* What the callers of a function are seen to do with its result; each says more than the last. */
enum result_use { NEVER_CALLED, IGNORED, PASSED_ON, READ };

/* Whether the type is plain data, of aligned integers and pointers alone. */
static bool is_all_integers(struct image *image, Dwarf_Die type, uint64_t offset, unsigned depth)
{
    type = type_complete(image, type);
    struct shape shape = value_shape(image, &(struct value){type});

    if (depth > MOST_BYTES_IN_REGISTERS ||
        (shape.kind == SHAPE_STRUCT && !is_struct(type_tag(type))))
        return false;
    if (shape.kind == SHAPE_ARRAY)
        return !dwarf_hasattr(&type, DW_AT_GNU_vector) &&
               is_all_integers(image, type_of(&type), offset, depth + 1);
    if (shape.kind != SHAPE_STRUCT)
        return shape.kind <= SHAPE_POINTER && shape.size && offset % shape.size == 0;

    /* A class with a destructor or a copy constructor goes through memory, and only clang tells. */
    bool is_by_value = die_number(&type, DW_AT_calling_convention, 0) == DW_CC_pass_by_value;
    FOR_EACH_CHILD (child, &type) {
        int tag = dwarf_tag(&child);
        bool is_part = tag == DW_TAG_inheritance ||
                       (tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration));
        if ((tag == DW_TAG_subprogram && !is_by_value) ||
            (is_part && !is_all_integers(image, type_of(&child),
                                         offset + die_number(&child, DW_AT_data_member_location, 0),
                                         depth + 1)))
            return false;
    }
    return true;
}

static struct location struct_result(struct image *image, const struct instance *function,
                                     Dwarf_Die type)
{
    const struct arch *arch = image_arch(image);
    const struct expr *first = expr_register(image, arch->return_value);
    uint64_t size = type_size(image, type, 0);
    int language = instance_language(function);

    if (!size || language == DW_LANG_Rust || language == DW_LANG_Go ||
        !is_all_integers(image, type, 0, 0) ||
        (size > MOST_BYTES_IN_REGISTERS && !arch->returns_result_address))
        return location_missing(
            image, "is a structure, returned in a way that the debug information does not tell");
    if (size > MOST_BYTES_IN_REGISTERS)
        return location_of_piece(image, (struct piece){.kind = PIECE_MEMORY, .expr = first});

    struct piece *pieces = image_allocate(image, 2 * sizeof(*pieces));
    pieces[0] = (struct piece){PIECE_VALUE, 64, first};
    pieces[1] = (struct piece){PIECE_VALUE, 64, expr_register(image, arch->second_return_value)};
    return (struct location){pieces, size > WORD_BYTES ? 2 : 1};
}

static enum result_use use_from(struct image *image, uint64_t address, enum result_use if_returned)
{
    uint64_t wanted = REGISTER_BIT(image->arch->return_value);
    struct instruction at;

    for (int i = 0; i < 32 && code_decode(image, address, &at); i++) {
        if ((at.reads & wanted) && at.reads != UINT64_MAX)
            return READ;
        if (at.flow == FLOW_RETURN)
            return if_returned;
        if ((at.writes & wanted) || at.flow == FLOW_CALL || (at.flow > FLOW_BRANCH && !at.target))
            return IGNORED;
        address = at.flow == FLOW_JUMP ? at.target : address + at.size;
    }
    return PASSED_ON;
}

/* What becomes of a result that the caller returns as its own. */
static enum result_use use_by_returning(struct image *image, struct function_range *caller)
{
    struct value own = {.type = type_of(&caller->die)};
    enum shape_kind kind = value_shape(image, &own).kind;
    const struct symbol *symbol =
        symbol_at(image, instance_entry(&(struct instance){.die = caller->die}));
    bool is_in_register = kind == SHAPE_SIGNED || kind == SHAPE_UNSIGNED || kind == SHAPE_POINTER;

    if (!own.type.addr)
        return IGNORED;
    return is_in_register && symbol && !symbol_is_clone(symbol) ? READ : PASSED_ON;
}

/* Only a local function can lose its result, so its callers are in the same unit. */
static enum result_use use_of_result(struct image *image, uint64_t entry)
{
    struct unit *unit = unit_at(image, entry);
    if (!unit || !unit_function_at(image, unit, entry))
        return NEVER_CALLED;
    if (unit->result_uses)
        return GPOINTER_TO_SIZE(g_hash_table_lookup(unit->result_uses, KEY(entry)));

    unit->result_uses = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct function_range, caller, unit->functions) {
        const struct code *code = code_around(image, caller->range.start, NULL);
        enum result_use if_returned = use_by_returning(image, caller);

        for (unsigned i = 0; code && i < code->instructions->len; i++) {
            const struct instruction *call =
                &g_array_index(code->instructions, struct instruction, i);
            if (!call->target || (call->flow != FLOW_CALL && code_at(code, call->target)))
                continue;
            size_t use = call->flow == FLOW_CALL
                             ? use_from(image, call->address + call->size, if_returned)
                             : if_returned;
            if (use > GPOINTER_TO_SIZE(g_hash_table_lookup(unit->result_uses, KEY(call->target))))
                g_hash_table_insert(unit->result_uses, KEY(call->target), KEY(use));
        }
    }
    return use_of_result(image, entry);
}

/* If not, a caller that reads the register afterwards has kept something of its own there. */
static bool may_write_result(struct image *image, uint64_t entry)
{
    const struct code *code = code_around(image, entry, NULL);
    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        if ((at->writes & REGISTER_BIT(image->arch->return_value)) || at->flow == FLOW_CALL ||
            (at->flow == FLOW_JUMP && !code_at(code, at->target)))
            return true;
    }
    return false;
}

/* When no caller wants a result, gcc makes a clone without it, and clang may just leave it out. */
bool result_may_be_dropped(struct image *image, const struct instance *function)
{
    Dwarf_Die die = function->die;
    uint64_t entry = instance_entry(function);
    const struct symbol *symbol = symbol_at(image, entry);

    if (die_number(&die, DW_AT_calling_convention, 0) == DW_CC_nocall)
        return true;
    if (!symbol)
        return false;
    if (symbol_is_clone(symbol))
        return use_of_result(image, entry) != READ || !may_write_result(image, entry);

    bool is_optimized =
        dwarf_hasattr(&die, DW_AT_call_all_calls) || dwarf_hasattr(&die, DW_AT_GNU_all_call_sites);
    if (symbol->binding || !is_optimized || !strstr(unit_producer(image, die.cu), "clang"))
        return false;
    /* Where the result and the first parameter share a register, returning that takes no code. */
    return use_of_result(image, entry) == IGNORED ||
           (image->arch->link_register < 0 && !may_write_result(image, entry));
}

struct value value_of_result(struct image *image, const struct instance *function)
{
    Dwarf_Die die = function->die;
    struct value value = {.type = type_of(&die)};
    enum shape_kind kind = value_shape(image, &value).kind;

    if (kind == SHAPE_FLOAT)
        value.location =
            location_missing(image, "is in a floating-point register, which probes cannot read");
    else if (kind != SHAPE_VOID && result_may_be_dropped(image, function))
        value.location =
            location_missing(image, "may be optimized out, as no caller is seen to use it");
    else if (kind == SHAPE_STRUCT || kind == SHAPE_ARRAY)
        value.location = struct_result(image, function, value.type);
    else
        value.location = location_of_piece(
            image, (struct piece){.kind = PIECE_VALUE,
                                  .expr = expr_register(image, image_arch(image)->return_value)});
    return value;
}

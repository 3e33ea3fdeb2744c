/* Where a variable is at a place, and when the debug information cannot be taken at its word. */
#include "dwarf/variables.h"

#include "cursor.h"
#include "dwarf/code.h"
#include "dwarf/frames.h"
#include "dwarf/symbols.h"
#include "translate.h"
#include "units.h"

static const char optimized_out[] = "is optimized out";
static const char not_stored[] = "is not stored yet at this address";

static bool is_list(Dwarf_Attribute *location)
{
    Dwarf_Block block;
    return dwarf_formblock(location, &block) != 0;
}

static uint64_t function_entry(const struct place *place)
{
    return instance_entry(&(struct instance){.die = place->instance.function});
}

static struct location translate_at(struct image *image, const struct place *place,
                                    Dwarf_Attribute *attribute, const Dwarf_Op *ops, size_t count)
{
    Dwarf_Die function = place->instance.function;
    struct translation context = {
        .image = image,
        .attribute = attribute,
        .address = place->address,
        .function = &function,
        .at_entry = place->address == function_entry(place),
    };
    return translate(&context, ops, count);
}

static struct location constant_location(struct image *image, Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number;
    Dwarf_Sword signed_number;
    unsigned form = dwarf_whatform(attribute);
    const char *text = dwarf_formstring(attribute);

    if (text)
        block = (Dwarf_Block){strlen(text) + 1, (unsigned char *)text};
    if (text || (dwarf_formblock(attribute, &block) == 0 && block.length))
        return location_of_piece(
            image,
            (struct piece){.kind = PIECE_BYTES, .bytes = block.data, .bits = block.length * 8});
    if (form == DW_FORM_sdata && dwarf_formsdata(attribute, &signed_number) == 0)
        number = signed_number;
    else if (dwarf_formudata(attribute, &number) != 0)
        return location_missing(image, optimized_out);
    return location_of_piece(
        image, (struct piece){.kind = PIECE_VALUE, .expr = expr_constant(image, number)});
}

static struct location static_location(struct image *image, uint64_t address)
{
    const struct section *section = image_section_at(image, address);
    if (!section)
        return location_missing(image, optimized_out);
    if (image->kind != IMAGE_PROGRAM && strstr(section->name, "percpu"))
        return location_missing(image, "is per-CPU, and probes cannot add the CPU's base");
    if (image->kind != IMAGE_PROGRAM && g_str_has_prefix(section->name, ".init"))
        return location_missing(image, "is freed after initialization");
    /* The program may hold the live copy of a library's variable. */
    uint64_t slot = image_got_slot_for(image, address);
    const struct expr *where =
        slot ? expr_load(image, expr_address(image, slot), 8) : expr_address(image, address);
    return location_of_piece(image, (struct piece){.kind = PIECE_MEMORY, .expr = where});
}

/* A declaration, or under LTO a definition whose address is recorded in another unit. */
static struct location location_by_name(struct image *image, const struct variable *variable)
{
    Dwarf_Die die = variable->die;
    GArray *definitions = NULL;
    if (dwarf_hasattr_integrate(&die, DW_AT_external)) {
        const struct symbol *symbol =
            symbol_named(image, die_string(&die, DW_AT_linkage_name) ?: variable->name, NULL);
        if (symbol && symbol->type == SYMBOL_DATA && symbol->binding)
            return static_location(image, symbol->address);
    }
    if (image->kind == IMAGE_PROGRAM)
        definitions = definitions_named(image, true, variable->name);
    for (unsigned i = 0; definitions && i < definitions->len; i++) {
        Dwarf_Die *definition = &g_array_index(definitions, Dwarf_Die, i);
        Dwarf_Attribute attribute;
        Dwarf_Op *ops;
        size_t count;
        if (die_origin(*definition).addr == die_origin(die).addr &&
            dwarf_getlocation(dwarf_attr(definition, DW_AT_location, &attribute), &ops, &count) ==
                0)
            return translate(&(struct translation){image, &attribute}, ops, count);
    }
    return location_missing(image, dwarf_hasattr(&die, DW_AT_declaration)
                                       ? "is defined in another file than this binary"
                                       : optimized_out);
}

static bool same_location(struct location a, struct location b)
{
    for (unsigned i = 0; i < a.count && a.count == b.count; i++) {
        if (a.pieces[i].kind != b.pieces[i].kind || !expr_equal(a.pieces[i].expr, b.pieces[i].expr))
            return false;
    }
    return a.count == b.count;
}

/*
 * Statements that need no instructions share an address, and an address alone gives the state
 * after the last of them. gcc's views tell if the variable held something else at the wanted one.
 */
static bool changes_after_view(struct image *image, const struct place *place, Dwarf_Die *die,
                               Dwarf_Attribute *list, struct location final)
{
    const struct debug_sections *sections = sections_of(image, die->cu);
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Half version;
    if (place->view == VIEW_LAST || !sections ||
        dwarf_formudata(dwarf_attr(die, DW_AT_GNU_locviews, &attribute), &offset) != 0 ||
        dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return false;

    struct cursor views = cursor_at(version >= 5 ? sections->loclists : sections->loc, offset);
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(list, at, &base, &start, &end, &ops, &count)) > 0;) {
        uint64_t first_view = cursor_uleb(&views), end_view = cursor_uleb(&views);
        if (end == place->address && place->view < end_view &&
            (start < end || first_view <= place->view))
            return !same_location(translate_at(image, place, list, ops, count), final);
    }
    return false;
}

/* Whether the memory is an argument that the caller put on the stack. */
static bool is_in_callers_frame(struct image *image, uint64_t address, const struct piece *piece)
{
    const struct expr *frame = frame_address_at(image, address);
    int64_t frame_offset, offset;
    return frame && piece->kind == PIECE_MEMORY &&
           expr_equal(expr_base(frame, &frame_offset), expr_base(piece->expr, &offset)) &&
           offset >= frame_offset;
}

static bool uses_stack_frame(struct image *image, struct location location)
{
    uint64_t frame_registers =
        REGISTER_BIT(image->arch->stack_pointer) | REGISTER_BIT(image->arch->frame_pointer);
    for (const struct piece *piece = location.pieces; piece < location.pieces + location.count;
         piece++) {
        if (piece->kind == PIECE_MEMORY && (expr_registers(piece->expr) & frame_registers))
            return true;
    }
    return false;
}

static bool has_exact_frame_base(const struct place *place)
{
    Dwarf_Die function = place->instance.function;
    Dwarf_Attribute base;
    Dwarf_Op *ops;
    size_t count;
    return dwarf_getlocation(dwarf_attr(&function, DW_AT_frame_base, &base), &ops, &count) == 0 &&
           count == 1 && ops->atom == DW_OP_call_frame_cfa;
}

static bool is_in_prologue(struct image *image, const struct place *place)
{
    uint64_t entry = function_entry(place);
    return !place->before_last_store &&
           (place->address == entry ||
            (place->address > entry &&
             place->address < prologue_end(image, &place->instance.function)));
}

static struct location apply_pending_store(struct image *image, const struct place *place,
                                           struct location location)
{
    const struct instruction *store =
        code_at(code_around(image, place->address, NULL), place->address);
    const struct expr *slot =
        expr_offset(image, expr_register(image, store->slot_base), store->slot_offset);
    if (!expr_equal(slot, location.pieces->expr))
        return location;
    return location_of_piece(
        image,
        (struct piece){.kind = PIECE_VALUE, .expr = expr_register(image, store->saved_register)});
}

/* One location for the whole function is true only once the prologue has made it so. */
static struct location single_location(struct image *image, const struct place *place,
                                       const struct variable *variable, Dwarf_Attribute *attribute)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_getlocation(attribute, &ops, &count) != 0)
        return location_missing(image, "has a location that libdw cannot decode");
    struct location location = translate_at(image, place, attribute, ops, count);
    const struct piece *piece = location.pieces;

    if (location.count == 1 && piece->kind == PIECE_MEMORY && piece->expr->op == EXPR_ADDRESS)
        return static_location(image, piece->expr->value);
    if (variable->kind == VARIABLE_GLOBAL)
        return location;
    if (variable->is_abstract || place->scope_is_unsure)
        return location_missing(image, optimized_out);
    bool is_frame_relative =
        uses_stack_frame(image, location) || (count && ops->atom == DW_OP_fbreg);
    if (is_frame_relative && is_in_prologue(image, place) &&
        !(ops->atom == DW_OP_fbreg && has_exact_frame_base(place) &&
          is_in_callers_frame(image, place->address, piece)))
        return location_missing(image, not_stored);
    return place->before_last_store ? apply_pending_store(image, place, location) : location;
}

struct location variable_location(struct image *image, const struct place *place,
                                  const struct variable *variable)
{
    Dwarf_Die die = variable->die, origin = die_origin(die);
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_attr(&die, DW_AT_location, &attribute)) {
        if (!place->scope_is_unsure && dwarf_attr_integrate(&die, DW_AT_const_value, &attribute))
            return constant_location(image, &attribute);
        if (variable->kind == VARIABLE_GLOBAL)
            return location_by_name(image, variable);
        if (dwarf_attr(&origin, DW_AT_location, &attribute))
            return variable_location(
                image, place,
                &(struct variable){variable->name, origin, variable->kind, .is_abstract = true});
        return location_missing(image, optimized_out);
    }
    if (!is_list(&attribute))
        return single_location(image, place, variable, &attribute);

    int found = variable->is_abstract || place->scope_is_unsure
                    ? 0
                    : dwarf_getlocation_addr(&attribute, place->address, &ops, &count, 1);
    if (found != 1)
        return location_missing(image,
                                found ? "has a location that libdw cannot decode" : optimized_out);
    struct location location = translate_at(image, place, &attribute, ops, count);
    if (changes_after_view(image, place, &die, &attribute, location))
        return location_missing(image, "is changed by a later statement that shares this address");
    return location;
}

GArray *variable_ranges(const struct place *place, const struct variable *variable)
{
    Dwarf_Die die = variable->die;
    Dwarf_Attribute list;
    if (!dwarf_attr(&die, DW_AT_location, &list) || !is_list(&list)) {
        bool is_everywhere = dwarf_hasattr_integrate(&die, DW_AT_location) ||
                             dwarf_hasattr_integrate(&die, DW_AT_const_value);
        return is_everywhere ? instance_ranges(&place->instance) : ARRAY_OF(struct range);
    }
    GArray *ranges = ARRAY_OF(struct range);
    struct range range;
    Dwarf_Addr base;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&list, at, &base, &range.start, &range.end, &ops, &count)) > 0;) {
        if (range.start < range.end)
            g_array_append_val(ranges, range);
    }
    return ranges;
}

/* The number of stores on the way from the entry to `end`; -1 if a call may never get there. */
static int stores_in_prologue(const struct code *code, uint64_t entry, uint64_t end,
                              const struct instruction **last)
{
    int stores = 0;
    for (const struct instruction *at = code_at(code, entry); at; at = code_next(code, at)) {
        if (at->address == end)
            return stores;
        if (at->flow > FLOW_CALL && (at->target < entry || at->target > end))
            break;
        /* Anything but the plain saving of a register may store a pair. */
        stores += at->stores ? 1 + (at->saved_register < 0) : 0;
        *last = at;
    }
    return -1;
}

void place_skip_prologue(struct image *image, struct place *place)
{
    if (!place->instance.die.addr || instance_is_inlined(&place->instance) ||
        place->address != function_entry(place))
        return;
    g_autoptr(GArray) variables = variables_at(image, place, false);
    struct place after = *place;
    int waiting = 0, spilled = 0;

    after.view = VIEW_LAST;
    FOR_EACH (struct variable, variable, variables) {
        if (variable->kind != VARIABLE_PARAMETER ||
            variable_location(image, place, variable).pieces->why_missing != not_stored)
            continue;
        if (!waiting++)
            after.address = prologue_end(image, &place->instance.function);
        spilled += !is_in_callers_frame(image, after.address,
                                        variable_location(image, &after, variable).pieces);
    }
    const struct code *code = waiting ? code_around(image, place->address, NULL) : NULL;
    const struct instruction *last = NULL;
    if (!code || stores_in_prologue(code, place->address, after.address, &last) < spilled || !last)
        return;
    /* A body that opens with a loop would fire on every turn. */
    if (code_at(code, after.address)->is_target) {
        if (last->saved_register < 0 || last->slot_base < 0)
            return;
        after.address = last->address;
        after.before_last_store = true;
    }
    *place = after;
}

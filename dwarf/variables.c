/* Where a variable is at a place, and when the debug information cannot be taken at its word. */
#include "dwarf/variables.h"

#include "cursor.h"
#include "dwarf/code.h"
#include "dwarf/frames.h"
#include "dwarf/symbols.h"
#include "prologue.h"
#include "translate.h"
#include "units.h"

static const char optimized_out[] = "is optimized out";
static const char not_stored[] = "is not stored yet at this address";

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
    const char *full_name = die_qualified_name(image, &die);
    bool is_external = dwarf_hasattr_integrate(&die, DW_AT_external);
    const struct symbol *symbol =
        is_external ? symbol_named(image, die_string(&die, DW_AT_linkage_name) ?: full_name, NULL)
                    : NULL;
    if (symbol && symbol->type == SYMBOL_DATA && symbol->binding)
        return static_location(image, symbol->address);

    GArray *definitions =
        image->kind == IMAGE_PROGRAM ? definitions_named(image, true, dwarf_diename(&die)) : NULL;
    for (unsigned i = 0; definitions && i < definitions->len; i++) {
        Dwarf_Die *definition = &g_array_index(definitions, Dwarf_Die, i);
        bool is_same = die_origin(*definition).addr == die_origin(die).addr ||
                       (is_external && dwarf_hasattr_integrate(definition, DW_AT_external) &&
                        strcmp(die_qualified_name(image, definition), full_name) == 0);
        Dwarf_Attribute attribute;
        Dwarf_Op *ops;
        size_t count;
        if (is_same && dwarf_getlocation(location_attribute(definition, DW_AT_location, &attribute),
                                         &ops, &count) == 0)
            return translate(&(struct translation){image, &attribute}, ops, count);
    }
    return location_missing(image, dwarf_hasattr(&die, DW_AT_declaration)
                                       ? "is defined outside this binary, or optimized out"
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
static bool find_earlier_location(struct image *image, const struct place *place, unsigned view,
                                  Dwarf_Die *die, Dwarf_Attribute *list, struct location *earlier)
{
    const struct debug_sections *sections = sections_of(image, die->cu);
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    Dwarf_Half version = 0;
    bool has_views =
        sections &&
        dwarf_formudata(dwarf_attr(die, DW_AT_GNU_locviews, &attribute), &offset) == 0 &&
        dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) == 0;
    if (view == VIEW_LAST || (view && !has_views))
        return false;

    struct cursor views = cursor_at(!has_views     ? (struct bytes){0}
                                    : version >= 5 ? sections->loclists
                                                   : sections->loc,
                                    offset);
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(list, at, &base, &start, &end, &ops, &count)) > 0;) {
        uint64_t first_view = cursor_uleb(&views), end_view = cursor_uleb(&views);
        /* Where the views cannot be read, as in a .dwo file, an empty range still comes first. */
        bool holds = has_views ? view < end_view && (start < end || first_view <= view)
                               : start == end && place->address == function_entry(place);
        if (end == place->address && holds) {
            *earlier = translate_at(image, place, list, ops, count);
            return true;
        }
    }
    return false;
}

static bool is_in_prologue(struct image *image, const struct place *place)
{
    uint64_t entry = function_entry(place);
    return place->address == entry ||
           (place->address > entry &&
            place->address < prologue_end(image, &place->instance.function));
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

/* An inlined function's parameters may lie behind any register from its first instruction on. */
static bool is_in_frame(struct image *image, const struct place *place, struct location location,
                        const Dwarf_Op *first)
{
    uint64_t registers =
        instance_is_inlined(&place->instance)
            ? REGISTER_BIT(image->arch->stack_pointer) | REGISTER_BIT(image->arch->frame_pointer)
            : UINT64_MAX;
    if (first && first->atom == DW_OP_fbreg)
        return !has_exact_frame_base(place->instance.function) ||
               !is_in_callers_frame(image, place->address, location.pieces);
    for (const struct piece *piece = location.pieces; piece < location.pieces + location.count;
         piece++) {
        if (piece->kind == PIECE_MEMORY && (expr_registers(piece->expr) & registers))
            return true;
    }
    return false;
}

/* If not, gcc names the register that a variable has at some point, and not when. */
static bool tracks_variables(struct image *image, const struct place *place)
{
    const char *producer = unit_producer(image, place->instance.die.cu);
    return !strstr(producer, " -fno-var-tracking ") &&
           !g_str_has_suffix(producer, " -fno-var-tracking");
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
    if (piece->kind == PIECE_VALUE &&
        (expr_registers(piece->expr) & ~image->arch->preserved_registers) &&
        !tracks_variables(image, place))
        return location_missing(image, "was not followed by the compiler (-fno-var-tracking)");

    struct arrival arrival;
    if (find_arrival(image, place, variable, &arrival)) {
        if (!arrival.is_sure && place->address == function_entry(place) &&
            find_passed_structure(image, place, variable, &location))
            return location;
        if (arrival.is_never)
            return location_missing(image, optimized_out);
        if (!has_arrived(place, arrival) || (place->is_past_prologue && !arrival.is_sure))
            return location_missing(image, not_stored);
        if (arrival.end && place->address > arrival.end)
            return location_missing(image, "is behind a register that has been reused");
    } else if (is_in_frame(image, place, location, count ? ops : NULL) &&
               is_in_prologue(image, place)) {
        return location_missing(image, not_stored);
    }
    return place->before_last_store ? apply_pending_store(image, place, location) : location;
}

/* clang starts a parameter's list only after the padding that is kept for patching a function. */
static uint64_t address_for_list(struct image *image, const struct place *place,
                                 const struct variable *variable, Dwarf_Attribute *list)
{
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;

    if (variable->kind != VARIABLE_PARAMETER || instance_is_inlined(&place->instance) ||
        place->address != function_entry(place) ||
        dwarf_getlocations(list, 0, &base, &start, &end, &ops, &count) <= 0 ||
        start <= place->address || start - place->address > MOST_PADDING)
        return place->address;
    const struct code *code = code_around(image, place->address, NULL);
    const struct instruction *at = code ? code_at(code, place->address) : NULL;
    while (at && at->address < start && at->flow == FLOW_NEXT && !at->writes && !at->stores)
        at = code_next(code, at);
    return at && at->address == start && !at->is_target ? start : place->address;
}

/* Optimized code mixes its body into its prologue, so by the end of that a parameter may have
 * changed. */
static struct location location_as_passed(struct image *image, const struct place *place,
                                          const struct variable *variable)
{
    struct place entry = {function_entry(place), place->instance, .view = VIEW_LAST};
    struct location passed = variable_location(image, &entry, variable);
    const struct code *code = code_around(image, entry.address, NULL);
    uint64_t written = 0;

    if (passed.count == 1 && is_in_callers_frame(image, entry.address, passed.pieces)) {
        int64_t frame_offset, offset;
        expr_base(frame_address_at(image, entry.address), &frame_offset);
        expr_base(passed.pieces->expr, &offset);
        const struct expr *frame = frame_address_at(image, place->address);
        if (frame)
            return location_of_piece(
                image, (struct piece){PIECE_MEMORY,
                                      .expr = expr_offset(image, frame, offset - frame_offset)});
    }
    for (const struct instruction *at = code_at(code, entry.address);
         at && at->address < place->address; at = code_next(code, at))
        written |= at->flow == FLOW_CALL ? UINT64_MAX : at->writes;
    for (const struct piece *piece = passed.pieces; piece < passed.pieces + passed.count; piece++) {
        if (expr_registers(piece->expr) & written)
            return location_missing(
                image, "is overwritten before another parameter is stored; ask for it alone");
    }
    return passed;
}

struct location variable_location(struct image *image, const struct place *place,
                                  const struct variable *variable)
{
    Dwarf_Die die = variable->die, origin = die_origin(die);
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!location_attribute(&die, DW_AT_location, &attribute)) {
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
    if (!is_location_list(&attribute))
        return single_location(image, place, variable, &attribute);

    if (variable->kind == VARIABLE_PARAMETER && place->is_past_prologue &&
        dwarf_hasattr(&die, DW_AT_GNU_locviews))
        return location_as_passed(image, place, variable);

    struct location earlier;
    bool is_argument = variable->kind == VARIABLE_PARAMETER && place->view == VIEW_LAST &&
                       !variable->is_abstract && !instance_is_inlined(&place->instance) &&
                       place->address == function_entry(place);
    if (is_argument && find_earlier_location(image, place, 0, &die, &attribute, &earlier))
        return earlier;

    if (variable->is_abstract || place->scope_is_unsure)
        return location_missing(image, optimized_out);
    int found = dwarf_getlocation_addr(
        &attribute, address_for_list(image, place, variable, &attribute), &ops, &count, 1);
    /* An inlined call without instructions has its parameters only within one address. */
    if (!found && variable->kind == VARIABLE_PARAMETER &&
        find_earlier_location(image, place, place->view, &die, &attribute, &earlier))
        return earlier;
    if (found != 1)
        return location_missing(image,
                                found ? "has a location that libdw cannot decode" : optimized_out);
    struct location location = translate_at(image, place, &attribute, ops, count);
    if (find_earlier_location(image, place, place->view, &die, &attribute, &earlier) &&
        !same_location(earlier, location))
        return location_missing(image, "is changed by a later statement that shares this address");
    return location;
}

GArray *variable_ranges(const struct place *place, const struct variable *variable)
{
    Dwarf_Die die = variable->die;
    Dwarf_Attribute list;
    if (!dwarf_attr(&die, DW_AT_location, &list) || !is_location_list(&list)) {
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

bool variable_awaits_prologue(struct image *image, const struct place *place,
                              const struct variable *variable)
{
    return variable_location(image, place, variable).pieces->why_missing == not_stored;
}

#include "unassigned.h"

#include "binary/frame_arguments.h"
#include "binary/symbols.h"
#include "deferred_stores.h"
#include "dwarf/frames.h"
#include "dwarf/statements.h"
#include "frame_stores.h"

enum { MOST_NODES = 64, MOST_NESTING = 4 };

/* A field's name identifies a variable only under $vars, since s->n is also named n. */
static bool is_recorded(const struct site *site, const struct spec *spec, const char *name)
{
    FOR_EACH (struct capture, capture, site->captures) {
        const struct argument *argument =
            capture->argument == UNNAMED_IN_SPEC ? NULL : spec->arguments->pdata[capture->argument];
        if (argument
                ? argument->kind == ARGUMENT_EXPRESSION && syntax_mentions(argument->syntax, name)
                : strcmp(capture->name, name) == 0)
            return true;
    }
    return false;
}

/* Optimized code gives a variable no location until it has a value, unless it is on the stack. */
static bool precedes_declaration(const struct place *place, const struct variable *variable)
{
    bool is_at_entry = place->is_past_prologue || place->address == place->instance->entry;
    if (place->line ? variable_declared_line(variable) < place->line : !is_at_entry)
        return false;
    const struct piece *piece = variable_location(place, variable).pieces;
    return piece->kind == PIECE_MEMORY && expr_registers(piece->expr);
}

/* Returns false unless the address is a register plus a constant. */
static bool find_slot(const struct expr *address, uint64_t size, struct stack_slot *slot)
{
    const struct expr *base = expr_base(address, &slot->offset);
    if (!base || base->op != EXPR_REGISTER)
        return false;
    slot->base = base->value;
    slot->size = size;
    return true;
}

static void add_loads_of_expr(GArray *loads, const struct expr *expr)
{
    struct stack_slot slot;

    if (!expr || expr->size > MOST_NODES || expr->op == EXPR_SAVED || expr->op == EXPR_PASSED)
        return;
    if (expr->op == EXPR_LOAD && find_slot(expr->a, expr->value, &slot))
        g_array_append_val(loads, slot);
    add_loads_of_expr(loads, expr->a);
    add_loads_of_expr(loads, expr->b);
}

/* A part that is shown only under a condition, such as a variant's payload, need not be written. */
static void add_loads_of_shape(GArray *loads, const struct shape *shape)
{
    struct stack_slot first_byte;

    if (!shape || shape->when || shape->kind == SHAPE_CHOICE)
        return;
    add_loads_of_expr(loads, shape->expr);
    add_loads_of_expr(loads, shape->length);
    if (shape->length)
        return;
    if (shape->kind == SHAPE_TEXT && shape->expr && find_slot(shape->expr, 1, &first_byte))
        g_array_append_val(loads, first_byte);
    for (unsigned i = 0; i < shape->part_count; i++)
        add_loads_of_shape(loads, &shape->parts[i]);
}

/* Returns the memory (struct stack_slot) that a capture reads at a register plus a constant. */
static GArray *loads_of(const struct site *site, const struct capture *capture)
{
    GArray *loads = ARRAY_OF(struct stack_slot);
    if (!capture->verbatim && !capture->is_from_entry)
        add_loads_of_shape(loads, capture_shape(site, capture));
    return loads;
}

static bool contains_array(struct value value, unsigned depth)
{
    const struct type *definition =
        type_kind(value.type) == TYPE_STRUCT ? type_definition(value.type) : NULL;

    if (!definition || depth == MOST_NESTING)
        return !type_is_scalar(value.type);
    FOR_EACH (struct member, member, type_members(definition)->members) {
        if (member->kind != MEMBER_STATIC &&
            contains_array(value_of_member(value, member), depth + 1))
            return true;
    }
    return false;
}

static bool reads_unwritten_part(const struct site *site, const struct variable *variable,
                                 const GArray *loads)
{
    const struct place *place = &site->place;
    const struct arch *arch = binary_arch(site->target->image->binary);
    struct value value = value_of_variable(place, variable);
    struct location location = value.location;
    struct frame_object object = {.described_at = place->address};
    uint64_t unwritten = 0;
    bool is_analyzed = false;

    if (location.count != 1 || location.pieces->kind != PIECE_MEMORY ||
        !find_slot(location.pieces->expr, type_size(value.type), &object.slot) ||
        (object.slot.base != arch->stack_pointer && object.slot.base != arch->frame_pointer))
        return false;
    object.may_be_indexed = contains_array(value, 0);
    FOR_EACH (struct stack_slot, load, loads) {
        uint64_t parts = frame_object_parts_in(&object, *load);
        if (parts && !is_analyzed)
            unwritten = frame_object_unwritten_parts(
                site->target->image, &object, place->instance->function->entry, place->address);
        is_analyzed |= parts != 0;
        if (parts && (unwritten & parts) == parts)
            return true;
    }
    return false;
}

/* Returns whether the function accesses that offset from any register but the stack pointer. */
static bool function_uses_offset(const struct site *site, const struct stack_slot *load)
{
    struct binary *binary = site->target->image->binary;
    g_autoptr(Code) code = code_around(binary, site->place.address, NULL);

    if (!code)
        return true;
    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->slot_size && at->slot_base != (int)binary_arch(binary)->stack_pointer &&
            at->slot_offset < load->offset + (int64_t)load->size &&
            load->offset < at->slot_offset + at->slot_size)
            return true;
    }
    return false;
}

/* An optimizer deletes a caller's stores to the parts of an object that the callee never reads. */
static bool caller_leaves_unwritten(const struct site *site, const struct stack_slot *load)
{
    struct image *image = site->target->image;
    if (!(binary_arch(image->binary)->argument_registers & REGISTER_BIT(load->base)) ||
        load->offset < 0 || function_uses_offset(site, load))
        return false;

    g_autoptr(GArray) arguments =
        frame_arguments_of(image->binary, site->place.address, load->base);
    FOR_EACH (struct frame_argument, argument, arguments) {
        const struct symbol *caller = symbol_at(image->binary, argument->call);
        struct frame_object object = {.slot = {.base = argument->base,
                                               .offset = argument->offset,
                                               .size = load->offset + load->size},
                                      .described_at = argument->computed_at,
                                      .may_be_indexed = true,
                                      .harmless_reference = argument->computed_at};
        struct stack_slot read = {
            .base = argument->base, .offset = argument->offset + load->offset, .size = load->size};
        uint64_t parts = frame_object_parts_in(&object, read);

        if (caller && frame_is_entry(image->info, caller->address) &&
            (frame_object_unwritten_parts(image, &object, caller->address, argument->call) &
             parts) == parts)
            return true;
    }
    return false;
}

static bool reads_unwritten_argument(const struct site *site, const GArray *loads)
{
    const struct instance *function = site->place.instance->function;

    if (!loads->len || !target_is_program(site->target) || site->place.address != function->entry ||
        function_optimizer(function) == OPTIMIZER_NONE)
        return false;
    FOR_EACH (struct stack_slot, load, loads) {
        if (caller_leaves_unwritten(site, load))
            return true;
    }
    return false;
}

static void append_name(GString *names, const char *name)
{
    g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
}

static void add_note(struct diagnostics *diagnostics, const struct site *site, const char *before,
                     const GString *names, const char *after)
{
    if (!names->len)
        return;
    g_autofree char *message =
        g_strdup_printf("The probe in %s %s %s%s, so that may show stale bytes.", site->function,
                        before, names->str, after);
    diagnostics_add_once(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                          .code = WARNING_OMITTED_VALUE,
                                                          .message = message});
}

void note_unassigned_locals(const struct site *site, const struct spec *spec,
                            struct diagnostics *diagnostics)
{
    if (!diagnostics || !site->place.instance)
        return;
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    g_autoptr(GArray) loads = ARRAY_OF(struct stack_slot);
    g_autoptr(GString) undeclared = g_string_new(NULL), unassigned = g_string_new(NULL),
                       unfilled = g_string_new(NULL), deferred = g_string_new(NULL);
    /* Go initializes every variable, in ways that the search for stores does not follow. */
    bool follows_stores = !site->is_return && site->target->image->info &&
                          instance_language(site->place.instance) != LANGUAGE_GO;

    for (unsigned i = 0; follows_stores && i < site->captures->len; i++) {
        const struct capture *capture = &g_array_index(site->captures, struct capture, i);
        g_autoptr(GArray) own = loads_of(site, capture);
        if (reads_unwritten_argument(site, own))
            append_name(unfilled, capture->name);
        if (!capture->verbatim && !capture->is_from_entry &&
            store_may_be_deferred(site, capture->expr))
            append_name(deferred, capture->name);
        g_array_append_vals(loads, own->data, own->len);
    }
    FOR_EACH (struct variable, variable, variables) {
        if (variable->kind != VARIABLE_LOCAL || !is_recorded(site, spec, variable->name))
            continue;
        if (precedes_declaration(&site->place, variable))
            append_name(undeclared, variable->name);
        else if (reads_unwritten_part(site, variable, loads))
            append_name(unassigned, variable->name);
    }
    add_note(diagnostics, site, "comes before the declaration of", undeclared, " has run");
    add_note(diagnostics, site, "may come before the assignment of", unassigned, "");
    add_note(diagnostics, site, "reads memory that a caller leaves unwritten for", unfilled, "");
    add_note(diagnostics, site, "is in a loop that may keep", deferred, " in a register");
}

/* Reads constant arguments from DWARF's call site entries. */
#include "call_sites.h"

#include "../instances_private.h"
#include "binary/callers.h"
#include "dwarf/statements.h"
#include "translate.h"

enum { MOST_CALLS = 32 };

/* DWARF 4 has these attributes and tags under GNU's names. */
static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned standard, unsigned gnu,
                                         Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, standard, attribute) ?: dwarf_attr(die, gnu, attribute);
}

static bool find_call_site(Dwarf_Die *scope, uint64_t return_address, unsigned depth,
                           Dwarf_Die *site)
{
    FOR_EACH_CHILD (child, scope) {
        Dwarf_Attribute attribute;
        Dwarf_Addr address;
        if (dwarf_tag(&child) != DW_TAG_call_site && dwarf_tag(&child) != DW_TAG_GNU_call_site) {
            if (depth < MOST_DIE_DEPTH && find_call_site(&child, return_address, depth + 1, site))
                return true;
        } else if (either_attribute(&child, DW_AT_call_return_pc, DW_AT_low_pc, &attribute) &&
                   dwarf_formaddr(&attribute, &address) == 0 && address == return_address) {
            *site = child;
            return true;
        }
    }
    return false;
}

/* NULL if the value depends on the caller's registers or on memory. */
static const struct expr *constant_of(struct debug_info *info, Dwarf_Die *argument)
{
    Dwarf_Attribute value;
    Dwarf_Op *ops;
    size_t count;

    if (!either_attribute(argument, DW_AT_call_value, DW_AT_GNU_call_site_value, &value) ||
        dwarf_getlocation(&value, &ops, &count) != 0)
        return NULL;
    struct translation context = {.info = info, .attribute = &value};
    struct location location = translate(&context, ops, count);
    const struct expr *expr = location.count == 1 ? location.pieces->expr : NULL;
    return expr && !expr_registers(expr) && !expr_contains(expr, EXPR_LOAD) ? expr : NULL;
}

static const struct expr *argument_of_call(struct debug_info *info, const struct instruction *call,
                                           Dwarf_Die parameter)
{
    struct unit *unit = unit_at(info, call->address);
    Dwarf_Die *caller = unit ? unit_function_at(info, unit, call->address) : NULL, site;

    if (!caller || !find_call_site(caller, call->address + call->size, 0, &site))
        return NULL;
    FOR_EACH_CHILD (argument, &site) {
        Dwarf_Attribute attribute;
        Dwarf_Die target;
        if (either_attribute(&argument, DW_AT_call_parameter, DW_AT_abstract_origin, &attribute) &&
            dwarf_formref_die(&attribute, &target) &&
            die_origin(target).addr == die_origin(parameter).addr)
            return constant_of(info, &argument);
    }
    return NULL;
}

/* A clone's address is never taken, so all its calls are direct. Finding them takes a scan of all
 * the code, which is too slow for a kernel. */
bool find_argument_of_all_calls(const struct instance *function, const struct variable *parameter,
                                struct location *location)
{
    struct debug_info *info = info_of(function);
    enum signature signature = instance_prototype(function)->signature;
    const struct expr *common = NULL;

    if ((signature != SIGNATURE_SPECIALIZED && signature != SIGNATURE_CLONED) ||
        binary_kind(info->binary) != BINARY_PROGRAM || !variable_has_location_list(parameter) ||
        instance_is_fragment(function))
        return false;
    g_autoptr(GArray) calls = calls_of_function(info->binary, function->entry, MOST_CALLS + 1);
    FOR_EACH (struct instruction, call, calls) {
        const struct expr *own = argument_of_call(info, call, die_of_entry(parameter->entry));
        if (!own || (common && !expr_equal(own, common)))
            return false;
        common = own;
    }
    if (!common || calls->len > MOST_CALLS)
        return false;
    *location = location_of_piece(info->trees, (struct piece){.kind = PIECE_VALUE, .expr = common});
    return true;
}

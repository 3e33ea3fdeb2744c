#include "call_values.h"

#include "binary/code.h"
#include "binary/convention.h"
#include "binary/symbols.h"
#include "dwarf/instances.h"

static uint64_t written_in_prologue(const struct site *site)
{
    const struct place *place = &site->place;
    g_autoptr(Code) code = place->is_past_prologue
                               ? code_around(site->target->image->binary, place->address, NULL)
                               : NULL;
    uint64_t written = 0;

    for (const struct instruction *at = code ? code_at(code, place->instance->entry) : NULL;
         at && at->address < place->address; at = code_next(code, at))
        written |= at->flow == FLOW_CALL ? UINT64_MAX : at->writes;
    return written;
}

struct value value_of_result(const struct site *site)
{
    struct image *image = site->target->image;
    const struct instance *function = site->place.instance;
    const struct type *type = instance_prototype(function)->result;
    bool may_be_in_register = type_kind(type) != TYPE_FLOAT && type_kind(type) != TYPE_VOID &&
                              type_kind(type) != TYPE_UNKNOWN;

    if (may_be_in_register && instance_may_drop_result(function))
        return (struct value){
            .type = type,
            .location = location_missing(image->trees,
                                         "may be optimized out, as no caller is seen to use it")};
    struct result_query query = {.function = function, .overwritten = written_in_prologue(site)};
    struct value result = convention_result(binary_arch(image->binary), image->trees, &query);
    if (instance_language(function) == LANGUAGE_GO && site_has_return_probe(site) &&
        type_is_record(type))
        result.location = location_missing(
            image->trees, "is made of several words, which only 'cprobe trace' reads in Go");
    return result;
}

static bool is_clone(struct image *image, const struct place *entry)
{
    const struct symbol *symbol = symbol_at(image->binary, entry->address);
    return instance_prototype(entry->instance)->is_of_unusual_convention ||
           (symbol && symbol_is_clone(symbol));
}

static bool arrives_in_word(struct image *image, const struct place *entry, const char *name,
                            unsigned index)
{
    const struct arch *arch = binary_arch(image->binary);
    struct variable variable;
    const char *why;

    if (index >= arch->argument_register_count || !name || !variable_find(entry, name, &variable))
        return false;
    const struct expr *bits =
        location_read(image->trees, variable_location(entry, &variable), 0, 8, &why);
    return bits && expr_equal(expr_low_bits(bits, 8),
                              expr_register(image->trees, arch->argument_order[index]));
}

bool value_of_argument(const struct site *site, unsigned number, struct value *value)
{
    struct image *image = site->target->image;
    struct place entry = {.address = entry_past_padding(image->info, site->entry),
                          .instance = site->place.instance,
                          .view = VIEW_LAST};
    const struct prototype *prototype = instance_prototype(entry.instance);

    if (!number || !convention_is_word_for_word(prototype, number - 1))
        return false;
    if (number > prototype->parameter_count) {
        *value = (struct value){
            .location = location_missing(image->trees, "is past the function's last parameter")};
        return true;
    }
    const struct parameter *parameter = &prototype->parameters[number - 1];
    *value = (struct value){.type = parameter->type};
    if (is_clone(image, &entry) && !arrives_in_word(image, &entry, parameter->name, number - 1))
        value->location = location_missing(
            image->trees, "is not passed in its usual place to this clone; name the parameter");
    return true;
}

#include "call_values.h"

#include "binary/convention.h"
#include "dwarf/instances.h"
#include "dwarf/passed_registers.h"

struct value value_of_result(const struct site *site)
{
    struct image *image = site->target->image;
    const struct instance *function = site->place.instance;
    const struct type *type = instance_prototype(function)->result;
    struct result_query query = {.binary = image->binary,
                                 .trees = image->trees,
                                 .function = function,
                                 .passed_register = passed_register_at,
                                 .place = &site->place};
    struct value result = convention_result(&query);

    if (instance_language(function) == LANGUAGE_GO && site_has_return_probe(site) &&
        type_is_record(type))
        result.location = location_missing(
            image->trees, "is made of several words, which only 'cprobe trace' reads in Go");
    return result;
}

static bool is_clone(const struct place *entry)
{
    const struct prototype *prototype = instance_prototype(entry->instance);
    return prototype->convention != CONVENTION_USUAL || prototype->signature == SIGNATURE_CHANGED ||
           prototype->signature == SIGNATURE_CLONED ||
           prototype->signature == SIGNATURE_SPECIALIZED;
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
    if (is_clone(&entry) && !arrives_in_word(image, &entry, parameter->name, number - 1))
        value->location = location_missing(
            image->trees, "is not passed in its usual place to this clone; name the parameter");
    return true;
}

/*
 * Detects an async function or a coroutine by the names that rustc, gcc and clang give its state.
 */
static bool returns_future(const struct place *place)
{
    const char *result = type_plain_name(instance_prototype(place->instance)->result);
    struct variable state;

    if (instance_language(place->instance) == LANGUAGE_RUST)
        return strstr(result, "{async_fn_env#") || strstr(result, "{async_block_env#") ||
               strstr(result, "dyn core::future::future::Future<");
    return instance_language(place->instance) == LANGUAGE_CPP &&
           (variable_find(place, "_Coro_frameptr", &state) ||
            variable_find(place, "__promise", &state));
}

void note_if_call_only_starts_work(const struct site *site, struct diagnostics *diagnostics)
{
    if (!diagnostics || !site->place.instance || !returns_future(&site->place))
        return;
    g_autofree char *message = g_strdup_printf(
        "%s returns a future or a coroutine, so its $duration is only the time to create that, and "
        "not the time until it is ready.",
        site->function);
    diagnostics_add_once(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                          .code = WARNING_OMITTED_VALUE,
                                                          .message = message});
}

#include "btf_units.h"

enum { NO_UNIT = 0 };

static bool is_sorted_by_name(struct btf_types *types)
{
    const char *previous = "";
    unsigned functions = 0, descents = 0;

    for (uint32_t id = types->first_id; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *name = btf_is_func(record) ? btf_name(types, record->name_off) : NULL;
        if (!name)
            continue;
        functions++;
        descents += strcmp(name, previous) < 0;
        previous = name;
    }
    /*
     * Sorted output may restart once for each of the encoder's threads. In output that is ordered
     * by compilation unit, about every second name sorts before the previous one.
     */
    return descents * 10 < functions;
}

/*
 * Maps each function name to the number of its compilation unit, counted from 1. A unit's functions
 * follow its types, so any other type record starts a new unit.
 */
static GHashTable *number_units(struct btf_types *types)
{
    GHashTable *units = g_hash_table_new(g_str_hash, g_str_equal);
    size_t unit = 1;

    for (uint32_t id = types->first_id; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *name = btf_is_func(record) ? btf_name(types, record->name_off) : NULL;
        if (name)
            g_hash_table_insert(units, (void *)name,
                                KEY(g_hash_table_contains(units, name) ? NO_UNIT : unit));
        else if (!btf_is_func_proto(record) && btf_kind(record) != BTF_KIND_DECL_TAG)
            unit++;
    }
    return units;
}

struct placed_function {
    const struct symbol *symbol;
    size_t unit;
};

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct placed_function *)a)->symbol->address,
                   ((const struct placed_function *)b)->symbol->address);
}

/* Returns the functions whose name is unique both in BTF and in the symbols, sorted by address. */
static GArray *place_functions(struct btf_types *types, struct binary *binary)
{
    g_autoptr(GHashTable) units = number_units(types);
    GArray *functions = ARRAY_OF(struct placed_function);
    size_t count;
    const struct symbol *symbols = symbols_all(binary, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        struct placed_function function = {
            .symbol = symbol, .unit = GPOINTER_TO_SIZE(g_hash_table_lookup(units, symbol->name))};
        unsigned namesakes = 0;
        if (symbol->type == SYMBOL_FUNCTION && symbol->address && function.unit != NO_UNIT)
            symbol_named(binary, symbol->name, &namesakes);
        if (namesakes == 1)
            g_array_append_val(functions, function);
    }
    g_array_sort(functions, compare_addresses);
    return functions;
}

/* This checks the next two functions, because the very next may itself have the wrong prototype. */
static bool is_followed_by_its_unit(const GArray *functions, unsigned index)
{
    const struct placed_function *all = (void *)functions->data;
    return index + 2 >= functions->len || all[index + 1].unit == all[index].unit ||
           all[index + 2].unit == all[index].unit;
}

GHashTable *btf_find_suspect_prototypes(struct btf_types *types, struct binary *binary)
{
    GHashTable *suspects = g_hash_table_new(NULL, NULL);
    if (is_sorted_by_name(types))
        return suspects;
    g_autoptr(GArray) functions = place_functions(types, binary);

    /*
     * A unit's last function cannot be distinguished from a mismatch at the start of the next unit.
     * Only a static function is at risk: a global's name is declared in a header, so no other
     * function can use it.
     */
    for (unsigned i = 0; i < functions->len; i++) {
        const struct symbol *symbol = g_array_index(functions, struct placed_function, i).symbol;
        if (!symbol->strength && !is_followed_by_its_unit(functions, i))
            g_hash_table_add(suspects, (void *)symbol);
    }
    return suspects;
}

#include "btf_functions.h"

#include "btf_units.h"

static GHashTable *adopt_table(struct btf_types *types, GHashTable *table)
{
    return arena_adopt(types->arena, table, (GDestroyNotify)g_hash_table_unref);
}

void btf_types_index_functions(struct btf_types *types)
{
    if (types->prototypes)
        return;
    types->prototypes = adopt_table(types, g_hash_table_new(g_str_hash, g_str_equal));

    for (uint32_t id = types->first_id; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *name = btf_is_func(record) ? btf_name(types, record->name_off) : NULL;
        void *earlier;
        if (!name)
            continue;
        bool differs = g_hash_table_lookup_extended(types->prototypes, name, NULL, &earlier) &&
                       earlier != KEY(record->type);
        g_hash_table_insert(types->prototypes, (void *)name, KEY(differs ? 0 : record->type));
    }
}

/*
 * Collects the names of functions that have clones. A .part or .cold fragment is left out, because
 * it belongs to its function and does not suggest a second function of that name.
 */
static void index_clones(struct btf_source *source)
{
    size_t count;
    const struct symbol *symbols = symbols_all(source->options.binary, &count);
    source->cloned =
        adopt_table(source->types, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL));

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type == SYMBOL_FUNCTION && strchr(symbol->name, '.') &&
            !symbol_is_fragment(symbol))
            g_hash_table_add(source->cloned,
                             g_strndup(symbol->name, symbol_stem_length(symbol->name)));
    }
}

/* Only a static function can be a suspect, and the search looks at every function. */
static bool is_suspect(struct btf_source *source, const struct symbol *symbol)
{
    if (symbol->strength)
        return false;
    if (!source->suspects)
        source->suspects = adopt_table(
            source->types, btf_find_suspect_prototypes(source->types, source->options.binary));
    return g_hash_table_contains(source->suspects, symbol);
}

/*
 * Returns why a prototype of this name may not describe the symbol, or NULL if it certainly does.
 */
static const char *doubt_about(struct btf_source *source, const struct symbol *symbol)
{
    unsigned count;
    symbol_named(source->options.binary, symbol->name, &count);

    if (strchr(symbol->name, '.'))
        return "does not say where a compiler's clone of a function has its parameters";
    if (count > 1 || g_hash_table_contains(source->cloned, symbol->name))
        return "does not distinguish the functions that share this name";
    if (is_suspect(source, symbol))
        return "may have taken this prototype from an inlined function of the same name";
    if (source->options.compiler == COMPILER_CLANG && !symbol->strength)
        return "does not say which parameters of a static function clang has kept";
    return NULL;
}

static struct prototype convert_prototype(struct btf_types *types, const struct btf_type *record)
{
    struct parameter *parameters =
        arena_allocate(types->arena, (btf_vlen(record) + 1) * sizeof(*parameters));
    struct prototype prototype = {.result = btf_type_of(types, record->type),
                                  .parameters = parameters};

    for (unsigned i = 0; i < btf_vlen(record); i++) {
        const struct btf_param *raw = btf_params(record) + i;
        if (!raw->type) {
            prototype.is_variadic = true;
            break;
        }
        parameters[prototype.parameter_count++] = (struct parameter){
            .name = btf_name(types, raw->name_off), .type = btf_type_of(types, raw->type)};
    }
    return prototype;
}

static const struct btf_type *find_prototype(struct btf_source *source, const struct symbol *symbol,
                                             const char **why)
{
    void *id = NULL;
    bool is_named =
        g_hash_table_lookup_extended(source->types->prototypes, symbol->name, NULL, &id);
    const struct btf_type *record = id ? btf_record(source->types, GPOINTER_TO_SIZE(id)) : NULL;

    *why = doubt_about(source, symbol);
    if (!*why && (!record || !btf_is_func_proto(record)))
        *why =
            is_named ? "has several prototypes of this name" : "has no prototype of this function";
    return *why ? NULL : record;
}

const struct btf_function *btf_function_of(struct btf_source *source, const struct symbol *symbol,
                                           const char **why)
{
    if (!source->functions) {
        source->functions = adopt_table(source->types, g_hash_table_new(NULL, NULL));
        btf_types_index_functions(source->types);
        index_clones(source);
    }
    struct btf_function *function = g_hash_table_lookup(source->functions, symbol);
    if (function)
        return function;

    const char *unused;
    const struct btf_type *record = find_prototype(source, symbol, why ?: &unused);
    if (!record)
        return NULL;
    function = arena_allocate(source->types->arena, sizeof(*function));
    *function = (struct btf_function){.instance = {.source = &source->source,
                                                   .name = symbol->name,
                                                   .entry = symbol->address,
                                                   .function = &function->instance},
                                      .prototype = convert_prototype(source->types, record)};
    g_hash_table_insert(source->functions, (void *)symbol, function);
    return function;
}

uint32_t btf_function_id(struct debug_source *source, const struct symbol *symbol,
                         const struct prototype **prototype)
{
    struct btf_source *own = (struct btf_source *)source;
    const struct btf_function *function = btf_function_of(own, symbol, NULL);
    if (!function)
        return 0;
    *prototype = &function->prototype;
    return btf_function_id_named(own->types, symbol->name);
}

void btf_types_each_result(struct btf_types *types,
                           void (*visit)(const char *name, const struct type *result, void *data),
                           void *data)
{
    for (uint32_t id = types->first_id; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *name = btf_is_func(record) ? btf_name(types, record->name_off) : NULL;
        const struct btf_type *prototype = name ? btf_record(types, record->type) : NULL;
        if (prototype && btf_is_func_proto(prototype))
            visit(name, btf_type_of(types, prototype->type), data);
    }
}

/* Follows a function, or a typedef of a function pointer, to its prototype. */
static const struct btf_type *prototype_behind(const struct btf_types *types,
                                               const struct btf_type *record)
{
    if (btf_is_typedef(record))
        record = btf_record(types, record->type);
    record = record ? btf_record(types, record->type) : NULL;
    return record && btf_is_func_proto(record) ? record : NULL;
}

/* Every tracepoint has the typedef. Only the two functions have the parameters' names. */
const struct prototype *btf_tracepoint_prototype(struct btf_types *types, const char *name)
{
    static const char *const prefixes[] = {"__traceiter_", "__probestub_", "btf_trace_"};
    const struct btf_type *best = NULL;
    size_t best_rank = G_N_ELEMENTS(prefixes);

    for (uint32_t id = types->first_id; id < types->end_id && best_rank; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *own = btf_is_func(record) || btf_is_typedef(record)
                              ? btf_name(types, record->name_off)
                              : NULL;
        for (size_t rank = 0; own && rank < best_rank; rank++) {
            if (g_str_has_prefix(own, prefixes[rank]) &&
                strcmp(own + strlen(prefixes[rank]), name) == 0) {
                best = prototype_behind(types, record);
                best_rank = rank;
            }
        }
    }
    if (!best)
        return NULL;
    struct prototype prototype = convert_prototype(types, best);
    return arena_copy(types->arena, &prototype, sizeof(prototype));
}

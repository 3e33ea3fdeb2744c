/* Collects the variables that are visible at a place, and applies the rules of name hiding. */
#include "scopes.h"

#include "binary/symbols.h"
#include "index/scope_index.h"
#include "variables/go_variables.h"
#include "variables/operations.h"

enum { MOST_IMPORT_DEPTH = 32, MOST_ORIGINS = 8 };

struct collector {
    struct debug_info *info;
    const struct place *place;
    const char *only; /* collect just this name */
    GArray *variables;
    GHashTable *index;      /* name -> position in `variables`, plus one */
    GHashTable *pack_names; /* by the DIE of an element of a parameter pack */
    bool in_abstract_scope;
};

static struct declaration *known(struct collector *collector, const char *name)
{
    size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(collector->index, name));
    return position ? &g_array_index(collector->variables, struct declaration, position - 1) : NULL;
}

static bool is_described(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value);
}

/* A block's range also covers the lines before a variable's declaration. */
static bool is_declared_yet(const struct place *place, Dwarf_Die *die)
{
    return !place->line || die_number(die, DW_AT_decl_line, 0) <= place->line;
}

/*
 * Returns the length of the global's qualifier, if its namespaces and classes enclose the place's
 * function. Otherwise returns -1.
 */
static int nearness(struct collector *collector, Dwarf_Die *global)
{
    const char *full = die_qualified_name(collector->info, global);
    size_t prefix = strlen(full) - strlen(dwarf_diename(global));
    return !prefix ||
                   strncmp(full, instance_qualified_name(collector->place->instance), prefix) == 0
               ? (int)prefix
               : -1;
}

static bool global_hides(struct collector *collector, Dwarf_Die *die, struct declaration *earlier)
{
    if (earlier->is_imported)
        return false;
    if (earlier->kind != VARIABLE_GLOBAL)
        return earlier->kind == VARIABLE_LOCAL &&
               !is_declared_yet(collector->place, &earlier->die) && nearness(collector, die) >= 0;
    if (strcmp(die_qualified_name(collector->info, die),
               die_qualified_name(collector->info, &earlier->die)) == 0)
        return !is_described(&earlier->die) && is_described(die);
    int own = nearness(collector, die), other = nearness(collector, &earlier->die);
    earlier->is_ambiguous |= own < 0 && other < 0;
    return own > other;
}

/* Scopes are visited from the outside in, so a later local hides an earlier one. */
static bool hides(struct collector *collector, Dwarf_Die *die, enum variable_kind kind,
                  struct declaration *earlier)
{
    if (kind == VARIABLE_GLOBAL)
        return global_hides(collector, die, earlier);
    if (die_origin(*die).addr == die_origin(earlier->die).addr)
        return is_described(die) || earlier->is_abstract;
    return is_declared_yet(collector->place, die) ||
           !is_declared_yet(collector->place, &earlier->die);
}

static bool is_wanted(struct collector *collector, struct declaration *variable)
{
    const char *wanted = collector->only, *colon = strrchr(wanted, ':');
    if (strcmp(variable->name, colon ? colon + 1 : wanted) != 0)
        return false;
    if (!colon || variable->kind != VARIABLE_GLOBAL)
        return !colon;

    g_autofree char *full =
        g_strconcat("::", die_qualified_name(collector->info, &variable->die), NULL);
    return *wanted == ':'
               ? strcmp(full, wanted) == 0
               : g_str_has_suffix(full, wanted) && full[strlen(full) - strlen(wanted) - 1] == ':';
}

static void add(struct collector *collector, struct declaration variable)
{
    variable.name = variable.name ?: dwarf_diename(&variable.die);
    variable.is_abstract = collector->in_abstract_scope;
    if (!variable.name || (collector->only && !is_wanted(collector, &variable)))
        return;

    struct declaration *earlier = known(collector, variable.name);
    if (!earlier) {
        g_array_append_val(collector->variables, variable);
        g_hash_table_insert(collector->index, (void *)variable.name,
                            KEY(collector->variables->len));
    } else if (hides(collector, &variable.die, variable.kind, earlier)) {
        *earlier = variable;
    }
}

/*
 * An instance may lack some elements of a parameter pack, so each element keeps the number that it
 * was first given.
 */
static void add_pack_element(struct collector *collector, Dwarf_Die element, const char *pack,
                             unsigned index)
{
    void *origin = die_origin(element).addr;
    g_autofree char *name = g_strdup_printf("%.*s_%u", (int)strcspn(pack, "#"), pack, index);

    if (!g_hash_table_contains(collector->pack_names, origin))
        g_hash_table_insert(collector->pack_names, origin,
                            (void *)arena_keep_string(collector->info->arena, name));
    add(collector, (struct declaration){.name = g_hash_table_lookup(collector->pack_names, origin),
                                        .die = element,
                                        .kind = VARIABLE_PARAMETER});
}

/* gcc gives a parameter pack a DIE of its own, and clang repeats its name. */
static void add_parameter(struct collector *collector, Dwarf_Die parameter, unsigned *repeats)
{
    Dwarf_Die next = die_next_sibling(parameter);
    const char *name = dwarf_diename(&parameter);
    bool goes_on = name && next.addr && dwarf_tag(&next) == DW_TAG_formal_parameter &&
                   g_strcmp0(dwarf_diename(&next), name) == 0 &&
                   die_origin(next).addr != die_origin(parameter).addr;

    if (goes_on || *repeats ||
        g_hash_table_contains(collector->pack_names, die_origin(parameter).addr))
        add_pack_element(collector, parameter, name ?: "", *repeats);
    else
        add(collector,
            (struct declaration){.name = name, .die = parameter, .kind = VARIABLE_PARAMETER});
    *repeats = goes_on ? *repeats + 1 : 0;
}

static void add_children(struct collector *collector, Dwarf_Die *scope)
{
    unsigned repeats = 0, packed = 0;
    Dwarf_Die imported;

    FOR_EACH (Dwarf_Die, declaration, scope_declarations(collector->info, scope)) {
        Dwarf_Die child = *declaration;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter && die_is_go_result(&child)) {
            add(collector, (struct declaration){.die = child, .kind = VARIABLE_LOCAL});
        } else if (tag == DW_TAG_formal_parameter && !is_unnamed_in_go(dwarf_diename(&child))) {
            add_parameter(collector, child, &repeats);
        } else if (tag == DW_TAG_GNU_formal_parameter_pack) {
            FOR_EACH_CHILD (element, &child)
                add_pack_element(collector, element, dwarf_diename(&child) ?: dwarf_diename(&element) ?: "args", packed++);
        } else if (tag == DW_TAG_variable && !dwarf_hasattr(&child, DW_AT_declaration)) {
            const char *name = die_is_on_go_heap(&child) ? dwarf_diename(&child) + 1 : NULL;
            /* A parameter that escapes is copied to the heap only after the entry. */
            if (!name || !known(collector, name) || !is_at_go_entry(collector->place))
                add(collector,
                    (struct declaration){.name = name, .die = child, .kind = VARIABLE_LOCAL});
        } else if (tag == DW_TAG_imported_declaration && collector->only &&
                   die_reference(&child, DW_AT_import, &imported) &&
                   dwarf_tag(&imported) == DW_TAG_variable) {
            add(collector, (struct declaration){
                               .die = imported, .kind = VARIABLE_GLOBAL, .is_imported = true});
        }
    }
}

static bool block_holds(Dwarf_Die *block, uint64_t address)
{
    if (dwarf_hasattr(block, DW_AT_low_pc) || dwarf_hasattr(block, DW_AT_ranges))
        return dwarf_haspc(block, address) > 0;
    /* gcc leaves the ranges off a block that spans its parent, and off one with no code. */
    FOR_EACH_CHILD (child, block) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block ? block_holds(&child, address)
                                                      : dwarf_hasattr(&child, DW_AT_location))
            return true;
    }
    return false;
}

static void add_locals(struct collector *collector, Dwarf_Die *scope, unsigned depth)
{
    /* The abstract scope has the static locals, the declared order, and all that was optimized out.
     */
    Dwarf_Die abstract = *scope;
    Dwarf_Attribute link;
    for (int hops = 0; hops < MOST_ORIGINS && dwarf_attr(&abstract, DW_AT_abstract_origin, &link);
         hops++)
        dwarf_formref_die(&link, &abstract);
    collector->in_abstract_scope = true;
    if (abstract.addr != scope->addr)
        add_children(collector, &abstract);
    collector->in_abstract_scope = false;
    add_children(collector, scope);

    g_autoptr(GArray) blocks = scope_blocks_at(collector->info, scope, collector->place->address);
    FOR_EACH (Dwarf_Die, block, blocks) {
        if (depth < MOST_DIE_DEPTH && block_holds(block, collector->place->address))
            add_locals(collector, block, depth + 1);
    }
}

static void add_globals(struct collector *collector, Dwarf_Die *parent, GHashTable *visited,
                        unsigned depth)
{
    if (depth > MOST_IMPORT_DEPTH || !g_hash_table_add(visited, parent->addr))
        return;
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        Dwarf_Die imported;
        if (tag == DW_TAG_variable)
            add(collector, (struct declaration){.die = child, .kind = VARIABLE_GLOBAL});
        else if (tag == DW_TAG_namespace)
            add_globals(collector, &child, visited, depth + 1);
        else if (tag == DW_TAG_imported_unit && die_reference(&child, DW_AT_import, &imported) &&
                 dwarf_tag(&imported) == DW_TAG_partial_unit)
            add_globals(collector, &imported, visited, depth + 1);
    }
}

static int compare_kinds(const void *a, const void *b)
{
    static const int ranks[] = {
        [VARIABLE_PARAMETER] = 0, [VARIABLE_LOCAL] = 1, [VARIABLE_GLOBAL] = 2};
    return ranks[((const struct declaration *)a)->kind] -
           ranks[((const struct declaration *)b)->kind];
}

static GArray *collect(const struct place *place, const char *only, enum variable_scope reach)
{
    struct debug_info *info = info_of(place->instance);
    g_autoptr(GHashTable) index = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) pack_names = g_hash_table_new(NULL, NULL);
    struct collector collector = {.info = info,
                                  .place = place,
                                  .only = only,
                                  .variables = ARRAY_OF(struct declaration),
                                  .index = index,
                                  .pack_names = pack_names};
    Dwarf_Die scope = *instance_die(place->instance);

    add_locals(&collector, &scope, 0);
    bool is_settled =
        only && collector.variables->len &&
        is_declared_yet(place, &g_array_index(collector.variables, struct declaration, 0).die);
    if (reach == SCOPE_WITH_GLOBALS && !is_settled) {
        /* Under LTO the unit of the source is not the unit of the code. */
        g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
        Dwarf_Die *source_unit = &unit_of(info, die_origin(scope).cu)->die;
        add_globals(&collector, source_unit, visited, 0);
        if (dwarf_tag(source_unit) == DW_TAG_partial_unit)
            add_globals(&collector, &unit_of(info, scope.cu)->die, visited, 0);
    }
    g_array_sort(collector.variables, compare_kinds);
    return collector.variables;
}

void debug_list_variables(const struct place *place, enum variable_scope scope, GArray *variables)
{
    g_autoptr(GArray) declarations = collect(place, NULL, scope);
    FOR_EACH (struct declaration, declaration, declarations) {
        struct variable variable = variable_of(declaration);
        g_array_append_val(variables, variable);
    }
}

bool declaration_find(const struct place *place, const char *name, struct declaration *variable)
{
    struct debug_info *info = info_of(place->instance);
    g_autoptr(GArray) found = collect(place, name, SCOPE_WITH_GLOBALS);
    if (found->len) {
        *variable = g_array_index(found, struct declaration, 0);
        return true;
    }
    const struct symbol *symbol = symbol_named(info->binary, name, NULL);
    Dwarf_Die die;
    if (!symbol || symbol->type != SYMBOL_DATA || !symbol->strength ||
        !external_variable_find(info, symbol, &die))
        return false;
    *variable =
        (struct declaration){.name = dwarf_diename(&die), .die = die, .kind = VARIABLE_GLOBAL};
    return true;
}

bool debug_find_variable(const struct place *place, const char *name, struct variable *variable)
{
    struct declaration declaration;
    if (!declaration_find(place, name, &declaration))
        return false;
    *variable = variable_of(&declaration);
    return true;
}

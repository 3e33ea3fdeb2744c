/* Builds function instances from DIEs, and reads their names, positions and inline chains. */
#include "instances_private.h"

#include "binary/symbols.h"
#include "coroutines.h"
#include "lines/line_table.h"
#include "variables/operations.h"

enum { MOST_QUALIFIERS = 8 };

struct walk {
    struct debug_info *info;
    const struct function_query *query; /* NULL passes all */
    GPtrArray *instances;
};

const struct instance *instance_of_dies(struct debug_info *info, struct nested_dies dies)
{
    struct debug_instance *own = g_hash_table_lookup(info->instances, dies.die.addr);
    if (own)
        return &own->instance;

    own = arena_allocate(info->arena, sizeof(*own));
    g_hash_table_insert(info->instances, dies.die.addr, own);
    own->die = dies.die;
    own->caller = dies.caller;
    own->instance = (struct instance){.source = &info->source,
                                      .name = dwarf_diename(&own->die) ?: "?",
                                      .entry = die_entry(&own->die),
                                      .function = instance_of_function(info, dies.function),
                                      .rank = (uintptr_t)dies.die.addr};
    return &own->instance;
}

static struct nested_dies out_of_line(Dwarf_Die function)
{
    return (struct nested_dies){.die = function, .caller = function, .function = function};
}

const struct instance *instance_of_function(struct debug_info *info, Dwarf_Die function)
{
    return instance_of_dies(info, out_of_line(function));
}

static bool has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ||
           dwarf_hasattr(die, DW_AT_entry_pc);
}

static void walk_instances(const struct walk *walk, Dwarf_Die *parent,
                           const struct nested_dies *enclosing, unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        const struct nested_dies *inner = enclosing;
        struct nested_dies own = out_of_line(child);
        bool is_instance = false;

        if (tag == DW_TAG_subprogram) {
            is_instance = has_code(&child);
            inner = is_instance ? &own : NULL;
        } else if (tag == DW_TAG_inlined_subroutine && enclosing) {
            own.caller = enclosing->die;
            own.function = enclosing->function;
            is_instance = has_code(&child);
            inner = &own;
        }
        const char *name = is_instance ? dwarf_diename(&child) : NULL;
        if (name && (!walk->query || walk->query->test(name, walk->query->data)))
            g_ptr_array_add(walk->instances, (void *)instance_of_dies(walk->info, own));
        if (dwarf_haschildren(&child) > 0 && tag != DW_TAG_call_site &&
            tag != DW_TAG_GNU_call_site && depth < MOST_DIE_DEPTH)
            walk_instances(walk, &child, inner, depth + 1);
    }
}

void collect_instances(struct debug_info *info, struct unit *unit,
                       const struct function_query *query, GPtrArray *instances)
{
    struct walk walk = {.info = info, .query = query, .instances = instances};
    walk_instances(&walk, &unit->die, NULL, 0);
}

GPtrArray *instances_within(const struct instance *function)
{
    struct debug_instance *own = debug_instance_of(function);
    if (own->within)
        return g_ptr_array_ref(own->within);

    struct walk walk = {.info = info_of(function), .instances = g_ptr_array_new()};
    struct nested_dies outer = out_of_line(*instance_die(function));
    g_ptr_array_add(walk.instances, (void *)function);
    walk_instances(&walk, &outer.die, &outer, 0);
    own->within = arena_adopt(walk.info->arena, walk.instances, (GDestroyNotify)g_ptr_array_unref);
    return g_ptr_array_ref(own->within);
}

/*
 * dwarf_getscopes() is not used, because it leaves the concrete tree at the first inlined function.
 */
static bool find_inner(Dwarf_Die *parent, uint64_t address, Dwarf_Die *inner, unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *inner = child;
            return true;
        }
        if (tag == DW_TAG_lexical_block && depth < MOST_DIE_DEPTH &&
            (!has_code(&child) || dwarf_haspc(&child, address) > 0) &&
            find_inner(&child, address, inner, depth + 1))
            return true;
    }
    return false;
}

/* The copy that is inlined directly in this one at the address, or NULL. */
static const struct instance *inlined_at(const struct instance *caller, uint64_t address)
{
    struct nested_dies dies = {.caller = *instance_die(caller),
                               .function = *instance_die(caller->function)};
    return find_inner(&dies.caller, address, &dies.die, 0) ? instance_of_dies(info_of(caller), dies)
                                                           : NULL;
}

static const struct instance *function_at(struct debug_info *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    Dwarf_Die *function = unit ? unit_function_at(info, unit, address) : NULL;
    return function ? instance_of_function(info, *function) : NULL;
}

GPtrArray *debug_instances_at(struct debug_source *source, uint64_t address)
{
    GPtrArray *chain = g_ptr_array_new();
    for (const struct instance *instance = function_at((struct debug_info *)source, address);
         instance; instance = inlined_at(instance, address))
        g_ptr_array_insert(chain, 0, (void *)instance);
    return chain;
}

const struct instance *instance_innermost_at(const struct instance *function, uint64_t address)
{
    const struct instance *instance = function;
    for (const struct instance *inner; (inner = inlined_at(instance, address));)
        instance = inner;
    return instance;
}

bool debug_has_same_origin(const struct instance *a, const struct instance *b)
{
    return die_origin(*instance_die(a)).addr == die_origin(*instance_die(b)).addr;
}

unsigned instance_own_line(const struct instance *instance)
{
    int line = 0;
    dwarf_decl_line(instance_die(instance), &line);
    return line;
}

const struct instance *instance_caller(const struct instance *instance)
{
    if (!instance_is_inlined(instance))
        return NULL;
    const struct debug_instance *caller =
        g_hash_table_lookup(info_of(instance)->instances, debug_instance_of(instance)->caller.addr);
    return caller ? &caller->instance : instance->function;
}

bool instance_is_inlined_in(const struct instance *instance, const struct instance *caller)
{
    return instance_is_inlined(instance) &&
           debug_instance_of(instance)->caller.addr == instance_die(caller)->addr;
}

bool debug_is_fragment(const struct instance *instance)
{
    if (!instance_is_inlined(instance)) {
        const struct symbol *symbol = symbol_at(info_of(instance)->binary, instance->entry);
        return symbol && symbol_is_fragment(symbol);
    }
    /*
     * A fragment that was inlined back looks like a recursive call, made from the position of the
     * function's declaration.
     */
    Dwarf_Die die = *instance_die(instance);
    if (die_ramp_of(die).addr != die.addr)
        return true;
    if (die_origin(die).addr != die_origin(debug_instance_of(instance)->caller).addr)
        return false;
    uint64_t line = die_number(&die, DW_AT_call_line, 0);
    return !line ||
           (line == die_number(&die, DW_AT_decl_line, 0) &&
            die_number(&die, DW_AT_call_column, 0) == die_number(&die, DW_AT_decl_column, 0));
}

const char *instance_merged_with(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    g_autoptr(GPtrArray) symbols = symbols_starting_at(info->binary, instance->entry);
    Dwarf_Die own = die_origin(*instance_die(instance));
    if (symbols->len < 2)
        return NULL;

    /* An alias has a symbol too, but no definition. */
    FOR_EACH_CHILD (child, &unit_of(info, own.cu)->die) {
        if (dwarf_tag(&child) != DW_TAG_subprogram || dwarf_hasattr(&child, DW_AT_declaration) ||
            die_origin(child).addr == own.addr)
            continue;
        const char *name = die_string(&child, DW_AT_linkage_name) ?: dwarf_diename(&child);
        FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
            if (g_strcmp0(symbol->name, name) == 0 &&
                g_strcmp0(dwarf_diename(&child), dwarf_diename(&own)) != 0)
                return dwarf_diename(&child);
        }
    }
    return NULL;
}

const char *debug_qualified_name(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    Dwarf_Die die = *instance_die(instance);
    const char *name = die_qualified_name(info, &die) ?: "?";
    /*
     * Rust puts methods under "{impl#3}", and clang gives thunks no name. The linkage name is used
     * for those.
     */
    const char *linkage_name =
        strchr(name, '{') || *name == '?' ? die_string(&die, DW_AT_linkage_name) : NULL;
    g_autofree char *demangled = linkage_name ? demangle(linkage_name) : NULL;
    return demangled                      ? arena_keep_string(info->arena, demangled)
           : *name == '?' && linkage_name ? linkage_name
                                          : name;
}

enum language debug_language(const struct instance *instance)
{
    Dwarf_Die origin = die_origin(*instance_die(instance)), unit;
    int language = dwarf_srclang(dwarf_diecu(&origin, &unit, NULL, NULL));
    if (language <= 0)
        language = dwarf_srclang(dwarf_diecu(instance_die(instance->function), &unit, NULL, NULL));

    switch (language) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return LANGUAGE_CPP;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    case DW_LANG_Mips_Assembler:
        return LANGUAGE_ASSEMBLY;
    default:
        return language_is_c(language) ? LANGUAGE_C : LANGUAGE_OTHER;
    }
}

uint64_t entry_past_padding(struct debug_info *info, uint64_t called)
{
    const struct symbol *symbol = symbol_at(info->binary, called);
    if (!symbol || symbol->address != called || !symbol->size || function_at(info, called))
        return called;

    const struct instance *function = function_at(info, called + symbol->size - 1);
    uint64_t entry = function ? function->entry : called;
    return entry - called <= MOST_PADDING ? entry : called;
}

uint64_t entry_before_padding(struct debug_info *info, uint64_t entry)
{
    const struct symbol *symbol = symbol_at(info->binary, entry);
    bool is_padded = symbol && symbol->address != entry &&
                     entry - symbol->address <= MOST_PADDING &&
                     entry_past_padding(info, symbol->address) == entry;
    return is_padded ? symbol->address : entry;
}

unsigned instance_entry_view(const struct instance *instance)
{
    Dwarf_Die die = *instance_die(instance);
    return dwarf_hasattr(&die, DW_AT_GNU_entry_view) ? die_number(&die, DW_AT_GNU_entry_view, 0)
                                                     : 0;
}

GArray *instance_ranges(const struct instance *instance)
{
    return die_ranges(instance_die(instance));
}

static struct position read_position(struct debug_info *info, Dwarf_Die die, unsigned file,
                                     unsigned line, unsigned column)
{
    struct position position = {.line = die_number(&die, line, 0),
                                .column = die_number(&die, column, 0)};
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    /*
     * The index refers to the file table of the unit that has the attribute. Under LTO, that is not
     * the unit of the code.
     */
    if (dwarf_formudata(dwarf_attr_integrate(&die, file, &attribute), &index) == 0)
        position.file = line_table_file(unit_lines(info, unit_of(info, attribute.cu)), index);
    return position;
}

struct position die_declaration(struct debug_info *info, Dwarf_Die die)
{
    return read_position(info, die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
}

/* gcc gives a lambda's function no position, but its class has that of the lambda. */
static struct position declaration_of_lambda(const struct instance *instance)
{
    Dwarf_Die closure;
    if (!die_reference(instance_die(instance), DW_AT_object_pointer, &closure))
        return (struct position){0};
    for (int hops = 0; closure.addr && !die_is_container(&closure) && hops < MOST_QUALIFIERS;
         hops++)
        closure = die_type(&closure);
    return closure.addr ? die_declaration(info_of(instance), closure) : (struct position){0};
}

static struct position read_declaration(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    struct position declared = die_declaration(info, die_ramp_of(*instance_die(instance)));

    if (!declared.line && g_str_has_prefix(instance->name, "operator()"))
        return declaration_of_lambda(instance);
    /*
     * Before Go 1.21 a function has no declared line, but its first instruction has the line of the
     * `func`.
     */
    if (!declared.line && instance_language(instance) == LANGUAGE_GO &&
        !instance_is_inlined(instance)) {
        struct line_table *lines = unit_lines(info, unit_of(info, instance_die(instance)->cu));
        const struct line_row *row = line_table_row_at(lines, instance->entry);
        if (row)
            declared =
                (struct position){.file = line_table_file(lines, row->file), .line = row->line};
    }
    return declared;
}

struct position debug_declaration(const struct instance *instance)
{
    struct debug_instance *own = debug_instance_of(instance);
    if (!own->knows_declaration)
        own->declaration = read_declaration(instance);
    own->knows_declaration = true;
    return own->declaration;
}

struct position instance_call(const struct instance *instance)
{
    struct debug_instance *own = debug_instance_of(instance);
    if (!own->knows_call)
        own->call = read_position(info_of(instance), own->die, DW_AT_call_file, DW_AT_call_line,
                                  DW_AT_call_column);
    own->knows_call = true;
    return own->call;
}

struct position source_position_at(struct debug_info *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    struct line_table *table = unit ? unit_lines(info, unit) : NULL;
    const struct line_row *row = table ? line_table_row_at(table, address) : NULL;
    return row ? (struct position){.file = line_table_file(table, row->file),
                                   .line = row->line,
                                   .column = row->column}
               : (struct position){0};
}

GArray *source_frames_at(struct debug_info *info, uint64_t address)
{
    g_autoptr(GPtrArray) chain = instances_at(&info->source, address);
    GArray *frames = ARRAY_OF(struct source_frame);
    struct source_frame frame = {.position = source_position_at(info, address)};

    FOR_EACH_POINTER (const struct instance, instance, chain) {
        frame.instance = instance;
        g_array_append_val(frames, frame);
        frame.position = instance_call(instance);
    }
    return frames;
}

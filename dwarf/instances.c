#include "dwarf/instances.h"

#include "dwarf/symbols.h"
#include "line_table.h"
#include "units.h"

struct walk {
    name_filter *filter;
    const void *data;
    GArray *instances;
};

bool name_equals(const char *name, const void *wanted)
{
    return *name == *(const char *)wanted && strcmp(name, wanted) == 0;
}

static bool has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ||
           dwarf_hasattr(die, DW_AT_entry_pc);
}

static void walk_instances(const struct walk *walk, Dwarf_Die *parent,
                           const struct instance *enclosing, unsigned depth)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        const struct instance *inner = enclosing;
        struct instance own = {child, child, child};
        bool is_instance = false;

        if (tag == DW_TAG_subprogram) {
            is_instance = has_code(&child);
            inner = is_instance ? &own : NULL;
        } else if (tag == DW_TAG_inlined_subroutine && enclosing) {
            own = (struct instance){child, enclosing->die, enclosing->function};
            is_instance = has_code(&child);
            inner = &own;
        }
        const char *name = is_instance ? dwarf_diename(&child) : NULL;
        if (name && (!walk->filter || walk->filter(name, walk->data)))
            g_array_append_val(walk->instances, own);
        if (dwarf_haschildren(&child) > 0 && tag != DW_TAG_call_site &&
            tag != DW_TAG_GNU_call_site && depth < MOST_DIE_DEPTH)
            walk_instances(walk, &child, inner, depth + 1);
    }
}

void collect_instances(Dwarf_Die *parent, const struct instance *enclosing, name_filter *filter,
                       const void *data, GArray *instances)
{
    walk_instances(&(struct walk){filter, data, instances}, parent, enclosing, 0);
}

GArray *instances_within(const Dwarf_Die *function)
{
    GArray *instances = ARRAY_OF(struct instance);
    struct instance outer = {*function, *function, *function};
    g_array_append_val(instances, outer);
    collect_instances(&outer.die, &outer, NULL, NULL, instances);
    return instances;
}

/* dwarf_getscopes() would leave the concrete tree at the first inline. */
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

GArray *instances_at(struct image *image, uint64_t address)
{
    GArray *chain = ARRAY_OF(struct instance);
    struct unit *unit = unit_at(image, address);
    Dwarf_Die *function = unit ? unit_function_at(image, unit, address) : NULL;
    if (!function)
        return chain;
    struct instance instance = {*function, *function, *function};
    do {
        g_array_prepend_val(chain, instance);
        instance.caller = instance.die;
    } while (find_inner(&instance.caller, address, &instance.die, 0));
    return chain;
}

struct instance instance_innermost_at(const Dwarf_Die *function, uint64_t address)
{
    struct instance instance = {.die = *function, .caller = *function, .function = *function};
    for (Dwarf_Die inner; find_inner(&instance.die, address, &inner, 0);) {
        instance.caller = instance.die;
        instance.die = inner;
    }
    return instance;
}

bool instance_has_same_origin(const struct instance *a, const struct instance *b)
{
    return die_origin(a->die).addr == die_origin(b->die).addr;
}

bool instance_is_inlined(const struct instance *instance)
{
    return instance->die.addr != instance->function.addr;
}

bool instance_is_fragment(struct image *image, const struct instance *instance)
{
    if (!instance_is_inlined(instance)) {
        const struct symbol *symbol = symbol_at(image, instance_entry(instance));
        return symbol && symbol_is_fragment(symbol);
    }
    /* Inlined back, a fragment looks like a recursive call made from the function's own name. */
    Dwarf_Die die = instance->die;
    if (die_origin(die).addr != die_origin(instance->caller).addr)
        return false;
    uint64_t line = die_number(&die, DW_AT_call_line, 0);
    return !line ||
           (line == die_number(&die, DW_AT_decl_line, 0) &&
            die_number(&die, DW_AT_call_column, 0) == die_number(&die, DW_AT_decl_column, 0));
}

const char *instance_merged_with(struct image *image, const struct instance *instance)
{
    g_autoptr(GPtrArray) symbols = symbols_starting_at(image, instance_entry(instance));
    Dwarf_Die own = die_origin(instance->die);
    if (symbols->len < 2)
        return NULL;

    /* An alias has a symbol too, but no definition. */
    FOR_EACH_CHILD (child, &unit_of(image, own.cu)->die) {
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

const char *instance_name(const struct instance *instance)
{
    Dwarf_Die die = instance->die;
    return dwarf_diename(&die) ?: "?";
}

const char *instance_qualified_name(struct image *image, const struct instance *instance)
{
    Dwarf_Die die = instance->die;
    const char *name = die_qualified_name(image, &die) ?: "?";
    /* Rust files methods under "{impl#3}", and clang gives thunks no name: the linkage name tells.
     */
    const char *linkage_name =
        strchr(name, '{') || *name == '?' ? die_string(&die, DW_AT_linkage_name) : NULL;
    g_autofree char *demangled = linkage_name ? demangle(linkage_name, false) : NULL;
    return demangled                      ? image_keep_string(image, demangled)
           : *name == '?' && linkage_name ? linkage_name
                                          : name;
}

bool language_is_c(uint64_t language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

int instance_language(const struct instance *instance)
{
    Dwarf_Die origin = die_origin(instance->die), function = instance->function, unit;
    int language = dwarf_srclang(dwarf_diecu(&origin, &unit, NULL, NULL));
    return language > 0 ? language : dwarf_srclang(dwarf_diecu(&function, &unit, NULL, NULL));
}

uint64_t instance_entry(const struct instance *instance)
{
    Dwarf_Die die = instance->die;
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start = 0, end;
    Dwarf_Word offset = 0;

    if (dwarf_attr(&die, DW_AT_entry_pc, &attribute)) {
        if (dwarf_formaddr(&attribute, &start) == 0)
            return start;
        dwarf_formudata(&attribute, &offset);
    }
    /* The first range is the hot one, wherever the linker put the cold one. */
    if (dwarf_lowpc(&die, &start) != 0 && dwarf_ranges(&die, 0, &base, &start, &end) <= 0)
        return 0;
    return start + offset;
}

static Dwarf_Die *function_at(struct image *image, uint64_t address)
{
    struct unit *unit = unit_at(image, address);
    return unit ? unit_function_at(image, unit, address) : NULL;
}

uint64_t entry_past_padding(struct image *image, uint64_t called)
{
    const struct symbol *symbol = symbol_at(image, called);
    if (!symbol || symbol->address != called || !symbol->size || function_at(image, called))
        return called;

    Dwarf_Die *function = function_at(image, called + symbol->size - 1);
    uint64_t entry = function ? instance_entry(&(struct instance){.die = *function}) : called;
    return entry - called <= MOST_PADDING ? entry : called;
}

uint64_t entry_before_padding(struct image *image, uint64_t entry)
{
    const struct symbol *symbol = symbol_at(image, entry);
    bool is_padded = symbol && symbol->address != entry &&
                     entry - symbol->address <= MOST_PADDING &&
                     entry_past_padding(image, symbol->address) == entry;
    return is_padded ? symbol->address : entry;
}

unsigned instance_entry_view(const struct instance *instance)
{
    Dwarf_Die die = instance->die;
    return dwarf_hasattr(&die, DW_AT_GNU_entry_view) ? die_number(&die, DW_AT_GNU_entry_view, 0)
                                                     : 0;
}

GArray *instance_ranges(const struct instance *instance)
{
    GArray *ranges = ARRAY_OF(struct range);
    Dwarf_Die die = instance->die;
    Dwarf_Addr base;
    struct range range;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &range.start, &range.end)) > 0;)
        g_array_append_val(ranges, range);
    return ranges;
}

static struct position read_position(struct image *image, Dwarf_Die die, unsigned file,
                                     unsigned line, unsigned column)
{
    struct position position = {.line = die_number(&die, line, 0),
                                .column = die_number(&die, column, 0)};
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    /* The index counts in the table of the unit that has the attribute, which LTO sets apart. */
    if (dwarf_formudata(dwarf_attr_integrate(&die, file, &attribute), &index) == 0)
        position.file = line_table_file(unit_lines(image, unit_of(image, attribute.cu)), index);
    return position;
}

struct position instance_declaration(struct image *image, const struct instance *instance)
{
    return read_position(image, instance->die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
}

struct position instance_call(struct image *image, const struct instance *instance)
{
    return read_position(image, instance->die, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column);
}

struct position source_position_at(struct image *image, uint64_t address)
{
    struct unit *unit = unit_at(image, address);
    struct line_table *table = unit ? unit_lines(image, unit) : NULL;
    const struct line_row *row = table ? line_table_row_at(table, address) : NULL;
    return row ? (struct position){line_table_file(table, row->file), row->line, row->column}
               : (struct position){0};
}

GArray *source_frames_at(struct image *image, uint64_t address)
{
    g_autoptr(GArray) chain = instances_at(image, address);
    GArray *frames = ARRAY_OF(struct source_frame);
    struct source_frame frame = {.position = source_position_at(image, address)};

    FOR_EACH (struct instance, instance, chain) {
        frame.instance = *instance;
        g_array_append_val(frames, frame);
        frame.position = instance_call(image, instance);
    }
    return frames;
}

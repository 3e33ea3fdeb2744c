/* Scans raw DIEs for names, using a precompiled size for each abbreviation. */
#include "scanner.h"

#include "../files/compile_units.h"
#include "base/ranges.h"
#include "forms.h"
#include "word_search.h"

enum { MOST_ABBREVIATIONS = 1 << 16, MOST_ORIGINS = 16, NOWHERE = -1, COMMON_FORMS = 128 };
enum { PREFETCH_BYTES = 2048 };

struct abbreviation {
    const uint8_t *attributes; /* (name, form) pairs in .debug_abbrev; NULL for an unused code */
    int16_t size;              /* of the attributes, or FORM_VARIES */
    int16_t sibling_at;        /* where a 4-byte DW_AT_sibling is, if that is fixed */
    int16_t name_at;           /* likewise for a DW_AT_name that is a 4-byte string offset */
    uint16_t tag;
    bool has_children, has_code, only_declares;
    bool may_have_distant_origin; /* the origin is given as an offset in the section */
};

struct scanner {
    struct encoding encoding;
    enum scan_depth depth;
    struct abbreviation *abbreviations;
    size_t count, capacity;
    const uint8_t *unit;
    struct cursor dies;
    bool is_c, foreign;
    /*
     * The offset that `abbreviations` was compiled from, plus one. It is cached because Go's and
     * LLVM's units share a table.
     */
    uint64_t table_offset;
    bool is_table_foreign, has_distant_origins;
    /*
     * These resolve origins in other units, as Go, Rust and LTO have. They are created on first
     * use.
     */
    struct scanner *helper;
    GArray *unit_offsets;      /* uint64_t */
    GHashTable *distant_names; /* by the origin's offset */
    /* form_size() of the common forms, for units of this version and size of offsets */
    int8_t form_sizes[COMMON_FORMS];
    unsigned form_sizes_for;
};

/* The few attributes that matter here. */
struct attributes {
    const char *name;
    uint64_t origin, sibling; /* from the start of the unit */
    uint64_t distant_origin;  /* from the start of the section */
};

struct scanner *scanner_new(const struct debug_sections *sections, enum scan_depth depth)
{
    struct scanner *scanner = g_new0(struct scanner, 1);
    scanner->encoding.sections = sections;
    scanner->depth = depth;
    return scanner;
}

void scanner_free(struct scanner *scanner)
{
    g_clear_pointer(&scanner->helper, scanner_free);
    g_clear_pointer(&scanner->unit_offsets, g_array_unref);
    g_clear_pointer(&scanner->distant_names, g_hash_table_unref);
    g_free(scanner->abbreviations);
    g_free(scanner);
}

static bool is_function_tag(unsigned tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
}

static inline bool next_attribute(struct cursor *pairs, unsigned *name, unsigned *form)
{
    if (G_LIKELY(cursor_left(pairs) > 2 && (pairs->at[0] | pairs->at[1]) < 0x80)) {
        *name = *pairs->at++;
        *form = *pairs->at++;
    } else {
        *name = cursor_uleb(pairs);
        *form = cursor_uleb(pairs);
    }
    if (*form == DW_FORM_implicit_const)
        cursor_uleb(pairs);
    return *name || *form;
}

static inline int size_of(const struct scanner *scanner, unsigned form)
{
    return form < COMMON_FORMS ? scanner->form_sizes[form] : form_size(&scanner->encoding, form);
}

static void tabulate_form_sizes(struct scanner *scanner)
{
    unsigned key = scanner->encoding.version << 8 | scanner->encoding.offset_size;
    for (unsigned form = 0; form < COMMON_FORMS && key != scanner->form_sizes_for; form++)
        scanner->form_sizes[form] = (int8_t)form_size(&scanner->encoding, form);
    if (key != scanner->form_sizes_for)
        scanner->table_offset = 0;
    scanner->form_sizes_for = key;
}

static bool is_origin(unsigned name)
{
    return name == DW_AT_abstract_origin || name == DW_AT_specification;
}

static bool refers_outside(unsigned name, unsigned form)
{
    if (name == DW_AT_name)
        return form == DW_FORM_GNU_strp_alt || form == DW_FORM_strp_sup || form == DW_FORM_indirect;
    return is_origin(name) && (form < DW_FORM_ref_addr || form > DW_FORM_ref_udata);
}

static inline void compile(struct scanner *scanner, struct cursor *pairs, struct abbreviation *out)
{
    unsigned tag = cursor_uleb(pairs), name, form;
    bool has_children = cursor_number(pairs, 1), declares = false, is_inline = false;
    int size = 0;

    *out = (struct abbreviation){.attributes = pairs->at,
                                 .sibling_at = NOWHERE,
                                 .name_at = NOWHERE,
                                 .tag = tag,
                                 .has_children = has_children};
    while (next_attribute(pairs, &name, &form)) {
        int own_size = size_of(scanner, form);
        if (name == DW_AT_sibling && form == DW_FORM_ref4)
            out->sibling_at = (int16_t)size;
        if (name == DW_AT_name && form == DW_FORM_strp && own_size == 4)
            out->name_at = (int16_t)size;
        if (is_function_tag(tag)) {
            out->may_have_distant_origin |= is_origin(name) && form == DW_FORM_ref_addr;
            out->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges || name == DW_AT_entry_pc;
            declares |= name == DW_AT_declaration;
            is_inline |= name == DW_AT_inline;
            scanner->is_table_foreign |= refers_outside(name, form);
        }
        bool varies = size == FORM_VARIES || own_size == FORM_VARIES || size > 1000;
        size = varies ? FORM_VARIES : size + own_size;
    }
    scanner->has_distant_origins |= out->may_have_distant_origin;
    out->size = (int16_t)size;
    out->only_declares = declares && !is_inline && !out->has_code;
}

static bool compile_abbreviations(struct scanner *scanner, uint64_t offset)
{
    struct cursor pairs = cursor_at(scanner->encoding.sections->abbrev, offset);

    tabulate_form_sizes(scanner);
    if (scanner->table_offset == offset + 1)
        return true;
    scanner->count = 0;
    scanner->is_table_foreign = scanner->has_distant_origins = false;
    for (uint64_t code; cursor_left(&pairs) && (code = cursor_uleb(&pairs));) {
        if (code >= MOST_ABBREVIATIONS) {
            scanner->is_table_foreign = true;
            break;
        }
        if (code >= scanner->capacity) {
            scanner->capacity = code * 2 + 256;
            scanner->abbreviations =
                g_renew(struct abbreviation, scanner->abbreviations, scanner->capacity);
        }
        for (; scanner->count <= code; scanner->count++)
            scanner->abbreviations[scanner->count].attributes = NULL;
        compile(scanner, &pairs, &scanner->abbreviations[code]);
    }
    scanner->table_offset = pairs.failed ? 0 : offset + 1;
    return !pairs.failed;
}

/* Returns NULL at the end of a list of siblings, and on failure. */
static inline const struct abbreviation *read_code(const struct scanner *scanner,
                                                   struct cursor *cursor)
{
    uint64_t code = cursor_uleb(cursor);
    if (G_LIKELY(code < scanner->count && scanner->abbreviations[code].attributes))
        return &scanner->abbreviations[code];
    if (code)
        cursor_fail(cursor);
    return NULL;
}

static struct cursor pairs_of(const struct scanner *scanner,
                              const struct abbreviation *abbreviation)
{
    struct bytes section = scanner->encoding.sections->abbrev;
    return cursor_at(section, abbreviation->attributes - section.data);
}

/* Returns the cursor, rather than taking its address, so that callers keep theirs in registers. */
static struct cursor read_attributes(const struct scanner *scanner,
                                     const struct abbreviation *abbreviation, struct cursor cursor,
                                     struct attributes *out)
{
    struct cursor pairs = pairs_of(scanner, abbreviation);
    *out = (struct attributes){0};
    for (unsigned name, form; next_attribute(&pairs, &name, &form);) {
        if (name == DW_AT_name) {
            out->name = form_read_string(&scanner->encoding, form, &cursor);
            continue;
        }
        bool is_reference = is_origin(name) || name == DW_AT_sibling;
        if (!is_reference && size_of(scanner, form) != FORM_VARIES) {
            cursor_skip(&cursor, size_of(scanner, form));
            continue;
        }
        uint64_t value = form_read(&scanner->encoding, form, &cursor);
        if (is_origin(name))
            *(form == DW_FORM_ref_addr ? &out->distant_origin : &out->origin) = value;
        else if (name == DW_AT_sibling && form != DW_FORM_ref_addr)
            out->sibling = value;
    }
    return cursor;
}

static inline uint32_t read_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return value;
}

/*
 * Returns the name of the DIE whose attributes are at the cursor, or that of its origin. If the
 * origin is in another unit, returns NULL and sets `distant_origin`.
 */
static const char *name_in_unit(const struct scanner *scanner,
                                const struct abbreviation *abbreviation, struct cursor cursor,
                                uint64_t *distant_origin)
{
    struct bytes unit = {.data = scanner->unit, .size = scanner->dies.end - scanner->unit};
    for (int hops = 0; abbreviation && hops < MOST_ORIGINS; hops++) {
        if (abbreviation->name_at >= 0 && cursor_left(&cursor) >= abbreviation->name_at + 4U)
            return string_at(scanner->encoding.sections->str,
                             read_u32(cursor.at + abbreviation->name_at));
        struct attributes attributes;
        read_attributes(scanner, abbreviation, cursor, &attributes);
        *distant_origin = attributes.name ? 0 : attributes.distant_origin;
        if (attributes.name || !attributes.origin)
            return attributes.name;
        cursor = cursor_at(unit, attributes.origin);
        abbreviation = read_code(scanner, &cursor);
    }
    return NULL;
}

static void read_unit_die(struct scanner *scanner)
{
    const struct abbreviation *abbreviation = read_code(scanner, &scanner->dies);
    if (!abbreviation) {
        cursor_fail(&scanner->dies);
        return;
    }
    struct cursor pairs = pairs_of(scanner, abbreviation);
    for (unsigned name, form; next_attribute(&pairs, &name, &form);) {
        uint64_t value = form_read(&scanner->encoding, form, &scanner->dies);
        if (name == DW_AT_str_offsets_base)
            scanner->encoding.str_offsets_base = value;
        else if (name == DW_AT_language)
            scanner->is_c = language_is_c(value);
        else if (name == DW_AT_GNU_dwo_name || name == DW_AT_dwo_name)
            scanner->foreign = true;
    }
}

/* Leaves `dies` at the unit's first child. */
static enum scan_result enter_unit(struct scanner *scanner, uint64_t offset)
{
    struct encoding *encoding = &scanner->encoding;
    struct cursor *dies = &scanner->dies;
    unsigned type = DW_UT_compile;

    *dies = cursor_at(encoding->sections->info, offset);
    scanner->unit = dies->at;
    scanner->is_c = scanner->foreign = false;
    encoding->str_offsets_base = 0;
    encoding->offset_size = cursor_enter_unit(dies);
    uint64_t version = cursor_number(dies, 2);
    encoding->version = version;
    if (version >= 5) {
        type = cursor_number(dies, 1);
        encoding->address_size = cursor_number(dies, 1);
    }
    uint64_t abbreviations = cursor_number(dies, encoding->offset_size);
    if (version < 5)
        encoding->address_size = cursor_number(dies, 1);
    if (dies->failed || version < 2 || version > 5 || encoding->address_size != 8)
        return SCAN_DAMAGED;
    if (type == DW_UT_type) {
        dies->at = dies->end;
        return SCAN_DONE;
    }
    if (type != DW_UT_compile && type != DW_UT_partial)
        return SCAN_FOREIGN;
    if (!compile_abbreviations(scanner, abbreviations))
        return SCAN_DAMAGED;
    scanner->foreign = scanner->is_table_foreign;
    if (!scanner->foreign)
        read_unit_die(scanner);
    return dies->failed ? SCAN_DAMAGED : scanner->foreign ? SCAN_FOREIGN : SCAN_DONE;
}

static GArray *list_units(struct bytes info)
{
    GArray *offsets = ARRAY_OF(uint64_t);
    for (uint64_t offset = 0; offset < info.size;) {
        struct cursor cursor = cursor_at(info, offset);
        g_array_append_val(offsets, offset);
        cursor_enter_unit(&cursor);
        offset = cursor.end - info.data;
    }
    return offsets;
}

/* Moves the helper scanner to the unit that contains the offset. */
static bool enter_unit_around(struct scanner *scanner, uint64_t offset)
{
    struct scanner *helper = scanner->helper;
    const uint8_t *section = scanner->encoding.sections->info.data;
    uint64_t start = g_array_index(scanner->unit_offsets, uint64_t,
                                   count_elements_up_to(scanner->unit_offsets, offset) - 1);

    if (helper->unit == section + start || enter_unit(helper, start) == SCAN_DONE)
        return true;
    helper->unit = NULL;
    return false;
}

/* If the scanner cannot read the origin, the unit that refers to it is marked as foreign. */
static const char *distant_name(struct scanner *scanner, uint64_t origin)
{
    const struct debug_sections *sections = scanner->encoding.sections;
    if (!scanner->helper) {
        scanner->helper = scanner_new(sections, scanner->depth);
        scanner->unit_offsets = list_units(sections->info);
        scanner->distant_names = g_hash_table_new(NULL, NULL);
    }
    const char *name = g_hash_table_lookup(scanner->distant_names, KEY(origin));
    if (name)
        return name;

    uint64_t next = origin;
    for (int hops = 0; next && !name && hops < MOST_ORIGINS; hops++) {
        struct cursor cursor = cursor_at(sections->info, next);
        const struct abbreviation *abbreviation =
            enter_unit_around(scanner, next) ? read_code(scanner->helper, &cursor) : NULL;
        scanner->foreign |= !abbreviation;
        next = 0;
        name = name_in_unit(scanner->helper, abbreviation, cursor, &next);
    }
    g_hash_table_insert(scanner->distant_names, KEY(origin), (void *)name);
    return name;
}

static const char *die_name(struct scanner *scanner, const struct abbreviation *abbreviation,
                            struct cursor cursor)
{
    uint64_t origin = 0;
    const char *name = name_in_unit(scanner, abbreviation, cursor, &origin);
    return origin ? distant_name(scanner, origin) : name;
}

static enum scan_result result_of_walk(const struct scanner *scanner, struct cursor cursor)
{
    return cursor.failed ? SCAN_DAMAGED : scanner->foreign ? SCAN_FOREIGN : SCAN_DONE;
}

enum children { ENTER_CHILDREN, SKIP_CHILDREN };

/*
 * Steps over a DIE's attributes. Returns true if it also skipped the children, using DW_AT_sibling.
 */
static inline __attribute__((always_inline)) bool step_over(const struct scanner *scanner,
                                                            const struct abbreviation *abbreviation,
                                                            enum children children,
                                                            struct cursor *cursor)
{
    bool jump = children == SKIP_CHILDREN;
    uint64_t sibling = 0;
    if (G_LIKELY(abbreviation->size != FORM_VARIES)) {
        const uint8_t *start = cursor->at;
        if (cursor_skip(cursor, abbreviation->size) && jump && abbreviation->sibling_at >= 0)
            sibling = read_u32(start + abbreviation->sibling_at);
    } else {
        struct attributes attributes;
        *cursor = read_attributes(scanner, abbreviation, *cursor, &attributes);
        sibling = jump ? attributes.sibling : 0;
    }
    if (!sibling)
        return false;
    /* A sibling that points backwards wraps to a huge distance, which fails the cursor. */
    cursor_skip(cursor, sibling - (cursor->at - scanner->unit));
    return true;
}

enum scan_result scan_names(struct scanner *scanner, uint64_t unit_offset, GPtrArray *names)
{
    enum scan_result result = enter_unit(scanner, unit_offset);
    if (result != SCAN_DONE)
        return result;

    /* A function from another unit appears only where it is inlined, which may be many times. */
    g_autoptr(GHashTable) listed =
        scanner->has_distant_origins ? g_hash_table_new(NULL, NULL) : NULL;
    bool is_c = scanner->is_c, looks_inside = scanner->depth == SCAN_NESTED_FUNCTIONS || listed;
    struct cursor cursor = scanner->dies;
    while (cursor.at < cursor.end) {
        const struct abbreviation *abbreviation = read_code(scanner, &cursor);
        if (!abbreviation)
            continue;
        /* Skipping subtrees defeats the processor's own prefetching. */
        __builtin_prefetch(cursor.at + PREFETCH_BYTES);
        if ((abbreviation->tag == DW_TAG_subprogram && !abbreviation->only_declares) ||
            abbreviation->may_have_distant_origin) {
            const char *name = die_name(scanner, abbreviation, cursor);
            if (name && (!listed || g_hash_table_add(listed, (void *)name)))
                g_ptr_array_add(names, (void *)name);
        }
        bool may_hold_functions =
            !is_c || (looks_inside && (is_function_tag(abbreviation->tag) ||
                                       abbreviation->tag == DW_TAG_lexical_block));
        step_over(scanner, abbreviation, may_hold_functions ? ENTER_CHILDREN : SKIP_CHILDREN,
                  &cursor);
    }
    return result_of_walk(scanner, cursor);
}

enum scan_result scan_instances(struct scanner *scanner, uint64_t unit_offset,
                                const struct function_query *query, GArray *instances)
{
    enum scan_result result = enter_unit(scanner, unit_offset);
    if (result != SCAN_DONE)
        return result;

    struct scanned_instance enclosing[MOST_DIE_DEPTH];
    struct cursor cursor = scanner->dies;
    unsigned depth = 0;

    enclosing[0] = (struct scanned_instance){0};
    while (cursor.at < cursor.end) {
        uint64_t offset = cursor.at - scanner->encoding.sections->info.data;
        const struct abbreviation *abbreviation = read_code(scanner, &cursor);
        if (!abbreviation) {
            depth -= depth > 0;
            continue;
        }
        struct scanned_instance own = enclosing[depth];
        bool is_function = is_function_tag(abbreviation->tag);
        if (abbreviation->tag == DW_TAG_subprogram)
            own = (struct scanned_instance){
                .die = offset, .caller = offset, .function = abbreviation->has_code ? offset : 0};
        else if (is_function)
            own = (struct scanned_instance){
                .die = offset, .caller = own.die, .function = own.function};
        if (abbreviation->has_code && own.function) {
            const char *name = die_name(scanner, abbreviation, cursor);
            if (name && query->test(name, query->data))
                g_array_append_val(instances, own);
        }
        bool jump = scanner->is_c && !is_function && abbreviation->tag != DW_TAG_lexical_block;
        if (!step_over(scanner, abbreviation, jump ? SKIP_CHILDREN : ENTER_CHILDREN, &cursor) &&
            abbreviation->has_children) {
            if (++depth == MOST_DIE_DEPTH)
                return SCAN_TOO_DEEP;
            enclosing[depth] = own;
        }
    }
    return result_of_walk(scanner, cursor);
}

enum scan_result scan_outer_dies(struct scanner *scanner, uint64_t unit_offset,
                                 struct die_query query, GArray *offsets)
{
    enum scan_result result = enter_unit(scanner, unit_offset);
    if (result != SCAN_DONE)
        return result;

    struct cursor cursor = scanner->dies;
    /* `depth` counts the levels from the outermost DIE that is not a namespace. */
    for (uint64_t depth = 0; cursor.at < cursor.end;) {
        uint64_t offset = cursor.at - scanner->encoding.sections->info.data;
        const struct abbreviation *abbreviation = read_code(scanner, &cursor);
        if (!abbreviation) {
            depth -= depth > 0;
            continue;
        }
        __builtin_prefetch(cursor.at + PREFETCH_BYTES);
        bool is_scope = !depth && abbreviation->tag == DW_TAG_namespace;
        if (!depth && query.takes_tag(abbreviation->tag) &&
            g_strcmp0(die_name(scanner, abbreviation, cursor), query.name) == 0)
            g_array_append_val(offsets, offset);
        if (!step_over(scanner, abbreviation, is_scope ? ENTER_CHILDREN : SKIP_CHILDREN, &cursor))
            depth += abbreviation->has_children && !is_scope;
    }
    return result_of_walk(scanner, cursor);
}

bool units_are_self_contained(const struct debug_sections *sections)
{
    static const uint8_t signs[][2] = {{DW_AT_abstract_origin, DW_FORM_ref_addr},
                                       {DW_AT_specification, DW_FORM_ref_addr},
                                       {DW_AT_dwo_name, DW_FORM_strp},
                                       {DW_AT_dwo_name, DW_FORM_string},
                                       {0xb0, 0x42} /* DW_AT_GNU_dwo_name */};
    struct word_set set = {.size = 2};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        word_set_add(&set, signs[i][0] | signs[i][1] << 8);
    return !sections->str_offsets.size && !word_set_occurs_in(&set, sections->abbrev);
}

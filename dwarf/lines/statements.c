/*
 * Assigns each row of the line table to a function instance. The innermost scope at a row's address
 * is often wrong, because a statement without instructions shares the address of whatever comes
 * next. So the function is chosen from the source, as the last one declared before the line. Only
 * then is its instance chosen, by address.
 */
#include "dwarf/statements.h"

#include "../instances_private.h"
#include "../variables/translate.h"
#include "binary/code.h"
#include "dwarf/frames.h"
#include "line_table.h"

struct scope {
    const struct instance *instance;
    unsigned first_line;
    GArray *ranges;
    uint64_t entry;
    unsigned entry_view;
    bool is_local; /* a lambda or closure: lines after it belong to its parent again */
};

/* The state of a search for the statements of some lines in one out-of-line function. */
struct search {
    struct debug_info *info;
    const struct instance *function;
    GPtrArray *instances;
    GArray *ranges;
    struct line_table *table;
    unsigned first, last;
    bool is_go;
    GArray *statements;
};

enum closeness { APART, TOUCHES, HOLDS };

static void clear_scope(void *scope)
{
    g_array_unref(((struct scope *)scope)->ranges);
}

static struct scope scope_of(const struct instance *instance, unsigned first_line)
{
    const char *name = instance->name;
    return (struct scope){
        .instance = instance,
        .first_line = first_line,
        .ranges = instance_ranges(instance),
        .entry = instance->entry,
        .entry_view = instance_entry_view(instance),
        .is_local = g_str_has_prefix(name, "operator()") || *name == '{',
    };
}

static bool has_same_base_name(const struct source_file *a, const struct source_file *b)
{
    return a && b && strcmp(source_file_base_name(a), source_file_base_name(b)) == 0;
}

/* The copies of the functions that the file declares. */
static GArray *scopes_from_file(const struct search *search, const struct source_file *file)
{
    GArray *scopes = ARRAY_OF(struct scope);

    g_array_set_clear_func(scopes, clear_scope);
    FOR_EACH_POINTER (const struct instance, instance, search->instances) {
        struct position declared = instance_declaration(instance);
        if (instance->function != search->function || !has_same_base_name(declared.file, file) ||
            instance_file_in_code(instance) != file)
            continue;
        struct scope scope = scope_of(instance, declared.line);
        g_array_append_val(scopes, scope);
    }
    return scopes;
}

/*
 * Source text that comes before every function of its file was #included into a function. This
 * returns the instances that have instructions from such text.
 */
static GArray *including_scopes(const struct search *search, const struct source_file *file,
                                GArray *declared)
{
    GArray *scopes = ARRAY_OF(struct scope);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    unsigned first_declared = UINT_MAX;

    g_array_set_clear_func(scopes, clear_scope);
    FOR_EACH (struct scope, scope, declared) {
        if (!scope->is_local)
            first_declared = MIN(first_declared, scope->first_line);
    }
    FOR_EACH (struct range, range, search->ranges) {
        struct line_rows rows = line_table_rows(search->table, range->start, range->end);
        for (const struct line_row *row = rows.begin; row < rows.end; row++) {
            if (row->line >= first_declared || line_row_is_marker(rows, row) ||
                line_table_file(search->table, row->file) != file)
                continue;
            const struct instance *instance = instance_innermost_at(search->function, row->address);
            if (!g_hash_table_add(seen, (void *)instance))
                continue;
            struct scope scope = scope_of(instance, 0);
            g_array_append_val(scopes, scope);
        }
    }
    return scopes;
}

/* Whether `a` is closer than `b`, in the order HOLDS, TOUCHES, APART. */
static bool is_closer(enum closeness a, enum closeness b)
{
    return a != b && (a == HOLDS || b == APART);
}

/* `distance` gets the distance to the row from the end of the nearest preceding range. */
static enum closeness closeness(const struct scope *scope, const struct line_row *row,
                                uint64_t *distance)
{
    enum closeness result = scope->entry == row->address ? TOUCHES : APART;
    *distance = row->address - scope->entry;
    if (scope->entry == row->address && row->view < scope->entry_view) {
        *distance = UINT64_MAX;
        return APART;
    }
    FOR_EACH (struct range, range, scope->ranges) {
        if (row->address >= range->start && row->address < range->end)
            return HOLDS;
        *distance = MIN(*distance, row->address - range->end);
    }
    return *distance == 0 ? TOUCHES : result;
}

static const struct scope *owner_of(GArray *scopes, const struct line_row *row, bool *is_unsure)
{
    const struct scope *best = NULL;
    enum closeness best_closeness = APART;
    uint64_t best_distance = 0;
    unsigned copies = 0;

    FOR_EACH (struct scope, scope, scopes) {
        unsigned line = scope->first_line;
        if (line > row->line || (best && line < best->first_line))
            continue;
        uint64_t distance;
        enum closeness near = closeness(scope, row, &distance);
        if (scope->is_local && near != HOLDS)
            continue;
        bool is_new_function = !best || line > best->first_line;
        copies = is_new_function ? 1 : copies + 1;
        /* Inner scopes come later, and win a tie. */
        if (is_new_function || is_closer(near, best_closeness) ||
            (near == best_closeness && (near != APART || distance < best_distance))) {
            best = scope;
            best_closeness = near;
            best_distance = distance;
        }
    }
    *is_unsure = best_closeness == APART && copies > 1;
    return best;
}

/* clang gives no row to a line that is only a call of an inline function. */
static void add_bare_calls(const struct search *search, const struct source_file *file)
{
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct statement, statement, search->statements)
        g_hash_table_add(covered,
                         instance_line_key(statement->place.instance, statement->place.line));
    FOR_EACH_POINTER (const struct instance, callee, search->instances) {
        const struct instance *caller = instance_caller(callee);
        struct position call = instance_call(callee);
        /* gcc, which marks entries, also gives every statement a row. */
        if (!caller || call.file != file || !call.line || call.line < search->first ||
            call.line > search->last || !instance_is_inlined_in(callee, caller) ||
            g_hash_table_contains(covered, instance_line_key(caller, call.line)) ||
            dwarf_hasattr(instance_die(callee), DW_AT_GNU_entry_view))
            continue;
        struct statement statement = {.place = {.address = callee->entry,
                                                .instance = caller,
                                                .line = call.line,
                                                .view = VIEW_LAST},
                                      .file = file,
                                      .column = call.column};
        g_array_append_val(search->statements, statement);
    }
}

static int compare_statements(const void *a, const void *b)
{
    return COMPARE(((const struct statement *)a)->place.address,
                   ((const struct statement *)b)->place.address);
}

/* The instances that a file's rows may belong to. */
struct owners {
    const struct source_file *file;
    GArray *declared, *includers; /* struct scope; the second is made when first needed */
};

static struct place place_of_row(const struct search *search, struct owners *owners,
                                 const struct line_row *row)
{
    struct place place = {.address = row->address, .line = row->line, .view = row->view};
    /* Go does not say where an inlined function is declared, but its rows all lie in its code. */
    if (search->is_go) {
        place.instance = instance_innermost_at(search->function, row->address);
        return place;
    }
    const struct scope *owner = owner_of(owners->declared, row, &place.scope_is_unsure);
    if (!owner) {
        if (!owners->includers)
            owners->includers = including_scopes(search, owners->file, owners->declared);
        owner = owner_of(owners->includers, row, &place.scope_is_unsure);
    }
    place.instance = owner ? owner->instance : search->function;
    place.scope_is_unsure |= !owner;
    return place;
}

/*
 * Unoptimized Go may begin a labelled statement with a jump to the next instruction, which is where
 * a goto lands. A probe must be there to see both ways in.
 */
static uint64_t address_after_label(const struct search *search, const struct line_row *row)
{
    g_autoptr(Code) code = code_around(search->info->binary, row->address, NULL);
    const struct instruction *jump = code ? code_at(code, row->address) : NULL;
    const struct instruction *next = jump && jump->flow == FLOW_JUMP ? code_next(code, jump) : NULL;

    if (!next || jump->target != next->address || next->flow == FLOW_JUMP ||
        next->address >= row[1].address)
        return row->address;
    FOR_EACH (const struct instruction, at, code->instructions) {
        if (at->target == jump->target &&
            source_position_at(search->info, at->address).line != row->line)
            return jump->target;
    }
    return row->address;
}

static void add_rows(const struct search *search, const struct source_file *file)
{
    g_autoptr(GArray) declared = scopes_from_file(search, file);
    struct owners owners = {.file = file, .declared = declared};
    bool is_plain_go = search->is_go && function_optimizer(search->function) == OPTIMIZER_NONE;

    FOR_EACH (struct range, range, search->ranges) {
        struct line_rows rows = line_table_rows(search->table, range->start, range->end);
        for (const struct line_row *row = rows.begin; row < rows.end; row++) {
            if (!row->is_statement || row->line < MAX(search->first, 1) ||
                row->line > search->last || line_table_file(search->table, row->file) != file)
                continue;
            struct statement statement = {.place = place_of_row(search, &owners, row),
                                          .file = file,
                                          .column = row->column,
                                          .is_marker = line_row_is_marker(rows, row)};
            if (is_plain_go && row + 1 < rows.end)
                statement.place.address = address_after_label(search, row);
            g_array_append_val(search->statements, statement);
        }
    }
    g_clear_pointer(&owners.includers, g_array_unref);
}

/* Returns the line table's names for a file, which may differ from the name in a declaration. */
static GPtrArray *spellings_of(const struct search *search, const struct source_file *file)
{
    GPtrArray *spellings = g_ptr_array_new();

    g_ptr_array_add(spellings, (void *)file);
    FOR_EACH_POINTER (const struct instance, instance, search->instances) {
        if (instance_declaration(instance).file != file)
            continue;
        const struct source_file *spelling = instance_file_in_code(instance);
        if (!g_ptr_array_find(spellings, spelling, NULL))
            g_ptr_array_add(spellings, (void *)spelling);
    }
    return spellings;
}

/* The caller takes ownership of the search's `statements`. */
static struct search search_of(const struct instance *function, unsigned first, unsigned last)
{
    struct debug_info *info = info_of(function);
    return (struct search){
        .info = info,
        .function = function,
        .instances = instances_within(function),
        .ranges = instance_ranges(function),
        .table = unit_lines(info, unit_of(info, instance_die(function)->cu)),
        .first = first,
        .last = last,
        .is_go = instance_language(function) == LANGUAGE_GO,
        .statements = ARRAY_OF(struct statement),
    };
}

static GArray *finish_search(struct search *search, const GPtrArray *files, GCompareFunc order)
{
    FOR_EACH_POINTER (const struct source_file, file, files) {
        add_rows(search, file);
        add_bare_calls(search, file);
    }
    g_ptr_array_unref(search->instances);
    g_array_unref(search->ranges);
    g_array_sort(search->statements, order);
    return search->statements;
}

GArray *statements_in(const struct instance *function, const struct source_file *file,
                      unsigned first, unsigned last)
{
    struct search search = search_of(function, first, last);
    g_autoptr(GPtrArray) spellings = spellings_of(&search, file);
    return finish_search(&search, spellings, compare_statements);
}

/* A statement from add_bare_calls() has no view, and comes before its callee's first statement. */
static int compare_in_running_order(const void *a, const void *b)
{
    const struct place *first = &((const struct statement *)a)->place,
                       *second = &((const struct statement *)b)->place;
    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    if (first->view == VIEW_LAST && second->view == VIEW_LAST)
        return COMPARE(first->instance->rank, second->instance->rank);
    return COMPARE(second->view == VIEW_LAST, first->view == VIEW_LAST)
               ?: COMPARE(first->view, second->view);
}

static void add_once(GPtrArray *files, const struct source_file *file)
{
    if (file && !g_ptr_array_find(files, file, NULL))
        g_ptr_array_add(files, (void *)file);
}

/* Rows occasionally share an address in any code, but only statement markers do so this often. */
bool function_has_markers(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    struct line_table *table = unit_lines(info, unit_of(info, instance_die(function)->cu));
    g_autoptr(GArray) ranges = instance_ranges(function);
    unsigned statements = 0, markers = 0;

    FOR_EACH (struct range, range, ranges) {
        struct line_rows rows = line_table_rows(table, range->start, range->end);
        for (const struct line_row *row = rows.begin; row < rows.end; row++) {
            statements += row->is_statement;
            markers += row->is_statement && line_row_is_marker(rows, row);
        }
    }
    return markers > statements / 3 &&
           strstr(unit_producer(info, instance_die(function)->cu), "GNU ");
}

static bool is_outside_memory(const Dwarf_Op *operation)
{
    return (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31) ||
           operation->atom == DW_OP_regx || operation->atom == DW_OP_stack_value ||
           operation->atom == DW_OP_piece;
}

/* Unoptimized code has location lists too, where only the address moves, as for a VLA. */
static bool moves_out_of_memory(Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_hasattr(variable, DW_AT_artificial) ||
        !dwarf_attr(variable, DW_AT_location, &location) || !is_location_list(&location))
        return false;
    for (ptrdiff_t next = 0; (next = dwarf_getlocations(&location, next, &base, &start, &end,
                                                        &operations, &count)) > 0;) {
        if (count && is_outside_memory(&operations[count - 1]))
            return true;
    }
    return false;
}

/*
 * LLVM does not record its options. Only its optimizer describes call sites, or moves variables out
 * of memory.
 */
static bool has_signs_of_llvm_optimizer(Dwarf_Die function)
{
    FOR_EACH_CHILD (child, &function) {
        if (moves_out_of_memory(&child))
            return true;
    }
    return dwarf_hasattr(&function, DW_AT_call_all_calls) ||
           dwarf_hasattr(&function, DW_AT_GNU_all_call_sites);
}

enum optimizer function_optimizer(const struct instance *function)
{
    const char *producer = unit_producer(info_of(function), instance_die(function)->cu);
    const char *level = g_strrstr(producer, " -O");

    if (g_str_has_prefix(producer, "Go cmd/compile"))
        return strstr(producer, " -N") ? OPTIMIZER_NONE : OPTIMIZER_GO;
    if (strstr(producer, "GNU ") && level && !g_str_has_prefix(level, " -O0"))
        return OPTIMIZER_GCC;
    if (strstr(producer, "clang"))
        return has_signs_of_llvm_optimizer(*instance_die(function)) ? OPTIMIZER_LLVM
                                                                    : OPTIMIZER_NONE;
    return function_has_markers(function) ? OPTIMIZER_GCC : OPTIMIZER_NONE;
}

GArray *statements_of_function(const struct instance *function)
{
    struct search search = search_of(function, 1, UINT_MAX);
    g_autoptr(GPtrArray) files = g_ptr_array_new();

    FOR_EACH (struct range, range, search.ranges) {
        struct line_rows rows = line_table_rows(search.table, range->start, range->end);
        for (const struct line_row *row = rows.begin; row < rows.end; row++)
            add_once(files, line_table_file(search.table, row->file));
    }
    FOR_EACH_POINTER (const struct instance, instance, search.instances)
        add_once(files, instance_call(instance).file);
    return finish_search(&search, files, compare_in_running_order);
}

/* Whether the row is the recorded entry of another copy, whose code lies among this one's. */
static bool is_recorded_entry(GPtrArray *neighbours, const struct place *place)
{
    FOR_EACH_POINTER (const struct instance, other, neighbours) {
        if (other->entry == place->address && instance_has_same_origin(other, place->instance))
            return true;
    }
    return false;
}

/*
 * A DIE records one entry, even if unrolling or jump threading has duplicated the code. gcc also
 * marks each entry with a row at the function's name, and those rows cover every copy.
 */
GArray *instance_beginnings(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    GArray *places = ARRAY_OF(struct place);
    Dwarf_Die die = *instance_die(instance);
    bool is_marked = dwarf_hasattr(&die, DW_AT_GNU_entry_view);
    struct place entry = {.address = instance->entry,
                          .instance = instance,
                          .view = is_marked ? instance_entry_view(instance) : VIEW_LAST};

    g_array_append_val(places, entry);
    if (!is_marked || !dwarf_hasattr(&die, DW_AT_ranges))
        return places;

    struct position declared = instance_declaration(instance);
    struct line_table *table = unit_lines(info, unit_of(info, die.cu));
    g_autoptr(GArray) ranges = instance_ranges(instance);
    unsigned candidates = 0;
    FOR_EACH (struct range, range, ranges) {
        struct line_rows rows =
            line_table_rows(table, range->start, MAX(range->end, range->start + 1));
        for (const struct line_row *row = rows.begin; row < rows.end; row++)
            candidates += row->is_statement && row->line == declared.line &&
                          row->column == declared.column && row->address != entry.address;
    }
    if (!candidates)
        return places;

    g_autoptr(GArray) statements =
        statements_in(instance->function, declared.file, declared.line, UINT_MAX);
    g_autoptr(GArray) copies = ARRAY_OF(struct place);
    g_autoptr(GPtrArray) neighbours = instances_within(instance->function);
    bool has_body = false;
    FOR_EACH (struct statement, statement, statements) {
        struct place place = statement->place;
        if (place.instance != instance || place.scope_is_unsure)
            continue;
        if (place.line != declared.line || statement->column != declared.column)
            has_body = true;
        else if (place.address != entry.address && !is_recorded_entry(neighbours, &place))
            g_array_append_val(copies, place);
    }
    /* In a function made by a macro every statement has the position of the name. */
    return has_body ? g_array_append_vals(places, copies->data, copies->len) : places;
}

static uint64_t find_prologue_end(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    g_autoptr(GArray) ranges = instance_ranges(function);
    uint64_t entry = function->entry, end = entry;
    FOR_EACH (struct range, range, ranges) {
        if (range->start <= entry && entry < range->end)
            end = range->end;
    }

    struct line_rows rows =
        line_table_rows(unit_lines(info, unit_of(info, instance_die(function)->cu)), entry, end);
    const struct line_row *second = NULL;
    unsigned statements = 0;
    for (const struct line_row *row = rows.begin; row < rows.end; row++) {
        if (row->ends_prologue)
            return row->address;
        if (row->is_statement && ++statements == 2)
            second = row;
    }
    return second ? second->address : entry;
}

uint64_t prologue_end(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    if (!info->prologue_ends)
        info->prologue_ends = arena_adopt(info->arena, g_hash_table_new(NULL, NULL),
                                          (GDestroyNotify)g_hash_table_unref);
    void *end = g_hash_table_lookup(info->prologue_ends, function);
    if (!end) {
        /* Where clang describes a frame too early, it also ends the prologue too early. */
        end = KEY(frame_after_early_push(info, find_prologue_end(function)));
        g_hash_table_insert(info->prologue_ends, (void *)function, end);
    }
    return GPOINTER_TO_SIZE(end);
}

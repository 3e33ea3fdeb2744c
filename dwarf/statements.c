/*
 * Whose statement is each row of the line table?
 *
 * The innermost scope at a row's address is often the wrong answer: a statement that needed no
 * instruction of its own shares the address of whatever came next. So the function is chosen by
 * the source, as the last one declared before the line, and only then the copy, by address.
 */
#include "dwarf/statements.h"

#include "line_table.h"

struct scope {
    struct instance instance;
    struct position declared;
    GArray *ranges;
    uint64_t entry;
    unsigned entry_view;
    bool is_local; /* a lambda or closure: lines after it belong to its parent again */
};

enum closeness { APART, TOUCHES, HOLDS };

static void clear_scope(void *scope)
{
    g_array_unref(((struct scope *)scope)->ranges);
}

static GArray *scopes_from_file(struct image *image, GArray *instances,
                                const struct source_file *file)
{
    GArray *scopes = ARRAY_OF(struct scope);
    const struct instance *outer = &g_array_index(instances, struct instance, 0);

    g_array_set_clear_func(scopes, clear_scope);
    FOR_EACH (struct instance, instance, instances) {
        struct scope scope = {*instance, instance_declaration(image, instance)};
        if (instance->function.addr != outer->die.addr)
            continue;
        /* Code from a file that declares no function was #included into the outer one. */
        if (scope.declared.file != file) {
            if (instance != outer)
                continue;
            scope.declared.line = 0;
        }
        const char *name = instance_name(instance);
        scope.is_local = g_str_has_prefix(name, "operator()") || *name == '{';
        scope.ranges = instance_ranges(instance);
        scope.entry = instance_entry(instance);
        scope.entry_view = instance_entry_view(instance);
        g_array_append_val(scopes, scope);
    }
    return scopes;
}

/* `distance` is from the end of the scope's nearest code before the row. */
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
        unsigned line = scope->declared.line;
        if (line > row->line || (best && line < best->declared.line))
            continue;
        uint64_t distance;
        enum closeness near = closeness(scope, row, &distance);
        if (scope->is_local && near != HOLDS)
            continue;
        bool is_new_function = !best || line > best->declared.line;
        copies = is_new_function ? 1 : copies + 1;
        /* Inner scopes come later, and win a tie. */
        if (is_new_function || near > best_closeness ||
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
static void add_bare_calls(struct image *image, GArray *instances, const struct source_file *file,
                           unsigned first, unsigned last, GArray *statements)
{
    unsigned from_rows = statements->len;
    FOR_EACH (struct instance, callee, instances) {
        uint64_t line = die_number(&callee->die, DW_AT_call_line, 0);
        /* gcc, which marks entries, also gives every statement a row. */
        if (!line || line < first || line > last ||
            dwarf_hasattr(&callee->die, DW_AT_GNU_entry_view))
            continue;
        struct position call = instance_call(image, callee);
        bool is_covered = call.file != file;
        for (unsigned i = 0; i < from_rows && !is_covered; i++) {
            const struct place *place = &g_array_index(statements, struct statement, i).place;
            is_covered = place->line == line && place->instance.die.addr == callee->caller.addr;
        }
        FOR_EACH (struct instance, caller, instances) {
            if (is_covered || caller->die.addr != callee->caller.addr)
                continue;
            struct statement statement = {{instance_entry(callee), *caller, line, VIEW_LAST},
                                          call.column};
            g_array_append_val(statements, statement);
        }
    }
}

static int compare_statements(const void *a, const void *b)
{
    return COMPARE(((const struct statement *)a)->place.address,
                   ((const struct statement *)b)->place.address);
}

GArray *statements_in(struct image *image, const Dwarf_Die *function,
                      const struct source_file *file, unsigned first, unsigned last)
{
    GArray *statements = ARRAY_OF(struct statement);
    g_autoptr(GArray) instances = instances_within(function);
    g_autoptr(GArray) scopes = scopes_from_file(image, instances, file);
    g_autoptr(GArray) ranges = instance_ranges(&g_array_index(instances, struct instance, 0));
    struct line_table *table = unit_lines(image, unit_of(image, function->cu));

    FOR_EACH (struct range, range, ranges) {
        struct line_rows rows = line_table_rows(table, range->start, range->end);
        for (const struct line_row *row = rows.begin; row < rows.end; row++) {
            if (!row->is_statement || row->line < MAX(first, 1) || row->line > last ||
                line_table_file(table, row->file) != file)
                continue;
            struct statement statement = {
                .place = {.address = row->address, .line = row->line, .view = row->view},
                .column = row->column,
                .is_marker = row + 1 < rows.end && row[1].address == row->address,
            };
            const struct scope *owner = owner_of(scopes, row, &statement.place.scope_is_unsure);
            if (!owner)
                continue;
            statement.place.instance = owner->instance;
            g_array_append_val(statements, statement);
        }
    }
    add_bare_calls(image, instances, file, first, last, statements);
    g_array_sort(statements, compare_statements);
    return statements;
}

/* Whether the row is the recorded entry of another copy, whose code lies among this one's. */
static bool is_recorded_entry(GArray *neighbours, const struct place *place)
{
    FOR_EACH (struct instance, other, neighbours) {
        if (instance_entry(other) == place->address &&
            instance_has_same_origin(other, &place->instance))
            return true;
    }
    return false;
}

/*
 * A DIE records one entry, even if unrolling or threading has since copied the code. gcc also marks
 * each entry with a row at the function's name, and those are complete.
 */
GArray *instance_beginnings(struct image *image, const struct instance *instance)
{
    GArray *places = ARRAY_OF(struct place);
    Dwarf_Die die = instance->die;
    bool is_marked = dwarf_hasattr(&die, DW_AT_GNU_entry_view);
    struct place entry = {instance_entry(instance), *instance,
                          .view = is_marked ? instance_entry_view(instance) : VIEW_LAST};

    g_array_append_val(places, entry);
    if (!is_marked || !dwarf_hasattr(&die, DW_AT_ranges))
        return places;

    struct position declared = instance_declaration(image, instance);
    struct line_table *table = unit_lines(image, unit_of(image, die.cu));
    g_autoptr(GArray) ranges = instance_ranges(instance);
    unsigned suspects = 0;
    FOR_EACH (struct range, range, ranges) {
        struct line_rows rows =
            line_table_rows(table, range->start, MAX(range->end, range->start + 1));
        for (const struct line_row *row = rows.begin; row < rows.end; row++)
            suspects += row->is_statement && row->line == declared.line &&
                        row->column == declared.column && row->address != entry.address;
    }
    if (!suspects)
        return places;

    g_autoptr(GArray) statements =
        statements_in(image, &instance->function, declared.file, declared.line, UINT_MAX);
    g_autoptr(GArray) copies = ARRAY_OF(struct place);
    g_autoptr(GArray) neighbours = instances_within(&instance->function);
    bool has_body = false;
    FOR_EACH (struct statement, statement, statements) {
        struct place place = statement->place;
        if (place.instance.die.addr != die.addr || place.scope_is_unsure)
            continue;
        if (place.line != declared.line || statement->column != declared.column)
            has_body = true;
        else if (place.address != entry.address && !is_recorded_entry(neighbours, &place))
            g_array_append_val(copies, place);
    }
    /* In a function made by a macro every statement has the position of the name. */
    return has_body ? g_array_append_vals(places, copies->data, copies->len) : places;
}

uint64_t prologue_end(struct image *image, const Dwarf_Die *function)
{
    struct instance instance = {*function, *function, *function};
    g_autoptr(GArray) ranges = instance_ranges(&instance);
    uint64_t entry = instance_entry(&instance), end = entry;
    FOR_EACH (struct range, range, ranges) {
        if (range->start <= entry && entry < range->end)
            end = range->end;
    }

    struct line_rows rows =
        line_table_rows(unit_lines(image, unit_of(image, function->cu)), entry, end);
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

#include "line_variables.h"

#include "../points/entry_links.h"
#include "../points/moves.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "resolve/tree_captures.h"

enum { MOST_VARIABLES = 40, MOST_VARIABLE_BYTES = 256, MOST_INSTRUCTIONS_SEARCHED = 64 };
/* In optimized code many variables have no location at a line, and so need no capture. */
enum { MOST_CANDIDATES = 2 * MOST_VARIABLES };
/* When there are too many variables, the window of chosen ones advances in steps. Neighbouring
 * probes then read the same variables, and can share one BPF program. */
enum { WINDOW_STEP = 16 };

/* A variable that is known only by its value at the entry has not changed since. */
static bool is_worth_watching(const struct site *site, const struct capture *capture,
                              const struct capabilities *capabilities)
{
    return (capture->expr || capture->shape) && !capture_needs_entry(capture) &&
           (capabilities->marks_failed_reads || !capture->is_behind_pointer) &&
           capabilities->can_capture(capabilities, site, capture, NULL);
}

/* Returns whether the straight-line code after the site stores to the start of this memory. */
static bool is_stored_before(const struct site *site, const struct expr *memory, uint64_t end)
{
    g_autoptr(Code) code = code_around(site->target->image->binary, site->address, NULL);
    const struct instruction *at = code ? code_at(code, site->address) : NULL;
    int64_t offset;
    const struct expr *base = expr_base(memory, &offset);

    if (!base || base->op != EXPR_REGISTER)
        return false;
    for (unsigned i = 0; at && at->address < end && i < MOST_INSTRUCTIONS_SEARCHED; i++) {
        if (at->stores && at->slot_size && at->slot_base == (int)base->value &&
            at->slot_offset == offset)
            return true;
        if (at->flow != FLOW_CALL &&
            (at->flow != FLOW_NEXT || (at->writes & REGISTER_BIT(base->value))))
            break;
        at = code_next(code, at);
    }
    return false;
}

static unsigned declared_line_of(const struct variable *variable)
{
    return variable->kind == VARIABLE_PARAMETER ? 0 : variable_declared_line(variable);
}

static struct watched_variable describe(const struct site *site, const struct variable *variable,
                                        const struct type *type, uint64_t end)
{
    struct location location = variable_location(&site->place, variable);
    bool is_in_memory = location.count && location.pieces->kind == PIECE_MEMORY;
    enum language language = instance_language(site->place.instance);

    return (struct watched_variable){
        .declared_line = declared_line_of(variable),
        .is_in_memory = is_in_memory,
        .has_one_location = !variable_has_location_list(variable),
        .is_set_when_in_scope = language == LANGUAGE_RUST || language == LANGUAGE_GO,
        .is_stored_next = is_in_memory && is_stored_before(site, location.pieces->expr, end),
        .may_have_destructor =
            (language == LANGUAGE_CPP || language == LANGUAGE_RUST) && !type_is_scalar(type)};
}

struct declared_variable {
    uint64_t line; /* first, because it is the search key; 0 for a parameter */
    struct variable variable;
};

static int compare_declared_lines(const void *a, const void *b)
{
    return COMPARE(((const struct declared_variable *)a)->line,
                   ((const struct declared_variable *)b)->line);
}

static GArray *sorted_by_declaration(const GArray *variables)
{
    GArray *sorted = ARRAY_OF(struct declared_variable);

    FOR_EACH (struct variable, variable, variables) {
        struct declared_variable declared = {.line = declared_line_of(variable),
                                             .variable = *variable};
        g_array_append_val(sorted, declared);
    }
    g_array_sort(sorted, compare_declared_lines);
    return sorted;
}

/* If there are too many variables, the parameters are chosen first, and then the locals declared
 * most recently before the place. Such a scope's list is cached, to avoid quadratic work. */
static GArray *variables_to_watch(const struct line_planner *planner, const struct place *place)
{
    const void *scope = place_scope_key(place);
    GArray *sorted = g_hash_table_lookup(planner->crowded_scopes, scope);
    if (!sorted) {
        g_autoptr(GArray) all = variables_at(place, SCOPE_FUNCTION);
        if (all->len <= MOST_CANDIDATES)
            return g_steal_pointer(&all);
        sorted = sorted_by_declaration(all);
        g_hash_table_insert(planner->crowded_scopes, (void *)scope, sorted);
    }

    GArray *chosen = ARRAY_OF(struct variable);
    size_t parameters = count_elements_up_to(sorted, 0);
    for (size_t i = 0; i < MIN(parameters, MOST_CANDIDATES); i++)
        g_array_append_val(chosen, g_array_index(sorted, struct declared_variable, i).variable);
    size_t declared = count_elements_up_to(sorted, place->line);
    size_t end = MIN((declared + WINDOW_STEP - 1) / WINDOW_STEP * WINDOW_STEP, sorted->len);
    for (size_t i = end; i-- > parameters && chosen->len < MOST_CANDIDATES;)
        g_array_append_val(chosen, g_array_index(sorted, struct declared_variable, i).variable);
    return chosen;
}

const struct watched_variable *planner_watch_variables(const struct line_planner *planner,
                                                       struct site *site, uint64_t end)
{
    const struct capabilities *capabilities = planner->request->plan.capabilities;
    g_autoptr(GArray) variables = variables_to_watch(planner, &site->place);
    struct watched_variable watched[MOST_VARIABLES];

    FOR_EACH (struct variable, variable, variables) {
        if (site->captures->len == MOST_VARIABLES)
            break;
        /* Go's compiler-generated temporaries have such names. */
        if (*variable->name == '#' || variable_is_artificial(variable))
            continue;
        struct value value = value_of_variable(&site->place, variable);
        if (type_size(value.type) > MOST_VARIABLE_BYTES)
            continue;
        struct capture capture = capture_for_tree(site, variable->name, value, capabilities);
        if (!is_worth_watching(site, &capture, capabilities))
            continue;
        watched[site->captures->len] = describe(site, variable, value.type, end);
        g_array_append_val(site->captures, capture);
        /* A variable is left out if reading it would make the site impossible to probe. */
        if (!site_takes_probe(site, NULL))
            g_array_set_size(site->captures, site->captures->len - 1);
    }
    return arena_copy(planner->plan->arena, watched, site->captures->len * sizeof(*watched));
}

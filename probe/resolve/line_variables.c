#include "line_variables.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "entry_links.h"
#include "moves.h"
#include "resolve/tree_captures.h"

enum { MOST_VARIABLES = 40, MOST_VARIABLE_BYTES = 256, MOST_INSTRUCTIONS_SEARCHED = 64 };

/* One that is known only from the entry has not changed since. */
static bool is_worth_watching(const struct site *site, const struct capture *capture,
                              const struct capabilities *capabilities)
{
    return (capture->expr || capture->shape) && !capture_needs_entry(capture) &&
           (capabilities->runs_programs || !capture->is_behind_pointer) &&
           capabilities->can_capture(capabilities, site, capture, NULL);
}

/* Whether the instructions that run straight on from the site store to the start of this memory. */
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

static struct watched_variable describe(const struct site *site, const struct variable *variable,
                                        const struct type *type, uint64_t end)
{
    struct location location = variable_location(&site->place, variable);
    bool is_in_memory = location.count && location.pieces->kind == PIECE_MEMORY;
    enum language language = instance_language(site->place.instance);

    return (struct watched_variable){
        .declared_line =
            variable->kind == VARIABLE_PARAMETER ? 0 : variable_declared_line(variable),
        .is_in_memory = is_in_memory,
        .has_one_location = !variable_has_location_list(variable),
        .is_set_when_in_scope = language == LANGUAGE_RUST || language == LANGUAGE_GO,
        .is_stored_next = is_in_memory && is_stored_before(site, location.pieces->expr, end),
        .may_have_destructor =
            (language == LANGUAGE_CPP || language == LANGUAGE_RUST) && !type_is_scalar(type)};
}

const struct watched_variable *planner_watch_variables(const struct line_planner *planner,
                                                       struct site *site, uint64_t end)
{
    const struct capabilities *capabilities = planner->request->plan.capabilities;
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    struct watched_variable watched[MOST_VARIABLES];

    FOR_EACH (struct variable, variable, variables) {
        if (site->captures->len == MOST_VARIABLES)
            break;
        /* Go names its own temporaries so. */
        if (*variable->name == '#')
            continue;
        struct value value = value_of_variable(&site->place, variable);
        if (type_size(value.type) > MOST_VARIABLE_BYTES)
            continue;
        struct capture capture = capture_for_tree(site, variable->name, value, capabilities);
        if (!is_worth_watching(site, &capture, capabilities))
            continue;
        watched[site->captures->len] = describe(site, variable, value.type, end);
        g_array_append_val(site->captures, capture);
        /* A variable that would cost the site its probe is left out. */
        if (!site_takes_probe(site, NULL))
            g_array_set_size(site->captures, site->captures->len - 1);
    }
    return arena_copy(planner->plan->arena, watched, site->captures->len * sizeof(*watched));
}

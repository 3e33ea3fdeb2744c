#include "line_loops.h"

#include "binary/dominators.h"
#include "dwarf/statements.h"

static bool is_same_line(const struct statement *a, const struct statement *b)
{
    return a->place.instance == b->place.instance && a->place.line == b->place.line;
}

static bool is_within_line(const struct statement *first, const struct statement *last)
{
    for (const struct statement *each = first; each <= last; each++) {
        if (!is_same_line(first, each) &&
            !instance_is_within(instance_caller(each->place.instance), first->place.instance))
            return false;
    }
    return true;
}

/* A loop head may begin with instructions that have no line. They belong to the line that
 * follows. */
static bool continues_statement(const GArray *statements, struct image *image,
                                const struct code *code, const struct instruction *head)
{
    size_t before = count_elements_up_to(statements, head->address);
    const struct instruction *at = head;

    while (at && at->flow == FLOW_NEXT && !source_position_at(image->info, at->address).line)
        at = code_next(code, at);
    if (!at || !before || count_elements_up_to(statements, at->address) != before)
        return false;
    const struct statement *statement = &g_array_index(statements, struct statement, before - 1);
    return !statement->is_marker && statement->place.address != head->address &&
           source_position_at(image->info, at->address).line == statement->place.line;
}

static void add_head(GArray *statements, const struct instance *function,
                     const struct instruction *jump)
{
    size_t up_to_head = count_elements_up_to(statements, jump->target);
    size_t up_to_jump = count_elements_up_to(statements, jump->address);
    const struct statement *first = &g_array_index(statements, struct statement, up_to_head - 1),
                           *last = &g_array_index(statements, struct statement, up_to_jump - 1);
    struct statement head = *first;

    if (!is_within_line(first, last)) {
        /* The step of a `for` already counts its iterations. A statement that is only the backward
         * jump is replaced by the one at the head. */
        bool returns_to_line = is_same_line(first, last);
        if (function_optimizer(function) != OPTIMIZER_NONE ||
            (returns_to_line && last->place.address != jump->address))
            return;
        if (returns_to_line)
            g_array_remove_index(statements, up_to_jump - 1);
    }
    head.place.address = jump->target;
    head.place.view = VIEW_LAST;
    g_array_insert_val(statements, up_to_head, head);
}

void statements_add_loop_heads(GArray *statements, struct image *image,
                               const struct instance *function)
{
    g_autoptr(Code) code = code_around(image->binary, function->entry, NULL);
    if (!code)
        return;
    g_autoptr(GArray) starts = ARRAY_OF(uint64_t);
    FOR_EACH (struct statement, statement, statements)
        g_array_append_val(starts, statement->place.address);
    g_autofree struct flow_node *nodes = code_dominators(code, function->entry, starts);

    FOR_EACH (struct instruction, at, code->instructions) {
        bool jumps_back =
            (at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP) && at->target <= at->address;
        const struct instruction *head = jumps_back ? code_at(code, at->target) : NULL;
        if (head && nodes[code_index_of(code, head)].heads_loop &&
            continues_statement(statements, image, code, head))
            add_head(statements, function, at);
    }
}

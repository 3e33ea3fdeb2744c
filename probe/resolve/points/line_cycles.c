#include "line_cycles.h"

#include "binary/code.h"
#include "dwarf/instances.h"

enum { LONGEST_PATH = 2000 };
enum visit_state { NOT_VISITED, ON_PATH, FINISHED };

/* A depth-first search for a cycle. */
struct search {
    struct image *image;
    const struct code *code;
    unsigned line;
    GHashTable *states; /* enum visit_state, by instruction */
};

static bool leads_to_cycle(const struct search *search, const struct instruction *at,
                           unsigned path_length)
{
    if (!at || path_length == LONGEST_PATH)
        return false;
    enum visit_state state = GPOINTER_TO_INT(g_hash_table_lookup(search->states, at));
    if (state != NOT_VISITED)
        return state == ON_PATH;
    /* An instruction of line 0 belongs to no line in particular. */
    unsigned line = source_position_at(search->image->info, at->address).line;
    if (line && line != search->line)
        return false;

    bool falls_through = instruction_may_go_on(at) && !at->is_trap;
    bool jumps = at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP;
    g_hash_table_insert(search->states, (void *)at, GINT_TO_POINTER(ON_PATH));
    bool is_found =
        (falls_through && leads_to_cycle(search, code_next(search->code, at), path_length + 1)) ||
        (jumps && leads_to_cycle(search, code_at(search->code, at->target), path_length + 1));
    g_hash_table_insert(search->states, (void *)at, GINT_TO_POINTER(FINISHED));
    return is_found;
}

bool line_holds_whole_loop(struct image *image, const struct place *place)
{
    g_autoptr(Code) code = code_around(image->binary, place->address, NULL);
    g_autoptr(GHashTable) states = g_hash_table_new(NULL, NULL);
    struct search search = {.image = image, .code = code, .line = place->line, .states = states};

    return code && leads_to_cycle(&search, code_at(code, place->address), 0);
}

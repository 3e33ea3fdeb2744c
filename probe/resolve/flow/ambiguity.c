#include "resolve/ambiguity.h"

/*
 * When the compiler merges one branch into another, the first jumps into the second, and its own
 * lines are left without code. This returns true for the transitions that are not such a jump: from
 * the line above, past a block whose first line has code, from the only line that leads here,
 * through a jump table, and around a loop.
 */
static bool is_normal_transition(const struct ambiguity *ambiguity, const struct line_probe *to)
{
    const struct line_probe *from = ambiguity->last;
    const struct ways_in *ways = &to->ways_in;
    unsigned line = from->site.place.line;

    if (line == to->site.place.line || line + from->ways_in.gap_below + 1 == to->site.place.line)
        return true;
    if (!ways->follows_join)
        return (line == ways->dominating_line && !ambiguity->has_passed_marker) ||
               line == ways->line_above || ways->is_dispatched;
    if (line > to->site.place.line)
        return ways->heads_loop;
    return line == ways->dominating_line && !from->ways_in.gap_below;
}

static bool is_in_merged_code(const struct ambiguity *ambiguity, const struct line_probe *probe)
{
    const struct place *place = &probe->site.place;

    /*
     * If straight-line code goes back to an earlier line, a loop has begun its next iteration. gcc
     * does not merge whole loops.
     */
    if (ambiguity->last && place->line < ambiguity->last->site.place.line &&
        !probe->ways_in.follows_join && place->address != ambiguity->address)
        return false;
    if (ambiguity->lasts_to_join && !probe->ways_in.is_dispatched)
        return true;
    return place->address == ambiguity->address ||
           (place->line >= ambiguity->first_line && place->line <= ambiguity->last_line);
}

bool ambiguity_take(struct ambiguity *ambiguity, const struct line_probe *probe)
{
    const struct ways_in *ways = &probe->ways_in;
    const struct line_probe *last = ambiguity->last;
    const struct place *place = &probe->site.place;

    if (!ways->may_be_shared)
        return ways->may_be_misplaced;
    bool is_ambiguous = is_in_merged_code(ambiguity, probe);
    if (ways->may_precede_label) {
        ambiguity->has_passed_marker = true;
        ambiguity->gap = MAX(ambiguity->gap, ways->gap_below);
        return is_ambiguous || ways->follows_join || !last ||
               last->site.place.line != ways->line_above;
    }

    if (last && !is_normal_transition(ambiguity, probe)) {
        /*
         * Where all branches join, the ambiguous lines are only as many as the lines that were left
         * without code. A jump into the middle of one branch makes the rest of that branch
         * ambiguous.
         */
        ambiguity->first_line = place->line;
        ambiguity->last_line =
            place->line + MAX(MAX(ambiguity->gap, ways->widest_gap_above), 1) - 1;
        ambiguity->address = place->address;
        ambiguity->lasts_to_join = ways->can_be_bypassed;
        is_ambiguous = true;
    } else if (!is_ambiguous) {
        *ambiguity = (struct ambiguity){0};
    } else if (ways->follows_join) {
        ambiguity->lasts_to_join = ways->can_be_bypassed;
    }
    /* Comments and blank lines match no line of the other branch, so the range grows past them. */
    if (last && place->line > last->site.place.line && place->line < ambiguity->last_line)
        ambiguity->last_line += ways->gap_below;
    ambiguity->last = probe;
    ambiguity->has_passed_marker = false;
    ambiguity->gap = ways->gap_below;
    return is_ambiguous || ways->may_be_misplaced;
}

bool ambiguity_equal(const struct ambiguity *a, const struct ambiguity *b)
{
    return a->last == b->last && a->gap == b->gap && a->has_passed_marker == b->has_passed_marker &&
           a->first_line == b->first_line && a->last_line == b->last_line &&
           a->address == b->address && a->lasts_to_join == b->lasts_to_join;
}

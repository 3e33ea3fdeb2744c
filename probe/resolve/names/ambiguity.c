#include "resolve/ambiguity.h"

/*
 * A branch that was merged into another jumps there, and its own lines are left without code. These
 * ways into a line are not of that kind: from the line above, past a block whose first line has
 * code, from the only line that leads here, by a jump table, and round a loop.
 */
static bool is_own_way_in(const struct ambiguity *ambiguity, const struct line_probe *to)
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

    /* Straight code that goes back a line is a loop's next turn, and gcc merges no whole loops. */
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

    if (last && !is_own_way_in(ambiguity, probe)) {
        /*
         * Where all branches meet, only as many lines can stand for others as are left without
         * code. A jump into the middle of one branch puts the whole rest of it in doubt.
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
    /* Comments and blank lines stand for no line of the other branch. */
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

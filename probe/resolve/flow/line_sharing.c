#include "line_sharing.h"

#include "binary/arch.h"
#include "binary/dominators.h"

/* These limit the search around each probe, which keeps the work linear. */
enum { MOST_INSTRUCTIONS_SEARCHED = 64, MOST_PROBES_SEARCHED = 256 };
/* A comparison may come between the instruction that combines two tests and the branch. */
enum { MOST_STEPS_TO_BRANCH = 2 };

struct survey {
    struct debug_info *info;
    const struct arch *arch;
    const struct code *code;
    struct line_probe *probes; /* sorted by address, and then in execution order */
    unsigned count;
    const struct flow_node *nodes;
    unsigned *probes_up_to; /* by instruction: the index past its last probe, or 0 if it has none */
};

static const struct place *place_of(const struct line_probe *probe)
{
    return &probe->site.place;
}

static const struct instruction *next_in_block(const struct code *code,
                                               const struct instruction *at)
{
    const struct instruction *next =
        at->flow == FLOW_NEXT || at->flow == FLOW_CALL ? code_next(code, at) : NULL;
    return next && !next->is_target ? next : NULL;
}

/* Code that is inlined in a line also belongs to that line. */
static bool is_instruction_of(const struct survey *survey, uint64_t address,
                              const struct line_probe *probe)
{
    struct position position = source_position_at(survey->info, address);
    if (position.file == probe->file && position.line == place_of(probe)->line)
        return true;

    const struct line_probe *end = survey->probes + survey->count;
    for (const struct line_probe *next = probe + 1;
         next < end && place_of(next)->address <= address; next++) {
        const struct instance *callee = place_of(next)->instance;
        if (callee != place_of(probe)->instance)
            return instance_is_inlined_in(callee, place_of(probe)->instance) &&
                   instance_call(callee).line == place_of(probe)->line;
        if (place_of(next)->line != place_of(probe)->line)
            break;
    }
    return false;
}

static bool has_code_after_label(const struct survey *survey, const struct instruction *label,
                                 const struct line_probe *probe)
{
    const struct instruction *at = label;

    for (unsigned i = 0; at && i < MOST_INSTRUCTIONS_SEARCHED; i++) {
        if (is_instruction_of(survey, at->address, probe))
            return true;
        at = next_in_block(survey->code, at);
    }
    return false;
}

/* Finds the markers that may precede a label. Once one marker is known to follow the label, so do
 * the later markers at its address. */
static void find_markers_before_labels(struct survey *survey, uint64_t entry)
{
    uint64_t settled_address = 0;

    for (unsigned i = 0; i < survey->count; i++) {
        struct line_probe *probe = &survey->probes[i];
        const struct instruction *at = code_at(survey->code, place_of(probe)->address);
        unsigned index = code_index_of(survey->code, at);
        bool has_label = at->address == entry ? survey->nodes[index].ways_in > 1
                                              : at->is_target || survey->nodes[index].is_dispatched;

        survey->probes_up_to[index] = i + 1;
        if (!has_label || at->address == settled_address)
            continue;
        probe->ways_in.may_precede_label = !has_code_after_label(survey, at, probe);
        if (!probe->ways_in.may_precede_label)
            settled_address = at->address;
    }
}

/* Returns the last probe at `address`, before index `end`, that is not in a callee; or NULL. */
static const struct line_probe *earlier_probe(const struct survey *survey, uint64_t address,
                                              unsigned end, const struct instance *instance)
{
    for (unsigned i = end; i-- > 0 && place_of(&survey->probes[i])->address == address;) {
        const struct line_probe *probe = &survey->probes[i];
        const struct instance *own = place_of(probe)->instance;
        if (!probe->ways_in.may_precede_label &&
            (own == instance || !instance_is_within(own, instance)))
            return probe;
    }
    return NULL;
}

static void find_dominating_line(const struct survey *survey, unsigned number)
{
    const struct place *place = place_of(&survey->probes[number]);
    struct ways_in *ways = &survey->probes[number].ways_in;
    const struct instruction *all = (const void *)survey->code->instructions->data;
    unsigned index = code_index_of(survey->code, code_at(survey->code, place->address));
    const struct line_probe *earlier =
        earlier_probe(survey, place->address, number, place->instance);

    while (!earlier && index != NO_INSTRUCTION) {
        const struct flow_node *node = &survey->nodes[index];
        ways->is_dispatched |= node->is_dispatched && !ways->follows_join;
        ways->follows_join |= node->ways_in > 1;
        ways->heads_loop |= node->heads_loop;
        index = node->dominator;
        if (index != NO_INSTRUCTION)
            earlier = earlier_probe(survey, all[index].address, survey->probes_up_to[index],
                                    place->instance);
    }
    if (earlier && place_of(earlier)->instance == place->instance)
        ways->dominating_line = place_of(earlier)->line;
}

static int compare_lines(const void *a, const void *b)
{
    const struct place *first = place_of(*(struct line_probe *const *)a),
                       *second = place_of(*(struct line_probe *const *)b);
    return COMPARE(first->instance->rank, second->instance->rank)
               ?: COMPARE(first->line, second->line);
}

/* In the next three functions, `sorted` has the probes of one instance, sorted by line. */
static void find_neighbours(struct line_probe **sorted, unsigned count)
{
    unsigned above = 0;

    for (unsigned first = 0, end = 0; first < count; first = end) {
        unsigned line = place_of(sorted[first])->line;
        bool is_anchored = false;
        while (end < count && place_of(sorted[end])->line == line)
            end++;
        for (unsigned i = first; i < end; i++) {
            sorted[i]->ways_in.line_above = above;
            sorted[i]->ways_in.gap_below = end < count ? place_of(sorted[end])->line - line - 1 : 0;
            is_anchored |= !sorted[i]->ways_in.may_precede_label;
        }
        above = is_anchored ? line : above;
    }
}

static void find_bypasses(struct line_probe **sorted, unsigned count)
{
    g_autoptr(GHashTable) last_dominated = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < count; i++) {
        if (!sorted[i]->ways_in.may_precede_label)
            g_hash_table_insert(last_dominated, KEY(sorted[i]->ways_in.dominating_line),
                                KEY(place_of(sorted[i])->line));
    }
    for (unsigned i = 0; i < count; i++) {
        struct ways_in *ways = &sorted[i]->ways_in;
        void *last = g_hash_table_lookup(last_dominated, KEY(ways->dominating_line));
        ways->can_be_bypassed = GPOINTER_TO_SIZE(last) > place_of(sorted[i])->line;
    }
}

static void find_widest_gaps(struct line_probe **sorted, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct ways_in *ways = &sorted[i]->ways_in;
        for (unsigned above = i;
             ways->follows_join && above-- > 0 && i - above <= MOST_PROBES_SEARCHED;) {
            unsigned line = place_of(sorted[above])->line;
            if (line < ways->dominating_line)
                break;
            if (line < place_of(sorted[i])->line)
                ways->widest_gap_above =
                    MAX(ways->widest_gap_above, sorted[above]->ways_in.gap_below);
        }
    }
}

static void find_all_neighbours(const struct survey *survey)
{
    g_autoptr(GPtrArray) by_line = g_ptr_array_new();

    for (unsigned i = 0; i < survey->count; i++)
        g_ptr_array_add(by_line, &survey->probes[i]);
    g_ptr_array_sort(by_line, compare_lines);

    struct line_probe **sorted = (struct line_probe **)by_line->pdata;
    for (unsigned first = 0, end = 0; first < survey->count; first = end) {
        while (end < survey->count &&
               place_of(sorted[end])->instance == place_of(sorted[first])->instance)
            end++;
        find_neighbours(sorted + first, end - first);
        find_bypasses(sorted + first, end - first);
        find_widest_gaps(sorted + first, end - first);
    }
}

static bool is_test(const struct code *code, const struct instruction *at)
{
    const struct instruction *next = next_in_block(code, at);
    if (next && (next->selects || (next->flow == FLOW_NEXT && next->may_not_write)))
        return true;
    return at->flow == FLOW_BRANCH ||
           (at->flow == FLOW_NEXT && at->is_simple && at->reads && !at->writes && !at->stores);
}

/* The lines above the first test run in every call, wherever their code is. */
static unsigned first_line_with_test(const struct survey *survey, const struct instance *holder)
{
    struct position declared = instance_declaration(holder);
    unsigned first = UINT_MAX;

    FOR_EACH (struct instruction, at, survey->code->instructions) {
        struct position position = is_test(survey->code, at)
                                       ? source_position_at(survey->info, at->address)
                                       : (struct position){0};
        if (position.file == declared.file && position.line > declared.line)
            first = MIN(first, position.line);
    }
    return first;
}

/* A compiler hoists only arithmetic and loads, and never an instruction with a side effect. */
static bool has_effect_in_block(const struct survey *survey, const struct line_probe *probe)
{
    const struct instruction *at = code_at(survey->code, place_of(probe)->address);

    for (unsigned i = 0; at && i < MOST_INSTRUCTIONS_SEARCHED; i++) {
        bool spills = at->slot_size && at->slot_base == (int)survey->arch->stack_pointer;
        bool has_effect =
            (at->flow != FLOW_NEXT && at->flow != FLOW_JUMP) || (at->stores && !spills);
        if (has_effect && is_instruction_of(survey, at->address, probe))
            return true;
        at = next_in_block(survey->code, at);
    }
    return false;
}

static void find_speculated_lines(const struct survey *survey, const struct instance *holder)
{
    unsigned first_test = first_line_with_test(survey, holder);

    for (struct line_probe *probe = survey->probes; probe < survey->probes + survey->count;
         probe++) {
        bool always_runs =
            place_of(probe)->instance == holder && place_of(probe)->line <= first_test;
        probe->ways_in.may_be_misplaced = !always_runs && !has_effect_in_block(survey, probe);
    }
}

static bool only_copies_register(const struct survey *survey, const struct line_probe *probe)
{
    const struct instruction *at = code_at(survey->code, place_of(probe)->address);
    const struct instruction *next = at && at->copies ? next_in_block(survey->code, at) : NULL;
    unsigned line = next ? source_position_at(survey->info, next->address).line : 0;

    return line && line < place_of(probe)->line && probe->evidence != LINE_BY_CALLEE;
}

/* LLVM copies a block that only jumps into each of its predecessors, keeping the line of one. It
 * also hoists a move that begins both branches of a test above that test, with the line of
 * either. */
static void find_lone_instructions(const struct survey *survey)
{
    for (struct line_probe *probe = survey->probes; probe < survey->probes + survey->count;
         probe++) {
        probe->ways_in.may_be_misplaced = probe->only_jumps || only_copies_register(survey, probe);
    }
}

static bool may_combine(const struct instruction *at)
{
    bool sets_by_flags = at->may_not_write && at->writes && !at->uses_memory;
    return sets_by_flags || (at->writes && __builtin_popcountll(at->reads) > 1);
}

/* Returns whether the line's branch or conditional move may use results combined earlier. */
static bool has_early_combination(const struct survey *survey, const struct line_probe *probe)
{
    const struct instruction *start = code_at(survey->code, place_of(probe)->address), *at = start;
    uint64_t end =
        probe + 1 < survey->probes + survey->count ? place_of(probe + 1)->address : UINT64_MAX;

    while (at && at->address < end && !at->selects && at->flow != FLOW_BRANCH)
        at = next_in_block(survey->code, at);
    if (!at || at->address >= end)
        return false;
    unsigned before = MIN(code_index_of(survey->code, start), MOST_INSTRUCTIONS_SEARCHED);
    for (const struct instruction *earlier = start - before; earlier < (at->selects ? at : start);
         earlier++) {
        if (may_combine(earlier) && is_instruction_of(survey, earlier->address, probe))
            return true;
    }
    return false;
}

/* Returns whether the line's branch depends on two results that were just combined. */
static bool has_combined_test(const struct survey *survey, const struct line_probe *probe)
{
    const struct instruction *at = code_at(survey->code, place_of(probe)->address),
                             *combining = NULL;

    for (unsigned i = 0; at && at->flow == FLOW_NEXT && i < MOST_INSTRUCTIONS_SEARCHED; i++) {
        if (may_combine(at))
            combining = at;
        at = next_in_block(survey->code, at);
    }
    return at && at->flow == FLOW_BRANCH && combining && at - combining <= MOST_STEPS_TO_BRANCH &&
           is_instruction_of(survey, at->address, probe);
}

/* gcc combines two nested tests into one. The outer line is then left with only a marker. */
static void find_combined_tests(const struct survey *survey)
{
    for (unsigned i = 1; i < survey->count; i++) {
        struct line_probe *probe = &survey->probes[i];
        const struct place *own = place_of(probe), *outer = place_of(probe - 1);
        bool is_only_way_in =
            outer->address == own->address ||
            (outer->line == probe->ways_in.dominating_line && !probe->ways_in.follows_join);
        bool follows_directly = outer->instance == own->instance && outer->line < own->line &&
                                is_only_way_in && probe[-1].runs_straight;

        probe->ways_in.may_be_misplaced =
            follows_directly &&
            (has_combined_test(survey, probe) ||
             (outer->address == own->address && has_early_combination(survey, probe)));
    }
}

static void find_merges(struct survey *survey, const struct instance *holder)
{
    g_autoptr(GArray) starts = ARRAY_OF(uint64_t);

    for (unsigned i = 0; i < survey->count; i++)
        g_array_append_val(starts, survey->probes[i].site.place.address);
    g_autofree struct flow_node *nodes = code_dominators(survey->code, holder->entry, starts);
    g_autofree unsigned *probes_up_to = g_new0(unsigned, survey->code->instructions->len);

    survey->nodes = nodes;
    survey->probes_up_to = probes_up_to;
    find_markers_before_labels(survey, holder->entry);
    for (unsigned i = 0; i < survey->count; i++) {
        survey->probes[i].ways_in.may_be_shared = true;
        find_dominating_line(survey, i);
    }
    find_all_neighbours(survey);
    find_combined_tests(survey);
}

void planner_find_ways_in(struct line_planner *planner, const struct instance *holder,
                          unsigned first)
{
    struct image *image = planner->target->image;
    GArray *probes = planner->plan->probes;
    enum optimizer optimizer = function_optimizer(holder);
    g_autoptr(Code) code =
        optimizer == OPTIMIZER_NONE ? NULL : code_around(image->binary, holder->entry, NULL);
    if (!code || first == probes->len)
        return;

    struct survey survey = {.info = image->info,
                            .arch = binary_arch(image->binary),
                            .code = code,
                            .probes = &g_array_index(probes, struct line_probe, first),
                            .count = probes->len - first};
    planner->plan->has_optimized_code = true;
    if (optimizer == OPTIMIZER_GCC)
        find_merges(&survey, holder);
    else if (optimizer == OPTIMIZER_GO)
        find_speculated_lines(&survey, holder);
    else
        find_lone_instructions(&survey);
}

/* Plans the probes on a function's statements. */
#include "line_plan_private.h"

#include "../names/go_names.h"
#include "../points/moves.h"
#include "../points/points.h"
#include "binary/go_code.h"
#include "dwarf/folded_code.h"
#include "dwarf/frames.h"
#include "line_loops.h"
#include "line_sharing.h"
#include "line_variables.h"
#include "resolve/goroutines.h"

struct step {
    struct statement statement;
    enum line_evidence evidence;
    uint64_t end; /* where the code of another line begins */
};

const struct instance *outermost_copy(const struct region *region, const struct instance *instance)
{
    const struct instance *copy = NULL;
    for (; instance; instance = instance_caller(instance)) {
        if (g_hash_table_contains(region->owners, instance))
            copy = instance;
    }
    return copy;
}

/* Returns the depth of inlining. A fragment that was inlined back into its function adds no level,
 * and the body of a Go loop counts as the function's own text. */
static unsigned depth_below(const struct region *region, const struct instance *copy,
                            const struct instance *instance)
{
    unsigned depth = 0;
    for (; instance != copy && !g_hash_table_contains(region->loop_bodies, instance);
         instance = instance_caller(instance))
        depth += !instance_is_fragment(instance);
    return depth;
}

static struct capture plain_number(const struct expr *expr)
{
    struct capture capture = capture_of_address("", expr);
    capture.form.kind = FORM_UNSIGNED;
    return capture;
}

void planner_keep_probe(struct line_planner *planner, struct line_probe probe,
                        const struct expr *verdict, const struct expr *frame)
{
    struct capture tail[TAIL_CAPTURES] = {[TAIL_VERDICT] = plain_number(verdict),
                                          [TAIL_FRAME] =
                                              plain_number(steady_frame(&probe.site, frame))};
    tail[TAIL_VERDICT].name = "cprobe_verdict";
    tail[TAIL_FRAME].name = "cprobe_call";
    g_array_append_vals(probe.site.captures, tail, TAIL_CAPTURES);
    g_array_append_val(planner->plan->probes, probe);
}

/* An inlined callee's file is checked here, when the first of its lines is shown. */
static const char *text_of(const struct line_planner *planner, const struct line_probe *probe)
{
    const struct source_text *source =
        source_text_of(planner->target->image->info, probe->file, NULL);
    unsigned line = probe->site.place.line;

    if (source && probe->file != planner->region->set.file)
        source_text_check(source, line > source->line_count ? source->line_count + 1 : 0,
                          planner->request->plan.diagnostics);
    return source && line <= source->line_count ? source->lines[line - 1] : NULL;
}

static struct listed_line *listed_line_of(const struct line_planner *planner,
                                          const struct statement *statement)
{
    const struct region *region = planner->region;
    unsigned index = statement->place.line - region->set.origin;
    bool is_own = g_hash_table_contains(region->owners, statement->place.instance) &&
                  strcmp(source_file_base_name(statement->file),
                         source_file_base_name(region->set.file)) == 0;
    return is_own && index < planner->model.listing_length ? &planner->model.listing[index] : NULL;
}

static bool is_standard(const struct line_planner *planner, const struct instance *instance,
                        const struct source_file *file)
{
    if (instance_language(instance) != LANGUAGE_GO)
        return file_is_of_system(file);
    g_autofree char *module = go_main_module(planner->target->image->binary);
    return go_name_is_standard(instance->name, module);
}

/* The standard library's inlined lines are noise, so they are hidden unless --depth is given. */
static bool is_shown(const struct line_planner *planner, const struct line_probe *probe,
                     const struct instance *copy)
{
    if (planner->request->only_counts)
        return probe->listed;
    if (planner->request->levels)
        return probe->depth < planner->request->levels;
    return !probe->depth || !is_standard(planner, probe->site.place.instance, probe->file) ||
           is_standard(planner, copy, planner->region->set.file);
}

static bool has_step_at(const GArray *steps, uint64_t address)
{
    size_t count = count_elements_up_to(steps, address);
    return count && g_array_index(steps, struct step, count - 1).statement.place.address == address;
}

/* Returns whether the statement's instructions reach the next line without making a decision. A
 * jump into the middle of a line does not count, since the rest of that line runs before any
 * probe. */
static bool runs_straight(const struct line_planner *planner, const struct step *step)
{
    struct image *image = planner->target->image;
    const GArray *steps =
        g_hash_table_lookup(planner->steps, step->statement.place.instance->function);
    g_autoptr(Code) code = code_around(image->binary, step->statement.place.address, NULL);
    const struct instruction *at = code ? code_at(code, step->statement.place.address) : NULL;

    for (; at && at->address < step->end; at = code_next(code, at)) {
        if (at->flow == FLOW_BRANCH || at->selects ||
            (at->flow == FLOW_NEXT && at->may_not_write) || (at->flow == FLOW_JUMP && !at->target))
            return false;
        if (at->flow == FLOW_JUMP)
            return !code_at(code, at->target) || has_step_at(steps, at->target);
    }
    return at;
}

static bool only_jumps(struct image *image, uint64_t address)
{
    g_autoptr(Code) code = code_around(image->binary, address, NULL);
    const struct instruction *at = code ? code_at(code, address) : NULL;
    return at && at->flow == FLOW_JUMP && code_at(code, at->target);
}

static void add_statement(struct line_planner *planner, const struct step *step,
                          const struct instance *copy)
{
    const struct statement *statement = &step->statement;
    struct image *image = planner->target->image;
    g_autoptr(GArray) captures = ARRAY_OF(struct capture);
    struct probe_addresses addresses;
    struct line_probe probe = {.site = {.target = planner->target,
                                        .address = statement->place.address,
                                        .place = statement->place,
                                        .function = statement->place.instance->name,
                                        .captures = captures},
                               .kind = PROBE_OF_LINE,
                               .copy = g_hash_table_lookup(planner->copies, copy),
                               .file = statement->file,
                               .listed = listed_line_of(planner, statement),
                               .depth =
                                   depth_below(planner->region, copy, statement->place.instance),
                               .evidence = step->evidence};

    probe.site.place.is_at_view = true;
    probe.ends_function =
        probe.listed && probe.listed->number == planner->region->set.last_with_code;
    if (g_hash_table_contains(planner->region->loop_bodies, statement->place.instance))
        probe.site.function = planner->region->set.function;
    if (!is_shown(planner, &probe, copy))
        return;
    if (!site_takes_probe(&probe.site, NULL)) {
        planner->refused++;
        if (probe.listed)
            probe.listed->has_refusal = true;
        return;
    }
    probe.runs_straight = statement->is_marker && runs_straight(planner, step);
    probe.only_jumps = only_jumps(image, statement->place.address);
    probe.text = text_of(planner, &probe);
    if (!planner->request->only_counts)
        probe.variables = planner_watch_variables(planner, &probe.site, step->end);
    site_find_addresses(&probe.site, &addresses, NULL);
    for (unsigned i = 0; i < addresses.count; i++) {
        probe.site.address = addresses.each[i];
        probe.site.captures = g_array_copy(captures);
        planner_keep_probe(planner, probe, NULL, frame_address_at(image->info, addresses.each[i]));
    }
}

/* A function's first row has the position of its opening brace, and no statement of its own. */
static bool is_opening_brace(const struct line_planner *planner, const struct statement *statement,
                             const struct instance *copy)
{
    const GArray *steps = g_hash_table_lookup(planner->steps, copy);
    if (!steps || statement->place.address != copy->entry ||
        statement->place.line >= planner->region->set.last_with_code ||
        (!statement->is_marker && prologue_end(copy) == copy->entry))
        return false;

    FOR_EACH (struct step, step, steps) {
        const struct statement *first = &step->statement;
        if (first->place.address == copy->entry && step->evidence != LINE_BY_CALLEE &&
            first->place.view != VIEW_LAST)
            return first->place.line == statement->place.line && first->column == statement->column;
    }
    return false;
}

/* Returns whether the call's own probe covers the statement. It covers the head of the function,
 * and any prologue before the probe. */
static bool is_opening(const struct line_planner *planner, const struct statement *statement,
                       const struct instance *copy)
{
    const struct place *place = &statement->place;
    uint64_t first_probe = GPOINTER_TO_SIZE(g_hash_table_lookup(planner->first_probes, copy));
    bool has_body = planner->region->set.last_with_code > planner->region->set.origin;

    if (place->address >= copy->entry && place->address < first_probe)
        return true;
    if (g_hash_table_contains(planner->region->loop_bodies, place->instance))
        return false;
    if (place->instance != copy) {
        struct position head = instance_declaration(place->instance);
        return place->line == head.line && statement->column == head.column;
    }
    return (has_body && place->line == planner->region->set.origin) ||
           is_opening_brace(planner, statement, copy);
}

/* The statements since the last join point. Each of them leads only to the next. */
struct run {
    GHashTable *last_lines; /* by instance */
    GHashTable *lines;      /* a set of instance_line_key()s */
};

/* A statement on a line that is already in the run continues it, unless a marker restarts the
 * line. */
static bool only_continues(const struct run *run, const struct statement *statement)
{
    const struct place *place = &statement->place;
    return g_hash_table_lookup(run->last_lines, place->instance) == KEY(place->line) ||
           (!statement->is_marker &&
            g_hash_table_contains(run->lines, instance_line_key(place->instance, place->line)));
}

/* Returns the lines that contain a branch, as a set of instance_line_key(). The set is empty if an
 * optimizer may have moved a line's test. */
static GHashTable *lines_with_tests(const struct instance *holder, const struct code *code,
                                    const GArray *steps)
{
    GHashTable *lines = g_hash_table_new(NULL, NULL);
    if (!code || function_optimizer(holder) != OPTIMIZER_NONE ||
        instance_language(holder) == LANGUAGE_GO)
        return lines;

    for (unsigned i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        const struct place *place = &step->statement.place;
        uint64_t end = i + 1 < steps->len ? step[1].statement.place.address : UINT64_MAX;
        for (const struct instruction *at = code_at(code, place->address); at && at->address < end;
             at = code_next(code, at)) {
            if (at->flow == FLOW_BRANCH || (at->flow == FLOW_JUMP && !at->target))
                g_hash_table_add(lines, instance_line_key(place->instance, place->line));
        }
    }
    return lines;
}

/* LLVM gives the jump at the end of a block the line of the test above, which has not run again. */
static bool only_leaves_block(struct image *image, GHashTable *tests, const struct place *place)
{
    return g_hash_table_contains(tests, instance_line_key(place->instance, place->line)) &&
           only_jumps(image, place->address);
}

static bool may_be_joined_between(const struct code *code, uint64_t from,
                                  const struct statement *statement)
{
    const struct instruction *at = code ? code_at(code, from) : NULL;
    uint64_t to = statement->place.address;

    /* A jump table may lead to any statement, and the instructions do not show to which. */
    if (at && code->has_indirect_jump && statement->is_marker && from != to)
        return true;
    while (at && at->address < to) {
        at = code_next(code, at);
        if (at && at->is_target)
            return true;
    }
    return !at;
}

static bool is_followed(const struct line_planner *planner, const struct instance *copy)
{
    return copy && (g_hash_table_contains(planner->copies, copy) ||
                    g_hash_table_contains(planner->region->loop_bodies, copy) ||
                    (!instance_is_inlined(copy) && instance_is_fragment(copy)));
}

/* The compiler may give a line no row before the code that is inlined in it. */
static void append_calling_lines(GArray *steps, struct statement statement)
{
    const struct instance *callee = statement.place.instance;
    struct position call = instance_call(callee);

    if (!instance_is_inlined(callee) || callee->entry != statement.place.address ||
        instance_is_fragment(callee) || !call.file)
        return;
    statement.place.instance = instance_caller(callee);
    statement.place.line = call.line;
    statement.file = call.file;
    statement.column = call.column;
    append_calling_lines(steps, statement);
    g_array_append_val(steps, ((struct step){.statement = statement, .evidence = LINE_BY_CALLEE}));
}

static void find_ends(GArray *steps)
{
    const struct step *next = NULL;

    for (unsigned i = steps->len; i-- > 0;) {
        struct step *step = &g_array_index(steps, struct step, i);
        if (!next)
            step->end = UINT64_MAX;
        else if (next->statement.place.line == step->statement.place.line)
            step->end = next->end;
        else
            step->end = next->statement.place.address;
        next = step;
    }
}

static const GArray *steps_of(const struct line_planner *planner, const struct instance *holder)
{
    GArray *steps = g_hash_table_lookup(planner->steps, holder);
    if (steps)
        return steps;
    g_autoptr(GArray) statements = statements_of_function(holder);
    bool has_only_markers = function_has_markers(holder);

    if (!has_only_markers)
        statements_add_loop_heads(statements, planner->target->image, holder);
    steps = ARRAY_OF(struct step);
    g_hash_table_insert(planner->steps, (void *)holder, steps);
    FOR_EACH (struct statement, statement, statements) {
        statement->is_marker |= has_only_markers;
        struct step step = {.statement = *statement,
                            .evidence = statement->is_marker ? LINE_BY_MARKER : LINE_BY_ROW};
        append_calling_lines(steps, *statement);
        g_array_append_val(steps, step);
    }
    find_ends(steps);
    return steps;
}

void planner_add_lines(struct line_planner *planner, const struct instance *holder)
{
    const GArray *steps = steps_of(planner, holder);
    g_autoptr(Code) code = code_around(planner->target->image->binary, holder->entry, NULL);
    g_autoptr(GHashTable) tests = lines_with_tests(holder, code, steps);
    g_autoptr(GHashTable) last_lines = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    struct run run = {.last_lines = last_lines, .lines = lines};
    unsigned first = planner->plan->probes->len;
    uint64_t last_address = 0;

    FOR_EACH (struct step, step, steps) {
        struct statement *statement = &step->statement;
        const struct instance *copy = outermost_copy(planner->region, statement->place.instance);
        struct listed_line *listed = listed_line_of(planner, statement);

        if (may_be_joined_between(code, last_address, statement)) {
            g_hash_table_remove_all(last_lines);
            g_hash_table_remove_all(lines);
        }
        last_address = statement->place.address;
        if (listed)
            listed->has_code = true;
        if (!is_followed(planner, copy) || instance_is_borrowed_tail(statement->place.instance) ||
            (code && !code_at(code, last_address)))
            continue;
        if (is_opening(planner, statement, copy)) {
            if (listed)
                listed->is_opening = true;
            continue;
        }
        if (only_leaves_block(planner->target->image, tests, &statement->place))
            continue;
        if (!only_continues(&run, statement))
            add_statement(planner, step, copy);
        g_hash_table_insert(last_lines, (void *)statement->place.instance,
                            KEY(statement->place.line));
        g_hash_table_add(lines,
                         instance_line_key(statement->place.instance, statement->place.line));
    }
    planner_find_ways_in(planner, holder, first);
}

/* The probes on a function's statements. */
#include "line_plan_private.h"

#include "binary/go_code.h"
#include "dwarf/folded_code.h"
#include "dwarf/frames.h"
#include "entry_links.h"
#include "go_names.h"
#include "line_order.h"
#include "moves.h"
#include "points.h"
#include "resolve/goroutines.h"
#include "resolve/tree_captures.h"

enum { MOST_VARIABLES = 40, MOST_VARIABLE_BYTES = 256 };

struct step {
    struct statement statement;
    enum line_evidence evidence;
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

/* A fragment that was inlined back is no level of its own. */
static unsigned depth_below(const struct instance *copy, const struct instance *instance)
{
    unsigned depth = 0;
    for (; instance != copy; instance = instance_caller(instance))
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

/* One that is known only from the entry has not changed since. */
static bool is_worth_watching(const struct site *site, const struct capture *capture,
                              const struct capabilities *capabilities)
{
    return (capture->expr || capture->shape) && !capture_needs_entry(capture) &&
           (capabilities->runs_programs || !capture->is_behind_pointer) &&
           capabilities->can_capture(capabilities, site, capture, NULL);
}

/* Returns their declared lines. A variable that would cost the site its probe is left out. */
static const unsigned *add_variables(const struct line_planner *planner, struct site *site)
{
    const struct capabilities *capabilities = planner->request->plan.capabilities;
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    unsigned lines[MOST_VARIABLES];

    FOR_EACH (struct variable, variable, variables) {
        struct value value = value_of_variable(&site->place, variable);
        if (site->captures->len == MOST_VARIABLES || type_size(value.type) > MOST_VARIABLE_BYTES)
            continue;
        struct capture capture = capture_for_tree(site, variable->name, value, capabilities);
        if (!is_worth_watching(site, &capture, capabilities))
            continue;
        lines[site->captures->len] =
            variable->kind == VARIABLE_PARAMETER ? 0 : variable_declared_line(variable);
        g_array_append_val(site->captures, capture);
        if (!site_takes_probe(site, NULL))
            g_array_set_size(site->captures, site->captures->len - 1);
    }
    return arena_copy(planner->plan->arena, lines, site->captures->len * sizeof(*lines));
}

static const char *text_of(struct image *image, const struct statement *statement)
{
    const struct source_text *source = source_text_of(image->info, statement->file, NULL);
    unsigned line = statement->place.line;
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

/* Unless a depth is asked for, the standard library's own lines are only in the way. */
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

static unsigned only_way_in(struct image *image, const struct statement *statement)
{
    const struct source_text *source = source_text_of(image->info, statement->file, NULL);
    enum language language = instance_language(statement->place.instance);
    bool is_c = language == LANGUAGE_C || language == LANGUAGE_CPP;

    if (!source || !is_c || !statements_keep_order(statement->place.instance->function))
        return 0;
    return line_only_way_in(source, statement->place.line);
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
                               .text = text_of(image, statement),
                               .listed = listed_line_of(planner, statement),
                               .depth = depth_below(copy, statement->place.instance),
                               .evidence = step->evidence,
                               .only_after = only_way_in(image, statement)};

    if (!is_shown(planner, &probe, copy))
        return;
    if (!site_takes_probe(&probe.site, NULL)) {
        planner->refused++;
        if (probe.listed)
            probe.listed->has_refusal = true;
        return;
    }
    if (!planner->request->only_counts)
        probe.declared_lines = add_variables(planner, &probe.site);
    site_find_addresses(&probe.site, &addresses, NULL);
    for (unsigned i = 0; i < addresses.count; i++) {
        probe.site.address = addresses.each[i];
        probe.site.captures = g_array_copy(captures);
        planner_keep_probe(planner, probe, NULL, frame_address_at(image->info, addresses.each[i]));
    }
}

static bool is_lone_brace(const char *text)
{
    g_autofree char *bare = text ? g_strstrip(g_strdup(text)) : NULL;
    return g_strcmp0(bare, "{") == 0;
}

/* A call stands for the head of its function, and for any prologue before its probe. */
static bool is_opening(const struct line_planner *planner, const struct statement *statement,
                       const struct instance *copy)
{
    const struct place *place = &statement->place;
    uint64_t first_probe = GPOINTER_TO_SIZE(g_hash_table_lookup(planner->first_probes, copy));
    bool has_body = planner->region->set.last_with_code > planner->region->set.origin;

    if (place->address >= copy->entry && place->address < first_probe)
        return true;
    if (place->instance != copy) {
        struct position head = instance_declaration(place->instance);
        return place->line == head.line && statement->column == head.column;
    }
    return (has_body && place->line == planner->region->set.origin) ||
           (place->address == copy->entry &&
            is_lone_brace(text_of(planner->target->image, statement)));
}

/*
 * `run` has the statements since control could last join, all of which lead to this one. It only
 * goes on with their line, unless the compiler has marked that the line begins again.
 */
static bool only_continues(const GPtrArray *run, const struct statement *statement)
{
    bool has_left_line = false;
    for (unsigned i = run->len; i-- > 0;) {
        const struct statement *earlier = run->pdata[i];
        if (earlier->place.instance != statement->place.instance)
            continue;
        if (earlier->place.line == statement->place.line)
            return !has_left_line || !statement->is_marker;
        has_left_line = true;
    }
    return false;
}

static bool may_be_joined_between(const struct code *code, uint64_t from, uint64_t to)
{
    const struct instruction *at = code ? code_at(code, from) : NULL;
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

static const GArray *steps_of(const struct line_planner *planner, const struct instance *holder)
{
    GArray *steps = g_hash_table_lookup(planner->steps, holder);
    if (steps)
        return steps;
    g_autoptr(GArray) statements = statements_of_function(holder);

    g_hash_table_insert(planner->steps, (void *)holder, steps = ARRAY_OF(struct step));
    FOR_EACH (struct statement, statement, statements) {
        struct step step = {.statement = *statement,
                            .evidence = statement->is_marker ? LINE_BY_MARKER : LINE_BY_ROW};
        append_calling_lines(steps, *statement);
        g_array_append_val(steps, step);
    }
    return steps;
}

/* It serves as a key for one function's lines. */
static void *line_key(const struct place *place, unsigned line)
{
    return KEY((uint64_t)place->instance->rank << 32 | line);
}

/* Nothing can be told from the absence of a line that has no probe. */
static void forget_unseen_ways_in(GArray *probes, unsigned first)
{
    g_autoptr(GHashTable) probed = g_hash_table_new(NULL, NULL);

    for (unsigned i = first; i < probes->len; i++) {
        const struct place *place = &g_array_index(probes, struct line_probe, i).site.place;
        g_hash_table_add(probed, line_key(place, place->line));
    }
    for (unsigned i = first; i < probes->len; i++) {
        struct line_probe *probe = &g_array_index(probes, struct line_probe, i);
        if (!g_hash_table_contains(probed, line_key(&probe->site.place, probe->only_after)))
            probe->only_after = 0;
    }
}

void planner_add_lines(struct line_planner *planner, const struct instance *holder)
{
    const GArray *steps = steps_of(planner, holder);
    g_autoptr(Code) code = code_around(planner->target->image->binary, holder->entry, NULL);
    g_autoptr(GPtrArray) run = g_ptr_array_new();
    unsigned first = planner->plan->probes->len;
    uint64_t last_address = 0;

    FOR_EACH (struct step, step, steps) {
        struct statement *statement = &step->statement;
        const struct instance *copy = outermost_copy(planner->region, statement->place.instance);
        struct listed_line *listed = listed_line_of(planner, statement);

        if (may_be_joined_between(code, last_address, statement->place.address))
            g_ptr_array_set_size(run, 0);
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
        if (!only_continues(run, statement))
            add_statement(planner, step, copy);
        g_ptr_array_add(run, statement);
    }
    forget_unseen_ways_in(planner->plan->probes, first);
}

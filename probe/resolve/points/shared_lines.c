#include "resolve/shared_lines.h"

#include "binary/code.h"
#include "dwarf/statements.h"
#include "line_cycles.h"
#include "resolve/ambiguity.h"

/* A line of a header may have thousands of copies, and a function any number of paths. */
enum { MOST_COPIES_SEARCHED = 32, MOST_VISITS = 200000 };
enum { MOST_LINES_NAMED = 10, MOST_SITES_SEARCHED = 10000 };

/* An instruction, and the state of a call that has reached it along some path. */
struct visit {
    const struct instruction *at;
    struct ambiguity ambiguity;
};

struct search {
    const struct code *code;
    const GArray *probes;     /* struct line_probe */
    GHashTable *first_probes; /* the first struct line_probe at each address */
    GHashTable *visits;       /* a set that owns them */
    GPtrArray *pending;       /* struct visit */
    GHashTable *shared;       /* a set of instance_line_key()s */
};

static unsigned hash_visit(const void *data)
{
    const struct visit *visit = data;
    return (visit->at->address * 31 + g_direct_hash(visit->ambiguity.last)) * 31 +
           visit->ambiguity.last_line;
}

static int is_same_visit(const void *a, const void *b)
{
    const struct visit *first = a, *second = b;
    return first->at == second->at && ambiguity_equal(&first->ambiguity, &second->ambiguity);
}

static void enqueue(struct search *search, const struct instruction *at, struct ambiguity ambiguity)
{
    struct visit visit = {.at = at, .ambiguity = ambiguity};
    if (!at || g_hash_table_size(search->visits) == MOST_VISITS ||
        g_hash_table_contains(search->visits, &visit))
        return;
    struct visit *kept = g_memdup2(&visit, sizeof(visit));
    g_hash_table_add(search->visits, kept);
    g_ptr_array_add(search->pending, kept);
}

static void pass_probes(struct search *search, struct visit *visit)
{
    const struct line_probe *end =
        (const struct line_probe *)(const void *)search->probes->data + search->probes->len;

    for (const struct line_probe *probe =
             g_hash_table_lookup(search->first_probes, KEY(visit->at->address));
         probe && probe < end && probe->site.place.address == visit->at->address; probe++) {
        const struct place *place = &probe->site.place;
        if (ambiguity_take(&visit->ambiguity, probe))
            g_hash_table_add(search->shared, instance_line_key(place->instance, place->line));
    }
}

static void visit_successors(struct search *search, struct visit visit)
{
    const struct instruction *at = visit.at;

    pass_probes(search, &visit);
    if (instruction_may_go_on(at))
        enqueue(search, code_next(search->code, at), visit.ambiguity);
    if (at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP)
        enqueue(search, code_at(search->code, at->target), visit.ambiguity);
}

static void follow_paths_from(struct search *search, uint64_t address)
{
    enqueue(search, code_at(search->code, address), (struct ambiguity){0});
    while (search->pending->len) {
        const struct visit *next =
            g_ptr_array_steal_index(search->pending, search->pending->len - 1);
        visit_successors(search, *next);
    }
}

/* Returns the ambiguous lines in the site's copy of its function, as a set of
 * instance_line_key(). */
static GHashTable *shared_lines_around(const struct site *site)
{
    const struct instance *holder = site->place.instance->function;
    g_autoptr(LinePlan) plan = line_plan_around(site);
    g_autoptr(Code) code = code_around(site->target->image->binary, holder->entry, NULL);
    g_autoptr(GHashTable) first_probes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) visits = g_hash_table_new_full(hash_visit, is_same_visit, g_free, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct search search = {.code = code,
                            .probes = plan->probes,
                            .first_probes = first_probes,
                            .visits = visits,
                            .pending = pending,
                            .shared = g_hash_table_new(NULL, NULL)};
    if (!code)
        return search.shared;

    for (unsigned i = plan->probes->len; i-- > 0;) {
        struct line_probe *probe = &g_array_index(plan->probes, struct line_probe, i);
        g_hash_table_insert(first_probes, KEY(probe->site.place.address), probe);
    }
    follow_paths_from(&search, holder->entry);
    /* The remaining code is reached through jump tables and exceptions. */
    FOR_EACH (struct line_probe, probe, plan->probes) {
        if (probe->ways_in.is_dispatched ||
            (code->has_indirect_jump && !probe->ways_in.may_be_shared))
            follow_paths_from(&search, probe->site.place.address);
    }
    return search.shared;
}

/* `searched` caches the result of shared_lines_around() for each instance. */
static bool is_on_shared_line(const struct site *site, GHashTable *searched)
{
    const struct place *place = &site->place;
    if (!place->instance || !place->line || site->is_pinned)
        return false;

    GHashTable *shared = g_hash_table_lookup(searched, place->instance);
    if (!shared && g_hash_table_size(searched) < MOST_COPIES_SEARCHED &&
        function_optimizer(place->instance->function) != OPTIMIZER_NONE) {
        shared = shared_lines_around(site);
        g_hash_table_insert(searched, (void *)place->instance, shared);
    }
    return shared && g_hash_table_contains(shared, instance_line_key(place->instance, place->line));
}

/* Returns whether it has added a note. */
static bool note_ambiguous_lines(const struct plan *plan, struct diagnostics *diagnostics)
{
    g_autoptr(GHashTable) searched =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) numbers = g_string_new(NULL);

    FOR_EACH (struct site, site, plan->sites) {
        if (!is_on_shared_line(site, searched) || !g_hash_table_add(lines, KEY(site->place.line)))
            continue;
        if (g_hash_table_size(lines) <= MOST_LINES_NAMED)
            g_string_append_printf(numbers, "%s%u", numbers->len ? ", " : "", site->place.line);
    }
    unsigned count = g_hash_table_size(lines);
    if (!count)
        return false;
    g_autofree char *message = g_strdup_printf(
        "the optimizer may have shared or moved the code of line%s %s%s, so %s may fire when "
        "another line runs, or miss a run.",
        count == 1 ? "" : "s", numbers->str, count > MOST_LINES_NAMED ? ", .." : "",
        plan->spec->point_text);
    diagnostics_add_once(diagnostics,
                         (struct diagnostic){.severity = SEVERITY_NOTE,
                                             .code = WARNING_MISSED_HITS,
                                             .message = message,
                                             .hint = "'cprobe lines' marks the hits in doubt."});
    return true;
}

static void add_note(struct diagnostics *diagnostics, const char *message, const char *hint)
{
    diagnostics_add_once(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                          .code = WARNING_MISSED_HITS,
                                                          .message = message,
                                                          .hint = hint});
}

void note_shared_lines(const struct plan *plan, struct diagnostics *diagnostics)
{
    unsigned searched = 0;

    if (note_ambiguous_lines(plan, diagnostics))
        return;
    FOR_EACH (struct site, site, plan->sites) {
        const struct place *place = &site->place;
        if (!place->instance || !place->line || site->is_pinned)
            continue;
        /* The compiler can drop or move a line table entry without leaving any sign of that. */
        if (function_optimizer(place->instance->function) != OPTIMIZER_NONE)
            return add_note(diagnostics,
                            "this code is optimized, so a probe on a line may miss a run of that "
                            "line, or fire without one.",
                            NULL);
        if (searched++ < MOST_SITES_SEARCHED && line_holds_whole_loop(site->target->image, place)) {
            g_autofree char *message = g_strdup_printf(
                "line %u holds a whole loop, so %s fires either once for the loop or once for each "
                "iteration, depending on the compiler.",
                place->line, plan->spec->point_text);
            add_note(diagnostics, message, "'cprobe lines --summary' counts the iterations.");
        }
    }
}

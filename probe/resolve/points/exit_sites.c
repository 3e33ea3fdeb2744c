#include "exit_sites.h"

#include "../target/targets_private.h"
#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "entry_links.h"
#include "exit_search.h"
#include "resolve/counterparts.h"

enum { MOST_NAMES_LISTED = 4 };

void site_use_exits(struct site *site)
{
    uint64_t past_check = go_entry_past_stack_check(site->target->image->binary, site->address);
    site->exit = EXIT_RETURN;
    if (past_check != site->address)
        site->place.address = past_check;
}

static bool is_known_at_tail_call(const struct capture *capture)
{
    enum known_value known = capture_known_value(capture);
    return capture_is_read_at_entry(capture) ||
           (known != KNOWN_NOT && known != KNOWN_TIME && known != KNOWN_DURATION);
}

/*
 * A probe finds a global relative to its own address, which does not work from another file. An
 * engine that pairs calls avoids the problem by saving the global's address at the entry.
 */
static bool is_fetched_from_library(const struct capture *capture)
{
    return capture_is_read_at_entry(capture) ||
           (!expr_contains(capture->expr, EXPR_ADDRESS) &&
            !(capture->verbatim && strchr(capture->verbatim, '@')));
}

static bool has_test_at_exit(const struct site *site)
{
    return site->test && site->test->op != EXPR_SAVED;
}

/* Returns whether any capture was withheld. */
static bool withhold_all_but(struct site *site, bool (*is_known)(const struct capture *capture))
{
    bool has_withheld = false;
    FOR_EACH (struct capture, capture, site->captures) {
        capture->is_withheld = !is_known(capture);
        has_withheld |= capture->is_withheld;
    }
    return has_withheld;
}

/* Two probes at one address fire in an unknown order. So if a function's first instruction is also
 * its exit, the exit probe reads the parameters itself, and the duration is zero. */
static void join_entry_and_exit(struct site *site)
{
    FOR_EACH (struct capture, capture, site->captures) {
        capture->is_from_entry = false;
        if (capture_known_value(capture) == KNOWN_DURATION)
            capture->expr = expr_constant(site->target->image->trees, 0);
    }
    site->link = (struct entry_link){0};
}

/* Assembly may be entered in the middle, by a neighbouring function that shares its code. */
static bool may_share_own_code(const struct site *model)
{
    const struct symbol *symbol = symbol_at(model->target->image->binary, model->address);
    if (model->place.instance)
        return instance_language(model->place.instance) == LANGUAGE_ASSEMBLY;
    return !symbol || symbol->address != model->address;
}

/* All exits use the same link to the entry, so that they can share the values that it saves. */
static struct site linked_model(const struct exit_request *request, const GArray *exits)
{
    const struct site *model = request->model;
    struct site site = *model;
    bool has_shared_exit = false;

    site.link.tracks_calls = may_share_own_code(model);
    FOR_EACH (struct call_exit, exit, exits) {
        site.link.tracks_calls |= exit->is_shared || exit->may_miss_calls ||
                                  (exit->kind == EXIT_TAIL_CALL && has_test_at_exit(model));
        has_shared_exit |= exit->is_shared;
        if (exit->target != model->target)
            site.link.home = model->target;
    }
    site_link_entry(&site);
    if (has_shared_exit && request->reports_hazards && site.link.address)
        site.link.is_direct_call = site_direct_call_test(&site);
    return site;
}

static void add_site(const struct exit_request *request, const struct site *model,
                     const struct call_exit *exit, GArray *sites)
{
    struct site site = *model;
    bool lacks_values = exit->kind == EXIT_TAIL_CALL;

    site.target = exit->target;
    site.address = exit->address;
    site.exit = exit->kind;
    site.link.is_required = exit->is_shared || may_share_own_code(model);
    site.captures = g_array_copy(model->captures);
    /* At a tail call the callee has not run yet, so the result, duration and memory are unknown. */
    if (lacks_values)
        withhold_all_but(&site, is_known_at_tail_call);
    else if (site.target != model->target && !request->capabilities->pairs_calls)
        lacks_values = withhold_all_but(&site, is_fetched_from_library);
    if (site.target == model->target && site.address == site.link.address &&
        !request->capabilities->pairs_calls)
        join_entry_and_exit(&site);

    if (lacks_values && !g_ptr_array_find(request->unfollowed, model->function, NULL))
        g_ptr_array_add(request->unfollowed, (void *)model->function);
    if (!lacks_values || !has_test_at_exit(model))
        g_array_append_val(sites, site);
    else
        site_clear(&site);
}

static GArray *refuse(const struct site *model, const char *obstacle, GError **error)
{
    return FAIL_NULL(error, ERROR_REFUSED,
                     "%s %s, so only --return-probes can see its returns, skip it.",
                     model->function, obstacle);
}

GArray *exit_sites_new(const struct exit_request *request, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) exits =
        call_exits_find(request->model->target, request->model->address, &cause);
    if (!exits)
        return refuse(request->model, cause->message, error);

    struct site model = linked_model(request, exits);
    if (model.link.tracks_calls && !model.link.address)
        return refuse(&model, "shares its exits, and has an entry that takes no probe", error);
    GArray *sites = ARRAY_OF(struct site);
    g_array_set_clear_func(sites, site_clear);
    FOR_EACH (struct call_exit, exit, exits)
        add_site(request, &model, exit, sites);
    return sites;
}

static void note_library_exit(const struct site *model, const struct site *exit,
                              struct diagnostics *diagnostics)
{
    g_autofree char *library = g_path_get_basename(exit->target->path);
    g_autofree char *message = g_strdup_printf(
        "%s ends in a jump into %s. Its return is probed there, which also slows the other callers "
        "of that code.",
        model->function, library);
    diagnostics_add_once(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                          .code = WARNING_SIDE_EFFECT,
                                                          .message = message});
}

void remark_on_exits(const struct site *model, const GArray *sites, struct diagnostics *diagnostics)
{
    if (!sites->len)
        diagnostics_warn(
            diagnostics, WARNING_MISSED_HITS, NULL, "%s never returns%s.", model->function,
            has_test_at_exit(model) ? ", or only by a tail call that --where cannot see past" : "");
    FOR_EACH (struct site, site, sites) {
        if (site->target != model->target)
            return note_library_exit(model, site, diagnostics);
    }
}

void warn_of_unfollowed_exits(const GPtrArray *unfollowed, const struct target *target,
                              struct diagnostics *diagnostics)
{
    const struct target_options *options = &target->set->options;
    bool knows_libraries =
        !options->records_whole_system && (options->recorded_pid || options->recorded_command);
    g_autoptr(GString) names = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(unfollowed->len, MOST_NAMES_LISTED); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", (const char *)unfollowed->pdata[i]);
    if (unfollowed->len > MOST_NAMES_LISTED)
        g_string_append_printf(names, " and %u more", unfollowed->len - MOST_NAMES_LISTED);
    if (unfollowed->len)
        diagnostics_warn(
            diagnostics, WARNING_OMITTED_VALUE,
            knows_libraries ? NULL : "A jump into a library is followed only with -p or a command.",
            "%s may end in a tail call that cannot be followed. What is known only "
            "at the return is then ?, and meets no --where.",
            names->str);
}

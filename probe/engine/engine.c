/* The parts of the engine interface that are the same for every engine. */
#include "engine/engine.h"

void engine_free(struct engine *engine)
{
    if (engine)
        engine->operations->free(engine);
}

struct load load_of_watched_site(const struct site *site, const struct watch *watch)
{
    if (watch->functions || site->tracepoint)
        return load_of_function_hook();
    return site_has_return_probe(site) ? load_of_return_probe(site->target, site->address)
                                       : load_of_probe(site->target, site->address);
}

struct event_set *engine_plan(struct engine *engine, struct targets *targets,
                              struct plan_request request, GError **error)
{
    unsigned earlier = request.diagnostics->list->len;
    request.capabilities = &engine->capabilities;

    for (;;) {
        struct plan *plan = plan_new(targets, &request, error);
        if (!plan)
            return NULL;
        if (!engine->operations->reconsider(engine, plan))
            return engine->operations->group(engine, plan, error);
        plan_free(plan);
        diagnostics_truncate(request.diagnostics, earlier);
    }
}

#include "engine/engine.h"

void engine_free(struct engine *engine)
{
    if (engine)
        engine->operations->free(engine);
}

static void *plan_on(const struct target *target, void *request, GError **error)
{
    return plan_new(target, request, error);
}

struct event_set *engine_plan(struct engine *engine, struct targets *targets,
                              const struct engine_request *request, GError **error)
{
    struct plan_request plan_request = {.spec = request->spec,
                                        .options = request->options,
                                        .capabilities = &engine->capabilities,
                                        .diagnostics = request->diagnostics};
    unsigned earlier = request->diagnostics->list->len;

    for (;;) {
        struct plan *plan = targets_ask(targets, request->target, request->spec->point.name,
                                        plan_on, &plan_request, error);
        if (!plan)
            return NULL;
        if (!engine->operations->reconsider(engine, plan))
            return engine->operations->group(engine, plan, error);
        plan_free(plan);
        diagnostics_truncate(request->diagnostics, earlier);
    }
}

/* What the running kernel lacks may be in one of its loaded modules. */
#include "resolve/target.h"

static bool is_running_kernel(const struct target *target)
{
    return binary_kind(target->image->binary) == BINARY_KERNEL && !target->module &&
           target->is_running;
}

void *targets_ask(struct targets *targets, struct target_request request, const char *function,
                  target_query *query, void *data, GError **error)
{
    const struct target *target = targets_get(targets, request, error);
    if (!target)
        return NULL;
    g_autoptr(GError) cause = NULL;
    void *answer = query(target, data, &cause);
    if (answer)
        return answer;

    bool may_be_in_module =
        function && is_running_kernel(target) && error_is(cause, ERROR_NOT_FOUND);
    const struct target *module = may_be_in_module ? targets_module_with(targets, function) : NULL;
    if (module)
        return query(module, data, error);
    error_pass(error, &cause);
    return NULL;
}

#include "error_chains.h"

enum { MOST_CHAINS = 64, LONGEST_CHAIN = 127 };

struct error_chains {
    GPtrArray *open; /* each a GArray of struct hooked_return, never empty; the latest last */
    bool is_after_error;
};

struct error_chains *error_chains_new(void)
{
    struct error_chains *chains = g_new0(struct error_chains, 1);
    chains->open = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    return chains;
}

void error_chains_free(struct error_chains *chains)
{
    g_ptr_array_unref(chains->open);
    g_free(chains);
}

bool may_return_error(const struct kernel_function *function)
{
    return function->takes_hook && function->result != RESULT_NONE &&
           function->result != RESULT_UNSIGNED;
}

static struct hooked_return *end_of(const GArray *chain)
{
    return &g_array_index(chain, struct hooked_return, chain->len - 1);
}

static GArray *latest_chain(const struct error_chains *chains)
{
    return chains->open->len ? chains->open->pdata[chains->open->len - 1] : NULL;
}

/* Both then come back at once, and to the same place. */
static bool was_tail_called_by(const struct hooked_return *callee, const struct hooked_return *next)
{
    bool is_same_place = !callee->return_address || callee->return_address == next->return_address;
    return is_same_place && callee->frame == next->frame && callee->error == next->error &&
           callee->function != next->function;
}

/* Arguments on the stack can make one callee of a function seem deeper than the next. */
static bool was_inside(const struct hooked_return *earlier, const struct hooked_return *next)
{
    bool has_same_caller = earlier->caller == next->caller && next->caller != next->function;
    return earlier->frame < next->frame && !has_same_caller;
}

/* A caller in between that is hooked would have been seen to pass it on, and a void one cannot. */
static bool can_reach(const struct hooked_return *callee, const struct hooked_return *next)
{
    const struct kernel_function *caller = callee->caller;
    if (callee->error != next->error || callee->is_dropped)
        return false;
    return caller == next->function || !caller ||
           (!may_return_error(caller) && caller->result != RESULT_NONE);
}

/* Ends the chains inside the call, and returns the one that it passes on; or NULL. */
static GArray *take_inner_chain(struct error_chains *chains, const struct hooked_return *next)
{
    GArray *passed = NULL;
    while (latest_chain(chains) && was_inside(end_of(latest_chain(chains)), next)) {
        GArray *chain = g_ptr_array_steal_index(chains->open, chains->open->len - 1);
        if (!passed && can_reach(end_of(chain), next))
            passed = chain;
        else
            g_array_unref(chain);
    }
    return passed;
}

/* A function of unknown type may be void, and have only left the last error in its register. */
static bool may_be_left_over(const struct error_chains *chains, const struct hooked_return *next)
{
    const struct hooked_return *last = latest_chain(chains) ? end_of(latest_chain(chains)) : NULL;
    return next->function->result == RESULT_UNKNOWN && last && last->error == next->error &&
           last->caller == next->caller && last->frame == next->frame;
}

void error_chains_take(struct error_chains *chains, struct hooked_return next)
{
    GArray *chain = latest_chain(chains);
    bool is_after_error = chains->is_after_error;

    chains->is_after_error = next.error;
    if (is_after_error && chain && was_tail_called_by(end_of(chain), &next)) {
        end_of(chain)->return_address = 0;
        end_of(chain)->caller = NULL;
    } else {
        chain = take_inner_chain(chains, &next);
        if (!chain && (!next.error || may_be_left_over(chains, &next)))
            return;
        if (chains->open->len == MOST_CHAINS)
            g_ptr_array_remove_index(chains->open, 0);
        g_ptr_array_add(chains->open, chain = chain ?: ARRAY_OF(struct hooked_return));
    }
    g_array_append_val(g_array_set_size(chain, MIN(chain->len, LONGEST_CHAIN)), next);
}

const GArray *error_chains_last(const struct error_chains *chains, unsigned error)
{
    const GArray *chain = latest_chain(chains);
    return chain && end_of(chain)->error == error ? chain : NULL;
}

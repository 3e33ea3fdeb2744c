#include "error_chains.h"

enum { MOST_CHAINS = 64, LONGEST_CHAIN = 127 };

struct error_chains {
    GPtrArray *open; /* struct error_chain, the latest last */
    struct code_questions code;
    bool is_after_error;
};

static struct error_chain *new_chain(void)
{
    struct error_chain *chain = g_new(struct error_chain, 1);
    *chain = (struct error_chain){.returns = ARRAY_OF(struct hooked_return),
                                  .doubts = ARRAY_OF(struct doubt)};
    return chain;
}

static void free_chain(void *data)
{
    struct error_chain *chain = data;
    g_array_unref(chain->returns);
    g_array_unref(chain->doubts);
    g_free(chain);
}

struct error_chains *error_chains_new(struct code_questions code)
{
    struct error_chains *chains = g_new(struct error_chains, 1);
    *chains =
        (struct error_chains){.open = g_ptr_array_new_with_free_func(free_chain), .code = code};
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

bool is_same_function(const struct kernel_function *a, const struct kernel_function *b)
{
    size_t length = a ? strcspn(a->name, ".") : 0;
    return a && length == strcspn(b->name, ".") && strncmp(a->name, b->name, length) == 0;
}

static struct hooked_return *end_of(const struct error_chain *chain)
{
    return &g_array_index(chain->returns, struct hooked_return, chain->returns->len - 1);
}

static struct error_chain *latest_chain(const struct error_chains *chains)
{
    return chains->open->len ? chains->open->pdata[chains->open->len - 1] : NULL;
}

/* After a tail call, both functions return at once and to the same address. */
static bool was_tail_called_by(const struct error_chains *chains,
                               const struct hooked_return *callee, const struct hooked_return *next)
{
    const struct code_questions *code = &chains->code;

    if (callee->frame != next->frame || callee->error != next->error ||
        callee->function == next->function)
        return false;
    return !callee->return_address ||
           (callee->return_address == next->return_address &&
            code->may_tail_call(code->state, next->function, callee->function));
}

/* Arguments on the stack can make one callee of a function seem deeper than the next. */
static bool was_inside(const struct hooked_return *earlier, const struct hooked_return *next)
{
    bool has_same_caller = earlier->caller == next->caller && next->caller != next->function;
    return earlier->frame < next->frame && !has_same_caller;
}

/* An error cannot pass unseen through a hooked caller, and cannot pass through a void one. */
static bool can_reach(const struct hooked_return *callee, const struct hooked_return *next)
{
    const struct kernel_function *caller = callee->caller;
    if (callee->error != next->error || callee->fate == FATE_DROPPED)
        return false;
    return caller == next->function || !caller ||
           (!may_return_error(caller) && caller->result != RESULT_NONE);
}

/* Whether `next` has certainly returned the result of the callee's direct caller. */
static bool returns_as_caller(const struct error_chains *chains, const struct hooked_return *callee,
                              const struct hooked_return *next)
{
    const struct code_questions *code = &chains->code;
    return is_same_function(callee->caller, next->function) ||
           (callee->caller &&
            code->passes_on(code->state, next->function, callee->caller, next->error));
}

static void add_doubt(struct error_chain *chain, const struct kernel_function *function,
                      uint64_t return_address)
{
    struct doubt doubt = {.function = function, .return_address = return_address};

    FOR_EACH (struct doubt, earlier, chain->doubts) {
        if (earlier->function == function && earlier->return_address == return_address)
            return;
    }
    g_array_append_val(chain->doubts, doubt);
}

/* The returning function may have got its error from `rival`, an earlier callee. */
static void add_rival(struct error_chain *chain, const struct error_chain *rival,
                      uint64_t return_address)
{
    add_doubt(chain, g_array_index(rival->returns, struct hooked_return, 0).function,
              return_address);
    FOR_EACH (struct doubt, doubt, rival->doubts)
        add_doubt(chain, doubt->function, return_address);
}

/* Returns the outermost candidate that it added. Its function is NULL if there is none. */
static struct doubt doubt_callers(const struct error_chains *chains, struct error_chain *chain,
                                  const struct hooked_return *next)
{
    const struct hooked_return *callee = end_of(chain);
    struct doubt doubt = {0};

    if (callee->caller && callee->fate != FATE_PASSED_ON) {
        doubt =
            (struct doubt){.function = callee->caller, .return_address = callee->return_address};
        add_doubt(chain, doubt.function, doubt.return_address);
    }
    if (!returns_as_caller(chains, callee, next)) {
        doubt = (struct doubt){.function = next->function};
        add_doubt(chain, doubt.function, doubt.return_address);
    }
    return doubt;
}

/* Ends the chains inside the call, and returns the one that it passes on; or NULL. */
static struct error_chain *take_inner_chain(struct error_chains *chains,
                                            const struct hooked_return *next)
{
    struct error_chain *passed = NULL;
    struct doubt doubt = {0};

    while (latest_chain(chains) && was_inside(end_of(latest_chain(chains)), next)) {
        struct error_chain *chain = g_ptr_array_steal_index(chains->open, chains->open->len - 1);
        bool reaches = can_reach(end_of(chain), next);
        if (reaches && !passed) {
            passed = chain;
            doubt = doubt_callers(chains, passed, next);
            continue;
        }
        if (reaches && doubt.function)
            add_rival(passed, chain, doubt.return_address);
        free_chain(chain);
    }
    return passed;
}

/* A function of unknown type may be void, with the last error still in the result register. */
static bool may_be_left_over(const struct error_chains *chains, const struct hooked_return *next)
{
    const struct hooked_return *last = latest_chain(chains) ? end_of(latest_chain(chains)) : NULL;
    return next->function->result == RESULT_UNKNOWN && last && last->error == next->error &&
           last->caller == next->caller && last->frame == next->frame;
}

void error_chains_take(struct error_chains *chains, struct hooked_return next)
{
    struct error_chain *chain = latest_chain(chains);
    bool is_after_error = chains->is_after_error;

    chains->is_after_error = next.error;
    if (is_after_error && chain && was_tail_called_by(chains, end_of(chain), &next)) {
        end_of(chain)->return_address = 0;
        end_of(chain)->caller = NULL;
    } else {
        chain = take_inner_chain(chains, &next);
        if (!chain && (!next.error || may_be_left_over(chains, &next)))
            return;
        if (chains->open->len == MOST_CHAINS)
            g_ptr_array_remove_index(chains->open, 0);
        chain = chain ?: new_chain();
        g_ptr_array_add(chains->open, chain);
    }
    g_array_set_size(chain->returns, MIN(chain->returns->len, LONGEST_CHAIN));
    g_array_append_val(chain->returns, next);
}

const struct error_chain *error_chains_last(const struct error_chains *chains, unsigned error)
{
    const struct error_chain *chain = latest_chain(chains);
    return chain && end_of(chain)->error == error ? chain : NULL;
}

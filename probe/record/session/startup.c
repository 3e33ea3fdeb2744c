#include "startup.h"

static bool pass(void *state, struct step step, GError **error)
{
    const struct startup *startup = state;
    const struct progress *progress = &startup->recording->progress;

    interrupts_defer(startup->recording->workload.output_fd);
    progress->step(progress->state, step);
    if (workload_may_begin(error))
        return true;
    /* The caller is about to close what it has attached so far. */
    undo_hand_over(startup->undo);
    return false;
}

struct checkpoint startup_checkpoint(struct startup *startup)
{
    return (struct checkpoint){.pass = pass, .state = startup};
}

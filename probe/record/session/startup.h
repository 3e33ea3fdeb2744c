/* The start-up phase, from a recording's first change to the kernel until its probes are armed. */
#pragma once

#include "record/recording.h"

struct startup {
    struct recording *recording;
    struct undo *undo;
};

/* The checkpoint reports each step, defers the stop signals, and fails once one has arrived. */
struct checkpoint startup_checkpoint(struct startup *startup);

/* The time from a recording's first change to the kernel until its probes are armed. */
#pragma once

#include "record/recording.h"

struct startup {
    struct recording *recording;
    struct undo *undo;
};

/* It reports each step as progress, defers the stop signals, and fails once one has come. */
struct checkpoint startup_checkpoint(struct startup *startup);

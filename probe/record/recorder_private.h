#pragma once

#include "binding.h"
#include "record/recorder.h"

struct recorder {
    struct recording *recording;
    struct arena *arena; /* for bindings and their names */
    bool has_stacks;
    bool names_kernel_code; /* in stacks, or in fields */

    const struct condition *condition;
    bool has_fitted_condition;
    GPtrArray *field_names; /* const char *: those of all events, until the condition fits one */
};

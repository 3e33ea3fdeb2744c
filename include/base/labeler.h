/* Turns a number into its label, as a tracepoint's print format does. */
#pragma once

#include "base/base.h"

/* An implementation embeds this at the start of its own state. */
struct labeler {
    /* Returns false, and appends nothing, if the number has no label. */
    bool (*append)(const struct labeler *labeler, GString *text, uint64_t number);
};

/* Prints weighted stacks, as the folded lines of flame graphs or as a pprof profile. */
#pragma once

#include "view_context.h"

/* pprof shows these names. */
struct profile_units {
    const char *counted;
    const char *summed, *sum_unit; /* NULL if nothing is summed */
};

struct profile_sample {
    const char *root;     /* a name outside the outermost frame; or NULL */
    const GArray *frames; /* struct frame, innermost first; or NULL */
    uint64_t count;
    amount sum; /* If the profile has sums, this is the weight of a folded line. */
};

/* The profile lasts as long as the context's arena. */
struct profile *profile_new(const struct view_context *context, struct profile_units units);
void profile_add(struct profile *profile, const struct profile_sample *sample);
/* Only pprof has comments. */
void profile_add_comment(struct profile *profile, const char *text);
/* The stream must have ended. A pprof profile gets a comment for each kind of missing event. */
void profile_finish(struct profile *profile);
/* Appends "root;outer;inner". */
void append_folded_stack(GString *text, const struct profile_sample *sample);

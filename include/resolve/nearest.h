/* "Did you mean": the few names closest to a misspelt one. */
#pragma once

#include "resolve/image.h"

enum { MOST_SUGGESTIONS = 3, MOST_CANDIDATES = 12 };

struct nearest {
    const char *wanted;
    size_t length;
    unsigned tolerance, count;
    const char *names[MOST_CANDIDATES]; /* borrowed */
    unsigned distances[MOST_CANDIDATES];
    bool has_seen_wanted;
};

struct nearest nearest_to(const char *wanted);
void nearest_consider(struct nearest *nearest, const char *name);
/* Enters a name at a distance that the caller has measured some other way. */
void nearest_rank(struct nearest *nearest, const char *name, unsigned found);
/* Only those that have code. */
void nearest_consider_functions(struct nearest *nearest, struct image *image);
/* "Did you mean a, b or c?", for the caller to free; or NULL. */
char *nearest_question(const struct nearest *nearest);
/* The same among a few names (const char *), which are listed if none is close. */
char *nearest_among(const char *wanted, const GPtrArray *names);

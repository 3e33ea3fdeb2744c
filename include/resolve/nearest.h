/* Finds the few names that are closest to a misspelt one, for a "Did you mean" hint. */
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
/* Adds a candidate whose distance the caller has measured in some other way. */
void nearest_rank(struct nearest *nearest, const char *name, unsigned found);
/* Considers the name of each function that has code in the image. */
void nearest_consider_functions(struct nearest *nearest, struct image *image);
/* Returns "Did you mean a, b or c?", or NULL if no name is close. The caller frees it. */
char *nearest_question(const struct nearest *nearest);
/* Returns that question for a few names (const char *). If none is close, it lists them instead. */
char *nearest_among(const char *wanted, const GPtrArray *names);

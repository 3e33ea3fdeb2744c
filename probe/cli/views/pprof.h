/* Writes pprof's profile format: a protocol buffer, compressed with gzip. */
#pragma once

#include "base/arena.h"

/* It lasts as long as the arena. */
struct pprof *pprof_new(struct arena *arena);
/* The last type is the one that tools show by default. */
void pprof_add_sample_type(struct pprof *pprof, const char *type, const char *unit);
/* `root` and `frames` are as in a struct profile_sample. There is one value for each type. */
void pprof_add_sample(struct pprof *pprof, const char *root, const GArray *frames,
                      const int64_t *values);
/* Tools show the comments above the samples. */
void pprof_add_comment(struct pprof *pprof, const char *text);
void pprof_append_file(const struct pprof *pprof, GString *file);

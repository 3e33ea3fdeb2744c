/* Translates a capture into the kernel's fetch-argument syntax. */
#pragma once

#include "resolve/site.h"
#include "tracefs/probes.h"

/*
 * Returns "FETCH:TYPE", for the caller to free. The error is ERROR_NEEDS_TRACE if capture_split()
 * would work, and ERROR_NEEDS_BPF if only a BPF program would.
 */
char *capture_fetch(const struct kernel_features *features, const struct site *site,
                    const struct capture *capture, GError **error);

enum { MOST_INPUTS = 16 };

/*
 * A capture as raw inputs for the kernel to fetch, and the arithmetic that cprobe then does on
 * them.
 */
struct split_capture {
    GPtrArray *inputs;       /* "FETCH:TYPE" for each. The caller frees the array. */
    const struct expr *expr; /* Register N stands for input N. */
};

bool capture_split(const struct kernel_features *features, const struct site *site,
                   const struct capture *capture, struct split_capture *parts, GError **error);

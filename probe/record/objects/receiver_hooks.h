/* Subscribes to the kernel functions that `follow` looks in, through as few hooks as it can. */
#pragma once

#include "record/objects.h"
#include "resolve/object_probes.h"

struct receiver_hooks;

/* The recording's stream owns the result. */
struct receiver_hooks *receiver_hooks_new(const struct object_recording *request,
                                          struct recorder *recorder);
void receiver_hooks_add(struct receiver_hooks *hooks, const struct object_probe *probe,
                        const struct subscription *subscription);
/* Call it after the last one has been added. It warns of the functions that cannot be probed. */
void receiver_hooks_finish(struct receiver_hooks *hooks);
/* Returns the probe that a hit is of, whether or not it came through a hook. */
const struct object_probe *receiver_of_hit(const struct object_recording *request,
                                           const struct event *hit);

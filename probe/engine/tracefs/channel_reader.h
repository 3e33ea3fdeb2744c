/* Reading a recording's channels, from when their probes go live until they are gone. */
#pragma once

#include "channels.h"

/* The channels must be defined. */
struct reception *reception_open(struct channels *channels, const struct attachment *attachment,
                                 GError **error);
void reception_close(struct reception *reception);

/* As the engine's operations of the same names. */
int reception_descriptor(const struct reception *reception);
void reception_drain(struct reception *reception, const struct hit_sink *sink);
void reception_measure(struct reception *reception, struct load_reading *reading);
struct sampler *reception_sampler(const struct reception *reception);
uint64_t reception_stop(struct reception *reception);
void reception_finish(struct reception *reception, const struct hit_sink *sink);
void reception_drain_until(struct reception *reception, uint64_t time, const struct hit_sink *sink);
GArray *reception_decode(struct reception *reception, const struct event_format *format,
                         struct bytes record);
void reception_catch_up(struct reception *reception, uint64_t time, const struct hit_sink *sink);

/* Measures the overhead of channels, and removes sites to reduce it. engine.h has the contract. */
#pragma once

#include "channels.h"

/* `scope` is that of the attachment. */
void channels_measure(struct channels *channels, const struct sampler_options *scope,
                      double hits_per_sample, struct load_reading *reading);
bool channels_withdraw(struct channels *channels, struct sampler *sampler, const bool *is_off);
bool channels_restore(struct channels *channels, struct sampler *sampler, const bool *is_off,
                      const struct attachment *attachment, GError **error);

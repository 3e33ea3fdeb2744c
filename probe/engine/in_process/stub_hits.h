/* Turns the stubs' records into hits. */
#pragma once

#include "raw_inputs.h"
#include "ring_merger.h"

/* A site that the engine has been given. A record names it by its index. */
struct engine_site {
    struct site site; /* first, for site_clear() */
    struct watch watch;
    struct raw_layout layout;
    bool is_patched;
    uint64_t hits, measured_hits;
};

struct stub_decoder *stub_decoder_new(GArray *sites);
void stub_decoder_free(struct stub_decoder *decoder);

/* The hits go to `*sink`, which may change between deliveries. */
struct record_sink stub_decoder_sink(struct stub_decoder *decoder,
                                     const struct hit_sink *const *sink);
/* Tells the decoder of a mapping of code, for the captures that read code. */
void stub_decoder_note_code(struct stub_decoder *decoder, const struct task_note *mapping);
/* The estimated cost of one hit. */
uint64_t stub_decoder_hit_nanoseconds(const struct stub_decoder *decoder);

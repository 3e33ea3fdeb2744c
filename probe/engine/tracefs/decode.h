/* Decodes the bytes of a trace record into typed values. */
#pragma once

#include "fetch_layouts.h"

typedef struct decoder {
    struct kernel_names kernel;
    uint64_t slide;     /* The KASLR offset, or SLIDE_UNKNOWN. */
    GArray *data;       /* struct datum: the result, which is valid until the next record. */
    GPtrArray *scratch; /* It owns the result's elements and symbol names. */
} Decoder;

struct decoder *decoder_new(struct kernel_names kernel, uint64_t slide);
void decoder_free(struct decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_free)

/* Produces one datum for each of the format's fields. */
void decode_event(struct decoder *decoder, const struct event_format *format, struct bytes record);
/* Produces one datum for each of a site's captures. */
void decode_site(struct decoder *decoder, const struct layout *layout,
                 const struct event_format *format, struct bytes record);

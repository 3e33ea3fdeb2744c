/* From a record's bytes to typed values. */
#pragma once

#include "fetch_layouts.h"

typedef struct decoder {
    struct kernel_names kernel;
    uint64_t slide;     /* the running kernel's addresses less its vmlinux's, or SLIDE_UNKNOWN */
    GArray *data;       /* struct datum: the result, which lasts until the next record */
    GPtrArray *scratch; /* owns its elements and names */
} Decoder;

struct decoder *decoder_new(struct kernel_names kernel, uint64_t slide);
void decoder_free(struct decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_free)

/* One datum for each of the format's own fields. */
void decode_event(struct decoder *decoder, const struct event_format *format, struct bytes record);
/* One for each of a site's captures. */
void decode_site(struct decoder *decoder, const struct layout *layout,
                 const struct event_format *format, struct bytes record);

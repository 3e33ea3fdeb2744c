/*
 * What each table's rows hold. A member that a later version of the format added is read only from
 * files of that version.
 *
 * A change to any of these functions needs a new version, and a way to read the old one. Whatever
 * they read without failing is safe to give to any view.
 */
#pragma once

#include "codec.h"
#include "stream/event_stream.h"

/* An enumeration is stored with its enumerators, so that a report's expressions can name them. */
struct stored_enumeration {
    const char *name;
    bool is_signed;
    unsigned size;
    GArray *enumerators; /* struct enumerator */
};

/* A frame is stored as a reference to its code and object, with its own address. */
struct stored_code {
    struct code_frame code;
    const char *object;
};

void transfer_header(struct codec *codec, struct stream_header *header);
void transfer_enumeration(struct codec *codec, struct stored_enumeration *enumeration);
void transfer_code(struct codec *codec, struct stored_code *code);
/* Takes and returns `*count` struct frames. */
const struct frame *transfer_frames(struct codec *codec, const struct frame *frames,
                                    unsigned *count);
/* A task is an origin's ids and name. */
void transfer_task(struct codec *codec, struct origin *task);
void transfer_site(struct codec *codec, struct event_site *site);
void transfer_message(struct codec *codec, struct diagnostic *message);
/* It cannot be a tally, since a run that saves its events does not let the kernel count them. */
void transfer_event(struct codec *codec, struct event *event);

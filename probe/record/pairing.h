/* Keeping what was seen at a function's entry until its return. The frame's address pairs them. */
#pragma once

#include "recorder_private.h"

/*
 * These two are false if the call is nested too deep for the kernel to report its return.
 * `record` is NULL for a call that --where has turned down.
 */
bool pairing_save_parameters(struct task *task, const struct binding *entry, uint64_t frame,
                             const struct sample *sample, const struct raw_record *record);
bool pairing_save_return_address(struct task *task, uint64_t frame, uint64_t return_address);

/* The call that `entry` saved in this very frame, or NULL. */
struct pending_call *pairing_find(struct task *task, const struct binding *entry, uint64_t frame);
/* `call` may be NULL. */
void pairing_forget(struct task *task, const struct pending_call *call);
/*
 * `gaps` counts the gaps in the samples so far. A call may have ended in one, and another begun in
 * the same frame, so all that was saved before the last is dropped.
 */
void pairing_heed_gaps(struct task *task, unsigned gaps);

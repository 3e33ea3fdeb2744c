/*
 * Changes to tracefs that must not outlive this process, however it ends.
 *
 * Each step is written to a journal before its change is made. A janitor process waits for this
 * one to die, and then plays back what the journal still holds, last step first. If the janitor is
 * killed too, the next run finds the journal unlocked and does the same.
 *
 * The kernel takes minutes to remove thousands of kprobes. Such a revert is handed over to the
 * janitor, so that this process can stop waiting for it when a signal comes.
 */
#pragma once

#include "tracefs/tracefs.h"

typedef struct undo Undo;

/* `lock`, unless it is -1, is a descriptor that the janitor keeps open until it has finished. */
struct undo *undo_begin(const struct tracefs *tracefs, int lock, GError **error);
/* Keeps the changes so far. */
void undo_commit(struct undo *undo);
/* Reverts the changes so far. Like the hand-over below, it does nothing for NULL. */
bool undo_revert(struct undo *undo, GError **error);

void undo_expect_slow_revert(struct undo *undo);
/*
 * Does nothing unless a slow revert is expected. The janitor then gets a reference to each of this
 * process's perf events and BPF links, so closing them here takes no time. They must be closed
 * before undo_revert(), and no more changes may be made.
 */
void undo_hand_over(struct undo *undo);
/* Returns whether a signal made undo_revert() return while the janitor was still working. */
bool undo_is_left_to_janitor(const struct undo *undo);

/* Reverts whatever is left, and stops the janitor. */
void undo_end(struct undo *undo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Undo, undo_end)

enum undo_action { UNDO_APPEND = 'A', UNDO_SET = 'S', UNDO_REMOVE_FOLDER = 'R' };

bool undo_note(struct undo *undo, enum undo_action action, const char *path, const char *text,
               GError **error);
/* Writes a setting's current value to the journal. */
bool undo_remember(struct undo *undo, const char *path, GError **error);
/* Journals a setting's value and then changes it. Does nothing if it already has the new value. */
bool undo_set(struct undo *undo, const char *path, const char *value, GError **error);
/* Creates a tracing instance, and returns its path with a final slash. */
char *undo_make_instance(struct undo *undo, GError **error);
/* Returns an identifier that is unique to this run. It names the run's instance and probe group. */
const char *undo_run_name(const struct undo *undo);
bool is_run_name(const char *name);

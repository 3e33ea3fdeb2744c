/*
 * Turns a call's hits into the events of its lines, with the variables that each has changed. The
 * events are held back until the outermost call ends, so that each call is shown in one piece.
 */
#pragma once

#include "record/recording.h"
#include "variable_changes.h"

typedef struct line_log LineLog;

struct line_log_options {
    enum verdict_time verdict_time;
    GHashTable *sites; /* from add_sites_of_line_plan() */
    bool is_timed;
};

/* The log counts in the recording's result what it leaves out. */
struct line_log *line_log_new(struct recording *recording, struct line_log_options options,
                              GError **error);
void line_log_free(struct line_log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineLog, line_log_free)

/* `outer` is the thread's innermost call, or NULL. A hit on a line means that the entry was missed.
 */
struct logged_call *line_log_begin_call(struct line_log *log, struct logged_call *outer,
                                        const struct line_hit *hit);
void line_log_add_line(struct line_log *log, struct logged_call *call, const struct line_hit *hit);
/* For a call that ends without a hit: says when that was, or that it is not known. */
void line_log_note_time(struct logged_call *call, uint64_t time);
void line_log_forget_times(struct logged_call *call);
/* Takes a stretch for which the call's thread was waiting. */
void line_log_add_wait(struct logged_call *call, const struct event *stretch);
/* Frees the call. `hit` is NULL unless an exit was seen. */
void line_log_end_call(struct line_log *log, struct logged_call *call, const struct line_hit *hit,
                       enum call_ending ending);
/* Takes an event about the recording. After a gap, every open call must be ended. */
void line_log_pass_on(struct line_log *log, const struct event *event);
/* How many calls have ended that --where did not reject. */
uint64_t line_log_finished_calls(const struct line_log *log);

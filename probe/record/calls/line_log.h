/* Whole calls with their lines: held back until they end, so that each is shown in one piece. */
#pragma once

#include "record/line_hits.h"

/* A change that cannot be put down to one line. */
struct late_change {
    const struct datum *value;
    struct line_pair between;
};

struct line_entry {
    enum line_probe_kind kind;
    const struct line_probe *probe; /* for a return, that of its call */
    struct origin origin;
    unsigned depth; /* how many calls that are shown lie round its own */
    /* The variables that a line has changed; or else the parameters. */
    const struct datum *values;
    unsigned value_count;
    bool missed_entry; /* of a call, and of its return */
    /* Of a line: */
    const struct late_change *late_changes;
    unsigned late_change_count;
    bool is_ambiguous; /* the code that ran may have been another line's */
    /* Of a return: */
    const struct datum *result; /* NULL if there is none */
    enum call_ending ending;
    uint64_t duration, overhead; /* the second is the part that probes are estimated to take */
    bool meets_gap;              /* it ends here because events were lost */
};

struct line_log_options {
    enum verdict_time verdict_time;
    uint64_t most_calls;          /* 0 for no limit */
    struct memory_budget *budget; /* for the entries that are held back */
    void (*show)(void *state, const struct line_entry *entry);
    void (*lost)(void *state, uint64_t count);
    void *state;
};

typedef struct line_log LineLog;

struct line_log *line_log_new(const struct line_log_options *options, GError **error);
void line_log_free(struct line_log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineLog, line_log_free)

struct line_sink line_log_sink(struct line_log *log);
/* How many calls --where has rejected. */
uint64_t line_log_rejected(const struct line_log *log);
/* How many lines were left out of calls that ran too many to hold until --where could decide. */
uint64_t line_log_overflow(const struct line_log *log);

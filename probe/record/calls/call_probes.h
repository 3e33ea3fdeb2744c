/* The probes on a traced function's entry and exits, and what each records. */
#pragma once

#include "call_follower.h"
#include "record/recorder.h"
#include "resolve/call_plan.h"

/* These fields identify the caller at a function's entry. */
enum caller_field { CALLER_RETURN_ADDRESS, CALLER_CODE, CALLER_FIELDS };

void append_caller_captures(GArray *captures, const struct site *entry);
/* Sets the entry's return address, and whether the function is a signal handler. */
void read_caller_fields(const struct datum *fields, const struct site *site,
                        struct call_entry *entry);

/* An entry has its parameters, the parts of --where, these fields, and then the caller's. An exit
 * has only these. */
enum call_field { CALL_FRAME, CALL_RESULT, CALL_WHOLE_RESULT, EXIT_FIELDS };
enum { ENTRY_FIELDS = (int)EXIT_FIELDS + (int)CALLER_FIELDS };

/* The tag of each event. */
struct call_probe {
    const struct traced_function *function;
    bool is_entry;
    const struct function_exit *exit; /* or NULL; an entry may be an exit as well */
};

void call_probes_add(struct recorder *recorder, const struct traced_function *function);

/* The probes on a traced function's entry and exits, and what each records. */
#pragma once

#include "record/recorder.h"
#include "resolve/call_plan.h"

/* The fields that follow an entry's parameters. An exit has only the first three. */
enum call_field {
    CALL_FRAME,
    CALL_RESULT,
    CALL_WHOLE_RESULT,
    CALL_RETURN_ADDRESS,
    CALL_CODE_AT_RETURN_ADDRESS
};
enum { EXIT_FIELDS = 3, ENTRY_FIELDS = 5 };

/* The tag of each event. */
struct call_probe {
    const struct traced_function *function;
    bool is_entry;
    const struct function_exit *exit; /* or NULL; an entry may be an exit as well */
};

void call_probes_add(struct recorder *recorder, const struct traced_function *function);

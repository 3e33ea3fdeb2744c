/* Evaluates an argument of a print format, as parsed by libtraceevent, for one field's value. */
#pragma once

#include "tracefs/event_format.h"

#include <traceevent/event-parse.h>

struct field_value {
    const struct format_field *field;
    uint64_t number;
};

/* Both return false if the argument has a part that they cannot evaluate, such as an enumerator. */
bool print_argument_number(const struct tep_print_arg *argument, struct field_value value,
                           uint64_t *result);
bool print_argument_append(GString *text, const struct tep_print_arg *argument,
                           struct field_value value);

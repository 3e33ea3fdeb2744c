/* The arguments of a print format, as libtraceevent parses them, for a value of one field. */
#pragma once

#include "tracefs/event_format.h"

#include <traceevent/event-parse.h>

struct field_value {
    const struct format_field *field;
    uint64_t number;
};

/* These two are false if it has a part that they do not know, such as an enumerator's name. */
bool print_argument_number(const struct tep_print_arg *argument, struct field_value value,
                           uint64_t *result);
bool print_argument_append(GString *text, const struct tep_print_arg *argument,
                           struct field_value value);

/* The labels of the times, addresses and byte slices of Go's and Rust's libraries. */
#pragma once

#include "value/datum.h"

/* Returns false, with nothing appended, if a part was not read or the value has no such label. */
bool append_library_label(GString *text, const struct datum *datum);

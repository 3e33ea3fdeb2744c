/*
 * A --where filter, judged by cprobe itself. The kernel compares a value that it could not read as
 * if it were a number; here such a comparison is neither true nor false.
 */
#pragma once

#include "record/event.h"

struct condition;

/* NULL if the text uses more of the kernel's filter language than comparisons of fields. */
struct condition *condition_parse(const char *text);
void condition_free(struct condition *condition);
/* Whether it is true whatever the unread values were. `data` holds struct datum. */
bool condition_holds(const struct condition *condition, const GArray *data,
                     const struct origin *origin);

/* Saying what the probes cost, and what the overhead limit has done about it. */
#pragma once

#include "../output/json.h"
#include "record/recording.h"

/* How the results can carry a remark between their lines, if they can. */
enum remark_format { REMARKS_AS_TEXT, REMARKS_AS_JSON, REMARKS_NOT_AT_ALL };

/* The first few of these strings, or with -v all of them, for the caller to free. */
char *list_of_names(const GPtrArray *names);
/* Takes the value of --max-overhead. */
bool overhead_take_option(const char *value, struct workload_options *options, GError **error);
void show_throttling(const struct throttling *throttling, enum remark_format format);
void say_overhead(const struct recording_result *result);
/*
 * "about 90% probe cost", for the caller to free; or NULL unless that is a tenth of the duration
 * and is noticeable. Less is noticeable to a user who has asked for calls as short as `least_time`.
 */
char *overhead_remark(uint64_t overhead, uint64_t duration, uint64_t least_time);
/* Marks a result that lacks hits of the probe with this name, or with NULL of any probe. */
void json_mark_incomplete(json_object *object, const struct recording_result *result,
                          const char *name);

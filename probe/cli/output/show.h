/* Values, stacks and losses, in text and in JSON. */
#pragma once

#include "json.h"
#include "output.h"
#include "record/call_sink.h"

/* printf() would cost more than the rest of an event. `width` pads on the left with `pad`. */
void append_decimal(GString *text, uint64_t number, unsigned width, char pad);
void append_datum(GString *text, const struct datum *datum);
void append_blanks(GString *text, size_t count);
/* `width` blanks for each level. Past 40 levels, the depth is given as a number instead. */
void append_indentation(GString *line, unsigned depth, unsigned width);
/* Each as "name=value". */
void append_fields(GString *text, const struct datum *fields, unsigned count,
                   const char *separator);
const char *call_ending_name(enum call_ending ending);
/* A line for each struct frame. */
void append_stack(GString *text, const GArray *stack);
/* A name for a flame graph, in which ';' parts the frames. */
void append_folded_name(GString *text, const char *name);
/* "outer;inner" */
void append_folded_stack(GString *text, const GArray *stack);

json_object *json_datum(const struct datum *datum);
json_object *json_fields(const struct datum *fields, unsigned count);
/* In the shape of the datum, as far as anything in it has a label; else NULL. */
json_object *json_label(const struct datum *datum);
/* The fields under `key`, and beside them `labels` and `cut`, if there are any. */
void json_put_fields(json_object *object, const char *key, const struct datum *fields,
                     unsigned count);
/* `value` is NULL for void. */
void json_put_return(json_object *object, uint64_t duration, const struct datum *value,
                     const char *ending);
json_object *json_frame(const struct code_frame *frame, const char *object, uint64_t address);
json_object *json_stack(const GArray *stack);
/* An object with the keys that every event begins with. */
json_object *json_event_head(const struct origin *origin, const char *name);
/* `kind` is "overflow" or "missed". Prints nothing for a count of 0. */
void print_json_loss(const char *kind, uint64_t count);

/* The pieces that views print: values, stacks and losses, in text and in JSON. */
#pragma once

#include "../output/output.h"
#include "base/digits.h"
#include "stream/datum_json.h"

void append_datum(GString *text, const struct datum *datum);
/* Appends each field as "name=value". */
void append_fields(GString *text, const struct datum *fields, unsigned count,
                   const char *separator);
/* Returns the decimal digits, for the caller to free. */
char *spell_amount(amount value);
bool exceeds_64_bits(amount value);
json_object *json_amount(amount value);
void append_blanks(GString *text, size_t count);
/* Appends `width` blanks for each level. Past 40 levels, the depth is given as a number instead. */
void append_indentation(GString *line, unsigned depth, unsigned width);
/* Appends a line for each frame. */
void append_stack(GString *text, const struct stack *stack);

/* `value` is NULL for void. */
void json_put_return(json_object *object, uint64_t duration, const struct datum *value,
                     const char *ending);
json_object *json_frame(const struct code_frame *frame, const char *object, uint64_t address);
json_object *json_stack(const struct stack *stack);
json_object *json_wait_cause(const struct wait_cause *cause);
/* Returns an object with the keys that every event begins with. */
json_object *json_event_head(const struct origin *origin, const char *name);
/* `kind` is "overflow", "missed" or "full". Nothing is printed for a count of 0. */
void print_json_loss(const char *kind, uint64_t count);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

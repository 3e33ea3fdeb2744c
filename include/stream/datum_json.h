/* Recorded values as JSON, and the spellings that text shares with that. */
#pragma once

#include "base/json.h"
#include "stream/event.h"

/* Spells a float with the fewest digits that read back as the same number. */
void spell_real(const struct datum *datum, char text[static G_ASCII_DTOSTR_BUF_SIZE]);
/* Returns the decimal digits, for the caller to free; or NULL if a word could not be read. */
char *spell_wide_integer(const struct datum *words);
/* Returns the label, for the caller to free; or NULL if it has none. */
char *label_of(const struct datum *datum);

json_object *json_datum(const struct datum *datum);
json_object *json_fields(const struct datum *fields, unsigned count);
/* Returns the labels in the shape of the datum, or NULL if nothing in it has one. */
json_object *json_label(const struct datum *datum);
/* Returns those labels by the names of the fields, or NULL if no field has one. */
json_object *json_labels(const struct datum *fields, unsigned count);
/* Puts the fields under `key`, and beside them `labels` and `cut` if there are any. */
void json_put_fields(json_object *object, const char *key, const struct datum *fields,
                     unsigned count);
/* Appends "name":value. For most values it is much faster than building an object. */
void append_json_member(GString *text, const char *name, const struct datum *datum);

/* From a spec's arguments to the fields that one site records. */
#pragma once

#include "dwarf/value.h"
#include "points.h"
#include "resolve/plan.h"

struct argument_site {
    struct fetch_site fetch;
    const struct spot *spot;
    struct place place; /* whose variables count: the spot's, perhaps past the prologue */
    bool is_recorded;   /* cprobe reads the events itself, and can finish values */
};

struct argument_site argument_site_for(const struct target *target, const struct spec *spec,
                                       const struct spot *spot, const struct plan_options *options,
                                       bool reads_variables);

/* Why something that was asked for is not among the fields. */
struct omission {
    const char *name;
    int argument; /* as in a field */
    GError *reason;
};

GArray *omissions_new(void);
/* Appends fields and omissions. False, with an error, for a fault in the spec itself. */
bool arguments_resolve(const struct argument_site *site, const struct spec *spec, GArray *fields,
                       GArray *omissions, GError **error);

/* Types a value; `cast` may be NULL. ERROR_UNAVAILABLE has a reason that completes "it ...". */
bool field_from_value(const struct argument_site *site, struct value value, const char *cast,
                      struct field *field, GError **error);
/* The same for a fetch in the kernel's own syntax. */
bool field_from_raw(const struct argument_site *site, const struct argument *argument,
                    struct field *field, GError **error);
void field_set_number(struct image *image, struct field *field, enum field_form form,
                      unsigned size);
/* Sets what a raw fetch's type tells. */
void field_set_raw_type(struct image *image, struct field *field, const char *type);
/* Keeps the cast of a raw fetch within the value that its register holds. */
bool field_fit_raw_type(struct image *image, const struct value *value, const char *cast,
                        struct field *field, GError **error);
/* Whether the kernel, or in a recording cprobe, can deliver it. */
bool field_is_deliverable(const struct argument_site *site, const struct field *field,
                          GError **error);

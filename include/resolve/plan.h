/*
 * A plan is a spec resolved against a target. Making one changes nothing on the system, and any
 * engine can run it.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"
#include "spec/spec.h"

enum { MOST_SITES = 200000 };

struct plan_options {
    bool no_inlines;
    bool lists_each_omission;     /* warn about each omission instead of summarizing them */
    bool uses_return_probes;      /* use uretprobes instead of probing a function's exits */
    bool compares_memory;         /* read memory at entry and return; see counterparts.h */
    bool shows_tracepoint_fields; /* a tracepoint's spec without arguments records its fields */
    unsigned followed_pointers;   /* the levels of --deref */
    unsigned most_sites;          /* 0 for MOST_SITES */
    const struct condition *condition; /* or NULL */
    /*
     * More struct arguments, or NULL. They may refer to the fields, and their captures come last.
     */
    const GPtrArray *extras;
    const GArray *extra_fields;   /* struct field: further names for the extras; or NULL */
    struct extra_use *extra_uses; /* one for each of `extras`, filled in by planning; or NULL */
};

/* A value that was asked for, and that some sites lack. */
struct omission {
    const char *name;
    unsigned sites;
};

typedef struct plan {
    /*
     * The target of the first site. Either all sites are in the kernel, or all are in user space.
     */
    const struct target *target;
    const struct spec *spec;
    GArray *sites; /* struct site, in the order in which to place them; never empty */
    const char *labelled_name, *label; /* of the capture that has a label; or both NULL */
    GArray *omissions;                 /* struct omission */
    GError *condition_trouble;         /* why some site has no test, or NULL */
} Plan;

struct plan_request {
    struct target_request target;
    const struct spec *spec;
    struct plan_options options;
    const struct capabilities *capabilities;
    struct diagnostics *diagnostics; /* is added to even if planning fails */
};

/* Plans over all the targets that the request covers. They and the spec must outlive the plan. */
struct plan *plan_new(struct targets *targets, const struct plan_request *request, GError **error);
void plan_free(struct plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

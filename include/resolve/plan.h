/* A spec resolved against a target. Making a plan touches nothing, and any engine can run one. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"
#include "spec/spec.h"

enum { MOST_SITES = 200000 };

struct plan_options {
    bool no_inlines;
    bool lists_each_omission;          /* in a warning of its own, where one would sum them up */
    bool uses_return_probes;           /* in a program's recording too, in place of its exits */
    bool compares_memory;              /* A return reads it at both times: see counterparts.h. */
    unsigned most_sites;               /* 0 for MOST_SITES */
    const struct condition *condition; /* or NULL */
    /* More struct arguments, which may name the fields, and whose captures come last; or NULL. */
    const GPtrArray *extras;
    struct extra_use *extra_uses; /* one for each of those, which planning fills in; or NULL */
};

/* A value that some sites go without. */
struct omission {
    const char *name;
    unsigned sites;
};

typedef struct plan {
    const struct target
        *target; /* that of its first site; the others are of the same side of the kernel */
    const struct spec *spec;
    GArray *sites; /* struct site, in the order in which to set them; never empty */
    const char *labelled_name, *label; /* of the capture that has a label; or both NULL */
    GArray *omissions;                 /* struct omission */
    GError *condition_trouble;         /* why some site has no test, or NULL */
} Plan;

struct plan_request {
    struct target_request target;
    const struct spec *spec;
    struct plan_options options;
    const struct capabilities *capabilities;
    struct diagnostics *diagnostics; /* gains some whether a plan is made or not */
};

/* Over all the targets that the request stands for. They and the spec must outlive the plan. */
struct plan *plan_new(struct targets *targets, const struct plan_request *request, GError **error);
/* What text shows for a field of this name. */
const char *plan_label_of(const struct plan *plan, const char *name);
void plan_free(struct plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

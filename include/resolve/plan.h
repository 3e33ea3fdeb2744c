/* A spec resolved against a target. Making a plan touches nothing: -D, --add, check and trace share
 * it. */
#pragma once

#include "dwarf/statements.h"
#include "resolve/fields.h"
#include "resolve/spec.h"

enum { MOST_SITES = 200000 };

struct plan_options {
    struct kernel_features features;
    bool is_recorded; /* for a recording, which can finish what the kernel cannot compute */
    bool no_inlines;
    unsigned most_sites; /* 0 for MOST_SITES */
};

struct site {
    uint64_t address;
    struct place
        place; /* where its values are described; `address` differs if the probe had to move */
    uint64_t semaphore; /* a link address, or 0 */
    GArray *fields;
};

/* Sites whose fields have the same names and types. */
struct plan_event {
    char *group, *name;
    const char *function;
    bool is_sibling; /* it shares its wished-for name with an earlier event of the plan */
    GArray *sites;
};

/* A field that some sites go without. */
struct gap {
    const char *name;
    unsigned sites;
};

typedef struct plan {
    const struct target *target;
    const struct spec *spec;
    struct plan_options options;
    GPtrArray *events;
    GArray *gaps;
    unsigned site_count;
} Plan;

/* Appends to `warnings` whether it succeeds or not. The spec and target must outlive the plan. */
struct plan *plan_new(const struct target *target, const struct spec *spec,
                      const struct plan_options *options, GPtrArray *warnings, GError **error);
/* The same; but what the running kernel lacks is also looked for in its loaded modules. */
struct plan *plan_for_request(struct targets *targets, struct target_request request,
                              const struct spec *spec, const struct plan_options *options,
                              GPtrArray *warnings, GError **error);
void plan_free(struct plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/*
 * Makes the events' names unique among the plans, and in `tracefs` unless that is NULL. Without
 * `force`, a name that is taken is an error rather than a reason for a suffix.
 */
bool plans_settle_names(GPtrArray *plans, const struct tracefs *tracefs, bool force,
                        GError **error);
/* Defines every site, or none. `interrupted` is asked between sites. */
bool plans_apply(GPtrArray *plans, const struct tracefs *tracefs, bool (*interrupted)(void),
                 GError **error);

/* Whether its definitions depend on the features' `file_offset_factor`. */
bool plan_uses_file_offsets(const struct plan *plan);
/* The line for kprobe_events or uprobe_events. */
char *site_definition(const struct plan *plan, const struct plan_event *event,
                      const struct site *site);
/* The PLACE in such a line. */
char *site_place(const struct target *target, uint64_t address, uint64_t semaphore);
/* "getname_flags.part.0+111" */
char *site_label(struct image *image, uint64_t address);
/* Text cut and mended to be a C identifier. */
char *identifier_from(const char *text, size_t most_length);

/* What `why` and `graph --values` share: a recorder that hooks the kernel's functions. */
#pragma once

#include "../stacks/symbolizer.h"
#include "module_watch.h"
#include "record/recorder.h"
#include "resolve/kernel_functions.h"

typedef struct function_hooks {
    struct recorder *recorder;
    struct symbolizer *symbolizer; /* the recorder's */
    const struct target *kernel;
    GArray *functions; /* struct kernel_function */
    struct function_set set;
    struct module_watch *modules;
} FunctionHooks;

struct function_hooks_request {
    const char *what, *hint; /* for a kernel that has no such hooks */
    enum function_gate gate;
    const struct plan_options *options; /* for the recorder; or NULL */
};

/* It opens the recording, with the BPF engine. */
struct function_hooks *function_hooks_new(struct recording *recording,
                                          const struct function_hooks_request *request,
                                          GError **error);
void function_hooks_free(struct function_hooks *hooks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionHooks, function_hooks_free)

/*
 * Maps each struct kernel_function that the glob matches to the name that matched. A function
 * matches by any of its names, and a name also matches its clones. It fails if there is none.
 */
bool function_hooks_choose(const struct function_hooks *hooks, const char *glob, GHashTable *chosen,
                           GError **error);
/* `gate_bits` go into the hook's BPF cookie. */
void function_hooks_add(struct function_hooks *hooks, const struct kernel_function *function,
                        unsigned gate_bits);

enum hook_side { AT_ENTRIES, AT_RETURNS };

/* What each hit records. Its fields are the registers and then the values. */
struct hook_fields {
    const uint8_t *registers; /* This array is also the tag of the hits. */
    unsigned register_count;
    const GArray *values; /* struct capture; or NULL */
};

void function_hooks_subscribe(struct function_hooks *hooks, enum hook_side side,
                              struct hook_fields fields);
/* Returns a tree that is true in the hook of this function. */
const struct expr *function_hooks_test_for(const struct function_hooks *hooks,
                                           const struct kernel_function *function);
/* Calls recorder_run(), and then warns of each module that was loaded too late to be hooked. */
bool function_hooks_run(struct function_hooks *hooks, struct event_sink *sink,
                        const struct run_options *options, GError **error);
const struct kernel_function *function_of_event(const struct function_hooks *hooks,
                                                const struct event *event);
/* Computes a capture from the registers that a hit has recorded. */
struct datum hooked_value(const struct event *event, unsigned register_count,
                          const struct capture *capture);

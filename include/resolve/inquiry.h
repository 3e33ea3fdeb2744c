/*
 * Runs a query on every target that a request covers. A request for the kernel covers the running
 * kernel and its loaded modules. In a recording, a name that they lack is then looked up in the
 * traced program and its libraries.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/target.h"
#include "spec/spec.h"

enum sought_kind {
    SOUGHT_FUNCTION, /* including its inlined copies */
    SOUGHT_SYMBOL,   /* the search stops at the first target that has it */
    SOUGHT_FILE,
    SOUGHT_TYPE,
    SOUGHT_MARKER,
    SOUGHT_ADDRESS,
};

struct sought {
    enum sought_kind kind;
    const char *name;
    bool is_glob;
};

struct sought sought_of_point(const struct point *point);

struct inquiry {
    struct target_request request;
    struct sought sought;
    /*
     * Adds a target's answer to `data`. It fails with ERROR_NOT_FOUND if the target has no answer.
     */
    bool (*ask)(const struct target *target, void *data, GError **error);
    void *data;
    struct diagnostics *diagnostics; /* or NULL */
};

/* Returns true if any target answered. */
bool targets_ask(struct targets *targets, const struct inquiry *inquiry, GError **error);

/*
 * Allows the kernel's DWARF to be downloaded from now on. It can be a gigabyte, so it is not
 * downloaded while BTF is enough. Returns true if the operation that failed with `cause` is now
 * worth retrying. Pass a NULL `cause` before an operation that always needs DWARF.
 */
bool targets_turn_to_dwarf(struct targets *targets, struct target_request request,
                           const GError *cause);
/* Calls targets_ask(), and retries it if targets_turn_to_dwarf() returns true. */
bool targets_ask_with_dwarf_if_needed(struct targets *targets, const struct inquiry *inquiry,
                                      GError **error);
/* Adds a note about what is missed in a target without DWARF. It does so once for all targets. */
void target_note_no_dwarf(const struct target *target, struct diagnostics *diagnostics);
/* Allows that note to be added again, for when a plan is discarded along with its diagnostics. */
void targets_forget_notes(struct targets *targets);
/* Returns the symbols of the loaded modules, or NULL unless the target is the running kernel. */
struct image *target_module_symbols(const struct target *target);

/*
 * Asking every target that a request stands for. "The kernel" is the running one with its loaded
 * modules; and in a recording, what it lacks may be in the program that is watched.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/target.h"
#include "spec/spec.h"

enum sought_kind {
    SOUGHT_FUNCTION, /* also where it is only inlined */
    SOUGHT_SYMBOL,   /* the first that has it will do */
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
    /* Adds a target's answer to `data`. ERROR_NOT_FOUND means that it has none. */
    bool (*ask)(const struct target *target, void *data, GError **error);
    void *data;
    struct diagnostics *diagnostics; /* or NULL */
};

/* True if any target has answered. */
bool targets_ask(struct targets *targets, const struct inquiry *inquiry, GError **error);

/*
 * A kernel's DWARF may take a gigabyte, so it is not downloaded while BTF will do. This is true if
 * it will be from now on, so that what has failed with `cause` is worth another try. `cause` is
 * NULL for what is sure to need DWARF.
 */
bool targets_turn_to_dwarf(struct targets *targets, struct target_request request,
                           const GError *cause);
/* targets_ask(), and once more if targets_turn_to_dwarf() says so. */
bool targets_ask_with_dwarf_if_needed(struct targets *targets, const struct inquiry *inquiry,
                                      GError **error);
/* Notes, once for all targets, what is not seen in one that lacks DWARF. */
void target_note_no_dwarf(const struct target *target, struct diagnostics *diagnostics);
/* It will be noted again, as when a plan is thrown away with its diagnostics. */
void targets_forget_notes(struct targets *targets);
/* The names in the loaded modules as a list of symbols; NULL unless the target is the running
 * kernel. */
struct image *target_module_symbols(const struct target *target);

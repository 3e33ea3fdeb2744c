/* The variables in scope at a place, and where each one is there. */
#pragma once

#include "dwarf/location.h"
#include "dwarf/statements.h"

enum variable_kind { VARIABLE_PARAMETER, VARIABLE_LOCAL, VARIABLE_GLOBAL };

struct variable {
    const char *name;
    Dwarf_Die die;
    enum variable_kind kind;
    bool is_ambiguous; /* several namespaces have the name, and none of them encloses the place */
    bool is_imported;  /* a global that a `using` in the function names */
    bool is_abstract;  /* `die` describes it in general, or in another copy of the function */
};

/* One struct variable for each visible name: parameters in order, then locals, then globals. */
GArray *variables_at(struct image *image, const struct place *place, bool with_globals);
/* Also finds a global that only another unit declares, and one given as "ns::name". */
bool variable_find(struct image *image, const struct place *place, const char *name,
                   struct variable *variable);
struct location variable_location(struct image *image, const struct place *place,
                                  const struct variable *variable);
/* The struct ranges of code in which it has a location. */
GArray *variable_ranges(const struct place *place, const struct variable *variable);

/* Whether it is missing only because the function has not yet stored it. */
bool variable_awaits_prologue(struct image *image, const struct place *place,
                              const struct variable *variable);
/* Moves a function's entry past the prologue, if its parameters can be read only from there. */
void place_skip_prologue(struct image *image, struct place *place);

/*
 * A source of functions, scopes and types, such as DWARF or BTF. What it hands out lasts as long as
 * it does; only the arrays are the caller's.
 */
#pragma once

#include "base/ranges.h"
#include "value/value.h"

enum language {
    LANGUAGE_OTHER,
    LANGUAGE_C,
    LANGUAGE_CPP,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_ASSEMBLY,
};

enum { MD5_BYTES = 16 };

struct source_file {
    const char *name;   /* as recorded: "fs/namei.c" */
    const char *path;   /* joined to the folder of the build; one object per path and binary */
    const uint8_t *md5; /* of the text that was compiled, or NULL */
};

struct position {
    const struct source_file *file; /* NULL if unknown */
    unsigned line, column;
};

/* One copy of a function's code: out of line, cloned, or inlined. There is one object for each. */
struct instance {
    struct debug_source *source;
    const char *name;                /* without its namespaces and classes; "?" if it has none */
    uint64_t entry;                  /* 0 if it has no code */
    const struct instance *function; /* the out-of-line one that holds the code, perhaps itself */
    uint64_t rank; /* among the copies in one function, higher for one that is described later */
};

/* `instance` may be NULL. */
static inline bool instance_is_inlined(const struct instance *instance)
{
    return instance && instance->function != instance;
}

enum { VIEW_LAST = UINT16_MAX };

/* An address in the code, and the scope whose variables count there. */
struct place {
    uint64_t address;
    const struct instance *instance; /* NULL if no debug information covers the address */
    unsigned line;                   /* 0 if it was not chosen by line */
    unsigned view;                   /* which of the statements at the address, or VIEW_LAST */
    bool is_at_view; /* variables are wanted as they are at that view, not after the last one */
    bool scope_is_unsure;  /* it may belong to another copy of the same function */
    bool is_past_prologue; /* it stands for the function's entry */
    /* If the instruction here saves the last parameter, the next address; or else 0. */
    uint64_t before_last_store;
};

enum variable_kind { VARIABLE_PARAMETER, VARIABLE_LOCAL, VARIABLE_GLOBAL };
enum variable_scope { SCOPE_FUNCTION, SCOPE_WITH_GLOBALS };

struct variable {
    const char *name;
    enum variable_kind kind;
    struct source_entry entry;
    bool is_abstract; /* the entry describes it in general, or in another copy of the function */
};

/* What a name means at a place. A member of `this` counts as a parameter, a constant as a global.
 */
struct named_value {
    struct value value;
    enum variable_kind kind;
    bool is_only_declared; /* The unit has no definition of this global. */
};

struct parameter {
    const char *name; /* or NULL */
    const struct type *type;
    struct source_entry entry; /* only from DWARF */
};

enum convention { CONVENTION_USUAL, CONVENTION_MICROSOFT, CONVENTION_OTHER };

/* What an optimizer that knew all of a function's callers may have done to it. */
enum signature {
    SIGNATURE_KEPT,
    SIGNATURE_PRIVATE,     /* LLVM has dropped nothing, but may not hand back a result's address */
    SIGNATURE_DOUBTFUL,    /* LLVM may have dropped something, without saying so */
    SIGNATURE_CHANGED,     /* LLVM says that it has */
    SIGNATURE_SPECIALIZED, /* gcc has dropped parameters that are constant */
    SIGNATURE_CLONED,      /* gcc may have dropped or split anything */
};

/* A function as it was declared. A clone may take other parameters, or return nothing. */
struct prototype {
    const struct type *result;
    const struct parameter *parameters;
    unsigned parameter_count;
    bool is_variadic;
    enum convention convention; /* as far as the source tells */
    enum signature signature;
    bool is_from_llvm;
    bool omits_parameters; /* the debug information may, as old Go's and clang's do */
    bool lacks_prototype;  /* it was declared in C's old style */
};

/* It is called from several threads at once. */
typedef bool name_test(const char *name, const void *data);

struct function_query {
    name_test *test; /* of unqualified names */
    const void *data;
    /* If not NULL, nothing passes but this name, with or without template arguments. */
    const char *only;
};

struct type_query {
    const char *keyword; /* "struct", "union", "class" or "enum"; NULL for any, or a typedef */
    const char *name;    /* perhaps with namespaces and classes */
};

/* A type that a value can turn out to have at run time. */
struct dynamic_type {
    const char *name;
    const struct type *type;
    struct range tag; /* the link addresses of its descriptor or its vtable */
    unsigned rank;    /* A lower one is more likely to be of interest. */
};

struct debug_operations {
    /* The instances (const struct instance *) that pass. */
    GPtrArray *(*find_instances)(struct debug_source *source, const struct function_query *query,
                                 GError **error);
    /* Those that hold an address, innermost first. */
    GPtrArray *(*instances_at)(struct debug_source *source, uint64_t address);
    /* Visits the name of each function, some more than once. */
    void (*each_function_name)(struct debug_source *source,
                               void (*visit)(const char *name, void *data), void *data);

    /* The different definitions (const struct type) of a name. */
    GPtrArray *(*types_named)(struct debug_source *source, const struct type_query *query,
                              GError **error);
    /*
     * The struct dynamic_types behind a Go interface, a Rust trait object or a C++ class, by their
     * ranks. The source owns the array. In Go, it has every type if `declared` is NULL. It may be
     * left out.
     */
    const GArray *(*dynamic_types)(struct debug_source *source, enum language language,
                                   const struct type *declared);
    /* A sentence on why no instance holds an address; or NULL if there is nothing to add. */
    const char *(*why_undescribed)(struct debug_source *source, uint64_t address);

    const char *(*qualified_name)(const struct instance *instance);
    enum language (*language)(const struct instance *instance);
    struct position (*declaration)(const struct instance *instance);
    const struct prototype *(*prototype)(const struct instance *instance);
    /* Whether it is the rest of a call that began elsewhere: a .part clone, perhaps inlined back.
     */
    bool (*is_fragment)(const struct instance *instance);
    /* Whether both are copies of one function, as far as can be told. */
    bool (*has_same_origin)(const struct instance *a, const struct instance *b);
    /* Another function whose identical code was folded into this out-of-line one, or NULL. */
    const char *(*code_shared_with)(const struct instance *function);

    /* Appends a struct variable for each visible name: parameters in order, locals, then globals.
     */
    void (*list_variables)(const struct place *place, enum variable_scope scope, GArray *variables);
    /* Also finds a global that only another unit declares, and one given as "ns::name". */
    bool (*find_variable)(const struct place *place, const char *name, struct variable *variable);
    /* By the language's own rules. ERROR_NO_VARIABLE has an empty message. */
    bool (*look_up)(const struct place *place, const char *name, struct named_value *found,
                    GError **error);
    const struct type *(*variable_type)(const struct place *place, const struct variable *variable);
    struct location (*variable_location)(const struct place *place,
                                         const struct variable *variable);
    /* The code (struct range) in which it has a location. */
    GArray *(*variable_ranges)(const struct place *place, const struct variable *variable);
    /* Moves a function's entry past the prologue, if its parameters can be read only from there. */
    void (*skip_prologue)(struct place *place);
};

struct debug_source {
    const struct debug_operations *operations;
    struct arena *trees; /* for expression trees and locations */
};

/* Each of these calls the operation of much the same name. */

GPtrArray *instances_find(struct debug_source *source, const struct function_query *query,
                          GError **error);
/* Those of exactly this name. */
GPtrArray *instances_named(struct debug_source *source, const char *name, GError **error);
bool instances_exist(struct debug_source *source, const char *name);
GPtrArray *instances_at(struct debug_source *source, uint64_t address);
void instances_each_name(struct debug_source *source, void (*visit)(const char *name, void *data),
                         void *data);

GPtrArray *types_named(struct debug_source *source, const struct type_query *query, GError **error);
const GArray *dynamic_types(struct debug_source *source, enum language language,
                            const struct type *declared);
const char *why_undescribed(struct debug_source *source, uint64_t address);

const char *instance_qualified_name(const struct instance *instance);
const struct prototype *instance_prototype(const struct instance *instance);
bool instance_is_fragment(const struct instance *instance);
bool instance_has_same_origin(const struct instance *a, const struct instance *b);
const char *instance_code_shared_with(const struct instance *function);
/* These two take NULL, and then know nothing. */
enum language instance_language(const struct instance *instance);
struct position instance_declaration(const struct instance *instance);

/* These three take a place without an instance, which has no variables. */
GArray *variables_at(const struct place *place, enum variable_scope scope);
bool variable_find(const struct place *place, const char *name, struct variable *variable);
void place_skip_prologue(struct place *place);

bool place_look_up(const struct place *place, const char *name, struct named_value *found,
                   GError **error);
const struct type *variable_type(const struct place *place, const struct variable *variable);
struct location variable_location(const struct place *place, const struct variable *variable);
GArray *variable_ranges(const struct place *place, const struct variable *variable);
/* Its type and location; but for a C++ reference, what it refers to. */
struct value value_of_variable(const struct place *place, const struct variable *variable);

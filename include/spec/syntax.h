/* The syntax tree of an argument or a --where condition: a C expression without side effects. */
#pragma once

#include "base/base.h"

enum { MOST_SYNTAX_DEPTH = 64 };

enum syntax_kind {
    SYNTAX_NUMBER,
    SYNTAX_DURATION, /* `number` is in nanoseconds */
    SYNTAX_CPUS,     /* `word` is a list such as "0-3,8" */
    SYNTAX_TEXT,     /* `word` has its quotes and escapes: see literal.h */
    SYNTAX_NAME,     /* `word`, which may have a dollar sign or namespaces */
    SYNTAX_MEMBER,   /* parts[0].word */
    SYNTAX_ARROW,    /* parts[0]->word */
    SYNTAX_INDEX,
    SYNTAX_UNARY, /* for these two, `word` is the operator */
    SYNTAX_BINARY,
    SYNTAX_CHOICE,
    SYNTAX_TYPE,      /* `word` and `stars` */
    SYNTAX_CAST,      /* a type, then its operand */
    SYNTAX_ASSERTION, /* Go's parts[0].(word) */
    SYNTAX_CALL,      /* `word` is the name of a built-in function */
};

typedef struct syntax {
    enum syntax_kind kind;
    char *word; /* for a number, its spelling */
    uint64_t number;
    unsigned stars;
    size_t offset; /* in the text that was parsed */
    struct syntax *parts[3];
} Syntax;

/* Parses a whole text, which may contain spaces anywhere. An error has a span. */
struct syntax *syntax_parse(const char *text, GError **error);
void syntax_free(struct syntax *syntax);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Syntax, syntax_free)
/*
 * Prints the tree with parentheses around every operation. The text parses to the same tree. The
 * caller frees it.
 */
char *syntax_print(const struct syntax *syntax);
/* The same for a message: it leaves out the parentheses that no reader would write. */
char *syntax_print_plainly(const struct syntax *syntax);
bool syntax_equal(const struct syntax *a, const struct syntax *b);

static inline bool syntax_is(const struct syntax *syntax, enum syntax_kind kind, const char *word)
{
    return syntax->kind == kind && strcmp(syntax->word, word) == 0;
}

/* Returns whether perf would accept it: a name with members, constant indexes and leading stars. */
bool syntax_is_path(const struct syntax *syntax);
/* Appends the names (const char *) of its variables and constants, from left to right. */
void syntax_list_names(const struct syntax *syntax, GPtrArray *names);
bool syntax_mentions(const struct syntax *syntax, const char *name);
/* Returns how many of the first parts can be values, rather than a type or a member's name. */
size_t syntax_value_parts(const struct syntax *syntax);

/* An expression as it was written: C's, with no side effects. Arguments and --where share it. */
#pragma once

#include "base/base.h"

enum { MOST_SYNTAX_DEPTH = 64 };

enum syntax_kind {
    SYNTAX_NUMBER,
    SYNTAX_DURATION, /* `number` is in nanoseconds */
    SYNTAX_CPUS,     /* `word` is a list such as "0-3,8" */
    SYNTAX_TEXT,     /* `word` has its quotes and escapes: see literal.h */
    SYNTAX_NAME,     /* `word`, perhaps with a dollar sign or namespaces */
    SYNTAX_MEMBER,   /* parts[0].word */
    SYNTAX_ARROW,    /* parts[0]->word */
    SYNTAX_INDEX,
    SYNTAX_UNARY, /* for these two, `word` is the operator */
    SYNTAX_BINARY,
    SYNTAX_CHOICE,
    SYNTAX_TYPE, /* `word` and `stars` */
    SYNTAX_CAST, /* a type, then its operand */
    SYNTAX_CALL, /* `word` is one of a few functions */
};

typedef struct syntax {
    enum syntax_kind kind;
    char *word; /* of a number too, as it was written */
    uint64_t number;
    unsigned stars;
    size_t offset; /* in the text that was parsed */
    struct syntax *parts[3];
} Syntax;

/* A whole text, in which blanks may stand anywhere. An error has a span. */
struct syntax *syntax_parse(const char *text, GError **error);
void syntax_free(struct syntax *syntax);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Syntax, syntax_free)
/* With brackets round every operation, for the caller to free. It parses to the same tree. */
char *syntax_print(const struct syntax *syntax);
bool syntax_equal(const struct syntax *a, const struct syntax *b);

static inline bool syntax_is(const struct syntax *syntax, enum syntax_kind kind, const char *word)
{
    return syntax->kind == kind && strcmp(syntax->word, word) == 0;
}

/* Whether it is a name with members, constant indexes and leading stars, as perf takes them. */
bool syntax_is_path(const struct syntax *syntax);
/* Appends the names (const char *) of its variables and constants, from left to right. */
void syntax_list_names(const struct syntax *syntax, GPtrArray *names);
bool syntax_mentions(const struct syntax *syntax, const char *name);

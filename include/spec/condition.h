/*
 * A --where condition. It is an expression; but the kernel's event filters, which are what tracefs
 * can run, have a narrower language and a few words of their own. So it is parsed both ways.
 */
#pragma once

#include "spec/syntax.h"

enum clause_kind {
    CLAUSE_EQUAL,
    CLAUSE_UNEQUAL,
    CLAUSE_AT_MOST,
    CLAUSE_AT_LEAST,
    CLAUSE_LESS,
    CLAUSE_GREATER,
    CLAUSE_SHARES_BITS,
    CLAUSE_MATCHES,
    CLAUSE_NOT,
    CLAUSE_AND,
    CLAUSE_OR,
};

/* Either a field compared with a constant, or logic on other clauses. */
struct clause {
    enum clause_kind kind;
    char *field, *constant;
    bool is_constant; /* rather than a name, which may yet be an enumerator's */
    struct clause *left, *right;
};

typedef struct condition {
    char *text;
    GPtrArray *names;      /* char *: the fields that it needs, beyond those of every event */
    struct clause *clause; /* NULL if it uses more of the language, which only the kernel knows */
    struct syntax *syntax; /* NULL if it is no expression */
    GError *syntax_error;
} Condition;

/* Any text will do: the kernel has the last word on it. */
struct condition *condition_parse(const char *text);
void condition_free(struct condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

/* Whether it is no expression, or has words that only the kernel's filters know. */
bool condition_needs_kernel(const struct condition *condition);
/* Whether it has those words, or only compares fields with constants. */
bool condition_is_filter(const struct condition *condition);
bool condition_names(const struct condition *condition, const char *field);
/* Whether it can go on an event with these fields (const char *). */
bool condition_fits(const struct condition *condition, const GPtrArray *fields);

/* The constant that a word stands for when it is compared with a field, for the caller; or NULL. */
typedef char *word_speller(const char *field, const char *word, const void *data);
/* Its text with such words replaced, for the caller to free. */
char *condition_respell(const struct condition *condition, word_speller *spell, const void *data);

/* A --where condition, in the language of the kernel's event filters. */
#pragma once

#include "base/base.h"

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
    struct clause *left, *right;
};

typedef struct condition {
    char *text;
    GPtrArray *names;      /* char *: the fields that it needs, beyond those of every event */
    struct clause *clause; /* NULL if it uses more of the language, which only the kernel knows */
} Condition;

/* Any text will do: the kernel has the last word on it. */
struct condition *condition_parse(const char *text);
void condition_free(struct condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

bool condition_names(const struct condition *condition, const char *field);
/* Whether it can go on an event with these fields (const char *). */
bool condition_fits(const struct condition *condition, const GPtrArray *fields);

/* The constant that a word stands for when it is compared with a field, for the caller; or NULL. */
typedef char *word_speller(const char *field, const char *word, const void *data);
/* Its text with such words replaced, for the caller to free. */
char *condition_respell(const struct condition *condition, word_speller *spell, const void *data);

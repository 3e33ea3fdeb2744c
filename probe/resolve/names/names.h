/* Matches C++ and Rust names as users write them against the names that compilers emit. */
#pragma once

#include "base/base.h"

struct wanted_name {
    const char *text;
    bool is_glob;
};

/* Returns whether `wanted`, such as "add" or "Cart::add", matches "shop::Cart<int>::add". */
bool qualified_name_matches(struct wanted_name wanted, const char *name);
/* Returns the name without its scopes, template arguments or parameters. */
char *name_last_part(const char *name);
/*
 * Respells a name the way the demangler would: "f(const char*)" becomes "f(char const*)", and
 * "<Type as Trait>::f" becomes "Type::f".
 */
char *name_as_demangled(const char *name);

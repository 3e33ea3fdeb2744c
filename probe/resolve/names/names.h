/* C++ and Rust names: as users write them, and as compilers do. */
#pragma once

#include "base/base.h"

struct wanted_name {
    const char *text;
    bool is_glob;
};

/* Whether a name such as "shop::Cart<int>::add" is meant by "add", "Cart::add" and the like. */
bool qualified_name_matches(struct wanted_name wanted, const char *name);
/* Without scopes, template arguments or parameters. */
char *name_last_part(const char *name);
/* "f(const char*)" gives "f(char const*)", and "<Type as Trait>::f" gives "Type::f". */
char *name_as_demangled(const char *name);

/*
 * A definition has no quoting, so a path with a blank or '#' is given as /proc/self/fd/N. The
 * kernel would list just that, which means nothing later. It is given a link instead, whose name
 * spells the real path, and which lasts only for the write.
 */
#pragma once

#include "base/base.h"

struct path_alias {
    char *definition; /* to write */
    char *link;       /* NULL if it needs none */
    int folder;
};

struct path_alias path_alias_begin(const char *uprobe_definition);
void path_alias_end(struct path_alias *alias);
/* The path that a listed one stands for; itself, if it is no alias. */
char *path_alias_meaning(const char *listed);

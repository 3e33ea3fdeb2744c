/*
 * A probe definition has no quoting, so a path with a space or '#' is given as /proc/self/fd/N. The
 * kernel would list exactly that path, which means nothing later. So the definition names a
 * symbolic link instead. The link's name encodes the real path, and it exists only during the
 * write.
 */
#pragma once

#include "base/base.h"

struct path_alias {
    char *definition; /* the definition to write */
    char *link;       /* NULL if no link is needed */
    int folder;
};

struct path_alias path_alias_begin(const char *uprobe_definition);
void path_alias_end(struct path_alias *alias);
/* Returns the real path for an alias that the kernel lists, or a copy of any other path. */
char *path_alias_meaning(const char *listed);

#include "path_alias.h"

#include "run_folder.h"

#include <sys/file.h>
#include <sys/stat.h>

#define ALIAS_PREFIX RUN_FOLDER "/" RUN_ALIAS_START

char *path_alias_meaning(const char *listed)
{
    char *path = g_str_has_prefix(listed, ALIAS_PREFIX)
                     ? g_uri_unescape_string(listed + strlen(RUN_FOLDER "/"), NULL)
                     : NULL;
    return path ?: g_strdup(listed);
}

/*
 * Returns NULL if the path needs no alias. It does so too if the file has no name here, because it
 * is deleted or in another mount namespace.
 */
static char *real_path_of(const char *path)
{
    struct stat by_descriptor, by_name;
    if (g_str_has_prefix(path, ALIAS_PREFIX))
        return path_alias_meaning(path);

    g_autofree char *real =
        g_str_has_prefix(path, "/proc/self/fd/") ? g_file_read_link(path, NULL) : NULL;
    bool is_same = real && stat(path, &by_descriptor) == 0 && stat(real, &by_name) == 0 &&
                   by_descriptor.st_dev == by_name.st_dev && by_descriptor.st_ino == by_name.st_ino;
    return is_same ? g_steal_pointer(&real) : NULL;
}

struct path_alias path_alias_begin(const char *definition)
{
    struct path_alias alias = {.definition = g_strdup(definition), .folder = -1};
    const char *start = definition + strcspn(definition, " ");
    start += *start == ' ';
    int length = (int)strcspn(start, ":");
    g_autofree char *path = g_strndup(start, length);
    g_autofree char *real = real_path_of(path);
    if (!real)
        return alias;

    g_autofree char *name = g_uri_escape_string(real, NULL, false);
    alias.folder = run_folder_make();
    if (flock(alias.folder, LOCK_EX) != 0 || symlinkat(real, alias.folder, name) != 0)
        return alias;
    g_free(alias.definition);
    alias.link = g_steal_pointer(&name);
    alias.definition = g_strdup_printf("%.*s" RUN_FOLDER "/%s%s", (int)(start - definition),
                                       definition, alias.link, start + length);
    return alias;
}

void path_alias_end(struct path_alias *alias)
{
    if (alias->link)
        unlinkat(alias->folder, alias->link, 0);
    close_descriptor(&alias->folder);
    g_free(alias->definition);
    g_free(alias->link);
}

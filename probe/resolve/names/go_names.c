#include "go_names.h"

char *go_name_plain(const char *name)
{
    GString *plain = g_string_new(NULL);
    for (unsigned depth = 0; *name; name++) {
        if (*name == '[')
            depth++;
        else if (*name == ']' && depth)
            depth--;
        else if (!depth && !strchr("(*)", *name))
            g_string_append_c(plain, *name);
    }
    return g_string_free(plain, false);
}

bool go_name_matches(const char *wanted, const char *name)
{
    if (strchr(wanted, '[') || !strchr(wanted, '.') || !strstr(name, strrchr(wanted, '.')))
        return false;
    g_autofree char *tail = go_name_plain(wanted), *whole = go_name_plain(name);
    if (!g_str_has_suffix(whole, tail))
        return false;

    const char *start = whole + strlen(whole) - strlen(tail), *last_folder = strrchr(whole, '/');
    return start == whole || start[-1] == '/' || start - 1 == strchr(last_folder ?: whole, '.');
}

bool go_name_is_of_module(const char *name, const char *module)
{
    return g_str_has_prefix(name, "main.") ||
           (module && g_str_has_prefix(name, module) && name[strlen(module)] &&
            strchr("./", name[strlen(module)]));
}

/*
 * Every module path outside the standard library begins with a host name, so it has a dot before
 * its first slash.
 */
bool go_name_is_standard(const char *name, const char *module)
{
    size_t first = strcspn(name, "/[(");
    bool has_host = name[first] == '/' && memchr(name, '.', first);
    return !has_host && !go_name_is_of_module(name, module);
}

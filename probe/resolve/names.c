#include "names.h"

#include "resolve/filter.h"

/* The start of the part after the next "::" that is outside brackets, or NULL. */
static const char *next_part(const char *name)
{
    for (int depth = 0; *name && !(!depth && g_str_has_prefix(name, "operator") &&
                                   !g_ascii_isalnum(name[8]) && name[8] != '_');
         name++) {
        depth += !!strchr("<({", *name) - (depth && strchr(">)}", *name));
        if (!depth && g_str_has_prefix(name, "::"))
            return name + 2;
    }
    return NULL;
}

/* Template arguments and ABI tags that `wanted` leaves out are passed over, and so are blanks. */
static bool same_name(const char *wanted, const char *name)
{
    for (const char *start = name;; wanted++, name++) {
        wanted += strspn(wanted, " ");
        name += strspn(name, " ");
        while (name > start && *wanted != *name && (*name == '<' || *name == '[')) {
            char opener = *name, closer = opener == '<' ? '>' : ']';
            int depth = 0;
            do
                depth += (*name == opener) - (*name == closer);
            while (*++name && depth);
            if (depth)
                return false;
        }
        if (*wanted != *name || !*wanted)
            return *wanted == *name ||
                   (!*wanted && strcmp(name, "const") == 0 && name - start > 1 && name[-2] == ')');
    }
}

/* Rust's "<Type as Trait>::method", as a member of one of the two; NULL for any other name. */
static char *without_trait(const char *name, bool of_trait)
{
    const char *as = *name == '<' ? strstr(name, " as ") : NULL,
               *method = as ? next_part(name) : NULL;
    if (!method || method - strlen(">::") < as + strlen(" as "))
        return NULL;

    const char *start = of_trait ? as + strlen(" as ") : name + 1,
               *end = of_trait ? method - strlen(">::") : as;
    return g_strdup_printf("%.*s::%s", (int)(end - start), start, method);
}

bool qualified_name_matches(const char *wanted, bool is_glob, const char *name)
{
    for (int of_trait = 0; of_trait <= 1; of_trait++) {
        g_autofree char *member = without_trait(name, of_trait);
        if (member && qualified_name_matches(wanted, is_glob, member))
            return true;
    }
    if (g_str_has_prefix(wanted, "::"))
        return is_glob ? glob_matches(wanted + 2, name) : same_name(wanted + 2, name);
    for (const char *tail = name; tail; tail = next_part(tail)) {
        if (is_glob ? glob_matches(wanted, tail) : same_name(wanted, tail))
            return true;
    }
    return false;
}

char *name_last_part(const char *name)
{
    for (const char *next; (next = next_part(name));)
        name = next;
    return g_strndup(name, g_str_has_prefix(name, "operator") ? strlen(name) : strcspn(name, "<(") ?: strlen(name));
}

char *name_as_demangled(const char *name)
{
    if (*name == '<' && strstr(name, " as "))
        return without_trait(name, false) ?: g_strdup(name);
    if (!strstr(name, "const "))
        return g_strdup(name);

    g_autoptr(GRegex) qualified =
        g_regex_new("(?<=[(,])\\s*const\\s+([^*&,()<]+(<(?:[^<>]|(?2))*>)?[^*&,()<]*)(?=[*&])",
                    G_REGEX_RAW, 0, NULL);
    return g_regex_replace(qualified, name, -1, 0, "\\1 const", 0, NULL) ?: g_strdup(name);
}

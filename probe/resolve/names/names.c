#include "names.h"

#include "spec/filter.h"

static bool begins_operator(const char *name)
{
    if (!g_str_has_prefix(name, "operator"))
        return false;
    char next = name[strlen("operator")];
    return !g_ascii_isalnum(next) && next != '_';
}

/*
 * Detects the '>' of an arrow, as in Rust's "fn(u8) -> u8". Rust's legacy mangling spells the arrow
 * ".>". There must be a character before `at`.
 */
static bool is_arrow_head(const char *at)
{
    return at[0] == '>' && (at[-1] == '-' || at[-1] == '.');
}

/* Returns the text after the next "::" that is outside brackets, or NULL. */
static const char *next_part(const char *name)
{
    unsigned depth = 0;
    for (; *name; name++) {
        /* An operator is always the last part, and may contain unbalanced brackets. */
        if (!depth && begins_operator(name))
            return NULL;
        if (!depth && g_str_has_prefix(name, "::"))
            return name + strlen("::");
        if (strchr("<({", *name))
            depth++;
        else if (depth && strchr(">)}", *name) && !is_arrow_head(name))
            depth--;
    }
    return NULL;
}

/* Returns the text after the '>' or ']' that closes the bracket at `name`, or NULL if none does. */
static const char *past_brackets(const char *name)
{
    char opener = *name, closer = opener == '<' ? '>' : ']';
    for (unsigned depth = 0; *name; name++) {
        if (*name == opener)
            depth++;
        else if (*name == closer && !is_arrow_head(name) && !--depth)
            return name + 1;
    }
    return NULL;
}

/*
 * Compares two names. It ignores spaces, and template arguments and ABI tags that `wanted` omits.
 */
static bool same_name(const char *wanted, const char *name)
{
    const char *start = name;
    for (;; wanted++, name++) {
        wanted += strspn(wanted, " ");
        name += strspn(name, " ");
        while (name > start && *wanted != *name && (*name == '<' || *name == '[')) {
            name = past_brackets(name);
            if (!name)
                return false;
        }
        if (*wanted != *name || !*wanted)
            break;
    }
    bool is_const_method = strcmp(name, "const") == 0 && name - start > 1 && name[-2] == ')';
    return !*wanted && (!*name || is_const_method);
}

enum method_owner { OWNER_TYPE, OWNER_TRAIT };

/*
 * Rewrites Rust's "<Type as Trait>::method" as "Type::method" or "Trait::method". Returns NULL for
 * any other name.
 */
static char *without_trait(const char *name, enum method_owner owner)
{
    const char *as = *name == '<' ? strstr(name, " as ") : NULL,
               *method = as ? next_part(name) : NULL;
    if (!method || method - strlen(">::") < as + strlen(" as "))
        return NULL;

    const char *start = owner == OWNER_TRAIT ? as + strlen(" as ") : name + 1;
    const char *end = owner == OWNER_TRAIT ? method - strlen(">::") : as;
    return g_strdup_printf("%.*s::%s", (int)(end - start), start, method);
}

static bool matches_whole(struct wanted_name wanted, const char *name)
{
    return wanted.is_glob ? glob_matches(wanted.text, name) : same_name(wanted.text, name);
}

static bool matches_as_member(struct wanted_name wanted, const char *name, enum method_owner owner)
{
    g_autofree char *member = without_trait(name, owner);
    return member && qualified_name_matches(wanted, member);
}

bool qualified_name_matches(struct wanted_name wanted, const char *name)
{
    if (matches_as_member(wanted, name, OWNER_TYPE) || matches_as_member(wanted, name, OWNER_TRAIT))
        return true;
    if (g_str_has_prefix(wanted.text, "::")) {
        wanted.text += strlen("::");
        return matches_whole(wanted, name);
    }
    for (const char *tail = name; tail; tail = next_part(tail)) {
        if (matches_whole(wanted, tail))
            return true;
    }
    return false;
}

/*
 * Returns the length of an operator's name without its template arguments, which compilers spell in
 * different ways, as in "operator<< <int>".
 */
static size_t operator_name_length(const char *name)
{
    const char *symbol = name + strlen("operator");
    if (*symbol == ' ' || *symbol == '"')
        return strlen(name);
    if (g_str_has_prefix(symbol, "()"))
        return strlen("operator()");
    size_t brackets = g_str_has_prefix(symbol, "<<") ? 2 : *symbol == '<';
    return symbol + brackets - name + strcspn(symbol + brackets, " <(");
}

char *name_last_part(const char *name)
{
    for (const char *next; (next = next_part(name));)
        name = next;
    size_t plain = begins_operator(name) ? operator_name_length(name)
                                         : strcspn(name, *name == '{' ? "<@" : "<(");
    return plain ? g_strndup(name, plain) : g_strdup(name);
}

char *name_as_demangled(const char *name)
{
    if (*name == '<' && strstr(name, " as "))
        return without_trait(name, OWNER_TYPE) ?: g_strdup(name);
    if (!strstr(name, "const "))
        return g_strdup(name);

    g_autoptr(GRegex) qualified =
        g_regex_new("(?<=[(,])\\s*const\\s+([^*&,()<]+(<(?:[^<>]|(?2))*>)?[^*&,()<]*)(?=[*&])",
                    G_REGEX_RAW, 0, NULL);
    return g_regex_replace(qualified, name, -1, 0, "\\1 const", 0, NULL) ?: g_strdup(name);
}

#include "value/text_match.h"

#include <fnmatch.h>

size_t text_pattern_length(const struct text_test *test)
{
    size_t length = strlen(test->pattern);
    for (unsigned i = 0; i < test->inner_zeros; i++)
        length += 1 + strlen(test->pattern + length + 1);
    return length;
}

static const char *set_members(const char *set)
{
    return set + 1 + (set[1] == '!' || set[1] == '^');
}

/* A member of a character set may be escaped, or be a class such as "[:digit:]". */
static size_t member_length(const char *member)
{
    size_t name = g_str_has_prefix(member, "[:") ? 2 + strspn(member + 2, G_CSET_a_2_z) : 0;
    if (name && g_str_has_prefix(member + name, ":]"))
        return name + strlen(":]");
    return *member == '\\' && member[1] ? 2 : 1;
}

size_t glob_part_length(const char *glob)
{
    if (*glob != '[')
        return member_length(glob);
    const char *first = set_members(glob);
    for (const char *at = first; *at; at += member_length(at)) {
        if (*at == ']' && at != first)
            return at + 1 - glob;
    }
    return 1;
}

bool glob_part_matches(const char *glob, char byte)
{
    g_autofree char *part = g_strndup(glob, glob_part_length(glob));
    if (!byte)
        return *part == '?' || (*part == '[' && set_members(part) != part + 1);
    return fnmatch(part, (char[]){byte, '\0'}, 0) == 0;
}

size_t glob_plain_length(const char *glob)
{
    return strcspn(glob, "*?[\\");
}

bool glob_is_prefix(const char *glob)
{
    const char *rest = glob + glob_plain_length(glob);
    return !*rest || strcmp(rest, "*") == 0;
}

static bool matches_every_continuation(const char *glob, const char *start)
{
    const char *last = glob;
    for (const char *part = glob; *part; part += glob_part_length(part))
        last = part;
    return *last == '*' && fnmatch(glob, start, 0) == 0;
}

static bool may_match_a_continuation(const char *glob, const char *start)
{
    for (size_t length = 0; length <= strlen(glob); length++) {
        g_autofree char *head = g_strndup(glob, length);
        if (fnmatch(head, start, 0) == 0)
            return true;
    }
    return false;
}

static bool match_glob(const char *glob, struct text_subject subject, uint64_t *result)
{
    struct bytes bytes = subject.bytes;
    g_autofree char *text = g_strndup(bytes.size ? (const char *)bytes.data : "", bytes.size);

    /*
     * fnmatch() stops at a zero byte, so a string that contains one is treated as truncated there.
     */
    if (subject.is_cut || strlen(text) < bytes.size) {
        *result = matches_every_continuation(glob, text);
        return *result || !may_match_a_continuation(glob, text);
    }
    *result = fnmatch(glob, text, 0) == 0;
    return true;
}

bool text_match(const struct text_test *test, struct text_subject subject, uint64_t *result)
{
    if (test->is_glob)
        return match_glob(test->pattern, subject, result);

    struct bytes text = subject.bytes;
    size_t length = text_pattern_length(test);
    bool starts_pattern =
        text.size <= length && (!text.size || memcmp(text.data, test->pattern, text.size) == 0);

    *result = !subject.is_cut && starts_pattern && text.size == length;
    return !subject.is_cut || !starts_pattern;
}

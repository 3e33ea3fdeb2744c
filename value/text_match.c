#include "value/text_match.h"

#include <fnmatch.h>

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
    return g_str_has_suffix(glob, "*") && !g_str_has_suffix(glob, "\\*") &&
           fnmatch(glob, start, 0) == 0;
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

bool text_match(const struct text_test *test, struct text_subject subject, uint64_t *result)
{
    struct bytes bytes = subject.bytes;
    g_autofree char *text = g_strndup(bytes.size ? (const char *)bytes.data : "", bytes.size);
    const char *pattern = test->pattern;

    if (subject.is_cut && test->is_glob) {
        *result = matches_every_continuation(pattern, text);
        return *result || !may_match_a_continuation(pattern, text);
    }
    if (subject.is_cut) {
        *result = false;
        return !g_str_has_prefix(pattern, text);
    }
    *result = test->is_glob ? fnmatch(pattern, text, 0) == 0
                            : bytes.size == strlen(text) && strcmp(text, pattern) == 0;
    return true;
}

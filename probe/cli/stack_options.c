#include "stack_options.h"

#include "options.h"

bool stack_mode_take(const char *value, struct stack_request *request, GError **error)
{
    static const char *const modes[] = {"none", "fp", "dwarf", "no", NULL};
    g_autofree char *name = g_strndup(value, strcspn(value, ","));
    uint64_t bytes = 0;
    int choice;
    if (!option_choice("call-graph", name, modes, &choice, error) ||
        (value[strlen(name)] && !option_number("the size of a stack", value + strlen(name) + 1, 8,
                                               MOST_STACK_BYTES, &bytes, error)))
        return false;
    request->mode = STACK_NONE + choice % 3;
    request->bytes = bytes & ~UINT64_C(7);
    return true;
}

bool stack_depth_take(const char *value, struct stack_request *request, GError **error)
{
    uint64_t depth = 0;
    bool is_good = option_number("max-stack", value, 1, UINT16_MAX, &depth, error);
    request->depth = depth;
    return is_good;
}

bool stack_terms_take(char *text, struct stack_request *request, GError **error)
{
    g_strchomp(text);
    char *end = g_str_has_suffix(text, "/") ? strrchr(text, '/') : NULL;
    char *start = end ? memrchr(text, '/', end - text) : NULL;
    if (!start)
        return true;
    *start = *end = '\0';
    g_auto(GStrv) terms = g_strsplit(start + 1, ",", -1);
    for (char **term = terms; *term; term++) {
        const char *value = strchr(g_strstrip(*term), '=');
        bool is_good =
            g_str_has_prefix(*term, "max-stack=") ? stack_depth_take(value + 1, request, error)
            : g_str_has_prefix(*term, "call-graph=")
                ? stack_mode_take(value + 1, request, error)
                : FAIL(
                      error, ERROR_USAGE,
                      "Error: unknown term '%s' for %s; there are max-stack=N and call-graph=MODE.",
                      *term, text);
        if (!is_good)
            return false;
    }
    return true;
}

bool spec_stack_terms_take(char *text, struct stack_request *request, GError **error)
{
    bool has_terms = strstr(text, "/max-stack=") || strstr(text, "/call-graph=");
    return !has_terms || stack_terms_take(text, request, error);
}

struct subscription subscription_for(struct stack_request own, struct stack_request global)
{
    /* An event that asks for a depth gets a stack, even if the command wants none. */
    enum stack_mode inherited = own.depth && global.mode == STACK_NONE ? STACK_UNSET : global.mode;
    enum stack_mode implied = own.depth || global.depth ? STACK_DWARF : STACK_NONE;
    return (struct subscription){own.mode ?: inherited ?: implied, own.depth ?: global.depth ?: DEFAULT_STACK_DEPTH, own.bytes ?: global.bytes};
}

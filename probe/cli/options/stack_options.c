#include "stack_options.h"

#include "options.h"

bool stack_mode_take(const char *value, struct stack_request *request, GError **error)
{
    static const char *const names[] = {"none", "fp", "dwarf", "no", NULL};
    static const enum stack_mode modes[] = {STACK_NONE, STACK_FRAME_POINTERS, STACK_DWARF,
                                            STACK_NONE};
    g_autofree char *name = g_strndup(value, strcspn(value, ","));
    uint64_t bytes = 0;
    int choice;
    if (!option_choice("call-graph", name, names, &choice, error) ||
        (value[strlen(name)] && !option_number("the size of a stack", value + strlen(name) + 1, 8,
                                               MOST_STACK_BYTES, &bytes, error)))
        return false;
    request->mode = modes[choice];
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

static bool take_term(const char *term, const char *event, struct stack_request *request,
                      GError **error)
{
    if (g_str_has_prefix(term, "max-stack="))
        return stack_depth_take(term + strlen("max-stack="), request, error);
    if (g_str_has_prefix(term, "call-graph="))
        return stack_mode_take(term + strlen("call-graph="), request, error);
    return FAIL(error, ERROR_USAGE,
                "Error: unknown term '%s' for %s; there are max-stack=N and call-graph=MODE.", term,
                event);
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
        if (!take_term(g_strstrip(*term), text, request, error))
            return false;
    }
    return true;
}

bool spec_stack_terms_take(char *text, struct stack_request *request, GError **error)
{
    bool has_terms = strstr(text, "/max-stack=") || strstr(text, "/call-graph=");
    return !has_terms || stack_terms_take(text, request, error);
}

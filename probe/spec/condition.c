#include "spec/condition.h"

struct condition *condition_parse(const char *text)
{
    struct condition *condition = g_new0(struct condition, 1);
    condition->option = "--where";
    condition->text = g_strdup(text);
    condition->syntax = syntax_parse(text, &condition->syntax_error);
    return condition;
}

void condition_free(struct condition *condition)
{
    g_free(condition->text);
    syntax_free(condition->syntax);
    g_clear_error(&condition->syntax_error);
    g_free(condition);
}

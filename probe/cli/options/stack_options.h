/* Parses requests for call stacks: options for the whole command, and terms for one event. */
#pragma once

#include "record/subscription.h"

bool stack_mode_take(const char *value, struct stack_request *request, GError **error);
bool stack_depth_take(const char *value, struct stack_request *request, GError **error);
/* Cuts "/max-stack=N,call-graph=MODE/" off the end of an event or spec, if it is there. */
bool stack_terms_take(char *text, struct stack_request *request, GError **error);
/* The same for a spec, which may end in a slash for other reasons. */
bool spec_stack_terms_take(char *text, struct stack_request *request, GError **error);

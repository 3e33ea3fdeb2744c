/* Stands in for the in-process engine on the architectures that it has no stub for. */
#include "engine/in_process_engine.h"

#ifndef __x86_64__
const char *in_process_why_unsupported(void)
{
    return "It exists only for x86-64.";
}

struct engine *in_process_engine_new(const struct in_process_options *options)
{
    g_assert_not_reached();
}
#endif

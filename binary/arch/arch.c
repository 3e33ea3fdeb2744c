/* Selects the description of an architecture. */
#include "arch_private.h"

const struct arch *arch_for_machine(unsigned machine)
{
    return machine == arch_x86_64.machine  ? &arch_x86_64
           : machine == arch_arm64.machine ? &arch_arm64
                                           : NULL;
}

const struct arch *arch_of_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_arm64;
#else
#error "cprobe runs on x86-64 and arm64"
#endif
}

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

const uint8_t *host_sample_indexes(void)
{
    static uint8_t indexes[MOST_REGISTERS];
    static size_t once;
    const struct arch *arch = arch_of_host();

    if (g_once_init_enter(&once)) {
        for (unsigned i = 0; i < arch->register_count; i++) {
            for (unsigned other = 0; other < arch->register_count; other++)
                indexes[i] += arch->sample_registers[other] < arch->sample_registers[i];
        }
        g_once_init_leave(&once, true);
    }
    return indexes;
}

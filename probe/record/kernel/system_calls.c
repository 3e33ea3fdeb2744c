#include "system_calls.h"

#include "base/lazy.h"

#include <seccomp.h>

#define SECCOMP_SONAME "libseccomp.so.2"

#ifdef __x86_64__
/* TS_COMPAT, which `int $0x80` sets even in a 64-bit program. */
#define COMPAT_CALL_EXPRESSION "($current->thread_info.status & 2) != 0"
enum { COMPAT_FAMILY = SCMP_ARCH_X86 };
#else
/* TIF_32BIT */
#define COMPAT_CALL_EXPRESSION "($current->thread_info.flags & 0x400000) != 0"
enum { COMPAT_FAMILY = SCMP_ARCH_ARM };
#endif

enum { X32_SYSCALL_BIT = 0x40000000 };

bool system_call_names_load(GError **error)
{
    return lazy_load(SECCOMP_SONAME, error);
}

const char *compat_call_expression(void)
{
    return COMPAT_CALL_EXPRESSION;
}

static uint32_t family_of(enum system_call_abi abi, int number)
{
    if (abi == ABI_COMPAT)
        return COMPAT_FAMILY;
    return number & X32_SYSCALL_BIT ? SCMP_ARCH_X32 : SCMP_ARCH_NATIVE;
}

const char *system_call_name(enum system_call_abi abi, int number)
{
    g_autofree char *name =
        LAZY(SECCOMP_SONAME, seccomp_syscall_resolve_num_arch)(family_of(abi, number), number)
            ?: g_strdup_printf("syscall_%d", number);
    return g_intern_string(name);
}

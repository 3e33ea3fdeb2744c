#include "resolve/system_calls.h"

#include "base/lazy.h"

#include <seccomp.h>

#define SECCOMP_SONAME "libseccomp.so.2"

#ifdef __x86_64__
/* TS_COMPAT, which `int $0x80` sets even in a 64-bit program. */
#define COMPAT_CALL_EXPRESSION "($current->thread_info.status & 2) != 0"
enum { COMPAT_FAMILY = SCMP_ARCH_X86 };
/* The arguments are in di, si, dx, r10, r8 and r9, and the number is in orig_ax. */
const struct system_call_registers system_call_registers = {.arguments = {112, 104, 96, 56, 72, 64},
                                                            .number = 120,
                                                            .compat_member = "thread_info.status",
                                                            .compat_flag = 2};
#else
/* TIF_32BIT */
#define COMPAT_CALL_EXPRESSION "($current->thread_info.flags & 0x400000) != 0"
enum { COMPAT_FAMILY = SCMP_ARCH_ARM };
/* The arguments are in orig_x0 and x1 to x5, and the number is in syscallno. */
const struct system_call_registers system_call_registers = {.arguments = {272, 8, 16, 24, 32, 40},
                                                            .number = 280,
                                                            .compat_member = "thread_info.flags",
                                                            .compat_flag = 0x400000};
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

/* An old libseccomp lacks these. Since Linux 5.1, a new call has the same number in every ABI. */
static const char *recent_name(int number)
{
    enum { FIRST_RECENT = 451 };
    static const char *const names[] = {
        "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
        "futex_wait",        "futex_requeue",     "statmount",        "listmount",
        "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
        "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
        "open_tree_attr",    "file_getattr",      "file_setattr",     "listns"};
    size_t index = (size_t)number - FIRST_RECENT;
    return index < G_N_ELEMENTS(names) ? names[index] : NULL;
}

/* libseccomp uses negative numbers for the calls that an ABI lacks. */
static const char *known_name(enum system_call_abi abi, int number)
{
    g_autofree char *name = number < 0 ? NULL
                                       : LAZY(SECCOMP_SONAME, seccomp_syscall_resolve_num_arch)(
                                             family_of(abi, number), number);
    return g_intern_string(name ?: recent_name(number));
}

const char *system_call_name(enum system_call_abi abi, int number)
{
    const char *name = known_name(abi, number);
    g_autofree char *numbered = name ? NULL : g_strdup_printf("syscall_%d", number);
    return name ?: g_intern_string(numbered);
}

const char *native_system_call_name(unsigned number)
{
    return known_name(ABI_NATIVE, (int)number);
}

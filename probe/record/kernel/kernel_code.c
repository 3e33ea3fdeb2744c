#include "kernel_code.h"

#include "error_chains.h"

static size_t read_kernel(void *state, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct kernel_code *kernel = state;
    return core_memory_read(kernel->memory, address, bytes, size);
}

static enum code_role role_of_thunk(const char *name)
{
    if (g_str_has_suffix(name, "return_thunk"))
        return CODE_RETURN_THUNK;
    if (strstr(name, "indirect_"))
        return CODE_INDIRECT_THUNK;
    return g_str_has_prefix(name, "preempt_schedule") ? CODE_PRESERVING_THUNK : CODE_FUNCTION;
}

static enum code_role role_at(void *state, uint64_t address)
{
    /* Compilers and the kernel's hardening put calls of these into many functions. */
    static const char *const noreturn[] = {"__stack_chk_fail", "__fortify_panic", "fortify_panic",
                                           "usercopy_abort",   "panic",           NULL};
    const struct kernel_code *kernel = state;
    const struct kernel_function *function = kernel_function_at(kernel->functions, address);

    if (!function || function->address != address || strstr(function->name, ".cold"))
        return CODE_INSIDE;
    if (g_strv_contains(noreturn, function->name))
        return CODE_NORETURN;
    if (!function->takes_hook && strstr(function->name, "_thunk"))
        return role_of_thunk(function->name);
    return may_return_error(function) ? CODE_WATCHED_FUNCTION : CODE_FUNCTION;
}

struct kernel_code *kernel_code_open(const GArray *functions)
{
    struct kernel_code *kernel = g_new(struct kernel_code, 1);
    struct code_reader reader = {
        .arch = arch_of_host(), .read = read_kernel, .role_at = role_at, .state = kernel};

    *kernel = (struct kernel_code){
        .code = running_code_new(reader), .memory = core_memory_open(), .functions = functions};
    return kernel;
}

void kernel_code_close(struct kernel_code *kernel)
{
    running_code_free(kernel->code);
    core_memory_close(kernel->memory);
    g_free(kernel);
}

#include "kernel/memory_costs.h"

#include "kernel/cpus.h"
#include "kernel/running_kernel.h"

#include <sys/sysinfo.h>

enum { HASH_ELEMENT_BYTES = 64, HASH_BUCKET_BYTES = 16 };
/* This covers the verifier's copy of an instruction, and its JIT-compiled code. */
enum { INSTRUCTION_BYTES = 32 };
/* This covers an address, a cookie, and the entries in ftrace's hash tables. */
enum { HOOK_BYTES = 128 };
enum { RETURN_INSTANCE_BYTES = 64 };

static size_t page_bytes(void)
{
    return sysconf(_SC_PAGESIZE);
}

static size_t round_up_to_power_of_two(size_t number)
{
    return number > 1 ? (size_t)1 << g_bit_storage(number - 1) : 1;
}

static size_t round_up_to_words(size_t bytes)
{
    return (bytes + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

size_t bpf_map_bytes(const struct bpf_map_request *request)
{
    size_t entries = request->entries, value = round_up_to_words(request->value_bytes);
    size_t element = HASH_ELEMENT_BYTES + round_up_to_words(request->key_bytes) + value;

    if (request->type == BPF_MAP_TYPE_RINGBUF)
        return entries;
    if (request->type == BPF_MAP_TYPE_ARRAY)
        return entries * value;
    /* Elements that are allocated one by one come from slab caches of a few fixed sizes. */
    if (request->flags & BPF_F_NO_PREALLOC)
        element = round_up_to_power_of_two(element);
    return entries * element + round_up_to_power_of_two(entries) * HASH_BUCKET_BYTES;
}

size_t bpf_program_bytes(const struct bpf_program_request *request)
{
    return 2 * page_bytes() + (size_t)request->instructions->len * INSTRUCTION_BYTES;
}

/*
 * Each feature is detected by a struct's name in the kernel's BTF. A kernel without BTF is assumed
 * to have all of them.
 */
struct return_features {
    /*
     * With lib/objpool.c, as in 6.12, each possible CPU has an array that can hold the whole pool.
     */
    bool has_per_cpu_pools;
    /* Return hooks allocate a pool. Later kernels use the graph tracer's shadow stacks instead. */
    bool hooks_use_pool;
};

static bool may_have_name(GBytes *btf, const char *name)
{
    g_autoptr(GString) whole = g_string_append(g_string_new_len("", 1), name);
    return !btf ||
           memmem(g_bytes_get_data(btf, NULL), g_bytes_get_size(btf), whole->str, whole->len + 1);
}

static struct return_features return_features(void)
{
    static struct return_features features;
    static bool is_known;

    if (!is_known) {
        g_autoptr(GBytes) btf = running_kernel_btf(NULL);
        features =
            (struct return_features){.has_per_cpu_pools = may_have_name(btf, "objpool_head"),
                                     .hooks_use_pool = may_have_name(btf, "fprobe_rethook_node")};
        is_known = true;
    }
    return features;
}

/*
 * This assumes that the number of instances is a power of two, as the arrays are rounded up to one.
 */
struct return_pool_cost return_pool_cost(void)
{
    size_t arrays = return_features().has_per_cpu_pools ? possible_cpus() : 0;
    return (struct return_pool_cost){.fixed_bytes = arrays * page_bytes(),
                                     .instance_bytes =
                                         RETURN_INSTANCE_BYTES + arrays * sizeof(void *)};
}

size_t shadow_stacks_bytes(void)
{
    struct sysinfo system = {0};
    sysinfo(&system);
    return ((size_t)system.procs + possible_cpus()) * page_bytes();
}

size_t entry_hooks_bytes(size_t functions)
{
    return functions * HOOK_BYTES;
}

bool return_hooks_use_pool(void)
{
    return return_features().hooks_use_pool;
}

/*
 * The pool has two instances for each function and possible CPU. Its per-CPU arrays therefore grow
 * with the square of the number of CPUs.
 */
size_t return_hooks_bytes(size_t functions)
{
    if (!return_hooks_use_pool())
        return entry_hooks_bytes(functions) + shadow_stacks_bytes();

    struct return_pool_cost pool = return_pool_cost();
    size_t instances = 2 * functions * possible_cpus();
    size_t slot_bytes = pool.instance_bytes - RETURN_INSTANCE_BYTES;
    return entry_hooks_bytes(functions) + pool.fixed_bytes + instances * RETURN_INSTANCE_BYTES +
           round_up_to_power_of_two(instances) * slot_bytes;
}

#include "kernel/bpf.h"

#include "base/libbpf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { LOG_BYTES = 1 << 24, LOG_TAIL_BYTES = 3000 };

/*
 * The kernel offers the helpers that read memory only to programs with a GPL-compatible licence.
 * This is the licence of the programs that cprobe generates.
 */
static const char licence[] = "Dual MIT/GPL";

bool bpf_open_library(GError **error)
{
    if (!lazy_load(LIBBPF_SONAME, error))
        return false;
    LIBBPF(libbpf_set_print)(NULL);
    return true;
}

/* Before Linux 5.11, maps and programs count as locked memory. Returns the previous limit. */
static struct rlimit lift_memory_limit(void)
{
    struct rlimit before = {0};
    getrlimit(RLIMIT_MEMLOCK, &before);
    setrlimit(RLIMIT_MEMLOCK,
              &(struct rlimit){.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY});
    return before;
}

int bpf_make_map(const struct bpf_map_request *request, GError **error)
{
    struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = request->flags};
    struct rlimit limit = lift_memory_limit();
    int fd = LIBBPF(bpf_map_create)(request->type, request->name, request->key_bytes,
                                    request->value_bytes, request->entries, &options);
    int cause = errno;

    setrlimit(RLIMIT_MEMLOCK, &limit);
    if (fd < 0)
        g_set_error(error, CPROBE_ERROR, ERROR_FAILED, "Cannot create the BPF map %s: %s.",
                    request->name, g_strerror(cause));
    return MAX(fd, -1);
}

static void free_types(struct btf **types)
{
    if (*types)
        LIBBPF(btf__free)(*types);
}

/* The kernel requires BTF for each function of a program that has callbacks or global functions. */
static struct btf *describe_functions(const GArray *functions, GArray *descriptions)
{
    struct btf *types = LIBBPF(btf__new_empty)();
    if (!types)
        return NULL;
    int number = LIBBPF(btf__add_int)(types, "long", sizeof(long), BTF_INT_SIGNED);
    int prototype = LIBBPF(btf__add_func_proto)(types, number);
    LIBBPF(btf__add_func_param)(types, "first", number);
    LIBBPF(btf__add_func_param)(types, "second", number);
    int local = LIBBPF(btf__add_func)(types, "cprobe", BTF_FUNC_STATIC, prototype);
    int global = LIBBPF(btf__add_func)(types, "cprobe_global", BTF_FUNC_GLOBAL, prototype);
    struct bpf_func_info description = {.type_id = local};

    g_array_append_val(descriptions, description);
    FOR_EACH (struct bpf_function, function, functions) {
        description = (struct bpf_func_info){.insn_off = function->start,
                                             .type_id = function->is_global ? global : local};
        g_array_append_val(descriptions, description);
    }
    LIBBPF(btf__load_into_kernel)(types);
    return types;
}

static int load(const struct bpf_program_request *request, char *log)
{
    g_autoptr(GArray) descriptions = ARRAY_OF(struct bpf_func_info);
    __attribute__((cleanup(free_types))) struct btf *types =
        request->functions && request->functions->len
            ? describe_functions(request->functions, descriptions)
            : NULL;
    struct bpf_prog_load_opts options;
    /* libbpf checks that the struct's padding is zero too, which an initializer does not ensure. */
    memset(&options, 0, sizeof(options));
    options.sz = sizeof(options);
    options.expected_attach_type = request->attach_type;
    options.attach_btf_id = request->function_id;
    options.prog_flags = request->flags;
    if (types) {
        options.prog_btf_fd = LIBBPF(btf__fd)(types);
        options.func_info = descriptions->data;
        options.func_info_cnt = descriptions->len;
        options.func_info_rec_size = sizeof(struct bpf_func_info);
    }
    options.log_buf = log;
    options.log_size = log ? LOG_BYTES : 0;
    options.log_level = log ? 1 : 0;

    struct rlimit limit = lift_memory_limit();
    int fd = LIBBPF(bpf_prog_load)(request->type, "cprobe", licence,
                                   (const void *)request->instructions->data,
                                   request->instructions->len, &options);
    int cause = errno;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    errno = cause;
    return MAX(fd, -1);
}

int bpf_load_program(const struct bpf_program_request *request, GError **error)
{
    int fd = load(request, NULL), cause = errno;
    if (fd >= 0 || !error)
        return fd;

    g_autofree char *log = g_malloc0(LOG_BYTES);
    AUTO_CLOSE int again = load(request, log);
    size_t length = strlen(log);
    (void)FAIL_WITH_HINT(error, ERROR_FAILED,
                         length ? log + length - MIN(length, LOG_TAIL_BYTES) : NULL, "%s",
                         g_strerror(cause));
    return -1;
}

int bpf_link_tracepoint(const char *name, int program, GError **error)
{
    int fd = LIBBPF(bpf_raw_tracepoint_open)(name, program);
    if (fd < 0)
        g_set_error(error, CPROBE_ERROR, ERROR_FAILED, "Cannot attach to the tracepoint %s: %s.",
                    name, g_strerror(errno));
    return MAX(fd, -1);
}

uint64_t bpf_program_misses(int program)
{
    struct bpf_prog_info info;
    uint32_t size = sizeof(info);
    memset(&info, 0, sizeof(info));
    return LIBBPF(bpf_obj_get_info_by_fd)(program, &info, &size) == 0 ? info.recursion_misses : 0;
}

bool bpf_map_get(int map, const void *key, void *value)
{
    return LIBBPF(bpf_map_lookup_elem)(map, key, value) == 0;
}

bool bpf_map_put(int map, const void *key, const void *value)
{
    return LIBBPF(bpf_map_update_elem)(map, key, value, BPF_ANY) == 0;
}

void bpf_map_drop(int map, const void *key)
{
    LIBBPF(bpf_map_delete_elem)(map, key);
}

void bpf_map_sweep(int map, size_t key_bytes, size_t value_bytes,
                   bool (*visit)(const void *key, const void *value, void *data), void *data)
{
    g_autoptr(GByteArray) keys = g_byte_array_new();
    g_autofree uint8_t *key = g_malloc(key_bytes);
    g_autofree void *value = g_malloc(value_bytes);

    /* Collect all keys first, because the iteration cannot continue from a deleted key. */
    while (LIBBPF(bpf_map_get_next_key)(map, keys->len ? keys->data + keys->len - key_bytes : NULL,
                                        key) == 0)
        g_byte_array_append(keys, key, key_bytes);
    for (size_t at = 0; at < keys->len; at += key_bytes) {
        memcpy(key, keys->data + at, key_bytes);
        if (bpf_map_get(map, key, value) && visit(key, value, data))
            LIBBPF(bpf_map_delete_elem)(map, key);
    }
}

bool bpf_ring_map(struct bpf_ring *ring, int map, size_t size, GError **error)
{
    size_t page = sysconf(_SC_PAGESIZE);
    void *tail = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    void *head = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, map, (off_t)page);

    *ring = (struct bpf_ring){.size = size,
                              .tail = tail == MAP_FAILED ? NULL : tail,
                              .head = head == MAP_FAILED ? NULL : head,
                              .data = head == MAP_FAILED ? NULL : (const uint8_t *)head + page};
    return (ring->tail && ring->head) ||
           FAIL(error, ERROR_FAILED, "Cannot map a buffer for events: %s.", g_strerror(errno));
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
    size_t page = sysconf(_SC_PAGESIZE);
    if (ring->tail)
        munmap(ring->tail, page);
    if (ring->head)
        munmap((void *)ring->head, page + 2 * ring->size);
    *ring = (struct bpf_ring){0};
}

struct bytes bpf_ring_read(const struct bpf_ring *ring, uint64_t *position)
{
    if (*position == __atomic_load_n(ring->head, __ATOMIC_ACQUIRE))
        return (struct bytes){0};
    const uint8_t *start = ring->data + (*position & (ring->size - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)(const void *)start, __ATOMIC_ACQUIRE);

    if (length & BPF_RINGBUF_BUSY_BIT)
        return (struct bytes){0};
    *position += (length + BPF_RINGBUF_HDR_SZ + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    return bytes_at(start + BPF_RINGBUF_HDR_SZ, length);
}

void bpf_ring_release(struct bpf_ring *ring, uint64_t position)
{
    __atomic_store_n(ring->tail, position, __ATOMIC_RELEASE);
}

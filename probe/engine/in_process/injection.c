#include "injection.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Returns the offset of a symbol in the vDSO, which is a complete ELF file; or 0. */
static uint64_t vdso_symbol(Elf *vdso, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(vdso, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            if (g_strcmp0(elf_strptr(vdso, header.sh_link, symbol.st_name), name) == 0)
                return symbol.st_value;
        }
    }
    return 0;
}

bool vdso_layout_find(struct vdso_layout *layout)
{
    const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
    if (!header)
        return false;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    g_autofree char *copy = g_memdup2(header, size);
    Elf *vdso = elf_memory(copy, size);

    *layout =
        (struct vdso_layout){.clock_gettime = vdso_symbol(vdso, vdso_clock_name),
                             .getcpu = vdso_getcpu_name ? vdso_symbol(vdso, vdso_getcpu_name) : 0};
    elf_end(vdso);
    const char *call = memmem(copy + layout->clock_gettime, size - layout->clock_gettime,
                              system_call_code.data, system_call_code.size);
    const char *any = call ?: memmem(copy, size, system_call_code.data, system_call_code.size);
    layout->system_call = any ? any - copy : 0;
    return layout->clock_gettime && (layout->getcpu || !vdso_getcpu_name) && layout->system_call;
}

static bool fail_with_errno(GError **error, const char *what)
{
    return FAIL(error, ERROR_FAILED, "%s: %s.", what, g_strerror(errno));
}

bool injection_begin(struct injection *injection, GError **error)
{
    int tid = injection->thread.tid;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    uint64_t all = UINT64_MAX;

    /* A filter may kill the process for a system call that it would never make itself. */
    if (thread_has_own_filter(tid) &&
        ptrace(PTRACE_SETOPTIONS, tid, NULL, TRACE_OPTIONS | PTRACE_O_SUSPEND_SECCOMP) != 0)
        return FAIL(error, ERROR_FAILED, "It has a seccomp filter, which only root can get past.");
    injection->memory = open(path, O_RDWR | O_CLOEXEC);
    if (injection->memory < 0)
        return fail_with_errno(error, "Its memory cannot be opened");
    ptrace(PTRACE_GETSIGMASK, tid, sizeof(all), &injection->signal_mask);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(all), &all);
    return injection->vdso || FAIL(error, ERROR_FAILED, "It has no vDSO.");
}

void injection_end(struct injection *injection)
{
    int tid = injection->thread.tid;

    ptrace(PTRACE_SETOPTIONS, tid, NULL, TRACE_OPTIONS);
    if (injection->memory < 0)
        return;
    close(injection->memory);
    thread_write(&injection->thread);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(injection->signal_mask), &injection->signal_mask);
    if (injection->was_stopped)
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

/*
 * Returns the thread's next stop, or 0 if it has ended. The end is left to the supervisor. A main
 * thread's end is reported only after the others have been collected, so the wait must not block.
 */
static int await_stop(int tid)
{
    enum { PATIENCE_NANOSECONDS = 20 * NANOSECONDS_PER_MILLISECOND };
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    for (;;) {
        siginfo_t news = {0};
        if (waitid(P_PID, tid, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return 0;
        if (news.si_pid)
            return news.si_code == CLD_TRAPPED && news.si_status >> 8 != PTRACE_EVENT_EXEC
                       ? news.si_status
                       : 0;
        if (sigtimedwait(&children, NULL, &(struct timespec){.tv_nsec = PATIENCE_NANOSECONDS}) > 0)
            continue;
        g_autofree char *state = thread_status_field(tid, "State");
        if (!state || strchr("ZX", *state))
            return 0;
    }
}

static bool run_to_system_call_stop(struct injection *injection)
{
    int tid = injection->thread.tid;

    for (long signal = 0; ptrace(PTRACE_SYSCALL, tid, NULL, signal) == 0;) {
        int stop = await_stop(tid);
        if (stop == SYSTEM_CALL_STOP || !stop)
            return stop;
        injection->was_stopped = true;
        signal = stop >> 8 ? 0 : stop;
    }
    return false;
}

/* Has the thread make a system call. Returns -1 and sets errno as syscall() does. */
static long call(struct injection *injection, struct system_call wanted)
{
    struct stopped_thread thread = injection->thread;
    long result = -ESRCH;

    thread_prepare_call(&thread, injection->vdso + injection->layout->system_call, wanted);
    /* It stops at the call's entry, and again at its exit. */
    bool has_entered = thread_write(&thread) && run_to_system_call_stop(injection);
    if (has_entered && run_to_system_call_stop(injection) && thread_read(&thread, thread.tid))
        result = thread_system_call(&thread).result;
    if (result >= 0 || result < -MOST_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

#define CALL(injection, name, ...)                                                                 \
    call(injection, (struct system_call){.number = SYS_##name, .arguments = {__VA_ARGS__}})

static bool write_memory(const struct injection *injection, uint64_t address, struct bytes bytes)
{
    return pwrite(injection->memory, bytes.data, bytes.size, (off_t)address) == (ssize_t)bytes.size;
}

int injection_add_shared_memory(struct injection *injection, size_t size, uint64_t *address,
                                GError **error)
{
    enum { UNUSED_STACK_OFFSET = 256 };
    static const char name[] = "cprobe";
    uint64_t spare = thread_stack_pointer(&injection->thread) - UNUSED_STACK_OFFSET;
    long theirs = write_memory(injection, spare, bytes_at(name, sizeof(name)))
                      ? CALL(injection, memfd_create, spare, MFD_CLOEXEC | MFD_ALLOW_SEALING)
                      : -1;
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%ld", injection->thread.tid, theirs);
    int ours = theirs < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    bool is_sized = ours >= 0 && ftruncate(ours, (off_t)size) == 0 &&
                    fcntl(ours, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    long mapped =
        is_sized ? CALL(injection, mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, theirs, 0)
                 : -1;

    if (mapped == -1)
        fail_with_errno(error, "It cannot map the buffers");
    else
        CALL(injection, madvise, mapped, size, MADV_DONTDUMP);
    if (theirs >= 0)
        CALL(injection, close, theirs);
    *address = mapped;
    if (mapped != -1)
        return ours;
    close_descriptor(&ours);
    return -1;
}

uint64_t injection_add_uninherited_page(struct injection *injection, GError **error)
{
    uint64_t size = sysconf(_SC_PAGESIZE);
    long page =
        CALL(injection, mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page != -1 && CALL(injection, madvise, page, size, MADV_WIPEONFORK) == 0)
        return page;
    fail_with_errno(error, "It cannot map a page");
    return 0;
}

/* A program's heap grows upwards from behind it, so the trampolines go below it if they can. */
static uint64_t map_near(struct injection *injection, const struct mapped_code *mapping,
                         size_t size)
{
    enum { TRIES = 48, LOWEST_ADDRESS = 1 << 20 };
    uint64_t step = trampoline_reach / 2 / TRIES, page = sysconf(_SC_PAGESIZE);

    long anywhere =
        CALL(injection, mmap, 0, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (anywhere == -1)
        return 0;
    if ((uint64_t)labs(anywhere - (long)mapping->start) < trampoline_reach / 2)
        return anywhere;
    CALL(injection, munmap, anywhere, size);
    for (int i = 1; i <= 2 * TRIES; i++) {
        uint64_t hint = (i <= TRIES ? mapping->start - size - i * step
                                    : mapping->start + (2 * TRIES + 1 - i) * step) &
                        -page;
        if ((int64_t)hint >= LOWEST_ADDRESS &&
            CALL(injection, mmap, hint, size, PROT_READ | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == (long)hint)
            return hint;
    }
    return 0;
}

static bool write_trampolines(const struct injection *injection, const struct patched_file *file,
                              uint64_t address, struct stub_data data)
{
    g_autofree uint8_t *copy = g_memdup2(file->trampolines->data, file->trampolines->len);

    memcpy(copy, &data, sizeof(data));
    FOR_EACH (uint32_t, reference, file->references)
        reference_relocate(copy + *reference, (int64_t)(address - data.bias));
    return write_memory(injection, address, bytes_at(copy, file->trampolines->len));
}

/* Some consecutive patches of a file, and what loading has added to their addresses. */
struct loaded_patches {
    const struct patched_file *file;
    const struct code_patch *first, *end;
    uint64_t bias;
};

static struct loaded_patches patches_in(const struct patched_file *file,
                                        const struct mapped_code *mapping)
{
    struct loaded_patches loaded = {.file = file};

    FOR_EACH (const struct code_patch, patch, file->patches) {
        uint64_t offset = 0;
        binary_file_offset(file->image->binary, patch->address, &offset);
        if (offset - mapping->file_offset >= mapping->end - mapping->start)
            continue;
        if (!loaded.first) {
            loaded.first = patch;
            loaded.bias = mapping->start + offset - mapping->file_offset - patch->address;
        }
        loaded.end = patch + 1;
    }
    return loaded;
}

/* Only the pages that have a patch are written, so the others stay shared. */
static struct loaded_patches first_run_of(struct loaded_patches rest)
{
    uint64_t page = sysconf(_SC_PAGESIZE);
    const struct code_patch *next = rest.first + 1;

    while (next < rest.end && next->address / page <= next[-1].address / page + 1)
        next++;
    rest.end = next;
    return rest;
}

static size_t bytes_of_run(struct loaded_patches run)
{
    return run.end[-1].address + run.end[-1].size - run.first->address;
}

static uint8_t *read_run(const struct injection *injection, struct loaded_patches run)
{
    g_autofree uint8_t *code = g_malloc(bytes_of_run(run));
    return pread(injection->memory, code, bytes_of_run(run),
                 (off_t)(run.first->address + run.bias)) == (ssize_t)bytes_of_run(run)
               ? g_steal_pointer(&code)
               : NULL;
}

static bool has_original_code(const struct injection *injection, struct loaded_patches run)
{
    g_autofree uint8_t *code = read_run(injection, run);

    for (const struct code_patch *patch = run.first; code && patch < run.end; patch++) {
        size_t available;
        const uint8_t *original = binary_bytes(run.file->image->binary, patch->address, &available);
        if (memcmp(code + (patch->address - run.first->address), original, patch->size) != 0)
            return false;
    }
    return code;
}

static bool apply_run(const struct injection *injection, struct loaded_patches run,
                      uint64_t trampolines)
{
    g_autofree uint8_t *code = read_run(injection, run);

    for (const struct code_patch *planned = run.first; code && planned < run.end; planned++) {
        struct code_patch patch = *planned;
        patch_relocate(&patch, (int64_t)(trampolines - run.bias));
        memcpy(code + (patch.address - run.first->address), patch.bytes, patch.size);
    }
    return code && write_memory(injection, run.first->address + run.bias,
                                bytes_at(code, bytes_of_run(run)));
}

/* A library that is loaded again usually gets its old address, and so can use its old trampolines.
 */
static uint64_t provide_trampolines(struct injection *injection, struct loaded_patches patches,
                                    const struct mapped_code *mapping,
                                    const struct patch_context *context)
{
    struct placed_trampolines placed = {.file = patches.file, .bias = patches.bias};
    struct stub_data data = {.area = context->area,
                             .clock_gettime = injection->vdso + injection->layout->clock_gettime,
                             .getcpu = injection->vdso + injection->layout->getcpu,
                             .bias = patches.bias,
                             .salt = context->salt};

    FOR_EACH (struct placed_trampolines, earlier, context->trampolines) {
        if (earlier->file == placed.file && earlier->bias == placed.bias)
            return earlier->address;
    }
    placed.address = map_near(injection, mapping, placed.file->trampolines->len);
    if (!placed.address || !write_trampolines(injection, placed.file, placed.address, data))
        return 0;
    g_array_append_val(context->trampolines, placed);
    return placed.address;
}

bool injection_patch(struct injection *injection, const struct patched_file *file,
                     const struct mapped_code *mapping, const struct patch_context *context,
                     GError **error)
{
    struct loaded_patches all = patches_in(file, mapping), rest;

    if (!all.first)
        return true;
    for (rest = all; rest.first < rest.end; rest.first = first_run_of(rest).end) {
        if (!has_original_code(injection, first_run_of(rest)))
            return FAIL(
                error, ERROR_FAILED,
                "Its code differs from the file's, as it does under another tool's uprobe.");
    }
    uint64_t trampolines = provide_trampolines(injection, all, mapping, context);
    if (!trampolines)
        return fail_with_errno(error, "It cannot map the trampolines");
    for (rest = all; rest.first < rest.end; rest.first = first_run_of(rest).end) {
        if (!apply_run(injection, first_run_of(rest), trampolines))
            return fail_with_errno(error, "Its code cannot be written");
    }
    return true;
}

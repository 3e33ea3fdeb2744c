#include "loading.h"

#include "base/units.h"
#include "clone_flags.h"
#include "kernel/descriptors.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

void report_trouble(const struct supervision *supervision, int pid, const char *why)
{
    report_queue_add(supervision->reports, REPORT_TROUBLE,
                     (struct task_note){.pid = pid, .text = why});
}

static void report_mapping(const struct traced_space *space, enum report_kind kind, int pid,
                           const struct mapped_code *code)
{
    report_queue_add(space->supervision->reports, kind,
                     (struct task_note){.change = TASK_MAPPED,
                                        .pid = pid,
                                        .tid = pid,
                                        .text = *code->path ? code->path : "//anon",
                                        .start = code->start,
                                        .length = code->end - code->start,
                                        .file_offset = code->file_offset});
}

void space_report_code(struct traced_space *space, int pid)
{
    if (space->has_reported_code || !space->area)
        return;
    g_autoptr(GArray) mappings = process_code(pid);

    space->has_reported_code = true;
    FOR_EACH (struct mapped_code, code, mappings)
        report_mapping(space, REPORT_CODE, pid, code);
}

static uint64_t auxiliary_value(int tid, uint64_t type)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", tid);
    g_autofree char *vector = NULL;
    size_t size = 0;

    g_file_get_contents(path, &vector, &size, NULL);
    for (size_t at = 0; at < size; at += sizeof(Elf64_auxv_t)) {
        if (bytes_number(bytes_at(vector, size), at, WORD_BYTES) == type)
            return bytes_number(bytes_at(vector, size), at + WORD_BYTES, WORD_BYTES);
    }
    return 0;
}

bool exec_needs_repeating(const struct supervision *supervision, struct stopped_thread *thread)
{
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", thread->tid);
    struct stat file;

    if (geteuid() == 0 || stat(program, &file) != 0 ||
        (!(file.st_mode & (S_ISUID | S_ISGID)) &&
         getxattr(program, "security.capability", NULL, 0) < 0))
        return false;
    uint64_t count_at = thread_stack_pointer(thread), arguments = count_at + WORD_BYTES;
    uint64_t count = ptrace(PTRACE_PEEKDATA, thread->tid, count_at, NULL);

    thread_prepare_call(
        thread, auxiliary_value(thread->tid, AT_SYSINFO_EHDR) + supervision->vdso.system_call,
        (struct system_call){.number = SYS_execve,
                             .arguments = {auxiliary_value(thread->tid, AT_EXECFN), arguments,
                                           arguments + (count + 1) * WORD_BYTES}});
    report_trouble(supervision, thread->tid,
                   "It runs a program that is setuid or has other privileges.");
    return true;
}

/* An overlay file system gives one file two device numbers, so the code itself is compared later.
 */
static const struct patched_file *file_of(const struct supervision *supervision,
                                          const struct mapped_code *code)
{
    FOR_EACH_POINTER (const struct patched_file, file, supervision->files) {
        if (binary_file(file->image->binary)->status.st_ino == code->inode)
            return file;
    }
    return NULL;
}

static bool has_own_clock(int tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/time", tid);
    g_autofree char *theirs = g_file_read_link(path, NULL);
    g_autofree char *ours = g_file_read_link("/proc/self/ns/time", NULL);
    return g_strcmp0(theirs, ours) != 0;
}

static bool add_area(struct traced_space *space, struct injection *injection, GError **error)
{
    const struct supervision *supervision = space->supervision;
    uint64_t address;

    if (has_own_clock(injection->thread.tid))
        return FAIL(error, ERROR_FAILED, "It is in another time namespace.");
    if (stub_needs_salt)
        space->salt_address = injection_add_uninherited_page(injection, error);
    if (stub_needs_salt && !space->salt_address)
        return false;
    AUTO_CLOSE int memory = injection_add_shared_memory(
        injection, ring_place_of(supervision->sizes, SLOT_COUNT).offset, &address, error);
    if (memory < 0)
        return false;
    space->area = area_owner_new(memory, address, supervision->sizes);
    if (space->area && descriptors_send(supervision->socket, &memory, 1))
        return true;
    g_clear_pointer(&space->area, area_owner_release);
    return FAIL(error, ERROR_FAILED, "cprobe has not kept up with the new programs.");
}

static struct injection injection_into(const struct traced_space *space,
                                       const struct stopped_thread *thread)
{
    return (struct injection){
        .thread = *thread, .layout = &space->supervision->vdso, .vdso = space->vdso, .memory = -1};
}

static void patch_mapping(struct traced_space *space, int pid, const struct stopped_thread *thread,
                          const struct mapped_code *code)
{
    const struct patched_file *file = space->area ? file_of(space->supervision, code) : NULL;
    if (!file)
        return;
    g_auto(Injection) injection = injection_into(space, thread);
    g_autoptr(GError) cause = NULL;

    if (!(injection_begin(&injection, &cause) &&
          injection_patch(&injection, file, code,
                          &(struct patch_context){.area = space->area->address,
                                                  .salt = space->salt_address,
                                                  .trampolines = space->trampolines},
                          &cause)))
        report_trouble(space->supervision, pid, cause->message);
    if (!space->has_started)
        g_ptr_array_remove(space->awaited, (void *)file);
}

/* A program can also be mapped by a loader that is run as a command, and so has no loader itself.
 */
static bool find_awaited_files(struct traced_space *space, int tid, const GArray *mappings)
{
    bool has_probed_file = false;

    FOR_EACH (struct mapped_code, code, mappings)
        has_probed_file |= file_of(space->supervision, code) != NULL;
    bool may_be_loader = !has_probed_file && !auxiliary_value(tid, AT_BASE);
    FOR_EACH_POINTER (struct patched_file, file, space->supervision->files) {
        if (may_be_loader || !binary_is_executable(file->image->binary))
            g_ptr_array_add(space->awaited, file);
    }
    return has_probed_file || space->awaited->len;
}

/* Debuggers use ptrace, and so does the leak sanitizer. A file's imports are near its start. */
static bool imports_ptrace(int tid)
{
    enum { SEARCHED_BYTES = 4 << 20 };
    static const char *const names[] = {"ptrace", "__asan_init", "__lsan_init", "liblsan.so.0"};
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", tid);
    g_autoptr(GMappedFile) program = g_mapped_file_new(path, false, NULL);
    size_t size = program ? MIN(g_mapped_file_get_length(program), SEARCHED_BYTES) : 0;

    for (size_t i = 0; size && i < G_N_ELEMENTS(names); i++) {
        if (memmem(g_mapped_file_get_contents(program), size, names[i], strlen(names[i]) + 1))
            return true;
    }
    return false;
}

/* The leak sanitizer attaches from a task that it hides from tracers. */
bool call_needs_other_tracer(const struct stopped_thread *thread)
{
    struct system_call call = thread_system_call(thread);

    return call.result == -ENOSYS &&
           (call.number == SYS_ptrace ? *call.arguments == PTRACE_TRACEME
                                      : thread_clone_flags(thread) & CLONE_UNTRACED);
}

static void prepare_area(struct traced_space *space, const struct stopped_thread *thread)
{
    g_auto(Injection) injection = injection_into(space, thread);
    g_autoptr(GError) cause = NULL;

    if (!injection_begin(&injection, &cause) || !add_area(space, &injection, &cause))
        report_trouble(space->supervision, thread->tid, cause->message);
}

struct traced_space *space_of_exec(const struct supervision *supervision,
                                   struct stopped_thread *thread)
{
    struct traced_space *space = g_rc_box_new(struct traced_space);
    g_autoptr(GArray) mappings = process_code(thread->tid);
    uint64_t start = thread_program_counter(thread);

    *space = (struct traced_space){.supervision = supervision,
                                   .vdso = auxiliary_value(thread->tid, AT_SYSINFO_EHDR),
                                   .awaited = g_ptr_array_new(),
                                   .trampolines = ARRAY_OF(struct placed_trampolines),
                                   .may_use_ptrace = imports_ptrace(thread->tid)};
    if (!mappings->len)
        report_trouble(supervision, thread->tid, "Its memory cannot be read.");
    else if (find_awaited_files(space, thread->tid, mappings))
        prepare_area(space, thread);
    FOR_EACH (struct mapped_code, code, mappings) {
        if (start >= code->start && start < code->end)
            space->loader = (struct range){.start = code->start, .end = code->end};
        if (supervision->wants_notes)
            report_mapping(space, REPORT_NOTE, thread->tid, code);
        patch_mapping(space, thread->tid, thread, code);
    }
    return space;
}

struct traced_space *space_of_fork(const struct traced_space *parent)
{
    struct traced_space *space = g_rc_box_new(struct traced_space);

    *space = *parent;
    space->area = parent->area ? g_rc_box_acquire(parent->area) : NULL;
    space->trampolines = g_array_copy(parent->trampolines);
    space->awaited = g_ptr_array_copy(parent->awaited, NULL, NULL);
    return space;
}

static void clear_space(void *data)
{
    struct traced_space *space = data;

    g_clear_pointer(&space->area, area_owner_release);
    g_ptr_array_unref(space->awaited);
    g_array_unref(space->trampolines);
}

void space_release(struct traced_space *space)
{
    g_rc_box_release_full(space, clear_space);
}

bool space_watches_calls(const struct traced_space *space)
{
    return space->may_use_ptrace ||
           (space->area && (space->awaited->len || space->supervision->wants_mappings));
}

/* Code that mprotect() makes executable may have run before, so it is never patched. */
void space_note_call(struct traced_space *space, int pid, const struct stopped_thread *thread)
{
    enum { ADDRESS, LENGTH, PROTECTION, FLAGS };
    struct system_call call = thread_system_call(thread);
    uint64_t caller = thread_program_counter(thread);
    bool is_new = call.number == SYS_mmap;
    uint64_t start = is_new ? (uint64_t)call.result : call.arguments[ADDRESS];

    space->has_started |= caller < space->loader.start || caller >= space->loader.end;
    if ((!is_new && call.number != SYS_mprotect) || call.result < 0 ||
        !(call.arguments[PROTECTION] & PROT_EXEC))
        return;
    g_autoptr(GArray) mappings = process_code(pid);
    FOR_EACH (struct mapped_code, code, mappings) {
        if (code->end <= start || code->start >= start + call.arguments[LENGTH])
            continue;
        if (space->supervision->wants_notes)
            report_mapping(space, REPORT_NOTE, pid, code);
        if (is_new && (call.arguments[FLAGS] & MAP_TYPE) == MAP_PRIVATE)
            patch_mapping(space, pid, thread, code);
    }
}

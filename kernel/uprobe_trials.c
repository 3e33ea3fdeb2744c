#include "kernel/uprobe_trials.h"

#include "base/units.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum { HITS_PER_ROUND = 50 };
enum { TYPICAL_EMULATED_NANOSECONDS = 1000, TYPICAL_STEPPED_NANOSECONDS = 3000 };

/* The offsets of three functions that do nothing. Each is named after its first instruction. */
enum { EMULATED_AT = 0, STEPPED_AT = 16, LONG_NOP_AT = 32 };
#ifdef __x86_64__
static const uint8_t trial_code[] = {
    [EMULATED_AT] = 0xeb, 0x00, 0xc3,                   /* jmp .+2; ret */
    [STEPPED_AT] = 0xc3,                                /* ret */
    [LONG_NOP_AT] = 0x0f, 0x1f, 0x44, 0x00, 0x00, 0xc3, /* nopl 0(%rax,%rax); ret */
};
#else
static const uint32_t trial_code[] = {
    [EMULATED_AT / 4] = 0x14000001, 0xd65f03c0, /* b .+4; ret */
    [STEPPED_AT / 4] = 0xaa0003e0,  0xd65f03c0, /* mov x0, x0; ret */
    [LONG_NOP_AT / 4] = 0xd65f03c0,             /* ret */
};
#endif

/* The probe is a perf event of this thread alone, so closing the descriptor removes it. */
struct trial {
    int file, event;
    uint8_t *code;
};

static void end_trial(struct trial *trial)
{
    close_descriptor(&trial->event);
    if (trial->code != MAP_FAILED)
        munmap(trial->code, sizeof(trial_code));
    close_descriptor(&trial->file);
}

static int open_probe(int file, unsigned offset)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    g_autofree char *type = NULL;

    if (!g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL))
        return -1;
    struct perf_event_attr attributes = {.size = sizeof(attributes),
                                         .type = g_ascii_strtoull(type, NULL, 10),
                                         .uprobe_path = (uintptr_t)path,
                                         .probe_offset = offset};
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The result's `event` is -1 if the probe could not be placed. */
static struct trial begin_trial(unsigned offset)
{
    struct trial trial = {
        .file = memfd_create("cprobe-trial", MFD_CLOEXEC), .event = -1, .code = MAP_FAILED};

    if (write(trial.file, trial_code, sizeof(trial_code)) == sizeof(trial_code))
        trial.code =
            mmap(NULL, sizeof(trial_code), PROT_READ | PROT_EXEC, MAP_PRIVATE, trial.file, 0);
    if (trial.code != MAP_FAILED)
        trial.event = open_probe(trial.file, offset);
    return trial;
}

/* UBSan would look for a function type signature before the first byte of the mapping. */
static __attribute__((no_sanitize("undefined"))) void call(const uint8_t *code)
{
    ((void (*)(void))code)();
}

bool kernel_turns_nops_into_calls(void)
{
    enum { CALL_OPCODE = 0xe8 };
    static bool is_known, is_replaced;

    if (is_known)
        return is_replaced;
    __attribute__((cleanup(end_trial))) struct trial trial = begin_trial(LONG_NOP_AT);
    if (trial.event >= 0)
        call(trial.code + LONG_NOP_AT);
    is_replaced = trial.event < 0 || *(volatile uint8_t *)(trial.code + LONG_NOP_AT) == CALL_OPCODE;
    is_known = true;
    return is_replaced;
}

static uint64_t own_cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

static void run_round(const uint8_t *code)
{
    for (int i = 0; i < HITS_PER_ROUND; i++)
        call(code);
}

/* The first round has cold caches, and does not count. */
static uint64_t time_hit(unsigned offset, uint64_t nanoseconds, uint64_t typical)
{
    __attribute__((cleanup(end_trial))) struct trial trial = begin_trial(offset);
    uint64_t hits = 0, elapsed = 0;

    if (trial.event < 0)
        return typical;
    run_round(trial.code + offset);
    for (uint64_t start = own_cpu_nanoseconds(); elapsed < nanoseconds; hits += HITS_PER_ROUND) {
        run_round(trial.code + offset);
        elapsed = own_cpu_nanoseconds() - start;
    }
    return MAX(elapsed / MAX(hits, 1), 1);
}

struct trap_costs kernel_trap_costs(uint64_t nanoseconds)
{
    return (struct trap_costs){
        .emulated = time_hit(EMULATED_AT, nanoseconds / 2, TYPICAL_EMULATED_NANOSECONDS),
        .stepped = time_hit(STEPPED_AT, nanoseconds / 2, TYPICAL_STEPPED_NANOSECONDS)};
}

struct trap_costs kernel_rough_trap_costs(uint64_t nanoseconds)
{
    uint64_t stepped = time_hit(STEPPED_AT, nanoseconds, TYPICAL_STEPPED_NANOSECONDS);
    return (struct trap_costs){.emulated = stepped * TYPICAL_EMULATED_NANOSECONDS /
                                           TYPICAL_STEPPED_NANOSECONDS,
                               .stepped = stepped};
}

#include "recording_options.h"

#include "base/units.h"
#include "process_options.h"
#include "spec/duration.h"
#include "stream/event_limits.h"

enum {
    CALL_GRAPH = FIRST_RECORDING_OPTION,
    MAX_STACK,
    DURATION,
    COUNT,
    LAST,
    SAVE,
    BUFFER_SIZE,
    MAX_OVERHEAD,
    ENGINE,
    RETURN_PROBES,
    COMM,
    CGROUP,
    CHILDREN
};

const struct option_entry recording_options[] = {
    {.name = "pid",
     .id = 'p',
     .value = "PID[,PID]",
     .help = "record these processes, their threads and their new children"},
    {.name = "children",
     .id = CHILDREN,
     .help = "with -p, also record the descendants that already exist"},
    {.name = "all", .id = 'a', .help = "record the whole system (the default without CMD)"},
    {.name = "inside",
     .id = OPTION_INSIDE,
     .value = "FUNC",
     .help = "record only what a thread does during a call of FUNC; repeatable"},
    {.name = "duration", .id = DURATION, .value = "SECONDS", .help = "end after this long"},
    {.name = "count", .id = COUNT, .value = "N", .help = "end after N events or calls"},
    {.name = "last",
     .id = LAST,
     .value = "N",
     .help = "keep only the last N events or calls, and show them at the end"},
    {.name = "save",
     .id = SAVE,
     .value = "FILE",
     .help = "save the recording for 'cprobe report', instead of printing it"},
    {.name = "buffer-size",
     .id = BUFFER_SIZE,
     .value = "KIB",
     .help = "the size of each CPU's event buffer"},
    {.name = "max-overhead",
     .id = MAX_OVERHEAD,
     .value = "PERCENT|off",
     .help = "limit the probes to this share of CPU time (default: 50; off for CMD)"},
    {0},
};

const struct option_entry engine_options[] = {
    {.name = "engine",
     .id = ENGINE,
     .value = "bpf|tracefs|in-process",
     .help = "how to probe (default: BPF if possible; in-process without root)"},
    {.name = "return-probes",
     .id = RETURN_PROBES,
     .help = "use the kernel's return probes in a program, which can crash it"},
    {0},
};

const struct option_entry task_options[] = {
    {.name = "comm", .id = COMM, .value = "NAME", .help = "record only the tasks with this name"},
    {.name = "cgroup",
     .id = CGROUP,
     .value = "PATH",
     .help = "record only the tasks in or below this cgroup"},
    {0},
};

const struct option_entry stack_options[] = {
    {.name = "stacks", .id = 'g', .help = "show call stacks"},
    {.name = "call-graph",
     .id = CALL_GRAPH,
     .value = "fp|dwarf[,BYTES]",
     .help = "how to unwind user stacks (default: dwarf)"},
    {.name = "max-stack", .id = MAX_STACK, .value = "N", .help = "show at most N frames"},
    {0},
};

static bool take_engine(struct recording *recording, const char *value, GError **error)
{
    static const enum engine_choice choices[] = {ENGINE_BPF, ENGINE_TRACEFS, ENGINE_IN_PROCESS};
    int index;
    if (!option_choice("--engine", value, (const char *[]){"bpf", "tracefs", "in-process", NULL},
                       &index, error))
        return false;
    recording->engine_choice = choices[index];
    return true;
}

static bool take_duration(const char *value, struct workload_options *options, GError **error)
{
    uint64_t nanoseconds;

    if (!duration_parse_option(value, &nanoseconds) || !nanoseconds)
        return FAIL(error, ERROR_USAGE,
                    "Error: --duration takes a number of seconds above 0, not '%s'.", value);
    options->seconds = (double)nanoseconds / NANOSECONDS_PER_SECOND;
    return true;
}

static bool take_overhead(const char *value, struct workload_options *options, GError **error)
{
    enum { PERCENT = 100 };
    char *end;
    double percent = g_ascii_strtod(value, &end);

    options->most_overhead = strcmp(value, "off") == 0 ? PERCENT : percent;
    return strcmp(value, "off") == 0 ||
           ((!*end || strcmp(end, "%") == 0) && percent > 0 && percent <= PERCENT) ||
           FAIL(error, ERROR_USAGE,
                "Error: --max-overhead takes a percentage above 0 and up to 100, or off, not '%s'.",
                value);
}

static bool take_workload_option(struct workload_options *workload, int id, const char *value,
                                 GError **error)
{
    enum { FEWEST_KIB = 4, MOST_KIB = 1 << 20, KIB = 1024 };
    uint64_t number = 0;

    switch (id) {
    case COMM:
        workload->comm = value;
        return *value || FAIL(error, ERROR_USAGE, "Error: --comm takes a task's name.");
    case CGROUP:
        return workload_choose_cgroup(workload, value, error);
    case BUFFER_SIZE:
        if (!option_number("--buffer-size", value, FEWEST_KIB, MOST_KIB, &number, error))
            return false;
        workload->buffer_size.chosen = number * KIB;
        return true;
    case MAX_OVERHEAD:
        return take_overhead(value, workload, error);
    case DURATION:
        return take_duration(value, workload, error);
    default:
        workload->whole_system |= id == 'a';
        workload->has_children |= id == CHILDREN;
        return true;
    }
}

bool recording_take_option(struct recording *recording, struct run_settings *settings, int id,
                           const char *value, GError **error)
{
    switch (id) {
    case 'g':
        settings->stack.mode = settings->stack.mode ?: STACK_DWARF;
        return true;
    case 'p':
        return processes_take_option(value, settings->pids, error);
    case ENGINE:
        return take_engine(recording, value, error);
    case RETURN_PROBES:
        settings->uses_return_probes = true;
        return true;
    case CALL_GRAPH:
        return stack_mode_take(value, &settings->stack, error);
    case MAX_STACK:
        return stack_depth_take(value, &settings->stack, error);
    case COUNT:
        return option_number("--count", value, 1, INT64_MAX, &settings->count, error);
    case LAST:
        return option_number("--last", value, 1, MOST_LAST_EVENTS, &settings->last, error);
    case SAVE:
        settings->save_to = value;
        return true;
    default:
        return take_workload_option(&recording->workload, id, value, error);
    }
}

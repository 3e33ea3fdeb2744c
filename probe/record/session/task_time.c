#include "task_time.h"

#include "kernel/cpu_time.h"

enum { READINGS_REMEMBERED = 10, MOST_PROCESSES = RECENT_PROCESS_SLOTS / 4 };

struct process {
    uint64_t time;
    unsigned idle_readings; /* readings since its last hit */
};

struct task_time {
    int pid;
    GHashTable *processes; /* struct process, by its id */
    uint64_t machine;
};

/* Returns false for a new process, whose CPU time since the last reading is unknown. */
static bool note_process(struct task_time *tasks, int pid)
{
    struct process *known = g_hash_table_lookup(tasks->processes, GINT_TO_POINTER(pid));
    struct process process = {0};

    if (known)
        known->idle_readings = 0;
    else if (cpu_time_of_process(pid, &process.time))
        g_hash_table_insert(tasks->processes, GINT_TO_POINTER(pid),
                            g_memdup2(&process, sizeof(process)));
    return known;
}

struct task_time *task_time_new(int pid)
{
    struct task_time *tasks = g_new(struct task_time, 1);
    *tasks = (struct task_time){.pid = pid,
                                .processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .machine = cpu_time_of_machine()};
    note_process(tasks, pid);
    return tasks;
}

void task_time_free(struct task_time *tasks)
{
    g_hash_table_unref(tasks->processes);
    g_free(tasks);
}

/* Returns false if one of the processes has ended. */
static bool add_processes(struct task_time *tasks, uint64_t *sum)
{
    GHashTableIter iterator;
    struct process *process;
    bool are_all_there = true;

    g_hash_table_iter_init(&iterator, tasks->processes);
    for (void *pid; g_hash_table_iter_next(&iterator, &pid, (void **)&process);) {
        uint64_t before = process->time;
        bool is_there = cpu_time_of_process(GPOINTER_TO_INT(pid), &process->time);

        *sum += process->time - MIN(before, process->time);
        are_all_there &= is_there;
        if (!is_there || ++process->idle_readings > READINGS_REMEMBERED)
            g_hash_table_iter_remove(&iterator);
    }
    return are_all_there;
}

uint64_t task_time_take(struct task_time *tasks, const struct load_reading *reading)
{
    uint64_t sum = 0, machine_before = tasks->machine;
    bool is_known = !reading->is_machine_wide && reading->pids->len <= MOST_PROCESSES;

    tasks->machine = cpu_time_of_machine();
    if (tasks->pid)
        note_process(tasks, tasks->pid);
    FOR_EACH (int, pid, reading->pids)
        is_known &= note_process(tasks, *pid);
    is_known &= g_hash_table_size(tasks->processes) > 0;
    is_known &= add_processes(tasks, &sum);
    return is_known ? sum : MAX(sum, tasks->machine - MIN(machine_before, tasks->machine));
}

#include "existing_threads.h"

#include "binary/arch.h"
#include "kernel/processes.h"

#include <linux/perf_event.h>

/* The file has only names, so the chain ends at one that several functions share. */
static GArray *kernel_chain_of(struct symbolizer *symbolizer, char *const *frames)
{
    GArray *chain = g_array_append_val(ARRAY_OF(uint64_t), (uint64_t){PERF_CONTEXT_KERNEL});

    for (; frames && *frames && symbolizer_sees_kernel(symbolizer); frames++) {
        const char *plus = strchr(*frames, '+');
        g_autofree char *name = plus ? g_strndup(*frames, plus - *frames) : NULL;
        unsigned count = 0;

        if (!name)
            continue;
        const struct symbol *symbol = symbol_named(symbolizer_kallsyms(symbolizer), name, &count);
        if (count != 1)
            break;
        uint64_t address = symbol->address + g_ascii_strtoull(plus + 1, NULL, 16);
        g_array_append_val(chain, address);
    }
    return chain;
}

static void put_register(uint64_t *registers, unsigned number, uint64_t value)
{
    uint64_t below = REGISTER_BIT(arch_of_host()->sample_registers[number]) - 1;
    registers[__builtin_popcountll(stack_sample_registers() & below)] = value;
}

static const struct stack *stack_of_blocked(const struct dispatcher *dispatcher, struct task *task,
                                            const struct thread_status *status, uint64_t time)
{
    struct binding binding = {.subscription = *dispatcher->options->of_found_threads};
    g_autoptr(GArray) chain = kernel_chain_of(dispatcher->symbolizer, status->kernel_frames);
    uint64_t registers[MOST_REGISTERS] = {0};
    struct sample sample = {.time = time,
                            .pid = task->pid,
                            .tid = task->tid,
                            .chain = (const void *)chain->data,
                            .chain_length = chain->len,
                            .registers = status->stack_pointer ? registers : NULL,
                            .lacks_other_registers = true,
                            .stack = bytes_at(status->stack, status->stack_size)};

    binding.subscription.stack_mode = STACK_DWARF;
    put_register(registers, arch_of_host()->stack_pointer, status->stack_pointer);
    put_register(registers, arch_of_host()->program_counter, status->program_counter);
    return stack_table_add(dispatcher->stack_table,
                           stack_read(dispatcher->stacks, &sample, &binding, task));
}

struct found_thread {
    struct origin origin;
    struct thread_status status;
};

static void clear_found_thread(void *thread)
{
    thread_status_clear(&((struct found_thread *)thread)->status);
}

/* The time is taken first, so that whatever changes a thread's state comes later than it. */
static void find_threads(GArray *found, int pid, size_t stack_bytes)
{
    g_autoptr(GArray) threads = threads_of(pid);

    FOR_EACH (int, tid, threads) {
        struct found_thread thread = {
            .origin = {.time = event_at_present(EVENT_TICK).origin.time, .pid = pid, .tid = *tid}};

        if (thread_status_read(*tid, stack_bytes, &thread.status))
            g_array_append_val(found, thread);
    }
}

static void report_thread(const struct dispatcher *dispatcher, const struct found_thread *thread)
{
    const struct run_options *options = dispatcher->options;
    struct task *task = tasks_get(dispatcher->tasks, thread->origin.pid, thread->origin.tid);
    struct event stretch = {.kind = EVENT_STRETCH,
                            .origin = thread->origin,
                            .state = thread->status.is_blocked ? STATE_BLOCKED : STATE_RUNNABLE};

    if (!workload_takes_comm(dispatcher->workload, task->comm))
        return;
    memcpy(stretch.origin.comm, task->comm, sizeof(task->comm));
    if (thread->status.is_blocked && dispatcher->stacks)
        stretch.stack = stack_of_blocked(dispatcher, task, &thread->status, stretch.origin.time);
    options->thread_found(options->state, &stretch);
}

/* The first stack can take seconds to unwind, so all threads are read before that. */
void existing_threads_report(const struct dispatcher *dispatcher, const GArray *pids)
{
    g_autoptr(GArray) found = ARRAY_OF(struct found_thread);

    g_array_set_clear_func(found, clear_found_thread);
    FOR_EACH (const int, pid, pids)
        find_threads(found, *pid, dispatcher->options->of_found_threads->stack_bytes);
    FOR_EACH (const struct found_thread, thread, found)
        report_thread(dispatcher, thread);
}

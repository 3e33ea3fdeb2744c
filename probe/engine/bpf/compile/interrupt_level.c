#include "interrupt_level.h"

#include "resolve/kernel_types.h"

/* The count has four bits for hardirqs, and above those four for NMIs. */
enum { COUNTER_BITS = 4, COUNTER_MASK = 15 };
/* Kernels that count nested local_interrupt_disable() calls keep that count below the hardirqs. */
enum { HARDIRQ_SHIFT = 16, HARDIRQ_SHIFT_AFTER_DISABLE_COUNT = 24 };

/* arm64 keeps the count in the task. x86 has it per CPU, and from Linux 6.2 to 6.14 in a struct. */
void host_find_preempt_count(struct host *host)
{
    struct targets *targets = host->targets;
    struct preempt_count *count = &host->preempt_count;
    int64_t in_task = kernel_offset_of(targets, "task_struct", "thread_info.preempt_count");

    count->offset = (int32_t)in_task;
    if (in_task < 0) {
        int64_t in_struct = kernel_offset_of(targets, "pcpu_hot", "preempt_count");
        count->variable =
            kernel_variable_id(targets, in_struct < 0 ? "__preempt_count" : "pcpu_hot");
        count->offset = (int32_t)MAX(in_struct, 0);
    }
    count->is_known = in_task >= 0 || count->variable;
    count->hardirq_shift = kernel_variable_id(targets, "local_interrupt_disable_state")
                               ? HARDIRQ_SHIFT_AFTER_DISABLE_COUNT
                               : HARDIRQ_SHIFT;
}

static void read_count(struct assembly *code, const struct preempt_count *count, struct cell buffer)
{
    struct label done = new_label(code);

    if (count->variable) {
        put_kernel_variable(code, R1, count->variable);
        put_call(code, BPF_FUNC_this_cpu_ptr);
        return put_load(code, R0, CELL(R0, count->offset, sizeof(uint32_t)));
    }
    buffer.size = sizeof(uint32_t);
    put_call(code, BPF_FUNC_get_current_task);
    put_probe_read(code, BPF_FUNC_probe_read_kernel, R0, count->offset, buffer, done);
    put_label(code, done);
}

void emit_interrupt_level(struct assembly *code, const struct host *host, const struct probe *probe,
                          struct cell buffer)
{
    const struct preempt_count *count = &host->preempt_count;
    if (!count->is_known)
        return put_constant(code, R0, 0);
    uint64_t hardirq = UINT64_C(1) << count->hardirq_shift, nmi = hardirq << COUNTER_BITS;
    /* Bit 31 of a 32-bit count is the flag that asks for a reschedule. */
    uint64_t mask = (SOFTIRQ_LEVEL | COUNTER_MASK * (hardirq | nmi)) & INT32_MAX;
    struct label done = new_label(code);

    read_count(code, count, buffer);
    put_operation_with(code, BPF_AND, R0, (int32_t)mask);
    /* x86 enters the handler of a breakpoint in the kernel as an NMI, which also counts as a
     * hardirq. */
    if ((probe_is_in_code(probe) && !probe->watch.functions && !probe->is_linked &&
         !probe->fentry) ||
        probe->phase == PHASE_EXEC || probe->sampler == SAMPLER_WATCHPOINT) {
        put_jump_if(code, R0, BPF_JLT, (int32_t)nmi, done);
        put_operation_with(code, BPF_SUB, R0, (int32_t)(nmi + hardirq));
    }
    /* A sample is of the code that its timer has interrupted. */
    if (probe->sampler == SAMPLER_CPU_CLOCK) {
        put_jump_if(code, R0, BPF_JLT, (int32_t)hardirq, done);
        put_operation_with(code, BPF_SUB, R0, (int32_t)hardirq);
    }
    put_label(code, done);
}

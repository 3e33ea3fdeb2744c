#include "emit_system_calls.h"

/* The table of names has the native calls, then the 32-bit ones, and then one for all others. */
enum { FIRST_COMPAT_INDEX = MOST_SYSTEM_CALLS, UNKNOWN_INDEX = 2 * MOST_SYSTEM_CALLS };

/* A record of either tracepoint has the number, and then the arguments or the result. */
#define NUMBER_FIELD CELL(R_CONTEXT, WORD_BYTES, sizeof(uint32_t))
#define VALUE_FIELD(index) CELL(R_CONTEXT, (2 + (index)) * WORD_BYTES, WORD_BYTES)
/* As raw tracepoints, they pass the registers, and then the number or the result. */
#define REGISTERS_ARGUMENT CELL(R_CONTEXT, 0, WORD_BYTES)
#define SECOND_ARGUMENT CELL(R_CONTEXT, WORD_BYTES, WORD_BYTES)

void emit_system_call_index(struct assembly *code, struct host *host, const struct probe *probe,
                            struct cell buffer, struct label fail)
{
    struct label is_small = new_label(code), done = new_label(code);
    struct cell low_half = CELL(buffer.base, buffer.offset, sizeof(uint32_t));

    if (!probe->raw_tracepoint) {
        put_load(code, R9, NUMBER_FIELD);
    } else if (probe->phase == PHASE_ENTRY) {
        put_load(code, R9, CELL(R_CONTEXT, SECOND_ARGUMENT.offset, sizeof(uint32_t)));
    } else {
        put_load(code, R0, REGISTERS_ARGUMENT);
        put_probe_read(code, BPF_FUNC_probe_read_kernel, R0, system_call_registers.number, low_half,
                       fail);
        put_move(code, R9, R0);
    }
    put_jump_if(code, R9, BPF_JLT, MOST_SYSTEM_CALLS, is_small);
    put_constant(code, R9, UNKNOWN_INDEX);
    put_jump(code, done);
    put_label(code, is_small);
    put_call(code, BPF_FUNC_get_current_task);
    put_probe_read(code, BPF_FUNC_probe_read_kernel, R0, host_offset(host, TASK_COMPAT_FLAGS),
                   low_half, fail);
    put_operation_with(code, BPF_AND, R0, system_call_registers.compat_flag);
    put_jump_if(code, R0, BPF_JEQ, 0, done);
    put_operation_with(code, BPF_ADD, R9, FIRST_COMPAT_INDEX);
    if (probe->phase == PHASE_ENTRY)
        emit_count(code, CONTROL_COUNTER(compat_calls));
    put_label(code, done);
    put_move(code, R0, R9);
}

void emit_system_call_register(struct emitter *emitter, unsigned number, struct label fail)
{
    if (number == SYSTEM_CALL_NUMBER)
        return put_load(emitter->code, R0,
                        emitter->is_raw_tracepoint ? SECOND_ARGUMENT : NUMBER_FIELD);
    if (number == SYSTEM_CALL_RESULT)
        return put_load(emitter->code, R0,
                        emitter->is_raw_tracepoint ? SECOND_ARGUMENT : VALUE_FIELD(0));
    if (emitter->is_raw_tracepoint) {
        put_load(emitter->code, R0, REGISTERS_ARGUMENT);
    } else if (emitter->phase == PHASE_ENTRY) {
        return put_load(emitter->code, R0, VALUE_FIELD(number));
    } else {
        put_user_registers(emitter->code);
        struct cell registers = keep_result(emitter);
        put_load(emitter->code, R0, registers);
    }
    emit_read_word(emitter, SPACE_KERNEL, system_call_registers.arguments[number], WORD_BYTES,
                   fail);
}

static int32_t add_table_of_names(struct host *host)
{
    g_autofree char(*names)[SYSTEM_CALL_NAME_BYTES] =
        g_malloc0_n(UNKNOWN_INDEX + 1, sizeof(*names));

    for (int number = 0; number < MOST_SYSTEM_CALLS; number++) {
        g_strlcpy(names[number], system_call_name(ABI_NATIVE, number), sizeof(*names));
        g_snprintf(names[FIRST_COMPAT_INDEX + number], sizeof(*names), "compat_%s",
                   system_call_name(ABI_COMPAT, number));
    }
    g_strlcpy(names[UNKNOWN_INDEX], "unknown", sizeof(*names));
    return host_add_constant(host, bytes_at(names, (UNKNOWN_INDEX + 1) * sizeof(*names)));
}

void emit_system_call_name(struct emitter *emitter)
{
    struct assembly *code = emitter->code;
    struct host *host = emitter->host;

    if (!host->system_call_names)
        host->system_call_names = add_table_of_names(host);
    put_control(code, R0);
    struct cell control = keep_result(emitter);
    put_load(code, R0, WORK(system_call));
    put_operation_with(code, BPF_MUL, R0, SYSTEM_CALL_NAME_BYTES);
    put_operation_with(code, BPF_ADD, R0, host->system_call_names);
    put_load(code, R1, control);
    put_operation(code, BPF_ADD, R0, R1);
}

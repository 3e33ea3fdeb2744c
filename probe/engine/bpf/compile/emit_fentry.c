#include "emit_fentry.h"

/* The helpers give plain numbers, whereas the verifier would give the context's words their types.
 */
static void read_result(struct emitter *emitter, struct label fail)
{
    struct assembly *code = emitter->code;
    struct cell word = take_temporary(emitter);

    put_move(code, R1, R_CONTEXT);
    put_address(code, R2, R_RECORD, word.offset);
    put_call(code, BPF_FUNC_get_func_ret);
    put_jump_if(code, R0, BPF_JNE, 0, fail);
    put_load(code, R0, word);
}

/* Older kernels store only the argument's own bytes, so the rest of its word is left out. */
static void read_argument(struct emitter *emitter, unsigned index, struct label fail)
{
    struct assembly *code = emitter->code;
    struct cell word = take_temporary(emitter);

    put_move(code, R1, R_CONTEXT);
    put_constant(code, R2, index);
    put_address(code, R3, R_RECORD, word.offset);
    put_call(code, BPF_FUNC_get_func_arg);
    put_jump_if(code, R0, BPF_JNE, 0, fail);
    word.size = type_size(emitter->fentry->prototype->parameters[index].type);
    put_load(code, R0, word);
}

void emit_fentry_register(struct emitter *emitter, unsigned number, struct label fail)
{
    const struct arch *arch = emitter->host->arch;
    unsigned count = emitter->is_return ? 0 : emitter->fentry->prototype->parameter_count;

    if (emitter->is_return && number == arch->return_value)
        return read_result(emitter, fail);
    for (unsigned i = 0; i < count; i++) {
        if (arch->argument_order[i] == number)
            return read_argument(emitter, i, fail);
    }
    put_jump(emitter->code, fail);
}

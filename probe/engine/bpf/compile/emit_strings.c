/* Emits code that compares a string with a literal or a glob. */
#include "emitter.h"

#include "value/text_match.h"

enum { BYTE_VALUES = 256, GLOB_STEP_COST = 16 };

/* Reads at most `most` bytes into the workspace, and returns a cell with their number. */
static struct cell read_subject(struct emitter *emitter, const struct text_source *source,
                                unsigned most, struct label fail)
{
    put_constant(emitter->code, R8,
                 source->extent.is_all ? MIN(most, source->extent.most_bytes) : most);
    put_address(emitter->code, R9, R_RECORD, WORK_OFFSET(subject));
    emit_read_text(emitter, source, fail);
    return keep_result(emitter);
}

static void compare_start(struct emitter *emitter, const char *pattern, size_t length,
                          struct label differs)
{
    for (size_t at = 0, size; at < length; at += size) {
        size = (size_t)1 << (g_bit_storage(MIN(length - at, sizeof(uint64_t))) - 1);
        put_load(emitter->code, R0, CELL(R_RECORD, WORK_OFFSET(subject) + (int)at, size));
        put_constant(emitter->code, R1, bytes_number(bytes_at(pattern, length), at, size));
        put_jump_comparing(emitter->code, R0, BPF_JNE, R1, differs);
    }
}

/*
 * This is a bit-parallel (shift-and) automaton. Bit N of the state means that the first N parts of
 * the glob have matched. A star does not count as a part.
 */
struct glob_machine {
    uint64_t steps[BYTE_VALUES]; /* For each byte, the states that it can lead to. */
    uint64_t stars;              /* The states that stay set after any byte. */
    unsigned parts;
};

static void build_machine(const char *glob, struct glob_machine *machine)
{
    for (; *glob; glob += glob_part_length(glob)) {
        if (*glob == '*') {
            machine->stars |= UINT64_C(1) << machine->parts;
            continue;
        }
        machine->parts++;
        for (int byte = 0; byte < BYTE_VALUES; byte++)
            machine->steps[byte] |= (uint64_t)glob_part_matches(glob, (char)byte) << machine->parts;
    }
}

/* Leaves the machine's state in R9, after at most `most` bytes of the subject. */
static void run_machine(struct emitter *emitter, const struct glob_machine *machine,
                        struct cell length, unsigned most)
{
    struct assembly *code = emitter->code;
    struct label again = new_label(code), step = new_label(code), done = new_label(code);

    put_control(code, R5);
    put_address(code, R5, R5,
                host_add_constant(emitter->host, bytes_at(machine->steps, sizeof(machine->steps))));
    put_constant(code, R4, machine->stars);
    put_constant(code, R8, 0);
    put_constant(code, R9, 1);
    /*
     * The loop's exit comes first, so that the verifier does not queue a state for each iteration.
     */
    put_label(code, again);
    put_jump_if(code, R8, BPF_JGE, (int32_t)most, done);
    put_load(code, R0, length);
    put_jump_comparing(code, R0, BPF_JGT, R8, step);
    put_jump(code, done);
    put_label(code, step);
    put_move(code, R1, R_RECORD);
    put_operation(code, BPF_ADD, R1, R8);
    put_load(code, R1, CELL(R1, WORK_OFFSET(subject), 1));
    put_operation_with(code, BPF_LSH, R1, 3);
    put_operation(code, BPF_ADD, R1, R5);
    put_load(code, R1, CELL(R1, 0, sizeof(uint64_t)));
    put_move(code, R2, R9);
    put_operation_with(code, BPF_LSH, R2, 1);
    put_operation(code, BPF_AND, R2, R1);
    put_operation(code, BPF_AND, R9, R4);
    put_operation(code, BPF_OR, R9, R2);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_jump(code, again);
    put_label(code, done);
    code->repeated += 2 * most * GLOB_STEP_COST;
}

/* A truncated string has a result only if it can no longer match, or has reached a final star. */
static void run_glob(struct emitter *emitter, const struct text_source *source, const char *glob,
                     struct label differs, struct label fail)
{
    struct assembly *code = emitter->code;
    unsigned most = source->extent.most_bytes;
    struct cell length = read_subject(emitter, source, most + 1, fail);
    struct cell state = take_temporary(emitter);
    struct label whole = new_label(code), matches = new_label(code);
    struct glob_machine machine = {0};

    build_machine(glob, &machine);
    run_machine(emitter, &machine, length, most);
    put_store(code, state, R9);
    put_load(code, R0, state);
    put_jump_if(code, R0, BPF_JEQ, 0, differs);
    put_operation_with(code, BPF_RSH, R0, (int32_t)machine.parts);
    put_load(code, R1, length);
    put_jump_if(code, R1, BPF_JLE, (int32_t)most, whole);
    if (machine.stars >> machine.parts)
        put_jump_if(code, R0, BPF_JNE, 0, matches);
    put_jump(code, fail);
    put_label(code, whole);
    put_jump_if(code, R0, BPF_JEQ, 0, differs);
    put_label(code, matches);
}

void emit_match(struct emitter *emitter, const struct text_source *source,
                const struct text_test *test, struct label fail)
{
    struct assembly *code = emitter->code;
    struct label differs = new_label(code), done = new_label(code);
    size_t plain = test->is_glob ? glob_plain_length(test->pattern) : text_pattern_length(test);
    const char *rest = test->pattern + plain;

    if (test->is_glob && !glob_is_prefix(test->pattern)) {
        run_glob(emitter, source, test->pattern, differs, fail);
    } else {
        read_subject(emitter, source, plain + 1, fail);
        put_jump_if(code, R0, *rest ? BPF_JLT : BPF_JNE, (int32_t)plain, differs);
        compare_start(emitter, test->pattern, plain, differs);
    }
    put_constant(code, R0, 1);
    put_jump(code, done);
    put_label(code, differs);
    put_constant(code, R0, 0);
    put_label(code, done);
}

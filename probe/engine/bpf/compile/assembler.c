#include "assembler.h"

/* The mode of this instruction, BPF_IMM, is 0. */
enum { LOAD_WIDE_CONSTANT = BPF_LD | BPF_DW };

enum line_kind {
    LINE_PLAIN,
    LINE_LABEL,
    LINE_JUMP,
    LINE_MAP,
    /* For these two, `label` is an enum subprogram. */
    LINE_SUBPROGRAM,
    LINE_CALL,
    LINE_CALLBACK,
    LINE_CALLBACK_END,
    LINE_CALLBACK_ADDRESS,
};

/* The struct has no padding, so that lines can be compared as bytes. */
struct line {
    struct bpf_insn instruction; /* For LINE_MAP, `imm` is an enum map_name. */
    uint32_t kind, label;
};

struct assembly *assembly_new(void)
{
    struct assembly *code = g_new0(struct assembly, 1);
    code->lines = ARRAY_OF(struct line);
    return code;
}

void assembly_free(struct assembly *code)
{
    g_array_unref(code->lines);
    g_free(code);
}

static bool has_label(const struct line *line)
{
    return line->kind == LINE_LABEL || line->kind == LINE_JUMP || line->kind == LINE_CALLBACK ||
           line->kind == LINE_CALLBACK_ADDRESS;
}

static bool names_function(const struct line *line)
{
    return line->kind == LINE_CALL || line->kind == LINE_CALLBACK_ADDRESS;
}

void assembly_append(struct assembly *code, const struct assembly *more)
{
    FOR_EACH (struct line, line, more->lines) {
        struct line own = *line;
        own.label += has_label(line) ? code->labels : 0;
        g_array_append_val(code->lines, own);
    }
    code->labels += more->labels;
    code->repeated += more->repeated;
    code->calls_subprograms |= more->calls_subprograms;
}

struct bytes assembly_bytes(const struct assembly *code)
{
    return bytes_at(code->lines->data, code->lines->len * sizeof(struct line));
}

static bool falls_through(const struct line *line)
{
    return line->instruction.code != (BPF_JMP | BPF_JA) &&
           line->instruction.code != (BPF_JMP | BPF_EXIT);
}

static bool is_instruction(const struct line *line)
{
    return line->kind != LINE_LABEL && line->kind != LINE_SUBPROGRAM && line->kind != LINE_CALLBACK;
}

/* Subprograms are numbered after the labels. */
static unsigned destination_number(const struct assembly *code, const struct line *line)
{
    bool is_subprogram = line->kind == LINE_SUBPROGRAM || line->kind == LINE_CALL;
    return line->label + (is_subprogram ? code->labels : 0);
}

/*
 * Returns a flag for each line, for the caller to free. `starts` has the line of each label and
 * subprogram.
 */
static bool *find_reachable(const struct assembly *code, const unsigned *starts)
{
    const struct line *lines = (const void *)code->lines->data;
    bool *is_reached = g_new0(bool, code->lines->len);
    g_autoptr(GArray) pending = g_array_set_size(ARRAY_OF(unsigned), 1);

    while (pending->len) {
        unsigned at = g_array_index(pending, unsigned, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        for (; at < code->lines->len && !is_reached[at]; at++) {
            is_reached[at] = true;
            if (lines[at].kind == LINE_JUMP || names_function(&lines[at]))
                g_array_append_val(pending, starts[destination_number(code, &lines[at])]);
            if (!falls_through(&lines[at]))
                break;
        }
    }
    return is_reached;
}

/* Which lines are reachable, and the instruction number of each label and subprogram. */
struct placement {
    bool *is_reached;
    unsigned *starts;
};

static void clear_placement(struct placement *placement)
{
    g_free(placement->is_reached);
    g_free(placement->starts);
}

static struct placement place_lines(const struct assembly *code)
{
    const struct line *lines = (const void *)code->lines->data;
    unsigned *starts = g_new0(unsigned, code->labels + SUBPROGRAM_COUNT);

    for (unsigned i = 0; i < code->lines->len; i++) {
        if (!is_instruction(&lines[i]))
            starts[destination_number(code, &lines[i])] = i;
    }
    bool *is_reached = find_reachable(code, starts);
    for (unsigned i = 0, count = 0; i < code->lines->len; i++) {
        if (is_instruction(&lines[i]))
            count += is_reached[i];
        else
            starts[destination_number(code, &lines[i])] = count;
    }
    return (struct placement){.is_reached = is_reached, .starts = starts};
}

static struct assembly *with_callbacks_last(const struct assembly *written)
{
    struct assembly *code = assembly_new();
    g_autoptr(GArray) callbacks = ARRAY_OF(struct line);
    GArray *section = code->lines;

    FOR_EACH (struct line, line, written->lines) {
        if (line->kind == LINE_CALLBACK || line->kind == LINE_CALLBACK_END)
            section = line->kind == LINE_CALLBACK ? callbacks : code->lines;
        if (line->kind != LINE_CALLBACK_END)
            g_array_append_vals(section, line, 1);
    }
    g_array_append_vals(code->lines, callbacks->data, callbacks->len);
    code->labels = written->labels;
    return code;
}

GArray *assembly_finish(const struct assembly *written, const int maps[static MAP_COUNT])
{
    g_autoptr(Assembly) code = with_callbacks_last(written);
    const struct line *lines = (const void *)code->lines->data;
    __attribute__((cleanup(clear_placement))) struct placement placement = place_lines(code);
    GArray *instructions = ARRAY_OF(struct bpf_insn);

    for (unsigned i = 0; i < code->lines->len; i++) {
        struct bpf_insn instruction = lines[i].instruction;
        int32_t distance = (int32_t)(placement.starts[destination_number(code, &lines[i])] -
                                     instructions->len - 1);

        if (lines[i].kind == LINE_JUMP)
            instruction.off = (int16_t)distance;
        if (names_function(&lines[i]))
            instruction.imm = distance;
        if (lines[i].kind == LINE_MAP)
            instruction.imm = maps[instruction.imm];
        if (placement.is_reached[i] && is_instruction(&lines[i]))
            g_array_append_val(instructions, instruction);
    }
    return instructions;
}

GArray *assembly_functions(const struct assembly *written)
{
    g_autoptr(Assembly) code = with_callbacks_last(written);
    const struct line *lines = (const void *)code->lines->data;
    __attribute__((cleanup(clear_placement))) struct placement placement = place_lines(code);
    GArray *functions = ARRAY_OF(struct bpf_function);

    for (unsigned i = 0; i < code->lines->len; i++) {
        bool is_subprogram = lines[i].kind == LINE_SUBPROGRAM;

        if ((!is_subprogram && lines[i].kind != LINE_CALLBACK) || !placement.is_reached[i])
            continue;
        struct bpf_function function = {
            .start = placement.starts[destination_number(code, &lines[i])],
            .is_global = is_subprogram && lines[i].label == SUBPROGRAM_PAGE_IN};
        g_array_append_val(functions, function);
    }
    return functions;
}

static void put_line(struct assembly *code, struct line line)
{
    g_array_append_val(code->lines, line);
}

static void put(struct assembly *code, struct bpf_insn instruction)
{
    put_line(code, (struct line){.instruction = instruction});
}

struct label new_label(struct assembly *code)
{
    return (struct label){.number = code->labels++};
}

void put_label(struct assembly *code, struct label label)
{
    put_line(code, (struct line){.kind = LINE_LABEL, .label = label.number});
}

void put_move(struct assembly *code, enum bpf_register to, enum bpf_register from)
{
    put_operation(code, BPF_MOV, to, from);
}

void put_constant(struct assembly *code, enum bpf_register to, uint64_t value)
{
    if ((int64_t)value == (int32_t)value)
        return put_operation_with(code, BPF_MOV, to, (int32_t)value);
    put(code, (struct bpf_insn){.code = LOAD_WIDE_CONSTANT, .dst_reg = to, .imm = (int32_t)value});
    put(code, (struct bpf_insn){.imm = (int32_t)(value >> 32)});
}

void put_operation(struct assembly *code, unsigned op, enum bpf_register to, enum bpf_register with)
{
    put(code, (struct bpf_insn){.code = BPF_ALU64 | op | BPF_X, .dst_reg = to, .src_reg = with});
}

void put_operation_with(struct assembly *code, unsigned op, enum bpf_register to, int32_t constant)
{
    put(code, (struct bpf_insn){.code = BPF_ALU64 | op | BPF_K, .dst_reg = to, .imm = constant});
}

void put_address(struct assembly *code, enum bpf_register to, enum bpf_register base,
                 int32_t offset)
{
    if (to != base)
        put_move(code, to, base);
    if (offset)
        put_operation_with(code, BPF_ADD, to, offset);
}

static unsigned size_code(struct cell cell)
{
    static const uint8_t codes[] = {[1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW};
    return codes[cell.size];
}

void put_load(struct assembly *code, enum bpf_register to, struct cell from)
{
    put(code, (struct bpf_insn){.code = BPF_LDX | BPF_MEM | size_code(from),
                                .dst_reg = to,
                                .src_reg = from.base,
                                .off = from.offset});
}

void put_store(struct assembly *code, struct cell to, enum bpf_register from)
{
    put(code, (struct bpf_insn){.code = BPF_STX | BPF_MEM | size_code(to),
                                .dst_reg = to.base,
                                .src_reg = from,
                                .off = to.offset});
}

void put_store_constant(struct assembly *code, struct cell to, int32_t constant)
{
    put(code, (struct bpf_insn){.code = BPF_ST | BPF_MEM | size_code(to),
                                .dst_reg = to.base,
                                .off = to.offset,
                                .imm = constant});
}

void put_zeros(struct assembly *code, struct cell start, unsigned bytes)
{
    for (int at = 0; at < (int)bytes; at += sizeof(uint64_t))
        put_store_constant(code, CELL(start.base, start.offset + at, sizeof(uint64_t)), 0);
}

void put_atomic(struct assembly *code, unsigned op, struct cell to, enum bpf_register with)
{
    put(code, (struct bpf_insn){.code = BPF_STX | BPF_ATOMIC | size_code(to),
                                .dst_reg = to.base,
                                .src_reg = with,
                                .off = to.offset,
                                .imm = (int32_t)op});
}

static void put_jump_line(struct assembly *code, struct bpf_insn instruction, struct label label)
{
    put_line(code,
             (struct line){.instruction = instruction, .kind = LINE_JUMP, .label = label.number});
}

void put_jump(struct assembly *code, struct label label)
{
    put_jump_line(code, (struct bpf_insn){.code = BPF_JMP | BPF_JA}, label);
}

void put_jump_if(struct assembly *code, enum bpf_register a, unsigned test, int32_t constant,
                 struct label label)
{
    put_jump_line(code,
                  (struct bpf_insn){.code = BPF_JMP | test | BPF_K, .dst_reg = a, .imm = constant},
                  label);
}

void put_jump_comparing(struct assembly *code, enum bpf_register a, unsigned test,
                        enum bpf_register b, struct label label)
{
    put_jump_line(
        code, (struct bpf_insn){.code = BPF_JMP | test | BPF_X, .dst_reg = a, .src_reg = b}, label);
}

void put_call(struct assembly *code, enum bpf_func_id helper)
{
    put(code, (struct bpf_insn){.code = BPF_JMP | BPF_CALL, .imm = helper});
}

void put_kfunc_call(struct assembly *code, uint32_t id)
{
    put(code, (struct bpf_insn){.code = BPF_JMP | BPF_CALL,
                                .src_reg = BPF_PSEUDO_KFUNC_CALL,
                                .imm = (int32_t)id});
}

void put_probe_read(struct assembly *code, enum bpf_func_id helper, enum bpf_register base,
                    int32_t offset, struct cell buffer, struct label fail)
{
    put_address(code, R3, base, offset);
    put_address(code, R1, buffer.base, buffer.offset);
    put_constant(code, R2, buffer.size);
    put_call(code, helper);
    put_jump_if(code, R0, BPF_JNE, 0, fail);
    put_load(code, R0, buffer);
}

void put_user_registers(struct assembly *code)
{
    put_call(code, BPF_FUNC_get_current_task_btf);
    put_move(code, R1, R0);
    put_call(code, BPF_FUNC_task_pt_regs);
}

void put_exit(struct assembly *code, int32_t result)
{
    put_constant(code, R0, result);
    put_return(code);
}

void put_return(struct assembly *code)
{
    put(code, (struct bpf_insn){.code = BPF_JMP | BPF_EXIT});
}

void put_subprogram_start(struct assembly *code, enum subprogram subprogram)
{
    put_line(code, (struct line){.kind = LINE_SUBPROGRAM, .label = subprogram});
}

void put_subprogram_call(struct assembly *code, enum subprogram subprogram)
{
    struct bpf_insn call = {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL};
    put_line(code, (struct line){.instruction = call, .kind = LINE_CALL, .label = subprogram});
    code->calls_subprograms = true;
}

static void put_function_address(struct assembly *code, enum bpf_register to, struct line line)
{
    line.instruction =
        (struct bpf_insn){.code = LOAD_WIDE_CONSTANT, .dst_reg = to, .src_reg = BPF_PSEUDO_FUNC};
    put_line(code, line);
    put(code, (struct bpf_insn){0});
}

void put_subprogram_address(struct assembly *code, enum bpf_register to, enum subprogram subprogram)
{
    put_function_address(code, to, (struct line){.kind = LINE_CALL, .label = subprogram});
}

void put_callback_start(struct assembly *code, struct label label)
{
    put_line(code, (struct line){.kind = LINE_CALLBACK, .label = label.number});
}

void put_callback_end(struct assembly *code)
{
    put_line(code, (struct line){.kind = LINE_CALLBACK_END});
}

void put_callback_address(struct assembly *code, enum bpf_register to, struct label label)
{
    put_function_address(code, to,
                         (struct line){.kind = LINE_CALLBACK_ADDRESS, .label = label.number});
}

void put_kernel_variable(struct assembly *code, enum bpf_register to, uint32_t id)
{
    put(code, (struct bpf_insn){.code = LOAD_WIDE_CONSTANT,
                                .dst_reg = to,
                                .src_reg = BPF_PSEUDO_BTF_ID,
                                .imm = (int32_t)id});
    put(code, (struct bpf_insn){0});
}

static void put_map_line(struct assembly *code, enum bpf_register to, enum map_name map,
                         unsigned kind)
{
    struct bpf_insn first = {
        .code = LOAD_WIDE_CONSTANT, .dst_reg = to, .src_reg = kind, .imm = map};
    put_line(code, (struct line){.instruction = first, .kind = LINE_MAP});
    put(code, (struct bpf_insn){0});
}

void put_map(struct assembly *code, enum bpf_register to, enum map_name map)
{
    put_map_line(code, to, map, BPF_PSEUDO_MAP_FD);
}

void put_map_call(struct assembly *code, enum bpf_func_id helper, enum map_name map,
                  struct cell key)
{
    put_map(code, R1, map);
    put_address(code, R2, key.base, key.offset);
    put_call(code, helper);
}

void put_map_lookup(struct assembly *code, enum map_name map, struct cell key, struct label absent)
{
    put_map_call(code, BPF_FUNC_map_lookup_elem, map, key);
    put_jump_if(code, R0, BPF_JEQ, 0, absent);
}

void put_map_insert(struct assembly *code, enum map_name map, struct cell key, struct cell value,
                    struct label inserted)
{
    put_address(code, R3, value.base, value.offset);
    put_constant(code, R4, BPF_NOEXIST);
    put_map_call(code, BPF_FUNC_map_update_elem, map, key);
    put_jump_if(code, R0, BPF_JEQ, 0, inserted);
}

void put_control(struct assembly *code, enum bpf_register to)
{
    put_map_line(code, to, MAP_CONTROL, BPF_PSEUDO_MAP_VALUE);
}

#include "assembly.h"

/* BPF_IMM, its mode, is 0. */
enum { LOAD_WIDE_CONSTANT = BPF_LD | BPF_DW };

enum line_kind { LINE_PLAIN, LINE_LABEL, LINE_JUMP, LINE_MAP };

/* It has no padding, so that lines can be compared as bytes. */
struct line {
    struct bpf_insn instruction; /* for LINE_MAP, `imm` is an enum map_name */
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

void assembly_append(struct assembly *code, const struct assembly *more)
{
    FOR_EACH (struct line, line, more->lines) {
        struct line own = *line;
        own.label += own.kind == LINE_LABEL || own.kind == LINE_JUMP ? code->labels : 0;
        g_array_append_val(code->lines, own);
    }
    code->labels += more->labels;
    code->repeated += more->repeated;
}

struct bytes assembly_bytes(const struct assembly *code)
{
    return bytes_at(code->lines->data, code->lines->len * sizeof(struct line));
}

static bool goes_on(const struct line *line)
{
    return line->instruction.code != (BPF_JMP | BPF_JA) &&
           line->instruction.code != (BPF_JMP | BPF_EXIT);
}

/* A flag for each line, for the caller to free. `starts` has the line of each label. */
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
            if (lines[at].kind == LINE_JUMP)
                g_array_append_val(pending, starts[lines[at].label]);
            if (!goes_on(&lines[at]))
                break;
        }
    }
    return is_reached;
}

GArray *assembly_finish(const struct assembly *code, const int maps[static MAP_COUNT])
{
    const struct line *lines = (const void *)code->lines->data;
    g_autofree unsigned *starts = g_new0(unsigned, code->labels + 1);
    GArray *instructions = ARRAY_OF(struct bpf_insn);

    for (unsigned i = 0; i < code->lines->len; i++) {
        if (lines[i].kind == LINE_LABEL)
            starts[lines[i].label] = i;
    }
    g_autofree bool *is_reached = find_reachable(code, starts);
    for (unsigned i = 0, count = 0; i < code->lines->len; i++) {
        if (lines[i].kind == LINE_LABEL)
            starts[lines[i].label] = count;
        else
            count += is_reached[i];
    }
    for (unsigned i = 0; i < code->lines->len; i++) {
        struct bpf_insn instruction = lines[i].instruction;
        if (lines[i].kind == LINE_JUMP)
            instruction.off = (int16_t)(starts[lines[i].label] - instructions->len - 1);
        if (lines[i].kind == LINE_MAP)
            instruction.imm = maps[instruction.imm];
        if (is_reached[i] && lines[i].kind != LINE_LABEL)
            g_array_append_val(instructions, instruction);
    }
    return instructions;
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

void put_exit(struct assembly *code, int32_t result)
{
    put_constant(code, R0, result);
    put(code, (struct bpf_insn){.code = BPF_JMP | BPF_EXIT});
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

void put_control(struct assembly *code, enum bpf_register to)
{
    put_map_line(code, to, MAP_CONTROL, BPF_PSEUDO_MAP_VALUE);
}

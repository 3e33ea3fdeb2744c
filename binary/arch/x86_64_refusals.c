/* The x86-64 instructions on which the kernel cannot safely place a kprobe or a uprobe. */
#include "x86_64.h"

#include "binary/symbols.h"
#include "x86_64_opcodes.h"

/* The kernel rewrites a call through pv_ops at boot into one that can be probed. */
static bool is_paravirtual_call(struct binary *binary, uint64_t address,
                                const struct opcode *opcode)
{
    int32_t displacement;
    memcpy(&displacement, opcode->bytes + 2, sizeof(displacement));
    const struct symbol *slot =
        opcode->bytes[1] == 0x15 ? symbol_at(binary, address + 6 + displacement) : NULL;
    return slot && strcmp(slot->name, "pv_ops") == 0;
}

static const char *kprobe_refusal(struct binary *binary, uint64_t address,
                                  const struct opcode *opcode)
{
    uint8_t code = opcode->code[0], modrm = opcode->code[1];
    unsigned extension = modrm >> 3 & 7;

    if (opcode->is_vex || opcode->is_evex)
        return NULL;
    if (opcode->map == 1 && is_one_of(code, "\x0b\xb9\xff"))
        return "a BUG or WARN trap";
    if (opcode->map == 1 && code == 0x01 && modrm >> 3 == 030)
        return "a virtualization instruction";
    if (opcode->map)
        return NULL;
    if (is_one_of(code, "\xcc\xcd\xce\xcf\xf1\x9a\xea") || (code == 0x8e && extension == 2))
        return "an interrupt or segment instruction";
    bool is_near = extension == 2 || extension == 4, is_far = extension == 3 || extension == 5;
    if (code == 0xff &&
        (is_far || (is_near && modrm < 0xc0 && !is_paravirtual_call(binary, address, opcode))))
        return "a call or jump through memory";
    return NULL;
}

static const char *uprobe_refusal(const struct opcode *opcode)
{
    static const char refused_codes[] = "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x62"
                                        "\x6c\x6d\x6e\x6f\x82\x9a\xcc\xcd\xce\xcf\xd4\xd5\xd6\xe4"
                                        "\xe5\xe6\xe7\xea\xec\xed\xee\xef\xf1\xf4\xfa\xfb";
    uint8_t code = *opcode->code;

    if (opcode->has_lock_or_segment)
        return "an instruction with a lock or segment prefix";
    /* Old kernels refuse only some AVX instructions, and single-step others incorrectly. */
    if (opcode->is_evex || opcode->is_vex)
        return "an AVX instruction";
    if (!opcode->map && is_one_of(code, refused_codes))
        return "an interrupt, halt or port instruction";
    bool branches = opcode->map ? opcode->map == 1 && (code & 0xf0) == 0x80
                                : (code & 0xf0) == 0x70 || is_one_of(code, "\xe8\xe9\xeb");
    return branches && opcode->has_size_prefix ? "a branch with a size prefix" : NULL;
}

const char *x86_64_refusal(struct binary *binary, uint64_t address)
{
    size_t size;
    const uint8_t *bytes = binary_bytes(binary, address, &size);
    struct opcode opcode;
    if (!bytes)
        return NULL;
    split_opcode(bytes, size, &opcode);
    return binary_kind(binary) == BINARY_PROGRAM ? uprobe_refusal(&opcode)
                                                 : kprobe_refusal(binary, address, &opcode);
}

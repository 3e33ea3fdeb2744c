#include "x86_64_opcodes.h"

void split_opcode(const uint8_t *bytes, size_t size, struct opcode *out)
{
    *out = (struct opcode){0};
    memcpy(out->bytes, bytes, MIN(size, LONGEST_INSTRUCTION));
    const uint8_t *at = out->bytes;
    for (; *at && strchr("\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3", *at); at++) {
        out->has_size_prefix |= *at == 0x66;
        out->has_lock_or_segment |= *at == 0xf0 || *at < 0x40;
    }
    at += (*at & 0xf0) == 0x40; /* REX */
    out->is_evex = *at == 0x62;
    out->is_vex = *at == 0xc4 || *at == 0xc5;
    if (out->is_evex || out->is_vex) {
        out->map = *at == 0xc5 ? 1 : at[1] & 7;
        at += *at == 0xc5 ? 2 : *at == 0xc4 ? 3 : 4;
    } else if (*at == 0x0f) {
        out->map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        at += out->map == 1 ? 1 : 2;
    }
    out->code = at;
}

unsigned modrm_length(const uint8_t *modrm)
{
    unsigned mod = *modrm >> 6, base = *modrm & 7;
    if (mod == 3)
        return 1;
    bool has_sib = base == 4;
    bool no_base = (has_sib ? modrm[1] & 7 : base) == 5 && mod == 0;
    return 1 + has_sib + (mod == 1 ? 1 : mod == 2 || no_base ? 4 : 0);
}

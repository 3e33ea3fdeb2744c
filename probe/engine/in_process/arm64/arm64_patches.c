/*
 * Writes the patches and the trampolines of arm64. A jump is as long as any other instruction, so
 * a window is the site's own instruction, and nothing can jump into the middle of it.
 */
#include "../patches.h"

#include "arm64_encoding.h"
#include "binary/arch.h"
#include "binary/entrances.h"

const uint64_t trampoline_reach = UINT64_C(128) << 20;

/* The trampolines are mapped within half of their reach from the start of the file's code. */
enum { MOST_FILE_BYTES = 40 << 20, MOST_TRAMPOLINE_BYTES = 20 << 20 };
enum { LINK_REGISTER = 30, ZERO_REGISTER = 31, REGISTER_MASK = 31 };
enum { PAGE_SHIFT = 12, ADDRESS_BITS = 21 };

#define OPCODE_ADR UINT32_C(0x10000000)
#define OPCODE_ADRP UINT32_C(0x90000000)
#define OPCODE_ADD UINT32_C(0x91000000)
#define BTI_C UINT32_C(0xd503245f)

struct patcher {
    struct patched_file *file;
    struct binary *binary;
    const GArray *sites;
    struct entrances *entrances; /* NULL until it is needed */
};

enum instruction_kind {
    IS_PLAIN,
    IS_ADDRESS,      /* adr, adrp */
    IS_JUMP,         /* b */
    IS_BRANCH,       /* b.cond, cbz, cbnz */
    IS_BIT_TEST,     /* tbz, tbnz */
    IS_CALL,         /* bl */
    IS_POINTER_CALL, /* blr */
    IS_LANDING_PAD,  /* bti */
    IS_SIGNING,      /* paciasp and pacibsp, which are landing pads too */
    IS_FIXED,
};

static enum instruction_kind kind_of(uint32_t word)
{
    static const struct {
        uint32_t mask, pattern;
        enum instruction_kind kind;
    } kinds[] = {
        {.mask = 0x1f000000, .pattern = OPCODE_ADR, .kind = IS_ADDRESS},
        {.mask = BRANCH_MASK, .pattern = OPCODE_B, .kind = IS_JUMP},
        {.mask = BRANCH_MASK, .pattern = OPCODE_BL, .kind = IS_CALL},
        {.mask = 0xff000000, .pattern = 0x54000000, .kind = IS_BRANCH},
        {.mask = 0x7e000000, .pattern = 0x34000000, .kind = IS_BRANCH},
        {.mask = 0x7e000000, .pattern = 0x36000000, .kind = IS_BIT_TEST},
        {.mask = 0xfffffc1f, .pattern = 0xd63f0000, .kind = IS_POINTER_CALL},
        {.mask = 0xffffff3f, .pattern = 0xd503241f, .kind = IS_LANDING_PAD},
        {.mask = 0xffffffbf, .pattern = 0xd503233f, .kind = IS_SIGNING},
        /* These are br and ret, which do not depend on their own address. */
        {.mask = 0xffbffc1f, .pattern = 0xd61f0000, .kind = IS_PLAIN},
        /* These are the hints, the barriers, and the moves of system registers. */
        {.mask = 0xffc00000, .pattern = 0xd5000000, .kind = IS_PLAIN},
        /* This is any other branch, or an instruction that traps, such as svc. */
        {.mask = 0x1c000000, .pattern = 0x14000000, .kind = IS_FIXED},
        /* These are udf, the loads of literals, and the three steps of a memory copy. */
        {.mask = 0xffff0000, .pattern = 0, .kind = IS_FIXED},
        {.mask = 0x3b000000, .pattern = 0x18000000, .kind = IS_FIXED},
        {.mask = 0x3b200c00, .pattern = 0x19000400, .kind = IS_FIXED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (matches(word, kinds[i].mask, kinds[i].pattern))
            return kinds[i].kind;
    }
    return IS_PLAIN;
}

static int64_t address_field(uint32_t word)
{
    return signed_field((word >> 5 << 2) | (word >> 29 & 3), 0, ADDRESS_BITS);
}

static uint32_t with_address_field(uint32_t word, int64_t value)
{
    return (word & 0x9f00001f) | (uint32_t)(value & 3) << 29 |
           (uint32_t)(value >> 2 & 0x7ffff) << 5;
}

static uint32_t with_branch_field(uint32_t word, int64_t instructions)
{
    return (word & BRANCH_MASK) | (instructions & ~BRANCH_MASK);
}

/* Returns where a direct branch leads, or else the next instruction. */
static uint64_t target_of(uint32_t word, uint64_t address)
{
    enum instruction_kind kind = kind_of(word);
    int64_t instructions = kind == IS_JUMP || kind == IS_CALL ? signed_field(word, 0, BRANCH_BITS)
                           : kind == IS_BRANCH                ? signed_field(word, 5, 19)
                           : kind == IS_BIT_TEST              ? signed_field(word, 5, 14)
                                                              : 1;
    return address + instructions * INSTRUCTION_SIZE;
}

static bool is_in_reach(const struct patcher *patcher, uint64_t address)
{
    uint64_t offset;
    return binary_file_offset(patcher->binary, address, &offset) && offset < MOST_FILE_BYTES;
}

static bool is_call(uint32_t word)
{
    return kind_of(word) == IS_CALL || kind_of(word) == IS_POINTER_CALL;
}

/* A call's patch is itself a call, and so has changed the link register before the stub sees it. */
static bool can_fire_sites(const struct patcher *patcher, uint64_t address)
{
    uint64_t changed = is_call(word_at(patcher->binary, address)) ? REGISTER_BIT(LINK_REGISTER) : 0;
    struct range sites = patch_sites_at(patcher->sites, address);

    for (size_t i = sites.start; i < sites.end; i++) {
        const struct raw_layout *layout =
            g_array_index(patcher->sites, struct patch_site, i).layout;
        if (!layout || (layout->registers & changed))
            return false;
    }
    return true;
}

/* What the kernel refuses includes exclusive sequences, which the stub's stores would never let
 * end. */
static bool can_be_moved(const struct patcher *patcher, uint64_t address)
{
    uint32_t word = word_at(patcher->binary, address);
    enum instruction_kind kind = kind_of(word);

    if (kind == IS_FIXED || (kind == IS_ADDRESS && (word & REGISTER_MASK) == ZERO_REGISTER) ||
        (kind == IS_POINTER_CALL && (word >> 5 & REGISTER_MASK) == LINK_REGISTER))
        return false;
    return address % INSTRUCTION_SIZE == 0 && is_in_reach(patcher, address) &&
           is_in_reach(patcher, target_of(word, address)) &&
           !binary_arch(patcher->binary)->refusal(patcher->binary, address) &&
           can_fire_sites(patcher, address);
}

/* These are stp and str that first lower the stack pointer, and a sub from it. */
static bool allocates_frame(uint32_t word)
{
    return matches(word, 0xfbe003e0, 0xa9a003e0) || matches(word, 0xfbf00fe0, 0xf8100fe0) ||
           matches(word, 0xff8003ff, 0xd10003ff);
}

static bool is_landing_pad(uint32_t word)
{
    return kind_of(word) == IS_LANDING_PAD || kind_of(word) == IS_SIGNING;
}

/*
 * An indirect call must still find a landing pad, so the jump replaces the next instruction.
 * Compilers that place pads put one at every target of an indirect jump. Nor does a jump table or
 * an exception lead to the instruction that allocates the frame.
 */
static bool can_take_next(struct patcher *patcher, uint64_t address)
{
    uint64_t next = address + INSTRUCTION_SIZE;
    uint32_t word = word_at(patcher->binary, next);
    g_autoptr(Code) code = code_around(patcher->binary, address, NULL);
    const struct instruction *instruction = code ? code_at(code, next) : NULL;

    if (!instruction || instruction->is_target || is_landing_pad(word) || is_call(word) ||
        !can_be_moved(patcher, next))
        return false;
    patcher->entrances = patcher->entrances ?: entrances_new(patcher->binary);
    bool has_all_entrances = entrances_add_function(patcher->entrances, code);

    return (has_all_entrances || kind_of(word_at(patcher->binary, address)) == IS_LANDING_PAD ||
            allocates_frame(word)) &&
           !entrances_are_in(patcher->entrances, (struct range){.start = next, .end = next + 1});
}

static void add_word(struct patched_file *file, uint32_t word)
{
    g_byte_array_append(file->trampolines, (const uint8_t *)&word, sizeof(word));
}

static void add_reference(struct patched_file *file, uint32_t word)
{
    uint32_t offset = file->trampolines->len;

    g_array_append_val(file->references, offset);
    add_word(file, word);
}

static int64_t instructions_to(const struct patched_file *file, uint64_t address)
{
    return (int64_t)(address - file->trampolines->len) / INSTRUCTION_SIZE;
}

static void add_jump(struct patched_file *file, uint64_t address)
{
    add_reference(file, with_branch_field(OPCODE_B, instructions_to(file, address)));
}

/* Like a uprobe, it leaves alone the 128 bytes below the stack pointer. */
static void add_hit(struct patched_file *file, uint32_t recipe)
{
    enum { RECIPE_REGISTER = 16 };

    add_word(file, 0xa9b77bf0); /* stp x16, x30, [sp, #-144]! */
    add_word(file, with_address_field(OPCODE_ADR | RECIPE_REGISTER,
                                      (int64_t)recipe - file->trampolines->len));
    add_word(file, with_branch_field(OPCODE_BL, instructions_to(file, stub_entry - stub_start)));
    add_word(file, 0xa8c97bf0); /* ldp x16, x30, [sp], #144 */
}

static void add_address(struct patched_file *file, uint32_t word, uint64_t address)
{
    uint32_t destination = word & REGISTER_MASK;
    bool is_page = word >> 31;
    uint64_t target = is_page ? ((address >> PAGE_SHIFT) + address_field(word)) << PAGE_SHIFT
                              : address + address_field(word);
    int64_t pages = (int64_t)(target >> PAGE_SHIFT) - (file->trampolines->len >> PAGE_SHIFT);

    add_reference(file, with_address_field(OPCODE_ADRP | destination, pages));
    add_word(file, OPCODE_ADD | (target & 0xfff) << 10 | destination << 5 | destination);
}

/* Adds what the instruction does, and the jump to whatever follows it. */
static void add_moved(struct patched_file *file, uint32_t word, uint64_t address)
{
    enum { OVER_NEXT = 2 << 5, CALL_BIT = 1 << 21 };
    enum instruction_kind kind = kind_of(word);

    if (kind == IS_POINTER_CALL)
        return add_word(file, word & ~CALL_BIT);
    if (kind == IS_BRANCH || kind == IS_BIT_TEST) {
        add_word(file, (word & ~((kind == IS_BRANCH ? 0x7ffffU : 0x3fffU) << 5)) | OVER_NEXT);
        add_jump(file, address + INSTRUCTION_SIZE);
    } else if (kind == IS_ADDRESS) {
        add_address(file, word, address);
    } else if (kind == IS_PLAIN) {
        add_word(file, word);
    }
    add_jump(file, target_of(word, address));
}

/* Returns the offset of the recipe after theirs. */
static uint32_t add_hits(const struct patcher *patcher, uint64_t address, uint32_t recipe)
{
    struct range sites = patch_sites_at(patcher->sites, address);

    for (size_t i = sites.start; i < sites.end; i++) {
        const struct patch_site *site = &g_array_index(patcher->sites, struct patch_site, i);
        add_hit(patcher->file, recipe);
        recipe += recipe_bytes(site->layout);
        *site->is_patched = true;
    }
    return recipe;
}

static void add_patch(struct patched_file *file, uint64_t address, uint32_t word)
{
    struct code_patch patch = {
        .address = address, .size = sizeof(word), .leads_to_trampoline = !is_landing_pad(word)};

    memcpy(patch.bytes, &word, sizeof(word));
    g_array_append_val(file->patches, patch);
}

/* The window is from `first` to `last`, which differ only if the first is a landing pad. */
static void patch_window(const struct patcher *patcher, uint64_t first, uint64_t last)
{
    struct patched_file *file = patcher->file;
    uint32_t recipe = file->trampolines->len, word = word_at(patcher->binary, last);
    bool signs = kind_of(word_at(patcher->binary, first)) == IS_SIGNING;

    recipes_append(file, patcher->sites, patch_sites_in(patcher->sites, first, last));
    if (signs)
        add_patch(file, first, BTI_C);
    add_patch(
        file, last,
        with_branch_field(is_call(word) ? OPCODE_BL : OPCODE_B, -instructions_to(file, last)));
    if (first != last)
        recipe = add_hits(patcher, first, recipe);
    if (signs)
        add_word(file, word_at(patcher->binary, first));
    add_hits(patcher, last, recipe);
    add_moved(file, word, last);
    if (!signs)
        add_word(file, FAULT_MARKER);
}

void patches_plan(struct patched_file *file, const GArray *sites)
{
    struct patcher patcher = {.file = file, .binary = file->image->binary, .sites = sites};
    uint64_t done = 0;

    g_byte_array_append(file->trampolines, stub_start, stub_end - stub_start);
    FOR_EACH (struct patch_site, site, sites) {
        uint64_t address = site->address;
        bool has_pad = is_landing_pad(word_at(patcher.binary, address));

        if (address <= done)
            continue;
        done = address;
        if (file->trampolines->len > MOST_TRAMPOLINE_BYTES || !can_be_moved(&patcher, address) ||
            (has_pad && !can_take_next(&patcher, address)))
            continue;
        done += has_pad ? INSTRUCTION_SIZE : 0;
        patch_window(&patcher, address, done);
    }
    g_clear_pointer(&patcher.entrances, entrances_free);
}

static void add_to_distance(uint8_t *bytes, int64_t amount)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    word = kind_of(word) == IS_ADDRESS
               ? with_address_field(word, address_field(word) + (amount >> PAGE_SHIFT))
               : with_branch_field(word, word + amount / INSTRUCTION_SIZE);
    memcpy(bytes, &word, sizeof(word));
}

void patch_relocate(struct code_patch *patch, int64_t distance)
{
    if (patch->leads_to_trampoline)
        add_to_distance(patch->bytes, distance);
}

void reference_relocate(uint8_t *reference, int64_t distance)
{
    add_to_distance(reference, -distance);
}

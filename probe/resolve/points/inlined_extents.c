#include "inlined_extents.h"

#include "../target/imports.h"
#include "binary/jumps.h"
#include "binary/symbols.h"
#include "dwarf/instances.h"

/* The arrays have a flag for each instruction of the enclosing function. */
struct inlined_extent {
    const struct target *target;
    const struct code *code; /* NULL if the function cannot be decoded */
    unsigned count;
    bool *is_start;  /* a call of the copy begins here */
    bool *is_inside; /* it belongs to the copy, or leads into it without passing a start */
    bool *is_end;
};

void inlined_extent_free(void *data)
{
    struct inlined_extent *extent = data;
    g_clear_pointer(&extent->code, code_release);
    g_free(extent->is_start);
    g_free(extent->is_inside);
    g_free(extent->is_end);
    g_free(extent);
}

static const struct instruction *instruction_of(const struct inlined_extent *extent, unsigned index)
{
    return &g_array_index(extent->code->instructions, struct instruction, index);
}

struct inlined_extent *inlined_extent_new(const struct site *start)
{
    const struct code *code = code_around(start->target->image->binary, start->address, NULL);
    g_autoptr(GArray) ranges = instance_ranges(start->place.instance);
    unsigned count = code ? code->instructions->len : 0;
    struct inlined_extent *extent = g_new(struct inlined_extent, 1);

    *extent = (struct inlined_extent){.target = start->target,
                                      .code = code,
                                      .count = count,
                                      .is_start = g_new0(bool, count),
                                      .is_inside = g_new0(bool, count),
                                      .is_end = g_new0(bool, count)};
    for (unsigned i = 0; i < count; i++) {
        uint64_t address = instruction_of(extent, i)->address;
        FOR_EACH (struct range, range, ranges)
            extent->is_inside[i] |= range->start <= address && address < range->end;
    }
    return extent;
}

static void set_flag(const struct inlined_extent *extent, bool *flags, uint64_t address)
{
    const struct instruction *at = extent->code ? code_at(extent->code, address) : NULL;
    if (at)
        flags[code_index_of(extent->code, at)] = true;
}

void inlined_extent_add_code(struct inlined_extent *extent, uint64_t address)
{
    set_flag(extent, extent->is_inside, address);
}

void inlined_extent_add_start(struct inlined_extent *extent, uint64_t address)
{
    set_flag(extent, extent->is_inside, address);
    set_flag(extent, extent->is_start, address);
}

/* Stores the indexes of the instruction's known successors in this function, and returns how
 * many. */
static unsigned successors_of(const struct inlined_extent *extent, unsigned index,
                              unsigned next[static 2])
{
    const struct instruction *at = instruction_of(extent, index);
    bool jumps = at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP;
    const struct instruction *target = jumps ? code_at(extent->code, at->target) : NULL;
    unsigned count = 0;

    if (instruction_may_go_on(at) && code_next(extent->code, at))
        next[count++] = index + 1;
    if (target)
        next[count++] = code_index_of(extent->code, target);
    return count;
}

/* The optimizer interleaves the enclosing function's instructions with the copy's. */
static void grow_over_interleaved_code(struct inlined_extent *extent)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (unsigned i = extent->count; i-- > 0;) {
            unsigned next[2], count = extent->is_inside[i] ? 0 : successors_of(extent, i, next);
            for (unsigned k = 0; k < count; k++) {
                if (extent->is_inside[next[k]] && !extent->is_start[next[k]])
                    has_grown = extent->is_inside[i] = true;
            }
        }
    }
}

GArray *inlined_extent_ends(struct inlined_extent *extent)
{
    GArray *ends = ARRAY_OF(struct inlined_end);

    grow_over_interleaved_code(extent);
    for (unsigned i = 0; i < extent->count; i++) {
        const struct instruction *at = instruction_of(extent, i);
        unsigned next[2], count = successors_of(extent, i, next);
        bool is_tail_call = at->flow == FLOW_JUMP && at->target && !count;

        if (!extent->is_inside[i])
            continue;
        if (at->flow == FLOW_RETURN || is_tail_call) {
            struct inlined_end end = {.address = at->address, .leaves_function = true};
            g_array_append_val(ends, end);
        }
        for (unsigned k = 0; k < count; k++) {
            if (extent->is_inside[next[k]] || extent->is_end[next[k]])
                continue;
            struct inlined_end end = {.address = instruction_of(extent, next[k])->address};
            extent->is_end[next[k]] = true;
            g_array_append_val(ends, end);
        }
    }
    return ends;
}

static bool is_nop(const struct instruction *at)
{
    return at->flow == FLOW_NEXT && !at->reads && !at->writes && !at->stores && !at->uses_memory;
}

/* A landing pad often follows a call of one of these functions, which never return. */
static bool calls_noreturn(const struct target *target, const struct instruction *at)
{
    static const char *const names[] = {"_Unwind_Resume",   "__cxa_throw", "__cxa_rethrow",
                                        "__stack_chk_fail", "abort",       NULL};
    if (at->flow != FLOW_CALL || !at->target || !target_is_program(target))
        return false;
    uint64_t slot = plt_stub_got_slot(target->image->binary, at->target);
    g_autoptr(GArray) imports = slot ? got_slot_destinations(target, slot, target) : NULL;
    struct code_address callee = {.target = target, .address = at->target};

    if (imports && imports->len)
        callee = g_array_index(imports, struct code_address, 0);
    const struct symbol *symbol = symbol_at(callee.target->image->binary, callee.address);
    g_autofree char *name =
        symbol ? g_strndup(symbol->name, symbol_stem_length(symbol->name)) : NULL;
    return name && g_strv_contains(names, name);
}

GArray *inlined_extent_indirect_ends(const struct inlined_extent *extent)
{
    GArray *addresses = ARRAY_OF(uint64_t);
    g_autofree bool *is_reached = g_new0(bool, extent->count);

    for (unsigned i = 0; i < extent->count; i++) {
        const struct instruction *at = instruction_of(extent, i);
        unsigned next[2], count = successors_of(extent, i, next);
        /* Nothing runs the padding that follows a jump, so it leads nowhere. */
        bool is_dead = i && !is_reached[i] && !at->is_target && is_nop(at);

        if (is_dead || calls_noreturn(extent->target, at))
            continue;
        for (unsigned k = 0; k < count; k++)
            is_reached[next[k]] = true;
    }
    for (unsigned i = 1; i < extent->count; i++) {
        const struct instruction *at = instruction_of(extent, i);
        if (!is_reached[i] && !extent->is_inside[i] && !is_nop(at))
            g_array_append_val(addresses, at->address);
    }
    return addresses;
}

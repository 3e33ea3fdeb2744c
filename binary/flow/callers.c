/*
 * Disassembling a whole file takes too long, so candidate calls are found by their byte patterns,
 * and then verified.
 */
#include "binary/callers.h"

#include "../binary_private.h"
#include "binary/symbols.h"

struct branch {
    uint64_t target, address;
};

struct branch_search {
    GArray *branches;
    struct range code;
    uint8_t *starts; /* a bit for each address of `code` at which a function starts */
};

static void keep_branch_to_function(uint64_t address, uint64_t target, void *data)
{
    struct branch_search *search = data;
    uint64_t offset = target - search->code.start;
    struct branch branch = {.target = target, .address = address};

    if (offset < search->code.end - search->code.start &&
        search->starts[offset / 8] >> offset % 8 & 1)
        g_array_append_val(search->branches, branch);
}

static int compare_targets(const void *a, const void *b)
{
    return COMPARE(((const struct branch *)a)->target, ((const struct branch *)b)->target);
}

struct range binary_range_of_code(const struct binary *binary)
{
    struct range code = {.start = UINT64_MAX};
    FOR_EACH (struct section, section, binary->sections) {
        if (section->executable && section->bytes) {
            code.start = MIN(code.start, section->address);
            code.end = MAX(code.end, section->address + section->size);
        }
    }
    /* No direct branch reaches further. */
    return code.start < code.end
               ? (struct range){.start = code.start,
                                .end = code.start + MIN(code.end - code.start, INT32_MAX)}
               : (struct range){0};
}

void binary_each_possible_branch(const struct binary *binary, branch_visitor *visit, void *data)
{
    FOR_EACH (struct section, section, binary->sections) {
        if (section->executable && section->bytes)
            binary->arch->each_possible_branch(bytes_at(section->bytes, section->size),
                                               section->address, visit, data);
    }
}

static GArray *find_branches(struct binary *binary)
{
    struct branch_search search = {.branches = ARRAY_OF(struct branch),
                                   .code = binary_range_of_code(binary)};
    uint64_t size = search.code.end - search.code.start;
    g_autofree uint8_t *starts = g_malloc0(size / 8 + 1);
    search.starts = starts;
    size_t count;
    const struct symbol *symbols = symbols_all(binary, &count);

    for (size_t i = 0; i < count; i++) {
        uint64_t offset = symbols[i].address - search.code.start;
        if (offset < size)
            starts[offset / 8] |= 1 << offset % 8;
    }
    binary_each_possible_branch(binary, keep_branch_to_function, &search);
    g_array_sort(search.branches, compare_targets);
    return arena_adopt(binary->arena, search.branches, (GDestroyNotify)g_array_unref);
}

GArray *calls_of_function(struct binary *binary, uint64_t entry, unsigned most)
{
    GArray *calls = ARRAY_OF(struct instruction);
    binary->branches = binary->branches ?: find_branches(binary);

    for (size_t i = count_elements_up_to(binary->branches, entry - 1);
         i < binary->branches->len && calls->len < most; i++) {
        const struct branch *branch = &g_array_index(binary->branches, struct branch, i);
        if (branch->target != entry)
            break;
        g_autoptr(Code) code = code_around(binary, branch->address, NULL);
        const struct instruction *at = code ? code_before(code, branch->address) : NULL;
        if (at && at->target == entry && (at->flow == FLOW_CALL || !code_at(code, entry)))
            g_array_append_val(calls, *at);
    }
    return calls;
}

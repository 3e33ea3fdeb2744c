/* Looks up an address in the binary search table of .eh_frame_hdr. */
#include "unwind_index.h"

#include "base/bytes.h"

/*
 * The header that every linker writes: version 1, a 32-bit count, and pairs of 32-bit offsets from
 * the section's start.
 */
#define USUAL_HEADER "\x01\x1b\x03\x3b"

enum { OFFSET_BYTES = 4, COUNT_AT = 8, PAIRS_AT = 12, PAIR_BYTES = 2 * OFFSET_BYTES };
enum { FDE_START_AT = 8, FDE_LENGTH_AT = 12 };

static uint64_t signed_offset(struct bytes bytes, size_t at)
{
    return (uint64_t)(int64_t)(int32_t)bytes_number(bytes, at, OFFSET_BYTES);
}

static uint64_t start_of(const void *data, size_t index)
{
    const struct section *section = data;
    return section->address +
           signed_offset(bytes_at(section->bytes, section->size), PAIRS_AT + index * PAIR_BYTES);
}

bool unwind_index_range(struct binary *binary, uint64_t address, struct range *range)
{
    const struct section *section = binary_section_named(binary, ".eh_frame_hdr");
    if (!section || !section->bytes || section->size < PAIRS_AT ||
        memcmp(section->bytes, USUAL_HEADER, strlen(USUAL_HEADER)) != 0)
        return false;

    struct bytes index = bytes_at(section->bytes, section->size), fde = {0};
    size_t count =
        MIN(bytes_number(index, COUNT_AT, OFFSET_BYTES), (index.size - PAIRS_AT) / PAIR_BYTES);
    size_t earlier = count_keys_up_to(count, address, start_of, section);
    if (!earlier)
        return false;

    uint64_t fde_address =
        section->address + signed_offset(index, PAIRS_AT + earlier * PAIR_BYTES - OFFSET_BYTES);
    fde.data = binary_bytes(binary, fde_address, &fde.size);
    range->start = start_of(section, earlier - 1);
    range->end = range->start + bytes_number(fde, FDE_LENGTH_AT, OFFSET_BYTES);
    /*
     * If the FDE has the same start address in the usual encoding, its length has that encoding
     * too.
     */
    return fde_address + FDE_START_AT + signed_offset(fde, FDE_START_AT) == range->start &&
           address < range->end;
}

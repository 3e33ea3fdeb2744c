/* Looks up an address in the binary search table of .eh_frame_hdr. */
#include "unwind_index.h"

#include "base/cursor.h"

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

/* Returns the address of the FDE that covers an address, or 0. */
static uint64_t find_fde(struct binary *binary, uint64_t address, struct range *range)
{
    const struct section *section = binary_section_named(binary, ".eh_frame_hdr");
    if (!section || !section->bytes || section->size < PAIRS_AT ||
        memcmp(section->bytes, USUAL_HEADER, strlen(USUAL_HEADER)) != 0)
        return 0;

    struct bytes index = bytes_at(section->bytes, section->size), fde = {0};
    size_t count =
        MIN(bytes_number(index, COUNT_AT, OFFSET_BYTES), (index.size - PAIRS_AT) / PAIR_BYTES);
    size_t earlier = count_keys_up_to(count, address, start_of, section);
    if (!earlier)
        return 0;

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
                   address < range->end
               ? fde_address
               : 0;
}

bool unwind_index_range(struct binary *binary, uint64_t address, struct range *range)
{
    return find_fde(binary, address, range);
}

static struct cursor cursor_at_address(struct binary *binary, uint64_t address)
{
    struct bytes bytes = {0};

    bytes.data = binary_bytes(binary, address, &bytes.size);
    return cursor_at(bytes, 0);
}

/* These are the pointer encodings that compilers use in a call site table. */
enum { ENCODING_ULEB = 0x01, ENCODING_FOUR_BYTES = 0x03, ENCODING_OMITTED = 0xff };

static uint64_t call_site_number(struct cursor *cursor, uint64_t encoding)
{
    return encoding == ENCODING_ULEB ? cursor_uleb(cursor) : cursor_number(cursor, OFFSET_BYTES);
}

/* Reads the call site table of a function's language-specific data area (LSDA). */
static bool read_landing_pads(struct cursor area, uint64_t function, GArray *pads)
{
    if (cursor_number(&area, 1) != ENCODING_OMITTED)
        return false;
    if (cursor_number(&area, 1) != ENCODING_OMITTED)
        cursor_uleb(&area);
    uint64_t encoding = cursor_number(&area, 1), length = cursor_uleb(&area);
    if ((encoding != ENCODING_ULEB && encoding != ENCODING_FOUR_BYTES) ||
        length > cursor_left(&area))
        return false;

    for (area.end = area.at + length; cursor_left(&area); cursor_uleb(&area)) {
        call_site_number(&area, encoding);
        call_site_number(&area, encoding);
        uint64_t pad = function + call_site_number(&area, encoding);
        g_array_append_val(pads, pad);
    }
    return !area.failed;
}

/* The pointer is relative or absolute, and only one reading of it leads into the section. */
bool unwind_index_landing_pads(struct binary *binary, uint64_t address, GArray *pads)
{
    enum { FDE_EXTRA_AT = 16 };
    const struct section *areas = binary_section_named(binary, ".gcc_except_table");
    struct range function;
    uint64_t fde = areas ? find_fde(binary, address, &function) : 0;

    if (!fde)
        return !areas;
    struct cursor extra = cursor_at_address(binary, fde + FDE_EXTRA_AT);
    uint64_t size = cursor_number(&extra, 1);
    uint64_t pointer = size ? (int32_t)cursor_number(&extra, OFFSET_BYTES) : 0;
    uint64_t relative = fde + FDE_EXTRA_AT + 1 + pointer;
    bool is_relative = relative - areas->address < areas->size;

    if (!pointer)
        return !extra.failed;
    return is_relative != (pointer - areas->address < areas->size) &&
           read_landing_pads(cursor_at_address(binary, is_relative ? relative : pointer),
                             function.start, pads);
}

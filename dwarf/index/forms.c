/* Reads and skips the values of DWARF attribute forms. */
#include "forms.h"

int form_size(const struct encoding *encoding, unsigned form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return encoding->address_size;
    case DW_FORM_ref_addr:
        return encoding->version == 2 ? encoding->address_size : encoding->offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return encoding->offset_size;
    default:
        return FORM_VARIES;
    }
}

uint64_t form_read(const struct encoding *encoding, unsigned form, struct cursor *cursor)
{
    if (form == DW_FORM_indirect)
        form = cursor_uleb(cursor);
    switch (form) {
    case DW_FORM_string:
        cursor_string(cursor);
        return 0;
    case DW_FORM_sdata:
        return cursor_leb(cursor, LEB_SIGNED);
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_uleb(cursor);
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_skip(cursor, cursor_uleb(cursor));
        return 0;
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        cursor_skip(cursor, cursor_number(cursor, form == DW_FORM_block1   ? 1
                                                  : form == DW_FORM_block2 ? 2
                                                                           : 4));
        return 0;
    default:
        break;
    }
    int size = form_size(encoding, form);
    if (size == FORM_VARIES)
        return cursor_fail(cursor);
    if (size <= 8)
        return cursor_number(cursor, size);
    cursor_skip(cursor, size);
    return 0;
}

const char *form_read_string(const struct encoding *encoding, unsigned form, struct cursor *cursor)
{
    const struct debug_sections *sections = encoding->sections;
    if (form == DW_FORM_string)
        return cursor_string(cursor);

    uint64_t value = form_read(encoding, form, cursor);
    switch (form) {
    case DW_FORM_strp:
        return string_at(sections->str, value);
    case DW_FORM_line_strp:
        return string_at(sections->line_str, value);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4: {
        struct cursor entry = cursor_at(sections->str_offsets,
                                        encoding->str_offsets_base + value * encoding->offset_size);
        uint64_t offset = cursor_number(&entry, encoding->offset_size);
        return entry.failed ? NULL : string_at(sections->str, offset);
    }
    default:
        return NULL;
    }
}

/*
 * Where an array's elements are. C counts from 0 and stores row after row. Fortran and Ada count
 * from 1 or from a declared bound, and Fortran stores column after column.
 */
#include "arrays.h"

struct extent {
    int64_t first;  /* index */
    uint64_t count; /* 0 if unknown */
    bool is_fixed;  /* the first index is a constant, and the elements follow each other */
};

static bool is_fortran(int language)
{
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

/* A unit that dwz has split off names no language. */
static int language_of(Dwarf_Die array, Dwarf_CU *home)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(&array, &unit, NULL, NULL));
    if (language > 0)
        return language;
    return dwarf_srclang(dwarf_cu_die(home, &unit, NULL, NULL, NULL, NULL, NULL, NULL));
}

static bool has_stride(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_byte_stride) || dwarf_hasattr(die, DW_AT_bit_stride);
}

static bool read_constant(Dwarf_Die *die, unsigned name, uint64_t *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static struct extent read_extent(Dwarf_Die *range, int language)
{
    Dwarf_Sword default_first = 0;
    dwarf_default_lower_bound(language, &default_first);
    uint64_t first = default_first, count = 0, last;
    bool is_first_known =
        !dwarf_hasattr(range, DW_AT_lower_bound) || read_constant(range, DW_AT_lower_bound, &first);

    if (!read_constant(range, DW_AT_count, &count) && is_first_known &&
        read_constant(range, DW_AT_upper_bound, &last) && (int64_t)last >= (int64_t)first)
        count = last - first + 1;
    return (struct extent){
        .first = (int64_t)first, .count = count, .is_fixed = is_first_known && !has_stride(range)};
}

static struct extent extent_of(Dwarf_Die array, unsigned dimension, int language)
{
    FOR_EACH_CHILD (child, &array) {
        if (dwarf_tag(&child) == DW_TAG_subrange_type && dimension-- == 0)
            return read_extent(&child, language);
    }
    return (struct extent){.is_fixed = true};
}

unsigned array_rank(Dwarf_Die array)
{
    unsigned rank = 0;
    FOR_EACH_CHILD (child, &array)
        rank += dwarf_tag(&child) == DW_TAG_subrange_type;
    return MAX(rank, 1);
}

static bool has_fixed_layout(Dwarf_Die array, int language)
{
    if (dwarf_hasattr(&array, DW_AT_data_location) || has_stride(&array))
        return false;
    FOR_EACH_CHILD (child, &array) {
        if (dwarf_tag(&child) != DW_TAG_subrange_type || !read_extent(&child, language).is_fixed)
            return false;
    }
    return true;
}

struct array_layout array_layout_of(Dwarf_Die array, unsigned dimension, Dwarf_CU *home)
{
    int language = language_of(array, home);
    uint64_t usual_order = is_fortran(language) ? DW_ORD_col_major : DW_ORD_row_major;
    struct extent extent = extent_of(array, dimension, language);
    struct array_layout layout = {
        .first_index = extent.first,
        .count = extent.count,
        .is_fixed = has_fixed_layout(array, language),
        .is_row = dimension > 0,
        .is_by_columns = die_number(&array, DW_AT_ordering, usual_order) == DW_ORD_col_major,
        .step = 1,
    };
    for (unsigned other = 0; other < array_rank(array); other++) {
        bool varies_faster = layout.is_by_columns ? other < dimension : other > dimension;
        if (varies_faster)
            layout.step *= extent_of(array, other, language).count;
    }
    return layout;
}

/*
 * Where an array's elements are. C counts from 0 and stores row after row. Fortran and Ada count
 * from 1 or from a declared bound, and Fortran stores column after column.
 */
#include "types.h"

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
static int language_of(Dwarf_Die array, int otherwise)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(&array, &unit, NULL, NULL));
    return language > 0 ? language : otherwise;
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
            return read_extent(&child, language_of(array, language));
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

uint64_t array_count(Dwarf_Die array, unsigned dimension, int language)
{
    return extent_of(array, dimension, language).count;
}

int64_t array_first_index(const struct value *array)
{
    return extent_of(type_peel(array->type), array->dimension, array->language).first;
}

bool array_is_by_columns(const struct value *array)
{
    Dwarf_Die type = type_peel(array->type);
    uint64_t usual =
        is_fortran(language_of(type, array->language)) ? DW_ORD_col_major : DW_ORD_row_major;
    return die_number(&type, DW_AT_ordering, usual) == DW_ORD_col_major;
}

/* If not, the variable is a descriptor, or the elements are packed or indexed by an enumeration. */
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

/* The bytes from one index of the array's next dimension to the one after; 0 if unknown. */
static uint64_t stride_of(struct image *image, const struct value *array)
{
    Dwarf_Die type = type_peel(array->type);
    uint64_t stride = type_size(image, type_of(&type), 0);
    bool is_by_columns = array_is_by_columns(array);

    for (unsigned other = 0; other < array_rank(type); other++) {
        bool varies_faster = is_by_columns ? other < array->dimension : other > array->dimension;
        if (varies_faster)
            stride *= array_count(type, other, array->language);
    }
    return stride;
}

static bool move_to_index(struct image *image, struct value *array, int64_t index, GError **error)
{
    struct extent extent = extent_of(type_peel(array->type), array->dimension, array->language);
    uint64_t position = (uint64_t)index - (uint64_t)extent.first;
    /* An array of one element is C's old way to write a flexible one. */
    bool is_open = !extent.count || (extent.count == 1 && !extent.first);
    g_autofree char *name = type_name(array->type);

    if (index < extent.first || (!is_open && position >= extent.count)) {
        g_autofree char *origin =
            extent.first ? g_strdup_printf(", which begin at index %" PRId64, extent.first) : NULL;
        return FAIL(error, ERROR_FAILED,
                    "Index %" PRId64 " is outside %s of %" PRIu64 " elements%s.", index, name,
                    extent.count, origin ?: "");
    }
    uint64_t stride = position ? stride_of(image, array) : 1;
    if (!stride)
        return FAIL(error, ERROR_FAILED, "The size of an element of %s is not fixed or not known.",
                    name);
    array->bit = (int64_t)(array->bit + position * stride * 8);
    return true;
}

bool array_index(struct image *image, struct value *array, int64_t index, GError **error)
{
    Dwarf_Die type = type_peel(array->type);
    if (!has_fixed_layout(type, array->language))
        array->location = location_missing(
            image, "belongs to an array that is packed, or is laid out only at run time");
    else if (!move_to_index(image, array, index, error))
        return false;

    if (++array->dimension == array_rank(type)) {
        array->type = type_of(&type);
        array->dimension = 0;
    }
    return true;
}

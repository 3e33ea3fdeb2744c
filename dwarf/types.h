#pragma once

#include "dwarf/value.h"
#include "units.h"

enum { MOST_TYPE_DEPTH = 64 };

/* The type of a variable, member or pointer; `addr` is NULL for void. */
Dwarf_Die type_of(Dwarf_Die *die);
/* Without typedefs and qualifiers. */
Dwarf_Die type_peel(Dwarf_Die type);
/* Also finds, in another unit, the definition of a struct that this one only declares. */
Dwarf_Die type_complete(struct image *image, Dwarf_Die type);
int type_tag(Dwarf_Die type);
bool is_struct(int tag);
/* Of an array type with `dimension` indexes applied, or of any other type. 0 if unknown. */
uint64_t type_size(struct image *image, Dwarf_Die type, unsigned dimension);
bool is_pointer_or_reference(int tag);
bool is_nullptr_type(Dwarf_Die type);
bool is_method_pointer(Dwarf_Die type);

unsigned array_rank(Dwarf_Die array);
/* 0 if unknown. `language` counts only if the type's unit names none. */
uint64_t array_count(Dwarf_Die array, unsigned dimension, int language);
int64_t array_first_index(const struct value *array);
bool array_is_by_columns(const struct value *array);
bool array_index(struct image *image, struct value *array, int64_t index, GError **error);

/* An enumerator that the class itself declares. */
bool class_enumerator(struct image *image, const struct place *place, Dwarf_Die type,
                      const char *name, struct value *value);
/* A class with no object: only its static members and enumerators have values. */
struct value value_of_type(struct image *image, Dwarf_Die type);
/* A reference stands for what it refers to. */
void value_see_through_reference(struct image *image, const struct place *place,
                                 struct value *value);

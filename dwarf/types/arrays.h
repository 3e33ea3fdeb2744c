#pragma once

#include "../files/units.h"
#include "value/type.h"

/* How many indexes it takes. */
unsigned array_rank(Dwarf_Die array);
/* With `dimension` of them applied. `home` tells the language, if the array's own unit does not. */
struct array_layout array_layout_of(Dwarf_Die array, unsigned dimension, Dwarf_CU *home);

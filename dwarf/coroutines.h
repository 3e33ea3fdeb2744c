/*
 * gcc compiles a C++ coroutine into a ramp, which is what a call enters, an actor, which has the
 * body and is entered at each resume, and a destroyer. All have the coroutine's name, but only the
 * ramp has a declaration.
 */
#pragma once

#include "files/units.h"

/* The ramp, if this is an actor or a destroyer, or a copy of one; else the DIE itself. */
Dwarf_Die die_ramp_of(Dwarf_Die function);

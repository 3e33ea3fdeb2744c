/*
 * gcc compiles a C++ coroutine into three functions. The ramp is what a call enters, the actor has
 * the body and is entered at each resume, and the destroyer frees it. All have the coroutine's
 * name, but only the ramp has a declaration.
 */
#pragma once

#include "files/compile_units.h"

/*
 * Returns the ramp if the DIE is an actor or a destroyer, or an instance of one. Otherwise returns
 * the DIE itself.
 */
Dwarf_Die die_ramp_of(Dwarf_Die function);

/* Whether C++ passes a class in registers. clang says; for gcc it follows from the methods. */
#pragma once

#include "../types/types.h"

enum passing class_passing(Dwarf_Die class);

/*
 * Finds whether C++ passes a class by value or by address. clang records this, and for gcc it is
 * derived from the methods.
 */
#pragma once

#include "../types/types.h"

enum passing class_passing(Dwarf_Die class);
